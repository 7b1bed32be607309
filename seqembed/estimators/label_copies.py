"""Columns that are the label under another name or spelling. A model would learn them, and nothing else."""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.contents import Contents
from ..data.corpus import Corpus

logger = logging.getLogger(__name__)
MIN_ROWS = 50  # on fewer, a column may match by chance
_SAMPLE = 2000  # rows on which most columns are ruled out
_FEWEST_RANKS = 10


def label_copies(corpus: Corpus, labels: pd.Series) -> list[str]:
    """The attributes, and the values that are constant within sequences, that match the labels one to one."""
    rows = np.flatnonzero(labels.notna())
    if len(rows) < MIN_ROWS or not (corpus.contents.attributes or corpus.contents.values):
        return []
    sample = rows[:: 1 + len(rows) // _SAMPLE]
    suspects = [
        name for name, cells in _columns(corpus.contents.take(sample)) if _one_to_one(cells, labels.iloc[sample])
    ]
    if not suspects:
        return []
    others = [name for name in (*corpus.contents.attributes, *corpus.contents.values) if name not in suspects]
    contents = corpus.contents.without(others).take(rows)
    owners = contents.owner_codes()
    return [name for name, cells in _columns(contents) if _is_copy(cells, labels.iloc[rows], owners)]


def without_label_copies(corpus: Corpus, labels: pd.Series) -> tuple[Corpus, list[str]]:
    names = label_copies(corpus, labels)
    if names:
        logger.warning("Left out %s: it matches the label one to one.", ", ".join(map(repr, names)))
    return Corpus.from_contents(corpus.contents.without(names)), names


def _columns(contents: Contents) -> Iterator[tuple[str, pd.Series]]:
    for name, column in contents.attributes.items():
        yield name, column.to_series()
    owners = np.repeat(np.arange(len(contents.ids)), contents.lengths)
    for name, values in contents.values.items():
        ends = pd.Series(values).groupby(owners).agg(["min", "max"]).reindex(range(len(contents.ids)))
        if ends["min"].equals(ends["max"]):
            yield name, ends["min"]


def _pairs(cells: pd.Series, labels: pd.Series) -> pd.DataFrame:
    """The rows that have a cell; or all of them, if a missing cell stands for one label."""
    pairs = pd.DataFrame({"cell": cells.to_numpy(), "label": labels.to_numpy()})
    missing, filled = pairs["label"][pairs["cell"].isna()], pairs.dropna(subset="cell")
    return pairs if missing.nunique() == 1 and missing.iloc[0] not in set(filled["label"]) else filled


def _one_to_one(cells: pd.Series, labels: pd.Series) -> bool:
    distinct = _pairs(cells, labels).drop_duplicates()
    return bool(distinct["cell"].is_unique and distinct["label"].is_unique)


def _is_copy(cells: pd.Series, labels: pd.Series, owners: Array) -> bool:
    """Any two columns of unique values match one to one, so those must also rise or fall together."""
    pairs = _pairs(cells, labels)
    distinct = pairs.drop_duplicates()
    if len(pairs) < MIN_ROWS or len(distinct) < 2 or not _one_to_one(cells, labels):
        return False
    if 2 * len(distinct) <= len(pairs.assign(owner=owners[pairs.index]).drop_duplicates()):
        return True
    numbers = distinct.apply(pd.to_numeric, errors="coerce").dropna()
    in_order = numbers.sort_values("label")["cell"]
    return len(numbers) >= _FEWEST_RANKS and bool(in_order.is_monotonic_increasing or in_order.is_monotonic_decreasing)
