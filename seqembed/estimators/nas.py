"""`NAS`: a vector per attributed sequence, learnt without labels."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.arrays import Array
from ..data.batches import PIECE
from ..data.corpus import Corpus, as_corpus
from ..data.documents import single, whole_lines
from ..data.encoded import FIRST_ITEM, Encoded
from ..data.features import Features
from ..errors import InputError, require_choice
from ..networks.architecture import MAX_LAYERS, Architecture, Weights, attribute_pace
from ..networks.inference import POOLINGS, Network
from ..networks.nas import pooled
from ..networks.pretraining import Pretrainer, Settings, first_weights, hold_out
from ..progress import progress
from . import storage
from .base import Encoder, checked_weights, require_between, require_count, training_corpus
from .callbacks import for_keras
from .documents import Documents, keyed, merged
from .live import LiveSession
from .outliers.evidence import gather, surprise_table
from .resuming import Folder, resuming
from .word2vec import Vectors, item_vectors, supplied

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
    engine : ``"fused"`` trains on the CPU kernel and ``"keras"`` on Keras's LSTM, which ``"auto"`` takes on a GPU.
    verbose : show progress bars.
    """

    _pretrained: Array | None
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
        """Learn from a `Corpus` or token lists. ``callbacks`` are Keras's or gensim's; ``y`` is not used.

        Progress is saved in the folder ``checkpoint``, from which the same call goes on after an interruption.
        """
        corpus = training_corpus(corpus)
        self._check()
        features = Features.fit(corpus.contents, event_numbers=self.preset != "paper")
        with resuming(checkpoint, self, corpus):
            return self._learn(corpus, features, callbacks, resume=False)

    def partial_fit(self, corpus: Any, y: Any = None, *, callbacks: Sequence[Any] = ()) -> Self:
        """Go on training on more sequences. New items and attribute values join the model."""
        if not self.__sklearn_is_fitted__():
            return self.fit(corpus, callbacks=callbacks)
        corpus = training_corpus(corpus)
        self._check()
        return self._learn(corpus, self.features_.grown(corpus.contents), callbacks, resume=True)

    def fit_transform(self, corpus: Any, y: Any = None, **options: Any) -> Array:
        corpus = as_corpus(corpus)
        vectors = self.fit(corpus, **options)._embedded()[1]
        return vectors.copy() if len(vectors) else self._vectors(corpus)

    def transform(self, corpus: Any) -> Array:
        """A float32 row per sequence."""
        return self._vectors(as_corpus(corpus))

    def infer_vector(
        self,
        items: Sequence[Any],
        attributes: Mapping[str, Any] | None = None,
        times: Sequence[Any] | None = None,
        values: Mapping[str, Sequence[float]] | None = None,
    ) -> Array:
        """One sequence's vector. An attribute that ``attributes`` leaves out is a missing value."""
        features = self._fitted().features_
        data = features.encode(single(items, attributes, times, values, features.attribute_names, features.categories))
        return np.array(pooled(self._network.states(data), len(data.tokens) - 1, self._option("pooling"))[0])

    def attribute_vectors(self, corpus: Any) -> Array:
        """The attribute autoencoder's code: a float32 row per sequence, whatever its events."""
        data = self._encode(corpus)
        if (code := self._network.code(data)) is None:
            raise InputError("This model was fitted without attributes.")
        return code

    def __getitem__(self, corpus: Any) -> Any:
        """A lazy stream of vectors; or, as in gensim, one vector for one list of items."""
        if isinstance(corpus, list | tuple) and corpus and all(map(pd.api.types.is_scalar, corpus)):
            return self.infer_vector(corpus)
        return _Stream(self._fitted(), corpus)

    __iter__ = None  # or Python would iterate through __getitem__

    def predict_next(self, corpus: Any, topn: int = 5) -> list[list[tuple[str, float]]]:
        """Per sequence, the likeliest next items with their probabilities, given that a known item follows."""
        require_count("topn", topn)
        data = self._encode(corpus)
        return self._network.likeliest(self._network.states(data), FIRST_ITEM, self.features_.items.names, topn)

    def event_surprise(self, corpus: Any) -> pd.DataFrame:
        """A row per event and per sequence's end: the negative log-probability of that item there."""
        corpus = as_corpus(corpus)
        return surprise_table(corpus, gather(self._fitted().features_, self._network, corpus))

    def start_session(self, attributes: Mapping[str, Any] | None = None) -> LiveSession:
        """An empty sequence, to extend event by event."""
        return LiveSession.start(self._fitted(), attributes)

    def resume_session(self, state: Mapping[str, Any]) -> LiveSession:
        """Go on from a session's ``state``, here or in another process."""
        return LiveSession(self._fitted(), state)

    def score(self, corpus: Any, y: Any = None) -> float:
        """The mean log-probability of each next item and of each sequence's end. Higher is better."""
        data = self._encode(corpus)
        return -self._network.mean_surprise(data)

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

    @cached_property
    def keras_model_(self) -> Any:
        """A Keras model of stock layers with a copy of the weights, from `keras_inputs` to the vectors."""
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

    def _fit_with(self, corpus: Corpus, features: Features) -> Self:
        """Fit on part of what ``features`` were fitted on."""
        self._check()
        return self._learn(corpus, features, (), resume=False)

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
        return self._fitted().features_.encode(as_corpus(corpus).contents)

    def _vectors(self, corpus: Corpus, pooling: str | None = None) -> Array:
        features = self._fitted().features_
        result = np.empty((len(corpus), self._width), np.float32)
        for rows, part in corpus.contents.chunks():
            result[rows] = self._network.vectors(features.encode(part), pooling or self._option("pooling"))
        return result

    def _overall(self, corpus: Corpus) -> Array:
        """Without the last state, which would group sequences by how they happen to end."""
        return self._vectors(corpus, "mean")

    def _architecture(self, features: Features, vectors: Array | None) -> Architecture:
        width = 0 if vectors is None else vectors.shape[1]
        return Architecture(
            int(self.vector_size), width, *features.sizes, self.attribute_layers, self.preset == "paper"
        )

    def _settings(self, data: Encoded) -> Settings:
        options = {name: self._option(name) for name in ("epochs", "batch_size", "dropout", "negatives")}
        options |= {name: getattr(self, name) for name in ("learning_rate", "freeze_items", "engine")}
        return Settings(**options, pace=attribute_pace(data))

    def _split(self, data: Encoded, rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        return hold_out(data, rows, rng) if self._option("epochs") == "auto" else (rows, rows[:0])

    def _learn(self, corpus: Corpus, features: Features, callbacks: Sequence[Any], resume: bool) -> Self:
        rng = np.random.default_rng(self.seed)
        data = features.encode(corpus.contents)
        if long := int((data.lengths > PIECE).sum()):
            logger.info("%d long sequence(s) train in pieces of %d events. None is cut when embedded.", long, PIECE)
        train, held_out = self._split(data, np.arange(len(data)), rng)
        with progress("word2vec", self.verbose and self.word2vec is not False):
            vectors = item_vectors(
                self.word2vec, features.items, data, train, rng, self._pretrained if resume else None
            )
        shape = self._architecture(features, vectors)
        weights = first_weights(shape, data, train, vectors, rng)
        if resume:
            weights = self._carried_over(weights, shape, features)

        def adopt(weights: Weights) -> Any:
            self.features_, self.architecture_, self.weights_, self._pretrained = features, shape, weights, vectors
            self.columns_ = self.columns_ if resume else corpus.contents.columns
            self._width = shape.units
            self._forget_derived()
            return self

        with progress("NAS", self.verbose) as report, Pretrainer.borrowed(shape, self._settings(data)) as trainer:
            counts = np.append(np.zeros(FIRST_ITEM, int), self.features_.items.counts) if resume else None
            weights, self.history_ = trainer.fit(
                weights, data, train, held_out, rng, report, for_keras(callbacks, adopt), counts
            )
        if corpus.contents.on_disk:  # its vectors may not fit in memory either
            return adopt(weights) if resume else adopt(weights)._without_documents()
        ids, network, pooling = corpus.ids, adopt(weights)._network, self._option("pooling")

        def documents() -> Documents:
            return ids, network.vectors(data, pooling)

        self._documents = merged(self._embedded(), documents()) if resume else documents
        return self

    def _carried_over(self, fresh: Weights, shape: Architecture, features: Features) -> Weights:
        """The fitted weights, with ``fresh`` rows for new items and categories."""
        old = self.architecture_
        if replace(old, tokens=shape.tokens, categories=shape.categories) != shape:
            raise InputError("partial_fit cannot change vector_size, word2vec's width or the layers. Use fit.")
        places = {"vocabulary": np.arange(old.tokens), "category_rows": features.category_rows_of(self.features_)}
        sources = shape.row_sources()
        for name, array in self.weights_.items():
            fresh[name][places[sources[name]] if name in sources else slice(None)] = array
        return fresh

    def _state(self) -> storage.State:
        return {
            "features": asdict(self.features_),
            "architecture": asdict(self.architecture_),
            "weights": self.weights_,
            "word2vec": self._pretrained,
            "history": self.history_,
        }

    def _restore(self, state: storage.State) -> None:
        self.features_ = Features.from_dict(state["features"])
        self.architecture_ = Architecture(**state["architecture"]).fitting(self.features_.sizes)
        self.weights_ = checked_weights(state["weights"], self.architecture_.shapes())
        self._pretrained, self.history_, self._width = state["word2vec"], state["history"], self.architecture_.units
        self._without_documents()
        if "documents" in state:
            self._documents = np.array(state["documents"]["ids"], object), state["documents"]["vectors"]


class _Stream:
    """Vectors computed a chunk at a time, each time that it is iterated."""

    def __init__(self, model: NAS, source: Any) -> None:
        self._model, self._source = model, source if isinstance(source, Corpus) else whole_lines(source)

    def __len__(self) -> int:
        return len(self._source)  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Array]:
        source = self._source
        if isinstance(source, Corpus):
            chunks: Iterator[Any] = (source[at : at + 4096] for at in range(0, len(source), 4096))
        else:
            documents = iter(source)
            chunks = iter(lambda: list(islice(documents, 256)), [])
        for chunk in chunks:
            yield from self._model._vectors(as_corpus(chunk))
