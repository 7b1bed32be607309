"""Columns as text or as numbers, converted on purpose."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError

_KINDS = {str: pa.string(), int: pa.int64(), float: pa.float64()}
_PLAIN_NUMBERS = pa.float64(), pa.int64()
_TEXTS = pa.string(), pa.large_string(), pa.string_view()
_NO_VALUE = pa.array(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "-", "?", "\\n"])


@dataclass(frozen=True)
class Spelling:
    """What settles a file's ambiguities."""

    encoding: str = "utf-8"
    decimal: str | None = None
    day_first: bool | None = None
    time_format: str | None = None  # of cutoffs, where it fits them
    separator: str | None = None  # of a text file's fields; "none" in another kind of file whose cells are text


def to_arrow(cells: Any) -> pa.Array:
    """Python, NumPy or pandas values as one Arrow array; as text if their types are mixed."""
    kinds = set(map(type, cells)) if type(cells) is list and len(cells) < 1000 else ()
    kind = _KINDS.get(*kinds) if len(kinds) == 1 else None  # Arrow's own inference has a high fixed cost
    try:
        array = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, kind, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        array = pa.array([None if pd.isna(cell) is True else spelled(cell) for cell in cells], pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def spelled(value: Any) -> str:
    """One value as `as_text` spells it: ``100``, ``100.0`` and ``"100"`` are the same."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return value.decode() if isinstance(value, bytes) else str(value)


def is_text(column: Any) -> bool:
    return bool(column.type in _TEXTS)


def is_number(column: Any) -> bool:
    kind = column.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def decoded(column: Any) -> Any:
    """Without dictionary encoding or string views, which few compute functions take."""
    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        values = pa.large_string() if values == pa.string_view() else values
        column = column.cast(pa.dictionary(column.type.index_type, values)).cast(values)
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def as_keys(column: Any, name: str) -> Any:
    """Ids or items as exact integers or text, with null for blanks."""
    column = decoded(column)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        if (pc.max(pc.abs(column)).as_py() or 0) > 2 ** (53 if column.type == pa.float64() else 24):
            raise InputError(f"Column {name!r} holds floats too large to be exact. Read it as text or as integers.")
        if pc.all(pc.equal(pc.floor(column), column)).as_py():
            return column.cast(pa.int64())
        return pa.array([None if cell is None else spelled(cell) for cell in column.to_pylist()], pa.large_string())
    if pa.types.is_integer(column.type):
        return column
    if pa.types.is_nested(column.type):
        raise InputError(f"Column {name!r} holds lists or records. Give one plain value per row.")
    column = column if is_text(column) else column.cast(pa.large_string())
    blank = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(blank, None, column) if pc.any(blank).as_py() else column


def as_text(column: Any) -> pa.Array:
    return to_arrow(as_keys(column, "").cast(pa.large_string()))


def without_placeholders(text: Any) -> Any:
    """Text with ``NA`` and its kin as null. Only for columns of numbers or times."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), _NO_VALUE), None, text)


def number_spellings(text: Any) -> tuple[Any, dict[str, Any]]:
    """The text without digit-group spaces; and per decimal mark, which cells are numbers under it."""
    text = pc.replace_substring_regex(without_placeholders(text), "(\\d)[ '\u2019\u00a0\u202f](\\d{3})", "\\1\\2")
    text = pc.replace_substring_regex(text, "(\\d{4})[ '\u2019\u00a0\u202f](\\d{3})", "\\1\\2")
    text = pc.replace_substring(text, "\u2212", "-")
    pattern = r"(?i)^[+-]?((([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?|inf|infinity)$"
    marks = {".": pattern.format(group=",", mark=r"\."), ",": pattern.format(group=r"\.", mark=",")}
    return text, {mark: pc.match_substring_regex(text, regex) for mark, regex in marks.items()}


def as_numbers(column: Any, name: str, spelling: Spelling) -> NDArray[np.float64]:
    """Floats, with NaN where a value is missing."""
    if column.type in _PLAIN_NUMBERS:
        return np.asarray(column.to_numpy(zero_copy_only=False), np.float64)
    column = decoded(column)
    if pa.types.is_duration(column.type):
        column = pc.divide(column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    try:
        if is_text(column) and (spelling.decimal == "," or spelling.separator == ";"):
            column = _respelled(column, name, spelling)
        column = column.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        column = _respelled(column, name, spelling).cast(pa.float64())
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"Column {name!r} should hold numbers, and holds {column.type}.") from error
    return np.asarray(column.to_numpy(zero_copy_only=False), np.float64)


def _respelled(column: Any, name: str, spelling: Spelling) -> Any:
    text, fits = number_spellings(column)
    marks = [spelling.decimal] if spelling.decimal else list(fits)
    possible = [mark for mark in marks if pc.all(fits[mark], min_count=0).as_py()]
    if not possible:
        closest = max(marks, key=lambda mark: pc.sum(fits[mark]).as_py())
        example = column.filter(pc.invert(fits[closest]))[0].as_py()
        raise InputError(f"Column {name!r} should hold numbers, and holds {example!r}.")
    if len(possible) == 2:
        # Commas between fields imply a decimal point. Semicolons imply a decimal comma, if one is there.
        comma, point = (text.filter(pc.match_substring(text, mark)) for mark in ",.")
        if len(comma) and not len(point) and spelling.separator == ";":
            possible = [","]
        elif spelling.separator != "," and (len(comma) or (len(point) and spelling.separator == ";")):
            example = (comma if len(comma) else point)[0].as_py()
            raise InputError(
                f"Column {name!r}: {example!r} may have a decimal mark or a thousands mark. "
                "Name the decimal mark with decimal='.' or decimal=',' (--decimal)."
            )
    group = "," if possible[0] == "." else "."
    return pc.replace_substring(pc.replace_substring(text, group, ""), ",", ".")


def as_duration(value: Any, name: str) -> int:
    """Seconds, a timedelta or text such as ``"30min"``, in microseconds."""
    try:
        try:
            span = pd.Timedelta(value) if isinstance(value, np.timedelta64) else pd.Timedelta(seconds=float(value))
        except (TypeError, ValueError):
            span = pd.Timedelta(value)
        if span > pd.Timedelta(0):
            return int(span / pd.Timedelta(microseconds=1))
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be a positive number of seconds or a duration such as '30min'; got {value!r}.")
