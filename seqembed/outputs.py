"""Each model's results as named columns, for the commands and for Spark."""

from typing import Any

import pandas as pd

from .data.corpus import Corpus

Columns = dict[str, Any]


def vector_columns(encoder: Any, corpus: Corpus) -> Columns:
    return dict(zip(encoder.get_feature_names_out(), encoder._matrix(corpus).T, strict=True))


def outlier_columns(detector: Any, corpus: Corpus) -> Columns:
    table = detector.explain(corpus).drop(columns="id")
    kinds = {"score": float, "outlier": bool, "position": "Int64", "surprise": float}
    return dict(table.astype(dict.fromkeys(table, "string") | kinds).items())


def prediction_columns(predictor: Any, corpus: Corpus, explain: bool = False) -> Columns:
    if hasattr(predictor, "classes_"):
        chances = predictor.predict_proba(corpus)
        columns = {"prediction": predictor.classes_[chances.argmax(axis=1)]}
        columns |= {f"probability_{name}": chances[:, at] for at, name in enumerate(predictor.classes_)}
    else:
        columns = {"prediction": predictor.predict(corpus)}
    return columns | ({"reason": _reasons(predictor.explain(corpus, topn=3), len(corpus))} if explain else {})


def _reasons(table: pd.DataFrame, rows: int) -> list[str]:
    reasons: list[list[str]] = [[] for _ in range(rows)]
    for row in table.itertuples():
        subject = f"event {row.position + 1} {row.name!r}" if row.kind == "event" else f"{row.name} = {row.value}"
        reasons[row.row].append(f"{subject} ({row.effect:+.3g})")
    return ["; ".join(parts) for parts in reasons]
