"""A first convolution with its input projection folded into tables: each tap is a row lookup, not a product."""

import numpy as np

from ..data.scales import BINS
from .lstm import Indices, Steps
from .simd import LANES, Floats, add_to, kernel, load, splat


def taps(widths: tuple[int, ...]) -> Indices:
    """For each block of a table's columns, the branch that it adds to and how many steps back it reads."""
    return np.array([(branch, lag) for branch, width in enumerate(widths) for lag in range(width)], np.int64)


def convolve(steps: Steps, items: Floats, numbers: Floats, widths: tuple[int, ...]) -> Floats:
    """(steps, branches * filters). Causal: no tap reaches back past its sequence's start."""
    out = np.zeros((len(steps.tokens), len(widths) * items.shape[1] // sum(widths)), np.float32)
    _scatter(steps, *(np.require(table, None, ["C", "W"]) for table in (items, numbers)), taps(widths), out, False)
    return out


def table_gradients(steps: Steps, tokens: int, d_out: Floats, widths: tuple[int, ...]) -> tuple[Floats, Floats]:
    columns = d_out.shape[1] // len(widths) * sum(widths)
    d_items, d_numbers = (np.zeros((rows, columns), np.float32) for rows in (tokens, steps.levels.shape[1] * BINS))
    _scatter(steps, d_items, d_numbers, taps(widths), np.require(d_out, None, ["C", "W"]), True)
    return d_items, d_numbers


@kernel
def _scatter(steps: Steps, items: Floats, numbers: Floats, taps: Indices, out: Floats, backward: bool) -> None:
    """The map is linear, so one walk serves both ways. The number of filters is a multiple of 16."""
    tokens, levels, starts, lengths = steps
    filters = items.shape[1] // len(taps)
    for sequence in range(len(starts)):
        end = starts[sequence] + lengths[sequence]
        for step in range(starts[sequence], end):
            for source in range(levels.shape[1] * 2 + 1):
                table, row, weight = items, tokens[step] + 0, splat(1)
                if source:  # a number lies between two rows
                    number, upper = (source - 1) // 2, (source - 1) % 2
                    knot = int(levels[step, number])
                    share = levels[step, number] - knot
                    table, row, weight = numbers, number * BINS + knot + upper, splat(share if upper else 1 - share)
                for tap in range(len(taps)):
                    column, target = taps[tap, 0] * filters, step + taps[tap, 1]
                    for j in range(0, filters if target < end else 0, LANES):
                        if backward:
                            add_to(table, row, tap * filters + j, weight * load(out, target, column + j))
                        else:
                            add_to(out, target, column + j, weight * load(table, row, tap * filters + j))
