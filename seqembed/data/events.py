"""From a table with a row per event to time-ordered sequences."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .arrays import Array, occurrence, offsets_of
from .attributes import read_attributes
from .cells import as_keys, as_numbers, as_text, to_arrow
from .contents import Contents
from .joins import conflicts, positions, require_overlap
from .tables import Table
from .times import NO_TIME, as_times

logger = logging.getLogger(__name__)


def group_events(
    table: Table, id_column: str, item: str, time: str | None, values: Sequence[str], time_format: str | None
) -> Contents:
    """Sequences in order of first appearance. Equal times keep the table's order."""
    ids = as_keys(table.column(id_column, "id= (--id)"), id_column)
    items = as_keys(table.column(item, "item= (--item)"), item)
    usable = pc.and_(pc.is_valid(ids), pc.is_valid(items))
    if table.spelling.separator is not None:  # text files that were joined end to end repeat their header
        header = pc.and_(pc.equal(ids, table.resolve(id_column)), pc.equal(items, table.resolve(item)))
        usable = pc.and_not_kleene(usable, header)
    if not pc.all(usable, min_count=0).as_py():
        dropped = table.data.filter(pc.invert(usable))
        example = dropped.slice(0, 1).to_pylist()[0]
        logger.warning("Left out %d row(s) without an id or an item, such as %s.", len(dropped), example)
        table, ids, items = table.filtered(usable), ids.filter(usable), items.filter(usable)
    if not len(table):
        raise InputError(f"{table.title} has no events: no row has both an id and an item.")
    ids, owner = _factorize(ids)
    items, codes = _factorize(items)
    times = None
    if time is not None:
        times = as_times(table.column(time, "time= (--time)"), time, table.spelling, time_format)
        if len(untimed := np.flatnonzero(times == NO_TIME)):
            raise InputError(
                f"{len(untimed):,} event(s) have no time, such as {table.data.slice(untimed[0], 1).to_pylist()[0]}. "
                "Fill in or remove them, or use the table's order with time=None (--time none)."
            )
    order = _order(owner, times)
    return Contents(
        items=as_text(items),
        codes=codes[order],
        offsets=offsets_of(np.bincount(owner, minlength=len(ids))),
        ids=ids,
        times=None if times is None else times[order],
        values={
            name: as_numbers(table.column(name, "values= (--value)"), name, table.spelling)[order] for name in values
        },
    )


def _factorize(column: Any) -> tuple[pa.Array, Array]:
    coded = to_arrow(pc.dictionary_encode(column))
    return coded.dictionary, coded.indices.to_numpy()


def _order(owner: Array, times: Array | None) -> Array | slice:
    grouped = bool((owner[1:] >= owner[:-1]).all())
    if grouped and (times is None or ((times[1:] >= times[:-1]) | (owner[1:] != owner[:-1])).all()):
        return slice(None)
    if times is None:
        return _stable_order(owner)
    by_time = np.argsort(times, kind="stable")
    return np.asarray(by_time[_stable_order(owner[by_time])])


def _stable_order(codes: Array) -> Array:
    """A stable argsort. With each position packed below its code, NumPy's much faster plain sort does it."""
    return np.sort((codes.astype(np.int64) << 32) | np.arange(len(codes))) & 0xFFFFFFFF


def join_attributes(
    contents: Contents, table: Table, id_column: str, chosen: Sequence[str] | None, categorical: Sequence[str],
    append: bool,
) -> Contents:  # fmt: skip
    """With ``append``, ids that have attributes and no events follow as empty sequences."""
    id_column = table.resolve(id_column, "id= (--id)")
    keys = to_arrow(as_keys(table.data[id_column], id_column))
    if keys.null_count:
        logger.warning("Left out %d attribute row(s) without an id.", keys.null_count)
        table, keys = table.filtered(keys.is_valid()), keys.drop_null()
    attributes = read_attributes(table, id_column, chosen, categorical)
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
    return replace(contents, attributes={name: column.take(rows) for name, column in attributes.items()})


def split_sessions(contents: Contents, gap: int) -> Contents:
    """A new sequence wherever more than ``gap`` microseconds pass. Ids become ``id#1``, ``id#2`` and so on."""
    if contents.times is None:
        raise InputError("Sessions need a time column. Name it with time= (--time).")
    pauses = np.flatnonzero(contents.gaps() > gap / 1e6)
    rows = np.append(np.arange(len(contents.ids)), np.searchsorted(contents.offsets, pauses, side="right") - 1)
    starts = np.append(contents.offsets[:-1], pauses)
    order = np.lexsort((starts, rows))
    rows, starts = rows[order], starts[order]
    sessions = contents.cut(rows, starts, np.diff(starts, append=contents.offsets[-1]))
    parts = as_text(sessions.ids), as_text(pa.array(occurrence(rows) + 1)), pa.scalar("#", pa.large_string())
    return replace(sessions, ids=pc.binary_join_element_wise(*parts), owners=sessions.ids)
