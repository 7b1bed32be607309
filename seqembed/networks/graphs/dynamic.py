"""PTARL: a dense encoder per window, a GRU across windows, a decoder, and a pull between peers."""

import numpy as np

from ...data.arrays import Array
from ..architecture import Shapes, Weights
from ..engine import Basics, NumpyEngine, Tensor, Tensors
from ..gru import gru_step
from .layers import hidden_width, stack, stack_shapes

PIECE = 8  # windows that one gradient flows back through


def shapes(width: int, units: int, gru: bool) -> Shapes:
    hidden = hidden_width(units)
    result = stack_shapes("encoder", width, hidden, (3 if gru else 1) * units)
    return (
        result | stack_shapes("decoder", units, hidden, width) | ({"gru_recurrent": (units, 3 * units)} if gru else {})
    )


def step(engine: Basics, w: Tensors, encoded: Tensor, previous: Tensor) -> Tensor:
    """A window's code. The encoder's last layer is the GRU's input projection."""
    ops = engine.ops
    if "gru_recurrent" not in w:
        return ops.tanh(encoded)
    return gru_step(ops, engine.sigmoid, encoded, previous, w["gru_recurrent"])


def peer_term(engine: Basics, codes: Tensor, present: Tensor, similarity: Tensor) -> Tensor:
    """The mean of ``s_ij * |z_i - z_j|²`` over the pairs that both have a window, over their mean ``|z_i - z_j|²``.

    Without that unit, shrinking every code would meet the term and move no one nearer to a peer.
    ``codes`` is (windows, sequences, units), and ``present`` is (windows, sequences).
    """
    ops = engine.ops
    sizes = ops.sum(ops.square(codes), axis=2)
    distances = sizes[:, :, None] + sizes[:, None, :] - 2 * ops.matmul(codes, ops.transpose(codes, (0, 2, 1)))
    distances = distances * present[:, :, None] * present[:, None, :]
    return ops.sum(similarity * distances) / (ops.sum(distances) + 1e-3)


def loss(engine: Basics, w: Tensors, batch: Tensors, peer_weight: float) -> Tensor:
    """The slots are every piece's first window, then every second, and so on to `PIECE`.

    ``batch["graphs"]`` has a row for each slot in ``batch["filled"]``, and ``batch["rows"]`` leads back.
    """
    ops, graphs, present = engine.ops, batch["graphs"], batch["present"]
    units = w["decoder0_kernel"].shape[0]
    codes = [ops.multiply(batch["statistics"][:, :1], np.zeros(units, np.float32))]
    slots = ops.take(stack(engine, w, "encoder", graphs * batch["shown"]), batch["rows"], axis=0)
    for encoded in ops.split(slots, PIECE):
        codes.append(step(engine, w, encoded, codes[-1]))
    rebuilt = stack(engine, w, "decoder", ops.take(ops.concatenate(codes[1:]), batch["filled"], axis=0))
    similarity = engine.relu(ops.matmul(batch["statistics"], ops.transpose(batch["statistics"])))
    peers = peer_term(engine, ops.stack(codes[1:]), ops.reshape(present, (PIECE, -1)), similarity)
    return ops.sum(ops.square(rebuilt - graphs)) / ops.sum(present) + peer_weight * peers


def window_codes(w: Weights, graphs: Tensor, offsets: Array) -> Array:
    """A code per window. Sequence ``s`` is the rows from ``offsets[s]`` to ``offsets[s + 1]``."""
    engine, lengths = NumpyEngine(), np.diff(offsets)
    encoded, order = stack(engine, w, "encoder", graphs), np.argsort(-lengths)
    codes = np.empty((len(encoded), len(w["decoder0_kernel"])), np.float32)
    state, starts = np.zeros((len(lengths), codes.shape[1]), np.float32), offsets[order]
    for time, active in enumerate(np.searchsorted(-lengths[order], -np.arange(lengths.max(initial=0)))):
        rows = starts[:active] + time
        codes[rows] = state = step(engine, w, encoded[rows], state[:active])
    return codes
