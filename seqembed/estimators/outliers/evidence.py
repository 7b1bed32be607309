"""What one network finds unusual in sequences that it was not trained on. All figures are in nats."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...data.arrays import Array, ranges, spans
from ...data.corpus import Corpus
from ...data.encoded import FIRST_ITEM, UNKNOWN, Encoded
from ...data.features import Features
from ...networks.inference import Network

SIGNS = ("event", "start", "overall", "number", "mismatch", "novelty")
_NEW_ITEM = 0.1  # the chance that a corrupted event is an item never seen
END = "(end)"


@dataclass(frozen=True)
class Evidence:
    """Arrays per step have a row for each event and one for each sequence's end."""

    features: Features
    network: Network
    data: Encoded

    @cached_property
    def _hidden(self) -> Array:
        return self.network.hidden_states(self.data)

    @cached_property
    def _items(self) -> tuple[Array, Array]:
        """Per step, the surprise at what follows, and its expectation: the entropy."""
        surprise, entropy, unknown = self.network.token_figures(self._hidden, self.data.tokens[1:])
        return surprise.astype(np.float64), entropy + unknown * np.float64(self._unseen_choice)

    @property
    def _unseen_choice(self) -> float:
        return self.features.items.unseen_choice

    @property
    def surprise(self) -> Array:
        """Per step, the negative log-probability of the item that follows."""
        return np.asarray(self._items[0] + self._unseen_choice * (self.data.tokens[1:] == UNKNOWN))

    @cached_property
    def oddness(self) -> Array:
        """Per step, the log odds that the next item is noise rather than the model's.

        Noise is any item, half by frequency and half uniformly. So an item that is merely rare counts for little.
        """
        return self._odds_of((self._frequencies + 1 / len(self._frequencies)) / 2)

    @cached_property
    def _frequencies(self) -> Array:
        counts = np.append([self.features.sequences, 0], self.features.items.counts)
        return np.asarray(counts / counts.sum())

    def _odds_of(self, noise: Array) -> Array:
        noise = (1 - _NEW_ITEM) * noise
        noise[UNKNOWN] = _NEW_ITEM
        return np.asarray(self._items[0] + np.log(noise)[self.data.tokens[1:]])

    @cached_property
    def _numbers(self) -> tuple[Array, Array]:
        return self.network.number_surprise(self.data, self._hidden)

    @property
    def extremeness(self) -> Array:
        """Per step and numeric column, minus the log of the next number's two-sided tail probability, or NaN."""
        return self._numbers[1]

    @cached_property
    def total(self) -> Array:
        """Per step, the surprise at the item and its numbers together."""
        return np.asarray(self._items[0] + np.nansum(self._numbers[0], axis=1))

    @cached_property
    def mismatch(self) -> Array:
        """Per step, how much more surprising it is with the attributes than without."""
        if not self.network.shape.has_attributes:
            return np.zeros(len(self.total))
        hidden = self.network.hidden_states(self.data, attributes=False)
        numbers = np.nansum(self.network.number_surprise(self.data, hidden)[0], axis=1)
        return np.asarray(self.total - self.network.token_surprise(self.data, hidden) - numbers)

    @cached_property
    def novelty(self) -> Array:
        """Per sequence, categorical attribute and quantity: the surprise at a value unlike any in training."""
        features, data = self.features, self.data
        once = np.array([(known.counts == 1).sum() for known in features.categories.values()])
        knots = np.array([len(scale.knots) for _, scale in features.quantity_scales])
        beyond = np.maximum(2 - data.quantities, data.quantities - (knots - 1)).clip(0) * (data.quantities > 0)
        beyond[:, [len(features.quantities[name]) > 1 for name, _ in features.quantity_scales]] = 0  # dates move on
        size = np.log1p(features.sequences)
        return np.hstack([(data.categories == 0) * (size - np.log(once + 0.5)), beyond * size])

    def per_row(self, steps: Array) -> Array:
        return np.asarray(np.add.reduceat(steps, self.data.offsets[:-1], dtype=np.float64))

    def signs(self, typical_length: float) -> Array:
        """A column for each of `SIGNS`. None grows with a normal sequence's length."""
        lengths = self.data.lengths
        numbers = self.per_row(np.nansum(np.exp(self.extremeness), axis=1))
        counts = self.per_row(np.isfinite(self.extremeness).sum(axis=1))
        columns = {
            "event": np.log(self.per_row(np.exp(self.oddness.clip(max=500))) / lengths),
            "start": self._odds_of(self._frequencies)[self.data.offsets[:-1]],
            "overall": self.per_row(self.surprise - self._items[1]) * np.sqrt(typical_length) / lengths,
            "number": np.log(np.maximum(1, numbers / counts.clip(1))),
            "mismatch": self.per_row(self.mismatch) * np.minimum(1, typical_length / lengths),
            "novelty": self.novelty.max(axis=1, initial=0),
        }
        return np.column_stack([columns[name] for name in SIGNS])

    def expected_tokens(self, steps: Array) -> tuple[Array, Array]:
        """After these steps, the likeliest known item or the end, and its probability."""
        tokens, chances = np.empty(len(steps), int), np.empty(len(steps))
        for rows, logs in self.network.item_log_probabilities(self._hidden[steps]):
            logs[:, UNKNOWN:FIRST_ITEM] = -np.inf
            tokens[rows], chances[rows] = logs.argmax(axis=1), np.exp(logs.max(axis=1))
        return tokens, chances

    def expected_levels(self, steps: Array) -> Array:
        """After these steps, the median level of each number, given the item that did follow."""
        chances = self.network.number_probabilities(self._hidden[steps], self.data.tokens[steps + 1])
        return np.asarray((chances.cumsum(axis=0) < 0.5).sum(axis=0).T)


def gather(features: Features, network: Network, corpus: Corpus) -> Iterator[tuple[slice, Evidence]]:
    """Some rows at a time."""
    data = features.encode(corpus.contents)
    for rows in spans(data.offsets, 1 << 17, 1 << 14):
        yield rows, Evidence(features, network, data.take(rows))


def surprise_table(corpus: Corpus, parts: Iterable[tuple[Array | slice, Evidence]]) -> pd.DataFrame:
    """A row per event and per sequence's end."""
    steps = corpus.lengths + 1
    surprise, starts = np.empty(steps.sum()), np.cumsum(steps) - steps
    for rows, evidence in parts:
        surprise[ranges(starts[rows], steps[rows])] = evidence.surprise
    items = [item for row in corpus for item in (*row, END)]
    positions = ranges(np.zeros_like(steps), steps)
    return pd.DataFrame(
        {"id": np.repeat(corpus.ids, steps), "position": positions, "item": items, "surprise": surprise}
    )
