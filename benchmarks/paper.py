"""The NAS paper's comparison in its own form, and its sweeps over k, dimensions and epochs. Writes paper.png.

The table is the mean ROC AUC of three seeds at k = 5, 15 dimensions and 10 epochs. The sweeps use one seed.
"""

import matplotlib.pyplot as plt
import pandas as pd
from common import print_header, print_row, task_corpus, task_table
from sklearn.metrics import roc_auc_score

from seqembed.baselines import paper_embeddings, paper_scores

METHODS = ["LEN", "MCC", "SEQ", "ATR", "EML", "CSA", "NAS"]
KS = (5, 10, 15, 20, 25)


def aucs(task: str, **settings: int) -> pd.DataFrame:
    """A row per k and a column per method."""
    corpus = task_corpus(task)
    labels = corpus.align(task_table(task, "labels"), "label")
    scores = paper_scores(corpus, paper_embeddings(corpus, **settings), KS)
    return scores.apply(lambda column: roc_auc_score(labels, column)).unstack(level=0)[METHODS]


if __name__ == "__main__":
    plt.switch_backend("agg")
    figure, axes = plt.subplots(2, 3, figsize=(12, 6.5), sharey=True, layout="constrained")
    print_header("Task", *METHODS)
    for task, panels in zip(["wiki_a", "wiki_b"], axes, strict=True):
        runs = [aucs(task, seed=seed) for seed in range(3)]
        print_row([f"`{task}`", *(sum(runs) / len(runs)).loc[5]])
        first = runs[0].loc[5]
        sweeps = {
            "k": runs[0],
            "dimensions": pd.DataFrame({15: first} | {n: aucs(task, vector_size=n).loc[5] for n in (22, 30)}).T,
            "epochs": pd.DataFrame({10: first} | {n: aucs(task, epochs=n).loc[5] for n in (1, 5)}).T.sort_index(),
        }
        for panel, (name, table) in zip(panels, sweeps.items(), strict=True):
            table.plot(ax=panel, marker="o", legend=False, xticks=table.index, xlabel=name, ylabel=f"ROC AUC, {task}")
    figure.legend(axes[0, 0].lines, METHODS, loc="outside right center")
    figure.savefig("paper.png", dpi=80)
