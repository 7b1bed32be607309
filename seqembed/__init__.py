"""Embeddings, outliers and predictions for sequences of events with attributes.

Names are imported on first use, so that ``import seqembed`` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.corpus import Corpus as Corpus
    from .data.driving import driving_states as driving_states
    from .data.graphs import transition_graphs as transition_graphs
    from .data.ticketing import make_ticketing as make_ticketing
    from .errors import InputError as InputError
    from .estimators.base import load as load
    from .estimators.graphs.collective import CollectiveEncoder as CollectiveEncoder
    from .estimators.graphs.dynamic import DynamicEncoder as DynamicEncoder
    from .estimators.graphs.structured import StructuredEncoder as StructuredEncoder
    from .estimators.nas import NAS as NAS
    from .estimators.outliers.detector import OutlierDetector as OutlierDetector
    from .estimators.segments.segmenter import Segmenter as Segmenter
    from .estimators.similar import SimilarityIndex as SimilarityIndex
    from .estimators.supervised.estimators import SequenceClassifier as SequenceClassifier
    from .estimators.supervised.estimators import SequenceRegressor as SequenceRegressor
    from .estimators.word2vec import Vectors as Vectors
    from .export import export_onnx as export_onnx
    from .kernels.threads import set_threads as set_threads
    from .reporting.page import report as report

__version__ = "0.3.0"

_HOMES = {
    "NAS": "estimators.nas",
    "CollectiveEncoder": "estimators.graphs.collective",
    "Corpus": "data.corpus",
    "DynamicEncoder": "estimators.graphs.dynamic",
    "InputError": "errors",
    "OutlierDetector": "estimators.outliers.detector",
    "Segmenter": "estimators.segments.segmenter",
    "SimilarityIndex": "estimators.similar",
    "SequenceClassifier": "estimators.supervised.estimators",
    "SequenceRegressor": "estimators.supervised.estimators",
    "StructuredEncoder": "estimators.graphs.structured",
    "Vectors": "estimators.word2vec",
    "driving_states": "data.driving",
    "export_onnx": "export",
    "set_threads": "kernels.threads",
    "report": "reporting.page",
    "load": "estimators.base",
    "make_ticketing": "data.ticketing",
    "transition_graphs": "data.graphs",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "spark":
        return import_module(".spark", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'seqembed' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
