"""An autoencoder of whole graphs, a CNN that imitates the substructure search, and a discriminator."""

import numpy as np

from ...data.substructures import CORE, DIAGONAL, EDGE_SHARE, NODE_SHARE
from ..architecture import Shapes, Weights, random_weights
from ..engine import Basics, Tensor, Tensors
from .layers import hidden_width, stack, stack_shapes

Marked = tuple[Tensor, ...]  # cores, and the chance that each cell belongs to a substructure
_CHANNELS, _PATH_LAYERS = 4, 2
_SOFTER = 3.0  # than the detector was trained to be, so that gradients reach cells far from a threshold
_SCALE = np.where(DIAGONAL, NODE_SHARE, EDGE_SHARE).ravel().astype(np.float32) ** -0.5
_IS_NODE = DIAGONAL.ravel().astype(np.float32)
CELLS = {"both": np.ones_like(_IS_NODE), "nodes": _IS_NODE, "cycles": 1 - _IS_NODE}


def autoencoder_shapes(width: int, units: int) -> Shapes:
    hidden = 32 + hidden_width(units)
    return stack_shapes("encoder", width, hidden, units) | stack_shapes("decoder", units, hidden, width)


def detector_shapes() -> Shapes:
    shapes = stack_shapes("cells", 2, _CHANNELS) | stack_shapes("verdict", 2 * _CHANNELS, 2 * _CHANNELS, 1)
    for layer in range(_PATH_LAYERS):
        shapes |= stack_shapes(f"paths{layer}_", 2 * _CHANNELS, _CHANNELS)
    return shapes


def first_detector(rng: np.random.Generator) -> Weights:
    """Heavier cells and more paths start as evidence for a substructure. From other starts, training often stalls."""
    weights = random_weights(detector_shapes(), rng)
    return {name: array if name.startswith("verdict") else np.abs(array) for name, array in weights.items()}


def discriminator_shapes() -> Shapes:
    return stack_shapes("compare", 2, 2 * _CHANNELS) | stack_shapes("judge", 2 * _CHANNELS, 1)


def code(engine: Basics, w: Tensors, graphs: Tensor) -> Tensor:
    return engine.ops.tanh(stack(engine, w, "encoder", graphs))


def detect(engine: Basics, w: Tensors, cores: Tensor) -> Tensor:
    """(graphs, CORE²) logits of what the search would mark, from the cores' square roots.

    The order of nodes means nothing, so the kernels are 1 by 1, and cells meet through products of whole rows and
    columns. Each product doubles the length of the paths that a cell knows of.
    """
    ops = engine.ops

    def squares(x: Tensor) -> Tensor:
        return ops.transpose(ops.reshape(x, (-1, CORE, CORE, _CHANNELS)), (0, 3, 1, 2))

    def cells(x: Tensor, order: tuple[int, ...]) -> Tensor:
        return ops.reshape(ops.transpose(x, order), (-1, _CHANNELS))

    x = 20 * (ops.minimum(cores * ops.array(_SCALE), 2.0) - 1)  # steep, since the search has thresholds
    x = ops.reshape(ops.stack([x, ops.zeros_like(x) + ops.array(_IS_NODE)], axis=2), (-1, 2))
    paths = first = engine.sigmoid(stack(engine, w, "cells", x))
    for layer in range(_PATH_LAYERS):
        grid = squares(paths)
        longer = ops.tanh(cells(ops.matmul(grid, grid), (0, 2, 3, 1)))
        paths = engine.sigmoid(stack(engine, w, f"paths{layer}_", ops.concatenate([paths, longer], axis=1) * 4 - 2))
    both = ops.concatenate([first, cells(squares(paths), (0, 3, 2, 1))], axis=1)
    return ops.reshape(stack(engine, w, "verdict", both * 2 - 1), (-1, CORE * CORE))


def detector_loss(engine: Basics, w: Tensors, batch: Tensors) -> Tensor:
    logits = detect(engine, w, batch["cores"])
    return engine.ops.mean(engine.ops.softplus(logits) - logits * batch["found"]) * CORE


def _verdict(engine: Basics, w: Tensors, marked: Marked, truth: Marked) -> Tensor:
    """The logit that a core, with its substructures marked, is real.

    It reads how the marks, and the weights of the truly marked cells, differ from the real core's. Shown the one core
    alone, it would be fooled by any plausible cycle.
    """
    ops, (core, found), (real_core, real_found) = engine.ops, marked, truth
    seen = ops.stack([found - real_found, (core - real_core) * real_found * ops.array(_SCALE)], axis=2)
    hidden = ops.square(stack(engine, w, "compare", ops.reshape(seen, (-1, 2))))
    return stack(engine, w, "judge", ops.sum(ops.reshape(hidden, (-1, CORE * CORE, 2 * _CHANNELS)), axis=1) / CORE)


def loss(engine: Basics, w: Tensors, batch: Tensors, substructures: str | None, weight: float) -> Tensor:
    """Both players' losses in one sum: each sees the other's weights or output as a constant."""
    ops, graphs = engine.ops, batch["graphs"]
    rebuilt = stack(engine, w, "decoder", code(engine, w, graphs * batch["keep"]))
    error = ops.mean(ops.sum(ops.square(rebuilt - graphs), axis=1))
    if substructures is None:
        return error
    cells = ops.array(CELLS[substructures])
    cores = (ops.take_along_axis(x, batch["places"], axis=1) * batch["inside"] for x in (graphs, rebuilt))
    real, fake = ((core, engine.sigmoid(detect(engine, w, core) / _SOFTER) * cells) for core in cores)
    fixed = {name: ops.stop_gradient(w[name]) for name in discriminator_shapes()}
    on_real, on_fake = (_verdict(engine, w, pair, real) for pair in (real, tuple(map(ops.stop_gradient, fake))))
    fooling = ops.softplus(ops.stop_gradient(on_real) - _verdict(engine, fixed, fake, real))
    return error + weight * ops.mean(fooling + ops.softplus(on_fake - on_real))
