"""Matrix products for operands that are already in cache.

BLAS repacks both operands on every call, which a recurrence over a few rows cannot repay. This one does not pack,
starts no threads, and gives each row the same result whatever rows stand beside it.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .simd import FLOATS, LANES, Floats, address, broadcast, helper, kernel, laid_out, multiply_add, whole_vectors
from .threads import by_rows

_SMALL = 200_000  # multiplications, below which BLAS starts no threads
_ROWS = 96


def _block(height: int, transposed: bool) -> Any:
    """An intrinsic that adds one block of ``height`` by 16 results, held in registers throughout."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out_row, left_row, right_row, column, depth = args[3:]

        def element(operand: int, row: Any, column: Any) -> Any:
            return address(context, builder, signature.args[operand], args[operand], row, column)

        def vector(operand: int, row: Any) -> Any:
            return builder.bitcast(element(operand, row, column), FLOATS.as_pointer())

        rows = [builder.add(out_row, out_row.type(r)) for r in range(height)]
        sums = [cgutils.alloca_once_value(builder, builder.load(vector(0, row), align=4)) for row in rows]
        with cgutils.for_range(builder, depth) as loop:
            right = builder.load(vector(2, builder.add(right_row, loop.index)), align=4)
            for r, partial in enumerate(sums):
                at = (builder.add(left_row, loop.index), rows[r])
                if not transposed:
                    at = (builder.add(left_row, left_row.type(r)), loop.index)
                left = broadcast(builder, builder.load(element(1, *at)))
                builder.store(multiply_add(builder, left, right, builder.load(partial)), partial)
        for row, partial in zip(rows, sums, strict=True):
            builder.store(builder.load(partial), vector(0, row), align=4)

    return intrinsic(
        lambda _, out, left, right, i, j, k, column, depth: (types.void(out, left, right, *[types.intp] * 5), emit)
    )


_six, _four, _two, _one = (_block(height, False) for height in (6, 4, 2, 1))
_six_transposed, _four_transposed = (_block(height, True) for height in (6, 4))


@helper
def add_product(out: Floats, left: Floats, right: Floats, first: int, last: int, columns: int) -> None:
    """``out[first:last, :columns] += left[first:last, :len(right)] @ right[:, :columns]``."""
    depth = len(right)
    for column in range(0, columns, LANES):
        row = first
        while last - row >= 6 and last - row != 8:
            _six(out, left, right, row, row, 0, column, depth)
            row += 6
        while last - row >= 4:
            _four(out, left, right, row, row, 0, column, depth)
            row += 4
        if last - row >= 2:
            _two(out, left, right, row, row, 0, column, depth)
            row += 2
        if row < last:
            _one(out, left, right, row, row, 0, column, depth)


@helper
def add_outer_products(out: Floats, left: Floats, right: Floats, rows: int, columns: int) -> None:
    """``out[:, :columns] += left[:rows, :len(out)].T @ right[:rows, :columns]``; ``len(out)`` is a multiple of 16."""
    sixes = len(out) // 12 * 12
    for first in range(0, rows, 64):
        depth = min(64, rows - first)
        for column in range(0, columns, LANES):
            for row in range(0, sixes, 6):
                _six_transposed(out, left, right, row, first, first, column, depth)
            for row in range(sixes, len(out), 4):
                _four_transposed(out, left, right, row, first, first, column, depth)


def product(left: Floats, right: Floats) -> Floats:
    """``left @ right`` on the kernels' threads. BLAS's own would go on spinning, on the next kernel's cores."""
    is_plain = isinstance(left, np.ndarray) and left.ndim == 2 and left.dtype == np.float32
    if not is_plain or left.size * right.shape[1] < _SMALL:
        return left @ right
    columns = whole_vectors(right.shape[1])
    left, wide, out = np.require(left, None, ["C", "W"]), laid_out(right), np.zeros((len(left), columns), np.float32)
    by_rows(lambda rows: _product(out[rows], left[rows], wide), len(left), right.size // 30)
    return out[:, : right.shape[1]]


@kernel
def _product(out: Floats, left: Floats, right: Floats) -> None:
    for first in range(0, len(out), _ROWS):
        add_product(out, left, right, first, min(first + _ROWS, len(out)), out.shape[1])
