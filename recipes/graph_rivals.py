"""What the graph recipes share: baselines, one fair way to predict from vectors, and tables over seeds."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from gensim.models import Word2Vec
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict

import seqembed as se

SEEDS, WIDTH = 3, 64
Methods = Mapping[str, Callable[[int], Any]]  # each takes a seed


def item_counts(corpus: se.Corpus) -> pd.DataFrame:
    events = pd.Series(list(corpus)).explode().dropna()
    return events.groupby([events.index, events]).size().unstack(fill_value=0).reindex(range(len(corpus)), fill_value=0)


def shares(counts: Any) -> np.ndarray:
    counts = np.asarray(counts, float)
    return counts / counts.sum(axis=1, keepdims=True).clip(1e-9)


def skip_gram(sentences: list[list[str]], counts: pd.DataFrame, seed: int) -> np.ndarray:
    """Per row of ``counts``, the mean of its items' skip-gram vectors."""
    vectors = Word2Vec(sentences, vector_size=WIDTH, sg=1, window=3, min_count=1, workers=1, epochs=3, seed=seed).wv
    return shares(counts) @ np.array([vectors[item] if item in vectors else np.zeros(WIDTH) for item in counts])


def deepwalk(corpus: se.Corpus, seed: int, walks: int = 4000, length: int = 20) -> np.ndarray:
    """Skip-gram on random walks in the graph of all transitions; a sequence is the mean of its nodes."""
    graphs, rng = se.transition_graphs(corpus), np.random.default_rng(seed)
    size = len(graphs.nodes)
    whole = (sparse.csr_array(np.ones((1, len(graphs)))) @ graphs.matrix).toarray().reshape(size, size) + 1e-9
    chances, steps = shares(whole).cumsum(axis=1), [np.arange(walks) % size]
    for _ in range(length - 1):
        steps.append((chances[steps[-1]] < rng.random((walks, 1))).sum(axis=1).clip(max=size - 1))
    return skip_gram(np.array(graphs.nodes)[np.transpose(steps)].tolist(), item_counts(corpus), seed)


def ridge() -> RidgeCV:
    return RidgeCV(alphas=np.logspace(-2, 3, 11))


def unit_scale(vectors: Any) -> np.ndarray:
    """Centred, with a total variance of 1, so that one range of penalties suits every method."""
    centred = np.asarray(vectors, float) - np.mean(np.asarray(vectors, float), axis=0)
    return centred / (np.sqrt(centred.var(axis=0).sum()) or 1)


def out_of_fold(vectors: Any, targets: Any, seed: int, groups: Any = None) -> np.ndarray:
    """Each row's target as predicted by a ridge regression that saw neither it nor its group."""
    groups = np.arange(len(targets)) if groups is None else groups
    folds = GroupKFold(min(5, len(set(groups))), shuffle=True, random_state=seed)
    return cross_val_predict(ridge(), unit_scale(vectors), np.asarray(targets, float), groups=groups, cv=folds)


def print_over_seeds(title: str, methods: Methods, measure: Callable[[Any, int], dict[str, float]], first: int) -> None:
    """A row per method: the mean and the standard deviation of each figure."""
    rows = {}
    for name, method in methods.items():
        runs = pd.DataFrame([measure(method(seed), seed) for seed in range(first, first + SEEDS)])
        rows[name] = {figure: f"{values.mean():.3f} ±{values.std():.3f}" for figure, values in runs.items()}
    print(f"\n{title}, over {SEEDS} seeds\n{pd.DataFrame(rows).T.to_string()}\n", flush=True)
