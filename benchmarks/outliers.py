"""ROC AUC / average precision of the default detector, beside simple baselines. Labels serve for scoring alone.

python benchmarks/outliers.py [TASK ...]
"""

import time
from itertools import pairwise

import numpy as np
from common import chosen, print_header, print_row, task_folder, task_table
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score, roc_auc_score

import seqembed as se
from seqembed.baselines import encoded_attributes, knn_distance, markov_surprise


def tfidf_neighbours(corpus: se.Corpus) -> np.ndarray:
    """Distance to the fifth neighbour, on items, item pairs and encoded attributes."""
    words = TfidfVectorizer(analyzer=lambda row: [*row, *map(str, pairwise(["", *row, ""]))]).fit_transform(corpus)
    return knn_distance(sparse.hstack([words, encoded_attributes(corpus)], "csr"))


def quality(labels: np.ndarray, runs: list[np.ndarray]) -> str:
    auc, precision = (
        np.mean([metric(labels, run) for run in runs]) for metric in (roc_auc_score, average_precision_score)
    )
    return f"{auc:.3f} / {precision:.2f}"


if __name__ == "__main__":
    print_header("Task", "Markov chain", "k-NN on TF-IDF and attributes", "`auto`", "`surprise`", "Seconds")
    for task in chosen(["wiki_a", "wiki_b", "hdfs_blocks", "checkin_takeover"]):
        folder, auto, surprise, seconds = task_folder(task), [], [], []
        for seed in range(3):
            start = time.perf_counter()
            corpus = se.Corpus.from_events(folder / "events.parquet", attributes=folder / "attributes.parquet")
            detector = se.OutlierDetector(seed=seed).fit(corpus)
            seconds.append(time.perf_counter() - start)
            auto.append(detector.outlier_scores_)
            surprise.append(-detector.set_params(method="surprise").score_samples(corpus))
        labels = corpus.align(task_table(task, "labels"), "label")
        runs = [markov_surprise(corpus)], [tfidf_neighbours(corpus)], auto, surprise
        print_row([f"`{task}`", *(quality(labels, run) for run in runs), f"{max(seconds):.0f}"])
