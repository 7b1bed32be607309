"""Item vectors: trained with gensim, or taken from the user's."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa
from gensim.models import KeyedVectors, Word2Vec

from ..data.arrays import Array, offsets_of, ranges
from ..data.cells import spelled
from ..data.encoded import FIRST_ITEM, Encoded
from ..data.vocabulary import Vocabulary
from ..errors import InputError

logger = logging.getLogger(__name__)
# gensim's own min_count and sample suit words: they would drop most rare items and most events of common ones.
DEFAULTS = {"vector_size": 64, "window": 2, "alpha": 0.1, "negative": 10, "min_count": 1, "sample": 0, "workers": 1}
_BUDGET_PER_ITEM, _BUDGETS, _MAX_EPOCHS = 1000, (100_000, 1_000_000), 20  # events trained in all
_SAMPLE, _EVENTS_PER_ITEM = 600_000, 20  # a larger corpus is sampled
_SENTENCE, _OVERLAP = 5_000, 100  # gensim ignores what follows a sentence's 10,000th word
_SIZE = 0.5  # root mean square of the vectors
_SPARE_WORDS, _SPARE_NUMBERS = 100_000, 10_000_000  # of supplied vectors, that a model keeps beyond its own items
_WITHOUT_EFFECT = ("sentences", "corpus_file", "max_vocab_size")
_ESCAPES = "20|09|0A|0D|25"


class Vectors(KeyedVectors):
    """gensim's `KeyedVectors`, whose keys may hold spaces: the word2vec format gets ``pick%20seats``."""

    @classmethod
    def of(cls, keys: Sequence[Any], matrix: Array, counts: Array | None = None) -> Self:
        vectors = cls(matrix.shape[1])
        vectors._rename(list(keys))
        vectors.vectors = np.array(matrix, np.float32)
        if counts is not None:
            vectors.expandos["count"] = counts
        return vectors

    def get_index(self, key: Any, default: int | None = None) -> int:
        """``2`` is the key ``2`` or ``"2"``. gensim would take a number that is no key for a position."""
        name = spelled(key)
        for spelling in (key, name, int(name) if re.fullmatch(r"0|-?[1-9]\d*", name) else name):
            if spelling in self.key_to_index:
                return int(self.key_to_index[spelling])
        if default is None:
            raise KeyError(f"Key {key!r} not present")
        return default

    def _rename(self, keys: list[Any]) -> None:
        self.index_to_key, self.key_to_index = keys, {key: at for at, key in enumerate(keys)}

    def save_word2vec_format(self, *args: Any, **kwargs: Any) -> None:
        counts = self.expandos.get("count", np.ones(len(self), int))
        escaped = self.of([_escaped(str(key)) for key in self.index_to_key], self.vectors, counts)
        KeyedVectors.save_word2vec_format(escaped, *args, **kwargs)

    @classmethod
    def load_word2vec_format(cls, *args: Any, **kwargs: Any) -> Any:
        vectors = super().load_word2vec_format(*args, **kwargs)
        vectors._rename(list(map(_unescaped, vectors.index_to_key)))
        return vectors


def _escaped(key: str) -> str:
    return re.sub(rf"[ \t\n\r]|%(?={_ESCAPES})", lambda found: quote(found[0]), key)


def _unescaped(key: str) -> str:
    return re.sub(f"%({_ESCAPES})", lambda found: unquote(found[0]), key)


def supplied(choice: Any) -> KeyedVectors | None:
    """The user's own vectors, if ``word2vec=`` holds any."""
    if choice is None or isinstance(choice, bool | Mapping) or (isinstance(choice, str) and choice == "random"):
        return None
    vectors = getattr(choice, "wv", choice)
    if not isinstance(vectors, KeyedVectors):
        raise InputError(
            "word2vec must be None, False, 'random', a dict of gensim's options, a Word2Vec or KeyedVectors; "
            f"got {choice!r:.80}."
        )
    return vectors


