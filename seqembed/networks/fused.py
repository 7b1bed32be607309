"""The engine for a CPU: TensorFlow around the Numba kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..data.arrays import Array
from ..data.batches import Batch
from ..kernels.convolution import convolve, table_gradients
from ..kernels.lstm import Steps
from ..kernels.next_event import Output
from ..kernels.recurrence import Recording, Recurrence
from .engine import Folded, Tensor, Tensors, kernel_loss, packed
from .stock import KerasOps

_STEP_INPUTS = ("tokens", "levels", "lengths", "targets", "classes", "correction", "keep")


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

    @tf.custom_gradient
    def call(*weights: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
        def gradients(upstream: Tensor) -> list[Tensor]:
            found = tf.numpy_function(lambda array: list(pending.pop()(array)), [upstream], [tf.float32] * len(weights))
            return [tf.ensure_shape(tensor, like.shape) for tensor, like in zip(found, weights, strict=True)]

        inputs = [batch["tokens"], batch["levels"], batch["lengths"], *weights]
        return tf.ensure_shape(tf.numpy_function(run, inputs, tf.float32), shape), gradients

    return call(*map(keras.ops.convert_to_tensor, weights))


@tf.custom_gradient
def _product(x: Tensor, kernel: Tensor) -> tuple[Tensor, Callable[[Tensor], tuple[Tensor, Tensor]]]:
    """TensorFlow's own gradient transposes the kernel, which for a large one costs more than the product."""
    return x @ kernel, lambda up: (tf.transpose(kernel @ tf.transpose(up)), tf.matmul(x, up, transpose_a=True))


class FusedEngine(KerasOps):
    def dense(self, x: Tensor, kernel: Tensor) -> Tensor:
        return _product(x, kernel)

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

        @tf.custom_gradient
        def loss(*weights: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
            inputs = [*weights, *(batch[name] for name in _STEP_INPUTS)]
            value, *gradients = tf.numpy_function(run, inputs, [tf.float32] * (1 + count))
            for tensor, like in zip([value, *gradients], [np.empty(()), *weights], strict=True):
                tensor.set_shape(like.shape)
            return value, lambda upstream: [upstream * gradient for gradient in gradients]

        return loss(*map(keras.ops.convert_to_tensor, (*lstm, *output)))


def traced_step(
    model: keras.Model, next_batch: Callable[[], Batch], example: Batch, threaded: bool
) -> Callable[[], Tensor]:
    """One update as a graph that fetches its own batch and, unless ``threaded``, runs on the calling thread.

    A step takes a few milliseconds. Keras's data iterator would double that, and so would TensorFlow's thread
    hand-overs around a kernel that has threads of its own.
    """

    def fetch() -> list[Any]:
        batch = next_batch()
        return [batch[name] for name in example]

    def step() -> Tensor:
        batch = dict(zip(example, tf.numpy_function(fetch, [], [a.dtype for a in example.values()]), strict=True))
        for name, tensor in batch.items():
            tensor.set_shape((None, *example[name].shape[1:]))
        with tf.GradientTape() as tape:
            loss = model.call(batch)
        model.optimizer.apply(tape.gradient(loss, [variable.value for variable in model.trainable_variables]))
        return loss

    executor = "" if threaded or tf.config.get_visible_devices("GPU") else "SINGLE_THREADED_EXECUTOR"
    with tf.experimental.function_executor_type(executor):
        graph = tf.function(step, autograph=False).get_concrete_function()

    def run() -> Tensor:
        with tf.experimental.function_executor_type(executor):
            return graph()

    return run


class RowwiseAdam(keras.optimizers.Adam):
    """Adam that leaves alone the rows of a table that a batch did not use."""

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        at = self._get_variable_index(variable)
        mean, spread = self._momentums[at].value, self._velocities[at].value
        step = tf.cast(self.iterations.value + 1, tf.float32)
        power_1, power_2 = self.beta_1**step, self.beta_2**step
        rate = tf.convert_to_tensor(learning_rate, tf.float32)
        if not isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle, m=mean.handle, v=spread.handle, beta1_power=power_1, beta2_power=power_2,
                lr=rate, beta1=self.beta_1, beta2=self.beta_2, epsilon=self.epsilon, grad=gradient,
            )  # fmt: skip
            return
        rows, values = gradient.indices, gradient.values  # each row stands once
        new_mean = self.beta_1 * mean.sparse_read(rows) + (1 - self.beta_1) * values
        new_spread = self.beta_2 * spread.sparse_read(rows) + (1 - self.beta_2) * tf.square(values)
        change = rate * tf.sqrt(1 - power_2) / (1 - power_1) * new_mean / (tf.sqrt(new_spread) + self.epsilon)
        mean.scatter_update(tf.IndexedSlices(new_mean, rows))
        spread.scatter_update(tf.IndexedSlices(new_spread, rows))
        variable.scatter_sub(tf.IndexedSlices(change, rows))


class FusedSGD(keras.optimizers.SGD):
    """SGD whose momentum update is one pass over memory."""

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        if isinstance(gradient, tf.IndexedSlices) or not self.momentum:
            super().update_step(gradient, variable, learning_rate)
            return
        tf.raw_ops.ResourceApplyKerasMomentum(
            var=variable.handle, accum=self.momentums[self._get_variable_index(variable)].value.handle,
            lr=tf.convert_to_tensor(learning_rate, tf.float32), grad=gradient, momentum=self.momentum,
        )  # fmt: skip


def rows_of(variable: Any, rows: Tensor) -> Tensor:
    """Read some rows without copying the table, with a gradient for those rows alone."""
    return tf.gather(variable.value, rows)
