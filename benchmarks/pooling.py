"""Which vector serves a later model best: ROC AUC of a logistic regression, cross-validated in the training split."""

import numpy as np
from common import LABELLED, chosen, labelled_task, print_header, print_row
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import seqembed as se

POOLINGS = ("cell", "mean", "mean+last")

if __name__ == "__main__":
    print_header("Task", *(f"`{pooling}`" for pooling in POOLINGS))
    for task in chosen(LABELLED):
        corpus, y, train = labelled_task(task)
        corpus, y, model = corpus[train], y[train], se.NAS().fit(corpus[train])
        matrices = [model.set_params(pooling=pooling).transform(corpus) for pooling in POOLINGS]
        scores = [cross_val_score(LogisticRegression(max_iter=1000), x, y, scoring="roc_auc") for x in matrices]
        print_row([f"`{task}`", *np.mean(scores, axis=1)])
