"""Result tables. They start with the id column, and their text stays text in a spreadsheet."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ..files import replacing
from .arrays import Array
from .cells import is_text, to_arrow
from .corpus import Corpus
from .delimited import FORMULA
from .names import plain


def result_table(corpus: Corpus, columns: Mapping[str, Any]) -> pa.Table:
    """A row per sequence: its id; its owner or cutoff, if it has one; then ``columns``."""
    contents = corpus.contents
    key = contents.columns.get("id", "id")
    leading = {key: contents.ids} if contents.owners is None else {key: contents.owners, f"{key}_session": contents.ids}
    if contents.cutoffs is not None:
        leading[contents.cutoffs[0]] = pa.array(contents.cutoffs[1], pa.timestamp("us"))
    names = [*leading, *(name + "_" * (plain(name) in map(plain, leading)) for name in columns)]
    return pa.table([to_arrow(cells) for cells in (*leading.values(), *columns.values())], names)


def write_results(path: Path, parts: Iterable[Corpus], columns: Callable[[Corpus], Mapping[str, Any]]) -> None:
    """The `result_table` of each part, one after another, so that no more than one is in memory."""
    kind, tables = path.suffix.lower(), (result_table(part, columns(part)) for part in parts)
    if kind != ".parquet":
        tables = (
            pa.table(
                [_defused(to_arrow(cells)) for cells in table.columns],
                _defused(pa.array(table.column_names)).to_pylist(),
            )
            for table in tables
        )
    first = next(tables)
    texts = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with (
        replacing(path) as file,
        (
            pyarrow.parquet.ParquetWriter(file, first.schema, use_dictionary=texts)
            if kind == ".parquet"
            else pyarrow.csv.CSVWriter(
                file, first.schema, write_options=pyarrow.csv.WriteOptions(delimiter=",\t"[kind == ".tsv"])
            )
        ) as writer,
    ):
        for table in chain([first], tables):
            writer.write_table(table)


def write_matrix(path: Path, shape: tuple[int, int], parts: Iterable[Array]) -> None:
    """Blocks of float32 rows as one ``.npy`` file."""
    with replacing(path) as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for part in parts:
            file.write(np.ascontiguousarray(part, "<f4").tobytes())


def _defused(cells: pa.Array) -> pa.Array:
    """An apostrophe before what a spreadsheet would run as a formula. `read_delimited` takes it off again."""
    if not is_text(cells):
        return cells
    is_number = pc.match_substring_regex(cells, r"^[-+]\d+(\.\d+)?$")
    return pc.if_else(is_number, cells, pc.replace_substring_regex(cells, f"^({FORMULA})", r"'\1", max_replacements=1))
