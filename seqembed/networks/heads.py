"""Networks for labels: a body that pools a sequence, and dense layers over it and the attribute code."""

from dataclasses import dataclass
from itertools import pairwise

from ..data.scales import BINS
from ..kernels.lstm import HIDDEN, PEAK, SUM
from . import nas
from .architecture import Architecture, Shapes, nonempty
from .engine import Bodies, Tensor, Tensors

WIDTHS = (2, 3, 5, 8)  # of the TextCNN's branches
BLOG_WINDOW = 50


@dataclass(frozen=True)
class Head:
    base: Architecture
    body: str  # "nas", "bilstm", "bigru" or "textcnn"
    outputs: int
    blog: bool = False  # the blog's sizes, on the last BLOG_WINDOW events

    @property
    def directions(self) -> tuple[str, ...]:
        return {"nas": ("lstm",), "textcnn": ()}.get(self.body, ("lstm", "reverse"))

    @property
    def window(self) -> tuple[int | None, bool]:
        """How many of the last steps it reads, and whether fewer are padded to as many."""
        return BLOG_WINDOW if self.blog else None, self.blog and self.body == "textcnn"

    @property
    def filters(self) -> tuple[int, int]:
        return (64, 32) if self.blog else (32, 16)

    @property
    def widths(self) -> list[int]:
        """Of the dense layers' inputs."""
        if self.body == "textcnn":
            pooled = self.filters[1] * (sum(BLOG_WINDOW - width for width in WIDTHS) if self.blog else 3 * len(WIDTHS))
        else:
            pooled = len(self.directions) * self.base.units * (1 if self.blog else 3)
        hidden = ([1024, 256] if self.body == "textcnn" else []) if self.blog else [128]
        return [pooled + self.base.units * self.base.has_attributes + (not self.blog), *hidden]

    @property
    def dropouts(self) -> list[float]:
        return ([0.8, 0.5, 0.5] if self.body == "textcnn" else [0.2]) if self.blog else [0.3, 0.3]

    def shapes(self) -> Shapes:
        base = self.base
        shapes: Shapes = {"items": (base.tokens, base.item_width), **base.attribute_shapes()}
        for name in self.directions:
            shapes |= base.lstm_shapes(name, 3 if self.body == "bigru" else 4)
        if self.body == "textcnn":
            first, second = self.filters
            shapes["conv_items"] = base.item_width or base.tokens, sum(WIDTHS) * first
            shapes["conv_numbers"] = base.numbers * BINS, sum(WIDTHS) * first
            shapes["conv_bias"] = (len(WIDTHS) * first,)
            shapes |= {f"branch{at}_kernel": (2 * first, second) for at in range(len(WIDTHS))}
            shapes["branch_bias"] = (len(WIDTHS) * second,)
        for at, (inputs, outputs) in enumerate(pairwise([*self.widths, self.outputs])):
            shapes |= {f"dense{at}_kernel": (inputs, outputs), f"dense{at}_bias": (outputs,)}
        return nonempty(shapes)

    def row_sources(self) -> dict[str, str]:
        one_hot = [f"{name}_items" for name in self.directions or ["conv"]]
        return dict.fromkeys(["items"] if self.base.item_width else one_hot, "vocabulary") | {
            "categories": "category_rows"
        }


def outputs(engine: Bodies, head: Head, w: Tensors, batch: Tensors, last: bool = True) -> Tensor:
    """Logits, or a standardised number; or without the ``last`` layer, its input. The batch may bring dropout masks."""
    ops = engine.ops
    code = nas.attribute_code(ops, head.base, w, batch) if head.base.has_attributes else None
    parts = _textcnn(engine, head, w, batch) if head.body == "textcnn" else _recurrent(engine, head, w, batch, code)
    parts += [] if code is None else [code]
    parts += [] if head.blog else [ops.log(batch["sizes"]) / 3]
    x = ops.concatenate(parts, axis=1)
    for at in range(len(head.widths)):
        x = engine.relu(x) if at else x
        if not last and at == len(head.widths) - 1:
            break
        x = x * batch[f"keep{at}"] if f"keep{at}" in batch else x
        x = engine.dense(x, w[f"dense{at}_kernel"]) + w[f"dense{at}_bias"]
    return x


def _recurrent(engine: Bodies, head: Head, w: Tensors, batch: Tensors, code: Tensor | None) -> list[Tensor]:
    parts = []
    for name in head.directions:
        steps = (
            batch if name == "lstm" else {**batch, "tokens": batch["reverse_tokens"], "levels": batch["reverse_levels"]}
        )
        folded = nas.fold(engine.ops, head.base, w, code, batch["lengths"], name)
        state = engine.final_state(folded, head.base.paper, steps)
        parts += [state[:, HIDDEN]] + ([] if head.blog else [state[:, SUM] / batch["sizes"], state[:, PEAK]])
    return parts


def _textcnn(engine: Bodies, head: Head, w: Tensors, batch: Tensors) -> list[Tensor]:
    ops, (first, second) = engine.ops, head.filters
    x = engine.relu(engine.convolve(*nas.input_tables(ops, head.base, w, "conv"), WIDTHS, batch) + w["conv_bias"])
    branches = []
    for at, part in enumerate(ops.split(x, len(WIDTHS), axis=1)):
        kernel = w[f"branch{at}_kernel"]  # the earlier step's rows, then the current one's
        earlier = ops.matmul(part, kernel[:first])
        earlier = ops.concatenate([earlier[:1], earlier[:-1]], axis=0) * batch["continues"]
        bias = w["branch_bias"][at * second : (at + 1) * second]
        branches.append(engine.relu(earlier + ops.matmul(part, kernel[first:]) + bias))
    if head.blog:  # flatten the places where both convolutions lie wholly inside the window
        flat = (ops.reshape(branch, (-1, BLOG_WINDOW * second)) for branch in branches)
        return [ops.split(branch, [width * second], axis=1)[1] for branch, width in zip(flat, WIDTHS, strict=True)]
    x = ops.concatenate(branches, axis=1)
    sums, peaks = engine.pools(x, batch)
    return [sums / batch["sizes"], peaks, ops.take(x, batch["ends"], axis=0)]
