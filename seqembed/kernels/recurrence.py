"""Run the recurrence over a batch: widths padded to whole vectors, sequences dealt to threads in tiles."""

from collections.abc import Sequence

import numpy as np

from .lstm import PEAK, Gates, Indices, Steps, Tape, backward, forward
from .simd import Floats, kernel, laid_out, scratch, whole_vectors
from .threads import in_parallel, thread_count

TILE = 12  # sequences advanced together: two register blocks of the matrix product
_STEPS_PER_THREAD = 128  # less work than this does not repay waking a thread
NO_OUTPUTS = np.empty((0, 0), np.float32)


def widened(matrix: Floats, units: int) -> Floats:
    """Pad each block of ``units`` columns with zeros to whole vectors. Such units affect no other."""
    spare = whole_vectors(units) - units
    if not spare:
        return np.require(matrix, np.float32, ["C", "W"])
    blocks = matrix.reshape(len(matrix), matrix.shape[1] // units, units)
    return np.pad(blocks, ((0, 0), (0, 0), (0, spare))).reshape(len(matrix), blocks.shape[1] * (units + spare))


def narrowed(matrix: Floats, units: int) -> Floats:
    """Undo `widened`."""
    wide = whole_vectors(units)
    blocks = matrix.shape[1] // wide
    return matrix.reshape(len(matrix), blocks, wide)[:, :, :units].reshape(len(matrix), blocks * units)


class Recurrence:
    """An LSTM's folded weights, laid out for the kernels."""

    def __init__(self, items: Floats, numbers: Floats, recurrent: Floats, sigmoid_candidate: bool = False) -> None:
        self.units = len(recurrent)
        self.wide = whole_vectors(self.units)
        self.sigmoid_candidate = sigmoid_candidate
        self._tables = widened(items, self.units), widened(numbers, self.units)
        self._square = np.zeros((self.wide, 4 * self.wide), np.float32)
        self._square[: self.units] = widened(recurrent, self.units)
        self._recurrent = laid_out(self._square)

    def gates(self, context: Floats) -> Gates:
        return Gates(*self._tables, widened(context, self.units), self._recurrent)

    def transposed(self) -> Floats:
        return laid_out(self._square.T)

    def start(self, first_hidden: Floats) -> Floats:
        """The state before any step."""
        state = np.zeros((len(first_hidden), 4 * self.wide), np.float32)
        state[:, : self.units] = first_hidden
        state[:, PEAK * self.wide :] = -1
        return state

    def blocks(self, state: Floats) -> Floats:
        """A state as (sequences, 4, units): see `lstm.HIDDEN` and its kin."""
        return state.reshape(len(state), 4, self.wide)[:, :, : self.units]

    def tape(self, rows: int) -> Tape:
        previous, cell, hidden, d_hidden = scratch(4 * rows, self.wide).reshape(4, rows, -1)
        return Tape(scratch(rows, 4 * self.wide), previous, cell, hidden, d_hidden, np.empty((rows, 2), np.int64))

    def zero_gradients(self, weights: Gates) -> Gates:
        return Gates(*(np.zeros(array.shape, np.float32) for array in weights))

    def summed(self, shares: Sequence[Gates]) -> Gates:
        """The threads' gradients as one, without padding."""
        items, numbers, context, recurrent = (add_up(parts) for parts in zip(*shares, strict=True))
        recurrent = recurrent[: self.units, : 4 * self.wide]
        return Gates(*(narrowed(array, self.units) for array in (items, numbers, context, recurrent)))

    def advance(self, steps: Steps, context: Floats, state: Floats, outputs: Floats = NO_OUTPUTS) -> None:
        """Move ``state`` through the steps, in place. ``outputs``, `wide` columns, gets each step's hidden state."""
        weights = self.gates(context)
        in_parallel(
            lambda share: _forward(
                steps, weights, self.sigmoid_candidate, share, TILE, state, self.tape(TILE), False, outputs
            ),
            deal(steps.lengths),
        )


class Recording:
    """A forward pass that keeps what its backward pass needs, for losses that are computed elsewhere."""

    def __init__(self, recurrence: Recurrence, steps: Steps, context: Floats, first_hidden: Floats) -> None:
        self._recurrence, self._steps = recurrence, steps
        self._weights = recurrence.gates(context)
        self.state = recurrence.start(first_hidden)
        self._tapes = in_parallel(self._record, deal(steps.lengths))

    def _record(self, share: Indices) -> tuple[Indices, Tape]:
        tape = self._recurrence.tape(int(self._steps.lengths[share].sum()))
        candidate = self._recurrence.sigmoid_candidate
        _forward(self._steps, self._weights, candidate, share, len(share), self.state, tape, True, NO_OUTPUTS)
        return share, tape

    def gradients(self, d_blocks: Floats) -> list[Floats]:
        """Gradients of each of `Gates` and of the first hidden state, from that of `Recurrence.blocks`."""
        recurrence = self._recurrence
        d_state = np.zeros_like(self.state)
        recurrence.blocks(d_state)[:] = d_blocks
        transposed = recurrence.transposed()

        def rewind(job: tuple[Indices, Tape]) -> Gates:
            share, tape = job
            tape.d_hidden.fill(0)
            result = recurrence.zero_gradients(self._weights)
            _backward(self._steps, transposed, recurrence.sigmoid_candidate, share, self.state, tape, d_state, result)
            return result

        return [*recurrence.summed(in_parallel(rewind, self._tapes)), d_state[:, : recurrence.units]]


def deal(lengths: Indices) -> list[Indices]:
    """Share sequences among threads, longest first, back and forth so that the work is even."""
    order = np.argsort(-lengths, kind="stable")
    threads = min(thread_count(), len(order), 1 + int(lengths.sum()) // _STEPS_PER_THREAD)
    if threads <= 1:
        return [order] * threads
    turn = np.arange(len(order)) % (2 * threads)
    owner = np.minimum(turn, 2 * threads - 1 - turn)
    return [order[owner == thread] for thread in range(threads)]


def add_up(arrays: Sequence[Floats]) -> Floats:
    """Sum into the first array."""
    result = arrays[0]
    for array in arrays[1:]:
        result += array
    return result


@kernel
def _forward(
    steps: Steps, weights: Gates, sigmoid_candidate: bool, share: Indices, tile: int, state: Floats, tape: Tape,
    taping: bool, outputs: Floats,
) -> None:  # fmt: skip
    for first in range(0, len(share), tile):
        forward(steps, weights, sigmoid_candidate, share[first : first + tile], state, tape, taping, outputs)


@kernel
def _backward(
    steps: Steps, transposed: Floats, sigmoid_candidate: bool, share: Indices, state: Floats, tape: Tape,
    d_state: Floats, gradients: Gates,
) -> None:  # fmt: skip
    backward(steps, transposed, sigmoid_candidate, share, len(tape.gates), state, tape, d_state, gradients)
