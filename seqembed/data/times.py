"""Times in any usual spelling, as microseconds since 1970 in UTC. A time without a zone is taken as UTC.

A column is read in two steps, so that its parts read as the whole does: a few of its cells decide its convention, and
then every cell is read by that.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from .arrays import Array
from .cells import decoded, first_match, is_number, is_text, spread_sample, to_arrow, without_placeholders
from .numbers import are_numbers, number_convention, number_witnesses, read_numbers
from .spelling import Convention, Spelling
from .time_numbers import ELAPSED, SECONDS_PER, are_unix_times, in_microseconds, padded, unit_convention

NO_TIME = np.iinfo(np.int64).min
Times = NDArray[np.int64]
SHORT_DATE = r"^(?P<a>\d{1,2})(?P<mark>[-/.]) ?(?P<b>\d{1,2})[-/.] ?(?P<year>\d{4}|\d{2})(?P<rest>(?:[ ,T].*)?)$"
CLOCK = r"(?i)^\d+:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    rf"(?i)^(\d{{4}}[-/.年]\d\d?[-/.月]\d\d?($|[ ,T日Z+])|\d\d?/\d\d?/\d\d($|[ ,])"
    r"|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}($|[ ,T])"
    rf"|\d\d\.\d\d\.\d\d($| )|\d{{8}}T\d|([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[- /]{_MONTH}|{_MONTH}\.? +\d\d?\b).*\d\d)"
)
_PAST_TWELVE = r"(1[3-9]|[23]\d)"
_DAY_ORDER_PROOFS = [rf"^{_PAST_TWELVE}[-/.]", rf"^\d\d?[-/.] ?{_PAST_TWELVE}[-/.]"]


class Instants(NamedTuple):
    times: Times  # `NO_TIME` where a cell is empty
    order: Array  # sorts as the times do, and also tells apart those within one microsecond


def as_times(column: Any, name: str, spelling: Spelling, usual: Convention | None = None) -> Times:
    """Decide how a column is spelt, and read it."""
    column = numeric_if_whole(decoded(column))
    return read_times(column, name, time_convention(time_witnesses(column), name, spelling, usual or {})).times


def numeric_if_whole(column: Any) -> Any:
    """Text that is all whole numbers, as integers."""
    if not is_text(column) or not len(column) or not (column[0].as_py() or "").isdecimal():
        return column
    try:
        return column.cast(pa.int64())
    except pa.ArrowInvalid:
        return column


def time_witnesses(column: Any) -> pa.Array:
    """A few cells that show all that the whole column shows of its unit, or of the order of day and month."""
    sample = spread_sample(column)
    if len(sample) == len(column) or not (is_text(column) or is_number(column)):
        return sample
    if is_number(column):
        sizes = np.abs(column.cast(pa.float64(), safe=False).fill_null(0).to_numpy(zero_copy_only=False))
        sizes = np.nan_to_num(sizes, posinf=0)
        ends = [sizes.argmin(), np.where(sizes > 0, sizes, np.inf).argmin(), sizes.argmax()]
        return pa.concat_arrays([sample, to_arrow(column.take(ends))])
    if _holds_numbers(sample):
        return number_witnesses(column)
    if not len(first_match(sample, SHORT_DATE)):
        return sample
    return pa.concat_arrays([sample, *(first_match(column, proof) for proof in _DAY_ORDER_PROOFS)])


def proven_day_order(witnesses: pa.Array) -> Convention:
    if not is_text(witnesses) or not len(first_match(witnesses, SHORT_DATE)):
        return {}
    dates = witnesses.filter(pc.match_substring_regex(witnesses, SHORT_DATE))
    day_leads, day_follows = (bool(len(first_match(dates, proof))) for proof in _DAY_ORDER_PROOFS)
    return {"day_first": day_leads} if day_leads != day_follows else {}


def given_convention(witnesses: pa.Array, name: str, spelling: Spelling, usual: Convention) -> Convention:
    """As `time_convention`, but a ``time_format`` that the user gave for this very column holds, fit or not."""
    given = spelling.time_format
    if given is None or given == ELAPSED or not (is_text(witnesses) or is_number(witnesses)):
        return time_convention(witnesses, name, spelling, usual)
    if given in SECONDS_PER:
        mark = _mark_of(witnesses, name, spelling, usual)
        numbers, present = _as_array(witnesses, name, mark)
        return mark | {"time_format": given, "unix": given != "excel" and are_unix_times(numbers[present], given)}
    if "%" not in given and given not in ("ISO8601", "mixed"):
        units = ", ".join(map(repr, [*SECONDS_PER, ELAPSED]))
        raise InputError(f"time_format is a format such as '%d.%m.%Y %H:%M', or one of {units}; got {given!r}.")
    return _format_convention(given)


def time_convention(witnesses: pa.Array, name: str, spelling: Spelling, usual: Convention) -> Convention:
    """How to read the column: as is ``usual``, unless its cells say otherwise."""
    known = usual.get("time_format", "")
    if pa.types.is_time(witnesses.type):
        return {"time_format": ELAPSED} if known == ELAPSED else {"clock": True}
    if not (is_text(witnesses) or is_number(witnesses)):
        return {}
    cells = (without_placeholders(witnesses) if is_text(witnesses) else witnesses).drop_null()
    if "%" in known and _by_format(_as_text(cells), known).notna().all():
        return _format_convention(known)
    if not len(cells) or (is_text(cells) and _from_iso(cells) is not None):
        return {}
    if is_number(cells) or _holds_numbers(cells):
        mark = _mark_of(cells, name, spelling, usual)
        numbers, present = _as_array(numeric_if_whole(cells), name, mark)
        return mark | unit_convention(numbers[present], name, usual, from_text=spelling.separator is not None)
    if _are_clocks(cells):
        return {"time_format": ELAPSED} if known == ELAPSED else {"clock": True}
    return _day_order(cells, name, spelling, usual)


def _mark_of(cells: pa.Array, name: str, spelling: Spelling, usual: Convention) -> Convention:
    mark = number_convention(cells, name, spelling, usual)
    mark.pop("assumed", None)
    return mark


def _format_convention(time_format: str) -> Convention:
    if time_format.startswith(("%d", "%m")) and "%d" in time_format and "%m" in time_format:
        return {"time_format": time_format, "day_first": time_format.startswith("%d")}
    return {"time_format": time_format}


def _holds_numbers(text: pa.Array) -> bool:
    """Whether most cells do. The others are then named as words among numbers."""
    return any(2 * (pc.sum(fits).as_py() or 0) > len(fits) - fits.null_count for fits in are_numbers(text).values())


def _are_clocks(text: pa.Array) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, CLOCK)).as_py())


def _day_order(text: pa.Array, name: str, spelling: Spelling, usual: Convention) -> Convention:
    """For dates such as 03/04/2021. With points between their parts, the day comes first."""
    if not len(first_match(text, SHORT_DATE)):
        return {}
    if spelling.day_first is not None:
        return {"day_first": spelling.day_first}
    parts = text.to_pandas().str.extract(SHORT_DATE).dropna(subset="a")
    a, b, year = (parts[part].astype(int) for part in ("a", "b", "year"))
    is_familiar = any("day_first" in earlier for earlier in spelling.conventions.values())
    year_may_lead = year.max() <= 31 and year.nunique() > a.nunique() and not is_familiar
    is_mixed = min(a.max(), b.max()) > 12
    if not is_mixed and not year_may_lead:
        known = proven_day_order(text).get("day_first", usual.get("day_first"))
        if known is not None:
            return {"day_first": known}
        if (parts["mark"] == ".").all():
            return {"day_first": True}
        if (a == b).all():
            return {}
    raise _unordered(name, text[int((a != b).idxmax())].as_py())


def _unordered(name: str, example: str) -> InputError:
    return InputError(
        f"Column {name!r}: day and month cannot be told apart in {example!r}. Give "
        "day_first=True or False (--day-first, --month-first), or time_format= (--time-format)."
    )


def read_times(column: Any, name: str, convention: Convention) -> Instants:
    """A cell that is no time raises."""
    kind, time_format = column.type, convention.get("time_format")
    if pa.types.is_temporal(kind) or pa.types.is_null(kind):
        return _from_typed(column)
    if not (is_text(column) or is_number(column)):
        raise InputError(f"Column {name!r} should hold times, and holds {kind}.")
    if time_format in SECONDS_PER:
        numbers, present = _as_array(column, name, convention)
        if np.abs(numbers).max(initial=0) * SECONDS_PER[time_format] > np.iinfo(np.int64).max / 1e6:
            raise InputError(
                f"Column {name!r} holds {np.abs(numbers).max()}, too large for time_format={time_format!r}."
            )
        return Instants(np.where(present, in_microseconds(numbers, time_format), NO_TIME), numbers)
    if is_text(column) and time_format is None and (typed := _from_iso(column)) is not None:
        return _from_typed(typed)
    coded = to_arrow(pc.dictionary_encode(column))
    cleaned = without_placeholders(_as_text(coded.dictionary))
    filled = cleaned.is_valid().to_numpy(zero_copy_only=False)
    places = pa.array(np.cumsum(filled) - 1, mask=~filled)
    times, order = _from_text(cleaned.drop_null(), name, convention)
    rows = places.take(coded.indices).fill_null(len(times)).to_numpy()
    return Instants(np.append(times, NO_TIME)[rows], np.append(order, 0)[rows])


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        column = column.cast(pa.int64()) if pc.all(pc.equal(pc.floor(column), column)).as_py() else column
    return column.cast(pa.large_string())


def _as_array(column: Any, name: str, convention: Convention) -> tuple[Array, Array]:
    """Integers or floats, with 0 for an empty cell; and which cells are filled."""
    if pa.types.is_signed_integer(column.type):
        present = column.is_valid().to_numpy(zero_copy_only=False)
        return column.cast(pa.int64()).fill_null(0).to_numpy(zero_copy_only=False), present
    numbers = read_numbers(column, name, convention)
    return np.where(np.isfinite(numbers), numbers, 0), np.isfinite(numbers)


def _from_iso(text: Any) -> Any:
    """Timestamps, if every cell is in one form of ISO 8601; or None."""
    for kind in (pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")):
        try:
            text.slice(0, 100).cast(kind)  # fail fast
            return text.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _from_typed(column: Any) -> Instants:
    kind = column.type
    if getattr(kind, "unit", None) == "ns":
        nanoseconds = _integers(column)
        return Instants(np.where(nanoseconds == NO_TIME, NO_TIME, nanoseconds // 1000), nanoseconds)
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        times = _integers(column.cast(pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")))
    else:
        times = _integers(column.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False))
    return Instants(times, times)


def _integers(column: Any) -> Times:
    return np.asarray(column.cast(pa.int64()).fill_null(NO_TIME).to_numpy(), np.int64)


def _by_format(text: pa.Array, time_format: str) -> pd.Series:
    return pd.to_datetime(padded(text, time_format).to_pandas(), format=time_format, utc=True, errors="coerce")


def _from_text(text: pa.Array, name: str, convention: Convention) -> Instants:
    """Distinct cells, none of them empty."""
    time_format = convention.get("time_format", ELAPSED)
    if not len(text):
        return Instants(np.empty(0, np.int64), np.empty(0, np.int64))
    if time_format != ELAPSED:
        parsed = pd.DatetimeIndex(_by_format(text, time_format))
    elif _are_clocks(text):
        parsed = _from_clocks(text.to_pandas())
    else:
        dates = pc.match_substring_regex(text, f"{DATE}|{SHORT_DATE}").to_numpy(zero_copy_only=False)
        parsed = pd.DatetimeIndex(_parse(_year_first(text.to_pandas().where(dates), name, convention.get("day_first"))))
    if (unread := parsed.isna()).any():
        raise InputError(
            f"Column {name!r} holds {unread.sum():,} value(s) that cannot be read as times, such as "
            f"{text[unread.argmax()].as_py()!r}. Mend them, or give time_format= (--time-format), such as "
            "'%d.%m.%Y %H:%M'."
        )
    times = np.asarray(parsed.as_unit("us").asi8)
    last_digits = pc.extract_regex(text, r":\d\d[.,]\d{6}(?P<digits>\d{1,3})").flatten()[0]
    if last_digits.null_count == len(last_digits):
        return Instants(times, times)
    nanoseconds = pc.utf8_rpad(last_digits.fill_null(""), 3, "0").cast(pa.int64()).to_numpy()
    return Instants(times, np.unique(times, return_inverse=True)[1] * 1000 + nanoseconds)


def _from_clocks(cells: pd.Series) -> pd.TimedeltaIndex:
    half = cells.str.extract("(?i)([ap])m$")[0].str.lower()
    cells = cells.str.replace("(?i) ?[ap]m$", "", regex=True)
    spans = pd.to_timedelta(cells.where(cells.str.count(":") == 2, cells + ":00"), errors="coerce")
    noon = pd.Timedelta(hours=12)
    return pd.TimedeltaIndex(spans.where(half.isna(), spans % noon + (half == "p").astype(int) * noon))


def _parse(cells: pd.Series) -> pd.Series:
    """By the first cell's format, which is fast, and whatever that leaves one cell at a time."""
    cells = cells.str.replace(r"^(\d{4})年(\d+)月(\d+)日", r"\1-\2-\3 ", regex=True)
    cells = cells.str.replace(r"(?:GMT|UTC) ?([+-]\d)", r"\1", regex=True)  # dateutil would invert the sign
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        parsed = pd.to_datetime(cells, utc=True, errors="coerce").dt.as_unit("us")
        rest = pd.to_datetime(cells[parsed.isna()], format="mixed", utc=True, errors="coerce").dt.as_unit("us")
    return parsed.fillna(rest)


def _year_first(cells: pd.Series, name: str, day_first: bool | None) -> pd.Series:
    """Rewrite dates such as 03/04/2021 as 2021-04-03."""
    parts = cells.str.extract(SHORT_DATE).dropna(subset="a")
    if parts.empty:
        return cells
    a, b, year = (parts[part].astype(int) for part in ("a", "b", "year"))
    if day_first is None and (a != b).any():
        raise _unordered(name, cells[(a != b).idxmax()])
    day, month = (parts["a"], parts["b"]) if day_first else (parts["b"], parts["a"])
    year += np.select([year < 69, year < 100], [2000, 1900], 0)
    rewritten = year.astype(str) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts["rest"].str.lstrip(",")
    cells = cells.copy()
    cells[parts.index] = rewritten.where(month.astype(int) <= 12)
    return cells
