"""What a network's functions need from whatever runs them; and the engine of NumPy and the kernels."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.special

from ..data.arrays import Array, offsets_of
from ..kernels import convolution, next_event
from ..kernels.lstm import Steps
from ..kernels.matmul import product
from ..kernels.recurrence import Recurrence
from . import gru

Tensor = Any
Tensors = dict[str, Tensor]


class Folded(NamedTuple):
    """An LSTM whose input projection has become tables: see `kernels.lstm.Gates`."""

    items: Tensor
    numbers: Tensor
    context: Tensor
    recurrent: Tensor
    first_hidden: Tensor


class Basics(Protocol):
    ops: Any  # numpy or keras.ops

    def sigmoid(self, x: Tensor) -> Tensor: ...

    def relu(self, x: Tensor) -> Tensor: ...

    def dense(self, x: Tensor, kernel: Tensor) -> Tensor:
        """``x @ kernel``, where the kernel may be far larger than the batch."""


class Bodies(Basics, Protocol):
    def final_state(self, lstm: Folded, sigmoid_candidate: bool, batch: Tensors) -> Tensor:
        """(sequences, 4, units): see `kernels.lstm.HIDDEN` and its kin."""

    def convolve(self, items: Tensor, numbers: Tensor, widths: tuple[int, ...], batch: Tensors) -> Tensor:
        """See `kernels.convolution.convolve`."""

    def pools(self, x: Tensor, batch: Tensors) -> tuple[Tensor, Tensor]:
        """The sum and the maximum of each sequence's rows."""


class Engine(Bodies, Protocol):
    def next_event_loss(
        self, lstm: Folded, sigmoid_candidate: bool, output: next_event.Output, batch: Tensors
    ) -> Tensor:
        """The negative log-likelihood of a batch's targets, summed."""

    def run(self, function: Callable[[Tensors, Tensors], Tensor], weights: Tensors, batch: Tensors) -> Array:
        """Call a network function on NumPy arrays."""


def batch_view(weights: Tensors, row_sources: Mapping[str, str], batch: Tensors) -> Tensors:
    """The weights, with only the batch's rows of each table."""
    return {name: array[batch[row_sources[name]]] if name in row_sources else array for name, array in weights.items()}


def packed(tokens: Array, levels: Array, lengths: Array) -> Steps:
    parts = (tokens, np.int32), (levels, np.float32), (offsets_of(lengths)[:-1], np.int64), (lengths, np.int64)
    return Steps(*(np.require(array, kind, ["C", "W"]) for array, kind in parts))


def kernel_loss(lstm: Folded, sigmoid_candidate: bool, output: next_event.Output, batch: Tensors) -> list[Array]:
    """The loss, then its gradient for each of ``lstm`` and ``output``, from one call of the fused kernel."""

    def dense(array: Array) -> Array:
        return np.require(array, None, ["C", "W"])

    loss, gates, first_hidden, layer = next_event.loss_and_gradients(
        Recurrence(lstm.items, lstm.numbers, lstm.recurrent, sigmoid_candidate),
        packed(batch["tokens"], batch["levels"], batch["lengths"]),
        lstm.context,
        lstm.first_hidden,
        next_event.Output(*map(dense, output)),
        next_event.Targets(*(dense(batch[name]) for name in ("targets", "classes", "correction", "keep"))),
    )
    return [np.asarray(loss, np.float32), *gates, first_hidden, *layer]


class _NumpyOps:
    matmul = staticmethod(product)

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)


NUMPY: Any = _NumpyOps()


class NumpyEngine:
    ops: Any = NUMPY

    def sigmoid(self, x: Tensor) -> Tensor:
        return scipy.special.expit(x)

    def relu(self, x: Tensor) -> Tensor:
        return np.maximum(x, 0)

    def dense(self, x: Tensor, kernel: Tensor) -> Tensor:
        return product(x, kernel)

    def next_event_loss(
        self, lstm: Folded, sigmoid_candidate: bool, output: next_event.Output, batch: Tensors
    ) -> Tensor:
        return kernel_loss(lstm, sigmoid_candidate, output, batch)[0]

    def final_state(self, lstm: Folded, sigmoid_candidate: bool, batch: Tensors) -> Tensor:
        steps = packed(batch["tokens"], batch["levels"], batch["lengths"])
        if lstm.recurrent.shape[1] == 3 * len(lstm.recurrent):
            return gru.final_state(steps, lstm.items, lstm.numbers, lstm.context, lstm.recurrent)
        recurrence = Recurrence(lstm.items, lstm.numbers, lstm.recurrent, sigmoid_candidate)
        state = recurrence.start(lstm.first_hidden)
        recurrence.advance(steps, lstm.context, state)
        return recurrence.blocks(state)

    def convolve(self, items: Tensor, numbers: Tensor, widths: tuple[int, ...], batch: Tensors) -> Tensor:
        return convolution.convolve(packed(batch["tokens"], batch["levels"], batch["lengths"]), items, numbers, widths)

    def pools(self, x: Tensor, batch: Tensors) -> tuple[Tensor, Tensor]:
        starts = offsets_of(batch["lengths"])[:-1]
        return np.add.reduceat(x, starts), np.maximum.reduceat(x, starts)

    def run(self, function: Callable[[Tensors, Tensors], Tensor], weights: Tensors, batch: Tensors) -> Array:
        return np.asarray(function(weights, batch))
