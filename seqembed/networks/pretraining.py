"""Fit a NAS network to predict the next event."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.batches import Batch, NextEventBatches, Noise
from ..data.encoded import BOUNDARY, FIRST_ITEM, UNKNOWN, Encoded
from ..data.piles import counts_of
from ..data.scales import BINS
from ..kernels.threads import thread_count
from ..progress import Report, silent
from . import nas
from .architecture import Architecture, Weights, attribute_pace, random_weights
from .engine import NumpyEngine, Tensor, Tensors, batch_view

_MIN_HELD_OUT, _MAX_HELD_OUT_STEPS = 5, 40_000
_MIN_STEPS, _MAX_EPOCHS = 25, 60
_MOST_KEPT, _MOST_KEPT_WEIGHTS = 4, 2_000_000
_spare: list[tuple[Any, "Pretrainer"]] = []
_lock = threading.Lock()


@dataclass(frozen=True)
class Settings:
    epochs: int | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: float = 0.01
    dropout: float | str = "auto"
    negatives: int = 512
    freeze_items: bool = False
    engine: str = "auto"
    pace: float = 1  # see `attribute_pace`
    hides_inputs: bool = True  # some rows train without their attributes, and some rare items as the unknown one


def _chosen(data: Encoded, rows: Array) -> Iterator[tuple[Array, Array]]:
    """Chunk by chunk, the tokens of these rows, and each one's place among the rows."""
    places = np.full(len(data), -1, np.int32)
    places[rows] = np.arange(len(rows))
    for span, part in data.chunks():
        owners = np.repeat(places[span], part.lengths)
        yield part.tokens[:-1][owners >= 0], owners[owners >= 0]


def token_counts(data: Encoded, rows: Array, tokens: int) -> Array:
    """How often each token is a target in these rows."""
    return np.asarray(sum(np.bincount(found, minlength=tokens) for found, _ in _chosen(data, rows)))


