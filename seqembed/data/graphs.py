"""Transition graphs, sparse: one per sequence, per view of a sequence, or per window of it."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import InputError, require_choice
from .arrays import Array
from .cells import as_duration
from .contents import Contents
from .corpus import as_corpus

VIEWS: dict[str | None, int] = {None: 1, "weekday": 7, "daypart": 4}


@dataclass(frozen=True)
class Window:
    """So many events or, if ``timed``, microseconds."""

    size: int
    timed: bool

    def __post_init__(self) -> None:
        if self.size < 1:
            raise InputError(f"window is a number of events from 1, or a duration such as '5min'; got {self.size!r}.")

    @classmethod
    def of(cls, value: Any) -> "Window":
        if isinstance(value, Integral) and not isinstance(value, np.timedelta64):
            return cls(int(value), False)
        return cls(as_duration(value, "window"), True)


@dataclass(frozen=True)
class Walks:
    """Each event visits a node of one graph. A transition belongs to the graph of the event that it leads to."""

    contents: Contents
    nodes: Array  # per event
    size: int  # nodes per graph
    graphs: Array  # per event
    rows: Array  # per graph, its sequence
    parts: Array  # per graph, its view or window
    pause: int | None = None  # microseconds; a longer gap is no transition

    @classmethod
    def by_view(
        cls, contents: Contents, nodes: Array, size: int, views: str | None = None, timezone: str | None = None,
        groups: Array | None = None,
    ) -> "Walks":  # fmt: skip
        """A graph for every view of every sequence, or of every group of sequences."""
        groups = np.arange(len(contents.ids)) if groups is None else groups
        graphs = np.repeat(groups, contents.lengths) * VIEWS[views] + view_numbers(contents, views, timezone)
        rows, parts = np.divmod(np.arange((groups.max(initial=-1) + 1) * VIEWS[views]), VIEWS[views])
        return cls(contents, nodes, size, graphs, rows, parts)

    @classmethod
    def by_window(cls, contents: Contents, nodes: Array, size: int, window: Window) -> "Walks":
        """A graph for every window that holds events. Windows count from each sequence's first event."""
        owners = np.repeat(np.arange(len(contents.ids)), contents.lengths)
        clock = _times(contents, "Windows of time") if window.timed else np.arange(len(owners))
        parts = (clock - clock[contents.offsets[owners]]) // window.size
        opens = (np.diff(parts, prepend=-1) != 0) | (np.diff(owners, prepend=-1) != 0)
        pause = window.size if window.timed else None
        return cls(contents, nodes, size, np.cumsum(opens) - 1, owners[opens], parts[opens], pause)

    @cached_property
    def _follows(self) -> Array:
        """Per event, whether a transition leads to it."""
        contents, follows = self.contents, np.ones(len(self.nodes), bool)
        if self.pause is not None:
            follows[1:] = np.diff(_times(contents, "Pauses")) <= self.pause
        follows[contents.offsets[:-1][contents.lengths > 0]] = False
        return follows

    @cached_property
    def visits(self) -> sparse.csr_array:
        """(graphs, nodes): counts of events."""
        ones = np.ones(len(self.nodes), np.float32)
        return sparse.csr_array((ones, (self.graphs, self.nodes)), (len(self.rows), self.size))

    @cached_property
    def frequencies(self) -> sparse.csr_array:
        """(graphs, nodes²): counts of transitions, with the edge from i to j in column ``i * size + j``."""
        return self._summed(np.ones(np.count_nonzero(self._follows)))

    @cached_property
    def durations(self) -> sparse.csr_array:
        """The mean seconds for which an edge's source had lasted, through all its repeats; of a loop, the mean gap."""
        times, targets = _times(self.contents, "Durations"), np.flatnonzero(self._follows)
        repeats = self._follows & (np.diff(self.nodes, prepend=-1) == 0)
        run_starts = np.maximum.accumulate(np.where(repeats, 0, np.arange(len(times))))
        since = np.where(repeats[targets], targets - 1, run_starts[targets - 1])
        totals = self._summed((times[targets] - times[since]) / 1e6)
        totals.data /= self.frequencies.data
        return totals

    def _summed(self, amounts: Array) -> sparse.csr_array:
        targets = np.flatnonzero(self._follows)
        edges = self.nodes[targets - 1].astype(np.int64) * self.size + self.nodes[targets]
        return sparse.csr_array((amounts, (self.graphs[targets], edges)), (len(self.rows), self.size**2))


def view_numbers(contents: Contents, views: str | None, timezone: str | None) -> Array:
    """Per event: its weekday from Monday, or its quarter of the day from midnight."""
    if views is None:
        return np.zeros(len(contents.codes), int)
    try:
        clock = pd.to_datetime(_times(contents, f"Views by {views}"), unit="us", utc=True).tz_convert(timezone or "UTC")
    except KeyError as error:
        raise InputError(f"timezone is a name such as 'America/New_York'; got {timezone!r}.") from error
    return np.asarray(clock.day_of_week if views == "weekday" else clock.hour // 6)


def _times(contents: Contents, what: str) -> Array:
    if contents.times is None:
        raise InputError(f"{what} need events with times. Name their column with time= (--time).")
    return contents.times


@dataclass(frozen=True)
class Graphs:
    """``graphs[g]`` is a sparse nodes-by-nodes matrix, from the row's item to the column's."""

    nodes: list[str]
    matrix: sparse.csr_array  # a flattened graph per row
    rows: Array  # each graph's position in the corpus
    parts: Array  # each graph's view or window

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: int) -> sparse.csr_array:
        return self.matrix[[at]].reshape((len(self.nodes),) * 2).tocsr()


def transition_graphs(
    corpus: Any, by: str = "frequency", *, views: str | None = None, window: Any = None, timezone: str | None = None
) -> Graphs:
    """Weighted, directed graphs of which item follows which. Memory grows with the events, not with the items.

    Parameters
    ----------
    by : an edge's weight is its ``"frequency"``, or its mean ``"duration"`` in seconds.
    views : a graph per ``"weekday"`` or per ``"daypart"`` of six hours, in ``timezone`` or else in UTC.
    window : a graph per so many events, or per duration such as ``"5min"``.
    """
    require_choice("by", by, ("frequency", "duration"))
    require_choice("views", views, VIEWS if window is None else (None,))
    contents = as_corpus(corpus).contents
    items = contents, contents.codes, len(contents.items)
    walks = Walks.by_view(*items, views, timezone) if window is None else Walks.by_window(*items, Window.of(window))
    matrix = walks.frequencies if by == "frequency" else walks.durations
    return Graphs(contents.items.to_pylist(), matrix, walks.rows, walks.parts)
