"""Nearest vectors: exactly among few, and through an inverted index among many."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ..data.arrays import Array
from ..kernels.threads import fork_safe

EXACT_LIMIT = 100_000
_TRIALS, _TOP, _RECALL = 200, 10, 0.985


class Search:
    """The index probes as many of its cells as it takes to find nearly all true neighbours of some of its own rows."""

    @fork_safe
    def __init__(self, vectors: Array, exact: bool = False) -> None:
        self.vectors = np.ascontiguousarray(vectors, np.float32)
        self._exact = NearestNeighbors(algorithm="brute").fit(self.vectors)
        self._index = None
        if exact or len(vectors) <= EXACT_LIMIT:
            return
        import faiss

        trials = self.vectors[:: len(vectors) // _TRIALS]
        reach = self._distances(trials, self.nearest(trials, _TOP + 1)).max(axis=1, keepdims=True) * 1.0001 + 1e-6
        width, cells = vectors.shape[1], int(np.sqrt(len(vectors)))
        self._index = index = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, cells)
        index.cp.max_points_per_centroid, index.cp.min_points_per_centroid, index.cp.niter = 48, 1, 10
        index.train(self.vectors)
        index.add(self.vectors)
        index.nprobe = min(4, cells)
        while (
            index.nprobe < cells and (self._distances(trials, self.nearest(trials, _TOP + 1)) <= reach).mean() < _RECALL
        ):
            index.nprobe = min(cells, index.nprobe * 3 // 2)

    def _distances(self, queries: Array, found: Array) -> Array:
        return np.where(found < 0, np.inf, np.linalg.norm(self.vectors[found] - queries[:, None], axis=2))

    @fork_safe
    def nearest(self, queries: Array, count: int) -> Array:
        """Positions, nearest first; -1 where the index found too few."""
        count = min(count, len(self.vectors))
        if self._index is None:
            return np.asarray(self._exact.kneighbors(queries, count, return_distance=False))
        return np.asarray(self._index.search(queries, count)[1])
