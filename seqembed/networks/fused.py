"""The engine for a CPU: TensorFlow around the Numba kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager.record import record_operation, stop_recording

from ..data.arrays import Array
from ..kernels.convolution import convolve, table_gradients
from ..kernels.lstm import Steps
from ..kernels.next_event import Output
from ..kernels.recurrence import Recording, Recurrence
from ..kernels.threads import limited, thread_count
from .engine import Folded, Tensor, Tensors, kernel_loss, packed
from .stock import KerasOps

_STEP_INPUTS = ("tokens", "levels", "lengths", "targets", "classes", "correction", "keep")


def _in_python(function: Callable[..., Any], inputs: list[Tensor], types: Any) -> Any:
    """TensorFlow calls it on a thread of its own, which is to use as many threads as the one that traces it."""
    count = thread_count()

    def call(*arrays: Array) -> Any:
        with limited(count):
            return function(*arrays)

    return tf.numpy_function(call, inputs, types)


def _differentiable(compute: Callable[..., tuple[Tensor, Callable[[Tensor], Any]]], *inputs: Tensor) -> Tensor:
    """``compute`` gives a result and its gradient function. `tf.custom_gradient` would keep each graph for good."""
    tensors = list(map(tf.convert_to_tensor, inputs))
    with stop_recording():
        result, gradients = compute(*tensors)
    record_operation("Kernel", [result], tensors, gradients)
    return result


def _with_gradient(
    forward: Callable[..., tuple[Array, Callable[[Array], Sequence[Array]]]],
    weights: Sequence[Tensor],
    batch: Tensors,
    shape: tuple[int | None, ...],
) -> Tensor:
    """``forward(steps, *weights)`` gives a result, and a function from its gradient to those of the weights."""
    pending: list[Callable[[Array], Sequence[Array]]] = []  # a trainer's steps run one at a time

    def run(tokens: Array, levels: Array, lengths: Array, *arrays: Array) -> Array:
        result, backward = forward(packed(tokens, levels, lengths), *arrays)
        pending[:] = [backward]
        return result

    def call(*weights: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
        def gradients(upstream: Tensor) -> list[Tensor]:
            found = _in_python(lambda array: list(pending.pop()(array)), [upstream], [tf.float32] * len(weights))
            return [tf.ensure_shape(tensor, like.shape) for tensor, like in zip(found, weights, strict=True)]

        inputs = [batch["tokens"], batch["levels"], batch["lengths"], *weights]
        return tf.ensure_shape(_in_python(run, inputs, tf.float32), shape), gradients

    return _differentiable(call, *weights)


def _product(x: Tensor, kernel: Tensor) -> tuple[Tensor, Callable[[Tensor], tuple[Tensor, Tensor]]]:
    """TensorFlow's own gradient transposes the kernel, which for a large one costs more than the product."""
    return x @ kernel, lambda up: (tf.transpose(kernel @ tf.transpose(up)), tf.matmul(x, up, transpose_a=True))


class FusedEngine(KerasOps):
    def dense(self, x: Tensor, kernel: Tensor) -> Tensor:
        return _differentiable(_product, x, kernel)

    def final_state(self, lstm: Folded, sigmoid_candidate: bool, batch: Tensors) -> Tensor:
        def forward(steps: Steps, *arrays: Array) -> tuple[Array, Callable[[Array], Sequence[Array]]]:
            items, numbers, context, recurrent, first_hidden = arrays
            recurrence = Recurrence(items, numbers, recurrent, sigmoid_candidate)
            recording = Recording(recurrence, steps, context, first_hidden)
            return recurrence.blocks(recording.state), recording.gradients

        return _with_gradient(forward, lstm, batch, (None, 4, lstm.recurrent.shape[0]))

    def convolve(self, items: Tensor, numbers: Tensor, widths: tuple[int, ...], batch: Tensors) -> Tensor:
        def forward(steps: Steps, items: Array, numbers: Array) -> tuple[Array, Callable[[Array], Sequence[Array]]]:
            return convolve(steps, items, numbers, widths), lambda d_out: table_gradients(
                steps, len(items), d_out, widths
            )

        return _with_gradient(forward, [items, numbers], batch, (None, items.shape[1] // sum(widths) * len(widths)))

    def next_event_loss(self, lstm: Folded, sigmoid_candidate: bool, output: Output, batch: Tensors) -> Tensor:
        """One kernel call gives the loss and all gradients, which the backward pass then only scales."""
        split, count = len(lstm), len(lstm) + len(output)

        def run(*arrays: Any) -> list[Any]:
            inputs = dict(zip(_STEP_INPUTS, arrays[count:], strict=True))
            return kernel_loss(Folded(*arrays[:split]), sigmoid_candidate, Output(*arrays[split:count]), inputs)

        def loss(*weights: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
            inputs = [*weights, *(batch[name] for name in _STEP_INPUTS)]
            value, *gradients = _in_python(run, inputs, [tf.float32] * (1 + count))
            for tensor, like in zip([value, *gradients], [np.empty(()), *weights], strict=True):
                tensor.set_shape(like.shape)
            return value, lambda upstream: [upstream * gradient for gradient in gradients]

        return _differentiable(loss, *lstm, *output)
