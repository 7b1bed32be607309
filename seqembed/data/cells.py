"""Columns of any source as Arrow arrays, and as text."""

from typing import Any

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # so that a period in a Parquet file is not read as its ordinal
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError

_KINDS = {str: pa.string(), int: pa.int64(), float: pa.float64()}
_SAMPLE = 1000
_TEXTS = pa.string(), pa.large_string(), pa.string_view()
_SHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "-", "?", "\\n", *_SHEET_ERRORS)
_NO_VALUE = pa.array(NO_VALUE)


def to_arrow(cells: Any) -> pa.Array:
    """Python, NumPy or pandas values as one Arrow array; as text if their types are mixed."""
    kinds = set(map(type, cells)) if type(cells) is list and len(cells) < 1000 else ()
    kind = _KINDS.get(*kinds) if len(kinds) == 1 else None  # Arrow's own inference has a high fixed cost
    try:
        array = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, kind, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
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
    """Without dictionary encoding or string views, which few compute functions take. A pandas period is its text."""
    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        values = pa.large_string() if values == pa.string_view() else values
        column = column.cast(pa.dictionary(column.type.index_type, values)).cast(values)
    if is_period(column):
        return pa.array(column.to_pandas().astype("string"), pa.large_string())
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def is_period(column: Any) -> bool:
    return getattr(column.type, "extension_name", None) == "pandas.period"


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


def trimmed(text: Any) -> Any:
    """Without the spaces around it, and with plain spaces for no-break ones."""
    text = pc.utf8_trim_whitespace(text)
    is_ascii = pc.all(pc.string_is_ascii(text), min_count=0).as_py()
    return text if is_ascii else pc.replace_substring(text, "\u00a0", " ")


def without_placeholders(text: Any) -> Any:
    """Text with ``NA`` and its kin as null. Only for columns of numbers or times."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), _NO_VALUE), None, text)


def spread_sample(column: Any) -> pa.Array:
    """Cells from all over a column, or all of a short one."""
    if len(column) <= _SAMPLE:
        return to_arrow(column)
    rows = np.linspace(0, len(column) - 1, _SAMPLE).astype(np.int64)
    if not isinstance(column, pa.ChunkedArray):
        return column.take(rows)
    starts = np.cumsum([0, *map(len, column.chunks)])  # Arrow's own take would first join all the chunks
    picks = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return pa.concat_arrays(
        [chunk.take(own - at) for chunk, own, at in zip(column.chunks, picks, starts, strict=False)]
    )


def first_match(text: Any, pattern: str, invert: bool = False) -> pa.Array:
    """The first cell that matches, or with ``invert`` that does not; or no cell."""
    at = pc.index(pc.match_substring_regex(text, pattern), not invert).as_py()
    return pa.array([] if at < 0 else [text[at].as_py()], text.type)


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
