"""`NAS`: a vector per attributed sequence, learnt without labels."""

import copy
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.batches import PIECE
from ..data.conventions import reread
from ..data.corpus import Corpus, as_corpus
from ..data.encoded import FIRST_ITEM, UNKNOWN, Encoded
from ..data.features import Features
from ..errors import InputError, require_choice
from ..networks.architecture import MAX_LAYERS, Architecture, Weights, attribute_pace
from ..networks.inference import POOLINGS, Network
from ..networks.nas import pooled
from ..networks.pretraining import Pretrainer, Settings, first_weights, hold_out
from ..progress import progress
from . import storage
from .base import Encoder, checked_weights, require_between, require_count, training_corpus
from .callbacks import for_keras, refuse_saving
from .documents import Documents, keyed, merged
from .growing import Fitted
from .label_copies import without_label_copies
from .live import LiveSession
from .outliers.evidence import gather, surprise_table
from .resuming import Folder, resuming
from .stream import Pairs, Stream
from .word2vec import Vectors, item_vectors, kept_items, supplied

logger = logging.getLogger(__name__)
_AUTO: dict[str | None, dict[str, Any]] = {
    None: {"epochs": "auto", "batch_size": "auto", "dropout": "auto", "pooling": "mean+last", "negatives": 512},
    "paper": {"epochs": 10, "batch_size": 16, "dropout": 0.0, "pooling": "cell", "negatives": 10**9},
}


