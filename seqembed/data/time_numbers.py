"""Times that are numbers: counts of a unit since 1970 or since a start, or dates whose digits run together."""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .arrays import Array
from .spelling import Convention

ELAPSED = "elapsed"  # the time_format of numbers and clock times that count from a start
SECONDS_PER = {"seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "excel": 86_400.0}
_EXCEL_1970 = 25_569
_EXCEL_DAYS = 32_000, 55_000  # 1987 to 2050
_MOST_SECONDS = 1e11  # numbers past this are in a smaller unit
_UNIX_SECONDS = 1e8, 5e9  # 1973 to 2128
_YEARS = 1900, 2100
_DIGITS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "M": 2, "S": 2, "f": 3}
_CLEAR_DATES = ["%Y%m%d", "%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d%H%M%S%f"]
_POSSIBLE_DATES = [
    "%y%m%d", "%d%m%y", "%m%d%y", "%Y%m", "%d%m%Y", "%m%d%Y", "%Y%m%d%H", "%y%m%d%H%M%S", "%y%m%d%H%M",
]  # fmt: skip


def digits_of(time_format: str) -> int:
    """How many digits a format such as ``%y%m%d`` takes, or 0 if it holds anything else."""
    if not re.fullmatch(f"(%[{''.join(_DIGITS)}])+", time_format):
        return 0
    return sum(_DIGITS[letter] for letter in time_format[1::2])


def padded(text: Any, time_format: str) -> Any:
    """With the leading zeros that a column of integers has lost."""
    return pc.utf8_lpad(text, digits_of(time_format), "0")


def are_unix_times(numbers: Array, unit: str) -> bool:
    """Whether all of them, in this unit, are dates of our own era, and so do not count from a start."""
    seconds = numbers * SECONDS_PER[unit]
    return bool(len(seconds) and _UNIX_SECONDS[0] <= seconds.min() and seconds.max() <= _UNIX_SECONDS[1])


def unit_convention(numbers: Array, name: str, usual: Convention, from_text: bool) -> Convention:
    """The unit or the format of a column of numbers. Small ones are seconds."""
    real = numbers[numbers != 0]
    sizes = np.abs(real.astype(np.float64)) if len(real) else np.zeros(1)
    low, high = float(sizes.min()), float(sizes.max())
    unit = next((unit for unit in ("seconds", "ms", "us") if high * SECONDS_PER[unit] < _MOST_SECONDS), "ns")
    is_unix = are_unix_times(sizes, unit)
    known = usual.get("time_format")
    dates = _date_format(real, _CLEAR_DATES[:2] if known == ELAPSED else _CLEAR_DATES)
    if known in SECONDS_PER and high * SECONDS_PER[known] < _MOST_SECONDS:
        is_other_date = usual.get("unix") and ((is_unix and unit != known) or (dates and not is_unix))
        if not is_other_date:
            return {"time_format": known, "unix": usual.get("unix", False)}
    if dates is not None:
        return {"time_format": dates}
    if from_text and low >= _EXCEL_DAYS[0] and high < _EXCEL_DAYS[1] and len(real) == len(numbers):
        raise InputError(
            f"Column {name!r}: {real[0]} may be a spreadsheet's day number or seconds. "
            "Give time_format='excel' or 'seconds' (--time-format)."
        )
    if high >= 9e18 or (low > _UNIX_SECONDS[0] and high > 500 * low):
        raise InputError(f"Column {name!r} holds times from {low:.0f} to {high:.0f}: they are not all in one unit.")
    if known == ELAPSED:
        return {"time_format": unit}
    _refuse_possible_dates(real, name, unit)
    return {"time_format": unit, "unix": is_unix, "assumed": True}


def _refuse_possible_dates(numbers: Array, name: str, unit: str) -> None:
    """One number alone has no gap to get wrong. Ten digits up to 2,100,000,000 are Unix times of our own years."""
    formats = _POSSIBLE_DATES if numbers.max(initial=0) > 2.1e9 else _POSSIBLE_DATES[:-1]
    if len(np.unique(numbers)) > 1 and (dates := _date_format(numbers, formats)) is not None:
        raise InputError(
            f"Column {name!r}: {numbers[0]:.0f} may be a date or a count of {unit}. "
            f"Give time_format= (--time-format), such as {dates!r} or {unit!r}."
        )


def _date_format(numbers: Array, formats: list[str]) -> str | None:
    """The first format under which all the numbers are dates, and are written so."""
    if not len(numbers) or numbers.min() < 0 or numbers.max() >= 1e18 or (numbers % 1).any():
        return None
    whole = numbers.astype(np.int64)
    shortest, longest = len(str(whole.min())), len(str(whole.max()))
    for time_format in formats:
        if digits_of(time_format) - 1 <= shortest and longest <= digits_of(time_format):
            text = padded(pa.array(whole).cast(pa.string()), time_format).to_pandas()
            dates = pd.to_datetime(text, format=time_format, errors="coerce").dt
            if dates.year.between(*_YEARS).all() and dates.strftime(time_format).str[:14].eq(text.str[:14]).all():
                return time_format
    return None


def in_microseconds(numbers: Array, unit: str) -> Array:
    """Whole numbers stay exact, which 19 digits would not as floats."""
    if unit == "excel":  # its fractions of a day are good to a millisecond
        return np.rint((numbers - _EXCEL_1970) * 86_400e3).astype(np.int64) * 1000
    if numbers.dtype.kind == "f":
        return np.rint(numbers * round(SECONDS_PER[unit] * 1e6, 3)).astype(np.int64)
    return numbers // 1000 if unit == "ns" else numbers * round(SECONDS_PER[unit] * 1e6)
