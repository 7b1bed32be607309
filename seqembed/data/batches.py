"""Training batches: flat arrays without padding, numbered by the batch's own distinct tokens."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .arrays import Array, ranges
from .encoded import UNKNOWN, Encoded

Batch = dict[str, Array]
PIECE = 512  # steps that one gradient flows back through
_RUN, _RUNS = 1024, 512


def renumber(codes: Array, size: int, first: Array | None = None) -> tuple[Array, Array]:
    """The distinct codes, led by ``first``, and a table from each to its place among them."""
    used = np.zeros(size, bool)
    used[codes] = True
    if first is not None:
        used[first] = False
    distinct = np.flatnonzero(used) if first is None else np.append(first, np.flatnonzero(used))
    places = np.empty(size, np.int32)
    places[distinct] = np.arange(len(distinct))
    return distinct.astype(np.int32), places


def attribute_inputs(data: Encoded, rows: Array | slice) -> Batch:
    categories = data.categories[rows]
    distinct, places = renumber(categories, int(categories.max(initial=0)) + 1)
    return {
        "category_rows": distinct,
        "categories": places[categories],
        "trust": data.trust[rows],
        "quantities": data.quantities[rows],
    }


def dropout_mask(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> Array:
    if not rate:
        return np.ones(shape, np.float32)
    return (rng.random(shape, np.float32) >= rate) * np.float32(1 / (1 - rate))


def shuffled(count: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Positions for one pass, in batches of nearly equal size, at most ``size``.

    Very many are shuffled a few hundred random runs at a time, so that each page of a mapped file is read once.
    """
    order = rng.permutation(count)
    if count > _RUN * _RUNS:
        stages = rng.permutation(-(-count // _RUN)) % -(-count // (_RUN * _RUNS))
        order = order[np.argsort(stages.astype(np.uint16)[order // _RUN], kind="stable")]
    return iter(np.array_split(order, -(-count // size)))


def whole_sequences(data: Encoded, rows: Array, window: int | None, padded: bool, both_ways: bool) -> Batch:
    """These rows, or their last ``window`` events; ``padded`` fills that window from the left with boundaries."""
    starts, stops = data.offsets[rows], data.offsets[rows + 1]
    lengths = (
        stops - starts
        if window is None
        else np.full(len(rows), window)
        if padded
        else np.minimum(stops - starts, window)
    )
    steps = np.maximum(ranges(stops - lengths, lengths), np.repeat(starts, lengths))
    vocabulary, places = renumber(data.tokens[steps], int(data.tokens[steps].max()) + 1)
    owners, ends = np.repeat(np.arange(len(rows), dtype=np.int32), lengths), np.cumsum(lengths) - 1
    batch = {
        "vocabulary": vocabulary,
        "tokens": places[data.tokens[steps]],
        "levels": data.levels[steps],
        "lengths": lengths,
        "sizes": lengths[:, None].astype(np.float32),
        "owners": owners,
        "ends": ends,
        "continues": (np.diff(owners, prepend=-1) == 0)[:, None].astype(np.float32),
    }
    if both_ways:
        mirrored = (2 * ends - lengths + 1)[owners] - np.arange(len(owners))
        batch |= {"reverse_tokens": batch["tokens"][mirrored], "reverse_levels": batch["levels"][mirrored]}
    return batch | (attribute_inputs(data, rows) if data.has_attributes else {})


class Rivals:
    """Which tokens compete in a batch's softmax: all of a small vocabulary, or a sample weighted by frequency."""

    def __init__(self, counts: Array, size: int) -> None:
        self.tokens, self.size = len(counts), min(size, len(counts))
        chance = np.ones(self.tokens)
        if self.size < self.tokens:
            weights = np.maximum(counts, 1) ** 0.75
            ordered = np.sort(weights)[::-1]
            remaining = np.cumsum(ordered[::-1])[::-1]
            scales = (self.size - np.arange(self.size)) / remaining[: self.size]
            chance = np.minimum(1, weights * scales[np.argmax(scales * ordered[: self.size] <= 1)])
        self._edges = np.cumsum(chance)
        self._correction = -np.log(chance).astype(np.float32)

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Distinct tokens, by systematic sampling, and minus the log of each one's chance to be drawn."""
        drawn = np.searchsorted(self._edges, np.arange(self.size) + rng.uniform(1e-6, 1 - 1e-6))
        return drawn, self._correction[drawn]


@dataclass(frozen=True)
class Noise:
    dropout: float = 0.0  # of hidden units before the output layer
    hidden_attributes: float = 0.0  # share of rows trained without attributes, so that one network scores both ways
    unknown: float = 0.0  # chance that an item seen once stands in for the unknown item


class NextEventBatches:
    """Batches for next-event training. A long sequence is trained whole, in pieces of `PIECE` steps."""

    def __init__(self, data: Encoded, rows: Array, units: int, rivals: int, counts: Array, noise: Noise) -> None:
        self._data, self._units, self._noise = data, units, noise
        self._once = counts == 1
        self._once[: UNKNOWN + 1] = False
        # The unknown token is often the target. Were it not as often a rival, nothing would hold its logit down.
        self._rivals = Rivals(counts + (np.arange(len(counts)) == UNKNOWN) * self._once.sum(), rivals)
        pieces = -(-data.lengths[rows] // PIECE)
        self._rows = np.repeat(rows, pieces)
        self._starts = data.offsets[self._rows] + PIECE * ranges(np.zeros_like(pieces), pieces)
        self._lengths = np.minimum(PIECE, data.offsets[self._rows + 1] - self._starts)
        self.steps = int(self._lengths.sum())

    def __len__(self) -> int:
        return len(self._rows)

    def epoch(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        return (self._batch(pieces, rng) for pieces in shuffled(len(self), size, rng))

    def _batch(self, pieces: Array, rng: np.random.Generator) -> Batch:
        data, noise = self._data, self._noise
        lengths = self._lengths[pieces]
        steps = ranges(self._starts[pieces], lengths)
        tokens = data.tokens[np.stack([steps, steps + 1])]
        if noise.unknown and len(once := np.unique(tokens[self._once[tokens]])):
            tokens[np.isin(tokens, once[rng.random(len(once)) < noise.unknown], kind="table")] = UNKNOWN
        rivals, correction = self._rivals.draw(rng)
        vocabulary = rivals.astype(np.int32)
        if len(rivals) < self._rivals.tokens:
            vocabulary, places = renumber(tokens, self._rivals.tokens, rivals)
            tokens = places[tokens]
        batch = {
            "vocabulary": vocabulary,
            "tokens": tokens[0],
            "levels": data.levels[steps],
            "lengths": lengths,
            "targets": tokens[1],
            "classes": np.rint(data.levels[steps + 1]).astype(np.int32),
            "correction": correction,
            "keep": dropout_mask((len(pieces), self._units), noise.dropout, rng),
        }
        if data.has_attributes:
            batch |= attribute_inputs(data, self._rows[pieces])
            batch["shown"] = (rng.random((len(pieces), 1)) >= noise.hidden_attributes).astype(np.float32)
        return batch
