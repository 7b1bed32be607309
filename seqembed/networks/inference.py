"""A trained NAS network in NumPy and the kernels. It needs no TensorFlow, and threads may share it."""

import hashlib
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from ..data.arrays import Array, spans
from ..data.encoded import UNKNOWN, Encoded
from ..data.scales import BINS
from ..kernels.lstm import HIDDEN
from ..kernels.normalisers import Softmax
from ..kernels.recurrence import NO_OUTPUTS, Recurrence
from ..kernels.threads import in_parallel
from . import nas
from .architecture import Architecture, Weights
from .engine import NUMPY, packed

POOLINGS = ("mean+last", "mean", "cell")
_BLOCK = 480  # sequences whose codes and states are in cache at once
_NUMBER_STEPS = 2048  # whose distributions are in cache at once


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
        return np.asarray(nas.attribute_code(NUMPY, self.shape, self.weights, inputs))

    @cached_property
    def digest(self) -> str:
        """Tells these weights from any others."""
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(np.ascontiguousarray(self.weights[name]).data)
        return digest.hexdigest()[:16]

    def states(self, data: Encoded, attributes: bool = True, outputs: Array = NO_OUTPUTS) -> Array:
        """(sequences, 4, units) after each one's last event: see `kernels.lstm.HIDDEN` and its kin."""
        lengths = data.lengths
        code = self.code(data) if attributes else None
        context, first_hidden = nas.conditioning(NUMPY, self.shape, self.weights, code, lengths)
        state = self._recurrence.start(first_hidden)
        self._recurrence.advance(packed(data.tokens, data.levels, lengths), context, state, outputs)
        return self._recurrence.blocks(state)

    def extended(self, states: Array, code: Array | None, tokens: Array, levels: Array) -> Array:
        """The states after one more event each."""
        lengths = np.ones(len(states), np.int64)
        context, first_hidden = nas.conditioning(NUMPY, self.shape, self.weights, code, lengths)
        state = self._recurrence.start(first_hidden)
        self._recurrence.blocks(state)[:] = states
        self._recurrence.advance(packed(tokens, levels, lengths), context, state)
        return self._recurrence.blocks(state)

    def vectors(self, data: Encoded, pooling: str) -> Array:
        result = np.empty((len(data), self.shape.units), np.float32)
        for rows in spans(data.offsets, 1 << 22, 1 << 15):
            part, copies = data.take(rows).distinct()
            blocks = [part.take(block) for block in spans(part.offsets, 1 << 22, _BLOCK)]
            result[rows] = np.vstack(in_parallel(partial(self._pooled, pooling=pooling), blocks))[copies]
        return result

    def _pooled(self, data: Encoded, pooling: str) -> Array:
        return np.asarray(nas.pooled(self.states(data), data.lengths[:, None].astype(np.float32), pooling))

    def hidden(self, states: Array) -> Array:
        return states[:, HIDDEN]

    def likeliest(self, states: Array, first: int, names: list[str], topn: int) -> list[list[tuple[str, float]]]:
        """Per state, the likeliest next tokens from ``first`` on, by their ``names``, with their probabilities."""
        topn, result = min(topn, len(names)), []
        for _, logs in self.item_log_probabilities(self.hidden(states), first):
            best = np.argpartition(-logs, topn - 1, axis=1)[:, :topn]
            chances = np.exp(np.take_along_axis(logs, best, axis=1))
            for items, row in zip(best.tolist(), chances.tolist(), strict=True):
                result.append(sorted(zip((names[at] for at in items), row, strict=True), key=lambda pair: -pair[1]))
        return result

    def hidden_states(self, data: Encoded, attributes: bool = True) -> Array:
        """A row per step."""
        outputs = np.empty((data.offsets[-1], self._recurrence.wide), np.float32)
        self.states(data, attributes, outputs)
        return outputs[:, : self.shape.units]

    def item_log_probabilities(self, hidden: Array, first: int = 0) -> Iterator[tuple[slice, Array]]:
        """The exact distribution of the next token after each hidden state, a block of rows at a time.

        Tokens before ``first`` are ruled out, and have no column.
        """
        block = max(64, (1 << 19) // self.shape.tokens)
        for start in range(0, len(hidden), block):
            rows = slice(start, min(start + block, len(hidden)))
            logits = hidden[rows] @ self.output.items[first:].T
            logits += self.output.item_bias[first:]
            logits -= logits.max(axis=1, keepdims=True)
            logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
            yield rows, logits

    @cached_property
    def _softmax(self) -> Softmax:
        return Softmax(self.output.items, self.output.item_bias)

    def token_figures(self, hidden: Array, targets: Array) -> tuple[Array, Array, Array]:
        """Per hidden state: the surprise at its target, the entropy, and the chance of the unknown token."""
        (normalisers, means), (items, bias) = self._softmax.moments(hidden), self.output[:2]
        surprise = normalisers - np.einsum("ij,ij->i", hidden, items[targets]) - bias[targets]
        unknown = np.exp(np.einsum("ij,j->i", hidden, items[UNKNOWN]) + bias[UNKNOWN] - normalisers)
        return np.maximum(surprise, 0), normalisers - means, unknown

    def token_surprise(self, data: Encoded, hidden: Array) -> Array:
        """Per step, the negative log-probability of the token that follows."""
        return self.token_figures(hidden, data.tokens[1:])[0]

    def mean_surprise(self, data: Encoded) -> float:
        parts = (data.take(rows) for rows in spans(data.offsets, 1 << 17, 1 << 14))
        total = sum(self.token_surprise(part, self.hidden_states(part)).sum(dtype=np.float64) for part in parts)
        return float(total / data.offsets[-1])

    def number_probabilities(self, hidden: Array, next_tokens: Array) -> Array:
        """(BINS, numeric columns, steps): the distribution of each number's nearest knot, given the next token.

        With the steps last, every sum over the knots is a sum of whole rows.
        """
        logits = NUMPY.matmul(self.output.numbers.T, hidden.T) + self.output.number_bias[next_tokens].T
        chances = logits.reshape(self.shape.numbers, BINS, len(hidden)).swapaxes(0, 1)
        chances -= chances.max(axis=0)
        np.exp(chances, out=chances)
        chances /= chances.sum(axis=0)
        return np.asarray(chances)

    def number_surprise(self, data: Encoded, hidden: Array) -> tuple[Array, Array]:
        """Per step and numeric column, minus the logs of the next number's probability and of its two-sided tail."""
        classes = np.rint(data.levels[1:]).astype(np.int8).T
        own, tail, knots = (
            np.empty(classes.shape),
            np.empty(classes.shape),
            np.arange(BINS, dtype=np.int8)[:, None, None],
        )
        for start in range(0, len(hidden) * bool(self.shape.numbers), _NUMBER_STEPS):
            steps = slice(start, start + _NUMBER_STEPS)
            chances, seen = self.number_probabilities(hidden[steps], data.tokens[1:][steps]), classes[:, steps]
            own[:, steps] = np.take_along_axis(chances, seen[None], axis=0)[0] + 1e-20
            tail[:, steps] = np.minimum(*((chances * side(knots, seen)).sum(axis=0) for side in (np.less, np.greater)))
        missing = np.where(classes > 0, 0, np.nan)
        return (missing - np.log(own)).T, (missing - np.log(2 * tail + own)).T
