"""The engine that writes ONNX. Its batches are padded on the right, and then flattened."""

from typing import Any

import numpy as np

from ...data.scales import BINS
from ...kernels.convolution import taps
from ..engine import Folded, Tensor, Tensors
from .tracing import Graph


def padded_batch(
    graph: Graph, events: Tensors, lengths: Tensor, window: int | None = None, filled: bool = False
) -> Tensors:
    """`data.batches.whole_sequences` in the graph. ``events`` has a row per event, after one for the boundary."""
    starts, steps = graph.node("CumSum", lengths, 0, exclusive=1)[:, None], lengths + 1
    sizes = steps if window is None else steps * 0 + window if filled else graph.alike("Min", steps, window)
    times = graph.arange(graph.max(sizes, 0))[None, :]
    mask, rows = times < sizes[:, None], graph.node("CumSum", sizes * 0 + graph.max(sizes, 0), 0, exclusive=1)
    batch = {
        "lengths": sizes,
        "sizes": sizes.astype(np.float32)[:, None],
        "mask": mask[:, :, None],
        "grid": graph.concatenate([graph.node("Shape", mask, dtype=np.int64), [-1]], 0),
        "ends": rows + sizes - 1,
        "continues": graph.reshape((times + starts * 0 > 0).astype(np.float32), (-1, 1)),
    }
    for prefix, step in (("", times + (steps - sizes)[:, None]), ("reverse_", lengths[:, None] - times)):
        places = graph.reshape((starts + step) * mask.astype(np.int64) * (step > 0).astype(np.int64), (-1,))
        batch |= {prefix + name: graph.take(array, places) for name, array in events.items()}
        batch.setdefault(prefix + "levels", None)
    return batch


class OnnxEngine:
    def __init__(self, graph: Graph) -> None:
        self.ops: Any = graph

    def sigmoid(self, x: Tensor) -> Tensor:
        return self.ops.node("Sigmoid", x)

    def relu(self, x: Tensor) -> Tensor:
        return self.ops.node("Relu", x)

    def dense(self, x: Tensor, kernel: Tensor) -> Tensor:
        return self.ops.matmul(x, kernel)

    def _looked_up(self, items: Tensor, numbers: Tensor, batch: Tensors) -> Tensor:
        """(sequences, steps, width): each step's item row, plus its numbers' interpolated rows."""
        ops = self.ops
        rows = ops.take(items, batch["tokens"])
        if len(numbers):
            shares = self.relu(1 - ops.node("Abs", batch["levels"][:, :, None] - np.arange(BINS)))
            rows = rows + ops.matmul(ops.reshape(shares, (-1, len(numbers))), numbers)
        return ops.reshape(rows, batch["grid"])

    def final_state(self, lstm: Folded, sigmoid_candidate: bool, batch: Tensors) -> Tensor:
        ops, (units, width) = self.ops, lstm.recurrent.shape
        gates = self._looked_up(lstm.items, lstm.numbers, batch) + lstm.context[:, None]
        is_lstm = width == 4 * units
        order = np.arange(width).reshape(-1, units)[[0, 3, 1, 2] if is_lstm else [0, 1, 2]].ravel()  # ONNX's own
        candidate = "Sigmoid" if sigmoid_candidate else "Tanh"
        options = {"activations": ["Sigmoid", candidate, "Tanh"]} if is_lstm else {"linear_before_reset": 1}
        states, *last = ops.node(
            "LSTM" if is_lstm else "GRU",
            ops.node("Transpose", gates, perm=[1, 0, 2]),
            np.eye(width, dtype=np.float32)[None, order],
            lstm.recurrent.T[None, order],
            None,
            batch["lengths"].astype(np.int32),
            lstm.first_hidden[None],
            outputs=2 + is_lstm,
            hidden_size=units,
            **options,
        )
        pools = self._pools(ops.node("Transpose", states[:, 0], perm=[1, 0, 2]), batch)
        return ops.concatenate([block[:, None] for block in (last[0][0], last[-1][0], *pools)], 1)

    def convolve(self, items: Tensor, numbers: Tensor, widths: tuple[int, ...], batch: Tensors) -> Tensor:
        ops = self.ops
        blocks = ops.split(self._looked_up(items, numbers, batch), sum(widths), 2)
        branches: list[Tensor] = [0] * len(widths)
        for (branch, lag), block in zip(taps(widths).tolist(), blocks, strict=True):
            branches[branch] += ops.node("Pad", block, [0, lag, 0, 0, 0, 0])[:, :-lag] if lag else block
        return ops.reshape(ops.concatenate(branches, 2), (-1, items.shape[1] // sum(widths) * len(widths)))

    def pools(self, x: Tensor, batch: Tensors) -> tuple[Tensor, Tensor]:
        return self._pools(self.ops.reshape(x, batch["grid"]), batch)

    def _pools(self, x: Tensor, batch: Tensors) -> tuple[Tensor, Tensor]:
        ops = self.ops
        return ops.sum(ops.where(batch["mask"], x, 0), 1), ops.max(ops.where(batch["mask"], x, -np.inf), 1)
