"""A head's first weights: from a fitted NAS, from one pretrained here, or from word2vec alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...data.arrays import Array, ranges
from ...data.corpus import Corpus
from ...data.encoded import BOUNDARY, FIRST_ITEM, UNKNOWN
from ...data.features import Features
from ...data.piles import counts_of
from ...data.scales import BINS
from ...data.vocabulary import Vocabulary
from ...networks.architecture import Weights, attribute_pace, random_weights
from ...networks.finetuning import Examples
from ...networks.heads import Head
from ..nas import NAS
from ..word2vec import item_vectors, kept_items, with_spare_words

FEWEST_OWNERS = 10  # of a category that may be told from the other rare ones by its count


def features_for_labels(rows: Corpus, past: Array, owners: Array, known: Features | None) -> Features:
    """Vocabularies and scales that tell nothing of how an owner's rows go on. ``known`` are a fitted encoder's.

    Items are counted in the ``past`` rows, and categories once for each owner. A category that few owners have, such as
    an e-mail address, could still tell that one of them comes back, so all those share one count.
    """
    contents = rows.contents
    if known is not None:
        features = known.widened(contents, owners)
    else:
        features = Features.fit(contents, owners=owners)
        if not past.all():
            counts = counts_of(rows[past].contents.codes, len(contents.items))
            counts = np.maximum(counts, counts_of(contents.codes, len(contents.items)) > 0)
            features = replace(features, items=Vocabulary.empty().grown(contents.items, counts))
    rare = FEWEST_OWNERS * len(rows) / len(np.unique(owners))
    return replace(features, categories={name: one.blurred(rare) for name, one in features.categories.items()})


@dataclass(frozen=True)
class Start:
    features: Features
    vectors: Array | None  # a row per token, for as many tokens as it has; None is one-hot input
    encoder: NAS | None
    afresh: Array | None = None  # rows of the table of categories that do not take the encoder's

    @classmethod
    def from_encoder(cls, encoder: NAS, features: Features, rows_per_owner: float = 1) -> "Start":
        """Where an owner has several rows, what the encoder learnt of a rare category may be the later ones."""
        counts = np.concatenate([[np.inf], *(known.counts for known in features.categories.values())])
        afresh = np.flatnonzero(counts < FEWEST_OWNERS * rows_per_owner) if rows_per_owner > 1 else None
        return cls(features, encoder.weights_.get("items"), encoder, afresh)

    @classmethod
    def from_word2vec(cls, choice: Any, features: Features, corpus: Corpus, rng: np.random.Generator) -> "Start":
        features = replace(features, items=with_spare_words(choice, kept_items(choice, features.items)))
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
        means = np.average(targets, axis=0, weights=examples.weights)
        weights[f"{last}_bias"][:] = np.log(means + 1e-3) if head.outputs > 1 else 0 if examples.absolute else means
        if self.vectors is not None:
            weights["items"][: len(self.vectors)] = self.vectors
            for name in head.directions or ["conv"]:
                weights[f"{name}_items"] *= 0.5 / (np.sqrt(np.mean(np.square(self.vectors))) or 1)
        for name in head.directions if head.body != "bigru" else ():
            weights[f"{name}_bias"][head.base.units : 2 * head.base.units] = 1  # remember by default
        if self.encoder is not None:
            self._copy(self.encoder, weights)
        if self.afresh is not None and "categories" in weights:
            weights["categories"][self.afresh] = 0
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
