"""A label, weight or group for each sequence, in the corpus's order."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.cells import to_arrow
from ..data.corpus import Corpus
from ..data.joins import positions
from ..data.labels import rows_by_id
from ..errors import InputError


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
