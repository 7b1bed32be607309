"""Vectors as points on a plane."""

import numpy as np
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

from ..data.arrays import Array
from ..kernels.threads import fork_safe

_ANCHORS = 1500


@fork_safe
def on_a_plane(vectors: Array, rng: np.random.Generator) -> Array:
    """t-SNE of some distinct rows. Every other row lands by its nearest of those, and copies are scattered a little."""
    distinct = np.unique(vectors.round(4), axis=0)
    anchors = distinct[rng.permutation(len(distinct))[:_ANCHORS]]
    if len(anchors) < 4 or anchors.shape[1] < 2:
        places = np.column_stack([anchors[:, 0], np.arange(len(anchors))])
    else:
        perplexity, seed = min(30, (len(anchors) - 1) / 3), int(rng.integers(2**31))
        effort = {"max_iter": 400, "angle": 0.8} if len(anchors) > 100 else {"method": "exact", "learning_rate": 10}
        places = TSNE(perplexity=perplexity, random_state=seed, **effort).fit(anchors).embedding_
    places = (places - places.mean(axis=0)) / (places.std() or 1)
    distances, nearest = NearestNeighbors(n_neighbors=min(2, len(anchors))).fit(anchors).kneighbors(vectors)
    pull = distances[:, :1] / (distances.sum(axis=1, keepdims=True) + 1e-9)
    shift = (pull * (places[nearest[:, -1]] - places[nearest[:, 0]])).clip(-0.06, 0.06)
    return np.asarray(places[nearest[:, 0]] + shift + rng.normal(0, 0.012, shift.shape))
