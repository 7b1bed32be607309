"""What a model learns about its input's columns, and the encoding of a corpus by it."""

import logging
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ..errors import InputError, nearest
from . import piles
from .arrays import Array
from .attributes import Column
from .cells import as_text, without_placeholders
from .contents import Contents
from .documents import single
from .encoded import BOUNDARY, FIRST_ITEM, Encoded
from .names import matching, plain
from .numbers import as_numbers
from .piles import counts_of
from .scales import Scale
from .spelling import Conventions, Spelling
from .vocabulary import Vocabulary

logger = logging.getLogger(__name__)
MAX_CATEGORIES = 100_000
MAX_ITEMS = 2_000_000
MAX_LENGTH = 5_000_000
_DAY = 86_400
_CHECKED_ROWS = 200  # that show whether most of an input is new
T = TypeVar("T")


@dataclass(frozen=True)
class Features:
    """Vocabularies and scales. A date is three quantities: itself, its weekday and its time of day."""

    sequences: int
    items: Vocabulary
    gap: Scale | None
    values: dict[str, Scale]
    categories: dict[str, Vocabulary]  # the empty name is a missing value
    quantities: dict[str, list[Scale]]
    conventions: Conventions = field(default_factory=dict)

    @classmethod
    def fit(cls, contents: Contents, event_numbers: bool = True, owners: Array | None = None) -> "Features":
        """With ``owners``, a code per sequence, a category's count does not tell how many sequences its owners have."""
        attributes = sorted(contents.attributes.items(), key=lambda pair: plain(pair[0]))
        sample = _sample(contents) if event_numbers else replace(contents, times=None, values={})
        return cls(
            sequences=0,
            items=Vocabulary.empty(),
            gap=None if sample.times is None else Scale.fit(sample.gaps()),
            values={name: Scale.fit(column) for name, column in sorted(sample.values.items())},
            categories={name: Vocabulary.empty() for name, column in attributes if column.numbers is None},
            quantities={
                name: [Scale.fit(part) for part in date_parts(column.numbers, column.kind == "date")]
                for name, column in attributes
                if column.numbers is not None
            },
        ).grown(contents, owners)

    def widened(self, contents: Contents, owners: Array | None = None) -> "Features":
        """With the names, and after the known ones the columns, that only ``contents`` has.

        It may be the corpus that these were fitted on, so a name keeps the larger of its two counts, not their sum.
        """
        summed, fresh = self.grown(contents, owners), Features.fit(contents, owners=owners)

        def larger(earlier: Vocabulary, both: Vocabulary) -> Vocabulary:
            counts = np.pad(earlier.counts, (0, len(both) - len(earlier)))
            return replace(both, counts=np.maximum(counts, both.counts - counts))

        known = replace(
            summed,
            sequences=max(self.sequences, len(contents.ids)),
            items=larger(self.items, summed.items),
            categories={name: larger(self.categories[name], both) for name, both in summed.categories.items()},
        )

        def extra(columns: dict[str, T], names: Iterable[str]) -> dict[str, T]:
            return {name: column for name, column in columns.items() if not matching(name, names)}

        return replace(
            known,
            gap=fresh.gap if known.gap is None else known.gap,
            values=known.values | extra(fresh.values, known.values),
            categories=known.categories | extra(fresh.categories, known.attribute_names),
            quantities=known.quantities | extra(fresh.quantities, known.attribute_names),
        )

    def grown(self, contents: Contents, owners: Array | None = None) -> "Features":
        """With new items and categories added. Scales stay."""
        self.check(contents)
        counts = counts_of(contents.codes, len(contents.items))
        _check_items(int(np.count_nonzero(counts)))  # before the work of listing them
        items = self.items.grown(contents.items, counts)
        _check_items(len(items))
        categories = {}
        for name, vocabulary in self.categories.items():
            names, codes = _coded(_find(name, contents.attributes, "attribute"))
            categories[name] = vocabulary.grown(names, _owner_counts(codes, len(names), owners), MAX_CATEGORIES)
            if beyond := int((categories[name].find(names) < 0).sum()):
                logger.warning(
                    "Attribute %r: the %d rarest values, past %d, count as unknown.", name, beyond, MAX_CATEGORIES
                )
        return replace(
            self,
            sequences=self.sequences + len(contents.ids),
            items=items,
            categories=categories,
            conventions={**contents.conventions, **self.conventions},
        )

    def ignoring(self, names: Container[str]) -> "Features":
        """Without these categorical attributes, and blind to the size of these numbers. A date keeps its weekday."""
        return replace(
            self,
            values={name: Scale.flat() if name in names else scale for name, scale in self.values.items()},
            categories={name: known for name, known in self.categories.items() if name not in names},
            quantities={
                name: [Scale.flat(), *scales[1:]] if name in names else scales
                for name, scales in self.quantities.items()
            },
        )

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Features":
        """The inverse of `dataclasses.asdict`."""
        return cls(
            sequences=int(stored["sequences"]),
            items=Vocabulary(**stored["items"]),
            gap=None if stored["gap"] is None else Scale(**stored["gap"]),
            values={name: Scale(**scale) for name, scale in stored["values"].items()},
            categories={name: Vocabulary(**known) for name, known in stored["categories"].items()},
            quantities={name: [Scale(**scale) for scale in scales] for name, scales in stored["quantities"].items()},
            conventions={key: dict(one) for key, one in stored["conventions"].items()},  # type: ignore[misc]
        )

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """The numbers of tokens, numeric event columns, categories and quantities."""
        categories = int(self.category_offsets[-1]) if self.categories else 0
        return FIRST_ITEM + len(self.items), len(self.numbers), categories, len(self.quantity_scales)

    @property
    def attribute_names(self) -> list[str]:
        return [*self.categories, *self.quantities]

    @property
    def quantity_scales(self) -> list[tuple[str, Scale]]:
        """For each column of `Encoded.quantities`, its attribute and its scale."""
        return [(name, scale) for name, scales in self.quantities.items() for scale in scales]

    def category_rows_of(self, earlier: "Features") -> Array:
        """Where the categories of the features that these grew from now stand."""
        rows = [0]
        for (name, known), offset in zip(self.categories.items(), self.category_offsets.tolist(), strict=False):
            if name in earlier.categories:
                rows += [offset + known.index[category] for category in earlier.categories[name].names]
        return np.array(rows)

    def drawn_attributes(self, count: int, rng: np.random.Generator) -> Encoded:
        """Empty sequences with attributes like the fitted ones', though each column is drawn by itself."""
        categories = np.zeros((count, len(self.categories)), np.int32)
        for at, known in enumerate(self.categories.values()):
            shares = known.counts / known.counts.sum()
            categories[:, at] = self.category_offsets[at] + rng.choice(len(known), count, p=shares)
        highest = np.array([len(scale.knots) - 1 for _, scale in self.quantity_scales])
        quantities = (2 + rng.random((count, len(highest))) * (highest - 2)).astype(np.float32)
        tokens, levels = np.full(count + 1, BOUNDARY, np.int32), np.zeros((count + 1, len(self.numbers)), np.float32)
        return Encoded(tokens, levels, np.arange(count + 1), categories, self.trust[categories], quantities)

    @property
    def numbers(self) -> dict[str, Scale]:
        """The numeric event columns, in the order of `Encoded.levels`."""
        return ({} if self.gap is None else {"": self.gap}) | self.values

    @cached_property
    def category_offsets(self) -> Array:
        """Where each attribute's categories start in the shared table. Row 0 is any unknown category."""
        return np.cumsum([1, *map(len, self.categories.values())])

    @cached_property
    def trust(self) -> Array:
        """Per row of that table. Rare values count less, and far less in a column where most values are unique."""
        parts = [np.zeros(1)]
        for vocabulary in self.categories.values():
            counts = vocabulary.counts
            parts.append(counts / (counts + 0.5 + 10 * (counts == 1).sum() / max(1, counts.sum())))
        return np.concatenate(parts).astype(np.float32)

    def _check_times(self, contents: Contents) -> None:
        if self.gap is not None and contents.times is None:
            raise InputError("The model was fitted with times, and these sequences have none. Give times (--time).")

    def check(self, contents: Contents) -> None:
        self._check_times(contents)
        _check_lengths(contents)
        for name in self.values:
            _find(name, contents.values, "value")
        for name in self.attribute_names:
            _find(name, contents.attributes, "attribute")

    def report_unknown(self, contents: Contents, only_most: bool = False) -> None:
        """Log how much of this input the model has never seen; or ``only_most``, where that is most of a sample."""
        self.check(contents)
        if only_most and len(contents.ids) > _CHECKED_ROWS:
            rows = np.linspace(0, len(contents.ids) - 1, _CHECKED_ROWS).astype(np.int64)
            contents = contents.cut(rows, contents.offsets[rows], np.minimum(contents.lengths[rows], _CHECKED_ROWS))
        columns = {"item": (self.items, contents.items, contents.codes)}
        for name, vocabulary in self.categories.items():
            columns[repr(name)] = vocabulary, *_coded(_find(name, contents.attributes, "attribute"))
        for title, (vocabulary, names, codes) in columns.items():
            counts = counts_of(codes, len(names))
            present = np.flatnonzero(counts)
            unknown = present[vocabulary.find(names.take(present)) < 0]
            least = (1 + vocabulary.unseen_share) / 2 * len(codes) if only_most else 0
            if counts[unknown].sum() > least:
                figures = counts[unknown].sum(), len(codes), title, names[unknown[0]].as_py()
                logger.warning("%d of %d %s values, such as %r, are new to the model.", *figures)

    def single(self, items: Any, attributes: Mapping[str, Any] | None, times: Any, values: Any) -> Contents:
        """One sequence, read as the fitted ones were. An attribute that ``attributes`` leaves out is missing."""
        return single(items, attributes, times, values, self.conventions, self.attribute_names, self.categories)

    def encode(self, contents: Contents) -> Encoded:
        if len(contents.codes) <= piles.CHUNK:
            return self._encode(contents)
        _check_lengths(contents)
        columns = [piles.Pile(contents.on_disk) for _ in range(5)]
        for rows, part in contents.chunks():
            data, stop = self._encode(part), None if rows.stop == len(contents.ids) else -1  # one closing boundary
            pieces = data.tokens[:stop], data.levels[:stop], data.categories, data.trust, data.quantities
            for pile, piece in zip(columns, pieces, strict=True):
                pile.add(piece)
        tokens, levels, *attributes = (pile.whole() for pile in columns)
        return Encoded(tokens, levels, contents.offsets + np.arange(len(contents.offsets)), *attributes)

    def _encode(self, contents: Contents) -> Encoded:
        rows = len(contents.offsets) - 1
        offsets = contents.offsets + np.arange(rows + 1)
        is_event = np.ones(offsets[-1] + 1, bool)
        is_event[offsets] = False
        tokens = np.full(len(is_event), BOUNDARY, np.int32)
        levels = np.zeros((len(tokens), len(self.numbers)), np.float32)
        tokens[is_event], levels[is_event] = self.encode_events(contents)
        categories = np.zeros((rows, len(self.categories)), np.int32)
        for at, (name, vocabulary) in enumerate(self.categories.items()):
            found = _positions(_find(name, contents.attributes, "attribute"), vocabulary)
            categories[:, at] = (found + self.category_offsets[at]) * (found >= 0)
        quantities = [np.zeros((rows, 0), np.float32)]
        for name, scales in self.quantities.items():
            is_date = len(scales) > 1
            parts = date_parts(self._attribute_numbers(name, contents, is_date), is_date)
            quantities += [scale.levels(part)[:, None] for scale, part in zip(scales, parts, strict=True)]
        return Encoded(tokens, levels, offsets, categories, self.trust[categories], np.hstack(quantities))

    def _attribute_numbers(self, name: str, contents: Contents, is_date: bool) -> Array:
        column = _find(name, contents.attributes, "attribute")
        if column.numbers is not None and ((column.kind == "date") == is_date or np.isnan(column.numbers).all()):
            return column.numbers
        if not (is_date or column.kind == "date"):
            return as_numbers(column.cells, name, Spelling(), self.conventions.get(plain(name)))
        if len(present := without_placeholders(as_text(column.cells)).drop_null()):
            kind = "dates" if is_date else "numbers"
            raise InputError(
                f"The model was fitted with {kind} in attribute {name!r}; got values like {present[0].as_py()!r}."
            )
        return np.full(len(column.cells), np.nan)

    def encode_events(self, contents: Contents, gaps: Array | None = None) -> tuple[Array, Array]:
        """A token and a row of levels per event. An unknown item, found at -1, lands on the token before the first."""
        self._check_times(contents)
        levels = np.empty((len(contents.codes), len(self.numbers)), np.float32)
        for at, (name, scale) in enumerate(self.numbers.items()):
            numbers = _find(name, contents.values, "value") if name else contents.gaps() if gaps is None else gaps
            levels[:, at] = scale.levels(numbers)
        return self.item_positions(contents) + FIRST_ITEM, levels

    def item_positions(self, contents: Contents) -> Array:
        """Per event, its item's position in the vocabulary, or -1."""
        if len(contents.codes) < len(contents.items):
            return self.items.find(contents.items.take(contents.codes))
        return np.asarray(self.items.find(contents.items)[contents.codes])