class NAS(Encoder):
    """An attribute autoencoder that conditions an LSTM, trained to predict each next event.

    Parameters
    ----------
    vector_size : the LSTM's width, and the length of a sequence's vector.
    word2vec : ``None`` trains item vectors with gensim, and a dict changes its options. A `Word2Vec` or
        `KeyedVectors` is used as it is. ``False`` is one-hot input, and ``"random"`` an untrained matrix.
    epochs : passes over the corpus, or ``"auto"`` to stop when the likelihood of held-out rows stops rising.
    seed : one seed and one thread count give one result.
    preset : ``"paper"`` is the published form; see ``docs/embeddings.md``.
    freeze_items : keep the item vectors as word2vec left them.
    pooling : the vector is the ``"mean"`` hidden state, ``"mean+last"``, or the last ``"cell"`` state.
    attribute_layers : layers of the attribute encoder, and of its decoder.
    batch_size, learning_rate, dropout : of training.
    negatives : with more items than this, each batch's softmax runs over a sample of this size.
    engine : ``"fused"``, the default, trains on the CPU kernel; ``"keras"`` on Keras's LSTM, on a GPU if there is one.
    verbose : show progress bars.
    """

    _pretrained: Array | None
    _seen_until: int | None  # the time of the latest event that it has learnt from, if that is known
    _documents: Documents | Callable[[], Documents]

    def __init__(
        self,
        vector_size: int = 64,
        word2vec: Any = None,
        epochs: int | str = "auto",
        seed: int | None = 0,
        *,
        preset: str | None = None,
        freeze_items: bool = False,
        pooling: str = "auto",
        attribute_layers: int = 1,
        batch_size: int | str = "auto",
        learning_rate: float = 0.01,
        dropout: float | str = "auto",
        negatives: int | str = "auto",
        engine: str = "auto",
        verbose: bool | int = False,
    ) -> None:
        self.vector_size = vector_size
        self.word2vec = word2vec
        self.epochs = epochs
        self.seed = seed
        self.preset = preset
        self.freeze_items = freeze_items
        self.pooling = pooling
        self.attribute_layers = attribute_layers
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.dropout = dropout
        self.negatives = negatives
        self.engine = engine
        self.verbose = verbose

    def fit(self, corpus: Any, y: Any = None, *, callbacks: Sequence[Any] = (), checkpoint: Folder = None) -> Self:
        """Learn from a `Corpus` or token lists. ``callbacks`` are Keras's or gensim's.

        ``y`` is not learnt, but a column that is a copy of it is left out.
        Progress is saved in the folder ``checkpoint``, from which the same call goes on after an interruption.
        """
        corpus = training_corpus(corpus)
        self._check()
        refuse_saving(callbacks)
        if np.ndim(y) == 1 and len(y) == len(corpus):
            corpus, _ = without_label_copies(corpus, pd.Series(np.asarray(y)))
        features = self._features_of(corpus, corpus.contents.owner_codes())
        with resuming(checkpoint, self, corpus):
            return self._learn(corpus, features, callbacks)._with_spare_words()

    def partial_fit(self, corpus: Any, y: Any = None, *, callbacks: Sequence[Any] = ()) -> Self:
        """Learn from more sequences, with their new items and attribute values. No known sequence's vector moves."""
        if not self.__sklearn_is_fitted__():
            return self.fit(corpus, y, callbacks=callbacks)
        corpus = Corpus.from_contents(reread(training_corpus(corpus).contents, self.features_.conventions))
        self._check()
        refuse_saving(callbacks)
        updated = copy.copy(self)  # so that a failure leaves this one as it was
        updated._update(corpus, callbacks)
        self._forget_derived()
        self.__dict__.update(vars(updated))
        return self

    def fit_transform(self, corpus: Any, y: Any = None, **options: Any) -> Array:
        corpus = as_corpus(corpus)
        vectors = self.fit(corpus, y, **options)._embedded()[1]
        return vectors.copy() if len(vectors) else self._matrix(corpus)

    def transform(self, corpus: Any) -> Array:
        """A float32 row per sequence."""
        return self._embed(corpus)

    def infer_vector(
        self,
        items: Sequence[Any],
        attributes: Mapping[str, Any] | None = None,
        times: Sequence[Any] | None = None,
        values: Mapping[str, Sequence[float]] | None = None,
    ) -> Array:
        """One sequence's vector. An attribute that ``attributes`` leaves out is a missing value."""
        features = self._fitted().features_
        data = features.encode(features.single(items, attributes, times, values))
        return np.array(pooled(self._network.states(data), len(data.tokens) - 1, self._option("pooling"))[0])

    def attribute_vectors(self, corpus: Any) -> Array:
        """The attribute autoencoder's code: a float32 row per sequence, whatever its events."""
        data = self._encode(corpus)
        if (code := self._network.code(data)) is None:
            raise InputError("This model was fitted without attributes.")
        return code

    def __getitem__(self, corpus: Any) -> Any:
        """As in gensim, a lazy stream of vectors, or one for one list of items. Each is (index, value) pairs."""
        if isinstance(corpus, list | tuple) and corpus and all(map(pd.api.types.is_scalar, corpus)):
            return Pairs.of(self.infer_vector(corpus))
        return Stream(self._fitted()._embed, corpus)

    __iter__ = None  # or Python would iterate through __getitem__

    def predict_next(self, corpus: Any, topn: int = 5) -> list[list[tuple[str, float]]]:
        """Per sequence, the likeliest next items with their probabilities, given that a known item follows."""
        require_count("topn", topn)
        data = self._encode(corpus)
        return self._network.likeliest(self._network.states(data), FIRST_ITEM, self.features_.items.names, topn)

    def event_surprise(self, corpus: Any) -> pd.DataFrame:
        """A row per event and per sequence's end: the negative log-probability of that item there."""
        corpus = self._input(corpus)
        return surprise_table(corpus, gather(self.features_, self._network, corpus))

    def start_session(self, attributes: Mapping[str, Any] | None = None) -> LiveSession:
        """An empty sequence, to extend event by event."""
        return LiveSession.start(self._fitted(), attributes)

    def resume_session(self, state: Mapping[str, Any]) -> LiveSession:
        """Go on from a session's ``state``, here or in another process."""
        return LiveSession(self._fitted(), state)

    def score(self, corpus: Any, y: Any = None) -> float:
        """The mean log-probability of each next item and of each sequence's end. Higher is better."""
        data = self._encode(corpus)
        unseen = np.count_nonzero(data.tokens == UNKNOWN) / data.offsets[-1]
        return -self._network.mean_surprise(data) - float(unseen) * self.features_.items.unseen_choice

    @cached_property
    def wv(self) -> Vectors:
        """The pretrained item vectors, as gensim's `KeyedVectors`."""
        self._fitted()
        if self._pretrained is None:
            raise AttributeError("This model has no item vectors: it was fitted with word2vec=False.")
        return Vectors.of(self.features_.items.names, self._pretrained, self.features_.items.counts)

    @cached_property
    def dv(self) -> Vectors:
        """The fitted sequences' vectors by id. A repeated id gets ``#2``, ``#3`` and so on."""
        if not len(self._fitted()._embedded()[0]):
            raise AttributeError(
                "This model lacks its sequences' vectors: it was saved without dv=True, or fitted on a corpus file. "
                "Use transform."
            )
        return keyed(self._embedded())

    @property
    def keras_model_(self) -> Any:
        """A new Keras model of stock layers with a copy of the weights, from `keras_inputs` to the vectors."""
        from ..networks.export import encoder_model

        return encoder_model(self._fitted().architecture_, self.weights_, self._option("pooling"), self.freeze_items)

    def keras_inputs(self, corpus: Any) -> dict[str, Array]:
        """The padded arrays that `keras_model_` reads."""
        return self._encode(corpus).padded()

    def save(self, path: str | os.PathLike[str], *, dv: bool = False) -> None:
        """Write one file, atomically. The fitted sequences' ids and vectors go in only with ``dv=True``."""
        stored = self._stored()
        if dv:
            ids, vectors = self._embedded()
            stored["state"]["documents"] = {"ids": ids.tolist(), "vectors": vectors}
        storage.write(path, stored)

    def _features_of(self, corpus: Corpus, owners: Array | None = None) -> Features:
        return Features.fit(corpus.contents, self.preset != "paper", owners)

    def _fit_with(self, corpus: Corpus, features: Features, for_outliers: bool = False) -> Self:
        """Fit with these ``features``. ``for_outliers`` also teaches the paper's form to do without attributes."""
        self._check()
        return self._learn(corpus, features, (), for_outliers)

    def _embedded(self) -> Documents:
        """Most fits never ask for their sequences' vectors, so those are worked out on first use."""
        source = self._documents
        self._documents = documents = source() if callable(source) else source
        return documents

    def __getstate__(self) -> dict[str, Any]:
        if hasattr(self, "_documents"):
            self._embedded()
        return super().__getstate__()

    def _without_documents(self) -> Self:
        self._documents = np.zeros(0, object), np.zeros((0, self.architecture_.units), np.float32)
        return self

    def _option(self, name: str) -> Any:
        return _AUTO[self.preset][name] if getattr(self, name) == "auto" else getattr(self, name)

    def _check(self) -> None:
        require_choice("preset", self.preset, _AUTO)
        require_choice("pooling", self.pooling, ("auto", *POOLINGS))
        require_choice("engine", self.engine, ("auto", "fused", "keras"))
        require_count("vector_size", self.vector_size)
        require_choice("attribute_layers", self.attribute_layers, range(1, MAX_LAYERS + 1))
        require_count("negatives", self.negatives, auto=True, least=2)
        for name in ("epochs", "batch_size"):
            require_count(name, getattr(self, name), auto=True)
        require_between("dropout", self.dropout, 0, 1, auto=True)
        require_between("learning_rate", self.learning_rate, 0, np.inf)
        if supplied(self.word2vec) is None and self.word2vec is False and self.freeze_items:
            raise InputError("freeze_items needs item vectors, and word2vec=False has none.")

    @cached_property
    def _network(self) -> Network:
        return Network(self.architecture_, self.weights_)

    def _encode(self, corpus: Any) -> Encoded:
        return self._fitted().features_.encode(self._input(corpus).contents)

    def _embed(self, corpus: Any) -> Array:
        return self._matrix(self._input(corpus))

    def _matrix(self, corpus: Corpus, pooling: str | None = None) -> Array:
        features = self._fitted().features_
        result = np.empty((len(corpus), self._width), np.float32)
        for rows, part in corpus.contents.chunks():
            result[rows] = self._network.vectors(features.encode(part), pooling or self._option("pooling"))
        return result

    def _overall(self, corpus: Corpus) -> Array:
        """Without the last state, which would group sequences by how they happen to end."""
        return self._matrix(corpus, "mean")

    def _architecture(self, features: Features, vectors: Array | None) -> Architecture:
        width = 0 if vectors is None else vectors.shape[1]
        return Architecture(
            int(self.vector_size), width, *features.sizes, self.attribute_layers, self.preset == "paper"
        )

    def _settings(self, data: Encoded, for_outliers: bool = False) -> Settings:
        options = {name: self._option(name) for name in ("epochs", "batch_size", "dropout", "negatives")}
        options |= {name: getattr(self, name) for name in ("learning_rate", "freeze_items", "engine")}
        return Settings(**options, pace=attribute_pace(data), hides_inputs=for_outliers or self.preset != "paper")

    def _split(self, data: Encoded, rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        return hold_out(data, rows, rng) if self._option("epochs") == "auto" else (rows, rows[:0])

    def _learn(self, corpus: Corpus, features: Features, callbacks: Sequence[Any], for_outliers: bool = False) -> Self:
        rng = np.random.default_rng(self.seed)
        features = replace(features, items=kept_items(self.word2vec, features.items))
        data = features.encode(corpus.contents)
        if long := int((data.lengths > PIECE).sum()):
            logger.info("%d long sequence(s) train in pieces of %d events. None is cut when embedded.", long, PIECE)
        train, held_out = self._split(data, np.arange(len(data)), rng)
        with progress("word2vec", self.verbose and self.word2vec is not False):
            vectors = item_vectors(self.word2vec, features.items, data, train, rng)
        shape = self._architecture(features, vectors)
        weights = first_weights(shape, data, train, vectors, rng)

        def adopt(weights: Weights) -> "NAS":
            self.columns_, self._seen_until = corpus.contents.columns, _latest(corpus)
            return self._adopt(Fitted(features, shape, weights, vectors))

        with (
            progress("NAS", self.verbose) as report,
            Pretrainer.borrowed(shape, self._settings(data, for_outliers), keep=not callbacks) as trainer,
        ):
            weights, self.history_ = trainer.fit(
                weights, data, train, held_out, rng, report, for_keras(callbacks, adopt)
            )
        adopt(weights)._without_documents()
        if not corpus.contents.on_disk:  # or its vectors may not fit in memory either
            self._documents = self._documents_of(corpus, data)
        return self

    @property
    def _parts(self) -> Fitted:
        return Fitted(self.features_, self.architecture_, self.weights_, self._pretrained)

    def _adopt(self, parts: Fitted) -> Self:
        self.features_, self.architecture_, self.weights_ = parts.features, parts.shape, parts.weights
        self._pretrained, self._width = parts.vectors, parts.shape.units
        self._forget_derived()
        return self

    def _documents_of(self, corpus: Corpus, data: Encoded) -> Callable[[], Documents]:
        ids, network, pooling = corpus.ids, self._network, self._option("pooling")
        return lambda: (ids, network.vectors(data, pooling))

    def _with_spare_words(self) -> Self:
        return self._adopt(self._parts.with_spare_words(self.word2vec, np.random.default_rng(self.seed)))

    def _update(self, corpus: Corpus, callbacks: Sequence[Any]) -> None:
        old, contents = self.features_, corpus.contents
        if self._architecture(old, self._pretrained) != self.architecture_:
            raise InputError("partial_fit cannot change vector_size, the preset or the layers. Use fit.")
        rng = np.random.default_rng(None if self.seed is None else [self.seed, old.sequences])
        features = old.grown(contents, contents.owner_codes())
        features = replace(features, items=kept_items(self.word2vec, features.items, known=len(old.items)))
        data = features.encode(contents)

        def adapted(parts_of: Callable[[Weights], Fitted]) -> list[Any]:
            return for_keras(callbacks, lambda variables: self._adopt(parts_of(variables)))

        with progress("NAS", self.verbose) as report:
            settings = self._settings(data)
            parts, self.history_ = self._parts.updated(features, data, self.word2vec, settings, rng, report, adapted)
        self._adopt(parts)
        latest = _latest(corpus)
        self._seen_until = None if self._seen_until is None or latest is None else max(self._seen_until, latest)
        if not contents.on_disk:
            self._documents = merged(self._embedded(), self._documents_of(corpus, data)(), contents.named)

    def _state(self) -> storage.State:
        return {
            "features": asdict(self.features_),
            "architecture": asdict(self.architecture_),
            "weights": self.weights_,
            "word2vec": self._pretrained,
            "history": self.history_,
            "seen_until": self._seen_until,
        }

    def _restore(self, state: storage.State) -> None:
        self.features_ = Features.from_dict(state["features"])
        self.architecture_ = Architecture(**state["architecture"]).fitting(self.features_.sizes)
        self.weights_ = checked_weights(state["weights"], self.architecture_.shapes())
        self._pretrained, self.history_, self._width = state["word2vec"], state["history"], self.architecture_.units
        self._seen_until = state["seen_until"]
        self._without_documents()
        if "documents" in state:
            self._documents = np.array(state["documents"]["ids"], object), state["documents"]["vectors"]


def _latest(corpus: Corpus) -> int | None:
    times = corpus.contents.times
    return None if times is None or not len(times) else int(times.max())
