"""Times in any usual spelling, as microseconds since 1970 in UTC. A time without a zone is taken as UTC."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from .cells import Spelling, as_numbers, decoded, is_number, is_text, number_spellings, to_arrow, without_placeholders

NO_TIME = np.iinfo(np.int64).min
Times = NDArray[np.int64]
_UNITS: dict[str | None, tuple[int, int]] = {"seconds": (1, 0), "excel": (86_400, 25_569)}  # seconds, and 1970
_SHORT_DATE = r"^(?P<a>\d{1,2})(?P<mark>[-/.]) ?(?P<b>\d{1,2})[-/.] ?(?P<year>\d{4}|\d{2})(?P<rest>(?:[ ,T].*)?)$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    rf"(?i)^(\d{{4}}[-/.年]\d\d?[-/.月]\d\d?($|[ ,T日Z+])|\d\d?/\d\d?/\d\d($|[ ,])"
    r"|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}($|[ ,T])"
    rf"|\d\d\.\d\d\.\d\d($| )|\d{{8}}T\d|([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[- /]{_MONTH}|{_MONTH}\.? +\d\d?\b).*\d\d)"
)


def as_times(column: Any, name: str, spelling: Spelling, time_format: str | None = None) -> Times:
    """`NO_TIME` stands where a cell is empty. A cell that is no time raises."""
    column = decoded(column)
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_null(kind):
        return _microseconds(column.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False))
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        return _microseconds(column.cast(pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us"), False))
    if not (is_text(column) or is_number(column)):
        raise InputError(f"Column {name!r} should hold times, and holds {kind}.")
    if time_format in _UNITS:
        scale, origin = _UNITS[time_format]
        numbers = np.rint((as_numbers(column, name, spelling) - origin) * scale * 1e3) * 1e3
        return np.where(np.isfinite(numbers), numbers, NO_TIME).astype(np.int64)
    if time_format is None:
        if is_number(column) or _starts_with_number(column):
            return _from_numbers(as_numbers(column, name, spelling), name, spelling)
        for zone in (None, "UTC"):
            try:
                column.slice(0, 100).cast(pa.timestamp("us", zone))  # fail fast
                return _microseconds(column.cast(pa.timestamp("us", zone)))
            except pa.ArrowInvalid:
                continue
    coded = to_arrow(without_placeholders(column.cast(pa.large_string()))).dictionary_encode()
    distinct = _from_text(coded.dictionary, name, spelling, time_format)
    return np.append(distinct, NO_TIME)[coded.indices.fill_null(len(distinct)).to_numpy()]


def _starts_with_number(text: Any) -> bool:
    if not len(text) or ":" in (text[0].as_py() or ""):
        return False
    return any(pc.any(fits).as_py() for fits in number_spellings(text.slice(0, 1))[1].values())


def _microseconds(column: Any) -> Times:
    return np.asarray(column.cast(pa.int64()).fill_null(NO_TIME).to_numpy(), np.int64)


def _from_numbers(numbers: NDArray[np.float64], name: str, spelling: Spelling) -> Times:
    """Unix time in the unit that its size implies, or dates such as 20210304. Small numbers are seconds."""
    known = np.isfinite(numbers)
    result = np.full(len(numbers), NO_TIME)
    if not known.any():
        return result
    numbers = numbers[known]
    low, high = np.abs(numbers).min(), np.abs(numbers).max()
    if spelling.separator is not None and low >= 32_000 and high < 55_000:
        raise InputError(
            f"Column {name!r}: {numbers[0]} may be a spreadsheet's day number or seconds. "
            "Give time_format='excel' or 'seconds' (--time-format)."
        )
    for scale, pattern in ((1e4, "%Y%m%d"), (1e10, "%Y%m%d%H%M%S")):
        if low >= 1900 * scale and high < 2100 * scale and not (numbers % 1).any():
            dates = pd.to_datetime(numbers.astype(np.int64).astype(str), format=pattern, errors="coerce")
            if not dates.isna().any():
                result[known] = dates.as_unit("us").asi8
                return result
    if high >= 9e18 or (low > 1e8 and high > 500 * low):
        raise InputError(f"Column {name!r} holds times from {low:.0f} to {high:.0f}: they are not all in one unit.")
    result[known] = np.rint(numbers * (1e6 if high < 1e11 else 1e3 if high < 1e14 else 1 if high < 1e17 else 1e-3))
    return result


def _from_text(text: pa.Array, name: str, spelling: Spelling, time_format: str | None) -> Times:
    cells = text.to_pandas()
    if not len(cells):
        return np.empty(0, np.int64)
    if time_format is not None:
        parsed = pd.to_datetime(cells, format=time_format, utc=True, errors="coerce")
    elif pc.all(pc.match_substring_regex(text, r"^\d+:\d\d(:\d\d(\.\d+)?)?$")).as_py():
        clock = cells.where(cells.str.count(":") == 2, cells + ":00")
        return np.asarray(pd.TimedeltaIndex(pd.to_timedelta(clock)).as_unit("us").asi8)
    elif pc.all(number_spellings(text)[1]["."]).as_py():
        return _from_numbers(as_numbers(text, name, spelling), name, spelling)
    else:
        dates = pc.match_substring_regex(text, f"{DATE}|{_SHORT_DATE}").to_numpy(zero_copy_only=False)
        parsed = _parse(_year_first(cells.where(dates), name, spelling.day_first))
    if (unread := parsed.isna()).any():
        raise InputError(
            f"Column {name!r} holds {unread.sum():,} value(s) that cannot be read as times, such as "
            f"{cells[unread].iloc[0]!r}. Mend them, or give time_format= (--time-format), such as '%d.%m.%Y %H:%M'."
        )
    return np.asarray(pd.DatetimeIndex(parsed).as_unit("us").asi8)


def _parse(cells: pd.Series) -> pd.Series:
    """By the first cell's format, which is fast, and whatever that leaves one cell at a time."""
    cells = cells.str.replace(r"^(\d{4})年(\d+)月(\d+)日", r"\1-\2-\3 ", regex=True)
    cells = cells.str.replace(r"(?:GMT|UTC) ?([+-]\d)", r"\1", regex=True)  # dateutil would invert the sign
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        parsed = pd.to_datetime(cells, utc=True, errors="coerce").dt.as_unit("us")
        rest = pd.to_datetime(cells[parsed.isna()], format="mixed", utc=True, errors="coerce").dt.as_unit("us")
    return parsed.fillna(rest)


