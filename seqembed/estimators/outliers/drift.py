"""Columns that move on with time, such as an order number. That a later row has a new value there says nothing."""

import numpy as np
import pandas as pd

from ...data.arrays import Array
from ...data.contents import Contents

_FEWEST = 20  # rows
_MOST_EVENTS = 200_000
_NUMBERS_BEYOND, _CATEGORIES_BEYOND = 0.25, 0.5  # shares of the later rows
_EVEN = 0.05  # the largest departure of a serial number's quantiles from a straight line


def drifting_columns(contents: Contents) -> list[str]:
    """The attributes and values in which the later half of the rows leaves what the earlier half held.

    The order is that of time; and that of the rows, where the times do not tell.
    """
    names, by_time = [], _time_order(contents)
    for name, column in contents.attributes.items():
        if column.numbers is None:
            drifts = by_time is not None and _turns_over(pd.factorize(column.to_series())[0][by_time])
        elif by_time is not None:
            drifts = _leaves_range(column.numbers[by_time]) or _is_serial(column.numbers)
        else:
            is_varied = 2 * len(np.unique(column.numbers)) > len(column.numbers)
            drifts = (is_varied and _leaves_range(column.numbers)) or _is_serial(column.numbers)
        names += [name] * drifts
    stride = 1 + len(contents.codes) // _MOST_EVENTS
    order = slice(None) if by_time is None or contents.times is None else np.argsort(contents.times[::stride])
    return names + [name for name, values in contents.values.items() if _leaves_range(values[::stride][order])]


def _time_order(contents: Contents) -> Array | None:
    """The rows by their first event; or None if the times count from each sequence's start."""
    if contents.times is None:
        return None
    starts, ends = contents.times[contents.offsets[:-1]], contents.times[contents.offsets[1:] - 1]
    return (
        np.argsort(starts, kind="stable")
        if np.ptp(np.quantile(starts, [0.1, 0.9])) > np.median(ends - starts)
        else None
    )


def _leaves_range(numbers: Array) -> bool:
    earlier, later = np.array_split(numbers[np.isfinite(numbers)], 2)
    if len(later) < _FEWEST // 2:
        return False
    low, high = np.quantile(earlier, [0.01, 0.99], method="nearest")
    return bool(max(np.mean(later > high), np.mean(later < low)) > _NUMBERS_BEYOND + 1 / np.sqrt(len(later)))


def _is_serial(numbers: Array) -> bool:
    """Whole numbers, all different and evenly spread."""
    ordered = np.sort(numbers[np.isfinite(numbers)])
    if len(ordered) < _FEWEST or (ordered % 1).any() or not np.diff(ordered).all():
        return False
    return bool(np.abs((ordered - ordered[0]) / np.ptp(ordered) - np.linspace(0, 1, len(ordered))).max() < _EVEN)


def _turns_over(codes: Array) -> bool:
    """Far more of the later rows have a new value than the earlier half's rare values lead one to expect."""
    earlier, later = np.array_split(codes, 2)
    if len(codes) < _FEWEST:
        return False
    expected = (np.unique(earlier, return_counts=True)[1] == 1).sum() / len(earlier)
    return bool(np.mean(~np.isin(later, earlier)) - expected > _CATEGORIES_BEYOND)
