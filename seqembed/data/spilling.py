"""Group more events than fit in memory: deal the rows into buckets by id on disk, and group a few buckets at a time."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from . import piles
from .arrays import Array, offsets_of, spans
from .cells import as_text, to_arrow
from .codes import without_point_zero
from .contents import Contents
from .conventions import Witnesses, decide, witnesses_of
from .events import EventColumns, LeftOut, factorize, group_usable, usable_events
from .piles import Pile
from .spelling import ID, Conventions
from .tables import Table, concatenate

_BUCKETS, _ROW = 256, "\0row"


def group_on_disk(parts: Iterator[Table], columns: EventColumns) -> Contents:
    """What `group_events` gives for all the parts as one table."""
    if (first := next(parts, None)) is None:
        raise InputError("The event table has no rows.")
    left_out = LeftOut()
    with tempfile.TemporaryDirectory() as folder:
        tables = (usable_events(part, columns, left_out) for part in chain([first], parts))
        files, sizes, witnesses = _deal(tables, Path(folder))
        left_out.report(first, sizes.sum())
        conventions = decide(witnesses, first, columns.time_name)
        groups = (replace(first, data=_read(files, span)) for span in spans(offsets_of(sizes), piles.CHUNK, _BUCKETS))
        return _merged((table for table in groups if len(table)), columns, conventions)


def _deal(tables: Iterable[Table], folder: Path) -> tuple[list[Path], Array, Witnesses]:
    """A file per table, with a batch per bucket; the buckets' sizes; and the witnesses of all the tables."""
    files: list[Path] = []
    sizes = np.zeros(_BUCKETS, np.int64)
    seen = []
    for table in filter(len, tables):
        seen.append(witnesses_of(table))
        ids, owners = factorize(table.data[ID])
        hashes = pd.util.hash_array(without_point_zero(as_text(ids)).to_numpy(zero_copy_only=False), categorize=False)
        buckets = (hashes % _BUCKETS).astype(np.uint8)[owners]
        order, counts = np.argsort(buckets, kind="stable"), np.bincount(buckets, minlength=_BUCKETS)
        cells = {name: to_arrow(table.data[name].take(order)) for name in table.data.column_names}
        batch = pa.record_batch(cells | {_ROW: order + sizes.sum()})
        files.append(folder / str(len(files)))
        with pa.ipc.new_file(files[-1], batch.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            for start, count in zip(offsets_of(counts), counts, strict=False):
                writer.write_batch(batch.slice(start, count))
        sizes += counts
    names = seen[0] if seen else {}
    witnesses = {name: to_arrow(concatenate([pa.chunked_array([part[name]]) for part in seen])) for name in names}
    return files, sizes, witnesses


def _read(files: list[Path], buckets: slice) -> pa.Table:
    tables = []
    for path in files:
        with pa.OSFile(str(path)) as file:
            batches = pa.ipc.open_file(file)
            tables.append(pa.Table.from_batches(map(batches.get_batch, range(buckets.start, buckets.stop))))
    data = pa.table({name: concatenate([table[name] for table in tables]) for name in tables[0].column_names})
    return data.take(np.argsort(data[_ROW].to_numpy(), kind="stable"))


def _merged(tables: Iterable[Table], columns: EventColumns, conventions: Conventions) -> Contents:
    """The sequences of every table, in order of first appearance."""
    items: dict[str, int] = {}
    codes, times, values = Pile(True), Pile(True), {name: Pile(True) for name in columns.values}
    other_values: dict[str, Pile] = defaultdict(lambda: Pile(True))
    ids, lengths, firsts = [], [], []
    for table in tables:
        part, owners = group_usable(table, columns, conventions)
        known = np.array([items.setdefault(item, len(items)) for item in part.items.to_pylist()], np.int32)
        codes.add(known[part.codes])
        times.add(np.zeros(0, np.int64) if part.times is None else part.times)
        for name, pile in values.items():
            pile.add(part.values[name])
        for name, numbers in part.other_values.items():
            other_values[name].add(numbers)
        ids.append(pa.chunked_array([part.ids]))
        lengths.append(part.lengths)
        firsts.append(table.data[_ROW].to_numpy()[np.diff(np.maximum.accumulate(owners), prepend=-1) > 0])
    clock = times.whole()
    unordered = Contents(
        pa.array(list(items), pa.large_string()),
        codes.whole(),
        offsets_of(np.concatenate(lengths)),
        to_arrow(concatenate(ids)),
        clock if columns.times else None,
        {name: pile.whole() for name, pile in values.items()},
        on_disk=True,
        conventions=conventions,
        other_values={name: pile.whole() for name, pile in other_values.items()},
    )
    return unordered.take(np.argsort(np.concatenate(firsts)))
