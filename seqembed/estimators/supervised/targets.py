"""The splits that labels, groups and times allow."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data.arrays import Array
from ...data.cells import Spelling
from ...data.corpus import Corpus
from ...data.joins import positions
from ...data.times import NO_TIME, as_times
from ...errors import InputError
from ..per_sequence import per_sequence

FOLDS = 5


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
