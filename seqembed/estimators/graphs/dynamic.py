"""`DynamicEncoder` (PTARL): a vector per window and per sequence, from a stream of graphs."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from ...data.arrays import Array, offsets_of, ranges
from ...data.batches import Batch
from ...data.contents import Contents
from ...data.graphs import Walks, Window
from ...networks.architecture import History, Shapes, Weights, random_weights
from ...networks.graphs import dynamic, fitting
from ...networks.graphs.dynamic import PIECE
from ...progress import Report
from ..base import require_between, require_count
from ..storage import State
from .base import CHUNK, GraphEncoder
from .reduction import checked_indices, root_shares, widespread_edges

_HIDDEN = 0.25  # the share of windows that training rebuilds from earlier ones alone


class DynamicEncoder(GraphEncoder):
    """Encodes each window's graphs of frequency and duration, with a GRU across windows. A sequence is their mean.

    Parameters
    ----------
    vector_size : the length of a vector.
    window : a number of events, or a duration such as ``"5min"``. ``"auto"`` cuts a typical sequence in eight.
    epochs : passes over the windows. ``"auto"`` is 30, within 300 to 1,000 updates.
    seed : one seed and one thread count give one result.
    gru : let each window's code depend on the earlier ones.
    peer_weight : of the pull between sequences whose shares of items, and whose values, are alike.
    max_nodes : with more items than this, rare ones that occur alike share a node.
    max_edges : the most edges to keep: those that weigh most over all graphs.
    verbose : show a progress bar.
    """

    def __init__(
        self,
        vector_size: int = 64,
        window: Any = "auto",
        epochs: int | str = "auto",
        seed: int | None = 0,
        *,
        gru: bool = True,
        peer_weight: float = 0.02,
        max_nodes: int = 256,
        max_edges: int = 1024,
        verbose: bool | int = False,
    ) -> None:
        self.vector_size = vector_size
        self.window = window
        self.epochs = epochs
        self.seed = seed
        self.gru = gru
        self.peer_weight = peer_weight
        self.max_nodes = max_nodes
        self.max_edges = max_edges
        self.verbose = verbose

    def window_vectors(self, corpus: Any) -> pd.DataFrame:
        """A row per window that holds events, indexed by ``id``, ``window`` and its first event's time or position."""
        contents, tables = self._checked(corpus), []
        for _, part in contents.chunks(*CHUNK):
            walks = Walks.by_window(*self._visited(part), self._window)
            firsts = np.searchsorted(walks.graphs, np.arange(len(walks.rows)))
            starts = firsts - part.offsets[walks.rows] if part.times is None else part.times[firsts].astype("M8[us]")
            index = {"id": part.ids.take(walks.rows).to_pandas(), "window": walks.parts, "start": starts}
            index = pd.MultiIndex.from_frame(pd.DataFrame(index))
            tables.append(pd.DataFrame(self._codes(walks), index, self.get_feature_names_out()))
        return pd.concat(tables)

    def _check(self) -> None:
        require_between("peer_weight", self.peer_weight, 0, np.inf)
        require_count("max_edges", self.max_edges)

    def _columns(self, walks: Walks) -> sparse.csr_array:
        """Per window: its nodes, its edges, and by how much each edge is slower than is typical."""
        edges = root_shares(walks.frequencies)
        blocks = [root_shares(walks.visits), edges[:, self._edges]]
        if self._typical_seconds is not None:
            seconds = walks.durations.data
            edges.data = edges.data * ((seconds - self._typical_seconds) / (seconds + self._typical_seconds))
            blocks.append(edges[:, self._edges])
        return sparse.hstack(blocks, "csr", np.float32)

    def _learn(self, contents: Contents, rng: np.random.Generator, report: Report) -> tuple[Weights, History]:
        self._window = _window_for(contents) if self.window == "auto" else Window.of(self.window)
        walks = Walks.by_window(*self._visited(contents), self._window)
        self._edges, self._has_gru = widespread_edges(walks.frequencies, self.max_edges), bool(self.gru)
        self._typical_seconds = None if contents.times is None else _positive_median(walks.durations.data)
        graphs, statistics = self._columns(walks), _statistics(Walks.by_view(*self._visited(contents)))
        offsets = _offsets(walks)
        pieces = -(-np.diff(offsets) // PIECE)
        owners = np.repeat(np.arange(len(pieces)), pieces)
        starts = offsets[owners] + PIECE * ranges(np.zeros_like(pieces), pieces)

        def make_batch(chosen: Array) -> Batch:
            windows = starts[chosen] + np.arange(PIECE)[:, None]
            present = (windows < offsets[owners[chosen] + 1]).ravel()
            return {
                "graphs": graphs[windows.ravel()[present]].toarray(),
                "filled": np.flatnonzero(present),
                "rows": np.cumsum(present) - 1,
                "present": present.astype(np.float32),
                "shown": (rng.random((len(present), 1)) >= _HIDDEN * self._has_gru)[present].astype(np.float32),
                "statistics": statistics[owners[chosen]],
            }

        weights = random_weights(self._shapes(), rng)
        weights["decoder1_bias"][:] = graphs.mean(axis=0)
        return fitting.fit(
            weights,
            lambda engine, w, batch: dynamic.loss(engine, w, batch, float(self.peer_weight)),
            make_batch, len(starts), 32, self.epochs, 0.004, rng, report,
        )  # fmt: skip

    def _codes(self, walks: Walks) -> Array:
        return dynamic.window_codes(self.weights_, self._columns(walks), _offsets(walks))

    def _vectors(self, contents: Contents) -> Array:
        """The mean over events, so that a last window of one event counts for little."""
        walks = Walks.by_window(*self._visited(contents), self._window)
        shares = (np.bincount(walks.graphs) / contents.lengths[walks.rows]).astype(np.float32)
        pooling = sparse.csr_array((shares, np.arange(len(shares)), _offsets(walks)), (len(contents.ids), len(shares)))
        return np.asarray(pooling @ self._codes(walks))

    def _shapes(self) -> Shapes:
        width = self._size + len(self._edges) * (1 if self._typical_seconds is None else 2)
        return dynamic.shapes(width, self._width, self._has_gru)

    def _state(self) -> State:
        own = {"window": asdict(self._window), "edges": self._edges, "typical_seconds": self._typical_seconds}
        return super()._state() | own

    def _restore(self, state: State) -> None:
        self._window = Window(**state["window"])
        self._typical_seconds = None if state["features"]["gap"] is None else float(state["typical_seconds"])
        self._edges, self._has_gru = state["edges"], "gru_recurrent" in state["weights"]
        super()._restore(state)
        checked_indices(self._edges, self._size**2)


def _offsets(walks: Walks) -> Array:
    return offsets_of(np.bincount(walks.rows, minlength=len(walks.contents.ids)))


def _positive_median(numbers: Array) -> float:
    return float(np.median(numbers[numbers > 0])) if (numbers > 0).any() else 1.0


def _window_for(contents: Contents) -> Window:
    """An eighth of a typical sequence, within 5 to 60 events; with times, as long as those usually take."""
    lengths = contents.lengths
    events = int(np.clip(_positive_median(lengths) / PIECE, 5, 60))
    if contents.times is None:
        return Window(events, False)
    firsts = np.flatnonzero(ranges(np.zeros_like(lengths), lengths) >= 1)
    ends = np.minimum(firsts - 1 + events, np.repeat(contents.offsets[1:] - 1, np.maximum(lengths - 1, 0)))
    spans = (contents.times[ends] - contents.times[firsts - 1]) * (events / (ends - firsts + 1))
    return Window(int(np.ceil(_positive_median(spans))), True) if spans.any() else Window(events, False)


def _statistics(walks: Walks) -> Array:
    """Per sequence, the share of each node and each value's mean and spread: standardised, and of length 1."""
    contents, columns = walks.contents, [root_shares(walks.visits).toarray()]
    for values in contents.values.values():
        ranks = pd.Series(values).rank(pct=True).groupby(walks.graphs).agg(["mean", "std"])
        columns.append(ranks.reindex(walks.rows).fillna(ranks.mean()).fillna(0).to_numpy(np.float32))
    return np.asarray(normalize(StandardScaler().fit_transform(np.hstack(columns))), np.float32)
