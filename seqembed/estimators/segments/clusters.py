"""k-means, with k chosen by the silhouette."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score

from ...data.arrays import Array
from ...errors import InputError
from ...kernels.threads import fork_safe

MOST = 12
_FITTED, _JUDGED = 6_000, 1_500  # rows
_RESTARTS, _BLURRED, _FEWEST_IF_BLURRED = 4, 0.12, 6


@dataclass(frozen=True)
class Clusters:
    centres: Array  # of the largest first

    def __len__(self) -> int:
        return len(self.centres)

    @classmethod
    @fork_safe
    def fit(cls, vectors: Array, count: int | str, seed: int | None) -> "Clusters":
        """The silhouette also picks among restarts: k-means' own measure would rather split one large cluster."""
        rng = np.random.default_rng(seed)
        sample = vectors[rng.permutation(len(vectors))[:_FITTED]].astype(np.float32)
        distinct = len(np.unique(sample.round(4), axis=0))
        if count != "auto" and int(count) > distinct:
            raise InputError(f"n_segments is {count}, and there are only {distinct} distinct sequences.")
        counts = range(2, min(MOST, distinct, len(sample) - 1) + 1) if count == "auto" else [int(count)] * 3
        distances, trials = pairwise_distances(sample[:_JUDGED]), [(-2.0, sample.mean(axis=0, keepdims=True))]
        for k in [*counts] * _RESTARTS:
            means = KMeans(k, n_init=1, random_state=int(rng.integers(2**31))).fit(sample)
            labels = means.labels_[:_JUDGED]
            is_split = 1 < len(set(labels)) < len(labels)
            trials.append(
                (silhouette_score(distances, labels, metric="precomputed") if is_split else -1, means.cluster_centers_)
            )
        if max(merit for merit, _ in trials) < _BLURRED:  # no groups stand out, and two halves of a cloud say little
            trials = [trial for trial in trials if len(trial[1]) >= _FEWEST_IF_BLURRED] or trials
        centres = max(trials, key=lambda trial: trial[0])[1]
        sizes = np.bincount(cls(centres).assign(vectors), minlength=len(centres))
        return cls(centres[np.argsort(-sizes, kind="stable")])

    def assign(self, vectors: Array) -> Array:
        centres = self.centres.astype(np.float32)
        return np.asarray((np.square(centres).sum(axis=1) - 2 * vectors @ centres.T).argmin(axis=1))
