"""The one training loop: Keras's `fit` over named weights, with a step-down schedule and early stopping."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import keras
import numpy as np

from ..data.batches import Batch
from ..progress import Report, silent
from .architecture import Shapes, Weights
from .engine import Engine, Tensor, Tensors
from .stock import StockEngine

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
if ON_TENSORFLOW:
    import tensorflow as tf

    from . import fused

_STEP_DOWN = 0.3
_SHOWN = ("val_loss", "val_auc", "val_r2")


def has_gpu() -> bool:
    return ON_TENSORFLOW and bool(tf.config.get_visible_devices("GPU"))


def choose_engine(name: str, units: int, sigmoid_candidate: bool = False) -> Engine:
    """``"auto"`` is the fused kernel on TensorFlow without a GPU, and Keras's own LSTM anywhere else."""
    if name == "fused" and not ON_TENSORFLOW:
        raise ValueError(f"engine='fused' needs Keras's TensorFlow backend; this is {keras.backend.backend()}.")
    if name == "fused" or (name == "auto" and ON_TENSORFLOW and not has_gpu()):
        return fused.FusedEngine()
    return StockEngine(units, sigmoid_candidate)


@dataclass(frozen=True)
class Schedule:
    """With ``plateaus``, the rate falls whenever the held-out loss stalls, and the last stall ends training."""

    epochs: int
    steps: int  # per epoch
    rate: float
    plateaus: int = 0
    patience: int = 1  # epochs without progress that make a stall
    tolerance: float = 0.003  # relative gain that counts as progress
    anneal: bool = False  # lower the rate over the last third of the epochs


class Trainer(keras.Model):
    """Minimises ``objective(weights, batch)``. One trainer fits many sets of weights, and is traced only once.

    ``row_sources`` names the tables of which the objective sees only the rows that the batch lists.
    The optimiser is Adam or, given a ``momentum``, SGD.
    """

    train_function: Any

    def __init__(
        self,
        shapes: Shapes,
        objective: Callable[[Tensors, Tensors], Tensor],
        row_sources: Mapping[str, str],
        frozen: Sequence[str] = (),
        momentum: float | None = None,
    ) -> None:
        super().__init__(autocast=False, dtype="float32")
        self._objective, self._row_sources = objective, tuple(row_sources.items())
        self._named = {
            name: self.add_weight(shape=shape, initializer="zeros", name=name, trainable=name not in frozen)
            for name, shape in shapes.items()
        }
        self.built = True
        adam, sgd = (
            (fused.RowwiseAdam, fused.FusedSGD) if ON_TENSORFLOW else (keras.optimizers.Adam, keras.optimizers.SGD)
        )
        chosen = adam(beta_2=0.99, epsilon=1e-6) if momentum is None else sgd(momentum=momentum)
        chosen.build(self.trainable_variables)
        self.compile(optimizer=chosen, jit_compile=False, auto_scale_loss=False)

    def call(self, batch: Tensors) -> Tensor:
        sources = dict(self._row_sources)
        take = fused.rows_of if ON_TENSORFLOW else lambda table, rows: keras.ops.take(table, rows, axis=0)
        view = {
            name: take(variable, batch[sources[name]]) if name in sources else keras.ops.convert_to_tensor(variable)
            for name, variable in self._named.items()
        }
        return self._objective(view, batch)

    def compute_loss(self, x: Any = None, y: Any = None, y_pred: Any = None, *_: Any, **__: Any) -> Tensor:
        return y_pred

    def read(self) -> Weights:
        return {name: np.array(keras.ops.convert_to_numpy(variable)) for name, variable in self._named.items()}

    def write(self, weights: Weights) -> None:
        for name, variable in self._named.items():
            variable.assign(weights[name])

    def start(self, weights: Weights) -> None:
        """Begin afresh from these weights."""
        self.write(weights)
        for variable in self.optimizer.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))

    def run(
        self,
        batches: Iterator[Batch],
        schedule: Schedule,
        validate: Callable[[Weights], dict[str, float]] | None = None,
        report: Report = silent,
        callbacks: Sequence[Any] = (),
    ) -> list[dict[str, float]]:
        """Train on endless ``batches`` and return each epoch's figures. ``validate`` gives at least ``val_loss``."""
        self.optimizer.learning_rate = schedule.rate
        supervisor = _Supervisor(schedule, validate, report)
        source: Any = ((batch,) for batch in batches)
        if ON_TENSORFLOW:
            first = next(batches)
            self._batches, source = chain([first], batches), tf.data.Dataset.range(1).repeat()
            if self.train_function is None:
                step = fused.traced_step(self, lambda: next(self._batches), first)
                self.train_function = lambda _: {"loss": float(step())}
        self.fit(
            source,
            epochs=schedule.epochs,
            steps_per_epoch=schedule.steps,
            shuffle=False,
            verbose=0,
            callbacks=[supervisor, *callbacks],
        )
        return supervisor.history


class _Supervisor(keras.callbacks.Callback):
    def __init__(
        self, schedule: Schedule, validate: Callable[[Weights], dict[str, float]] | None, report: Report
    ) -> None:
        super().__init__()
        self._schedule, self._validate, self._report = schedule, validate, report
        self._best: Weights | None = None
        self._lowest, self._waited, self._stalls = math.inf, 0, 0
        self._losses: list[float] = []
        self.history: list[dict[str, float]] = []

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        schedule = self._schedule
        if schedule.anneal:
            self.model.optimizer.learning_rate = schedule.rate * min(1, 3 * (1 - epoch / schedule.epochs)) ** 2

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        self._losses.append(logs["loss"])
        schedule, done = self._schedule, len(self.history)
        figures = self.history[-1].items() if done else ()
        note = "".join(f", {name} {value:.3f}" for name, value in figures if name in _SHOWN)
        share = (batch + 1) / schedule.steps  # of the epoch, while the number of epochs is open
        self._report(share if schedule.plateaus else (done + share) / schedule.epochs, f"epoch {done + 1}{note}")

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        rate = float(keras.ops.convert_to_numpy(self.model.optimizer.learning_rate))
        if ON_TENSORFLOW:  # elsewhere, Keras's own step has kept the mean
            logs["loss"] = float(np.mean(self._losses))
        self._losses = []
        if not math.isfinite(logs["loss"]):
            raise FloatingPointError(
                f"The loss became {logs['loss']} in epoch {epoch + 1}: training diverged. "
                f"Lower learning_rate from {rate:.3g}."
            )
        if self._validate is not None:
            weights = self.model.read()
            logs.update(self._validate(weights))
            if self._schedule.plateaus:
                self._judge(logs["val_loss"], weights, rate)
        self.history.append({"epoch": epoch + 1, **logs, "learning_rate": rate})

    def _judge(self, loss: float, weights: Weights, rate: float) -> None:
        schedule = self._schedule
        self._waited = 0 if loss < self._lowest * (1 - schedule.tolerance) - 1e-3 else self._waited + 1
        if loss < self._lowest:
            self._lowest, self._best = loss, weights
        if self._waited >= schedule.patience:
            self._waited, self._stalls = 0, self._stalls + 1
            self.model.stop_training = self._stalls >= schedule.plateaus
            self.model.optimizer.learning_rate = rate * _STEP_DOWN
            self._restore()

    def on_train_end(self, logs: Any = None) -> None:
        self._restore()

    def _restore(self) -> None:
        if self._best is not None:
            self.model.write(self._best)
