"""The GRU without Keras, so that a fitted model needs no TensorFlow."""

from typing import Any

import numpy as np
import scipy.special

from ..data.arrays import Array
from ..data.scales import BINS
from ..kernels.lstm import HIDDEN, PEAK, SUM, Steps


def gru_step(ops: Any, sigmoid: Any, inputs: Any, previous: Any, recurrent: Any) -> Any:
    """The next hidden state, from the projected ``inputs``. The gates are in Keras's order."""
    new, old = ops.split(inputs, 3, axis=1), ops.split(ops.matmul(previous, recurrent), 3, axis=1)
    keep, reset = sigmoid(new[0] + old[0]), sigmoid(new[1] + old[1])
    return keep * previous + (1 - keep) * ops.tanh(new[2] + reset * old[2])


def final_state(steps: Steps, items: Array, numbers: Array, context: Array, recurrent: Array) -> Array:
    """(sequences, 4, units), as the LSTM's kernel gives. The cell's block is left at zero."""
    state = np.zeros((len(steps.lengths), 4, len(recurrent)), np.float32)
    state[:, PEAK] = -1
    context = np.broadcast_to(context, (len(state), context.shape[1]))
    for time in range(steps.lengths.max(initial=0)):
        rows = np.flatnonzero(steps.lengths > time)
        at = steps.starts[rows] + time
        inputs = items[steps.tokens[at]] + context[rows]
        for column, levels in enumerate(steps.levels[at].T):
            share, knots = np.modf(levels[:, None])
            below = knots[:, 0].astype(int) + column * BINS
            inputs += numbers[below] * (1 - share) + numbers[below + 1] * share
        hidden = gru_step(np, scipy.special.expit, inputs, state[rows, HIDDEN], recurrent)
        state[rows, HIDDEN] = hidden
        state[rows, SUM] += hidden
        state[rows, PEAK] = np.maximum(state[rows, PEAK], hidden)
    return state
