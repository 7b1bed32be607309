"""Sequences as fixed columns for boosted trees: counts, recency, statistics of gaps and values, and attributes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from .arrays import Array
from .encoded import FIRST_ITEM, Encoded
from .features import Features

_GRAMS = (300, 500, 200)  # the most frequent runs of one, two and three tokens
_TRACKED, _RECENT, _EARLY, _ONE_HOT = 16, 5, 3, 30


@dataclass(frozen=True)
class Summaries:
    """Which n-grams and items get columns of their own."""

    grams: list[Array]
    tracked: Array

    @classmethod
    def fit(cls, data: Encoded) -> "Summaries":
        least, owner = max(3, min(20, len(data) // 50)), _owners(data)
        grams = []
        for size, most in enumerate(_GRAMS, 1):
            keys, inside = _gram_keys(data, owner, size)
            rows = pd.DataFrame({"row": owner[inside], "key": keys[inside]}).drop_duplicates()["key"].value_counts()
            grams.append(rows[rows >= least].index[:most].to_numpy(np.int64))
        return cls(grams, grams[0][grams[0] >= FIRST_ITEM][:_TRACKED])

    def matrix(self, features: Features, data: Encoded) -> sparse.csr_matrix:
        owner, blocks = _owners(data), []
        for size, known in enumerate(self.grams, 1):
            keys, inside = _gram_keys(data, owner, size)
            columns = np.where(inside, pd.Index(known).get_indexer(keys), -1)
            blocks.append(_counts(owner, columns, (len(data), len(known))))
        ranks = np.where(data.categories > 0, data.categories - features.category_offsets[:-1], -1)
        for rank in ranks.T:  # by falling frequency
            blocks.append(_counts(np.arange(len(data)), np.where(rank < _ONE_HOT, rank, -1), (len(data), _ONE_HOT)))
        quantities = np.where(data.quantities > 0, data.quantities, np.nan)
        dense = np.column_stack([*self._events(features, data, owner), ranks, quantities]).astype(np.float32)
        return sparse.hstack([sparse.csr_matrix(dense), *blocks], "csr", np.float32)

    def _events(self, features: Features, data: Encoded, owner: Array) -> list[Array]:
        rows, tokens, starts, ends = len(data), data.tokens[:-1], data.offsets[:-1], data.offsets[1:] - 1
        places = np.column_stack([ends[:, None] - np.arange(_RECENT), starts[:, None] + 1 + np.arange(_EARLY)])
        places = np.where((places > starts[:, None]) & (places <= ends[:, None]), places, -1)
        distinct = np.bincount(np.unique(owner << 32 | tokens) >> 32, minlength=rows)
        columns = [data.lengths, distinct, distinct / data.lengths, data.tokens[places]]

        # The first and last step of each tracked item, or -1: the closing boundary, whose numbers are missing.
        slots = pd.Index(self.tracked).get_indexer(tokens)
        steps = np.flatnonzero(slots >= 0)
        cells, shape = owner[steps] * len(self.tracked) + slots[steps], (rows, len(self.tracked))
        last, first = np.full(shape, -1), np.full(shape, len(tokens))
        np.maximum.at(last.ravel(), cells, steps)
        np.minimum.at(first.ravel(), cells, steps)
        absent = np.where(last < 0, np.nan, 0)
        columns += [ends[:, None] - last + absent, first - starts[:, None] + absent]

        numbers = {
            name: np.where(levels > 0, scale.number(levels), np.nan)
            for (name, scale), levels in zip(features.numbers.items(), data.levels.T, strict=True)
        }
        for name, values in numbers.items():
            groups = pd.Series(values[:-1]).groupby(owner)
            columns += [
                groups.agg(["sum", "mean", "median", "std", "min", "max"]).to_numpy(),
                values[places],
                values[last],
            ]
            columns.append(np.bincount(cells, np.nan_to_num(values[steps]), last.size).reshape(shape) + absent)
            if not name:  # gaps
                clock = np.append(pd.Series(np.nan_to_num(values[:-1])).groupby(owner).cumsum(), np.nan)
                pauses = np.where(values[:-1] > 1e-3, values[:-1], np.nan)
                columns += [pd.Series(pauses).groupby(owner).agg(["count", "median", "min"]).to_numpy()]
                columns += [clock[ends, None] - clock[last], clock[first], values[np.where(last < 0, -1, last + 1)]]
                columns += [np.bincount(owner, pauses > span, rows) for span in (60, 3600, 86_400)]
        return columns


def _owners(data: Encoded) -> Array:
    return np.repeat(np.arange(len(data)), data.lengths)


def _gram_keys(data: Encoded, owner: Array, size: int) -> tuple[Array, Array]:
    """A key for the run from each step, and whether the run stops by its sequence's closing boundary."""
    keys, steps = np.zeros(len(owner), np.int64), np.arange(len(owner))
    for offset in range(size):
        keys = keys << 21 | data.tokens.take(steps + offset, mode="clip")
    return keys, steps + size - 1 <= data.offsets[owner + 1]


def _counts(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_matrix:
    found = columns >= 0
    return sparse.csr_matrix((np.ones(found.sum(), np.float32), (rows[found], columns[found])), shape)
