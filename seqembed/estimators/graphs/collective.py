"""`CollectiveEncoder`: a vector per place or sequence, from its graphs on each weekday."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ...data.arrays import Array
from ...data.contents import Contents
from ...data.corpus import Corpus, as_corpus
from ...data.graphs import VIEWS, Walks
from ...errors import InputError, require_choice
from ...networks.architecture import History, Shapes, Weights
from ...networks.engine import NumpyEngine
from ...networks.graphs import collective, fitting
from ...progress import Report
from ..base import require_between, training_corpus
from ..per_sequence import per_sequence
from ..resuming import Folder, resuming
from ..storage import State
from .base import GraphEncoder


class CollectiveEncoder(GraphEncoder):
    """Encodes each visited node from its edges in every view, and adds the nodes' codes up.

    Parameters
    ----------
    vector_size : the length of a vector.
    views : ``"weekday"``, ``"daypart"``, or ``None`` for one graph. ``"auto"`` is the weekday, if there are times.
    epochs : passes over the nodes. ``"auto"`` is 30, within 300 to 1,000 updates.
    seed : one seed and one thread count give one result.
    timezone : in which views are taken, such as ``"America/New_York"``. The default is UTC.
    edge_weight : how many times more an edge that is there counts in the loss than one that is not.
    weighted : sum the nodes, each times the logarithm of its visits; or else take their plain mean.
    max_nodes : with more items than this, rare ones that occur alike share a node.
    verbose : show a progress bar.
    """

    _views: str | None

    def __init__(
        self,
        vector_size: int = 64,
        views: str | None = "auto",
        epochs: int | str = "auto",
        seed: int | None = 0,
        *,
        timezone: str | None = None,
        edge_weight: float = 2.0,
        weighted: bool = True,
        max_nodes: int = 256,
        verbose: bool | int = False,
    ) -> None:
        self.vector_size = vector_size
        self.views = views
        self.epochs = epochs
        self.seed = seed
        self.timezone = timezone
        self.edge_weight = edge_weight
        self.weighted = weighted
        self.max_nodes = max_nodes
        self.verbose = verbose

    def fit(self, corpus: Any, y: Any = None, groups: Any = None, *, checkpoint: Folder = None) -> Self:
        """``groups`` names each sequence's region. A region's graphs are the sums of its sequences'."""
        corpus = training_corpus(corpus)
        with resuming(checkpoint, self, corpus, groups):
            return self._fit(corpus.contents, *([] if groups is None else [_regions(corpus, groups)[0]]))

    def region_vectors(self, corpus: Any, groups: Any) -> pd.DataFrame:
        """A row per region, in order of first appearance."""
        corpus = as_corpus(corpus)
        codes, names = _regions(corpus, groups)
        return pd.DataFrame(self._vectors(self._checked(corpus), codes), names, self.get_feature_names_out())

    def _check(self) -> None:
        require_choice("views", self.views, ("auto", *VIEWS))
        require_between("edge_weight", self.edge_weight, 1, np.inf)

    def _inputs(self, contents: Contents) -> Contents:
        return replace(super()._inputs(contents), times=None if self.views is None else contents.times)

    def _node_rows(self, contents: Contents, groups: Array | None) -> tuple[sparse.csr_array, list[sparse.csr_array]]:
        """The visits; and per view, a row for each visited node: its edges, its visits in a column of its own,
        and its visits again in one that all nodes share.
        """
        walks = Walks.by_view(*self._visited(contents), self._views, self.timezone, groups)
        size, count = walks.size, VIEWS[self._views]
        visits, edges = walks.visits.tocoo(), walks.frequencies.tocoo()
        graphs = np.append(edges.row, visits.row).astype(np.int64)
        owners, nodes = walks.rows[graphs], np.append(edges.col // size, visits.col)
        totals = sparse.csr_array((visits.data, (walks.rows[visits.row], visits.col)), (len(walks.rows) // count, size))
        known = totals.tocoo()
        rows = np.searchsorted(known.row.astype(np.int64) * size + known.col, owners * size + nodes)
        rows, graphs = np.append(rows, rows[edges.nnz :]), np.append(graphs, visits.row)
        columns = np.concatenate([edges.col % size, size + visits.col, np.full(visits.nnz, 2 * size)])
        amounts = np.log1p(np.concatenate([edges.data, visits.data, visits.data])).astype(np.float32)
        masks, shape = (walks.parts[graphs] == view for view in range(count)), (known.nnz, 2 * size + 1)
        return totals, [sparse.csr_array((amounts[at], (rows[at], columns[at])), shape) for at in masks]

    def _learn(
        self, contents: Contents, rng: np.random.Generator, report: Report, groups: Array | None = None
    ) -> tuple[Weights, History]:
        self._views = self.views if self.views != "auto" else None if contents.times is None else "weekday"
        self._view_units = collective.view_units(VIEWS[self._views], self._width)
        views, weight = self._node_rows(contents, groups)[1], self.edge_weight
        joined = sparse.hstack(views, "csr")
        weights, history = fitting.fit(
            collective.first_weights(self._shapes(), rng),
            lambda engine, w, batch: collective.loss(
                engine, collective.merged(w), engine.ops.split(batch["rows"], len(views), 1), weight
            ),
            lambda rows: {"rows": joined[rows].toarray()},
            joined.shape[0], 96, self.epochs, 0.004, rng, report,
        )  # fmt: skip
        return collective.merged(weights), history

    def _vectors(self, contents: Contents, groups: Array | None = None) -> Array:
        visits, views = self._node_rows(contents, groups)
        counts = np.diff(visits.indptr)
        weights = np.log1p(visits.data) if self.weighted else 1 / np.repeat(counts, counts).astype(np.float32)
        pooling = sparse.csr_array((weights, np.arange(visits.nnz), visits.indptr), (len(counts), visits.nnz))
        return np.asarray(pooling @ collective.code(NumpyEngine(), self.weights_, views))

    def _shapes(self) -> Shapes:
        return collective.shapes(VIEWS[self._views], 2 * self._size + 1, self._width, self._view_units)

    def _state(self) -> State:
        return super()._state() | {"views": self._views, "view_units": self._view_units}

    def _restore(self, state: State) -> None:
        self._views, self._view_units = state["views"], int(state["view_units"])
        super()._restore(state)


def _regions(corpus: Corpus, groups: Any) -> tuple[Array, pd.Index]:
    codes, names = pd.factorize(per_sequence(corpus, groups, "groups"))
    if (codes < 0).any():
        raise InputError(f"groups is missing for {(codes < 0).sum():,} sequence(s). Leave them out, or name a region.")
    return codes, names
