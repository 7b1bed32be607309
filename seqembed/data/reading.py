"""From the files or tables that `Corpus.from_events` is given, whatever their layout, to its contents."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..errors import InputError
from .attributes import read_attributes
from .cells import Spelling
from .contents import Contents
from .documents import read_documents, require_rows
from .events import EventColumns, group_events, join_attributes
from .lines import holds_lines, line_tables
from .spilling import group_on_disk
from .tables import Table, joined, read_parts


def read_events(source: Any, columns: EventColumns, spelling: Spelling, lines: bool | None, on_disk: bool) -> Contents:
    separator = {} if columns.item_separator is None else {"item_separator": columns.item_separator}
    if lines := lines or (lines is None and holds_lines(source, columns.names, spelling.encoding)):
        if columns.values or columns.time not in ("auto", None):
            raise InputError(f"{source} has a sequence on each line, and so no times or values.")
        columns = replace(columns, item_separator=columns.item_separator or " ")
        parts = line_tables(source, columns.id, columns.item, spelling.encoding)
    else:
        parts = read_parts(source, "event", columns.names, spelling, others=False, streamed=on_disk)
    if on_disk:
        contents = group_on_disk(parts, columns)
    else:
        table = joined(list(parts), source)
        contents = group_events(table, columns.settled(table))
    time = None if contents.times is None else columns.names[-1]
    names = {"id": columns.id, "item": columns.item, "time": time, "values": list(columns.values)}
    return replace(contents, named=not lines, columns=names | separator)


def with_attributes(
    contents: Contents, table: Table, id: str, chosen: Sequence[str] | None, categorical: Sequence[str]
) -> Contents:
    """Joined by id, if both sides have ids. Otherwise by position, and the table's ids name the sequences."""
    if table.has(id) and not contents.named:
        require_rows("attributes", len(table), len(contents.ids))
        contents = replace(
            contents, ids=read_documents([[]] * len(table), table.column(id), None, None).ids, named=True
        )
    if table.has(id):
        return join_attributes(contents, table, id, chosen, categorical, append=False)
    if not table.data.num_columns:
        return contents
    require_rows("attributes", len(table), len(contents.ids))
    return replace(contents, attributes=read_attributes(table, None, chosen, categorical))
