"""`OutlierDetector`: which sequences are unusual, and why."""

import logging
import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.base import OutlierMixin, clone

from ...data.arrays import Array
from ...data.corpus import Corpus
from ...data.encoded import Encoded
from ...data.features import Features
from ...errors import InputError, require_choice
from ...progress import counting
from ..base import Encoder, Estimator, require_between, require_count, restored, training_corpus
from ..graphs.base import GraphEncoder
from ..nas import NAS
from ..resuming import Folder, resuming
from ..storage import State
from .calibration import Calibration
from .drift import drifting_columns
from .evidence import SIGNS, Evidence, gather, surprise_table
from .folds import FOLDS, Folds, row_keys
from .neighbours import Neighbours
from .reasons import distance_reasons, empty_reasons, reasons

logger = logging.getLogger(__name__)
_METHODS = {"auto": SIGNS, "surprise": ("event", "start", "overall", "number"), "mismatch": ("mismatch",), "knn": SIGNS}
MIN_SEQUENCES = 5
_ROUNDING = 1e-4  # scores that are this near are tied


class OutlierDetector(OutlierMixin, Estimator):
    """Scores each sequence with one of four networks: the one that was not trained on it.

    Parameters
    ----------
    encoder : a `NAS` or a graph encoder, whose settings the networks take. Its weights are not used, since they may
        have memorised the very rows that should stand out. A graph encoder scores by ``"knn"``.
    method : ``"surprise"`` at items, gaps and values; ``"mismatch"`` between attributes and events; ``"auto"`` for
        both, and for attribute values never seen; or ``"knn"``, the distance to the k-th nearest embedding.
    seed : one seed and one thread count give one result.
    contamination : the share of rows like the fitted ones that `predict` flags.
    n_neighbors : k, for ``"knn"``.
    verbose : show progress bars.

    Attributes
    ----------
    outlier_scores_ : a score per fitted sequence. Higher is more unusual.
    threshold_ : scores above this are flagged.
    """

    def __init__(
        self,
        encoder: Encoder | None = None,
        method: str = "auto",
        seed: int | None = 0,
        *,
        contamination: float = 0.01,
        n_neighbors: int = 5,
        verbose: bool | int = False,
    ) -> None:
        self.encoder = encoder
        self.method = method
        self.seed = seed
        self.contamination = contamination
        self.n_neighbors = n_neighbors
        self.verbose = verbose

    def fit(self, corpus: Any, y: Any = None, *, checkpoint: Folder = None) -> Self:
        """Learn what is normal from a corpus that may hold outliers. ``y`` and ``checkpoint`` are as for `NAS`."""
        corpus = training_corpus(corpus)
        with resuming(checkpoint, self, corpus):
            return self._fit(corpus)

    def _fit(self, whole: Corpus) -> Self:
        corpus = _with_events(whole)
        self._check(corpus)
        encoder: Any = NAS() if self.encoder is None else self.encoder
        on_graphs = isinstance(encoder, GraphEncoder)
        drifting = [] if on_graphs else drifting_columns(corpus.contents)
        if drifting:
            logger.info("Not judged, since they move on with time: %s.", ", ".join(map(repr, drifting)))
        features = Features.fit(encoder._inputs(corpus.contents)) if on_graphs else encoder._features_of(corpus)
        features = features.ignoring(drifting)
        data = _identities(features, encoder, corpus)
        folds = Folds.fit(data)
        fold, common = folds.assign(data)
        encoders = self._fit_encoders(encoder, corpus, [(fold != at) | common for at in range(FOLDS)], drifting)
        self.features_, self._folds, self.encoders_ = features, folds, encoders
        self._attributes_vary = any((cells != cells[:1]).any() for cells in (data.categories, data.quantities))
        self._typical_length = float(np.median(data.lengths))
        signs = None if on_graphs else self._signs(corpus)
        self._calibration = None if signs is None else Calibration.fit(signs)
        self._neighbours: list[Neighbours] = []
        if self._uses_neighbours:
            keys, first = np.unique(row_keys(data), return_index=True)
            self._neighbours = [Neighbours(encoder._matrix(corpus[first]), keys, common[first]) for encoder in encoders]
        self.outlier_scores_ = scores = self._event_scores(corpus, signs)
        self.threshold_ = _threshold(scores, self.contamination)
        self.outlier_scores_ = self._for_all(whole, scores)
        self.columns_ = encoders[0].columns_
        return self

    def _fit_encoders(self, encoder: Any, corpus: Corpus, masks: list[Array], drifting: list[str]) -> list[Any]:
        if not all(rows.any() for rows in masks):
            raise InputError("There are too few distinct sequences to score each by a network that never saw it.")
        from ...networks.lanes import fit_together, side_by_side  # imports TensorFlow, which takes seconds

        seeds = np.random.default_rng(self.seed).integers(2**31, size=FOLDS).tolist()

        def fit(at: int) -> Any:
            fitted, rows = clone(encoder).set_params(seed=seeds[at], verbose=self.verbose), corpus[masks[at]]
            if isinstance(fitted, NAS):
                features = fitted._features_of(rows).ignoring(drifting)
                fitted._fit_with(rows, features, for_outliers=self.method != "knn")._without_documents()
            else:
                fitted.fit(rows)
            count_one()
            return fitted

        is_small = fit_together(len(corpus.contents.codes), len(corpus.contents.items))
        with counting("networks", FOLDS, self.verbose) as count_one:
            return side_by_side(fit, FOLDS, is_small and isinstance(encoder, NAS))

    def score_samples(self, corpus: Any) -> Array:
        """As in scikit-learn, lower is more unusual: the negative of `outlier_scores_`."""
        corpus = self._input(corpus)
        return -self._for_all(corpus, self._event_scores(_with_events(corpus)))

    def decision_function(self, corpus: Any) -> Array:
        """Negative for outliers."""
        return np.asarray(self.score_samples(corpus) + self.threshold_)

    def predict(self, corpus: Any) -> Array:
        """-1 for outliers and 1 for the rest."""
        return np.where(self.decision_function(corpus) < 0, -1, 1)

    def fit_predict(self, corpus: Any, y: Any = None) -> Array:
        return np.where(self.fit(corpus).outlier_scores_ > self.threshold_, -1, 1)

    @property
    def offset_(self) -> float:
        return -self.threshold_

    def explain(self, corpus: Any) -> pd.DataFrame:
        """A row per sequence: its score, and its most unusual event or attribute with what was expected instead.

        ``kind`` is item, end, timing, value, mismatch, attribute or empty; with a graph encoder, distance.
        ``position`` counts events from 0, ``surprise`` is in nats, and ``reason`` says it all in one line.
        """
        whole = self._input(corpus)
        corpus, places = _with_events(whole), np.flatnonzero(whole.lengths)
        signs, parts = np.empty((len(corpus), len(SIGNS))), [empty_reasons(np.flatnonzero(whole.lengths == 0))]
        if self._calibration is None:
            parts.append(distance_reasons(self.features_, corpus).set_axis(places))
        else:
            for rows, evidence in self._evidence(corpus):
                signs[rows] = evidence.signs(self._typical_length)
                parts.append(reasons(evidence, corpus[rows], self._strengths(signs[rows])).set_axis(places[rows]))
        scores = self._for_all(whole, self._event_scores(corpus, signs))
        table = pd.DataFrame({"id": whole.ids, "score": scores, "outlier": scores > self.threshold_})
        return table.join(pd.concat([part for part in parts if len(part)] or parts))

    def event_surprise(self, corpus: Any) -> pd.DataFrame:
        """A row per event and per sequence's end: the negative log-probability of that item there."""
        corpus = self._input(corpus)
        return surprise_table(corpus, self._evidence(corpus))

    def _check(self, corpus: Corpus) -> None:
        require_choice("method", self.method, _METHODS)
        require_between("contamination", self.contamination, 0, 0.5001)
        require_count("n_neighbors", self.n_neighbors)
        if not isinstance(self.encoder, Encoder | None):
            raise InputError(f"encoder must be a NAS, a graph encoder or None; got {self.encoder!r:.80}.")
        if isinstance(self.encoder, GraphEncoder):
            require_choice("With a graph encoder, method", self.method, ("auto", "knn"))
        if len(corpus) < MIN_SEQUENCES:
            raise InputError(
                f"Finding outliers needs at least {MIN_SEQUENCES} sequences with events; got {len(corpus)}."
            )
        if self.method == "mismatch" and not corpus.contents.attributes:
            raise InputError("method='mismatch' compares attributes with events, and there are no attributes.")

    def _evidence(self, corpus: Corpus) -> Iterator[tuple[Array, Evidence]]:
        """Some rows at a time, each with the network of its fold."""
        if isinstance(self.encoders_[0], GraphEncoder):
            raise InputError("A graph encoder does not predict events. For their surprise, use a NAS.")
        fold, _ = self._folds.assign(self.features_.encode(corpus.contents))
        for at, encoder in enumerate(self.encoders_):
            rows = np.flatnonzero(fold == at)
            for span, evidence in gather(encoder.features_, encoder._network, corpus[rows]):
                yield rows[span], evidence

    def _signs(self, corpus: Corpus) -> Array:
        signs = np.empty((len(corpus), len(SIGNS)))
        for rows, evidence in self._evidence(corpus):
            signs[rows] = evidence.signs(self._typical_length)
        return signs

    def _strengths(self, signs: Array) -> Array:
        """Minus infinity for signs that the method leaves out or that the data cannot give."""
        assert self._calibration is not None
        shape = self.encoders_[0].architecture_
        possible = {"number": shape.numbers, "mismatch": self._attributes_vary, "novelty": shape.has_attributes}
        used = [name in _METHODS[self.method] and bool(possible.get(name, True)) for name in SIGNS]
        return np.where(used, self._calibration.strengths(signs), -np.inf)

    @property
    def _uses_neighbours(self) -> bool:
        return self.method == "knn" or self._calibration is None

    def _for_all(self, corpus: Corpus, scores: Array) -> Array:
        """From the scores of the rows with events. An id that was absent is as usual as any fitted row."""
        result = np.full(len(corpus), self.outlier_scores_.min())
        result[corpus.lengths > 0] = scores
        return result

    def _event_scores(self, corpus: Corpus, signs: Array | None = None) -> Array:
        if not self._uses_neighbours:
            signs = self._signs(corpus) if signs is None else signs
            if self.method == "mismatch":
                return signs[:, SIGNS.index("mismatch")]
            return np.asarray(logsumexp(self._strengths(signs), axis=1))
        if not self._neighbours:
            raise InputError("This detector was fitted for another method. Fit it again with method='knn'.")
        data = _identities(self.features_, self.encoders_[0], corpus)
        (fold, _), keys, scores = self._folds.assign(data), row_keys(data), np.empty(len(corpus))
        for at, (encoder, neighbours) in enumerate(zip(self.encoders_, self._neighbours, strict=True)):
            if len(rows := np.flatnonzero(fold == at)):
                distances = neighbours.distances(encoder._matrix(corpus[rows]), keys[rows], self.n_neighbors)
                scores[rows] = distances / neighbours.spread
        return scores

    def _state(self) -> State:
        return {
            "features": asdict(self.features_),
            "encoders": [encoder._stored() for encoder in self.encoders_],
            "folds": asdict(self._folds),
            "calibration": self._calibration and asdict(self._calibration),
            "neighbours": [asdict(neighbours) for neighbours in self._neighbours],
            "typical_length": self._typical_length,
            "attributes_vary": self._attributes_vary,
            "scores": self.outlier_scores_,
            "threshold": self.threshold_,
        }

    def _restore(self, state: State) -> None:
        self.features_ = Features.from_dict(state["features"])
        self.encoders_ = [restored(state["encoders"][at]) for at in range(FOLDS)]
        self._folds = Folds(**state["folds"])
        self._calibration = None if state["calibration"] is None else Calibration(**state["calibration"])
        self._neighbours = [Neighbours(**neighbours) for neighbours in state["neighbours"]]
        self._typical_length, self.outlier_scores_ = state["typical_length"], state["scores"]
        self.threshold_, self._attributes_vary = state["threshold"], state["attributes_vary"]


