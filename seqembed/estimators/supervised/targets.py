"""Labels, weights and groups in the corpus's order, and the splits that they allow."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data.arrays import Array
from ...data.cells import Spelling, to_arrow
from ...data.corpus import Corpus
from ...data.joins import positions
from ...data.labels import rows_by_id
from ...data.times import NO_TIME, as_times
from ...errors import InputError

FOLDS = 5


def per_sequence(corpus: Corpus, values: Any, name: str) -> pd.Series:
    """One value per sequence: by position, or by id from a Series whose index holds the ids."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series) and _holds_ids(values.index, corpus, name):
        cells = to_arrow(values)
        rows = rows_by_id(corpus.contents, to_arrow(values.index), cells, f"The index of {name}")
        return values.reset_index(drop=True).reindex(rows).reset_index(drop=True)
    if (
        isinstance(values, dict | set)
        or not pd.api.types.is_list_like(values)
        or np.shape(values)[1:] not in ((), (1,))
    ):
        raise InputError(
            f"{name} needs one value per sequence. To take a table's column, use corpus.align(table, name)."
        )
    if len(values) != len(corpus):
        raise InputError(
            f"There are {len(corpus):,} sequences and {len(values):,} values of {name}. "
            "To join a table's column by id, use corpus.align(table, name)."
        )
    cells = values if isinstance(values, list | tuple) and np.ndim(values) == 1 else np.asarray(values).ravel()
    return pd.Series(cells).infer_objects()


def _holds_ids(index: pd.Index, corpus: Corpus, name: str) -> bool:
    contents = corpus.contents
    if not contents.named or index.nlevels > 1 or list(map(str, index)) == list(map(str, corpus.ids)):
        return False
    keys, ids = to_arrow(index), contents.ids if contents.owners is None else contents.owners
    known, covered = positions(keys, ids) >= 0, positions(ids, keys) >= 0
    if not pd.api.types.is_integer_dtype(index) or (index.name is not None and known.any()):
        return True
    is_default = index.equals(pd.RangeIndex(len(corpus)))
    if not known.any() or (is_default and not covered.all()):
        return False
    if is_default or not (known.all() or covered.all()):
        raise InputError(
            f"The index of {name} may hold ids or row numbers. "
            f"Pass {name}.to_numpy() to go by position, or {name}.rename_axis('id') to join by id."
        )
    return True


def group_codes(corpus: Corpus, groups: Any) -> Array:
    """By default, the rows of one id are a group. A missing group is a group of one."""
    contents = corpus.contents
    own = contents.ids if contents.owners is None else contents.owners
    codes = positions(own, own) if groups is None else pd.factorize(per_sequence(corpus, groups, "groups"))[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def deal_folds(groups: Array, levels: Array, rng: np.random.Generator) -> list[Array]:
    """Masks of held-out rows. Groups stay whole, and are dealt in order of their mean label, which stratifies."""
    groups = pd.factorize(groups)[0]
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise InputError("All labelled rows belong to one id or group, so none can be held out. Give validation=.")
    order = np.lexsort((rng.random(len(sizes)), np.bincount(groups, levels) / sizes))
    folds = np.empty(len(sizes), int)
    folds[order] = np.arange(len(sizes)) % FOLDS
    return [folds[groups] == fold for fold in range(min(FOLDS, len(sizes)))]


def validation_mask(corpus: Corpus, validation: Any) -> Array:
    """From a mask, positions, or a time: rows whose cutoff, or else last event, is at or after it."""
    contents = corpus.contents
    if pd.api.types.is_list_like(validation):
        if np.asarray(validation).dtype == bool:
            return np.asarray(per_sequence(corpus, validation, "validation").fillna(False), bool)
        rows = np.asarray(validation)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or not np.isin(rows, np.arange(len(corpus))).all():
            raise InputError("validation is a mask, positions in the corpus, a time, or a pair (corpus, y).")
        return np.isin(np.arange(len(corpus)), rows)
    if contents.times is None:
        raise InputError("validation is a time, and the events have none.")
    last = np.where(contents.lengths > 0, contents.times[contents.offsets[1:] - 1], NO_TIME)
    start = as_times(pa.array([validation]), "validation", Spelling())[0]
    return np.asarray((last if contents.cutoffs is None else contents.cutoffs[1]) >= start)


def earliest_rows(corpus: Corpus) -> Array:
    """The rows to pretrain on. Of an id cut at several times, the first: the others hold what follows its cutoff."""
    contents = corpus.contents
    if contents.cutoffs is None:
        return np.arange(len(corpus))
    order = np.argsort(contents.cutoffs[1], kind="stable")
    return np.sort(order[np.unique(positions(contents.ids, contents.ids)[order], return_index=True)[1]])
