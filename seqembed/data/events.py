"""From a table with a row per event to time-ordered sequences."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .arrays import Array, occurrence, offsets_of, stable_order
from .attributes import read_attributes
from .cells import as_keys, as_text, decoded, is_text, to_arrow
from .codes import read_codes
from .contents import Contents
from .conventions import decide, witnesses_of
from .joins import conflicts, positions, require_overlap
from .names import NO_EVENTS, plain
from .nested import unnested
from .numbers import read_numbers, read_otherwise
from .spelling import ID, ITEM, TIME, Conventions
from .tables import Table
from .time_checks import refuse_wrapping
from .time_columns import time_column
from .times import NO_TIME, read_times

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EventColumns:
    id: str
    item: str
    times: Sequence[str]  # none, one, or a date and a time of day
    values: Sequence[str] = ()
    item_separator: str | None = None

    @property
    def names(self) -> list[str]:
        return [self.id, self.item, *self.values, *self.times]

    @property
    def time_name(self) -> str:
        return " + ".join(self.times)


@dataclass
class LeftOut:
    count: int = 0
    example: Any = None

    def report(self, table: Table, kept: int) -> None:
        if self.count:
            logger.warning("Left out %d row(s) without an id or an item, such as %s.", self.count, self.example)
        if not kept:
            raise InputError(f"{table.title} has no events: no row has both an id and an item.")


def group_events(table: Table, columns: EventColumns) -> Contents:
    """Sequences in order of first appearance. Equal times keep the table's order."""
    left_out = LeftOut()
    usable = usable_events(table, columns, left_out)
    left_out.report(table, len(usable))
    return group_usable(usable, columns, decide(witnesses_of(usable), usable, columns.time_name))[0]


def usable_events(table: Table, columns: EventColumns, left_out: LeftOut) -> Table:
    """A row per event, under `ID`, `ITEM`, `TIME` and the values' names. A row without an item is an empty sequence."""
    id_name, item_name = table.resolve(columns.id, "id= (--id)"), table.resolve(columns.item, "item= (--item)")
    for name in columns.names[2:]:
        table.resolve(name, "time= (--time)" if name in columns.times else "values= (--value)")
    table = unnested(table, item_name, columns.names[2:], columns.item_separator)
    ids, items = (as_keys(table.data[name], name) for name in (id_name, item_name))
    has_item = pc.or_(pc.is_valid(items), table.data[NO_EVENTS]) if table.has(NO_EVENTS) else pc.is_valid(items)
    usable = pc.and_(pc.is_valid(ids), has_item)
    if table.spelling.separator is not None and is_text(ids) and is_text(items):  # joined files repeat their header
        usable = pc.and_not_kleene(usable, pc.and_(pc.equal(ids, id_name), pc.equal(items, item_name)).fill_null(False))
    if not pc.all(usable, min_count=0).as_py():
        dropped = table.data.filter(pc.invert(usable))
        left_out.count += len(dropped)
        left_out.example = left_out.example or {
            name: cell for name, cell in dropped.slice(0, 1).to_pylist()[0].items() if not name.startswith("\0")
        }
        table, ids, items = table.filtered(usable), ids.filter(usable), items.filter(usable)
    cells = {ID: ids, ITEM: items} | {name: decoded(table.column(name)) for name in columns.values}
    if columns.times:
        cells[TIME] = time_column(table, columns.times)
    return replace(table, data=pa.table(cells))


def group_usable(table: Table, columns: EventColumns, conventions: Conventions) -> tuple[Contents, Array]:
    """The sequences, and the one that each row belongs to."""
    data = table.data
    ids, owners = factorize(read_codes(data[ID], conventions[ID]))
    owner = owners
    if data[ITEM].null_count:
        has_item = pc.is_valid(data[ITEM])
        data, owner = data.filter(has_item), owners[has_item.to_numpy()]
    items, codes = factorize(read_codes(data[ITEM], conventions[ITEM]))
    times, ranks = None, None
    if columns.times:
        times, ranks = read_times(data[TIME], columns.time_name, conventions[TIME])
        if len(untimed := np.flatnonzero(times == NO_TIME)):
            item, key = (data[name][int(untimed[0])].as_py() for name in (ITEM, ID))
            raise InputError(
                f"{len(untimed):,} event(s) have no time in {columns.time_name!r}, such as {item!r} of {key!r}. "
                "Fill in or remove them, or use the table's order with time=None (--time none)."
            )
        refuse_wrapping(times, owner, columns.time_name, conventions[TIME])
    order = _order(owner, ranks)
    spelt = {name: conventions[plain(name)] for name in columns.values}
    contents = Contents(
        items=as_text(items),
        codes=codes[order],
        offsets=offsets_of(np.bincount(owner, minlength=len(ids))),
        ids=ids,
        times=None if times is None else times[order],
        values={name: read_numbers(data[name], name, spelt[name])[order] for name in spelt},
        other_values={
            name: read_otherwise(data[name], name, spelt[name])[order] for name in spelt if spelt[name].get("assumed")
        },
        conventions=conventions,
    )
    return contents, owners


