"""A node's rows in several views: a branch each, summed into one code, which is decoded back into every view."""

import re
from collections.abc import Sequence

import numpy as np

from ..architecture import Shapes, Weights, random_weights
from ..engine import Basics, Tensor, Tensors
from .layers import hidden_width, stack, stack_shapes


def shapes(views: int, width: int, units: int) -> Shapes:
    hidden = hidden_width(units)
    result = stack_shapes("encoder", hidden, units) | stack_shapes("decoder", units, hidden)
    for view in range(views):
        result |= stack_shapes(f"in{view}_", width, hidden // 2, hidden)
        result |= stack_shapes(f"out{view}_", hidden, hidden // 2, width)
    return result


def first_weights(shapes: Shapes, rng: np.random.Generator) -> Weights:
    """All branches start alike, as if for the summed graph, and grow apart only where the views differ."""
    weights = random_weights(shapes, rng)
    return {name: weights[re.sub(r"^(in|out)\d+_", r"\g<1>0_", name)] for name in weights}


def code(engine: Basics, w: Tensors, views: Sequence[Tensor]) -> Tensor:
    joined = sum(stack(engine, w, f"in{view}_", x) for view, x in enumerate(views))
    return engine.ops.tanh(stack(engine, w, "encoder", engine.ops.tanh(joined)))


def loss(engine: Basics, w: Tensors, views: Sequence[Tensor], edge_weight: float) -> Tensor:
    """Squared error per node, in which a cell that is not zero counts ``edge_weight`` times."""
    ops = engine.ops
    shared = ops.tanh(stack(engine, w, "decoder", code(engine, w, views)))
    errors = (
        ops.square(stack(engine, w, f"out{view}_", shared) - x) * ops.where(x > 0, float(edge_weight), 1.0)
        for view, x in enumerate(views)
    )
    return ops.mean(sum(ops.sum(error, axis=1) for error in errors))
