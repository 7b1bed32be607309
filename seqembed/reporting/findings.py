"""What a report shows, worked out from whichever model it is given, within a bounded time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.corpus import Corpus
from ..errors import InputError
from ..estimators.base import Estimator
from ..estimators.nas import NAS
from ..estimators.outliers.detector import OutlierDetector
from ..estimators.segments.clusters import Clusters
from ..estimators.segments.segmenter import Segmenter

_DETECTOR_STEPS = 200_000  # the most that a detector's four networks are trained on
_SCORING = 1.2e9  # steps times the tokens, or their worth, that each costs


@dataclass
class Findings:
    corpus: Corpus
    embedder: Any  # gives the vectors, the item matrix and the training curves
    vectors: Array
    segments: Array
    detector: OutlierDetector | None
    scores: Array  # NaN for rows that were not scored
    notes: list[str]


def find(
    corpus: Corpus, model: Any, detector: Any, n_segments: int | str, rng: np.random.Generator, verbose: bool | int
) -> Findings:
    if not isinstance(model, Estimator | None) or not isinstance(detector, OutlierDetector | None):
        raise InputError("model must be a fitted estimator of seqembed, and detector an OutlierDetector; or None.")
    notes: list[str] = []
    seed = int(rng.integers(2**31))
    embedder: Any = None if model is None else model._fitted()
    if isinstance(model, OutlierDetector):
        embedder, detector = model.encoders_[0], detector or model
    elif isinstance(model, Segmenter):
        embedder = model.encoder_
    elif model is None:
        embedder = NAS(seed=seed, verbose=verbose).fit(corpus)
    vectors = embedder._overall(corpus)
    if isinstance(model, Segmenter) and n_segments == "auto":
        clusters = model._clusters
    else:
        clusters = Clusters.fit(vectors, n_segments, seed)

    tokens, numbers = (detector or embedder)._fitted().features_.sizes[:2]
    rows = _sample(corpus, _SCORING / (tokens + 100 * (1 + numbers)), rng)
    scores, scored = np.full(len(corpus), np.nan), corpus[rows]
    detector = detector or _new_detector(corpus, embedder, rng, verbose, notes)
    scores[rows] = np.nan if detector is None else -detector.score_samples(scored)
    if detector is not None and len(rows) < len(corpus):
        notes.append(f"Outliers were sought in a random sample of {len(rows):,} of the {len(corpus):,} sequences.")
    return Findings(corpus, embedder, vectors, clusters.assign(vectors), detector, scores, notes)


def _new_detector(
    corpus: Corpus, embedder: Any, rng: np.random.Generator, verbose: bool | int, notes: list[str]
) -> OutlierDetector | None:
    rows, settings = _sample(corpus, _DETECTOR_STEPS, rng), embedder if isinstance(embedder, NAS) else None
    try:
        detector = OutlierDetector(settings, seed=int(rng.integers(2**31)), verbose=verbose).fit(corpus[rows])
    except InputError as error:
        notes.append(f"No outliers are shown. {error}")
        return None
    if len(rows) < len(corpus):
        notes.append(f"What is normal was learnt from a random sample of {len(rows):,} sequences.")
    return detector


def _sample(corpus: Corpus, steps: float, rng: np.random.Generator) -> Array:
    """Random rows with about so many steps in all."""
    order = rng.permutation(len(corpus))
    return np.sort(order[: 1 + np.searchsorted(np.cumsum(corpus.lengths[order] + 1), steps)])


def top_outliers(findings: Findings, count: int) -> tuple[Array, pd.DataFrame]:
    """Their rows and their reasons. Of copies that score alike, one stands for all."""
    assert findings.detector is not None
    scores = pd.Series(findings.scores).dropna().round(4).sort_values(ascending=False, kind="stable")
    best = scores.drop_duplicates().iloc[:count]
    table = findings.detector.explain(findings.corpus[best.index.to_numpy()])
    return best.index.to_numpy(), table.assign(ties=scores.value_counts()[best].to_numpy() - 1)
