"""The vectors of the sequences that a `NAS` was fitted on, which become its ``dv``."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Array, occurrence
from .word2vec import Vectors


class Documents:
    """Most fits never ask for them, so they may be worked out on first use. A pickle holds the vectors alone."""

    def __init__(self, ids: Array, vectors: Array | Callable[[], Array]) -> None:
        self.ids, self._vectors = ids, vectors

    def __len__(self) -> int:
        return len(self.ids)

    def __reduce__(self) -> tuple[Any, ...]:
        return Documents, (self.ids, self.vectors)

    @property
    def vectors(self) -> Array:
        source = self._vectors
        self._vectors = vectors = source() if callable(source) else source
        return vectors

    def keyed(self) -> Vectors:
        keys = zip(self.ids.tolist(), occurrence(pd.factorize(self.ids)[0]).tolist(), strict=True)
        return Vectors.of([f"{key}#{n + 1}" if n else key for key, n in keys], self.vectors)

    def followed_by(self, new: "Documents") -> "Documents":
        """New ids follow the old, and replace any that they repeat. Positions go on counting instead."""
        ids = new.ids
        if all(keys.tolist() == list(range(len(keys))) for keys in (self.ids, ids)):
            ids = ids + len(self)
        kept = ~pd.Index(self.ids).astype(str).isin(pd.Index(ids).astype(str))
        ids = np.append(self.ids[kept].astype(object), ids.astype(object))
        return Documents(ids, np.vstack([self.vectors[kept], new.vectors]))
