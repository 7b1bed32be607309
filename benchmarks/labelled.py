"""Test ROC AUC of the default classifier beside LightGBM on hand-made features, by the number of labels.

    python benchmarks/labelled.py [TASK ...]

Figures are means of three seeds. With few labels, those of the first training rows are kept, and the other training
sequences serve for pretraining. The interval is a paired bootstrap over test rows; "tie" means that it includes zero.
"""

import numpy as np
from common import LABELLED, chosen, labelled_task, print_header, print_row, with_labels
from scipy.stats import rankdata

import seqembed as se
from recipes.rival import boosted_trees, hand_made_features

SEEDS, COUNTS = range(3), (250, 500, 1000, None)


def auc(y: np.ndarray, runs: np.ndarray) -> float:
    """The mean over runs, from the positives' ranks."""
    ranks, positives = rankdata(runs, axis=1), y.sum()
    return float((ranks[:, y].sum(axis=1).mean() - positives * (positives + 1) / 2) / (positives * (~y).sum()))


def difference(y: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> str:
    samples = np.random.default_rng(0).integers(len(y), size=(1000, len(y)))
    low, high = np.quantile([auc(y[at], ours[:, at]) - auc(y[at], theirs[:, at]) for at in samples], [0.025, 0.975])
    verdict = "win" if low > 0 else "loss" if high < 0 else "tie"
    return f"{auc(y, ours) - auc(y, theirs):+.3f} ({low:+.3f} to {high:+.3f}) {verdict}"


if __name__ == "__main__":
    print_header("Task", "Labels", "seqembed", "Its networks alone", "LightGBM", "Difference, 95%")
    for task in chosen(LABELLED):
        corpus, y, train = labelled_task(task)
        features, truth = hand_made_features(corpus), y[~train] == 1
        encoders = [se.NAS(seed=seed).fit(corpus[train]) for seed in SEEDS]  # what the default fit does first
        for count in COUNTS:
            labels = with_labels(y[train], count)
            models = [se.SequenceClassifier(encoders[seed], seed=seed).fit(corpus[train], labels) for seed in SEEDS]
            ours = np.array([model.predict_proba(corpus[~train])[:, 1] for model in models])
            alone = np.mean([model.evaluate(corpus[~train], y[~train]).loc["network", "auc"] for model in models])
            theirs = np.array(
                [boosted_trees(features[train][:count], y[train][:count], features[~train], s) for s in SEEDS]
            )
            figures = auc(truth, ours), alone, auc(truth, theirs), difference(truth, ours, theirs)
            print_row([f"`{task}`", f"{count or train.sum():,}", *figures])
