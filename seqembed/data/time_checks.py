"""Times that read without an error, and would still give a wrong order or wrong gaps."""

import numpy as np

from ..errors import InputError
from .arrays import Array, stable_order
from .contents import Contents
from .spelling import TIME, Convention, Spelling
from .time_numbers import ELAPSED, SECONDS_PER

_DAY = 86_400_000_000  # microseconds
_DECADE = 3650 * _DAY
# What programs write where they have no time.
_PLACEHOLDERS = np.array(["1970-01-01", "1900-01-01", "1899-12-30", "1753-01-01", "0001-01-01", "9999-12-31"], "M8[us]")
_NO_YEAR = np.array(["1900", "0001"], "M8[Y]")  # what pandas supplies


def refuse_wrapping(times: Array, owners: Array, name: str, convention: Convention) -> None:
    """Times of day that go back within a sequence may have passed midnight, and dates without a year New Year."""
    if not len(times) or convention.get("time_format") in (ELAPSED, *SECONDS_PER):
        return
    first, last = np.array([times.min(), times.max()], "M8[us]")
    lacks_year = first.astype("M8[Y]") in _NO_YEAR and first.astype("M8[Y]") == last.astype("M8[Y]")
    lacks_date = (lacks_year and last < np.datetime64("1900-01-02") and first >= np.datetime64("1900-01-01")) or (
        convention.get("clock", False) and times.max() < _DAY
    )
    if not (lacks_date or lacks_year):
        return
    order = stable_order(owners)
    steps = np.diff(times[order])[np.diff(owners[order]) == 0]
    if lacks_date and (steps < 0).any():
        raise InputError(
            f"Column {name!r} holds times of day that go back within a sequence, so they may pass midnight. Add their "
            f"dates with time=['date', {name!r}] (--time date --time {name}). If they are all of one day, or count "
            f"from a start, give time_format={ELAPSED!r} (--time-format)."
        )
    if (steps < -183 * _DAY).any():
        raise InputError(
            f"Column {name!r} holds dates without a year that go back by months within a sequence, so they may pass "
            f"New Year. Add their years with time=['year', {name!r}] and time_format= (--time, --time-format)."
        )


def refuse_placeholders(contents: Contents, name: str, spelling: Spelling) -> None:
    """A time such as Unix time 0, decades away from all the others, stands for a missing one."""
    usual = spelling.usual(TIME)
    is_stated = usual.get("time_format") in (ELAPSED, *SECONDS_PER) and not usual.get("unix")
    if contents.times is None or len(contents.times) < 2 or is_stated:
        return
    first, last = int(contents.times.min()), int(contents.times.max())
    for end in (first, last) if last - first > _DECADE else ():
        if not (np.abs(_PLACEHOLDERS.astype(np.int64) - end) <= _DAY).any():
            continue
        distances = (np.abs(part.times - end) for _, part in contents.chunks() if part.times is not None)
        if not any(((distance > _DAY) & (distance < _DECADE)).any() for distance in distances):
            raise InputError(
                f"Column {name!r} holds the time {np.datetime64(end, 'us').astype('M8[s]')}, many years from the "
                "others. If it stands for a missing time, mend or remove those events. To read it as it is, give "
                f"time_format={ELAPSED!r} (--time-format)."
            )


def refuse_other_axis(cutoffs: Array, times: Array, name: str) -> None:
    """Dates beside times that count from a start would give every row no events, or all of them."""
    if not len(cutoffs) or not len(times):
        return
    counts_from_start = [bool(np.abs(side).max() < 365 * _DAY) for side in (cutoffs, times)]
    are_apart = cutoffs.max() < times.min() - _DECADE or cutoffs.min() > times.max() + _DECADE
    if any(counts_from_start) and are_apart:
        cutoff, time = (np.datetime64(int(side[0]), "us").astype("M8[s]") for side in (cutoffs, times))
        raise InputError(
            f"The times in {name!r} read as {cutoff}, and those of the events as {time}. Say how they are written "
            "with time_format= (--time-format)."
        )
