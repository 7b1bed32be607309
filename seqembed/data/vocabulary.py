"""The items, or one attribute's categories, that a model knows."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from .arrays import Array
from .codes import WHOLE_FLOAT

_NUMBER = re.compile(r"-?\d+(\.0)?")
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?$")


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

    @cached_property
    def unseen_share(self) -> float:
        """How often a name is expected to be new, by Good and Turing."""
        return float((self.counts == 1).sum() / max(1, self.counts.sum()))

    def find(self, names: pa.Array, any_case: bool = True) -> Array:
        """Each name's position, or -1. A new name that is just one known name spelt otherwise is that one."""
        listed = names.to_pylist()
        found = np.fromiter((self.index.get(name, -1) for name in listed), np.int32, len(listed))
        new = (
            [at for at in np.flatnonzero(found < 0) if any_case or _NUMBER.fullmatch(listed[at])] if self.names else []
        )
        found[new] = self.find_loosely([listed[at] for at in new])
        return found

    def find_loosely(self, names: list[str]) -> Array:
        return np.array([self._loose_index.get(_loose(name), -1) for name in names], np.int32)

    def only(self, kept: Array) -> "Vocabulary":
        return Vocabulary([self.names[at] for at in kept], self.counts[kept])

    def blurred(self, below: float) -> "Vocabulary":
        """With one count for all the rare names, and so in an order that tells nothing of theirs."""
        counts = self.counts.copy()
        if (rare := counts < below).any():
            counts[rare] = round(counts[rare].mean())
        return Vocabulary.empty().grown(pa.array(self.names, pa.large_string()), counts)

    def grown(self, names: pa.Array, counts: Array, limit: int | None = None) -> "Vocabulary":
        """With these counted too. New names follow by falling count, up to ``limit`` names in all."""
        found = self.find(names, any_case=False)
        known = self.counts.copy()
        np.add.at(known, found[found >= 0], counts[found >= 0])
        new = pa.table({"name": names, "count": counts}).filter(pa.array((found < 0) & (counts > 0)))
        new = new.sort_by([("count", "descending"), ("name", "ascending")])
        new = new if limit is None else new[: max(0, limit - len(self))]
        return Vocabulary(self.names + new["name"].to_pylist(), np.append(known, new["count"].to_numpy()))


def _loose(name: str) -> str:
    """Whatever its case, Unicode form or outer spaces, and whether a code went through a float or a timestamp."""
    if name.endswith("0"):
        name = _MIDNIGHT.sub("", re.sub(WHOLE_FLOAT, r"\1", name))
    return unicodedata.normalize("NFKC", name).casefold().strip()