def factorize(column: Any) -> tuple[pa.Array, Array]:
    coded = to_arrow(pc.dictionary_encode(column))
    return coded.dictionary, coded.indices.to_numpy()


def _order(owner: Array, times: Array | None) -> Array | slice:
    grouped = bool((owner[1:] >= owner[:-1]).all())
    if grouped and (times is None or ((times[1:] >= times[:-1]) | (owner[1:] != owner[:-1])).all()):
        return slice(None)
    if times is None:
        return stable_order(owner)
    by_time = np.argsort(times, kind="stable")
    return np.asarray(by_time[stable_order(owner[by_time])])


def join_attributes(
    contents: Contents, table: Table, id_column: str, chosen: Sequence[str] | None, categorical: Sequence[str],
    append: bool,
) -> Contents:  # fmt: skip
    """With ``append``, ids that have attributes and no events follow as empty sequences."""
    id_column = table.resolve(id_column, "id= (--id)")
    keys = table.keys(id_column)
    if keys.null_count:
        logger.warning("Left out %d attribute row(s) without an id.", keys.null_count)
        table, keys = table.filtered(keys.is_valid()), keys.drop_null()
    attributes, conventions = read_attributes(table, id_column, chosen, categorical)
    repeats, differing = conflicts(keys, [column.cells for column in attributes.values()])
    if len(differing):
        raise InputError(
            f"{table.title} has rows that share an id and differ, such as for {keys[differing[0]].as_py()!r}. "
            "Keep one row per id, or choose the columns that agree with attribute_columns= (--attribute)."
        )
    if len(repeats):
        logger.warning("Left out %d repeated attribute row(s), such as %r.", len(repeats), keys[repeats[0]].as_py())
    rows = positions(contents.ids, keys)
    require_overlap(rows, contents.ids, keys, table.title)
    if len(lacking := np.flatnonzero(rows < 0)):
        example = contents.ids[lacking[0]].as_py()
        logger.warning("%d id(s), such as %r, have no attribute row: theirs are missing.", len(lacking), example)
    unused = np.ones(len(keys), bool)
    unused[repeats] = unused[rows[rows >= 0]] = False
    if append and len(extra := np.flatnonzero(unused)):
        example = keys[extra[0]].as_py()
        logger.warning(
            "%d id(s), such as %r, have attributes and no events: they are empty sequences.", len(extra), example
        )
        ids = [contents.ids, keys.take(extra)]
        contents = replace(
            contents,
            ids=pa.concat_arrays(ids if keys.type == contents.ids.type else list(map(as_text, ids))),
            offsets=np.append(contents.offsets, np.full(len(extra), contents.offsets[-1])),
        )
        rows = np.append(rows, extra)
    attributes = {name: column.take(rows) for name, column in attributes.items()}
    return replace(contents, attributes=attributes).with_conventions(conventions)


def split_sessions(contents: Contents, gap: int) -> Contents:
    """A new sequence wherever more than ``gap`` microseconds pass. Ids become ``id#1``, ``id#2`` and so on."""
    if contents.times is None:
        raise InputError("Sessions need a time column. Name it with time= (--time).")
    pauses = np.concatenate(
        [contents.offsets[rows.start] + np.flatnonzero(part.gaps() > gap / 1e6) for rows, part in contents.chunks()]
    )
    rows = np.append(np.arange(len(contents.ids)), np.searchsorted(contents.offsets, pauses, side="right") - 1)
    starts = np.append(contents.offsets[:-1], pauses)
    order = np.lexsort((starts, rows))
    rows, starts = rows[order], starts[order]
    sessions = contents.cut(rows, starts, np.diff(starts, append=contents.offsets[-1]))
    parts = as_text(sessions.ids), as_text(pa.array(occurrence(rows) + 1)), pa.scalar("#", pa.large_string())
    return replace(sessions, ids=pc.binary_join_element_wise(*parts), owners=sessions.ids)