def _owner_counts(codes: Array, size: int, owners: Array | None) -> Array:
    """How many owners have each code, times the mean number of sequences per owner."""
    if owners is None or not len(codes):
        return counts_of(codes, size)
    pairs = np.unique(owners.astype(np.int64) << 32 | codes)
    return np.rint(np.bincount(pairs & 0xFFFFFFFF, minlength=size) * len(codes) / len(pairs)).astype(np.int64)


def _check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise InputError(f"There are {count:,} distinct items; the limit is {MAX_ITEMS:,}. Is it the right column?")


def _check_lengths(contents: Contents) -> None:
    if len(contents.codes) > MAX_LENGTH and (lengths := contents.lengths).max() > MAX_LENGTH:
        raise InputError(
            f"The sequence {contents.ids[lengths.argmax()].as_py()!r} has {lengths.max():,} events; the limit is "
            f"{MAX_LENGTH:,}. Is it the right id column? To split it, give session_gap= (--session-gap)."
        )


def _sample(contents: Contents) -> Contents:
    """Evenly spread sequences, with about as many events as a scale looks at."""
    stride = len(contents.codes) // piles.CHUNK + 1
    return contents if stride == 1 else contents.take(np.flatnonzero(contents.lengths)[::stride])


def _find(name: str, columns: Mapping[str, T], what: str) -> T:
    if name in columns:
        return columns[name]
    if found := matching(name, columns):
        return columns[found[0]]
    hint = nearest(name, columns) if columns else f"Give {what}s= (--{what}{'s' * (what == 'attribute')})."
    raise InputError(f"The model was fitted with {what}s, and these sequences lack the {what} {name!r}. {hint}")


def _coded(column: Column) -> tuple[pa.Array, Array]:
    """The distinct names, and each cell's position among them. Each spelling is tidied only once."""
    spellings = as_text(column.cells).dictionary_encode("encode")
    coded = replace(column, cells=spellings.dictionary).text().fill_null("").dictionary_encode()
    return coded.dictionary, coded.indices.to_numpy()[spellings.indices.to_numpy()]


def _positions(column: Column, vocabulary: Vocabulary) -> Array:
    """Of each cell's category, or -1. A lone cell that is spelled as a known name needs no tidying."""
    if len(column.cells) == 1 and (found := vocabulary.index.get(column.cells[0].as_py())) is not None:
        return np.array([found])
    names, codes = _coded(column)
    return np.asarray(vocabulary.find(names)[codes])


def date_parts(numbers: Array, is_date: bool) -> list[Array]:
    return [numbers, (numbers // _DAY + 3) % 7, numbers % _DAY] if is_date else [numbers]
