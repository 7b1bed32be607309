"""`Corpus`: sequences of items with their ids, times, numbers and attributes."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, require_choice
from . import labels
from .arrays import Array, spans
from .cells import as_duration
from .contents import Contents
from .documents import read_documents, with_ids, with_times, with_values
from .events import EventColumns, join_attributes, split_sessions
from .names import matching, names_of
from .packed import is_packed, read_packed, write_packed
from .piles import counts_of
from .reading import read_events, with_attributes
from .spelling import Conventions, Spelling
from .tables import Table, read_table

logger = logging.getLogger(__name__)


class Corpus:
    """Sequences in flat arrays. Iterating gives lists of str, so this is a gensim corpus too.

    Parameters
    ----------
    sequences : token lists, `TaggedDocument` objects, a `LineSentence`, or any iterable of them. It is read once.
        Of a `Corpus`, all is kept that the other arguments do not replace.
    attributes : a table, a dict of columns or a list of dicts. It is joined by its ``id`` column if the sequences
        have ids or tags, and otherwise holds a row per sequence, in order.
    ids : one per sequence. The default is the documents' tags, the attributes' ``id`` column, or 0, 1, 2 and so on.
    times : a list of times per sequence.
    values : numeric event columns, as ``{name: a list of numbers per sequence}``.
    attribute_columns, categorical, time_format : as in `from_events`.
    """

    def __init__(
        self,
        sequences: Iterable[Any],
        attributes: Any = None,
        ids: Iterable[Any] | None = None,
        *,
        times: Iterable[Any] | None = None,
        values: Mapping[str, Any] | None = None,
        attribute_columns: Sequence[str] | None = None,
        categorical: Sequence[str] = (),
        time_format: str | None = None,
    ) -> None:
        _require_attributes(attributes, attribute_columns, categorical)
        if isinstance(sequences, Corpus):
            contents = sequences.contents if ids is None else with_ids(sequences.contents, ids)
        else:
            contents = read_documents(sequences, ids)
        spelling = Spelling(time_format=time_format, conventions=contents.conventions)
        if times is not None:
            contents = with_times(contents, times, spelling)
        if values is not None:
            contents = with_values(contents, values, spelling)
        if attributes is not None:
            table = read_table(attributes, "attribute", ["id"], spelling)
            contents = with_attributes(contents, table, "id", *_chosen(attribute_columns, categorical))
        self.contents: Contents = contents

    @classmethod
    def from_contents(cls, contents: Contents) -> "Corpus":
        corpus = cls.__new__(cls)
        corpus.contents = contents
        return corpus

    @classmethod
    def from_events(
        cls,
        events: Any,
        id: str = "id",
        item: str = "item",
        time: str | Sequence[str] | None = "auto",
        values: Sequence[str] = (),
        attributes: Any = None,
        *,
        attribute_columns: Sequence[str] | None = None,
        categorical: Sequence[str] = (),
        session_gap: Any = None,
        time_format: str | None = None,
        day_first: bool | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8",
        item_separator: str | None = None,
        lines: bool | None = None,
        conventions: Conventions | None = None,
        path: str | os.PathLike[str] | None = None,
    ) -> "Corpus":
        """Group a table with a row per event into sequences, in order of first appearance.

        Parameters
        ----------
        events : a path, glob or folder (CSV, Parquet, JSON Lines, xlsx, XES), or a pandas, polars or Arrow table.
            A row may also hold a whole sequence, as a list.
        id, item : the columns that name the sequence and the action.
        time : the column to order by. A list joins a date and a time of day. ``"auto"`` uses the one named ``time``, or
            else the table's only column of times. ``None`` keeps row order.
        values : numeric event columns, such as a price.
        attributes : a table with the id column and a row per id.
        attribute_columns : which attributes to use. The default is all but ``label``, ``split`` and ``cutoff``.
        categorical : attributes that look like numbers and are not, such as postcodes.
        session_gap : split an id's events wherever more time passes: seconds, a timedelta, or text like ``"30min"``.
        time_format, day_first, decimal, encoding : settle what a text file leaves ambiguous.
        item_separator : split each cell of ``item``, such as ``"login > pay"``, at this text, or into ``"letters"``.
        lines : the file has a sequence on each line, and no header. By default that is recognised, where it is clear.
        conventions : how earlier input was spelt, as a model's `reading_options` give it.
        path : build the corpus in this ``.corpus`` file, for more events than fit in memory.
        """
        require_choice("decimal", decimal, (None, ".", ","))
        if path is not None and not is_packed(path):
            raise InputError(f"The name of a corpus file must end in .corpus; got {path}.")
        if is_packed(events):
            raise InputError(f"{events} is a corpus file. Open it with Corpus.open.")
        _require_attributes(attributes, attribute_columns, categorical)
        spelling = Spelling(encoding, decimal, day_first, time_format, conventions=conventions or {})
        columns = EventColumns(id, item, names_of(time or []), names_of(values), item_separator)
        gap = None if session_gap is None else as_duration(session_gap, "session_gap")
        contents = read_events(events, columns, spelling, lines, on_disk=path is not None)
        if attributes is not None:
            spelling = replace(spelling, conventions=contents.conventions)
            table, chosen = read_table(attributes, "attribute", [id], spelling), _chosen(attribute_columns, categorical)
            join = partial(join_attributes, append=True) if contents.named else with_attributes
            contents = join(contents, table, id, *chosen)
        if gap is not None:
            contents = split_sessions(contents, gap)
        corpus = cls.from_contents(replace(contents, columns=contents.columns | {"session_gap": gap and gap / 1e6}))
        if path is None:
            return corpus
        corpus.save(path)
        return cls.open(path)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Corpus":
        """Map a ``.corpus`` file into memory. Estimators stream its events."""
        return cls.from_contents(read_packed(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.corpus`` file, atomically."""
        write_packed(self.contents, path)

    def chunks(self) -> Iterator["Corpus"]:
        """Consecutive parts, each small enough that its events and its results fit in memory."""
        return (self.from_contents(part) for _, part in self.contents.chunks())

    @property
    def ids(self) -> Array:
        """Integers if the source's were, and otherwise str."""
        return np.asarray(self.contents.ids.to_numpy(zero_copy_only=False))

    @property
    def lengths(self) -> Array:
        """The number of events in each sequence."""
        return self.contents.lengths

    @property
    def attributes(self) -> pd.DataFrame:
        """A copy of the attributes as they were typed, a row per sequence."""
        columns = {name: column.to_series() for name, column in self.contents.attributes.items()}
        return pd.DataFrame(columns, index=range(len(self)))

    @property
    def shape(self) -> tuple[int]:
        """With a shape, scikit-learn slices the corpus whole instead of listing its items."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.contents.offsets) - 1

    def __iter__(self) -> Iterator[list[str]]:
        items, offsets = self.contents.items.to_numpy(zero_copy_only=False), self.contents.offsets
        for span in spans(offsets, 100_000, 10_000):
            edges = (offsets[span.start : span.stop + 1] - offsets[span.start]).tolist()
            words = items[self.contents.codes[offsets[span.start] : offsets[span.stop]]].tolist()
            yield from map(words.__getitem__, map(slice, edges, edges[1:]))

    def __getitem__(self, key: Any) -> Any:
        """One position gives its items; a slice, positions or a mask give a `Corpus`."""
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]
        if isinstance(key, int | np.integer):
            row, offsets = range(len(self))[key], self.contents.offsets
            return self.contents.items.take(self.contents.codes[offsets[row] : offsets[row + 1]]).to_pylist()
        if isinstance(key, slice):
            return self.from_contents(self.contents.take(np.arange(*key.indices(len(self)))))
        key = np.asarray(key)
        if key.ndim != 1 or (key.size and key.dtype.kind not in "biu"):
            raise InputError("A corpus is indexed by positions or a mask. For ids, use np.isin(corpus.ids, wanted).")
        return self.from_contents(self.contents.take(np.arange(len(self))[key if key.size else []]))

    def __repr__(self) -> str:
        contents = self.contents
        parts = [f"{len(self):,} sequences", f"{len(contents.codes):,} events"]
        parts += [f"{np.count_nonzero(counts_of(contents.codes, len(contents.items))):,} items"]
        parts += ["times"] * (contents.times is not None) + [f"value {name}" for name in contents.values]
        parts += [f"{name} ({column.kind})" for name, column in list(contents.attributes.items())[:20]]
        parts += [f"{len(contents.attributes) - 20} more attributes"] * (len(contents.attributes) > 20)
        return f"Corpus({', '.join(parts)})"

    def without(self, *names: str) -> "Corpus":
        """The same sequences, less any attribute or value column of these names."""
        contents = self.contents
        dropped = [found for name in names for found in matching(name, [*contents.attributes, *contents.values])]
        if not dropped:
            return self
        logger.info("Not used as features: %s.", ", ".join(map(repr, dropped)))
        return self.from_contents(contents.without(dropped))

    def align(self, table: Any, column: str, *, id: str | None = None, **spelling: Any) -> Array:
        """A column of any table, joined by id, with NaN or None where a sequence has no row.

        After `before`, rows are joined by id and time. ``spelling`` is ``encoding``, ``decimal`` and the like.
        """
        return labels.align(self.contents, *self._keyed(table, column, id, spelling), column)

    def before(self, table: Any, column: str, *, id: str | None = None, **spelling: Any) -> "Corpus":
        """One sequence per row of ``table``: that id's events strictly before the time in ``column``."""
        return self.from_contents(labels.before(self.contents, *self._keyed(table, column, id, spelling), column))

    def _keyed(self, source: Any, column: str, id: str | None, spelling: dict[str, Any]) -> tuple[Table, str]:
        name = id or self.contents.columns.get("id", "id")
        table = read_table(
            source, "joined", [name, column], Spelling(**spelling, conventions=self.contents.conventions)
        )
        return table, "id" if id is None and not table.has(name) and table.has("id") else name


def as_corpus(sequences: Any) -> Corpus:
    return sequences if isinstance(sequences, Corpus) else Corpus(sequences)


def _require_attributes(attributes: Any, columns: Sequence[str] | None, categorical: Sequence[str]) -> None:
    if attributes is None and (named := [*names_of(columns or []), *names_of(categorical)]):
        raise InputError(
            f"{named[0]!r} is named as an attribute, and there is no table of them. Give a table with a row per id as "
            "attributes= (--attributes). categorical= and attribute_columns= do not take columns of the events."
        )


def _chosen(columns: Sequence[str] | None, categorical: Sequence[str]) -> tuple[list[str] | None, list[str]]:
    return None if columns is None else names_of(columns), names_of(categorical)
