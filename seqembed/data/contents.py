"""The columns behind a `Corpus`."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import piles
from .arrays import Array, offsets_of, ranges, spans
from .attributes import Attributes
from .joins import positions
from .spelling import Conventions


@dataclass(frozen=True)
class Contents:
    """Sequence ``s`` is entries ``offsets[s]:offsets[s + 1]`` of ``codes``, ``times`` and each of ``values``."""

    items: pa.Array  # the text of each code
    codes: NDArray[np.int32]
    offsets: NDArray[np.int64]
    ids: pa.Array
    times: NDArray[np.int64] | None = None  # microseconds
    values: dict[str, Array] = field(default_factory=dict)
    attributes: Attributes = field(default_factory=dict)
    named: bool = True  # the ids are the user's, not just positions
    owners: pa.Array | None = None  # of sessions: the id whose events were split
    cutoffs: tuple[str, Array, Array] | None = None  # after `before`: the column, its times, and ranks among ties
    columns: dict[str, Any] = field(default_factory=dict)  # the keywords that read the table
    on_disk: bool = False  # the events are mapped from a file, so large arrays made from them go to disk too
    conventions: Conventions = field(default_factory=dict)  # how the columns were spelt
    other_values: dict[str, Array] = field(default_factory=dict)  # under the decimal mark that was not assumed

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.offsets[1:] - self.offsets[:-1]

    def owner_codes(self) -> Array:
        """Per sequence, the first row that was cut from the same id's events."""
        owners = self.ids if self.owners is None else self.owners
        return positions(owners, owners)

    def without(self, names: Container[str]) -> "Contents":
        """Less the attributes and values of exactly these names."""

        def kept(columns: dict[str, Any]) -> dict[str, Any]:
            return {name: column for name, column in columns.items() if name not in names}

        return replace(
            self,
            attributes=kept(self.attributes),
            values=kept(self.values),
            other_values=kept(self.other_values),
            columns=self.columns and self.columns | {"values": list(kept(self.values))},
        )

    def with_conventions(self, more: Conventions) -> "Contents":
        return replace(self, conventions={**self.conventions, **more})

    def chunks(self, events: int | None = None, rows: int = 1 << 17) -> Iterator[tuple[slice, "Contents"]]:
        """Views of consecutive sequences, few enough to work on in memory. There is always at least one."""
        parts = spans(self.offsets, events or piles.CHUNK, rows)
        if len(parts) <= 1:
            yield slice(0, len(self.ids)), self
            return
        for span in parts:
            offsets = self.offsets[span.start : span.stop + 1]
            yield span, self.select(np.arange(span.start, span.stop), slice(offsets[0], offsets[-1]), np.diff(offsets))

    def take(self, rows: Array) -> "Contents":
        return self.cut(rows, self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows])

    def cut(self, rows: Array, starts: Array, lengths: Array) -> "Contents":
        """New sequences from runs of events, each with the id and attributes of one of ``rows``, or none for -1."""
        offsets = offsets_of(lengths)
        if not self.on_disk or offsets[-1] <= piles.CHUNK:
            return self.select(rows, ranges(starts, lengths), lengths)
        if (starts == offsets[:-1]).all():
            return replace(self.select(rows, slice(0, offsets[-1]), lengths), on_disk=True)

        def gathered(column: Array) -> Array:
            pile = piles.Pile(spill=True)
            for span in spans(offsets, piles.CHUNK, piles.CHUNK):
                pile.add(column[ranges(starts[span], lengths[span])])
            return pile.whole()

        return self._rebuilt(rows, gathered, lengths, on_disk=True)

    def select(self, rows: Array, events: Array | slice, lengths: Array) -> "Contents":
        return self._rebuilt(rows, lambda column: column[events], lengths, on_disk=False)

    def _rebuilt(self, rows: Array, pick: Callable[[Array], Array], lengths: Array, on_disk: bool) -> "Contents":
        picks = pa.array(rows, pa.int64(), mask=rows < 0)
        return replace(
            self,
            codes=pick(self.codes),
            offsets=offsets_of(lengths),
            ids=self.ids.take(picks),
            times=None if self.times is None else pick(self.times),
            values={name: pick(column) for name, column in self.values.items()},
            other_values={name: pick(column) for name, column in self.other_values.items()},
            attributes={name: column.take(rows) for name, column in self.attributes.items()},
            owners=None if self.owners is None else self.owners.take(picks),
            cutoffs=None if self.cutoffs is None else (self.cutoffs[0], self.cutoffs[1][rows], self.cutoffs[2][rows]),
            on_disk=on_disk,
        )

    def gaps(self) -> Array:
        """Seconds since the sequence's previous event; NaN for its first."""
        assert self.times is not None
        gaps = np.empty(len(self.times) + 1)
        gaps[1:-1] = (self.times[1:] - self.times[:-1]) / 1e6
        gaps[self.offsets] = np.nan
        return gaps[:-1]
