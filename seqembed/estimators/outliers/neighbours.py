"""The paper's outlier score: the distance to the k-th nearest neighbour."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ...data.arrays import Array

EXACT_LIMIT = 100_000


@dataclass(frozen=True)
class Neighbours:
    """Distinct rows, each with a key. Copies count once, and a row is not its own neighbour.

    A ``common`` row has so many copies that it is a neighbourhood by itself, even its own.
    """

    vectors: Array
    keys: Array
    common: Array

    @cached_property
    def spread(self) -> float:
        """The root mean square distance from the centre: a unit in which two networks' distances compare."""
        return float(np.sqrt(self.vectors.var(axis=0).sum())) or 1.0

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    @cached_property
    def _index(self) -> Any:
        if len(self.vectors) <= EXACT_LIMIT:
            return NearestNeighbors(algorithm="brute").fit(self.vectors)
        import faiss

        width, cells = self.vectors.shape[1], int(np.sqrt(len(self.vectors)))
        index = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, cells)
        index.cp.max_points_per_centroid, index.nprobe = 64, 12
        index.train(self.vectors)
        index.add(self.vectors)
        return index

    def nearest(self, vectors: Array, count: int) -> Array:
        """Positions, nearest first; -1 where the approximate index found too few."""
        count = min(count, len(self.vectors))
        if isinstance(self._index, NearestNeighbors):
            return np.asarray(self._index.kneighbors(vectors, count, return_distance=False))
        return np.asarray(self._index.search(vectors, count)[1])

    def distances(self, vectors: Array, keys: Array, k: int) -> Array:
        found = self.nearest(vectors, k + 1)
        weights = np.where(self.common[found], k, self.keys[found] != keys[:, None]) * (found >= 0)
        reached = np.minimum((weights.cumsum(axis=1) < k).sum(axis=1), (found >= 0).sum(axis=1) - 1)
        kth = found[np.arange(len(found)), reached]
        return np.where(self.keys[kth] == keys, 0, np.linalg.norm(vectors - self.vectors[kth], axis=1))
