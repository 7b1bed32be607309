"""The exact softmax's normaliser and mean logit, for any number of tokens, without ever holding a row of logits."""

import math

import numpy as np

from .matmul import add_product
from .simd import LANES, Floats, exp, kernel, laid_out, load, maximum, scratch, splat, store, total, whole_vectors
from .threads import by_rows

_ROWS, _PANEL = 96, 256  # logits that are in cache at once
_NEVER = -1e4


class Softmax:
    """An output layer, cut into panels of tokens that each lie together in memory."""

    def __init__(self, items: Floats, bias: Floats) -> None:
        tokens, units = items.shape
        count = -(-tokens // _PANEL)
        width = whole_vectors(-(-tokens // count))
        spare = count * width - tokens
        panels = np.pad(items, ((0, spare), (0, 0))).reshape(count, width, units).transpose(0, 2, 1)
        self._panels = laid_out(panels.reshape(count * units, width))
        self._bias = np.pad(bias, (0, spare), constant_values=_NEVER).reshape(count, width)

    def moments(self, hidden: Floats) -> tuple[Floats, Floats]:
        """Per row, the log of the sum of the logits' exponentials, and the logits' mean under the softmax."""
        result = np.empty((len(hidden), 2), np.float32)

        def work(rows: slice) -> None:
            buffers = scratch(_ROWS, hidden.shape[1]), scratch(_ROWS, self._bias.shape[1])
            _moments(np.ascontiguousarray(hidden[rows]), self._panels, self._bias, *buffers, result[rows])

        by_rows(work, len(hidden), 2 * self._bias.size)
        return result[:, 0], result[:, 1]


@kernel
def _moments(hidden: Floats, panels: Floats, bias: Floats, block: Floats, logits: Floats, result: Floats) -> None:
    units, width = hidden.shape[1], bias.shape[1]
    lanes, running = np.empty((1, LANES), np.float32), np.empty((_ROWS, 3))  # the peak, and two sums relative to it
    for first in range(0, len(hidden), _ROWS):
        rows = min(_ROWS, len(hidden) - first)
        for row in range(rows):
            running[row, 0], running[row, 1], running[row, 2] = -np.inf, 0, 0
            for unit in range(units):
                block[row, unit] = hidden[first + row, unit]
        for panel in range(len(bias)):
            for row in range(rows):
                for j in range(0, width, LANES):
                    store(logits, row, j, load(bias, panel, j))
            add_product(logits, block, panels[panel * units : (panel + 1) * units], np.intp(0), rows, width)
            for row in range(rows):
                largest = splat(running[row, 0])
                for j in range(0, width, LANES):
                    largest = maximum(largest, load(logits, row, j))
                store(lanes, 0, 0, largest)
                peak = lanes[0, 0]
                for lane in range(1, LANES):
                    peak = max(peak, lanes[0, lane])
                mass, moment = splat(0), splat(0)
                for j in range(0, width, LANES):
                    logit = load(logits, row, j)
                    weight = exp(logit - splat(peak))
                    mass, moment = mass + weight, moment + weight * logit
                fading = 1.0 if peak == running[row, 0] else math.exp(running[row, 0] - peak)
                running[row, 0] = peak
                running[row, 1] = running[row, 1] * fading + total(mass)
                running[row, 2] = running[row, 2] * fading + total(moment)
        for row in range(rows):
            result[first + row, 0] = running[row, 0] + math.log(running[row, 1])
            result[first + row, 1] = running[row, 2] / running[row, 1]
