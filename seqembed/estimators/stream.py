"""``nas[corpus]``: vectors as gensim's transformations give them."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.corpus import Corpus
from ..data.documents import whole_lines

_CORPUS_ROWS, _DOCUMENTS = 4096, 256  # embedded at once


class Pairs(list[tuple[int, float]]):
    """A vector as (index, value) pairs. ``np.asarray`` gives the vector itself."""

    @classmethod
    def of(cls, vector: Array) -> "Pairs":
        return cls(enumerate(vector.tolist()))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array([value for _, value in self], dtype or np.float32)


class Stream:
    """Vectors computed a chunk at a time, each time that it is iterated."""

    def __init__(self, embed: Callable[[Any], Array], source: Any) -> None:
        self._embed = embed
        self._source = source if isinstance(source, Corpus) else whole_lines(source)

    def __len__(self) -> int:
        return len(self._source)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Pairs]:
        source = self._source
        if isinstance(source, Corpus):
            chunks: Iterator[Any] = (source[at : at + _CORPUS_ROWS] for at in range(0, len(source), _CORPUS_ROWS))
        else:
            documents = iter(source)
            chunks = iter(lambda: list(islice(documents, _DOCUMENTS)), [])
        for chunk in chunks:
            yield from map(Pairs.of, self._embed(chunk))
