"""Joins by id. Ids are compared as text, so ``7`` matches ``"7"`` and ``7.0``, and never ``"007"``."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from ..errors import InputError
from .arrays import Array
from .cells import as_text, to_arrow
from .codes import without_point_zero


def positions(keys: Any, among: Any) -> Array:
    """For each key, its first position ``among`` the others, or -1."""
    keys, among = as_text(to_arrow(keys)), as_text(to_arrow(among))
    found = pc.index_in(keys, among, skip_nulls=True)
    if found.null_count > keys.null_count:
        unclaimed = without_point_zero(pc.if_else(pc.is_in(among, keys), None, among))  # 1 and 1.0 may be two ids
        found = pc.coalesce(found, pc.index_in(without_point_zero(keys), unclaimed, skip_nulls=True))
    return np.asarray(found.fill_null(-1).to_numpy(), np.int64)


def conflicts(keys: Any, columns: list[Any]) -> tuple[Array, Array]:
    """Rows that repeat an earlier row's key, and those of them that differ from it in some column."""
    first = positions(keys, keys)
    repeats = np.flatnonzero((first != np.arange(len(first))) & (first >= 0))
    differ = np.zeros(len(repeats), bool)
    for column in columns if len(repeats) else ():
        ours, theirs = (column.take(rows).to_pandas().astype(object) for rows in (repeats, first[repeats]))
        differ |= ((ours != theirs) & ~(ours.isna() & theirs.isna())).to_numpy()
    return repeats, repeats[differ]


def require_overlap(rows: Array, ours: Any, theirs: Any, title: str) -> None:
    if len(rows) and (rows < 0).all():
        examples = [to_arrow(keys)[:3].to_pylist() for keys in (theirs, ours)]
        raise InputError(f"{title} has none of the sequences' ids: it has {examples[0]}, and they are {examples[1]}.")
