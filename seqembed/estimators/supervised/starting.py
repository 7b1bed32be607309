"""A head's first weights: from a fitted NAS, from one pretrained here, or from word2vec alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.arrays import Array, ranges
from ...data.corpus import Corpus
from ...data.encoded import BOUNDARY, FIRST_ITEM, UNKNOWN
from ...data.features import Features
from ...data.scales import BINS
from ...networks.architecture import Weights, attribute_pace, random_weights
from ...networks.finetuning import Examples
from ...networks.heads import Head
from ..nas import NAS
from ..word2vec import item_vectors


@dataclass(frozen=True)
class Start:
    features: Features
    vectors: Array | None  # a row per token, for as many tokens as it has; None is one-hot input
    encoder: NAS | None

    @classmethod
    def from_encoder(cls, encoder: NAS, features: Features) -> "Start":
        return cls(features, encoder.weights_.get("items"), encoder)

    @classmethod
    def from_word2vec(cls, choice: Any, features: Features, corpus: Corpus, rng: np.random.Generator) -> "Start":
        data = features.encode(corpus.contents)
        vectors = item_vectors(choice, features.items, data, np.arange(len(data)), rng)
        if vectors is not None:
            vectors = np.vstack([np.zeros((FIRST_ITEM, vectors.shape[1]), np.float32), vectors])
            vectors[BOUNDARY] = rng.normal(0, vectors[FIRST_ITEM:].std(), vectors.shape[1])
            vectors[UNKNOWN] = vectors[FIRST_ITEM:].mean(axis=0)
        return cls(features, vectors, None)

    def weights(self, head: Head, examples: Examples, rng: np.random.Generator) -> Weights:
        weights = random_weights(head.shapes(), rng, attribute_pace(examples.data))
        targets, last = examples.targets, f"dense{len(head.widths) - 1}"
        weights[f"{last}_kernel"] *= 0.3
        weights[f"{last}_bias"][:] = targets.mean() if head.outputs == 1 else np.log(targets.mean(axis=0) + 1e-3)
        if self.vectors is not None:
            weights["items"][: len(self.vectors)] = self.vectors
            for name in head.directions or ["conv"]:
                weights[f"{name}_items"] *= 0.5 / (np.sqrt(np.mean(np.square(self.vectors))) or 1)
        for name in head.directions if head.body != "bigru" else ():
            weights[f"{name}_bias"][head.base.units : 2 * head.base.units] = 1  # remember by default
        if self.encoder is not None:
            self._copy(self.encoder, weights)
        return weights

    def _copy(self, encoder: NAS, weights: Weights) -> None:
        """Every layer that the head shares with the encoder. Items and columns new to it keep their random rows."""
        numbers = np.array([list(self.features.numbers).index(name) for name in encoder.features_.numbers], int)
        places = {
            "categories": self.features.category_rows_of(encoder.features_),
            "lstm_numbers": ranges(numbers * BINS, np.full(len(numbers), BINS)),
        }
        for name, array in encoder.weights_.items():
            if (
                name in weights
                and weights[name].shape[1:] == array.shape[1:]
                and (array.ndim > 1 or len(array) == len(weights[name]))
            ):
                weights[name][places.get(name, slice(len(array)))] = array
