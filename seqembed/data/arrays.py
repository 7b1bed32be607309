"""Operations on flat arrays with offsets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets_of(lengths: Array) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> NDArray[np.int64]:
    """The concatenation of ``arange(start, start + length)`` for each pair."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def spans(offsets: Array, events: int, rows: int) -> list[slice]:
    """Consecutive runs of at most ``rows`` sequences and, unless one alone is longer, ``events`` events."""
    result, start = [], 0
    while start < len(offsets) - 1:
        fits = int(np.searchsorted(offsets, offsets[start] + events, side="right")) - 1
        stop = min(max(fits, start + 1), start + rows)
        result.append(slice(start, stop))
        start = stop
    return result


def occurrence(groups: Array) -> NDArray[np.int64]:
    """For each element, how many equal ones stand before it."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    result = np.empty(len(groups), np.int64)
    result[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return result


def stable_order(codes: Array) -> Array:
    """A stable argsort. With each position packed below its code, NumPy's much faster plain sort does it."""
    return np.sort((codes.astype(np.int64) << 32) | np.arange(len(codes))) & 0xFFFFFFFF
