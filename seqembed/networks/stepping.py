"""Updates on TensorFlow. A step takes a few milliseconds, which Keras's own would double."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..data.batches import Batch
from ..kernels.threads import thread_count
from .engine import Tensor


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def traced_steps(
    model: keras.Model, next_batch: Callable[[], Batch], example: Batch, threaded: bool, on_gpu: bool
) -> Callable[[int], list[float]]:
    """A function that makes so many updates, in one graph that fetches its own batches, and gives their losses.

    Unless ``threaded``, each operation stays on one thread: sharing a small one out takes longer than doing it.
    """
    remaining = 0

    def fetch() -> list[Any]:
        nonlocal remaining
        batch, remaining = next_batch(), remaining - 1
        return [np.bool_(remaining), *(batch[name] for name in example)]

    def step(_: Tensor, losses: Tensor) -> tuple[Tensor, Tensor]:
        more, *tensors = tf.numpy_function(fetch, [], [tf.bool, *(array.dtype for array in example.values())])
        batch = dict(zip(example, tensors, strict=True))
        for name, tensor in batch.items():
            tensor.set_shape((None, *example[name].shape[1:]))
        with tf.GradientTape() as tape:
            loss = model.call(batch)
        model.optimizer.apply(tape.gradient(loss, [variable.value for variable in model.trainable_variables]))
        return tf.reshape(more, ()), tf.concat([losses, [loss]], 0)

    def loop(*_: Tensor) -> Tensor:
        shapes = tf.TensorShape([]), tf.TensorShape([None])
        return tf.while_loop(lambda more, _: more, step, (True, tf.zeros(0)), shapes, parallel_iterations=1)[1]

    graph = tf.function(loop, autograph=False) if on_gpu else _on_own_threads(loop, threaded)

    def run(count: int) -> list[float]:
        nonlocal remaining
        remaining = count
        return list(graph().numpy().tolist())

    return run


def _on_own_threads(function: Callable[..., Tensor], threaded: bool) -> Callable[[], Tensor]:
    """Only a dataset can set the threads of its own operations, and leave the rest of the process as it is."""
    options = tf.data.Options()
    options.threading.private_threadpool_size = thread_count()
    options.threading.max_intra_op_parallelism = thread_count() if threaded else 1
    options.autotune.enabled = options.experimental_optimization.apply_default_optimizations = False  # no reading ahead
    calls = tf.data.Dataset.range(1).repeat().map(tf.autograph.experimental.do_not_convert(function))
    return iter(calls.with_options(options)).__next__


class RowwiseAdam(keras.optimizers.Adam):
    """Adam that leaves alone the rows of a table that a batch did not use."""

    def _backend_update_step(self, grads: list[Tensor], trainable_variables: list[Any], learning_rate: Tensor) -> None:
        """All variables at once, so that the numbers that they share are traced once."""
        step = tf.cast(self.iterations.value + 1, tf.float32)
        rate = tf.convert_to_tensor(learning_rate, tf.float32)
        beta_1, beta_2, epsilon = map(tf.constant, (self.beta_1, self.beta_2, self.epsilon))
        power_1, power_2 = beta_1**step, beta_2**step
        unbiased_rate = rate * tf.sqrt(1 - power_2) / (1 - power_1)
        for gradient, weight in zip(grads, trainable_variables, strict=True):
            at = self._get_variable_index(weight)
            variable, mean, spread = weight.value, self._momentums[at].value, self._velocities[at].value
            if not isinstance(gradient, tf.IndexedSlices):
                tf.raw_ops.ResourceApplyAdam(
                    var=variable.handle, m=mean.handle, v=spread.handle, beta1_power=power_1, beta2_power=power_2,
                    lr=rate, beta1=beta_1, beta2=beta_2, epsilon=epsilon, grad=gradient,
                )  # fmt: skip
                continue
            rows, values = gradient.indices, gradient.values  # each row stands once
            new_mean = beta_1 * mean.sparse_read(rows) + (1 - self.beta_1) * values
            new_spread = beta_2 * spread.sparse_read(rows) + (1 - self.beta_2) * tf.square(values)
            mean.scatter_update(tf.IndexedSlices(new_mean, rows))
            spread.scatter_update(tf.IndexedSlices(new_spread, rows))
            variable.scatter_sub(tf.IndexedSlices(unbiased_rate * new_mean / (tf.sqrt(new_spread) + epsilon), rows))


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
