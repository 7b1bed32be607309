"""`Segmenter`: which kinds of sequences there are."""

import copy
from typing import Any, Self

import pandas as pd
from sklearn.base import ClusterMixin, clone

from ...data.arrays import Array
from ...errors import InputError
from ..base import Encoder, KeepsEncoder, require_count, restored, training_corpus
from ..nas import NAS
from ..resuming import Folder
from ..storage import State
from .clusters import Clusters
from .portraits import portraits


class Segmenter(ClusterMixin, KeepsEncoder):
    """Clusters sequences by their vectors.

    Parameters
    ----------
    encoder : a `NAS` or a graph encoder, used as it is if fitted. ``None`` fits a `NAS`.
    n_segments : how many, or ``"auto"`` to choose among 2 to 12.
    seed : one seed and one thread count give one result.
    verbose : show progress bars.

    Attributes
    ----------
    labels_ : each fitted sequence's segment. Segment 0 is the largest.
    n_segments_ : how many there are.
    """

    def __init__(
        self,
        encoder: Encoder | None = None,
        n_segments: int | str = "auto",
        seed: int | None = 0,
        *,
        verbose: bool | int = False,
    ) -> None:
        self.encoder = encoder
        self.n_segments = n_segments
        self.seed = seed
        self.verbose = verbose

    def fit(self, corpus: Any, y: Any = None, *, checkpoint: Folder = None) -> Self:
        corpus = training_corpus(corpus)
        require_count("n_segments", self.n_segments, auto=True)
        if not isinstance(self.encoder, Encoder | None):
            raise InputError(f"encoder must be a NAS, a graph encoder or None; got {self.encoder!r:.80}.")
        encoder = NAS(seed=self.seed) if self.encoder is None else copy.copy(self.encoder)
        if not encoder.__sklearn_is_fitted__():
            encoder = clone(encoder).set_params(verbose=self.verbose).fit(corpus, checkpoint=checkpoint)
        vectors = encoder._overall(encoder._input(corpus))
        self._clusters = Clusters.fit(vectors, self.n_segments, self.seed)
        self.encoder_ = encoder._without_documents() if isinstance(encoder, NAS) else encoder
        self.labels_ = self._clusters.assign(vectors)
        self.features_, self.columns_ = encoder.features_, encoder.columns_
        return self

    @property
    def n_segments_(self) -> int:
        return len(self._fitted()._clusters)

    def predict(self, corpus: Any) -> Array:
        return self._fitted()._clusters.assign(self.encoder_._overall(self._input(corpus)))

    def describe(self, corpus: Any) -> pd.DataFrame:
        """A row per segment that these sequences fall in, with what sets it apart from the others.

        ``items``, ``transitions`` and ``attributes`` are lists of (name, its share of the segment's sequences, its
        share of the others).
        ``typical_id`` and ``typical_events`` are of a central member with the telling items.
        """
        corpus = self._input(corpus)
        vectors = self.encoder_._overall(corpus)
        return portraits(corpus, self._clusters.assign(vectors), vectors)

    def _state(self) -> State:
        return {"encoder": self.encoder_._stored(), "clusters": vars(self._clusters), "labels": self.labels_}

    def _restore(self, state: State) -> None:
        self.encoder_, self._clusters = restored(state["encoder"]), Clusters(**state["clusters"])
        self.features_, self.labels_ = self.encoder_.features_, state["labels"]
