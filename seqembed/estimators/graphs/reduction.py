"""How a large vocabulary becomes a few nodes, and their graphs a few columns."""

import numpy as np
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans

from ...data.arrays import Array
from ...data.contents import Contents
from ...data.features import Features
from ...kernels.threads import fork_safe
from ..word2vec import item_vectors


@fork_safe
def nodes_of_items(features: Features, contents: Contents, most: int, rng: np.random.Generator) -> Array:
    """A node per item. Past ``most`` items, the commonest keep half of the nodes, and the rest are clustered."""
    items, own = features.items, most // 2
    if len(items) <= most:
        return np.arange(len(items))
    data = features.encode(contents)
    vectors = item_vectors(None, items, data, np.arange(len(data)), rng)
    assert vectors is not None
    clusters = MiniBatchKMeans(most - own, random_state=int(rng.integers(2**31)), n_init=1, reassignment_ratio=0)
    found = clusters.fit_predict(vectors[own:], sample_weight=items.counts[own:])
    return np.append(np.arange(own), own + np.unique(found, return_inverse=True)[1])


def root_shares(counts: sparse.csr_array) -> sparse.csr_array:
    """Square roots of each row's shares: rows of length 1, in which one busy cell does not drown the rest."""
    result = counts.astype(np.float32)
    result.data = np.sqrt(result.data / np.repeat(result.sum(axis=1), np.diff(result.indptr)))
    return result


def widespread_edges(frequencies: sparse.csr_array, most: int) -> Array:
    """The columns of the edges that weigh most over all graphs."""
    shares = root_shares(frequencies)
    edges, places = np.unique(shares.indices, return_inverse=True)
    return np.sort(edges[np.argsort(-np.bincount(places, shares.data), kind="stable")[:most]]).astype(np.int64)


def checked_indices(indices: Array, limit: int) -> Array:
    """Positions from a model file."""
    if indices.ndim != 1 or indices.dtype.kind != "i" or not ((indices >= 0) & (indices < limit)).all():
        raise ValueError("a node or edge is out of range")
    return indices
