"""A node's rows in several views, through a branch each into one code, which is decoded back into every view.

The branches are nearly one, so that the same events are alike on any day. A small part of the code tells the
views apart.
"""

import re
from collections.abc import Sequence

import numpy as np

from ..architecture import Shapes, Weights, random_weights
from ..engine import Basics, Tensor, Tensors
from .layers import hidden_width, stack, stack_shapes

_BRANCH = re.compile(r"(in|out)\d+_")
_OWN_PART = 0.1  # of a view's own weights, beside the shared ones
_VIEW_GAIN = 0.2  # of the units that tell the views apart


def view_units(views: int, units: int) -> int:
    """A quarter of the code; of a narrow one, up to a half."""
    return max(units // 4, min(units // 2, 4)) if views > 1 else 0


def shapes(views: int, width: int, units: int, view_units: int) -> Shapes:
    hidden = hidden_width(units)
    result = stack_shapes("encoder", hidden, units - view_units) | stack_shapes("decoder", units, hidden)
    for view in range(views):
        result |= stack_shapes(f"in{view}_", width, hidden // 2, hidden)
        result |= stack_shapes(f"out{view}_", hidden, hidden // 2, width)
        result |= (
            {f"view{view}_kernel": (width, view_units), f"back{view}_kernel": (view_units, width)} if view_units else {}
        )
    return result


def first_weights(shapes: Shapes, rng: np.random.Generator) -> Weights:
    """One branch for all views, and for each view a part of its own that starts at nothing."""
    weights = random_weights(shapes, rng)
    shared = {_shared_name(name): weights[name] for name in weights if re.match("(in|out)0_", name)}
    return {name: array * (not _BRANCH.match(name)) for name, array in weights.items()} | shared


def _shared_name(name: str) -> str:
    return _BRANCH.sub(r"shared_\1_", name)


def merged(w: Tensors) -> Tensors:
    """The weights of `shapes`, from those that train: each view's branch is the shared one plus its own part."""
    own = {name: w[name] for name in w if not name.startswith("shared_")}
    return own | {name: w[_shared_name(name)] + _OWN_PART * w[name] for name in own if _BRANCH.match(name)}


def code(engine: Basics, w: Tensors, views: Sequence[Tensor]) -> Tensor:
    ops = engine.ops
    joined = sum(stack(engine, w, f"in{view}_", x) for view, x in enumerate(views))
    common = ops.tanh(stack(engine, w, "encoder", ops.tanh(joined)))
    if "view0_kernel" not in w:
        return common
    by_view = ops.tanh(sum(engine.dense(x, w[f"view{view}_kernel"]) for view, x in enumerate(views)))
    return ops.concatenate([common, _VIEW_GAIN * by_view], axis=1)


def loss(engine: Basics, w: Tensors, views: Sequence[Tensor], edge_weight: float) -> Tensor:
    """Squared error per node, in which a cell that is not zero counts ``edge_weight`` times.

    Only the views in which the node was visited count, or most of the code would be spent on telling which those are.
    The small part that tells the views apart also rebuilds them all by itself, but for the column that all nodes share.
    """
    ops, codes, total = engine.ops, code(engine, w, views), 0
    shared = ops.tanh(stack(engine, w, "decoder", codes))
    for view, x in enumerate(views):
        errors = ops.square(stack(engine, w, f"out{view}_", shared) - x) * ops.where(x > 0, float(edge_weight), 1.0)
        total = total + ops.sum(errors, axis=1) * ops.sign(ops.max(x, axis=1))
        if (back := w.get(f"back{view}_kernel")) is not None:
            rebuilt = engine.dense(codes[:, -back.shape[0] :] / _VIEW_GAIN, back)
            total = total + ops.sum(ops.square(rebuilt - x)[:, :-1], axis=1)
    return ops.mean(total)
