"""Which network scores which row. The choice depends on the row's content alone, so it can be made again later."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Array
from ...data.encoded import Encoded

FOLDS = 4


@dataclass(frozen=True)
class Folds:
    """Rows with the same items share a fold, so that copies of an outlier cannot vouch for each other.

    A pattern with very many copies is normal by any reading, and every network must learn it. Its rows are spread
    over the folds by their times and attributes; if those are alike too, they train every network.
    """

    common_patterns: Array
    common_rows: Array

    @classmethod
    def fit(cls, data: Encoded) -> "Folds":
        most = min(max(25, np.sqrt(len(data))), max(2, len(data) / 10))
        counted = (np.unique(keys, return_counts=True) for keys in (_patterns(data), row_keys(data)))
        return cls(*(keys[counts > most] for keys, counts in counted))

    def assign(self, data: Encoded) -> tuple[Array, Array]:
        """Each row's fold, and whether it is common enough to train every network."""
        patterns, rows = _patterns(data), row_keys(data)
        keys = np.where(np.isin(patterns, self.common_patterns), rows, patterns)
        return (keys % np.uint64(FOLDS)).astype(int), np.isin(rows, self.common_rows)


def row_keys(data: Encoded) -> Array:
    """Levels are rounded, so that another machine's last bit gives the same key."""
    parts = (
        replace(part, levels=np.rint(part.levels * 16), quantities=np.rint(part.quantities * 16))
        for _, part in data.chunks()
    )
    return np.concatenate([part.fingerprints() for part in parts])


def _patterns(data: Encoded) -> Array:
    bare = {name: getattr(data, name)[:, :0] for name in ("levels", "categories", "quantities")}
    return np.concatenate([part.fingerprints() for _, part in replace(data, **bare).chunks()])
