"""Fit a head to labels, and run it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from ..data.arrays import Array, offsets_of, spans
from ..data.batches import Batch, dropout_mask, shuffled, whole_sequences
from ..data.encoded import Encoded
from ..kernels.threads import in_parallel
from ..progress import Report
from . import heads
from .architecture import Weights
from .engine import NumpyEngine, Tensor, Tensors, batch_view
from .heads import Head

_SMOOTH = 0.01  # the width of the round tip of the absolute error
_MAX_EPOCHS, _MIN_STEPS = 60, 15
_MOST_ROWS, _MOST_STEPS_AT_ONCE = 256, 250_000  # of a batch


@dataclass(frozen=True)
class Examples:
    data: Encoded
    targets: Array  # a one-hot row per class label, or one column of standardised numbers
    weights: Array
    absolute: bool = False  # numbers are judged by their absolute error, and not by its square

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: Array) -> "Examples":
        return replace(self, data=self.data.take(rows), targets=self.targets[rows], weights=self.weights[rows])

    def followed_by(self, other: "Examples") -> "Examples":
        targets, weights = np.vstack([self.targets, other.targets]), np.append(self.weights, other.weights)
        return replace(self, data=self.data.followed_by(other.data), targets=targets, weights=weights)

    def loss(self, outputs: Array) -> float:
        """Mean log-loss, or mean squared or absolute error."""
        if outputs.shape[1] > 1:
            rows = -self.targets * log_softmax(outputs, axis=1)
        else:
            rows = np.hypot(outputs - self.targets, _SMOOTH) if self.absolute else (outputs - self.targets) ** 2
        return float(np.average(rows.sum(axis=1), weights=self.weights))

    def gradients(self, outputs: Array) -> Array:
        """Of each row's loss."""
        if outputs.shape[1] > 1:
            return np.asarray(softmax(outputs, axis=1) - self.targets)
        errors = outputs - self.targets
        return np.asarray(errors / np.hypot(errors, _SMOOTH) if self.absolute else 2 * errors)


def _inputs(head: Head, data: Encoded, rows: Array) -> Batch:
    return whole_sequences(data, rows, *head.window, len(head.directions) == 2)


def predict(head: Head, weights: Weights, data: Encoded, last: bool = True) -> Array:
    """The head's outputs, a row per sequence; or without the ``last`` layer, its input."""
    engine = NumpyEngine()
    result = np.empty((len(data), head.outputs if last else head.widths[-1]), np.float32)
    order = np.argsort(data.lengths, kind="stable")

    def work(span: slice) -> None:
        batch = _inputs(head, data, order[span])
        view = batch_view(weights, head.row_sources(), batch)
        result[order[span]] = heads.outputs(engine, head, view, batch, last)

    in_parallel(work, spans(offsets_of(data.lengths[order]), 1 << 15, 512)[::-1])
    return result


def is_small(head: Head, data: Encoded) -> bool:
    """Whether several such fits may take memory at once. A batch keeps every step of its sequences."""
    from .lanes import fit_together

    longest_batch = np.sort(data.lengths)[-_MOST_ROWS:].sum()
    return not head.blog and longest_batch <= _MOST_STEPS_AT_ONCE and fit_together(len(data.tokens), head.base.tokens)


