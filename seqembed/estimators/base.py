"""What every estimator shares: the scikit-learn protocol, saving and loading."""

import copy
import os
from datetime import timedelta
from functools import cached_property
from importlib import import_module
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..data.arrays import Array
from ..data.conventions import reread
from ..data.corpus import Corpus, as_corpus
from ..data.features import Features
from ..errors import InputError
from ..networks.architecture import Shapes, Weights
from . import storage
from .migrations import migrated
from .storage import State
from .word2vec import restore_choice, store_choice

_HOMES = {
    "NAS": "nas",
    "CollectiveEncoder": "graphs.collective",
    "DynamicEncoder": "graphs.dynamic",
    "StructuredEncoder": "graphs.structured",
    "OutlierDetector": "outliers.detector",
    "Segmenter": "segments.segmenter",
    "SequenceClassifier": "supervised.estimators",
    "SequenceRegressor": "supervised.estimators",
}


class Estimator(BaseEstimator):
    """Fitted state is NumPy arrays and plain values. Whatever derives from it is a `cached_property`."""

    columns_: dict[str, Any]
    features_: Features

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically. `seqembed.load` reads it."""
        storage.write(path, self._stored())

    def reading_options(self) -> dict[str, Any]:
        """The keywords with which `Corpus.from_events` reads new tables as this model's were read."""
        features = self._fitted().features_
        known = {"categorical": list(features.categories), "attribute_columns": features.attribute_names}
        return {"values": list(features.values)} | self.columns_ | known | {"conventions": features.conventions}

    def _input(self, sequences: Any) -> Corpus:
        """What a user gives to a fitted model, read as the model's own data was."""
        features = self._fitted().features_
        contents = reread(as_corpus(sequences).contents, features.conventions)
        features.report_unknown(contents, only_most=True)
        return Corpus.from_contents(contents)

    def _stored(self) -> State:
        check_is_fitted(self)
        return {"settings": settings_of(self), "columns": self.columns_, "state": self._state()}

    def _state(self) -> State:
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        raise NotImplementedError

    def _derived(self) -> list[str]:
        return [name for name in vars(self) if isinstance(getattr(type(self), name, None), cached_property)]

    def _forget_derived(self) -> None:
        for name in self._derived():
            delattr(self, name)

    def __getstate__(self) -> dict[str, Any]:
        derived = self._derived()
        return {name: value for name, value in super().__getstate__().items() if name not in derived}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "columns_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _fitted(self) -> Self:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # raises scikit-learn's error
        return self


class Encoder(TransformerMixin, Estimator):
    """An estimator whose `transform` gives a float32 row per sequence."""

    vector_size: int
    seed: int | None
    verbose: bool | int
    _width: int  # of the fitted model's vectors

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        prefix = _kind(self).removesuffix("Encoder").lower()
        return np.array([f"{prefix}{at}" for at in range(self._fitted()._width)], object)

    def _matrix(self, corpus: Corpus) -> Array:
        """`transform` of an `_input`, as an array, whatever scikit-learn's `set_output` or `set_config` ask for."""
        raise NotImplementedError

    def _overall(self, corpus: Corpus) -> Array:
        """Vectors to group sequences by."""
        return self._matrix(corpus)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


class KeepsEncoder(Estimator):
    """An estimator whose fitted ``encoder`` stays fitted in a clone."""

    encoder: Any

    def __sklearn_clone__(self) -> Self:
        params = self.get_params(deep=False)
        others = {name: clone(value, safe=False) for name, value in params.items() if name != "encoder"}
        return type(self)(encoder=copy.copy(self.encoder), **others)


def load(path: str | os.PathLike[str]) -> Any:
    """Open any saved estimator. No code in the file is run."""
    stored, version = storage.read(path)
    try:
        return restored(migrated(stored, version))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error


def restored(stored: State) -> Any:
    estimator = _unfitted(stored["settings"])
    estimator.columns_ = dict(stored["columns"])
    estimator._restore(stored["state"])
    return estimator


def settings_of(estimator: Estimator) -> State:
    params = estimator.get_params(deep=False)
    if "word2vec" in params:
        params["word2vec"] = store_choice(params["word2vec"], getattr(estimator, "wv", None))
    if params.get("encoder") is not None:
        params["encoder"] = settings_of(params["encoder"])
    if isinstance(params.get("class_weight"), dict):  # JSON keys are text
        params["class_weight"] = list(params["class_weight"].items())
    if isinstance(params.get("window"), timedelta | np.timedelta64):
        params["window"] = str(pd.Timedelta(params["window"]))
    return {"class": _kind(estimator), "params": params}


def _kind(estimator: Estimator) -> str:
    return next(base.__name__ for base in type(estimator).__mro__ if base.__name__ in _HOMES)


def _unfitted(settings: State) -> Any:
    params = dict(settings["params"])
    if "word2vec" in params:
        params["word2vec"] = restore_choice(params["word2vec"])
    if params.get("encoder") is not None:
        params["encoder"] = _unfitted(params["encoder"])
    if isinstance(params.get("class_weight"), list):
        params["class_weight"] = dict(params["class_weight"])
    return getattr(import_module(f".{_HOMES[settings['class']]}", __package__), settings["class"])(**params)


def checked_weights(weights: Weights, shapes: Shapes) -> Weights:
    """Weights from a file. The kernels check no bounds, so every size is checked here."""
    found = {name: array.shape for name, array in weights.items()}
    if found != shapes or any(array.dtype != np.float32 or not np.isfinite(array).all() for array in weights.values()):
        raise ValueError("the weights do not fit the network")
    return weights


def training_corpus(sequences: Any) -> Corpus:
    corpus = as_corpus(sequences)
    if not len(corpus.contents.codes):
        raise InputError("There are no events to fit on. If the corpus is an iterator, it may be used up.")
    return corpus


def require_count(name: str, value: Any, auto: bool = False, least: int = 1) -> None:
    if not ((auto and value == "auto") or (isinstance(value, Integral) and int(value) >= least)):
        raise InputError(f"{name} must be a whole number from {least}{' or auto' * auto}; got {value!r}.")


def require_between(name: str, value: Any, low: float, high: float, auto: bool = False) -> None:
    if not ((auto and value == "auto") or (isinstance(value, Real) and low <= float(value) < high)):
        raise InputError(f"{name} must be at least {low} and below {high}; got {value!r}.")
