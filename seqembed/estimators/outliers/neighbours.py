"""The paper's outlier score: the distance to the k-th nearest neighbour."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...data.arrays import Array
from ..search import Search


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
        return {name: value for name, value in vars(self).items() if name != "_search"}

    @cached_property
    def _search(self) -> Search:
        return Search(self.vectors)

    def distances(self, vectors: Array, keys: Array, k: int) -> Array:
        found = self._search.nearest(vectors, k + 1)
        weights = np.where(self.common[found], k, self.keys[found] != keys[:, None]) * (found >= 0)
        reached = np.minimum((weights.cumsum(axis=1) < k).sum(axis=1), (found >= 0).sum(axis=1) - 1)
        kth = found[np.arange(len(found)), reached]
        return np.where(self.keys[kth] == keys, 0, np.linalg.norm(vectors - self.vectors[kth], axis=1))
