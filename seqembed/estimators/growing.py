"""A fitted `NAS` takes in more: the other words of supplied vectors, and with `partial_fit` new sequences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.encoded import FIRST_ITEM, Encoded
from ..data.features import Features
from ..errors import InputError
from ..networks.architecture import Architecture, History, Weights
from ..networks.growth import with_categories, with_items
from ..networks.inference import Network
from ..networks.pretraining import Settings
from ..networks.rehearsal import drawn_sequences
from ..networks.updating import Update
from ..progress import Report
from .word2vec import item_vectors, with_spare_words

_REHEARSED_ROWS, _REHEARSED_STEPS = 256, 15_000
_SPARE_SHARE = 0.5  # of the unknown item's chance


@dataclass(frozen=True)
class Fitted:
    features: Features
    shape: Architecture
    weights: Weights
    vectors: Array | None  # of the items, as word2vec left them

    def with_spare_words(self, word2vec: Any, rng: np.random.Generator) -> "Fitted":
        """Supplied vectors also serve for the words that the corpus lacked."""
        items = with_spare_words(word2vec, self.features.items)
        if len(items) == len(self.features.items):
            return self
        no_sequences = self.features.drawn_attributes(0, rng)
        return self._grown(replace(self.features, items=items), no_sequences, word2vec, _SPARE_SHARE, rng)

    def updated(
        self,
        features: Features,
        data: Encoded,
        word2vec: Any,
        settings: Settings,
        rng: np.random.Generator,
        report: Report,
        callbacks: Callable[[Callable[[Weights], "Fitted"]], list[Any]],
    ) -> tuple["Fitted", History]:
        """``features`` have grown by the new ``data``. ``callbacks`` makes Keras's, given a view of the trainer."""
        old = self.features
        empty = old.drawn_attributes(_REHEARSED_ROWS, rng)
        drawn = drawn_sequences(Network(self.shape, self.weights), empty, _REHEARSED_STEPS, rng)
        places = features.category_rows_of(old)
        categories = places[drawn.categories].astype(np.int32)

        added = len(features.items) - len(old.items)
        share = added / (added + np.exp(old.items.unseen_choice))  # each as likely as when it was unseen
        grown = self._grown(features, data, word2vec, share, rng)
        earlier = np.pad(np.append([old.sequences, 0], old.items.counts), (0, added))
        update = Update(
            grown.shape,
            settings,
            data,
            rehearsal=replace(drawn, categories=categories, trust=features.trust[categories]),
            earlier=earlier,
            new_tokens=FIRST_ITEM + np.flatnonzero((earlier[FIRST_ITEM:] == 0) & (features.items.counts > 0)),
            new_categories=np.setdiff1d(np.arange(grown.shape.categories), places),
        )

        def adapted(weights_of: Callable[[Weights], Weights]) -> list[Any]:
            return callbacks(lambda variables: replace(grown, weights=weights_of(variables)))

        weights, history = update.apply(grown.weights, rng, report, adapted)
        return replace(grown, weights=weights), history

    def _grown(
        self, features: Features, data: Encoded, word2vec: Any, share: float, rng: np.random.Generator
    ) -> "Fitted":
        """With rows for what is new in ``features``. New items take a ``share`` of the unknown item's chance."""
        old = self.features
        vectors = item_vectors(word2vec, features.items, data, np.arange(len(data)), rng, self.vectors)
        if (0 if vectors is None else vectors.shape[1]) != self.shape.item_width:
            raise InputError("partial_fit cannot change the kind or the width of word2vec. Use fit.")
        new_vectors = None if vectors is None else vectors[len(old.items) :]
        shape, weights = with_items(self.shape, self.weights, len(features.items) - len(old.items), new_vectors, share)
        shape, weights = with_categories(shape, weights, features.category_rows_of(old), old.trust, features.trust)
        return Fitted(features, shape, weights, vectors)
