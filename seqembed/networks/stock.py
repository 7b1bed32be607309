"""The engine for a GPU or another Keras backend: Keras's own LSTM on padded batches."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from ..data.arrays import Array
from ..data.scales import BINS
from ..kernels.convolution import taps
from ..kernels.next_event import Output
from .engine import Folded, Tensor, Tensors


@keras.saving.register_keras_serializable("seqembed")
class SigmoidCandidateCell(keras.layers.LSTMCell):
    """The paper's cell. Keras's ``activation`` cannot express it, since it also squashes the cell state."""

    def call(self, inputs: Tensor, states: list[Tensor], training: bool = False) -> tuple[Tensor, list[Tensor]]:
        gates = ops.matmul(inputs, self.kernel) + ops.matmul(states[0], self.recurrent_kernel) + self.bias
        enter, forget, candidate, leave = ops.split(ops.sigmoid(gates), 4, axis=-1)
        cell = forget * states[1] + enter * candidate
        hidden = leave * ops.tanh(cell)
        return hidden, [hidden, cell]


def lstm_layer(units: int, sigmoid_candidate: bool, name: str | None = None) -> keras.Layer:
    options = {"return_sequences": True, "return_state": True, "name": name}
    if sigmoid_candidate:
        return keras.layers.RNN(SigmoidCandidateCell(units), **options)
    return keras.layers.LSTM(units, **options)


def grid(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """For each sequence and time, the position in the flat arrays, and whether there is a step."""
    lengths = ops.cast(lengths, "int32")
    times = ops.arange(ops.max(lengths), dtype="int32")[None, :]
    mask = times < lengths[:, None]
    return ops.where(mask, (ops.cumsum(lengths) - lengths)[:, None] + times, 0), mask


class KerasOps:
    """What both Keras engines do with Keras's own operations."""

    ops: Any = ops

    def sigmoid(self, x: Tensor) -> Tensor:
        return ops.sigmoid(x)

    def relu(self, x: Tensor) -> Tensor:
        return ops.relu(x)

    def dense(self, x: Tensor, kernel: Tensor) -> Tensor:
        return ops.matmul(x, kernel)

    def pools(self, x: Tensor, batch: Tensors) -> tuple[Tensor, Tensor]:
        return ops.segment_sum(x, batch["owners"], sorted=True), ops.segment_max(x, batch["owners"], sorted=True)

    def run(self, function: Callable[[Tensors, Tensors], Tensor], weights: Tensors, batch: Tensors) -> Array:
        return np.asarray(
            ops.convert_to_numpy(function(*keras.tree.map_structure(ops.convert_to_tensor, (weights, batch))))
        )


def _looked_up(items: Tensor, numbers: Tensor, batch: Tensors) -> Tensor:
    """Each step's row of the item table, plus its numbers' interpolated rows."""
    rows = ops.take(items, batch["tokens"], axis=0)
    if columns := batch["levels"].shape[1]:
        shares = ops.relu(1 - ops.abs(batch["levels"][:, :, None] - ops.arange(BINS, dtype="float32")))
        rows = rows + ops.matmul(ops.reshape(shares, (-1, columns * BINS)), numbers)
    return rows


class StockEngine(KerasOps):
    def __init__(self, units: int, sigmoid_candidate: bool = False, gru: bool = False) -> None:
        self._gru = gru
        self._layer = (
            keras.layers.GRU(units, return_sequences=True, return_state=True)
            if gru
            else lstm_layer(units, sigmoid_candidate)
        )
        self._layer.build((None, None, (3 if gru else 4) * units))

    def final_state(self, lstm: Folded, sigmoid_candidate: bool, batch: Tensors) -> Tensor:
        """The cell's block is left at zero: no head reads it."""
        states, mask = self.states(lstm, batch)[0], grid(batch["lengths"])[1][:, :, None]
        ends = ops.cast(batch["lengths"], "int32")[:, None, None] - 1
        last = ops.sum(
            ops.where(ops.arange(ops.shape(states)[1], dtype="int32")[None, :, None] == ends, states, 0.0), 1
        )
        pools = ops.sum(ops.where(mask, states, 0.0), 1), ops.max(ops.where(mask, states, -1.0), 1)
        return ops.stack([last, ops.zeros_like(last), *pools], 1)

    def convolve(self, items: Tensor, numbers: Tensor, widths: tuple[int, ...], batch: Tensors) -> Tensor:
        blocks = ops.split(_looked_up(items, numbers, batch), sum(widths), axis=1)
        steps = ops.arange(ops.shape(batch["tokens"])[0], dtype="int32")
        branches: list[Tensor] = [0] * len(widths)
        for (branch, lag), block in zip(taps(widths).tolist(), blocks, strict=True):
            sources = ops.maximum(steps - lag, 0)
            inside = ops.logical_and(steps >= lag, ops.take(batch["owners"], sources) == batch["owners"])
            branches[branch] += ops.where(inside[:, None], ops.take(block, sources, axis=0), 0.0)
        return ops.concatenate(branches, axis=1)

    def states(self, lstm: Folded, batch: Tensors, mask: Tensor = None) -> tuple[Tensor, Tensor, Tensor]:
        """Every hidden state, padded on the right; and, if there is a ``mask``, the last hidden and cell states.

        Padding cannot reach the steps before it, so training gives no mask, with which some backends lose cuDNN.
        """
        positions = grid(batch["lengths"])[0]
        width = lstm.recurrent.shape[1]
        gates = ops.take(_looked_up(lstm.items, lstm.numbers, batch), positions, axis=0) + lstm.context[:, None, :]
        # The input projection is already applied, so the layer's own is the identity.
        weights = [ops.eye(width), ops.convert_to_tensor(lstm.recurrent), ops.zeros((2, width) if self._gru else width)]
        first = [lstm.first_hidden] if self._gru else [lstm.first_hidden, ops.zeros_like(lstm.first_hidden)]
        seeds = [variable.value for variable in self._layer.non_trainable_variables]
        states, *last = self._layer.stateless_call(weights, seeds, gates, initial_state=first, mask=mask)[0]
        return states, last[0], last[-1]

    def next_event_loss(self, lstm: Folded, sigmoid_candidate: bool, output: Output, batch: Tensors) -> Tensor:
        hidden = self.states(lstm, batch)[0] * batch["keep"][:, None, :]
        real = ops.nonzero(ops.reshape(grid(batch["lengths"])[1], (-1,)))[0]
        hidden = ops.take(ops.reshape(hidden, (-1, hidden.shape[-1])), real, axis=0)
        targets, count = batch["targets"], ops.shape(batch["correction"])[0]
        right = ops.sum(hidden * ops.take(output.items, targets, axis=0), axis=1) + ops.take(output.item_bias, targets)
        rivals = (
            ops.matmul(hidden, ops.transpose(output.items[:count])) + output.item_bias[:count] + batch["correction"]
        )
        rivals = ops.where(ops.arange(count, dtype="int32")[None, :] == targets[:, None], -1e30, rivals)
        loss = ops.sum(ops.logsumexp(ops.concatenate([right[:, None], rivals], axis=1), axis=1) - right)
        if columns := batch["classes"].shape[1]:
            logits = ops.matmul(hidden, output.numbers) + ops.take(output.number_bias, targets, axis=0)
            logs = ops.log_softmax(ops.reshape(logits, (-1, columns, BINS)))
            picked = ops.take_along_axis(logs, batch["classes"][:, :, None], axis=2)[:, :, 0]
            loss = loss - ops.sum(ops.where(batch["classes"] > 0, picked, 0.0))
        return loss
