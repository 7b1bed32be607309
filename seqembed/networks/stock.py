"""The engine for a GPU or another Keras backend: Keras's own LSTM on padded batches."""

from typing import Any

import keras
import numpy as np
from keras import ops

from ..kernels.lstm import BINS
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


class StockEngine:
    ops: Any = ops

    def __init__(self, units: int, sigmoid_candidate: bool = False) -> None:
        self._lstm = lstm_layer(units, sigmoid_candidate)
        self._lstm.build((None, None, 4 * units))

    def sigmoid(self, x: Tensor) -> Tensor:
        return ops.sigmoid(x)

    def states(self, lstm: Folded, batch: Tensors) -> tuple[Tensor, Tensor, Tensor]:
        """Every hidden state, padded on the right as cuDNN needs; the last hidden state; and the last cell state."""
        positions, mask = grid(batch["lengths"])
        width = lstm.recurrent.shape[1]
        gates = ops.take(lstm.items, batch["tokens"], axis=0)
        if columns := batch["levels"].shape[1]:
            shares = ops.relu(1 - ops.abs(batch["levels"][:, :, None] - np.arange(BINS, dtype=np.float32)))
            gates = gates + ops.matmul(ops.reshape(shares, (-1, columns * BINS)), lstm.numbers)
        gates = ops.take(gates, positions, axis=0) + lstm.context[:, None, :]
        # The input projection is already applied, so the layer's own is the identity.
        weights = [ops.eye(width), ops.convert_to_tensor(lstm.recurrent), ops.zeros(width)]
        first = [lstm.first_hidden, ops.zeros_like(lstm.first_hidden)]
        seeds = [variable.value for variable in self._lstm.non_trainable_variables]
        return tuple(self._lstm.stateless_call(weights, seeds, gates, initial_state=first, mask=mask)[0])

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
