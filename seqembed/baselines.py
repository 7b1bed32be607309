"""The outlier baselines of the NAS paper (Zhuang et al., "Attributed Sequence Embedding"), to compare against."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import OneHotEncoder

from .data.arrays import Array
from .data.corpus import Corpus
from .data.features import Features
from .estimators.nas import NAS
from .kernels.threads import fork_safe


def markov_surprise(corpus: Corpus) -> Array:
    """MCC: the mean negative log-likelihood under a first-order chain. A transition's own occurrence counts 0.1."""
    data = Features.fit(corpus.contents).encode(corpus.contents)
    sources = data.tokens[:-1].astype(np.int64)
    _, pair, counts = np.unique(sources << 32 | data.tokens[1:], return_inverse=True, return_counts=True)
    totals = np.bincount(sources)
    surprise = np.log((totals[sources] + 0.1 * np.count_nonzero(totals)) / (counts[pair] - 0.9))
    return np.asarray(np.add.reduceat(surprise, data.offsets[:-1]) / data.lengths)


def encoded_attributes(corpus: Corpus) -> Any:
    """LEN: a sparse matrix of one-hot categories, and of numbers and dates as ranks from 0 to 1."""
    table = corpus.attributes
    ordered = table.select_dtypes(["number", "datetime"])
    blocks = [sparse.csr_matrix(ordered.rank(pct=True).fillna(0.5).to_numpy(float))]
    if (text := table.drop(columns=ordered.columns)).shape[1]:
        blocks.append(OneHotEncoder().set_output(transform="default").fit_transform(text.fillna("")))
    return sparse.hstack(blocks, "csr")


@fork_safe
def knn_distance(points: Any, k: int = 5) -> Array:
    """The distance to the k-th nearest other row, as the paper has it: copies count."""
    return np.asarray(NearestNeighbors(n_neighbors=k).fit(points).kneighbors()[0][:, -1])


def paper_embeddings(corpus: Corpus, vector_size: int = 15, epochs: int = 10, seed: int = 0) -> dict[str, Array]:
    """SEQ (the LSTM alone), ATR (the attribute autoencoder alone), CSA (both side by side) and NAS."""

    def model() -> NAS:
        return NAS(vector_size, False, epochs, seed, preset="paper")

    attributes = Corpus.from_contents(
        replace(Corpus([["same"]] * len(corpus)).contents, attributes=corpus.contents.attributes)
    )
    alone = {"SEQ": model().fit_transform(list(corpus)), "ATR": model().fit(attributes).attribute_vectors(attributes)}
    return alone | {"CSA": np.hstack(list(alone.values())), "NAS": model().fit_transform(corpus)}


def paper_scores(corpus: Corpus, embeddings: dict[str, Array], ks: Sequence[int] = (5,)) -> pd.DataFrame:
    """Outlier scores of LEN, MCC, EML (the sum of those two's ranks) and the embeddings. Columns are (method, k)."""
    chain, attributes = markov_surprise(corpus), encoded_attributes(corpus)
    scores: dict[tuple[str, int], Array] = {}
    for k in ks:
        plain = knn_distance(attributes, k)
        methods = {"LEN": plain, "MCC": chain, "EML": rankdata(plain) + rankdata(chain)}
        methods |= {name: knn_distance(vectors, k) for name, vectors in embeddings.items()}
        scores |= {(name, k): values for name, values in methods.items()}
    return pd.DataFrame(scores)
