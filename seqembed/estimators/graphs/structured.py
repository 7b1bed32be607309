"""`StructuredEncoder`: a profile per user, from a graph whose frequent nodes and cycles must survive."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import f1_score

from ...data.arrays import Array
from ...data.batches import Batch, dropout_mask
from ...data.contents import Contents
from ...data.graphs import Walks
from ...data.substructures import CORE, DIAGONAL, busiest, core_columns, search
from ...errors import InputError, require_choice
from ...networks.architecture import History, Shapes, Weights, random_weights
from ...networks.engine import NumpyEngine
from ...networks.graphs import fitting, structured
from ...progress import Report
from ..base import require_between, require_count
from ..storage import State
from .base import GraphEncoder
from .reduction import checked_indices, root_shares, widespread_edges

_DROPOUT = 0.2


class StructuredEncoder(GraphEncoder):
    """Autoencodes each sequence's whole graph, against a discriminator of its substructures.

    Parameters
    ----------
    vector_size : the length of a vector.
    substructures : what the discriminator looks at: frequent ``"nodes"``, frequent ``"cycles"`` or ``"both"``.
        ``None`` is a plain autoencoder.
    epochs : passes over the graphs. ``"auto"`` is 30, within 300 to 1,000 updates.
    seed : one seed and one thread count give one result.
    adversarial_weight : of fooling the discriminator, beside the reconstruction error.
    max_nodes : with more items than this, rare ones that occur alike share a node.
    max_edges : the most edges to keep: those that weigh most over all graphs.
    verbose : show a progress bar.
    """

    def __init__(
        self,
        vector_size: int = 64,
        substructures: str | None = "both",
        epochs: int | str = "auto",
        seed: int | None = 0,
        *,
        adversarial_weight: float = 0.3,
        max_nodes: int = 256,
        max_edges: int = 1024,
        verbose: bool | int = False,
    ) -> None:
        self.vector_size = vector_size
        self.substructures = substructures
        self.epochs = epochs
        self.seed = seed
        self.adversarial_weight = adversarial_weight
        self.max_nodes = max_nodes
        self.max_edges = max_edges
        self.verbose = verbose

    def find_substructures(self, corpus: Any) -> pd.DataFrame:
        """What the exact search finds: a row per frequent node, and per edge of a frequent cycle."""
        contents, names = self._checked(corpus), np.array(self.nodes_, object)
        tables = []
        for _, part in contents.chunks(rows=4096):
            nodes, cores = self._cores(part)
            rows, sources, targets = cells = np.nonzero(search(cores))
            columns = {
                "id": part.ids.take(rows).to_pandas(),
                "kind": np.where(sources == targets, "node", "cycle"),
                "source": names[nodes[rows, sources]],
                "target": pd.Series(names[nodes[rows, targets]]).mask(sources == targets),
                "share": cores[cells],
            }
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    def detector_agreement(self, corpus: Any) -> dict[str, float]:
        """The F1 score of the CNN against the exact search, for ``"nodes"`` and ``"cycles"``, on up to 4,096 rows."""
        contents = self._checked(corpus)
        if "cells0_kernel" not in self.weights_:
            raise InputError("A plain autoencoder has no detector. Fit with substructures='both'.")
        cores = self._cores(contents.take(np.arange(0, len(contents.ids), 1 + len(contents.ids) // 4096)))[1]
        truth = search(cores)
        found = structured.detect(NumpyEngine(), self.weights_, np.sqrt(cores).reshape(-1, CORE**2)) > 0
        return {
            name: float(f1_score(truth[:, cells].ravel(), found[:, cells.ravel()].ravel(), zero_division=1))
            for name, cells in (("nodes", DIAGONAL), ("cycles", ~DIAGONAL))
        }

    def _check(self) -> None:
        require_choice("substructures", self.substructures, (*structured.CELLS, None))
        require_between("adversarial_weight", self.adversarial_weight, 0, np.inf)
        require_count("max_edges", self.max_edges)

    def _inputs(self, contents: Contents) -> Contents:
        return replace(super()._inputs(contents), times=None)

    def _cores(self, contents: Contents) -> tuple[Array, Array]:
        """Each graph's busiest nodes and its core, with every edge."""
        walks = Walks.by_view(*self._visited(contents))
        nodes = busiest(walks.visits)
        columns = core_columns(nodes, walks.size)
        whole = sparse.hstack([root_shares(walks.visits), root_shares(walks.frequencies)], "csr")
        roots = whole[np.repeat(walks.rows, CORE**2), columns.ravel()].reshape(columns.shape) if len(nodes) else 0
        return nodes, np.square(roots) * (columns >= 0)

    def _columns(self, walks: Walks) -> sparse.csr_array:
        return sparse.hstack([root_shares(walks.visits), root_shares(walks.frequencies)[:, self._edges]], "csr")

    def _learn(self, contents: Contents, rng: np.random.Generator, report: Report) -> tuple[Weights, History]:
        walks = Walks.by_view(*self._visited(contents))
        self._edges = widespread_edges(walks.frequencies, self.max_edges)
        graphs, nodes = self._columns(walks), busiest(walks.visits)
        places = np.full(walks.size + walks.size**2 + 1, -1, np.int32)  # of every node and edge among the columns
        places[np.append(np.arange(walks.size), walks.size + self._edges)] = np.arange(graphs.shape[1])

        def make_batch(rows: Array) -> Batch:
            dense, cells = graphs[rows].toarray(), places[core_columns(nodes[rows], walks.size)].reshape(len(rows), -1)
            return {
                "graphs": dense,
                "keep": dropout_mask(dense.shape, _DROPOUT, rng),
                "places": cells.clip(0),
                "inside": (cells >= 0).astype(np.float32),
            }

        weights = random_weights(structured.autoencoder_shapes(graphs.shape[1], self._width), rng)
        weights["decoder1_bias"][:] = graphs.mean(axis=0)
        kind, self._has_detector = self.substructures, self.substructures is not None
        if self._has_detector:
            weights |= _fit_detector(make_batch, len(nodes), rng)
            weights |= random_weights(structured.discriminator_shapes(), rng)
        weights, history = fitting.fit(
            weights,
            lambda engine, w, batch: structured.loss(engine, w, batch, kind, float(self.adversarial_weight)),
            make_batch, len(nodes), 48, self.epochs, 0.004, rng, report, list(structured.detector_shapes()),
        )  # fmt: skip
        return {name: weights[name] for name in self._shapes()}, history

    def _vectors(self, contents: Contents) -> Array:
        graphs = self._columns(Walks.by_view(*self._visited(contents)))
        return np.asarray(structured.code(NumpyEngine(), self.weights_, graphs))

    def _shapes(self) -> Shapes:
        detector = structured.detector_shapes() if self._has_detector else {}
        return structured.autoencoder_shapes(self._size + len(self._edges), self._width) | detector

    def _state(self) -> State:
        return super()._state() | {"edges": self._edges}

    def _restore(self, state: State) -> None:
        self._edges, self._has_detector = state["edges"], "cells0_kernel" in state["weights"]
        super()._restore(state)
        checked_indices(self._edges, self._size**2)


def _fit_detector(make_batch: Callable[[Array], Batch], count: int, rng: np.random.Generator) -> Weights:
    """On real cores, blurred as rebuilt ones are, so that it is right on both sides of every threshold."""

    def labelled(rows: Array) -> Batch:
        batch = make_batch(rng.integers(count, size=24))
        cores = np.take_along_axis(batch["graphs"], batch["places"], axis=1) * batch["inside"]
        blur = rng.random((len(cores), 1), np.float32) * (rng.random(cores.shape, np.float32) - 0.5)
        cores = np.abs(cores * (1 + 2 * blur) + 0.1 * blur)
        found = search(np.square(cores).reshape(-1, CORE, CORE))
        return {"cores": cores, "found": found.reshape(cores.shape).astype(np.float32)}

    return fitting.fit(structured.first_detector(rng), structured.detector_loss, labelled, 1, 1, "auto", 0.04, rng)[0]
