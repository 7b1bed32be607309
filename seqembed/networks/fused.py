"""The engine for a CPU: TensorFlow around the Numba kernels."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..data.batches import Batch
from ..kernels.next_event import Output
from .engine import Folded, Tensor, Tensors, kernel_loss

_STEP_INPUTS = ("tokens", "levels", "lengths", "targets", "classes", "correction", "keep")


class FusedEngine:
    ops: Any = keras.ops

    def sigmoid(self, x: Tensor) -> Tensor:
        return tf.sigmoid(x)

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


def traced_step(model: keras.Model, next_batch: Callable[[], Batch], example: Batch) -> Callable[[], Tensor]:
    """One update as a graph that fetches its own batch and runs on the calling thread.

    A step takes a few milliseconds. Keras's data iterator and TensorFlow's thread hand-overs would double that.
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

    executor = "" if tf.config.get_visible_devices("GPU") else "SINGLE_THREADED_EXECUTOR"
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


def rows_of(variable: Any, rows: Tensor) -> Tensor:
    """Read some rows without copying the table, with a gradient for those rows alone."""
    return tf.gather(variable.value, rows)
