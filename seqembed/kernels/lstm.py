"""The LSTM recurrence, forward and backward, over one tile of sequences without padding.

A tile is a few sequences, longest first. Gates stand in Keras's order: input, forget, candidate, output.
The number of units is a multiple of 16.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.scales import BINS
from .matmul import add_outer_products, add_product
from .simd import LANES, Floats, add_to, helper, if_equal, load, maximum, sigmoid, splat, store, tanh, total

Indices = NDArray[np.int64]
HIDDEN, CELL, SUM, PEAK = range(4)  # the blocks of a state's row; the last two pool the hidden states so far


class Steps(NamedTuple):
    """Sequence ``s`` is the ``lengths[s]`` entries of ``tokens`` and ``levels`` from ``starts[s]``."""

    tokens: NDArray[np.int32]
    levels: Floats  # per numeric column, a position in [0, BINS - 1) between two of its rows
    starts: Indices
    lengths: Indices


class Gates(NamedTuple):
    """The terms whose sum enters the gates, with the input projection folded in; or their gradients."""

    items: Floats  # a row per token
    numbers: Floats  # BINS rows per numeric column
    context: Floats  # a row per sequence, or one for all: the bias and the attributes
    recurrent: Floats


class Tape(NamedTuple):
    """A row per step of a tile, in time-major order."""

    gates: Floats  # activations, which `backward` overwrites with their gradients
    previous: Floats
    previous_cell: Floats
    hidden: Floats
    d_hidden: Floats
    origin: Indices  # the sequence and the position in `Steps`


@helper
def _all_zero(matrix: Floats, rows: int, columns: int) -> bool:
    sums = splat(0)
    for row in range(rows):
        for j in range(0, columns, LANES):
            sums = sums + if_equal(load(matrix, row, j), 0, 0, 1)
    return bool(total(sums) == 0)


@helper
def forward(
    steps: Steps, weights: Gates, sigmoid_candidate: bool, tile: Indices, state: Floats, tape: Tape, taping: bool,
    outputs: Floats,
) -> int:  # fmt: skip
    """Advance the tile's rows of ``state`` through their sequences; return the rows of tape written.

    Without ``taping``, each step reuses the first rows. Unless ``outputs`` is empty, it gets every hidden state.
    """
    items, numbers, context, recurrent = weights
    gates, previous, previous_cell, hidden, _, origin = tape
    tokens, levels, starts, lengths = steps
    units = len(recurrent)
    active = len(tile)
    base = 0
    for time in range(lengths[tile[0]]):
        while lengths[tile[active - 1]] <= time:
            active -= 1
        for row in range(base, base + active):
            sequence = tile[row - base]
            step = starts[sequence] + time
            origin[row, 0] = sequence
            origin[row, 1] = step
            token, context_row = tokens[step], min(sequence, len(context) - 1)
            for j in range(0, 4 * units, LANES):
                store(gates, row, j, load(items, token, j) + load(context, context_row, j))
            for number in range(levels.shape[1]):
                knot = int(levels[step, number])
                share = splat(levels[step, number] - knot)
                knot += number * BINS
                for j in range(0, 4 * units, LANES):
                    low = load(numbers, knot, j)
                    add_to(gates, row, j, low + share * (load(numbers, knot + 1, j) - low))
            for j in range(0, units, LANES):
                store(previous, row, j, load(state, sequence, j))
        if time or not _all_zero(previous, active, units):
            add_product(gates, previous, recurrent, base, base + active, 4 * units)
        for row in range(base, base + active):
            for j in range(0, 2 * units, LANES):
                store(gates, row, j, sigmoid(load(gates, row, j)))
            for j in range(2 * units, 3 * units, LANES):
                store(gates, row, j, sigmoid(load(gates, row, j)) if sigmoid_candidate else tanh(load(gates, row, j)))
                store(gates, row, units + j, sigmoid(load(gates, row, units + j)))
        for row in range(base, base + active):
            sequence = tile[row - base]
            for j in range(0, units, LANES):
                cell = load(state, sequence, CELL * units + j)
                store(previous_cell, row, j, cell)
                cell = load(gates, row, units + j) * cell + load(gates, row, j) * load(gates, row, 2 * units + j)
                out = load(gates, row, 3 * units + j) * tanh(cell)
                store(hidden, row, j, out)
                store(state, sequence, j, out)
                store(state, sequence, CELL * units + j, cell)
                add_to(state, sequence, SUM * units + j, out)
                store(state, sequence, PEAK * units + j, maximum(out, load(state, sequence, PEAK * units + j)))
                if len(outputs):
                    store(outputs, origin[row, 1], j, out)
        if taping:
            base += active
    return base


@helper
def backward(
    steps: Steps, transposed: Floats, sigmoid_candidate: bool, tile: Indices, rows: int, state: Floats, tape: Tape,
    d_state: Floats, gradients: Gates,
) -> None:  # fmt: skip
    """Add to ``gradients`` what follows from ``tape.d_hidden`` and from ``d_state``, the final state's gradient.

    ``transposed`` is the recurrent matrix's transpose. Afterwards ``d_state`` holds the first state's gradient;
    but a tile whose first hidden states are all zero takes them as constants, and skips three products.
    """
    d_items, d_numbers, d_context, d_recurrent = gradients
    gates, previous, previous_cell, hidden, d_hidden, origin = tape
    tokens, levels, _, lengths = steps
    units = len(d_recurrent)
    one, zero = splat(1), splat(0)
    first = 0
    while first < len(tile) and lengths[tile[first]]:
        first += 1
    from_zero = _all_zero(previous, first, units)
    active = 0
    base = rows
    for time in range(lengths[tile[0]] - 1, -1, -1):
        while active < len(tile) and lengths[tile[active]] > time:
            active += 1
        base -= active
        for row in range(base, base + active):
            sequence, step = origin[row, 0], origin[row, 1]
            for j in range(0, units, LANES):
                d_peak = load(d_state, sequence, PEAK * units + j)
                claimed = if_equal(load(hidden, row, j), load(state, sequence, PEAK * units + j), d_peak, zero)
                store(d_state, sequence, PEAK * units + j, d_peak - claimed)
                d_out = load(d_hidden, row, j) + load(d_state, sequence, j)
                d_out = d_out + load(d_state, sequence, SUM * units + j) + claimed
                enter, forget = load(gates, row, j), load(gates, row, units + j)
                candidate, leave = load(gates, row, 2 * units + j), load(gates, row, 3 * units + j)
                before, squashed = load(previous_cell, row, j), load(hidden, row, j) / leave
                d_cell = load(d_state, sequence, CELL * units + j) + d_out * leave * (one - squashed * squashed)
                slope = (candidate if sigmoid_candidate else one) - candidate * candidate
                store(gates, row, j, d_cell * candidate * enter * (one - enter))
                store(gates, row, units + j, d_cell * before * forget * (one - forget))
                store(gates, row, 2 * units + j, d_cell * enter * slope)
                store(gates, row, 3 * units + j, d_out * squashed * leave * (one - leave))
                store(d_state, sequence, CELL * units + j, d_cell * forget)
                store(d_hidden, row, j, zero)
            token, context_row = tokens[step], min(sequence, len(d_context) - 1)
            for j in range(0, 4 * units, LANES):
                d_gate = load(gates, row, j)
                add_to(d_items, token, j, d_gate)
                add_to(d_context, context_row, j, d_gate)
            for number in range(levels.shape[1]):
                knot = int(levels[step, number])
                share = splat(levels[step, number] - knot)
                knot += number * BINS
                for j in range(0, 4 * units, LANES):
                    d_gate = load(gates, row, j)
                    add_to(d_numbers, knot, j, d_gate - share * d_gate)
                    add_to(d_numbers, knot + 1, j, share * d_gate)
        if time or not from_zero:
            add_product(d_hidden, gates, transposed, base, base + active, units)
        for row in range(base, base + active):
            for j in range(0, units, LANES):
                store(d_state, origin[row, 0], j, load(d_hidden, row, j))
    first *= from_zero
    add_outer_products(d_recurrent, previous[first:], gates[first:], rows - first, 4 * units)
