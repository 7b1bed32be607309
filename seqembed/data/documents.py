"""From gensim-style corpora: token lists, tagged documents, `LineSentence` and one-shot iterators."""

import copy
import os
import sys
from array import array
from collections.abc import Container, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError, nearest
from .arrays import Array, offsets_of
from .attributes import typed
from .cells import as_keys, spelled, to_arrow
from .contents import Contents
from .names import plain
from .numbers import number_convention, number_witnesses, read_numbers, read_otherwise
from .spelling import TIME, Conventions, Spelling
from .time_checks import refuse_placeholders
from .times import NO_TIME, given_convention, numeric_if_whole, read_times, time_witnesses

_FORM = "Each sequence is a list of items, as in [['login', 'search'], ['login']]"


def read_documents(documents: Iterable[Any], ids: Any) -> Contents:
    """Read the documents once. Without ``ids``, tags that tell them apart serve, or else their positions."""
    items: dict[str, int] = {}
    codes, lengths = array("i"), array("q")
    tags: list[Any] = []
    for document in whole_lines(documents):
        if hasattr(document, "words") and hasattr(document, "tags"):
            tags.extend(document.tags if isinstance(document.tags, list | tuple) else [document.tags])
            del tags[len(lengths) + 1 :]
            document = document.words
        if isinstance(document, str | bytes | Mapping | Set) or not isinstance(document, Iterable):
            raise InputError(f"{_FORM}; got {document!r:.80}. Split text with str.split.")
        before = len(codes)
        codes.extend([items.setdefault(item if type(item) is str else _name(item), len(items)) for item in document])
        lengths.append(len(codes) - before)
    if ids is None and tags and len(set(tags)) == len(lengths):
        ids = tags
    return Contents(
        items=pa.array(list(items), pa.large_string()),
        codes=np.asarray(codes, np.int32),
        offsets=offsets_of(np.asarray(lengths, np.int64)),
        ids=pa.array(np.arange(len(lengths)), pa.int64()) if ids is None else checked_ids(ids, len(lengths)),
        named=ids is not None,
    )


def checked_ids(ids: Any, sequences: int) -> pa.Array:
    ids = as_keys(to_arrow(ids if hasattr(ids, "__len__") else list(ids)), "ids")
    require_rows("ids", len(ids), sequences)
    if ids.null_count:
        raise InputError(f"{ids.null_count} of the ids are missing.")
    return ids


def with_ids(contents: Contents, ids: Any) -> Contents:
    """Rows that were cut from one id's events still belong together under their new ids."""
    owners = contents.ids if contents.cutoffs is not None and contents.owners is None else contents.owners
    return replace(contents, ids=checked_ids(ids, len(contents.ids)), named=True, owners=owners)


def with_times(contents: Contents, times: Iterable[Any], spelling: Spelling) -> Contents:
    """``times`` holds a list for each sequence."""
    cells = numeric_if_whole(_flat(times, contents.lengths, "times"))
    convention = given_convention(time_witnesses(cells), "times", spelling, spelling.usual(TIME))
    instants = read_times(cells, "times", convention).times
    contents = replace(contents, times=instants)
    if (instants == NO_TIME).any() or (contents.gaps() < 0).any():
        raise InputError("Each event needs a time, and a sequence's times must not decrease. Sort its events by time.")
    refuse_placeholders(contents, "times", spelling)
    return contents.with_conventions({TIME: convention})


def with_values(contents: Contents, values: Mapping[str, Any], spelling: Spelling) -> Contents:
    """Each of ``values`` holds a list for each sequence, and joins the columns that are there."""
    for name, rows in _named(values).items():
        cells = _flat(rows, contents.lengths, name)
        convention = number_convention(number_witnesses(cells), name, spelling, spelling.usual(plain(name)))
        other = {name: read_otherwise(cells, name, convention)} if convention.get("assumed") else {}
        contents = replace(
            contents,
            values=contents.values | {name: read_numbers(cells, name, convention)},
            other_values=contents.other_values | other,
        ).with_conventions({plain(name): convention})
    return contents


def single(
    items: Any,
    attributes: Mapping[str, Any] | None,
    times: Any,
    values: Mapping[str, Any] | None,
    conventions: Conventions,
    expected: Sequence[str] = (),
    categorical: Container[str] = (),
) -> Contents:
    """One sequence. Given any attributes, the ``expected`` ones that are left out are missing values."""
    values = {name: [numbers] for name, numbers in _named(values).items()}
    spelling = Spelling(conventions=conventions)
    contents = with_values(read_documents([items], None), values, spelling)
    contents = contents if times is None else with_times(contents, [times], spelling)
    if attributes is None or not len(attributes):
        return contents
    if not hasattr(attributes, "keys"):
        raise InputError(f"attributes is a dict, as in {{'os': 'mac'}}; got {attributes!r:.80}.")
    given = {plain(str(name)): value for name, value in dict(attributes).items()}
    strangers = given.keys() - {"id", *map(plain, expected)}
    if strangers and any(plain(name) not in given for name in expected):
        raise InputError(f"The model has no attribute {min(strangers)!r}. {nearest(min(strangers), expected)}")
    columns = {}
    for name in expected:
        cell, is_category = given.get(plain(name)), name in categorical
        usual = spelling.usual(plain(name)) if isinstance(cell, str) and not is_category else {}
        columns[name], _ = typed([cell], name, spelling, usual, is_category)
    return replace(contents, attributes=columns)


def require_rows(what: str, rows: int, sequences: int) -> None:
    if rows != sequences:
        raise InputError(
            f"There are {sequences:,} sequences and {rows:,} rows of {what}. "
            "If the sequences are the lines of a file, as from LineSentence, note that blank lines are skipped."
        )


def whole_lines(documents: Any) -> Iterable[Any]:
    if isinstance(documents, str | bytes | os.PathLike | Mapping) or hasattr(documents, "columns"):
        raise InputError(f"{_FORM}; got {type(documents).__name__}. For a table of events, use Corpus.from_events.")
    if not isinstance(documents, Iterable):
        raise InputError(f"{_FORM}; got {documents!r:.80}.")
    if isinstance(documents, pa.Array | pa.ChunkedArray):
        return list(documents.to_pylist())
    if type(documents).__name__ in ("LineSentence", "PathLineSentences"):  # they would split long lines
        documents = copy.copy(documents)
        vars(documents)["max_sentence_length"] = sys.maxsize
    return documents


def _name(item: Any) -> str:
    if not pd.api.types.is_scalar(item) or pd.isna(item):
        raise InputError(f"An item is a string or a number; got {item!r:.80}. {_FORM}.")
    return spelled(item)


def _named(values: Any) -> Mapping[str, Any]:
    if values is not None and not isinstance(values, Mapping):
        raise InputError("values maps each column's name to its numbers, as in {'price': ...}.")
    return values or {}


def _flat(rows: Iterable[Any], lengths: Array, name: str) -> pa.Array:
    rows = list(rows)
    require_rows(name, len(rows), len(lengths))
    for at, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if not pd.api.types.is_list_like(row) or len(row) != length:
            raise InputError(f"Sequence {at} has {length} items, so {name} needs a list of {length}; got {row!r:.80}.")
    return to_arrow([cell for row in rows for cell in row])
