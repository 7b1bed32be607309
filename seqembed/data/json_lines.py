"""JSON Lines, in which text stays text: Arrow by itself would make a timestamp of an id such as ``2024-01-05``."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.json

from .cells import is_text, trimmed
from .piles import in_chunks


def read_json_lines(path: Path, rows: int | None) -> Iterator[pa.Table]:
    """The whole file, or parts of about so many ``rows``."""
    with pyarrow.json.open_json(path) as first_block:
        options = _dates_as_text(first_block.schema)
    if rows is not None:
        yield from map(_tidied, in_chunks(pyarrow.json.open_json(path, parse_options=options), rows))
        return
    table = pyarrow.json.read_json(path, parse_options=options)
    if any(_as_text(field.type) != field.type for field in table.schema):  # a field that starts further down
        table = pyarrow.json.read_json(path, parse_options=_dates_as_text(table.schema))
    yield _tidied(table)


def _tidied(table: pa.Table) -> pa.Table:
    return pa.table([trimmed(cells) if is_text(cells) else cells for cells in table.columns], table.column_names)


def _dates_as_text(schema: pa.Schema) -> pyarrow.json.ParseOptions:
    """The type of every other field is left open, since a later row may widen it."""
    texts = [field.with_type(_as_text(field.type)) for field in schema if _is_textual(field.type)]
    return pyarrow.json.ParseOptions(explicit_schema=pa.schema(texts))


def _is_textual(kind: pa.DataType) -> bool:
    return bool(_is_textual(kind.value_type) if pa.types.is_list(kind) else _as_text(kind) == pa.string())


def _as_text(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_as_text(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind
