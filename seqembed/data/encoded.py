"""Sequences as the plain arrays that networks read."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from . import piles
from .arrays import Array, offsets_of, ranges, spans

_SAMPLE = 256
BOUNDARY, UNKNOWN, FIRST_ITEM = 0, 1, 2  # tokens; the boundary both starts and ends a sequence


@dataclass(frozen=True)
class Encoded:
    """A sequence of n events is n + 1 steps: the boundary, then its items.

    One more boundary closes the arrays, so the target of every step is simply the next entry.
    """

    tokens: Array  # (steps + 1,) int32
    levels: Array  # (steps + 1, numeric event columns) float32: see `Scale`
    offsets: Array  # (sequences + 1,) in steps
    categories: Array  # (sequences, categorical attributes) int32 rows of one shared table
    trust: Array  # the weight of each category: near 1 if it is common, 0 if it is unknown
    quantities: Array  # (sequences, numeric attributes) float32 levels

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return np.asarray(self.offsets[1:] - self.offsets[:-1])

    @property
    def has_attributes(self) -> bool:
        return bool(self.categories.shape[1] or self.quantities.shape[1])

    def take(self, rows: Array | slice) -> "Encoded":
        steps: Array | slice
        if isinstance(rows, slice):
            offsets = self.offsets[rows.start : rows.stop + 1]
            steps, offsets = slice(offsets[0], offsets[-1] + 1), offsets - offsets[0]
        else:
            lengths = self.offsets[rows + 1] - self.offsets[rows]
            steps, offsets = np.append(ranges(self.offsets[rows], lengths), -1), offsets_of(lengths)
        attributes = self.categories[rows], self.trust[rows], self.quantities[rows]
        return Encoded(self.tokens[steps], self.levels[steps], offsets, *attributes)

    def followed_by(self, other: "Encoded") -> "Encoded":
        return Encoded(
            np.concatenate([self.tokens[:-1], other.tokens]),
            np.concatenate([self.levels[:-1], other.levels]),
            np.append(self.offsets[:-1], self.offsets[-1] + other.offsets),
            *(np.vstack([getattr(self, name), getattr(other, name)]) for name in ("categories", "trust", "quantities")),
        )

    def chunks(self) -> Iterator[tuple[slice, "Encoded"]]:
        return ((rows, self.take(rows)) for rows in spans(self.offsets, piles.CHUNK, piles.CHUNK) or [slice(0, 0)])

    def padded(self) -> dict[str, Array]:
        """Rectangular arrays, padded on the right. Those without columns are left out."""
        mask = np.arange(self.lengths.max(initial=1)) < self.lengths[:, None]
        steps = np.where(mask, self.offsets[:-1, None] + np.arange(mask.shape[1]), -1)
        arrays = {"tokens": self.tokens[steps], "mask": mask.astype(np.float32), "levels": self.levels[steps]}
        arrays |= {"categories": self.categories, "trust": self.trust, "quantities": self.quantities}
        return {name: array for name, array in arrays.items() if array.shape[-1]}

    def distinct(self) -> tuple["Encoded", Array | slice]:
        """Fewer sequences, if the first few suggest many copies, and the index that gives all of them back."""
        if len(self) < _SAMPLE or len(np.unique(self.take(slice(0, _SAMPLE)).fingerprints())) > 0.9 * _SAMPLE:
            return self, slice(None)
        _, first, copies = np.unique(self.fingerprints(), return_index=True, return_inverse=True)
        return self.take(first), copies

    def fingerprints(self) -> Array:
        """A 64-bit hash per sequence of all that a network reads, whatever its neighbours."""
        lengths = self.lengths
        position = np.arange(self.offsets[-1]) - np.repeat(self.offsets[:-1], lengths)
        steps = _mix(((position << 32) | self.tokens[:-1]).view(np.uint64), self.levels[:-1])
        return _mix(np.add.reduceat(steps, self.offsets[:-1]), np.hstack([self.categories.view("f4"), self.quantities]))


def _mix(hashes: Array, columns: Array) -> Array:
    for column in columns.view(np.uint32).T:
        hashes = pd.util.hash_array(hashes + np.uint64(1)) ^ column
    return np.asarray(pd.util.hash_array(hashes + np.uint64(1)))
