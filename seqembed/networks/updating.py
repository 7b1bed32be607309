"""A fitted network learns from more sequences, and keeps what it knew.

The LSTM and the rows of known inputs never change, so neither does the vector of any known sequence. What learns is the
rows of new items and categories, and then the output layer, each item's row as slowly as its earlier count warrants.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..data.batches import Batch, NextEventBatches, Noise
from ..data.encoded import UNKNOWN, Encoded
from ..progress import Report
from . import nas
from .architecture import Architecture, History, Weights
from .engine import Tensor, Tensors
from .inference import Network
from .pretraining import Settings, batch_size, endless, token_counts

_OUTPUT_TABLES = ("output_items", "output_item_bias", "output_number_bias")
NEW_ITEMS_BUDGET, OLD_ITEMS_BUDGET = 0.004, 0.008  # nats an event, that earlier data may lose
_ROUNDS, _NEW_STEPS = 3, 25  # and batches of new sequences in each round, at least
_REHEARSALS = 7  # batches after each of those; fewer where the new sequences are many
_NEW_PACE = 3.0  # times the learning rate
_HALF_EVIDENCE = 10  # occurrences at which a new row learns half as fast as it can
_PASSES, _OLD_PACE = 4, 100.0  # at the default learning rate, a step of one over the count
_PRIOR_COUNT = 3.0
_CURVATURE = 4.0  # a new occurrence counts so many times, or a row with few old ones would overshoot
_TRIALS = 8


@dataclass(frozen=True)
class Update:
    shape: Architecture
    settings: Settings
    data: Encoded  # the new sequences
    rehearsal: Encoded  # sequences like the earlier ones
    earlier: Array  # per token, its count before
    new_tokens: Array
    new_categories: Array

    def apply(
        self, weights: Weights, rng: np.random.Generator, report: Report, callbacks: Callable[..., Sequence[Any]]
    ) -> tuple[Weights, History]:
        """``callbacks`` makes Keras's callbacks, given a function from a trainer's weights to the network's."""
        counts = token_counts(self.data, np.arange(len(self.data)), self.shape.tokens)
        if len(self.new_tokens) or len(self.new_categories):
            weights = self._learn_new_rows(weights, counts, rng)
        return self._learn_outputs(weights, counts, rng, report, callbacks)

    def _learn_new_rows(self, weights: Weights, counts: Array, rng: np.random.Generator) -> Weights:
        """By turns on the new sequences and on the rehearsal, which shows where the new items do not belong."""
        from .supervision import Schedule

        seen = {
            "vocabulary": counts,
            "category_rows": np.bincount(self.data.categories.ravel(), None, self.shape.categories),
        }
        new = {"vocabulary": self.new_tokens, "category_rows": self.new_categories}
        leeways = {}
        for name, source in self.shape.row_sources().items():
            if (
                name in weights
                and not name.startswith("decoder")
                and not (name == "items" and self.settings.freeze_items)
            ):
                leeways[name] = np.zeros(len(weights[name]), np.float32)
                leeways[name][new[source]] = (seen[source] / (seen[source] + _HALF_EVIDENCE))[new[source]]
        fresh, steps, _ = self._batches(self.data, counts, rng)
        rehearsed, _, _ = self._batches(self.rehearsal, counts, rng)
        steps = max(_NEW_STEPS, -(-steps // _ROUNDS))
        rehearsals = max(1, _REHEARSALS * _NEW_STEPS // steps)
        schedule = Schedule(_ROUNDS, (1 + rehearsals) * steps, _NEW_PACE * self.settings.learning_rate)
        shifts = _Shifts(self, weights, leeways, momentum=None)
        shifts.trainer.run(chain.from_iterable(zip(fresh, *[rehearsed] * rehearsals, strict=True)), schedule)
        learnt = shifts.applied(shifts.trainer.read())

        def rarer(share: float) -> Weights:
            bias = learnt["output_item_bias"].copy()
            bias[self.new_tokens] += np.log(share)
            return learnt | {"output_item_bias": bias}

        return self._within(NEW_ITEMS_BUDGET, weights, rarer, power=1)

    def _learn_outputs(
        self, weights: Weights, counts: Array, rng: np.random.Generator, report: Report, callbacks: Callable[..., Any]
    ) -> tuple[Weights, History]:
        """Gradient descent with a step of one over each row's count, as a running mean takes."""
        from .supervision import Schedule

        leeway = (self.earlier + _CURVATURE * counts + _PRIOR_COUNT).astype(np.float32) ** -0.5
        leeway[UNKNOWN] = ((self.earlier + counts == 1).sum() + counts[UNKNOWN] + _PRIOR_COUNT) ** -0.5
        shifts = _Shifts(self, weights, {name: leeway for name in _OUTPUT_TABLES if name in weights}, momentum=0.0)
        batches, steps, events = self._batches(self.data, counts, rng)
        passes = _PASSES if self.settings.epochs == "auto" else int(self.settings.epochs)
        rate = _OLD_PACE * self.settings.learning_rate * events / steps * min(1, _PASSES / passes)
        history = shifts.trainer.run(batches, Schedule(passes, steps, rate), None, report, callbacks(shifts.applied))
        learnt = shifts.trainer.read()
        return self._within(OLD_ITEMS_BUDGET, weights, lambda share: shifts.applied(learnt, share), power=0.5), history

    def _batches(self, data: Encoded, counts: Array, rng: np.random.Generator) -> tuple[Iterator[Batch], int, int]:
        """Endless batches, and the steps and the events of one pass."""
        settings = self.settings
        rows = np.arange(len(data))
        batches = NextEventBatches(data, rows, self.shape.units, settings.negatives, self.earlier + counts, Noise())
        size = batch_size(batches) if settings.batch_size == "auto" else int(settings.batch_size)
        return endless(batches, size, rng), -(-len(batches) // size), batches.steps

    def _within(self, budget: float, before: Weights, scaled: Callable[[float], Weights], power: float) -> Weights:
        """As much of a change as costs the rehearsal no more than the budget, which grows as ``share ** (1/power)``."""
        base, share = Network(self.shape, before).mean_surprise(self.rehearsal), 1.0
        for _ in range(_TRIALS):
            loss = Network(self.shape, scaled(share)).mean_surprise(self.rehearsal) - base
            if loss <= budget:
                break
            share *= 0.9 * (budget / loss) ** power
        return scaled(share)


class _Shifts:
    """A trainer of what is added to some tables. Each row's shift counts times its leeway, and all else is fixed."""

    def __init__(self, update: Update, weights: Weights, leeways: Weights, momentum: float | None) -> None:
        from .training import Trainer, choose_engine  # imports TensorFlow, which takes seconds

        shape, self._names, self._tables = update.shape, list(weights), list(leeways)
        engine = choose_engine(update.settings.engine, shape.units, shape.paper)
        variables, sources = dict(weights), shape.row_sources()
        for name, leeway in leeways.items():
            variables[f"{name}_shift"] = np.zeros_like(weights[name])
            variables[f"{name}_leeway"] = leeway.reshape(-1, *[1] * (weights[name].ndim - 1))
            sources |= {f"{name}_shift": sources[name], f"{name}_leeway": sources[name]}

        def objective(w: Tensors, batch: Tensors) -> Tensor:
            surprise, _ = nas.losses(engine, shape, self.applied(w), batch)
            return surprise / engine.ops.cast(engine.ops.shape(batch["tokens"])[0], "float32")

        frozen = [name for name in variables if not name.endswith("_shift")]
        shapes = {name: array.shape for name, array in variables.items()}
        on_gpu = update.settings.engine == "keras"
        self.trainer = Trainer(shapes, objective, sources, frozen, momentum, engine, on_gpu=on_gpu)
        self.trainer.start(variables)

    def applied(self, w: Tensors, share: float = 1.0) -> Tensors:
        shifted = {name: w[name] + w[f"{name}_shift"] * w[f"{name}_leeway"] * share for name in self._tables}
        return {name: w[name] for name in self._names} | shifted
