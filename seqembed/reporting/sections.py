"""Each part of the page, as plain values. Users' text stays as it is here: the page escapes it."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.corpus import Corpus
from ..data.encoded import FIRST_ITEM
from ..estimators.graphs.base import GraphEncoder
from ..estimators.segments.portraits import portraits
from ..estimators.supervised.model import SupervisedModel
from .findings import Findings, top_outliers
from .layout import on_a_plane

POINTS, ITEMS, OUTLIERS = 5000, 300, 20
_EVENTS, _ATTRIBUTES, _LETTERS = 40, 20, 60
Section = dict[str, Any]


def short(text: Any, letters: int = _LETTERS) -> str:
    text = str(text)
    return text if len(text) <= letters else text[: letters - 1] + "…"


def _rounded(numbers: Array, digits: int = 3) -> list[float | None]:
    return [number if np.isfinite(number) else None for number in np.round(numbers.astype(float), digits).tolist()]


def summary(corpus: Corpus) -> Section:
    contents, lengths = corpus.contents, corpus.lengths
    counts = pd.Series(np.bincount(contents.codes)).sort_values(ascending=False, kind="stable")
    figures = {"sequences": len(corpus), "events": lengths.sum(), "distinct items": (counts > 0).sum()}
    figures |= {"events in a typical sequence": round(np.median(lengths)), "events in the longest": lengths.max()}
    shares = (counts[counts > 0] / counts.sum()).iloc[:8].items()
    facts = {"Commonest items": [f"{short(contents.items[code].as_py())} ({share:.0%})" for code, share in shares]}
    if contents.times is not None:
        ends = (np.datetime64(int(end), "us").astype("M8[m]") for end in (contents.times.min(), contents.times.max()))
        facts["Times"] = [" to ".join(str(end).replace("T", " ") for end in ends)]
    facts["Values"] = list(map(short, contents.values))
    facts["Attributes"] = [f"{short(name)} ({column.kind})" for name, column in contents.attributes.items()]
    facts["Empty sequences"] = [f"{(lengths == 0).sum():,}"] * bool((lengths == 0).any())
    return {"figures": {name: f"{number:,}" for name, number in figures.items()}, "facts": facts}


def segments(findings: Findings) -> list[Section]:
    table = portraits(findings.corpus, findings.segments, findings.vectors)
    for column in ("items", "transitions", "attributes"):
        table[column] = [[(short(name, 2 * _LETTERS), *shares) for name, *shares in traits] for traits in table[column]]
    table["more"] = (table["typical_events"].str.len() - _EVENTS).clip(lower=0)
    table["typical_events"] = [list(map(short, events[:_EVENTS])) for events in table["typical_events"]]
    return list(table.assign(typical_id=table["typical_id"].map(short)).reset_index().to_dict("records"))


def outliers(findings: Findings) -> list[Section]:
    """Of a long sequence, the events around the one that the reason names."""
    if findings.detector is None:
        return []
    rows, table = top_outliers(findings, OUTLIERS)
    corpus, result = findings.corpus[rows], []
    on_graphs = isinstance(findings.detector.encoders_[0], GraphEncoder)
    attributes = corpus.attributes.iloc[:, :6].rename(columns=short).map(_text)
    for at, row in enumerate(table.itertuples()):
        steps = pd.DataFrame({"item": corpus[at]}) if on_graphs else findings.detector.event_surprise(corpus[[at]])
        culprit = -1 if pd.isna(row.position) else row.position
        if row.kind in ("timing", "value"):
            steps.loc[culprit, "surprise"] += row.surprise
        first = max(0, min(culprit - _EVENTS // 2, len(steps) - _EVENTS))
        events = [
            {"item": short(step.item), "surprise": getattr(step, "surprise", 0), "named": step.Index == culprit}
            for step in steps.iloc[first : first + _EVENTS].itertuples()
        ]
        result.append(
            {"row": int(rows[at]), "id": short(row.id), "score": row.score, "flagged": row.outlier, "ties": row.ties}
            | {"reason": short(row.reason, 300), "events": events, "before": first}
            | {"after": len(steps) - first - len(events), "attributes": attributes.iloc[at].to_dict()}
        )
    return result


def _text(cell: Any) -> str:
    return "(missing)" if pd.isna(cell) else f"{cell:.10g}" if isinstance(cell, float) else short(cell)


def sequence_map(findings: Findings, wanted: list[int], rng: np.random.Generator) -> Section:
    """The ``wanted`` rows and a sample of the rest, scored ones first. Items are positions in one list."""
    order = rng.permutation(len(findings.corpus))
    order = order[np.argsort(np.isnan(findings.scores[order]), kind="stable")]
    rows = pd.unique(np.append(wanted, order[:POINTS]).astype(int))[:POINTS]
    corpus = findings.corpus[rows]
    contents, shown = corpus.contents, np.minimum(corpus.lengths, _EVENTS)
    codes, used = pd.factorize(contents.cut(np.arange(len(rows)), contents.offsets[:-1], shown).codes)
    names = [f"Segment {at}" for at in range(findings.segments.max() + 1)]
    colourings = [{"name": "Segment", "names": names, "codes": findings.segments[rows].tolist(), "segments": True}]
    if findings.detector is not None:
        colourings.append(_by_number("Outlier score", pd.Series(findings.scores[rows]), ranked=False))
    table = corpus.attributes.iloc[:, :_ATTRIBUTES]
    columns = [(short(name), table[name], contents.attributes[name].numbers is not None) for name in table]
    if isinstance(model := findings.embedder, SupervisedModel):
        columns.insert(0, ("Prediction", pd.Series(model.predict(corpus)), not hasattr(model, "classes_")))
    for name, cells, is_number in columns:
        texts = cells.map(_text)
        commonest = texts.value_counts().index
        colouring = {"name": name, "names": commonest.tolist(), "codes": commonest.get_indexer(texts).tolist()}
        colourings.append(colouring | (_by_number(name, cells, ranked=True) if is_number else {}))
    x, y = on_a_plane(findings.vectors[rows], rng).T
    return {
        "x": _rounded(x),
        "y": _rounded(y),
        "rows": rows.tolist(),
        "ids": list(map(short, corpus.ids)),
        "lengths": corpus.lengths.tolist(),
        "items": list(map(short, contents.items.take(used).to_pylist())),
        "events": [part.tolist() for part in np.split(codes, np.cumsum(shown)[:-1])],
        "colourings": colourings,
    }


def _by_number(name: str, cells: pd.Series, ranked: bool) -> Section:
    """``shades`` run from 0 to 1: by rank, so that one huge value does not take the whole scale; or from the median."""
    marks = cells.quantile([0, 0.5, 1] if ranked else [0.5, 0.998], interpolation="nearest")
    if ranked:
        shades, own = cells.rank(pct=True), {}
    else:
        shades = ((cells - marks.iloc[0]) / (marks.iloc[1] - marks.iloc[0] or 1)).clip(0, 1)
        own = {"numbers": _rounded(cells.to_numpy(), 1)}
    ticks = [f"{mark:.3g}" if isinstance(mark, float) else str(mark)[:10] for mark in marks]
    return {"name": name, "shades": _rounded(shades.to_numpy()), "ticks": ticks, **own}


def item_map(findings: Findings, rng: np.random.Generator) -> Section | None:
    """The commonest items by their vectors, each with the segment that uses it most, for that segment's size."""
    embedder, contents = findings.embedder, findings.corpus.contents
    weights = embedder.networks_[0] if hasattr(embedder, "networks_") else embedder.weights_
    if (
        matrix := next((weights[name] for name in ("items", "lstm_items", "conv_items") if name in weights), None)
    ) is None:
        return None
    positions, segments = embedder.features_.item_positions(contents), np.repeat(findings.segments, contents.lengths)
    counts = np.bincount(positions + 1)[1:]
    chosen = np.argsort(-counts, kind="stable")[: min(ITEMS, np.count_nonzero(counts))]
    if not len(chosen):
        return None
    uses = np.array(
        [np.bincount(positions[segments == at] + 1, minlength=len(counts) + 1) for at in range(segments.max() + 1)]
    )
    vectors = matrix[FIRST_ITEM + chosen]
    x, y = on_a_plane(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9), rng).T
    return {
        "x": _rounded(x),
        "y": _rounded(y),
        "names": [short(embedder.features_.items.names[at]) for at in chosen],
        "counts": counts[chosen].tolist(),
        "segments": (uses[:, chosen + 1] / uses.sum(axis=1, keepdims=True).clip(1)).argmax(axis=0).tolist(),
        "total": int(np.count_nonzero(counts)),
    }
