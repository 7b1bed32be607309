"""A vector of 16 floats for Numba code. LLVM maps it onto the registers that the processor has.

Arithmetic operators work on vectors, and between a vector and a number.
"""

import hashlib
import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from ..data.scales import BINS

Floats = NDArray[np.float32]
LANES = 16
FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_FUSE = ("contract",)
# 2 ** x on [-0.5, 0.5], highest power first; the relative error is about 1e-7.
_EXP2 = np.polynomial.Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5)).convert(kind=np.polynomial.Polynomial).coef[::-1]

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES + bytes([BINS])).hexdigest()[:12]

helper = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use, and cached beside the package or else in the user's cache folder.

    Numba would look only at the kernel's own file, so the cached code is named after every kernel's source.
    """
    function.__qualname__ += f"_{_VERSION}"
    try:
        return njit(nogil=True, cache=True, error_model="numpy")(function)
    except RuntimeError:  # neither may be written to, so each process compiles
        return njit(nogil=True, error_model="numpy")(function)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("seqembed_vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def broadcast(builder: Any, scalar: Any) -> Any:
    """Emit a vector whose lanes all hold one float."""
    first = builder.insert_element(FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS([0] * LANES))


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Emit ``a * b + c``, as one instruction where the processor has it."""
    return builder.fadd(builder.fmul(a, b, flags=_FUSE), c, flags=_FUSE)


def address(context: Any, builder: Any, array_type: Any, array: Any, row: Any, column: Any) -> Any:
    """Emit a pointer to one element of a matrix."""
    view = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, view, [row, column])


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """``matrix[row, column:column + 16]``. Rows must be contiguous."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, signature.args[0], *args)
        return builder.load(builder.bitcast(pointer, FLOATS.as_pointer()), align=4)

    return _VECTOR(matrix, types.intp, types.intp), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """``matrix[row, column:column + 16] = vector``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = address(context, builder, signature.args[0], *args[:3])
        builder.store(args[3], builder.bitcast(pointer, FLOATS.as_pointer()), align=4)

    return types.void(matrix, types.intp, types.intp, _VECTOR), emit


@intrinsic
def add_to(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """``matrix[row, column:column + 16] += vector``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.bitcast(address(context, builder, signature.args[0], *args[:3]), FLOATS.as_pointer())
        builder.store(builder.fadd(builder.load(pointer, align=4), args[3], flags=_FUSE), pointer, align=4)

    return types.void(matrix, types.intp, types.intp, _VECTOR), emit


def _operation(body: Callable[..., Any], result: Any = _VECTOR) -> Any:
    """An intrinsic whose arguments, vectors or numbers, all reach ``body(builder, ...)`` as vectors."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = [
            value if kind == _VECTOR else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, args, strict=True)
        ]
        return body(builder, *vectors)

    typers = {
        1: lambda _, a: (result(a), emit),
        2: lambda _, a, b: (result(a, b), emit),
        4: lambda _, a, b, c, d: (result(a, b, c, d), emit),
    }
    return intrinsic(typers[body.__code__.co_argcount - 1])


def _overload_operator(function: Callable[..., Any], instruction: str) -> None:
    apply = _operation(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE))
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None)


def _constant(value: float) -> Any:
    return FLOATS([float(np.float32(value))] * LANES)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _exp(builder: Any, x: Any, factor: float = 1.0) -> Any:
    """``exp(factor * x)``, held within 2 ** ±60 so that no later product is a slow denormal. NaN stays NaN."""
    x = _larger(builder, _constant(-60), builder.fmul(x, _constant(factor / math.log(2))))
    x = builder.select(builder.fcmp_ordered("<", _constant(60), x), _constant(60), x)
    rounder = _constant(1.5 * 2**23 + 127)  # leaves round(x), biased as a float's exponent is, in the low bits
    shifted = builder.fadd(x, rounder)
    fraction = builder.fsub(x, builder.fsub(shifted, rounder))
    power = _constant(_EXP2[0])
    for coefficient in _EXP2[1:]:
        power = multiply_add(builder, power, fraction, _constant(coefficient))
    whole = builder.shl(builder.bitcast(shifted, _INTS), _INTS([23] * LANES))
    return builder.fmul(power, builder.bitcast(whole, FLOATS), flags=_FUSE)


def _logistic(builder: Any, x: Any, steepness: float) -> Any:
    denominator = builder.fadd(_exp(builder, x, -steepness), _constant(1), flags=_FUSE)
    return builder.fdiv(_constant(steepness), denominator)


def _sum(builder: Any, x: Any) -> Any:
    for distance in (8, 4, 2, 1):
        x = builder.fadd(x, builder.shuffle_vector(x, x, _INTS([(lane + distance) % LANES for lane in range(LANES)])))
    return builder.extract_element(x, ir.IntType(32)(0))


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")
splat = _operation(lambda builder, x: x)
maximum = _operation(_larger)
exp = _operation(lambda builder, x: _exp(builder, x))
sigmoid = _operation(lambda builder, x: _logistic(builder, x, 1))
tanh = _operation(lambda builder, x: builder.fsub(_logistic(builder, x, 2), _constant(1)))
if_equal = _operation(lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered("==", a, b), yes, no))
total = _operation(_sum, types.float32)


def whole_vectors(width: int) -> int:
    """The next multiple of 16."""
    return -(-width // LANES) * LANES


def scratch(rows: int, columns: int) -> Floats:
    """An uninitialised matrix whose rows start on cache lines, an odd number of lines apart.

    With a stride that is a power of two, a column's lines would all compete for a few cache sets.
    """
    stride = (whole_vectors(columns) // LANES | 1) * LANES
    memory = np.empty((rows + 2) * stride + LANES, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + (rows + 2) * stride].reshape(-1, stride)[:rows]


def laid_out(matrix: Floats) -> Floats:
    """A copy with the layout of `scratch`, and zeros in the spare columns."""
    copy = scratch(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    copy[:, matrix.shape[1] :] = 0
    return copy
