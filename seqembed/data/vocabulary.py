"""The items, or one attribute's categories, that a model knows."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from .arrays import Array
from .piles import counts_of


@dataclass(frozen=True)
class Vocabulary:
    """Names with their counts. Growing never moves a name."""

    names: list[str]
    counts: Array

    def __post_init__(self) -> None:
        if (
            self.counts.shape != (len(self.names),)
            or not set(map(type, self.names)) <= {str}
            or (self.counts < 0).any()
        ):
            raise ValueError("a vocabulary needs names of text, and a count for each")

    @classmethod
    def empty(cls) -> "Vocabulary":
        return cls([], np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    @cached_property
    def _loose_index(self) -> dict[str, int]:
        index: dict[str, int] = {}
        for at, name in enumerate(map(_loose, self.names)):
            index[name] = -1 if name in index else at
        return index

    @cached_property
    def unseen_choice(self) -> float:
        """In nats. The unknown token stands for about as many names as were seen once."""
        return float(np.log1p((self.counts == 1).sum()))

    def find(self, names: pa.Array) -> Array:
        """Each name's position, or -1. A new name that differs from just one known name in letter case is that one."""
        listed = names.to_pylist()
        found = np.fromiter((self.index.get(name, -1) for name in listed), np.int32, len(listed))
        for at in np.flatnonzero(found < 0) if self.names else ():
            found[at] = self._loose_index.get(_loose(listed[at]), -1)
        return found

    def grown(self, names: pa.Array, codes: Array, limit: int | None = None) -> "Vocabulary":
        """With ``names[codes]`` counted too. New names follow by falling count, up to ``limit`` names in all."""
        counts, found = counts_of(codes, len(names)), self.find(names)
        known = self.counts.copy()
        np.add.at(known, found[found >= 0], counts[found >= 0])
        new = pa.table({"name": names, "count": counts}).filter(pa.array((found < 0) & (counts > 0)))
        new = new.sort_by([("count", "descending"), ("name", "ascending")])
        new = new if limit is None else new[: max(0, limit - len(self))]
        return Vocabulary(self.names + new["name"].to_pylist(), np.append(known, new["count"].to_numpy()))


def _loose(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
