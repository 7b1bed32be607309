"""The NAS network: an attribute autoencoder whose code conditions an LSTM that predicts the next event."""

from typing import Any

import numpy as np

from ..data.scales import BINS
from ..kernels.lstm import CELL, HIDDEN, SUM
from ..kernels.next_event import Output
from .architecture import Architecture
from .engine import Engine, Folded, Tensor, Tensors


def thermometer(ops: Any, levels: Tensor) -> Tensor:
    """Each level as BINS ramps that fill one after another: (..., columns) to (..., columns * BINS).

    Neighbouring knots share most of their weights, so what is learnt at one carries over to the next.
    """
    knots = np.arange(BINS * levels.shape[-1], dtype=np.float32) % BINS
    return (ops.clip(ops.subtract(ops.repeat(levels, BINS, axis=-1), knots), 0, 1) - 0.5) * 0.3


_KNOTS = thermometer(np, np.arange(BINS, dtype=np.float32)[:, None])


def attribute_code(ops: Any, shape: Architecture, w: Tensors, batch: Tensors) -> Tensor:
    """The autoencoder's code V. Its first layer looks categories up, so no one-hot table is made."""
    code = 0
    if shape.categories:
        code = ops.sum(ops.take(w["categories"], batch["categories"], axis=0) * batch["trust"][:, :, None], axis=1)
    if shape.quantities:
        code = code + ops.matmul(thermometer(ops, batch["quantities"]), w["quantities"])
    code = ops.maximum(code, 0)
    for layer in range(1, shape.attribute_layers):
        code = ops.maximum(ops.matmul(code, w[f"encoder{layer}_kernel"]) + w[f"encoder{layer}_bias"], 0)
    return code


def reconstruction_error(engine: Engine, shape: Architecture, w: Tensors, batch: Tensors, code: Tensor) -> Tensor:
    """Squared error, summed. Categories are rebuilt as one-hot rows over those that the batch holds."""
    ops, error = engine.ops, 0
    for layer in range(1, shape.attribute_layers):
        code = engine.sigmoid(ops.matmul(code, w[f"decoder{layer}_kernel"]) + w[f"decoder{layer}_bias"])
    if shape.categories:
        rebuilt = engine.sigmoid(ops.matmul(code, ops.transpose(w["decoder_categories"])) + w["decoder_category_bias"])
        own = ops.take_along_axis(rebuilt, batch["categories"], axis=1)
        error = ops.sum(ops.square(rebuilt)) + ops.sum(1 - 2 * own)
    if shape.quantities:
        rebuilt = engine.sigmoid(ops.matmul(code, w["decoder_quantities"]) + w["decoder_quantity_bias"])
        error = error + ops.sum(ops.square(rebuilt - batch["quantities"] / BINS))
    return error


def input_tables(ops: Any, shape: Architecture, w: Tensors, name: str) -> tuple[Tensor, Tensor]:
    """A layer's input projection as a row per token and a row per knot."""
    items = ops.matmul(w["items"], w[f"{name}_items"]) if shape.item_width else w[f"{name}_items"]
    width = w[f"{name}_items"].shape[1]
    if not shape.numbers:
        return items, np.zeros((0, width), np.float32)
    knots = np.kron(np.eye(shape.numbers, dtype=np.float32), _KNOTS)
    return items, ops.matmul(knots, w[f"{name}_numbers"])


def conditioning(
    ops: Any, shape: Architecture, w: Tensors, code: Tensor | None, lengths: Tensor, name: str = "lstm"
) -> tuple[Tensor, Tensor]:
    """What is added to the gates at every step, and the first hidden state."""
    bias = ops.reshape(w[f"{name}_bias"], (1, -1))
    zeros = ops.multiply(ops.zeros_like(lengths, dtype="float32")[:, None], np.zeros(shape.units, np.float32))
    if code is None:
        return bias, zeros
    return (bias, code) if shape.paper else (bias + ops.matmul(code, w[f"{name}_code"]), zeros)


def fold(ops: Any, shape: Architecture, w: Tensors, code: Tensor | None, lengths: Tensor, name: str = "lstm") -> Folded:
    context, first_hidden = conditioning(ops, shape, w, code, lengths, name)
    return Folded(*input_tables(ops, shape, w, name), context, w[f"{name}_recurrent"], first_hidden)


def pooled(state: Tensor, steps: Tensor, pooling: str) -> Tensor:
    """The sequences' vectors, from their final states and a column of their numbers of steps."""
    if pooling == "cell":
        return state[:, CELL]
    return state[:, SUM] / steps + state[:, HIDDEN] if pooling == "mean+last" else state[:, SUM] / steps


def output_layer(ops: Any, shape: Architecture, w: Tensors) -> Output:
    """An item's output row is its own plus a projection of its vector, so rare items borrow from their neighbours."""
    items = w["output_items"] + ops.matmul(w["items"], w["output_tied"]) if shape.item_width else w["output_items"]
    if not shape.numbers:
        return Output(items, w["output_item_bias"], np.zeros((shape.units, 0), np.float32), items[:, :0])
    return Output(items, w["output_item_bias"], w["output_numbers"], w["output_number_bias"] + w["output_number_prior"])


def losses(engine: Engine, shape: Architecture, w: Tensors, batch: Tensors) -> tuple[Tensor, Tensor]:
    """The batch's negative log-likelihood and reconstruction error. ``w`` holds the batch's rows of each table."""
    ops, code, error = engine.ops, None, 0
    if shape.has_attributes:
        code = attribute_code(ops, shape, w, batch)
        error = reconstruction_error(engine, shape, w, batch, code)
        code = code * batch["shown"]
    lstm = fold(ops, shape, w, code, batch["lengths"])
    return engine.next_event_loss(lstm, shape.paper, output_layer(ops, shape, w), batch), error