def _year_first(cells: pd.Series, name: str, day_first: bool | None) -> pd.Series:
    """Rewrite dates such as 03/04/2021 as 2021-04-03, deciding the order once for the whole column."""
    parts = cells.str.extract(_SHORT_DATE).dropna(subset="a")
    if parts.empty:
        return cells
    a, b, year = (parts[part].astype(int) for part in ("a", "b", "year"))
    if day_first is None:
        year_may_lead = year.max() <= 31 and year.nunique() > a.nunique()
        undecided = max(a.max(), b.max()) <= 12 and (a != b).any() and not (parts["mark"] == ".").all()
        if year_may_lead or undecided or min(a.max(), b.max()) > 12:
            raise InputError(
                f"Column {name!r}: day and month cannot be told apart in {cells[(a != b).idxmax()]!r}. Give "
                "day_first=True or False (--day-first, --month-first), or time_format= (--time-format)."
            )
        day_first = bool(b.max() <= 12)
    day, month = (parts["a"], parts["b"]) if day_first else (parts["b"], parts["a"])
    year += np.select([year < 69, year < 100], [2000, 1900], 0)
    rewritten = year.astype(str) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts["rest"].str.lstrip(",")
    cells = cells.copy()
    cells[parts.index] = rewritten.where(month.astype(int) <= 12)
    return cells
