"""Embeddings, outliers and predictions for sequences of events with attributes.

Names are imported on first use, so that ``import seqembed`` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.corpus import Corpus
    from .data.ticketing import make_ticketing
    from .errors import InputError
    from .estimators.base import load
    from .estimators.nas import NAS
    from .estimators.outliers.detector import OutlierDetector
    from .estimators.supervised.estimators import SequenceClassifier, SequenceRegressor
    from .estimators.word2vec import Vectors

__version__ = "0.1.0"
__all__ = [
    "NAS",
    "Corpus",
    "InputError",
    "OutlierDetector",
    "SequenceClassifier",
    "SequenceRegressor",
    "Vectors",
    "load",
    "make_ticketing",
]

_HOMES = {
    "NAS": "estimators.nas",
    "Corpus": "data.corpus",
    "InputError": "errors",
    "OutlierDetector": "estimators.outliers.detector",
    "SequenceClassifier": "estimators.supervised.estimators",
    "SequenceRegressor": "estimators.supervised.estimators",
    "Vectors": "estimators.word2vec",
    "load": "estimators.base",
    "make_ticketing": "data.ticketing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seqembed' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
