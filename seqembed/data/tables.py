"""Any table that a user holds, as Arrow: a path, glob or folder, or a pandas, polars or Arrow table."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from ..errors import InputError, nearest
from ..files import JSON, PARQUET, WORKBOOKS, files_of, format_of, split_sheet
from . import piles
from .cells import as_keys, to_arrow
from .codes import code_convention, code_witnesses, read_codes
from .delimited import read_delimited
from .json_lines import read_json_lines
from .names import matching, plain
from .piles import in_chunks
from .spelling import ID, ITEM, Spelling
from .workbooks import read_sheet
from .xes import read_log

CLASSIFIER = "classifier"
HEAD_ROWS = 100  # that show what a column holds


@dataclass(frozen=True)
class Table:
    data: pa.Table
    title: str  # what messages call it
    spelling: Spelling
    notes: dict[str, Any] = field(default_factory=dict)  # of an XES log, the `CLASSIFIER` that made its items

    def __len__(self) -> int:
        return int(self.data.num_rows)

    def has(self, name: str) -> bool:
        return bool(matching(name, self.data.column_names))

    def resolve(self, name: str, option: str = "") -> str:
        """The table's own spelling of a column's name. ``option`` is the keyword that chooses the column."""
        found = matching(name, self.data.column_names)
        if len(found) > 1:
            raise InputError(f"{self.title} has {len(found)} columns named {name!r}. Rename all but one.")
        if not found:
            remedy = f" Name the column with {option}." if option else ""
            raise InputError(f"{self.title} has no column {name!r}. {nearest(name, self.data.column_names)}{remedy}")
        return found[0]

    def column(self, name: str, option: str = "") -> pa.ChunkedArray:
        return self.data[self.resolve(name, option)]

    def keys(self, name: str) -> pa.Array:
        """A column of ids."""
        keys = to_arrow(as_keys(self.column(name, "id= (--id)"), name))
        return read_codes(keys, code_convention(code_witnesses(keys), self.spelling.separator, self.spelling.usual(ID)))

    def filtered(self, mask: Any) -> "Table":
        return replace(self, data=self.data.filter(mask))


def read_table(source: Any, title: str, expected: Sequence[str], spelling: Spelling, others: bool = True) -> Table:
    """Read the ``expected`` columns, and the ``others`` unless told not to. Wholly empty rows of text are dropped."""
    return joined(list(read_parts(source, title, expected, spelling, others, streamed=False)), source)


def preview(source: Any, title: str, expected: Sequence[str], spelling: Spelling) -> tuple[Table, Any]:
    """An event table's first rows with all their columns, and what to give `read_parts` in place of ``source``."""
    if isinstance(source, pd.DataFrame):
        head = read_table(source.head(HEAD_ROWS), title, expected, spelling)
    elif isinstance(source, pa.RecordBatchReader):
        first = next(iter(source), None) or pa.RecordBatch.from_pylist([], source.schema)
        head = Table(pa.table(first), f"The {title} table", spelling)
        source = pa.RecordBatchReader.from_batches(source.schema, chain([first], source))
    elif not isinstance(source, str | os.PathLike):
        head = source = read_table(source, title, expected, spelling)
    elif format_of(files_of(Path(split_sheet(source)[0]).expanduser())[0]) in (".xes", *WORKBOOKS):
        head = source = read_table(source, title, expected, spelling, others=False)  # these are read whole anyway
    else:
        parts = _file_parts(source, expected, spelling, others=True, rows=HEAD_ROWS)
        if (found := next(filter(len, parts), None)) is None:
            raise InputError(f"{source} has no rows.")
        head = found
    return replace(head, data=head.data.slice(0, HEAD_ROWS)), source


def read_parts(
    source: Any, title: str, expected: Sequence[str], spelling: Spelling, others: bool, streamed: bool
) -> Iterator[Table]:
    """A table per file or, if ``streamed``, per chunk of one."""
    if isinstance(source, Table):
        yield source
    elif streamed and isinstance(source, pa.RecordBatchReader):
        yield from (Table(data, f"The {title} table", spelling) for data in in_chunks(source, piles.CHUNK))
    elif not isinstance(source, str | os.PathLike):
        yield Table(_from_memory(source, title, expected, others), f"The {title} table", spelling)
    else:
        yield from _file_parts(source, expected, spelling, others, piles.CHUNK if streamed else None)