def _with_events(corpus: Corpus) -> Corpus:
    return corpus if corpus.lengths.all() else corpus[corpus.lengths > 0]


def _threshold(scores: Array, share: float) -> float:
    """With this share of the scores above it. Those that tie there all go to the side that misses the share less."""
    falling = np.sort(scores)[::-1]
    asked = count = math.ceil(round(share * len(scores), 6))
    if asked:
        above = int((falling > falling[asked - 1] + _ROUNDING).sum())
        with_ties = int((falling >= falling[asked - 1] - _ROUNDING).sum())
        count = with_ties if with_ties - asked <= asked - above and with_ties < len(scores) else above
    return float(falling[count - 1 : count + 1].mean() if count else falling[0] + _ROUNDING)


def _identities(features: Features, encoder: Encoder, corpus: Corpus) -> Encoded:
    """What tells rows apart for this encoder. For one that reads weekdays, that includes when in the week they are."""
    contents, data = corpus.contents, features.encode(corpus.contents)
    if getattr(encoder, "views", None) is None or features.gap is None or contents.times is None:
        return data
    starts = np.zeros(len(data), np.int64)
    starts[contents.lengths > 0] = contents.times[contents.offsets[:-1][contents.lengths > 0]]
    return replace(data, quantities=(starts[:, None] // 900_000_000 % (7 * 96)).astype(np.float32))
