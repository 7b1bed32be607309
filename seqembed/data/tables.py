"""Any table that a user holds, as Arrow: a path, glob or folder, or a pandas, polars or Arrow table."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import repeat
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet

from ..errors import InputError, nearest
from ..files import WORKBOOKS, split_sheet
from .cells import Spelling, to_arrow
from .delimited import read_delimited
from .names import matching, plain
from .piles import in_chunks
from .workbooks import read_sheet
from .xes import read_log

_PARQUET = {".parquet", ".pq", ".parq"}
_JSON = {".jsonl", ".ndjson", ".json"}
_TEXT = {".csv", ".tsv", ".txt"}


@dataclass(frozen=True)
class Table:
    data: pa.Table
    title: str  # what messages call it
    spelling: Spelling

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

    def filtered(self, mask: Any) -> "Table":
        return replace(self, data=self.data.filter(mask))


def read_table(source: Any, title: str, expected: Sequence[str], spelling: Spelling, others: bool = True) -> Table:
    """Read the ``expected`` columns, and the ``others`` unless told not to. Wholly empty rows of text are dropped."""
    return joined(list(read_parts(source, title, expected, spelling, others, streamed=False)), source)


def read_parts(
    source: Any, title: str, expected: Sequence[str], spelling: Spelling, others: bool, streamed: bool
) -> Iterator[Table]:
    """A table per file or, if ``streamed``, per chunk of one."""
    if isinstance(source, Table):
        yield source
    elif streamed and isinstance(source, pa.RecordBatchReader):
        yield from (Table(data, f"The {title} table", spelling) for data in in_chunks(source))
    elif not isinstance(source, str | os.PathLike):
        yield Table(_from_memory(source, title, expected, others), f"The {title} table", spelling)
    else:
        book, sheet = split_sheet(source)
        root, first = Path(book).expanduser(), None
        for path in files_of(root):
            for data, separator in _read_file(path, sheet, expected, others, spelling.encoding, streamed):
                part = Table(_with_partitions(data, path, root), str(path), replace(spelling, separator=separator))
                first = first or (part.title, sorted(map(plain, part.data.column_names)))
                if first[0] != part.title and first[1] != sorted(map(plain, part.data.column_names)):
                    raise InputError(f"{first[0]} and {part.title} have different columns. Name one file, or a glob.")
                yield part


def joined(parts: list[Table], source: Any) -> Table:
    if len(parts) == 1:
        return parts[0]
    names = parts[0].data.column_names
    columns = [concatenate([part.column(name) for part in parts]) for name in names]
    return Table(pa.table(columns, names), str(source), parts[0].spelling)


def concatenate(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    tables = [pa.table({"cells": column}) for column in columns]
    try:
        return pa.concat_tables(tables, promote_options="permissive")["cells"]
    except (pa.ArrowTypeError, pa.ArrowInvalid):  # typed differently from part to part
        return pa.chunked_array([chunk for column in columns for chunk in column.cast(pa.string()).chunks], pa.string())


def format_of(path: Path) -> str:
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in {".gz", ".bz2", ".zst"}]
    return suffixes[-1] if suffixes else ""


def _by_number(path: Path) -> list[str]:
    """So that part-10 follows part-9, and events without times stay in order."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(30), part) for part in path.parts]


def files_of(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if format_of(file) in _PARQUET | _JSON | _TEXT
            and not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
        ]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207 (absolute patterns)
    if files := sorted((file for file in found if file.is_file()), key=_by_number):
        return files
    raise FileNotFoundError(f"No table in the folder {path}." if path.is_dir() else f"No such file: {path}")


def _read_file(
    path: Path, sheet: str | None, expected: Sequence[str], others: bool, encoding: str, streamed: bool
) -> Iterator[tuple[pa.Table, str | None]]:
    """Tables, each with the separator that its text had; None where the cells have types of their own."""
    kind = format_of(path)
    try:
        if kind in _PARQUET:
            with pyarrow.parquet.ParquetFile(path) as file:
                columns = _needed(file.schema_arrow.names, expected, others)
                tables = in_chunks(file.iter_batches(columns=columns)) if streamed else [file.read(columns)]
                yield from zip(tables, repeat(None))
        elif kind in _JSON:
            tables = in_chunks(pyarrow.json.open_json(path)) if streamed else [pyarrow.json.read_json(path)]
            yield from zip(tables, repeat(None))
        elif kind == ".xes":
            yield read_log(path, expected, cases=others), "none"
        elif kind in WORKBOOKS:
            yield _filled(read_sheet(path, sheet, expected)), "none"
        else:
            for data, separator in read_delimited(path, expected, others, encoding, streamed):
                yield _filled(data), separator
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
