"""A fitted network with rows for more items and categories, which gives what it gave."""

from dataclasses import replace

import numpy as np

from ..data.arrays import Array
from ..data.encoded import UNKNOWN
from .architecture import Architecture, Weights


def with_items(
    shape: Architecture, weights: Weights, count: int, vectors: Array | None, share: float
) -> tuple[Architecture, Weights]:
    """``count`` more items, read by their ``vectors``. Together they take a ``share`` of the unknown item's chance."""
    if not count:
        return shape, weights
    grown = dict(weights)
    for name, source in shape.row_sources().items():
        if source == "vocabulary" and name in weights:
            grown[name] = np.concatenate([weights[name], np.repeat(weights[name][[UNKNOWN]], count, axis=0)])
    new = slice(shape.tokens, None)
    if vectors is not None:
        grown["items"][new] = vectors
        grown["output_items"][new] += (weights["items"][UNKNOWN] - vectors) @ weights["output_tied"]
    grown["output_item_bias"][new] += np.log(share / count)
    grown["output_item_bias"][UNKNOWN] += np.log1p(-share)
    return replace(shape, tokens=shape.tokens + count), grown


def with_categories(
    shape: Architecture, weights: Weights, places: Array, old_trust: Array, trust: Array
) -> tuple[Architecture, Weights]:
    """The old categories move to ``places``, and add to the code what they added. A new one adds nothing yet."""
    if not shape.categories:
        return shape, weights
    grown = dict(weights)
    for name, source in shape.row_sources().items():
        if source == "category_rows":
            grown[name] = np.zeros((len(trust), *weights[name].shape[1:]), np.float32)
            grown[name][places] = weights[name]
    grown["categories"][places[1:]] *= (old_trust[1:] / trust[places[1:]])[:, None]
    return replace(shape, categories=len(trust)), grown
