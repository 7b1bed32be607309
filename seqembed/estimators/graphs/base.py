"""What the graph encoders share: nodes for items, the transformer protocol and saving."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np

from ...data.arrays import Array
from ...data.contents import Contents
from ...data.corpus import Corpus
from ...data.features import Features
from ...networks.architecture import History, Shapes, Weights
from ...progress import Report, progress
from ..base import Encoder, checked_weights, require_between, require_count, training_corpus
from ..resuming import Folder, resuming
from ..storage import State
from .reduction import checked_indices, nodes_of_items

logger = logging.getLogger(__name__)
_MOST_EVENTS, _MOST_SEQUENCES = 4_000_000, 100_000  # a larger corpus is sampled for training
MAX_NODES = 2048
CHUNK = 1 << 19, 1 << 15  # events and sequences to encode at once


class GraphEncoder(Encoder):
    """Reads items and, if the subclass uses them, times. The last node stands for every item unseen in training."""

    max_nodes: int
    epochs: int | str

    def fit(self, corpus: Any, y: Any = None, *, checkpoint: Folder = None) -> Self:
        """Learn from a `Corpus` or token lists. ``y`` and ``checkpoint`` are as for `NAS`."""
        corpus = training_corpus(corpus)
        with resuming(checkpoint, self, corpus):
            return self._fit(corpus.contents)

    def transform(self, corpus: Any) -> Array:
        """A float32 row per sequence."""
        return self._matrix(self._input(corpus))

    def _matrix(self, corpus: Corpus) -> Array:
        contents = replace(corpus.contents, attributes={}, values={})
        result = np.empty((len(contents.ids), self._width), np.float32)
        for rows, part in contents.chunks(*CHUNK):
            result[rows] = self._vectors(part)
        return result

    def infer_vector(
        self, items: Sequence[Any], attributes: Any = None, times: Sequence[Any] | None = None, values: Any = None
    ) -> Array:
        """One sequence's vector. The arguments are those of `NAS.infer_vector`; attributes and values are not read."""
        contents = self._fitted().features_.single(items, None, times, None)
        self.features_.check(contents)
        return np.asarray(self._vectors(contents)[0])

    @property
    def nodes_(self) -> list[str]:
        """Each node's item. A node that several rare items share is named after the commonest."""
        _, first, sizes = np.unique(self._fitted()._item_nodes, return_index=True, return_counts=True)
        items = self.features_.items.names
        names = (items[at] + f" and {n - 1} more" * (n > 1) for at, n in zip(first, sizes.tolist(), strict=True))
        return [*names, "(unseen)"]

    def _fit(self, contents: Contents, *more: Any) -> Self:
        """``more`` goes on to `_learn`."""
        require_count("vector_size", self.vector_size)
        require_count("epochs", self.epochs, auto=True)
        require_count("max_nodes", self.max_nodes, least=2)
        require_between("max_nodes", self.max_nodes, 2, MAX_NODES + 1)
        self._check()
        rng, fitted = np.random.default_rng(self.seed), copy.copy(self)  # a failed fit leaves this one as it was
        fitted.features_ = Features.fit(self._inputs(contents))
        fitted._item_nodes = nodes_of_items(fitted.features_, contents, self.max_nodes, rng)
        fitted._width = int(self.vector_size)
        if not more and (len(contents.codes) > _MOST_EVENTS or len(contents.ids) > _MOST_SEQUENCES):
            rows = rng.permutation(np.flatnonzero(contents.lengths))[:_MOST_SEQUENCES]
            contents = contents.take(rows[: 1 + np.searchsorted(np.cumsum(contents.lengths[rows]), _MOST_EVENTS)])
            logger.info("Training on a sample of %s sequences.", f"{len(contents.ids):,}")
        with progress("graphs", self.verbose) as report:
            fitted.weights_, fitted.history_ = fitted._learn(contents, rng, report, *more)
        fitted.columns_ = contents.columns and contents.columns | {"values": []}
        self.__dict__.update(vars(fitted))
        return self

    def _inputs(self, contents: Contents) -> Contents:
        """Only what the vectors depend on."""
        return replace(contents, attributes={}, values={})

    def _checked(self, corpus: Any) -> Contents:
        return replace(self._input(corpus).contents, attributes={}, values={})

    @property
    def _size(self) -> int:
        return int(self._item_nodes.max()) + 2

    def _visited(self, contents: Contents) -> tuple[Contents, Array, int]:
        """The first arguments of `Walks`."""
        nodes = np.append(self._item_nodes, self._size - 1)
        return contents, nodes[self.features_.item_positions(contents)], self._size

    def _check(self) -> None:
        raise NotImplementedError

    def _learn(self, contents: Contents, rng: np.random.Generator, report: Report) -> tuple[Weights, History]:
        raise NotImplementedError

    def _vectors(self, contents: Contents) -> Array:
        raise NotImplementedError

    def _shapes(self) -> Shapes:
        raise NotImplementedError

    def _state(self) -> State:
        return {
            "features": asdict(self.features_),
            "nodes": self._item_nodes,
            "width": self._width,
            "weights": self.weights_,
            "history": self.history_,
        }

    def _restore(self, state: State) -> None:
        """Subclasses first restore what `_shapes` needs of theirs."""
        self.features_, self._width = Features.from_dict(state["features"]), int(state["width"])
        self._item_nodes = checked_indices(state["nodes"], MAX_NODES).reshape(len(self.features_.items))
        self.weights_, self.history_ = checked_weights(state["weights"], self._shapes()), state["history"]
