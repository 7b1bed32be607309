"""`SequenceClassifier` and `SequenceRegressor`."""

import logging
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax
from scipy.stats import rankdata
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score

from ...data.arrays import Array
from ...errors import InputError, require_choice
from ...networks.finetuning import Examples
from ..nas import NAS
from ..storage import State
from .gross_targets import usual_range
from .intervals import auc_interval, r2_interval
from .model import SupervisedModel

logger = logging.getLogger(__name__)
MAX_CLASSES = 1000


class SequenceClassifier(ClassifierMixin, SupervisedModel):
    """Predicts a class per sequence, with calibrated probabilities.

    Parameters
    ----------
    encoder : a fitted `NAS` to start from, which is never changed; an unfitted one to pretrain with; or ``None``.
    head : ``"nas"`` fine-tunes the pretrained LSTM. ``"textcnn"`` and ``"bilstm"`` start from the item vectors.
    word2vec : as for `NAS`, when there is no encoder.
    ensemble : ``"auto"`` blends five folds' networks with boosted trees on counts, gaps and attributes.
        ``"networks"`` leaves the trees out, and ``False`` is one network.
    seed : one seed and one thread count give one result.
    class_weight : ``"balanced"``, or a dict from class to weight. Probabilities then reflect the weights.
    preset : ``"blog"`` gives the TextCNN or BiLSTM the blog's sizes and its window of the last 50 events.
    cell : ``"gru"`` makes the BiLSTM a bidirectional GRU, on stock Keras.
    pretrain : whether to pretrain a NAS after word2vec. ``"auto"`` does so for the ``"nas"`` head.
    freeze : keep the ``"items"`` vectors, or the whole ``"encoder"``, as pretraining left them.
    epochs : ``"auto"`` stops when the held-out loss stops falling, and restores the best weights.
    batch_size, learning_rate, engine, verbose : as for `NAS`.

    Attributes
    ----------
    classes_ : the labels, sorted.
    held_out_ : metrics with a 95% interval, for ``"network"``, ``"trees"`` and the whole ``"model"``, on rows that
        one fold's model neither trained on, nor stopped or was blended by.
    history_ : a dict per network and epoch, with ``val_loss`` and ``val_auc``.
    """

    def __init__(
        self,
        encoder: NAS | None = None,
        head: str = "nas",
        word2vec: Any = None,
        ensemble: bool | str = "auto",
        seed: int | None = 0,
        *,
        class_weight: dict[Any, float] | str | None = None,
        preset: str | None = None,
        cell: str = "lstm",
        pretrain: bool | str = "auto",
        freeze: str | None = None,
        epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        engine: str = "auto",
        verbose: bool | int = False,
    ) -> None:
        super().__init__(
            encoder, head, word2vec, ensemble, seed, preset=preset, cell=cell, pretrain=pretrain, freeze=freeze,
            epochs=epochs, batch_size=batch_size, learning_rate=learning_rate, engine=engine, verbose=verbose,
        )  # fmt: skip
        self.class_weight = class_weight

    score = SupervisedModel.score

    def predict_proba(self, corpus: Any) -> Array:
        """A row per sequence and a column per class, in the order of `classes_`."""
        return np.asarray(softmax(self._outputs(corpus), axis=1))

    def _learn_labels(self, train: pd.DataFrame, apart: pd.DataFrame | None) -> None:
        if train["y"].nunique() < 2:
            raise InputError(
                f"The labelled rows have only one class, {train['y'].tolist()[0]!r}. A classifier needs two."
            )
        classes = pd.factorize(pd.concat([train, apart])["y"].infer_objects(), sort=True)[1].to_numpy()
        if (classes.dtype.kind == "f" and len(classes) > 20 and (classes % 1).any()) or len(classes) > MAX_CLASSES:
            raise InputError(
                f"y has {len(classes):,} distinct values. For numbers, use SequenceRegressor (--regress). "
                f"The limit is {MAX_CLASSES:,} classes."
            )
        names = pd.Series([name for name in classes if isinstance(name, str) and len(name) > 1], dtype=str)
        if len(twins := names[names.str.strip().str.casefold().duplicated(keep=False)]):
            raise InputError(f"Some labels differ only in letter case or spaces: {twins.tolist()[:4]}. Mend them.")
        self.classes_ = classes
        if isinstance(self.class_weight, dict):
            if strangers := [key for key in self.class_weight if key not in classes.tolist()]:
                raise InputError(f"class_weight names {strangers[0]!r}, and the classes are {classes.tolist()}.")
            self._class_weights = np.array([self.class_weight.get(key, 1) for key in classes.tolist()], float)
        elif self.class_weight in (None, "balanced"):
            totals = np.bincount(self._codes(train["y"]), train["weight"], len(classes))
            self._class_weights = 1 / np.where(totals * bool(self.class_weight), totals, 1)
        else:
            raise InputError(f"class_weight must be None, 'balanced' or a dict; got {self.class_weight!r}.")
        if not (np.isfinite(self._class_weights) & (self._class_weights > 0)).all():
            raise InputError("Each class_weight must be a number above 0.")

    def _codes(self, labels: pd.Series) -> Array:
        codes = pd.Index(self.classes_, object).get_indexer(labels.astype(object))
        if (codes < 0).any():
            raise InputError(
                f"The label {labels[codes < 0].tolist()[0]!r} is none of the classes {self.classes_.tolist()}."
            )
        return np.asarray(codes)

    def _targets(self, labels: pd.Series) -> tuple[Array, Array]:
        codes = self._codes(labels)
        return codes[:, None] == np.arange(len(self.classes_)), self._class_weights[codes]

    def _predictions(self, outputs: Array) -> Array:
        return np.asarray(self.classes_[outputs.argmax(axis=1)])

    def _figure(self, outputs: Array, original: Array) -> Array:
        chosen = original.argmax(axis=1)[:, None] == np.arange(outputs.shape[1])
        return np.asarray(outputs[chosen] - logsumexp(np.where(chosen, -np.inf, outputs), axis=1))

    def _metrics(self, truth: Examples, outputs: Array) -> dict[str, float]:
        """The AUC of several classes is the mean of each one's against the rest."""
        chances, targets = softmax(outputs.astype(np.float64), axis=1), truth.targets
        positives = targets.sum(axis=0, dtype=np.float64)
        scored = (positives > 0) & (positives < len(targets))
        ranks, positives = rankdata(chances[:, scored], axis=0), positives[scored]
        wins = (ranks * targets[:, scored]).sum(axis=0) - positives * (positives + 1) / 2
        return {
            "auc": float(np.mean(wins / (positives * (len(targets) - positives)))) if scored.any() else np.nan,
            "accuracy": float(np.mean(chances.argmax(axis=1) == targets.argmax(axis=1))),
            "loss": truth.loss(outputs),
        }

    def _interval(self, truth: Examples, outputs: Array, groups: Array, metrics: dict[str, float]) -> dict[str, float]:
        """A mean over several classes is as sure as one AUC with as many positives as they have in effect."""
        sizes = np.array([len(np.unique(groups[members > 0])) for members in truth.targets.T if members.any()], float)
        sizes *= len(np.unique(groups)) / sizes.sum()
        positives, negatives = sizes if len(sizes) == 2 else (len(sizes) ** 2 / (1 / sizes).sum(), sizes.sum())
        low, high = auc_interval(metrics["auc"], positives, negatives)
        return {"auc_low": low, "auc_high": high}

    def _score(self, labels: pd.Series, predictions: Array, weights: pd.Series) -> float:
        return float(np.average(labels.to_numpy() == predictions, weights=weights))

    def _state(self) -> State:
        dated = self.classes_.dtype.kind in "Mm"
        labels = [
            label if isinstance(label, str | int | float | np.number | np.bool_) else str(label)
            for label in (self.classes_.astype(np.int64) if dated else self.classes_).tolist()
        ]
        classes = {"labels": labels, "dtype": self.classes_.dtype.str, "weights": self._class_weights}
        return super()._state() | {"classes": classes}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self.classes_ = np.array(state["classes"]["labels"], state["classes"]["dtype"])
        self._class_weights = state["classes"]["weights"]


