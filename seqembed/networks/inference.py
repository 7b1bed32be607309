"""A trained NAS network in NumPy and the kernels. It needs no TensorFlow, and threads may share it."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from ..data.arrays import Array, spans
from ..data.encoded import Encoded
from ..kernels.lstm import BINS, CELL, HIDDEN, SUM
from ..kernels.recurrence import NO_OUTPUTS, Recurrence
from . import nas
from .architecture import Architecture, Weights
from .engine import packed

POOLINGS = ("mean+last", "mean", "cell")


class Network:
    def __init__(self, shape: Architecture, weights: Weights) -> None:
        self.shape, self.weights = shape, weights
        self._recurrence = Recurrence(
            *nas.input_tables(np, shape, weights, "lstm"), weights["lstm_recurrent"], shape.paper
        )
        self.output = nas.output_layer(np, shape, weights)

    def code(self, data: Encoded) -> Array | None:
        """The attribute autoencoder's code."""
        if not self.shape.has_attributes:
            return None
        inputs = {"categories": data.categories, "trust": data.trust, "quantities": data.quantities}
        return np.asarray(nas.attribute_code(np, self.shape, self.weights, inputs))

    def _advance(self, data: Encoded, attributes: bool, outputs: Array = NO_OUTPUTS) -> Array:
        lengths = data.lengths
        code = self.code(data) if attributes else None
        context, first_hidden = nas.conditioning(np, self.shape, self.weights, code, lengths)
        state = self._recurrence.start(first_hidden)
        self._recurrence.advance(packed(data.tokens, data.levels, lengths), context, state, outputs)
        return self._recurrence.blocks(state)

    def vectors(self, data: Encoded, pooling: str) -> Array:
        result = np.empty((len(data), self.shape.units), np.float32)
        for rows in spans(data.offsets, 1 << 22, 8192):
            part, copies = data.take(rows).distinct()
            state = self._advance(part, True)
            pooled = state[:, CELL] if pooling == "cell" else state[:, SUM] / part.lengths[:, None].astype(np.float32)
            result[rows] = (pooled + state[:, HIDDEN] if pooling == "mean+last" else pooled)[copies]
        return result

    def last_hidden(self, data: Encoded) -> Array:
        return self._advance(data, True)[:, HIDDEN]

    def hidden_states(self, data: Encoded, attributes: bool = True) -> Array:
        """A row per step."""
        outputs = np.empty((data.offsets[-1], self._recurrence.wide), np.float32)
        self._advance(data, attributes, outputs)
        return outputs[:, : self.shape.units]

    def item_log_probabilities(self, hidden: Array, first: int = 0) -> Iterator[tuple[slice, Array]]:
        """The exact distribution of the next token after each hidden state, a block of rows at a time.

        Tokens before ``first`` are ruled out, and have no column.
        """
        block = max(16, (1 << 19) // self.shape.tokens)
        for start in range(0, len(hidden), block):
            rows = slice(start, min(start + block, len(hidden)))
            logits = hidden[rows] @ self.output.items[first:].T
            logits += self.output.item_bias[first:]
            logits -= logits.max(axis=1, keepdims=True)
            logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
            yield rows, logits

    def token_surprise(self, data: Encoded, hidden: Array) -> Array:
        """Per step, the negative log-probability of the token that follows."""
        result = np.empty(len(hidden), np.float32)
        for steps, logs in self.item_log_probabilities(hidden):
            result[steps] = -logs[np.arange(len(logs)), data.tokens[1:][steps]]
        return result

    def mean_surprise(self, data: Encoded) -> float:
        parts = (data.take(rows) for rows in spans(data.offsets, 1 << 17, 1 << 14))
        total = sum(self.token_surprise(part, self.hidden_states(part)).sum(dtype=np.float64) for part in parts)
        return float(total / data.offsets[-1])

    def number_probabilities(self, hidden: Array, next_tokens: Array) -> Array:
        """(steps, numeric columns, BINS): the distribution of each number's nearest knot, given the next token."""
        logits = hidden @ self.output.numbers + self.output.number_bias[next_tokens]
        return np.asarray(softmax(logits.reshape(len(hidden), self.shape.numbers, BINS), axis=2))

    def number_surprise(self, data: Encoded, hidden: Array) -> tuple[Array, Array]:
        """Per step and numeric column, minus the logs of the next number's probability and of its two-sided tail."""
        chances = self.number_probabilities(hidden, data.tokens[1:])
        classes = np.rint(data.levels[1:]).astype(int)[:, :, None]
        own = np.take_along_axis(chances, classes, axis=2)[:, :, 0] + 1e-20
        below, above = ((chances * side(np.arange(BINS), classes)).sum(axis=2) for side in (np.less, np.greater))
        missing = np.where(classes[:, :, 0] > 0, 0, np.nan)
        return missing - np.log(own), missing - np.log(2 * np.minimum(below, above) + own)