def kept_items(choice: Any, items: Vocabulary, known: int = 0) -> Vocabulary:
    """Less those that gensim's options, such as ``min_count``, leave out. The first ``known`` items all stay."""
    if not isinstance(choice, Mapping) or not {"min_count", "max_final_vocab", "trim_rule"} & choice.keys():
        return items
    words = _model({**choice, "vector_size": 1}, items).wv.key_to_index
    return items.only(np.flatnonzero([at < known or name in words for at, name in enumerate(items.names)]))


def with_spare_words(choice: Any, items: Vocabulary) -> Vocabulary:
    """Followed by the commonest words that supplied vectors know and the corpus lacks, each with a count of 0."""
    if (given := supplied(choice)) is None:
        return items
    most = min(_SPARE_WORDS, _SPARE_NUMBERS // given.vector_size)
    words = list(dict.fromkeys(_unescaped(str(key)) for key in given.index_to_key[: most + len(items)]))
    is_spare = items.find(pa.array(words, pa.large_string()), any_case=False) < 0
    spare = [word for word, lacks in zip(words, is_spare, strict=True) if lacks][:most]
    return Vocabulary(items.names + spare, np.pad(items.counts, (0, len(spare))))


def item_vectors(
    choice: Any, items: Vocabulary, data: Encoded, rows: Array, rng: np.random.Generator, earlier: Array | None = None
) -> Array | None:
    """A row per item, learnt from ``rows`` alone; None for one-hot input. ``earlier`` rows stay as they are."""
    if choice is False:
        return None
    if (given := supplied(choice)) is not None:
        vectors = _looked_up(given, items.names, rng)
    elif choice == "random":
        vectors = rng.normal(0, _SIZE, (len(items), int(DEFAULTS["vector_size"]))).astype(np.float32)
    elif earlier is not None and len(earlier) == len(items):
        return earlier
    else:
        vectors = _trained(choice if isinstance(choice, Mapping) else {}, items, data, rows, rng, earlier)
    if earlier is not None and vectors.shape[1] == earlier.shape[1]:
        vectors[: len(earlier)] = earlier
    return vectors


def _looked_up(given: KeyedVectors, names: list[str], rng: np.random.Generator) -> Array:
    index = {str(key): at for key, at in given.key_to_index.items()}
    rows = np.array([index.get(name, index.get(_escaped(name), -1)) for name in names])
    vectors, is_known = np.array(given.vectors[rows], np.float32), rows >= 0
    if getattr(given, "bucket", 0):  # FastText's, which make up a word from its letters
        for at in np.flatnonzero(~is_known):
            vectors[at] = given[names[at]]
        is_known = np.asarray(vectors.any(axis=1))
    if not is_known.any():
        raise InputError(
            f"The supplied vectors hold none of the items: they have {given.index_to_key[:3]}, "
            f"and the items are {names[:3]}."
        )
    if len(lacking := np.flatnonzero(~is_known)):
        logger.warning(
            "%d item(s), such as %r, lack a supplied vector and start at random.", len(lacking), names[lacking[0]]
        )
        vectors[lacking] = rng.normal(0, vectors[is_known].std() or _SIZE, (len(lacking), vectors.shape[1]))
    return vectors


def _model(options: Mapping[str, Any], items: Vocabulary) -> Word2Vec:
    """Untrained, with its vocabulary built."""
    if refused := [name for name in _WITHOUT_EFFECT if options.get(name) is not None]:
        raise InputError(f"word2vec cannot take {refused[0]!r}. Use max_final_vocab, or give a trained Word2Vec.")
    options = {name: value for name, value in (DEFAULTS | dict(options)).items() if name != "callbacks"}
    trim_rule = options.pop("trim_rule", None)
    try:
        model = Word2Vec(**options)
    except TypeError as error:
        raise InputError(f"word2vec holds an option that gensim lacks: {error}") from error
    counts = dict(zip(items.names, np.maximum(items.counts, 1).tolist(), strict=True))
    model.build_vocab_from_freq(counts, trim_rule=trim_rule)
    if not len(model.wv):
        raise InputError("word2vec's min_count leaves no items. Lower it.")
    return model


def _trained(
    options: Mapping[str, Any], items: Vocabulary, data: Encoded, rows: Array, rng: np.random.Generator,
    earlier: Array | None,
) -> Array:  # fmt: skip
    sentences = _sentences(items, data, rows, rng)
    budget = np.clip(_BUDGET_PER_ITEM * len(items), *_BUDGETS)
    epochs = int(np.clip(budget / max(1, len(sentences.words)), 1, _MAX_EPOCHS))
    width = {} if earlier is None else {"vector_size": earlier.shape[1]}
    every_item = {"min_count": 1, "max_final_vocab": None, "trim_rule": None}  # `kept_items` has applied these
    model = _model({"seed": int(rng.integers(2**31)), "epochs": epochs, **options, **width, **every_item}, items)
    tables = [model.wv.vectors, *([model.syn1neg] if model.negative else [])]  # an item as context, and as target
    if earlier is not None:  # new items find their place among the old, which do not move
        old = [
            (model.wv.key_to_index[name], at) for at, name in enumerate(items.names[: len(earlier)]) if name in model.wv
        ]
        theirs, ours = np.array(old, int).reshape(-1, 2).T
        for table in tables:
            table[theirs] = earlier[ours] / len(tables)
        model.wv.vectors_lockf = np.ones(len(model.wv), np.float32)
        model.wv.vectors_lockf[theirs] = 0
    if sentences.words:
        model.train(
            sentences,
            total_examples=len(sentences.offsets) - 1,
            epochs=model.epochs,
            callbacks=options.get("callbacks", ()),
            compute_loss=options.get("compute_loss", False),
        )
    # The sum puts items near those that they occur with, as well as those that they stand in for. One direction that
    # all share would drown the rest, and length mostly tells frequency.
    vectors = np.sum(tables, axis=0)
    vectors -= vectors.mean(axis=0) * (earlier is None and len(vectors) > 2)
    model.wv.vectors = vectors * (_SIZE / np.sqrt(np.mean(np.square(vectors), axis=1, keepdims=True)))
    return _looked_up(model.wv, items.names, rng)


@dataclass(frozen=True)
class _Sentences:
    """Cut on each pass: so many lasting lists would keep the garbage collector busy."""

    words: list[str]
    offsets: list[int]

    def __iter__(self) -> Iterator[list[str]]:
        return (self.words[start:stop] for start, stop in pairwise(self.offsets))


def _sentences(items: Vocabulary, data: Encoded, rows: Array, rng: np.random.Generator) -> _Sentences:
    pieces = -(-(data.lengths[rows] - 1) // _SENTENCE)
    owners = np.repeat(rows, pieces)
    starts = data.offsets[owners] + 1 + _SENTENCE * ranges(np.zeros_like(pieces), pieces)
    stops = np.minimum(starts + _SENTENCE + _OVERLAP, data.offsets[owners + 1])
    order = rng.permutation(len(starts))
    order = order[: 1 + np.searchsorted(np.cumsum((stops - starts)[order]), _SAMPLE + _EVENTS_PER_ITEM * len(items))]
    names, lengths = np.array([""] * FIRST_ITEM + items.names, object), (stops - starts)[order]
    return _Sentences(names[data.tokens[ranges(starts[order], lengths)]].tolist(), offsets_of(lengths).tolist())


def store_choice(choice: Any, used: KeyedVectors | None) -> Any:
    """``word2vec=`` for the model file. Of supplied vectors, those in use are kept; of options, those JSON holds."""
    if (given := supplied(choice)) is not None:
        given = given if used is None else used
        return {"keys": list(map(str, given.index_to_key)), "vectors": given.vectors}
    if isinstance(choice, Mapping):
        plain = {name: value for name, value in choice.items() if name != "callbacks" and not callable(value)}
        return {"options": json.loads(json.dumps(plain, default=lambda number: number.item()))}
    return choice


def restore_choice(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    return stored["options"] if "options" in stored else Vectors.of(stored["keys"], stored["vectors"])
