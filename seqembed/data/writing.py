"""Result tables. They start with the id column, and their text stays text in a spreadsheet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ..files import replacing
from .cells import is_text, to_arrow
from .corpus import Corpus
from .delimited import FORMULA
from .names import plain


def write_table(path: Path, corpus: Corpus, columns: Mapping[str, Any]) -> None:
    """A row per sequence: its id; its owner or cutoff, if it has one; then ``columns``."""
    contents = corpus.contents
    key = contents.columns.get("id", "id")
    leading = {key: contents.ids} if contents.owners is None else {key: contents.owners, f"{key}_session": contents.ids}
    if contents.cutoffs is not None:
        leading[contents.cutoffs[0]] = pa.array(contents.cutoffs[1], pa.timestamp("us"))
    names = [*leading, *(name + "_" * (plain(name) in map(plain, leading)) for name in columns)]
    arrays = [to_arrow(cells) for cells in (*leading.values(), *columns.values())]
    with replacing(path) as file:
        if path.suffix.lower() == ".parquet":
            pyarrow.parquet.write_table(pa.table(arrays, names), file)
        else:
            table = pa.table(list(map(_defused, arrays)), _defused(pa.array(names)).to_pylist())
            separator = "\t" if path.suffix.lower() == ".tsv" else ","
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(delimiter=separator))


def _defused(cells: pa.Array) -> pa.Array:
    """An apostrophe before what a spreadsheet would run as a formula. `read_delimited` takes it off again."""
    if not is_text(cells):
        return cells
    is_number = pc.match_substring_regex(cells, r"^[-+]\d+(\.\d+)?$")
    return pc.if_else(is_number, cells, pc.replace_substring_regex(cells, f"^({FORMULA})", r"'\1", max_replacements=1))
