"""A model as one ONNX file that reads raw events: its vocabularies and scales are part of the graph."""

import json
import os
import string
import unicodedata
from typing import Any

import numpy as np

from .data.encoded import BOUNDARY, FIRST_ITEM, UNKNOWN
from .data.features import Features, date_parts
from .data.scales import Scale
from .data.vocabulary import Vocabulary
from .errors import InputError
from .estimators.nas import NAS
from .estimators.supervised.estimators import SequenceClassifier
from .estimators.supervised.model import SupervisedModel
from .files import replacing
from .networks import heads, nas
from .networks.engine import Tensor, Tensors
from .networks.onnx.engine import OnnxEngine, padded_batch
from .networks.onnx.tracing import Graph

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_LARGEST = 2**31 - 2**24  # bytes in one protobuf message


def export_onnx(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a `NAS`, or a classifier or regressor without trees. ``docs/serving.md`` lists the inputs."""
    if not isinstance(model, NAS | SupervisedModel):
        raise InputError(f"A NAS, a classifier or a regressor can be exported; got a {type(model).__name__}.")
    model._fitted()
    if isinstance(model, SupervisedModel) and model._ensemble.forest is not None:
        raise InputError(
            "This model blends networks with boosted trees, which are not exported, and its networks alone would score "
            "differently. Fit it with ensemble=False (--no-ensemble) or ensemble='networks'."
        )
    graph, features = Graph(), model.features_
    events, lengths = _events(graph, features)
    attributes = _attributes(graph, features)
    if isinstance(model, NAS):
        name, width = "vectors", model.architecture_.units
        result = _vectors(graph, model, padded_batch(graph, events, lengths) | attributes)
    else:
        head = model._ensemble.head
        name, width = "probabilities" if isinstance(model, SequenceClassifier) else "predictions", head.outputs
        result = _predictions(graph, model, padded_batch(graph, events, lengths, *head.window) | attributes)
    if sum(len(constant.raw_data) for constant in graph.constants) > _LARGEST:
        raise InputError("This model's tables pass the 2 GB that an ONNX file can hold. Fit it on fewer items.")
    written = graph.model(name, result, ["sequences", width])
    if isinstance(model, SequenceClassifier):
        written.metadata_props.add(key="classes", value=json.dumps(model.classes_.tolist(), default=str))
    with replacing(path) as file:
        file.write(written.SerializeToString())


def _vectors(graph: Graph, model: NAS, batch: Tensors) -> Tensor:
    shape, w = model.architecture_, model.weights_
    code = nas.attribute_code(graph, shape, w, batch) if shape.has_attributes else None
    state = OnnxEngine(graph).final_state(nas.fold(graph, shape, w, code, batch["lengths"]), shape.paper, batch)
    return nas.pooled(state, batch["sizes"], model._option("pooling"))


def _predictions(graph: Graph, model: Any, batch: Tensors) -> Tensor:
    outputs = sum(heads.outputs(OnnxEngine(graph), model._ensemble.head, w, batch) for w in model.networks_)
    blended = outputs * (model._ensemble.blend.weights[0] / len(model.networks_)) + model._ensemble.blend.bias
    if isinstance(model, SequenceClassifier):
        return graph.node("Softmax", blended, axis=1)
    return blended * model._spread + model._centre


def _events(graph: Graph, features: Features) -> tuple[Tensors, Tensor]:
    """Tokens and levels, each after a row for the boundary; and the sequences' lengths."""
    items, lengths = graph.input("items", object, "events"), graph.input("lengths", np.int64, "sequences")
    tokens = _looked_up(graph, items, features.items, FIRST_ITEM, UNKNOWN)
    events, columns = {"tokens": graph.node("Pad", tokens, [1, 0], BOUNDARY)}, []
    if features.gap is not None:
        times = graph.node("Pad", graph.input("times", np.float64, "events"), [1, 1])
        starts = graph.node("CumSum", lengths, 0, exclusive=1)
        gaps = graph.node("ScatterElements", times[1:] - times[:-1], starts, starts.astype(np.float64) * np.nan)
        columns.append(_levels(graph, features.gap, gaps[:-1]))
    for name, scale in features.values.items():
        columns.append(_levels(graph, scale, graph.input(f"value:{name}", np.float64, "events")))
    if columns:
        events["levels"] = graph.node("Pad", graph.columns(columns), [1, 0, 0, 0])
    return events, lengths


def _attributes(graph: Graph, features: Features) -> Tensors:
    batch, categories, quantities = {}, [], []
    for (name, known), offset in zip(features.categories.items(), features.category_offsets, strict=False):
        categories.append(_looked_up(graph, graph.input(f"attribute:{name}", object, "sequences"), known, offset, 0))
    for name, scales in features.quantities.items():
        numbers = graph.input(f"attribute:{name}", np.float64, "sequences")
        parts = date_parts(numbers, len(scales) > 1)
        quantities += [_levels(graph, scale, part) for scale, part in zip(scales, parts, strict=True)]
    if categories:
        batch["categories"] = graph.columns(categories)
        batch["trust"] = graph.take(features.trust, batch["categories"])
    if quantities:
        batch["quantities"] = graph.columns(quantities)
    return batch


def _looked_up(graph: Graph, names: Tensor, known: Vocabulary, offset: int, unknown: int) -> Tensor:
    """`Vocabulary.find` in the graph: a name as it is, or else whatever the case of its letters."""
    exact = graph.lookup(names, {name: at + int(offset) for at, name in enumerate(known.names)}, -1)
    # Only the C locale is on every machine, and it lowers only ASCII. An empty list would not come back empty.
    padded = graph.concatenate([names, np.array(["?"], object)], 0)
    lowered = graph.node("StringNormalizer", padded, case_change_action="LOWER", locale="C")[:-1]
    spellings = sorted({spelling for name in known.names for spelling in _lowered_spellings(name)})
    found = known.find_loosely(spellings).tolist()
    table = {spelling: at + int(offset) for spelling, at in zip(spellings, found, strict=True) if at >= 0}
    return graph.where(exact < 0, graph.lookup(lowered, table or {"": unknown}, unknown), exact)


def _lowered_spellings(name: str) -> set[str]:
    """What is left of a name's spellings once their ASCII letters are in lower case."""
    if name.isascii():
        return {
            name.lower(),
            name.removesuffix(".0").lower(),
            f"{name.lower()}.0" if name[-1:].isdigit() else name.lower(),
        }
    cases = [spell(name) for spell in (str, str.lower, str.upper, str.title, str.capitalize, str.swapcase)]
    return {unicodedata.normalize(form, case).translate(_LOWER) for case in cases for form in ("NFC", "NFD")}


def _levels(graph: Graph, scale: Scale, numbers: Tensor) -> Tensor:
    """`Scale.levels` in the graph. onnxruntime has neither interpolation nor an arcsinh of doubles."""
    sizes = graph.node("Abs", numbers) / scale.unit
    points = graph.log(sizes + graph.node("Sqrt", sizes * sizes + 1))
    points = graph.where(numbers < 0, 0 - points, points)
    levels = 1 + graph.sum(graph.clip((points[:, None] - scale.knots[:-1]) / np.diff(scale.knots), 0, 1), 1)
    return graph.where(graph.node("Equal", numbers, numbers, dtype=bool), levels, 0).astype(np.float32)
