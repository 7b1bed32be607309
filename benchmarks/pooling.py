"""Which vector serves a later model best: ROC AUC of a logistic regression, cross-validated in the training split."""

import numpy as np
from common import chosen, print_header, print_row, task_corpus, task_table
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import seqembed as se

POOLINGS = ("cell", "mean", "mean+last")

if __name__ == "__main__":
    print_header("Task", *(f"`{pooling}`" for pooling in POOLINGS))
    for task in chosen(["travel_orders", "pisa_clicks", "loan_applications", "retail_reorders"]):
        corpus, labels = task_corpus(task), task_table(task, "labels")
        corpus = corpus[corpus.align(labels, "split") == "train"]
        y, model = corpus.align(labels, "label"), se.NAS().fit(corpus)
        matrices = [model.set_params(pooling=pooling).transform(corpus) for pooling in POOLINGS]
        scores = [cross_val_score(LogisticRegression(max_iter=1000), x, y, scoring="roc_auc") for x in matrices]
        print_row([f"`{task}`", *np.mean(scores, axis=1)])
