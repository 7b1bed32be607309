"""What the recipes share: their options, and how they show results."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from rival import boosted_trees, hand_made_features
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score, roc_curve

import seqembed as se

plt.switch_backend("agg")


def parser(description: str | None, needs_data: bool = True) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--data", type=Path, required=needs_data, metavar="DIR", help="the publisher's files")
    options.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="where results go (default: here)")
    options.add_argument("--seed", type=int, default=0)
    return options


def find(folder: Path, *patterns: str) -> Path:
    """The first file in or below the folder that matches a pattern."""
    for pattern in patterns:
        for path in sorted(folder.rglob(pattern)):
            return path
    raise SystemExit(f"{folder} holds no {' or '.join(patterns)}. See --help for where to get the data.")


def save(figure: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
    print(f"Wrote {path}")


def compare(truth: Any, scores: Mapping[str, Any], picture: Path) -> None:
    """Print each method's ROC AUC and average precision, and draw both curves."""
    metrics = {"ROC AUC": roc_auc_score, "average precision": average_precision_score}
    table = {title: {name: metric(truth, score) for name, score in scores.items()} for title, metric in metrics.items()}
    print(f"\n{pd.DataFrame(table).round(3)}\n")
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
    for name, score in scores.items():
        left.plot(*roc_curve(truth, score)[:2], label=name)
        right.plot(*precision_recall_curve(truth, score)[1::-1])
    left.set(xlabel="false positive rate", ylabel="true positive rate", title=picture.stem)
    right.set(xlabel="recall", ylabel="precision")
    left.legend()
    save(figure, picture)


def print_reasons(detector: Any, corpus: Any, count: int = 5) -> None:
    print("The most unusual:")
    for row in detector.explain(corpus[detector.outlier_scores_.argsort()[::-1][:count]]).itertuples():
        print(f"  {row.id}  {row.score:.1f}  {row.reason}")


def classify(corpus: se.Corpus, y: np.ndarray, test: np.ndarray, seed: int, picture: Path) -> se.SequenceClassifier:
    """Fit on the rows outside ``test``, compare with LightGBM on those inside, and explain two predictions."""
    print(corpus)
    model = se.SequenceClassifier(seed=seed, verbose=True).fit(corpus[~test], y[~test])
    print("\nWhat moved two predictions, in log odds:")
    print(model.explain(corpus[test][:2], topn=3).drop(columns="row").round(2).to_string(index=False))
    features = hand_made_features(corpus)
    scores = {
        "seqembed": model.predict_proba(corpus[test])[:, 1],
        "LightGBM on hand-made features": boosted_trees(features[~test], y[~test], features[test], seed),
    }
    compare(y[test], scores, picture)
    return model