def hold_out(data: Encoded, rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows to train on and rows to stop by: a tenth, chosen so that every item stays in training."""
    rows = rng.permutation(rows)
    first = np.full(int(data.tokens.max()) + 1, len(rows), np.int32)
    for tokens, places in _chosen(data, rows):
        np.minimum.at(first, tokens, places)
    spare = np.flatnonzero(np.bincount(first, minlength=len(rows))[: len(rows)] == 0)[::-1][: len(rows) // 10]
    enough = np.searchsorted(np.cumsum(data.lengths[rows[spare]]), _MAX_HELD_OUT_STEPS)
    spare = spare[: max(int(enough), _MIN_HELD_OUT)] if len(spare) >= _MIN_HELD_OUT else spare[:0]
    return np.sort(np.delete(rows, spare)), np.sort(rows[spare])


def first_weights(
    shape: Architecture, data: Encoded, rows: Array, vectors: Array | None, rng: np.random.Generator
) -> Weights:
    """Random weights around the item ``vectors``, with output biases that already give the marginal frequencies."""
    weights = random_weights(shape.shapes(), rng, 1 if shape.paper else attribute_pace(data))
    if vectors is not None:
        weights["items"][FIRST_ITEM:] = vectors
        size = np.sqrt(np.mean(np.square(vectors))) or 1
        weights["items"][BOUNDARY] = rng.normal(0, size, shape.item_width)
        weights["lstm_items"] *= 0.5 / size
        weights["output_tied"] *= 0
    weights["items" if shape.item_width else "lstm_items"][UNKNOWN] = 0 if vectors is None else vectors.mean(axis=0)
    if shape.paper:
        return weights
    counts = token_counts(data, rows, shape.tokens).astype(np.float64)
    counts[UNKNOWN] += (counts[FIRST_ITEM:] == 1).sum() / 2
    weights["output_item_bias"][:] = np.log((counts + 0.1) / counts.sum())
    weights["output_items"] *= 0.3
    weights["lstm_bias"][shape.units : 2 * shape.units] = 1.0
    if shape.numbers:
        classes = np.rint(data.levels[:: 1 + len(data.levels) // 1_000_000]).astype(int) + BINS * np.arange(
            shape.numbers
        )
        seen = np.bincount(classes.ravel(), minlength=shape.numbers * BINS)
        seen[::BINS] = 0
        weights["output_number_prior"][:] = np.log((seen + 0.1) / (seen.sum() + 1))
        weights["output_numbers"] *= 0.3
    if shape.categories:
        weights["decoder_category_bias"][:] = np.log(
            (counts_of(data.categories.ravel(), shape.categories) + 0.5) / (len(data) + 1)
        )
    return weights


class Pretrainer:
    """Fits networks of one architecture."""

    def __init__(self, shape: Architecture, settings: Settings) -> None:
        from .training import Trainer, choose_engine  # imports TensorFlow, which takes seconds

        self.shape, self.settings = shape, settings
        engine = choose_engine(settings.engine, shape.units, shape.paper)

        def objective(w: Tensors, batch: Tensors) -> Tensor:
            ops = engine.ops
            surprise, error = nas.losses(engine, shape, w, batch)
            return (surprise + error) / ops.cast(ops.shape(batch["lengths" if shape.paper else "tokens"])[0], "float32")

        sources = {
            name: source
            for name, source in shape.row_sources().items()
            if source != "vocabulary" or shape.tokens > settings.negatives
        }
        frozen = ["items"] * settings.freeze_items
        self.trainer = Trainer(
            _roomy(shape).shapes(),
            objective,
            sources,
            frozen,
            0.0 if shape.paper else None,
            engine,
            settings.pace,
            on_gpu=settings.engine == "keras",
        )

    @classmethod
    @contextmanager
    def borrowed(cls, shape: Architecture, settings: Settings, keep: bool) -> Iterator["Pretrainer"]:
        """Tracing takes a second. So the last few small trainers are kept, for the next folds or candidates.

        A user's callback may change a trainer in any way, so one that has met any is not to ``keep``.
        """
        sampled = shape.tokens > settings.negatives
        key = _roomy(shape), settings.engine, settings.freeze_items, settings.pace, sampled, thread_count()
        with _lock:
            found = next((at for at, (other, _) in enumerate(_spare) if other == key), None)
            trainer = None if found is None else _spare.pop(found)[1]
        trainer = trainer or cls(shape, settings)
        trainer.shape, trainer.settings = shape, settings
        yield trainer
        if keep and sum(map(math.prod, shape.shapes().values())) <= _MOST_KEPT_WEIGHTS:
            with _lock:
                _spare[:] = [(key, trainer), *_spare][:_MOST_KEPT]

    def fit(
        self,
        weights: Weights,
        data: Encoded,
        train: Array,
        held_out: Array,
        rng: np.random.Generator,
        report: Report = silent,
        callbacks: Sequence[Any] = (),
    ) -> tuple[Weights, list[dict[str, float]]]:
        """Train, and finish with a gentle pass that includes the held-out rows."""
        from .supervision import Schedule

        shape, settings = self.shape, self.settings
        counts = token_counts(data, np.append(train, held_out), shape.tokens)
        dropout = _dropout(counts) if settings.dropout == "auto" else float(settings.dropout)
        noise = Noise(dropout, hidden_attributes=0.25, unknown=0.5) if settings.hides_inputs else Noise(dropout)

        def batches_of(rows: Array) -> NextEventBatches:
            return NextEventBatches(data, rows, shape.units, settings.negatives, counts, noise)

        batches = batches_of(train)
        size = batch_size(batches) if settings.batch_size == "auto" else int(settings.batch_size)
        steps, rate = -(-len(batches) // size), settings.learning_rate
        if settings.epochs != "auto":
            schedule = Schedule(int(settings.epochs), steps, rate, anneal=not shape.paper)
        elif len(held_out):
            schedule = Schedule(_MAX_EPOCHS, steps * -(-_MIN_STEPS // steps), rate, plateaus=3)
        else:
            schedule = Schedule(6, max(steps, min(_MIN_STEPS, 100_000 // batches.steps)), rate, anneal=True)
        validate = self._validator(data, held_out, counts, rng) if len(held_out) else None
        self.trainer.start(weights)
        history = self.trainer.run(endless(batches, size, rng), schedule, validate, report, callbacks)
        if len(held_out):
            batches = batches_of(np.append(held_out, rng.permutation(train)[: 9 * len(held_out)]))
            finish = Schedule(1, -(-len(batches) // size), min(history[-1]["learning_rate"], rate / 10))
            self.trainer.run(endless(batches, size, rng), finish)
        return self.trainer.read(), history

    def _validator(
        self, data: Encoded, rows: Array, counts: Array, rng: np.random.Generator
    ) -> Callable[[Weights], dict[str, float]]:
        shape, sources = self.shape, self.shape.row_sources()
        source = NextEventBatches(data, rows, shape.units, 4 * self.settings.negatives, counts, Noise())
        batches = list(source.epoch(1024, rng))

        def validate(weights: Weights) -> dict[str, float]:
            total = sum(
                float(nas.losses(NumpyEngine(), shape, batch_view(weights, sources, batch), batch)[0])
                for batch in batches
            )
            return {"val_loss": total / source.steps}

        return validate


def _roomy(shape: Architecture) -> Architecture:
    """With a few spare rows in each table, since folds differ a little in their items and categories."""

    def rounded(rows: int) -> int:
        step = max(16, 1 << rows.bit_length() >> 4)
        return -(-rows // step) * step

    return replace(shape, tokens=rounded(shape.tokens), categories=rounded(shape.categories))


def _dropout(counts: Array) -> float:
    """The fewer events there are per item, the more readily the output layer memorises them."""
    return float(np.interp(np.log(counts.mean()), np.log([10, 400]), [0.5, 0.1]))


def batch_size(batches: NextEventBatches) -> int:
    """About 50 updates a pass, each of 400 to 5,000 steps."""
    steps = np.clip(batches.steps / 50, 400, 5000)
    return max(2, round(steps * len(batches) / batches.steps))


def endless(batches: NextEventBatches, size: int, rng: np.random.Generator) -> Iterator[Batch]:
    return chain.from_iterable(batches.epoch(size, rng) for _ in repeat(None))
