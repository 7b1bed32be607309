"""Join other tables to sequences: labels by id, and the events before each row's time."""

import logging
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .arrays import Array, occurrence
from .attributes import typed
from .cells import NO_VALUE, decoded, is_text, to_arrow
from .contents import Contents
from .joins import conflicts, positions, require_overlap
from .names import matching, plain
from .spelling import TIME, Convention
from .tables import Table
from .time_checks import refuse_other_axis
from .times import NO_TIME, numeric_if_whole, read_times, time_convention, time_witnesses

logger = logging.getLogger(__name__)
_TRUTHS = {"true", "false", "t", "f", "yes", "no", "y", "n"}
_MAY_BE_CLASSES = {"na", "none", "-"}  # North America, no complaint, a minus
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*")


class Labels(np.ndarray):
    """An array that remembers which column it came from, so that the column is not used to predict itself."""

    name: str | None = None

    def __array_finalize__(self, source: Any) -> None:
        self.name = getattr(source, "name", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else super().__array_wrap__(array, context, return_scalar)

    def __reduce__(self) -> tuple[Any, ...]:
        return _labels, (np.asarray(self), self.name)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _labels(values: Array, name: str | None) -> Labels:
    labels = values.view(Labels)
    labels.name = name
    return labels


def align(contents: Contents, table: Table, id_column: str, column: str) -> Labels:
    keys = table.keys(id_column)
    cells = decoded(to_arrow(table.column(column)))
    if contents.cutoffs is not None and table.has(contents.cutoffs[0]):
        rows = _rows_by_cutoff(contents, table, keys)
    else:
        rows = rows_by_id(contents, keys, cells, table.title)
    if is_text(cells):
        cells = pc.if_else(
            pc.is_in(cells, pa.array(missing_labels(cells.unique().to_pylist()), cells.type)), None, cells
        )
    if table.spelling.separator is not None and is_text(cells):
        cells = _from_text(cells, column, table)
    return _labels(np.array(cells.take(pa.array(rows, mask=rows < 0)).to_numpy(zero_copy_only=False)), column)


def missing_labels(labels: list[Any]) -> list[str]:
    """Those of the distinct ``labels`` that say that there is none, such as ``NULL``.

    ``NA`` is a class only among other capitals, and ``None`` or ``-`` only among classes that are no truths or numbers.
    """
    marks = {label: label.strip().lower() for label in labels if isinstance(label, str)}
    marks = {label: mark for label, mark in marks.items() if mark in NO_VALUE}
    others = [str(label).strip() for label in labels if label not in marks and not pd.isna(label)]
    if all(label.lower() in _TRUTHS or _NUMBER.fullmatch(label) for label in others):
        classes = set()
    else:
        classes = _MAY_BE_CLASSES if all(map(str.isupper, others)) else _MAY_BE_CLASSES - {"na"}
    missing = [label for label, mark in marks.items() if mark not in classes]
    if any(missing):
        logger.warning("Read %s as no label.", ", ".join(map(repr, missing)))
    return missing


def rows_by_id(contents: Contents, keys: pa.Array, cells: pa.Array, title: str) -> Array:
    """Each sequence's row among ``keys``, or -1. A session without a row of its own takes its owner's."""
    _, differing = conflicts(keys, [cells])
    if len(differing):
        raise InputError(
            f"{title} has rows that share an id and differ, such as for {keys[differing[0]].as_py()!r}. "
            "If each has a time, make a sequence per row with corpus.before (--cutoff)."
        )
    rows = positions(contents.ids, keys)
    if contents.owners is not None:
        rows = np.where(rows < 0, positions(contents.owners, keys), rows)
    require_overlap(rows, contents.ids, keys, title)
    if len(unknown := np.setdiff1d(positions(keys, keys), np.append(rows, -1))):
        logger.info("%d id(s), such as %r, have no sequence here.", len(unknown), keys[unknown[0]].as_py())
    return rows


def _from_text(cells: pa.Array, name: str, table: Table) -> pa.Array:
    """Type a column of a text file as a typed file would have."""
    column, _ = typed(cells, name, table.spelling, table.spelling.usual(plain(name)))
    if column.numbers is None:
        truths = pc.is_in(column.text().drop_null(), pa.array(["true", "false"]))
        return column.text().cast(pa.bool_()) if pc.all(truths).as_py() else cells
    whole = column.kind == "number" and not (np.nan_to_num(column.numbers, posinf=0.5) % 1).any()
    return to_arrow(column.to_series()).cast(pa.int64()) if whole else to_arrow(column.to_series())


def _rows_by_cutoff(contents: Contents, table: Table, keys: pa.Array) -> Array:
    """Join on id and time; rows that share both pair up in the order that `before` saw them."""
    assert contents.cutoffs is not None
    name, *ours = contents.cutoffs
    theirs = pd.MultiIndex.from_arrays([positions(keys, keys), *_cutoffs(table, name, keys)[:2]])
    rows = theirs.get_indexer(pd.MultiIndex.from_arrays([positions(contents.ids, keys), *ours]))
    require_overlap(rows, contents.ids, keys, table.title)
    return np.asarray(rows)


def _cutoffs(table: Table, name: str, keys: pa.Array) -> tuple[Array, Array, Convention]:
    """Each row's time, how many earlier rows share its id and time, and the spelling, by default the events'."""
    spelling, cells = table.spelling, numeric_if_whole(decoded(table.column(name)))
    usual = spelling.usual(TIME) | spelling.usual(plain(name))
    convention = time_convention(time_witnesses(cells), name, spelling, usual)
    times = read_times(cells, name, convention).times
    if missing := int((times == NO_TIME).sum()):
        raise InputError(f"{table.title} has {missing:,} row(s) without a time in {name!r}.")
    return times, occurrence(pd.MultiIndex.from_arrays([positions(keys, keys), times]).factorize()[0]), convention


def before(contents: Contents, table: Table, id_column: str, column: str) -> Contents:
    if contents.times is None:
        raise InputError("Cutting before a time needs events with times. Name their column with time= (--time).")
    if contents.owners is not None or len(contents.ids.unique()) < len(contents.ids):
        raise InputError("Cutting before a time needs one sequence per id: read the events without session_gap.")
    keys = table.keys(id_column)
    if keys.null_count:
        raise InputError(f"{table.title} has {keys.null_count:,} row(s) without an id.")
    cutoffs, repeats, convention = _cutoffs(table, column, keys)
    refuse_other_axis(cutoffs, contents.times, column)
    rows = positions(keys, contents.ids)
    require_overlap(rows, contents.ids, keys, table.title)
    if len(unknown := np.flatnonzero(rows < 0)):
        logger.warning("%d row(s), such as for %r, have no events.", len(unknown), keys[unknown[0]].as_py())
    starts = np.where(rows < 0, 0, contents.offsets[rows])
    low, high = starts.copy(), contents.offsets[rows + 1].copy()
    while len(open_ := np.flatnonzero(low < high)):  # a binary search in every row's events at once
        middle = (low[open_] + high[open_]) // 2
        earlier = contents.times[middle] < cutoffs[open_]
        low[open_[earlier]] = middle[earlier] + 1
        high[open_[~earlier]] = middle[~earlier]
    past = contents.cut(rows, starts, low - starts)
    attributes = {name: cells for name, cells in past.attributes.items() if not matching(column, [name])}
    return replace(past, ids=keys, attributes=attributes, cutoffs=(column, cutoffs, repeats)).with_conventions(
        {plain(column): convention}
    )