class FineTuner:
    """Fits heads of one shape."""

    def __init__(self, head: Head, frozen: Sequence[str], engine_name: str, pace: float, absolute: bool) -> None:
        import keras

        from .stock import StockEngine
        from .training import Trainer, choose_engine

        self._head = head
        base = head.base
        engine = choose_engine(engine_name, base.units, base.paper)
        if head.body == "bigru":
            engine = StockEngine(base.units, gru=True)

        def objective(w: Tensors, batch: Tensors) -> Tensor:
            ops, outputs = keras.ops, heads.outputs(engine, head, w, batch)
            if head.outputs == 1:
                errors = (outputs - batch["targets"])[:, 0]
                return ops.mean(batch["weights"] * (ops.abs(errors) if absolute else ops.square(errors)))
            return -ops.mean(batch["weights"] * ops.sum(batch["targets"] * ops.log_softmax(outputs), axis=1))

        self._uses_sgd = head.blog and head.body == "textcnn"
        momentum = 0.8 if self._uses_sgd else None
        self._trainer = Trainer(
            head.shapes(), objective, head.row_sources(), frozen, momentum, engine, pace, on_gpu=engine_name == "keras"
        )

    def fit(
        self,
        weights: Weights,
        train: Examples,
        held_out: Examples,
        rng: np.random.Generator,
        options: dict[str, Any],
        metrics: Callable[[Examples, Array], dict[str, float]],
        report: Report,
        callbacks: Sequence[Any] = (),
    ) -> tuple[Weights, list[dict[str, float]]]:
        """``options`` holds ``epochs``, ``batch_size`` and ``learning_rate``, each of which may be "auto"."""
        from .supervision import Schedule

        head = self._head
        size, rate = self._batch_size(train, options), options["learning_rate"]
        if rate == "auto":
            rate = 0.01 if self._uses_sgd else 0.001 if head.blog else 0.005
        steps = -(-len(train) // size)
        if options["epochs"] == "auto":
            patience = 3 if head.blog else 2
            schedule = Schedule(
                _MAX_EPOCHS, max(steps, _MIN_STEPS), rate, plateaus=2, patience=patience, tolerance=0.002
            )
        else:
            schedule = Schedule(options["epochs"], steps, rate)

        def validate(weights: Weights) -> dict[str, float]:
            outputs = predict(head, weights, held_out.data)
            figures = {"loss": held_out.loss(outputs), **metrics(held_out, outputs)}
            return {f"val_{name}": value for name, value in figures.items()}

        self._trainer.start(weights)
        history = self._trainer.run(self._batches(train, size, rng), schedule, validate, report, callbacks)
        return self._trainer.read(), history

    def refit(
        self,
        weights: Weights,
        examples: Examples,
        history: list[dict[str, float]],
        rng: np.random.Generator,
        options: dict[str, Any],
        report: Report,
    ) -> Weights:
        """Train on all ``examples`` through the epochs of an earlier fit's ``history`` that led to its weights."""
        from .supervision import Schedule

        rates = np.array([epoch["learning_rate"] for epoch in history])
        size = self._batch_size(examples, options)
        steps = -(-len(examples) // size)
        if options["epochs"] == "auto":
            losses = np.array([epoch["val_loss"] for epoch in history])
            gains = np.flatnonzero(losses == np.minimum.accumulate(losses))
            following = gains[np.searchsorted(gains, np.arange(gains[-1] + 1))]
            undone = rates[: len(following)] > rates[following]  # the best weights came back, and the rate fell
            rates, steps = rates[: len(following)][~undone], max(steps, _MIN_STEPS)
        self._trainer.start(weights)
        schedule = Schedule(len(rates), steps, float(rates[0]), rates=rates.tolist())
        self._trainer.run(self._batches(examples, size, rng), schedule, report=report)
        return self._trainer.read()

    def _batch_size(self, train: Examples, options: dict[str, Any]) -> int:
        if options["batch_size"] != "auto":
            return int(options["batch_size"])
        return 64 if self._head.blog else int(np.clip(len(train) / 40, 32, _MOST_ROWS))

    def _batches(self, train: Examples, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        head = self._head
        while True:
            for rows in shuffled(len(train), size, rng):
                batch = _inputs(head, train.data, rows) | {
                    "targets": train.targets[rows],
                    "weights": train.weights[rows],
                }
                for at, (width, rate) in enumerate(zip(head.widths, head.dropouts, strict=True)):
                    batch[f"keep{at}"] = dropout_mask((len(rows), width), rate, rng)
                yield batch
