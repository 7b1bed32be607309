"""The ids and vectors of the sequences that a `NAS` was fitted on, which become its ``dv``."""

import numpy as np
import pandas as pd

from ..data.arrays import Array, occurrence
from .word2vec import Vectors

Documents = tuple[Array, Array]


def keyed(documents: Documents) -> Vectors:
    ids, vectors = documents
    keys = zip(ids.tolist(), occurrence(pd.factorize(ids)[0]).tolist(), strict=True)
    return Vectors.of([f"{key}#{n + 1}" if n else key for key, n in keys], vectors)


def merged(old: Documents, new: Documents) -> Documents:
    """New ids follow the old, and replace any that they repeat. Positions go on counting instead."""
    (old_ids, old_vectors), (ids, vectors) = old, new
    if all(keys.tolist() == list(range(len(keys))) for keys in (old_ids, ids)):
        ids = ids + len(old_ids)
    kept = ~pd.Index(old_ids).astype(str).isin(pd.Index(ids).astype(str))
    return np.append(old_ids[kept].astype(object), ids.astype(object)), np.vstack([old_vectors[kept], vectors])
