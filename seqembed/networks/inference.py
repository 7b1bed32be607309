"""A trained NAS network in NumPy and the kernels. It needs no TensorFlow, and threads may share it."""

from collections.abc import Iterator

import numpy as np

from ..data.arrays import Array, spans
from ..data.encoded import Encoded
from ..kernels.lstm import CELL, HIDDEN, SUM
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

    def item_surprise(self, data: Encoded, attributes: bool = True) -> Array:
        """Per step, the negative log-probability of the token that follows."""
        result = np.empty(data.offsets[-1], np.float32)
        for rows in spans(data.offsets, 1 << 17, 4096):
            part, out = data.take(rows), result[data.offsets[rows.start] : data.offsets[rows.stop]]
            for steps, logs in self.item_log_probabilities(self.hidden_states(part, attributes)):
                out[steps] = -logs[np.arange(len(logs)), part.tokens[1:][steps]]
        return result
