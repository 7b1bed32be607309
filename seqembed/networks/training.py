"""The one training loop: Keras's `fit` over named weights, on the fastest path that the backend has."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any

import keras
import numpy as np

from ..data.batches import Batch
from ..kernels.threads import thread_count
from ..progress import Report, silent
from .architecture import PACED, Shapes, Weights
from .engine import Engine, Tensor, Tensors
from .stock import StockEngine
from .supervision import Schedule, Supervisor

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
if ON_TENSORFLOW:
    import tensorflow as tf

    from . import fused, stepping

_STEPS_AT_ONCE = 16
_LARGE = 1_000_000  # weights in one matrix, whose products repay threads
_FIRST_PROCESS: list[int] = []  # the one in which TensorFlow first ran


def has_gpu() -> bool:
    return ON_TENSORFLOW and stepping.has_gpu()


def choose_engine(name: str, units: int, sigmoid_candidate: bool = False) -> Engine:
    """``"auto"`` is the fused kernel on TensorFlow, and Keras's own LSTM on any other backend."""
    refuse_forked()
    if name == "fused" and not ON_TENSORFLOW:
        raise ValueError(f"engine='fused' needs Keras's TensorFlow backend; this is {keras.backend.backend()}.")
    if name != "keras" and ON_TENSORFLOW:
        return fused.FusedEngine()
    return StockEngine(units, sigmoid_candidate)


def refuse_forked() -> None:
    """TensorFlow's threads do not survive a fork, and the child would wait for them for ever."""
    _FIRST_PROCESS[:] = _FIRST_PROCESS or [os.getpid()]
    if [os.getpid()] != _FIRST_PROCESS:
        raise RuntimeError(
            "This process was forked from one that has run TensorFlow, and cannot train. Start it with "
            "multiprocessing.get_context('spawn'), or use joblib. Fitted models do work here."
        )


class Trainer(keras.Model):
    """Minimises ``objective(weights, batch)``. One trainer fits many sets of weights, and is traced only once.

    ``row_sources`` names the tables of which the objective sees only the rows that the batch lists.
    The optimiser is Adam or, given a ``momentum``, SGD. ``engine`` is the one that the objective runs on.
    ``pace`` multiplies Adam's rate for the `PACED` weights. On TensorFlow it stays on the CPU, unless ``on_gpu``.
    """

    train_function: Any
    _batches: Iterator[Batch]

    def __init__(
        self,
        shapes: Shapes,
        objective: Callable[[Tensors, Tensors], Tensor],
        row_sources: Mapping[str, str],
        frozen: Sequence[str] = (),
        momentum: float | None = None,
        engine: Engine | None = None,
        pace: float = 1,
        on_gpu: bool = False,
    ) -> None:
        refuse_forked()
        super().__init__(autocast=False, dtype="float32")
        self._objective, self._row_sources = objective, tuple(row_sources.items())
        self._pace = pace if momentum is None else 1
        sizes = [math.prod(shape) for name, shape in shapes.items() if name not in row_sources]
        self._threaded = isinstance(engine, StockEngine) or max(sizes) >= _LARGE
        self._on_gpu, self._traced_for = on_gpu and has_gpu(), ""
        with self._placed():
            self._named = {
                name: self.add_weight(shape=shape, initializer="zeros", name=name, trainable=name not in frozen)
                for name, shape in shapes.items()
            }
        self.built = True
        adam, sgd = (
            (stepping.RowwiseAdam, stepping.FusedSGD)
            if ON_TENSORFLOW
            else (keras.optimizers.Adam, keras.optimizers.SGD)
        )
        with self._placed():
            chosen = adam(beta_2=0.99, epsilon=1e-6) if momentum is None else sgd(momentum=momentum)
            chosen.build(self.trainable_variables)
        self.compile(optimizer=chosen, jit_compile=False, auto_scale_loss=False)

    def _placed(self) -> AbstractContextManager[Any]:
        return tf.device("CPU") if ON_TENSORFLOW and not self._on_gpu else nullcontext()

    def call(self, batch: Tensors) -> Tensor:
        sources = dict(self._row_sources)
        take = stepping.rows_of if ON_TENSORFLOW else lambda table, rows: keras.ops.take(table, rows, axis=0)
        view = {
            name: take(variable, batch[sources[name]]) if name in sources else keras.ops.convert_to_tensor(variable)
            for name, variable in self._named.items()
        }
        return self._objective(self._paced(view), batch)

    def _paced(self, variables: Tensors, power: int = 1) -> Tensors:
        """A slower weight is its variable times its pace."""
        slower = [name for name in PACED if name in variables and self._pace != 1]
        return variables | {name: variables[name] * self._pace**power for name in slower}

    def compute_loss(self, x: Any = None, y: Any = None, y_pred: Any = None, *_: Any, **__: Any) -> Tensor:
        return y_pred

    def read(self) -> Weights:
        return self._paced(
            {name: np.array(keras.ops.convert_to_numpy(self._named[name])[:rows]) for name, rows in self._rows}
        )

    def write(self, weights: Weights) -> None:
        """A table may have fewer rows than there is room for, and `read` then gives as many."""
        weights = self._paced(weights, -1)
        self._rows = tuple((name, len(weights[name])) for name in self._named)
        for name, variable in self._named.items():
            spare = np.zeros((variable.shape[0] - len(weights[name]), *variable.shape[1:]), np.float32)
            variable.assign(np.concatenate([weights[name], spare]) if len(spare) else weights[name])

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
        refuse_forked()
        self.optimizer.learning_rate = schedule.rate
        supervisor = Supervisor(self, schedule, validate, report, mid_epoch=ON_TENSORFLOW)
        position = supervisor.position
        deque(islice(batches, len(position.history) * schedule.steps + len(position.losses)), 0)  # after a checkpoint
        if position.finished:
            return position.history
        source: Any = ((batch,) for batch in batches)
        if ON_TENSORFLOW:
            source = tf.data.Dataset.range(1).repeat()
            self._take_steps(batches, supervisor, schedule.steps, 1 if callbacks else _STEPS_AT_ONCE)
        with supervisor.taking_interrupts(), self._placed():
            self.fit(
                source,
                epochs=schedule.epochs,
                initial_epoch=len(position.history),
                steps_per_epoch=schedule.steps,
                shuffle=False,
                verbose=0,
                callbacks=[supervisor, *callbacks],
            )
        self._batches, self.train_function = iter(()), None  # let go of the data
        return position.history

    def _take_steps(self, batches: Iterator[Batch], supervisor: Supervisor, per_epoch: int, at_once: int) -> None:
        """Give `fit` a step that works ahead, or after a checkpoint only recalls its loss."""
        self._batches = batches

        def step(_: Any) -> dict[str, float]:
            losses = supervisor.position.losses
            if len(losses) <= supervisor.step:
                losses += self._traced()(min(at_once, per_epoch - len(losses)))
            return {"loss": losses[supervisor.step]}

        self.train_function = step

    def _traced(self) -> Callable[[int], list[float]]:
        """The steps for batches of the next one's form.

        Only when a step is due: a batch that was drawn and not used would change every later random number.
        """
        first = next(self._batches)
        self._waiting = iter([first])
        form = repr([thread_count(), *((name, array.dtype, array.shape[1:]) for name, array in first.items())])
        if form != self._traced_for:
            self._steps = stepping.traced_steps(self, self._next_batch, first, self._threaded, self._on_gpu)
            self._traced_for = form
        return self._steps

    def _next_batch(self) -> Batch:
        return next(self._waiting, None) or next(self._batches)