def _file_parts(
    source: str | os.PathLike[str], expected: Sequence[str], spelling: Spelling, others: bool, rows: int | None
) -> Iterator[Table]:
    book, sheet = split_sheet(source)
    root, first = Path(book).expanduser(), None
    for path in files_of(root):
        for part in _read_file(path, sheet, expected, others, spelling, rows):
            part = replace(part, data=_with_partitions(part.data, path, root))
            first = first or (part.title, sorted(map(plain, part.data.column_names)))
            if first[0] != part.title and first[1] != sorted(map(plain, part.data.column_names)):
                raise InputError(f"{first[0]} and {part.title} have different columns. Name one file, or a glob.")
            yield part


def joined(parts: list[Table], source: Any) -> Table:
    if len(parts) == 1:
        return parts[0]
    names = parts[0].data.column_names
    columns = [concatenate([part.column(name) for part in parts]) for name in names]
    return replace(parts[0], data=pa.table(columns, names), title=str(source))


def concatenate(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    tables = [pa.table({"cells": column}) for column in columns]
    try:
        return pa.concat_tables(tables, promote_options="permissive")["cells"]
    except (pa.ArrowTypeError, pa.ArrowInvalid):  # typed differently from part to part
        return pa.chunked_array([chunk for column in columns for chunk in column.cast(pa.string()).chunks], pa.string())


def _read_file(
    path: Path, sheet: str | None, expected: Sequence[str], others: bool, spelling: Spelling, rows: int | None
) -> Iterator[Table]:
    """The whole file or, where its format allows, parts of about so many ``rows``."""

    def table(data: pa.Table, separator: str | None = None, **notes: Any) -> Table:
        return Table(data, str(path), replace(spelling, separator=separator), notes)

    kind = format_of(path)
    try:
        if kind in PARQUET:
            with pyarrow.parquet.ParquetFile(path) as file:
                columns = _needed(file.schema_arrow.names, expected, others)
                if rows is None:
                    yield table(file.read(columns))
                else:
                    yield from map(table, in_chunks(file.iter_batches(min(rows, 1 << 16), columns=columns), rows))
        elif kind in JSON:
            yield from map(table, read_json_lines(path, rows))
        elif kind == ".xes":
            data, keys = read_log(path, expected, others, spelling.usual(ITEM).get("classifier"))
            yield table(data, "none", **({CLASSIFIER: keys} if keys else {}))
        elif kind in WORKBOOKS:
            yield table(_filled(read_sheet(path, sheet, expected)), "none")
        else:
            for data, separator in read_delimited(path, expected, others, spelling.encoding, rows):
                yield table(_filled(data), separator)
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _filled(data: pa.Table) -> pa.Table:
    if data.num_columns and all(column.null_count for column in data.columns):
        return data.filter(reduce(pc.or_, map(pc.is_valid, data.columns)))
    return data


def _with_partitions(data: pa.Table, path: Path, root: Path) -> pa.Table:
    """Folders such as ``day=3`` are columns. Hive and Spark percent-encode their values."""
    for folder in path.relative_to(root).parts[:-1] if root.is_dir() else ():
        name, is_partition, value = folder.partition("=")
        if is_partition and name not in data.column_names:
            cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), pa.string())
            data = data.append_column(name, pa.repeat(cell, len(data)))
    return data


def _needed(names: Sequence[str], expected: Sequence[str], others: bool) -> list[str]:
    found = [matching(name, names) for name in expected]
    return list(names) if others or not all(found) else list(dict.fromkeys(name for one in found for name in one))


def _from_memory(source: Any, title: str, expected: Sequence[str], others: bool) -> pa.Table:
    if isinstance(source, pd.Series):
        source = source.to_frame()
    if isinstance(source, pd.DataFrame):
        levels = [name for name in source.index.names if name is not None and name not in source.columns]
        source = source.reset_index(levels) if levels else source
        names = list(map(str, source.columns))
        needed = set(_needed(names, expected, others))
        kept = [at for at, name in enumerate(names) if name in needed]
        return pa.table([to_arrow(source.iloc[:, at]) for at in kept], [names[at] for at in kept])
    if hasattr(source, "collect"):  # a lazy polars frame
        source = source.collect()
    if hasattr(source, "__arrow_c_stream__"):
        return pa.table(source)
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        source = {name: [row.get(name) for row in source] for name in {key: None for row in source for key in row}}
    if isinstance(source, Mapping) and all(pd.api.types.is_list_like(cells) for cells in source.values()):
        if len(lengths := {len(cells) for cells in source.values()}) > 1:
            raise InputError(f"The columns of the {title} table differ in length: {sorted(lengths)}.")
        return pa.table({str(name): to_arrow(cells) for name, cells in source.items()})
    raise InputError(
        f"The {title} table must be a path, a pandas, polars or Arrow table, a dict of columns or a list of dicts; "
        f"got {type(source).__name__}."
    )
