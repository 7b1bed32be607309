"""Dense layers over named weights."""

from itertools import pairwise

from ..architecture import Shapes
from ..engine import Basics, Tensor, Tensors


def stack_shapes(name: str, *widths: int) -> Shapes:
    shapes: Shapes = {}
    for at, (inputs, outputs) in enumerate(pairwise(widths)):
        shapes |= {f"{name}{at}_kernel": (inputs, outputs), f"{name}{at}_bias": (outputs,)}
    return shapes


def stack(engine: Basics, w: Tensors, name: str, x: Tensor) -> Tensor:
    """The layers of `stack_shapes`, with tanh between them and none after. In NumPy, ``x`` may be sparse."""
    at = 0
    while f"{name}{at}_kernel" in w:
        x = engine.dense(engine.ops.tanh(x) if at else x, w[f"{name}{at}_kernel"]) + w[f"{name}{at}_bias"]
        at += 1
    return x


def hidden_width(units: int) -> int:
    return max(64, 3 * units // 2)
