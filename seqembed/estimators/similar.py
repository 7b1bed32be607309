"""`SimilarityIndex`: the sequences most like a given one."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from ..data.arrays import Array
from ..data.cells import as_text, spelled
from ..errors import InputError
from .base import Encoder, require_count
from .search import Search


class SimilarityIndex:
    """Look-alikes in a corpus, by the cosine of their vectors. Past 100,000 sequences the search is approximate.

    Parameters
    ----------
    encoder : a fitted `NAS` or graph encoder.
    corpus : the sequences to search.
    exact : always compare with every sequence. For a few queries, that is quicker than building an index.
    """

    def __init__(self, encoder: Encoder, corpus: Any, *, exact: bool = False) -> None:
        if not isinstance(encoder, Encoder):
            raise InputError(f"encoder must be a fitted NAS or graph encoder; got {encoder!r:.80}.")
        self.encoder, self.corpus = encoder, encoder._input(corpus)
        if not len(self.corpus):
            raise InputError("There are no sequences to search.")
        self._search = Search(normalize(encoder._matrix(self.corpus)), exact)
        self._ids = pd.Index(as_text(self.corpus.contents.ids).to_pandas().astype(object))

    def similar(self, to: Any, topn: int = 10, **inputs: Any) -> pd.DataFrame:
        """A row per look-alike, best first: its ``id``, ``similarity`` and ``events``.

        ``to`` is an id of the corpus, which is then left out; a list of items, with the ``attributes``, ``times`` and
        ``values`` that `infer_vector` takes; or a `Corpus` of one sequence.
        """
        rows, similarities = self.nearest(to, topn, **inputs)
        ids = self.corpus.contents.ids.take(rows).to_pylist()
        return pd.DataFrame({"id": ids, "similarity": similarities, "events": [self.corpus[row] for row in rows]})

    def nearest(self, to: Any, topn: int = 10, **inputs: Any) -> tuple[Array, Array]:
        """The same look-alikes, as positions in the corpus and similarities."""
        require_count("topn", topn)
        own, query = self._query(to, inputs)
        rows = self._search.nearest(query[None], topn + 1)[0]
        rows = rows[(rows >= 0) & (rows != own)][:topn]
        return rows, (self._search.vectors[rows] @ query).clip(-1, 1)

    def _query(self, to: Any, inputs: dict[str, Any]) -> tuple[int, Array]:
        if not pd.api.types.is_scalar(to):
            is_corpus = isinstance(to, type(self.corpus))
            vectors = np.asarray(self.encoder.transform(to) if is_corpus else [self.encoder.infer_vector(to, **inputs)])
            if len(vectors) != 1:
                raise InputError(f"Give one sequence to compare with; got {len(vectors):,}.")
            return -1, vectors[0] / (np.linalg.norm(vectors[0]) or np.float32(1))
        if inputs:
            raise InputError(f"{', '.join(inputs)} go with a list of items, not with an id.")
        if spelled(to) not in self._ids:
            raise InputError(f"No sequence has the id {to!r}. The ids are like {self._ids[:3].tolist()}.")
        if not isinstance(row := self._ids.get_loc(spelled(to)), int):
            raise InputError(f"Several sequences have the id {to!r}. Give the one that you mean as corpus[[position]].")
        return row, self._search.vectors[row]
