"""What watches over a training run: its schedule, early stopping, checkpoints and Ctrl-C."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from typing import Any

import keras
import numpy as np

from ..progress import Report
from . import checkpoints
from .architecture import Weights

_STEP_DOWN = 0.3
_SHOWN = ("val_loss", "val_auc", "val_r2")
halt: ContextVar[threading.Event | None] = ContextVar("halt", default=None)  # Ctrl-C, for a run on another thread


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
    rates: Sequence[float] = ()  # or set it for each epoch


@dataclass
class Position:
    """How far a run has come."""

    history: list[dict[str, float]] = field(default_factory=list)  # per finished epoch
    losses: list[float] = field(default_factory=list)  # per step of the current epoch
    lowest: float = math.inf  # held-out loss
    waited: int = 0
    stalls: int = 0
    finished: bool = False


class Supervisor(keras.callbacks.Callback):
    """``mid_epoch`` says whether the trainer can take up a run between two steps of an epoch."""

    def __init__(
        self,
        trainer: Any,
        schedule: Schedule,
        validate: Callable[[Weights], dict[str, float]] | None,
        report: Report,
        mid_epoch: bool,
    ) -> None:
        super().__init__()
        self._trainer, self._schedule, self._validate, self._report = trainer, schedule, validate, report
        self._mid_epoch, self._interrupted = mid_epoch, False
        self._best: Weights | None = None
        self.step = 0  # of the epoch
        self.position, self._checkpoints = Position(), checkpoints.current.get()
        if self._checkpoints is not None and (saved := self._checkpoints.next_run()) is not None:
            self.position, arrays = Position(**saved[0]), iter(saved[1])
            for variable in self._variables():
                variable.assign(next(arrays))
            self._best = dict(zip(trainer.read(), arrays, strict=False)) or None

    @contextmanager
    def taking_interrupts(self) -> Iterator[None]:
        """Ctrl-C waits for the steps under way, where a checkpoint can be saved. A second one does not wait."""

        def note(*_: Any) -> None:
            self._interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        is_main = threading.current_thread() is threading.main_thread()
        if is_ours := is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            if is_ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._interrupted:
            raise KeyboardInterrupt

    def _variables(self) -> list[Any]:
        return [*self._trainer.trainable_variables, *self._trainer.optimizer.variables]

    def _save(self) -> None:
        if self._checkpoints is not None:
            arrays = list(map(keras.ops.convert_to_numpy, self._variables()))
            self._checkpoints.save(asdict(self.position), [*arrays, *(self._best or {}).values()])

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        schedule = self._schedule
        if schedule.rates:
            self.model.optimizer.learning_rate = schedule.rates[epoch]
        elif schedule.anneal:
            self.model.optimizer.learning_rate = schedule.rate * min(1, 3 * (1 - epoch / schedule.epochs)) ** 2

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.step = batch
        if (halted := halt.get()) is not None and halted.is_set():
            self._interrupted = True
        is_due = self._interrupted or (self._checkpoints is not None and self._checkpoints.is_due)
        if is_due and (self._mid_epoch or not batch):
            self._save()
        if self._interrupted:
            raise KeyboardInterrupt

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        schedule, position = self._schedule, self.position
        if not math.isfinite(logs["loss"]):
            raise FloatingPointError(
                f"The loss became {logs['loss']} in step {batch + 1} of epoch {len(position.history) + 1}: training "
                f"diverged. Lower learning_rate from {self._rate:.3g}."
            )
        position.losses[batch : batch + 1] = [float(logs["loss"])]
        done = len(position.history)
        figures = position.history[-1].items() if done else ()
        note = "".join(f", {name} {value:.3f}" for name, value in figures if name in _SHOWN)
        share = (batch + 1) / schedule.steps  # of the epoch, while the number of epochs is open
        self._report(share if schedule.plateaus else (done + share) / schedule.epochs, f"epoch {done + 1}{note}")

    @property
    def _rate(self) -> float:
        return float(keras.ops.convert_to_numpy(self.model.optimizer.learning_rate))

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        rate, weights = self._rate, self.model.read()
        if self._mid_epoch:  # elsewhere, Keras's own step has kept the mean
            logs["loss"] = float(np.mean(self.position.losses))
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise FloatingPointError(f"Training diverged in epoch {epoch + 1}. Lower learning_rate from {rate:.3g}.")
        if self._validate is not None:
            logs.update(self._validate(weights))
            if self._schedule.plateaus:
                self._judge(logs["val_loss"], weights, rate)
        self.position.history.append({"epoch": epoch + 1, **logs, "learning_rate": rate})
        self.position.losses = []

    def _judge(self, loss: float, weights: Weights, rate: float) -> None:
        schedule, position = self._schedule, self.position
        position.waited = 0 if loss < position.lowest * (1 - schedule.tolerance) - 1e-3 else position.waited + 1
        if loss < position.lowest:
            position.lowest, self._best = loss, weights
        if position.waited >= schedule.patience:
            position.waited, position.stalls = 0, position.stalls + 1
            self.model.stop_training = position.stalls >= schedule.plateaus
            self.model.optimizer.learning_rate = rate * _STEP_DOWN
            self._restore()

    def on_train_end(self, logs: Any = None) -> None:
        self._restore()
        self.position.finished, self._best = True, None
        self._save()

    def _restore(self) -> None:
        if self._best is not None:
            self.model.write(self._best)
