"""The ids and vectors of the sequences that a `NAS` was fitted on, which become its ``dv``."""

import numpy as np

from ..data.arrays import Array, occurrence
from ..data.joins import positions
from .word2vec import Vectors

_SAME = 1e-5
Documents = tuple[Array, Array]


def keyed(documents: Documents) -> Vectors:
    ids, vectors = documents
    keys = zip(ids.tolist(), occurrence(positions(ids, ids)).tolist(), strict=True)
    return Vectors.of([f"{key}#{n + 1}" if n else key for key, n in keys], vectors)


def merged(old: Documents, new: Documents, named: bool) -> Documents:
    """New sequences follow the old, but for those that are there already. Positions go on counting."""
    (old_ids, old_vectors), (ids, vectors) = old, new
    if not named and old_ids.tolist() == list(range(len(old_ids))):
        ids = ids + len(old_ids)
    earlier = positions(ids, old_ids)
    is_new = earlier < 0
    is_new[~is_new] = np.abs(vectors[~is_new] - old_vectors[earlier[~is_new]]).max(axis=1) > _SAME
    return np.append(old_ids.astype(object), ids[is_new].astype(object)), np.vstack([old_vectors, vectors[is_new]])