class SequenceRegressor(RegressorMixin, SupervisedModel):
    """Predicts a number per sequence.

    Parameters
    ----------
    loss : ``"squared"`` predicts the mean, and ``"absolute"`` the median.

    The others, and the attributes, are those of `SequenceClassifier`.
    """

    def __init__(
        self,
        encoder: NAS | None = None,
        head: str = "nas",
        word2vec: Any = None,
        ensemble: bool | str = "auto",
        seed: int | None = 0,
        *,
        loss: str = "squared",
        preset: str | None = None,
        cell: str = "lstm",
        pretrain: bool | str = "auto",
        freeze: str | None = None,
        epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        engine: str = "auto",
        verbose: bool | int = False,
    ) -> None:
        super().__init__(
            encoder, head, word2vec, ensemble, seed, preset=preset, cell=cell, pretrain=pretrain, freeze=freeze,
            epochs=epochs, batch_size=batch_size, learning_rate=learning_rate, engine=engine, verbose=verbose,
        )  # fmt: skip
        self.loss = loss

    score = SupervisedModel.score

    def _learn_labels(self, train: pd.DataFrame, apart: pd.DataFrame | None) -> None:
        require_choice("loss", self.loss, ("squared", "absolute"))
        given = _numbers(pd.concat([train, apart])["y"])
        self._usual = usual_range(given)
        if len(gross := given[given != given.clip(*self._usual)]):
            logger.warning(
                "%d target(s), such as %g, lie far beyond all the others, and train as the nearest of those.",
                len(gross),
                gross[0],
            )
        numbers = _numbers(self._trained_on(train["y"]))
        if self.loss == "absolute":
            self._centre = float(np.median(numbers))
            distances = np.abs(numbers - self._centre)
            self._spread = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        else:
            self._centre, self._spread = float(numbers.mean()), float(numbers.std()) or 1.0

    def _trained_on(self, labels: pd.Series) -> pd.Series:
        return pd.Series(_numbers(labels).clip(*self._usual))

    def _targets(self, labels: pd.Series) -> tuple[Array, Array]:
        return (_numbers(labels)[:, None] - self._centre) / self._spread, np.ones(len(labels))

    def _predictions(self, outputs: Array) -> Array:
        return np.asarray(outputs[:, 0] * self._spread + self._centre)

    def _figure(self, outputs: Array, original: Array) -> Array:
        return self._predictions(outputs)

    def _metrics(self, truth: Examples, outputs: Array) -> dict[str, float]:
        errors, variance = outputs.astype(np.float64) - truth.targets, truth.targets.var(dtype=np.float64)
        return {
            "r2": float(1 - np.square(errors).mean() / variance) if variance else np.nan,
            "rmse": float(np.sqrt(np.square(errors).mean())) * self._spread,
            "mae": float(np.abs(errors).mean()) * self._spread,
        }

    def _interval(self, truth: Examples, outputs: Array, groups: Array, metrics: dict[str, float]) -> dict[str, float]:
        low, high = r2_interval(truth.targets[:, 0].astype(np.float64), outputs[:, 0], groups)
        return {"r2_low": low, "r2_high": high}

    def _score(self, labels: pd.Series, predictions: Array, weights: pd.Series) -> float:
        return float(r2_score(labels, predictions, sample_weight=weights))

    def _state(self) -> State:
        return super()._state() | {"centre": self._centre, "spread": self._spread}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._centre, self._spread = state["centre"], state["spread"]


def _numbers(labels: pd.Series) -> Array:
    numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float)
    if not np.isfinite(numbers).all():
        odd = labels[~np.isfinite(numbers)].tolist()[0]
        raise InputError(f"A regressor needs finite numbers, and y holds {odd!r}. For classes, use SequenceClassifier.")
    return np.asarray(numbers)
