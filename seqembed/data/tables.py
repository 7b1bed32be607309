"""Any table that a user holds, as Arrow: a path, glob or folder, or a pandas, polars or Arrow table."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet

from ..errors import InputError, nearest
from .cells import Spelling, to_arrow
from .delimited import read_delimited
from .names import matching, plain

_PARQUET = {".parquet", ".pq", ".parq"}
_JSON = {".jsonl", ".ndjson", ".json"}
_TEXT = {".csv", ".tsv", ".txt"}
_WORKBOOKS = {".xlsx", ".xls", ".xlsm", ".ods"}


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
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        return Table(_from_memory(source, title, expected, others), f"The {title} table", spelling)
    root = Path(source).expanduser()
    paths = _files(root)
    parts = [_read_file(path, root, expected, others, spelling) for path in paths]
    if len(parts) == 1:
        return parts[0]
    names = parts[0].data.column_names
    for part in parts:
        if sorted(map(plain, part.data.column_names)) != sorted(map(plain, names)):
            raise InputError(f"{parts[0].title} and {part.title} have different columns. Name one file, or a glob.")
    columns = [_concatenate([part.column(name) for part in parts]) for name in names]
    return Table(pa.table(columns, names), str(source), parts[0].spelling)


def _concatenate(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    tables = [pa.table({"cells": column}) for column in columns]
    try:
        return pa.concat_tables(tables, promote_options="permissive")["cells"]
    except (pa.ArrowTypeError, pa.ArrowInvalid):  # typed differently from part to part
        return pa.chunked_array([chunk for column in columns for chunk in column.cast(pa.string()).chunks], pa.string())


def _format(path: Path) -> str:
    suffixes = [suffix for suffix in map(str.lower, path.suffixes) if suffix not in {".gz", ".bz2", ".zst"}]
    return suffixes[-1] if suffixes else ""


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if _format(file) in _PARQUET | _JSON | _TEXT
            and not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
        ]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207 (absolute patterns)
    if files := sorted(file for file in found if file.is_file()):
        return files
    raise FileNotFoundError(f"No table in the folder {path}." if path.is_dir() else f"No such file: {path}")


def _read_file(path: Path, root: Path, expected: Sequence[str], others: bool, spelling: Spelling) -> Table:
    kind = _format(path)
    if kind in _WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save the sheet as CSV.")
    try:
        if kind in _PARQUET:
            dataset = pyarrow.parquet.ParquetDataset(path, partitioning=None)
            data = dataset.read(_needed(dataset.schema.names, expected, others))
        elif kind in _JSON:
            data = pyarrow.json.read_json(path)
        else:
            data, separator = read_delimited(path, expected, others, spelling.encoding)
            spelling = replace(spelling, separator=separator)
            if data.num_columns and all(column.null_count for column in data.columns):
                data = data.filter(reduce(pc.or_, map(pc.is_valid, data.columns)))
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    for folder in path.relative_to(root).parts[:-1] if root.is_dir() else ():
        name, is_partition, value = folder.partition("=")
        if is_partition and name not in data.column_names:
            data = data.append_column(name, pa.repeat(value, len(data)))
    return Table(data, str(path), spelling)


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
