"""From the files or tables that `Corpus.from_events` is given, whatever their layout, to its contents."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..errors import InputError
from .attributes import read_attributes
from .contents import Contents
from .documents import checked_ids, require_rows
from .events import EventColumns, group_events, join_attributes
from .joined_items import refuse_joined_items
from .lines import holds_lines, line_tables
from .nested import holds_lists
from .spelling import ITEM, Spelling
from .spilling import group_on_disk
from .tables import Table, joined, preview, read_parts
from .time_checks import refuse_placeholders
from .time_columns import chosen_times


def read_events(source: Any, columns: EventColumns, spelling: Spelling, lines: bool | None, on_disk: bool) -> Contents:
    """The one time column ``"auto"`` stands for whichever the table has."""
    separator = {} if columns.item_separator is None else {"item_separator": columns.item_separator}
    expected = ["time" if name == "auto" else name for name in columns.names]
    may_be_joined = columns.item_separator is None
    if lines := lines or (lines is None and holds_lines(source, expected, spelling.encoding)):
        if columns.values or list(columns.times) not in (["auto"], []):
            raise InputError(f"{source} has a sequence on each line, and so no times or values.")
        columns = replace(columns, times=[], item_separator=columns.item_separator or " ")
        parts, may_be_joined = line_tables(source, columns.id, columns.item, spelling.encoding), False
    else:
        head, source = preview(source, "event", expected, spelling)
        columns = _with_times(columns, head)
        may_be_joined = may_be_joined and not holds_lists(head.column(columns.item, "item= (--item)"))
        parts = read_parts(source, "event", columns.names, spelling, others=False, streamed=on_disk)
    contents = group_on_disk(parts, columns) if on_disk else group_events(joined(list(parts), source), columns)
    if may_be_joined and "classifier" not in contents.conventions[ITEM]:
        refuse_joined_items(contents, columns.item, is_familiar=ITEM in spelling.conventions)
    refuse_placeholders(contents, columns.time_name, spelling)
    time = list(columns.times) if len(columns.times) > 1 else columns.time_name or None
    names = {"id": columns.id, "item": columns.item, "time": time, "values": list(columns.values)}
    return replace(contents, named=not lines, columns=names | separator)


def _with_times(columns: EventColumns, head: Table) -> EventColumns:
    head.resolve(columns.id, "id= (--id)")
    head.resolve(columns.item, "item= (--item)")
    if len(columns.times) != 1:
        return columns
    times = chosen_times(head, columns.times[0], taken=[columns.id, columns.item, *columns.values])
    if not times and head.spelling.time_format is not None:
        raise InputError(f"time_format is given, and {head.title} has no column of times. Name it with time= (--time).")
    return replace(columns, times=times)


def with_attributes(
    contents: Contents, table: Table, id: str, chosen: Sequence[str] | None, categorical: Sequence[str]
) -> Contents:
    """Joined by id, if both sides have ids. Otherwise by position, and the table's ids name the sequences."""
    if table.has(id) and not contents.named:
        require_rows("attributes", len(table), len(contents.ids))
        contents = replace(contents, ids=checked_ids(table.keys(id), len(table)), named=True)
    if table.has(id):
        return join_attributes(contents, table, id, chosen, categorical, append=False)
    if not table.data.num_columns:
        return contents
    require_rows("attributes", len(table), len(contents.ids))
    attributes, conventions = read_attributes(table, None, chosen, categorical)
    return replace(contents, attributes=attributes).with_conventions(conventions)
