"""The splits that labels, groups and times allow."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...data.arrays import Array
from ...data.corpus import Corpus
from ...data.labels import missing_labels
from ...data.spelling import TIME, Spelling
from ...data.times import NO_TIME, as_times
from ...errors import InputError
from ..per_sequence import per_sequence

FOLDS = 5
AUDITED_ROWS = 300  # that `held_out_` is to rest on, if there are as many


def label_table(corpus: Corpus, y: Any, weight: Any) -> pd.DataFrame:
    labels = per_sequence(corpus, y, "y")
    if not pd.api.types.is_numeric_dtype(labels) and (marks := missing_labels(labels.unique().tolist())):
        labels = labels.mask(labels.isin(marks))
    weights = pd.Series(1.0, labels.index) if weight is None else per_sequence(corpus, weight, "sample_weight")
    weights = pd.to_numeric(weights, errors="coerce").astype(float)
    if not weights[labels.notna()].between(0, np.inf, inclusive="left").all():
        raise InputError("sample_weight must be a number from 0 for every labelled row.")
    return pd.DataFrame({"y": labels, "weight": weights, "used": labels.notna() & (weights > 0)})


def group_codes(corpus: Corpus, groups: Any) -> Array:
    """By default, the rows of one id are a group. A missing group is a group of one."""
    codes = corpus.contents.owner_codes() if groups is None else pd.factorize(per_sequence(corpus, groups, "groups"))[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def deal_folds(table: pd.DataFrame, rng: np.random.Generator, count: int = FOLDS) -> list[Array]:
    """Masks of held-out rows. Groups stay whole, and are dealt in order of their mean label, which stratifies."""
    groups, levels = pd.factorize(table["group"])[0], pd.factorize(table["y"].infer_objects(), sort=True)[0]
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise InputError("All labelled rows belong to one id or group, so none can be held out. Give validation=.")
    order = np.lexsort((rng.random(len(sizes)), np.bincount(groups, levels) / sizes))
    folds = np.empty(len(sizes), int)
    folds[order] = np.arange(len(sizes)) % count
    return [folds[groups] == fold for fold in range(min(count, len(sizes)))]


def audit_folds(table: pd.DataFrame, rng: np.random.Generator, count: int, least_groups: int) -> list[Array]:
    """As few of ``count`` folds as hold `AUDITED_ROWS`; or none, if there are too few groups to spare one."""
    if table["group"].nunique() < least_groups:
        return []
    masks = deal_folds(table, rng, count)
    return masks[: 1 + np.searchsorted(np.cumsum(np.sum(masks, axis=1)), AUDITED_ROWS)]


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
    spelling = Spelling(conventions=contents.conventions)
    start = as_times(pa.array([validation]), "validation", spelling, spelling.usual(TIME))[0]
    return np.asarray((last if contents.cutoffs is None else contents.cutoffs[1]) >= start)


def past_rows(corpus: Corpus, labelled: Array) -> Array:
    """A mask of the rows that hold nothing of what follows a labelled row of their own id.

    Of an id that is cut at several times, that is its first row. Of its sessions, those up to the first with a label.
    """
    contents, owners = corpus.contents, corpus.contents.owner_codes()
    if contents.cutoffs is not None:
        clock, labelled = contents.cutoffs[1], np.ones(len(corpus), bool)
    elif contents.times is not None:
        clock = np.where(contents.lengths > 0, contents.times[contents.offsets[1:] - 1], NO_TIME)
    else:
        clock = np.arange(len(corpus))
    order = np.argsort(clock, kind="stable")
    labels_before = pd.Series(labelled[order]).groupby(owners[order]).cumsum().to_numpy() - labelled[order]
    return np.asarray(labels_before[np.argsort(order)] == 0)
