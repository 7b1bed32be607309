"""The shape of a NAS network, and its first weights."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Array
from ..data.encoded import Encoded
from ..data.scales import BINS

MAX_LAYERS = 16
PACED = ("categories", "quantities")
_ATTRIBUTES = 32
Weights = dict[str, Array]
History = list[dict[str, float]]  # a run's figures, per epoch
Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Architecture:
    units: int
    item_width: int  # 0 is one-hot input
    tokens: int
    numbers: int  # numeric event columns
    categories: int  # rows of the table of categorical attributes; 0 without any
    quantities: int  # numeric attributes
    attribute_layers: int = 1
    paper: bool = False  # the attribute code as the first hidden state only, and a sigmoid candidate gate

    @property
    def has_attributes(self) -> bool:
        return bool(self.categories or self.quantities)

    def fitting(self, sizes: tuple[int, int, int, int]) -> "Architecture":
        """Itself, if it reads inputs of these sizes."""
        if sizes != (self.tokens, self.numbers, self.categories, self.quantities) or self.attribute_layers > MAX_LAYERS:
            raise ValueError("the network does not fit its vocabularies")
        if not isinstance(self.paper, bool):
            raise ValueError("the network's form is unknown")
        return self

    def attribute_shapes(self) -> Shapes:
        units = self.units
        shapes: Shapes = {"categories": (self.categories, units), "quantities": (self.quantities * BINS, units)}
        for layer in range(1, self.attribute_layers * self.has_attributes):
            shapes |= {f"encoder{layer}_kernel": (units, units), f"encoder{layer}_bias": (units,)}
        return shapes

    def lstm_shapes(self, name: str = "lstm", gates: int = 4) -> Shapes:
        width = gates * self.units
        return {
            f"{name}_items": (self.item_width or self.tokens, width),
            f"{name}_numbers": (self.numbers * BINS, width),
            f"{name}_code": (self.units * (self.has_attributes and not self.paper), width),
            f"{name}_recurrent": (self.units, width),
            f"{name}_bias": (width,),
        }

    def shapes(self) -> Shapes:
        """Every weight of the pretraining network. Those of size 0 are left out."""
        units = self.units
        shapes = {"items": (self.tokens, self.item_width), **self.attribute_shapes(), **self.lstm_shapes()}
        shapes |= {
            "output_items": (self.tokens, units),
            "output_item_bias": (self.tokens,),
            "output_tied": (self.item_width, units),
            "output_numbers": (units, self.numbers * BINS),
            "output_number_bias": (self.tokens, self.numbers * BINS),
            "output_number_prior": (self.numbers * BINS,),
            "decoder_categories": (self.categories, units),
            "decoder_category_bias": (self.categories,),
            "decoder_quantities": (units, self.quantities),
            "decoder_quantity_bias": (self.quantities,),
        }
        for layer in range(1, self.attribute_layers * self.has_attributes):
            shapes |= {f"decoder{layer}_kernel": (units, units), f"decoder{layer}_bias": (units,)}
        return nonempty(shapes)

    def row_sources(self) -> dict[str, str]:
        """Weights with a row per token or per category, and the batch's entry that lists the rows it uses."""
        inputs = ["items"] if self.item_width else ["lstm_items"]
        by_token = dict.fromkeys([*inputs, "output_items", "output_item_bias", "output_number_bias"], "vocabulary")
        return by_token | dict.fromkeys(["categories", "decoder_categories", "decoder_category_bias"], "category_rows")


def attribute_pace(data: Encoded) -> float:
    """A factor for the first attribute layer's learning rate. Adam moves every weight at about that rate, so with
    hundreds of attributes a few steps would take each unit of the code below zero, where it stays.
    """
    return min(1, _ATTRIBUTES / max(1, data.categories.shape[1] + 2 * data.quantities.shape[1]))


def nonempty(shapes: Shapes) -> Shapes:
    return {name: shape for name, shape in shapes.items() if all(shape)}


def random_weights(shapes: Shapes, rng: np.random.Generator, pace: float = 1) -> Weights:
    """Orthogonal recurrent matrices, zero biases, and uniform numbers elsewhere. ``pace`` is `attribute_pace`."""
    weights = {}
    for name, shape in shapes.items():
        if name.endswith(("bias", "prior")):
            weights[name] = np.zeros(shape, np.float32)
        elif name.endswith("recurrent"):
            weights[name] = np.ascontiguousarray(np.linalg.qr(rng.normal(size=shape[::-1]))[0].T, np.float32)
        else:
            is_table = name in ("items", "categories")
            limit = 0.3 if is_table else np.sqrt(6 / (min(shape[0], 512) + shape[1]))
            weights[name] = (rng.random(shape, np.float32) * 2 - 1) * np.float32(
                limit * pace**0.5 if name in PACED else limit
            )
    return weights
