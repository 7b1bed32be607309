"""A sheet of a workbook as a table."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from ..errors import InputError, nearest
from .cells import spelled
from .delimited import HEADER_ROWS, header_merit
from .names import matching, plain


def read_sheet(path: Path, sheet: str | None, expected: Sequence[str]) -> pa.Table:
    """The named sheet, or else the one whose header has most of the ``expected`` names."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names if sheet is None else matching(sheet, book.sheet_names)
            if not names:
                raise InputError(f"{path} has no sheet {sheet!r}. {nearest(str(sheet), book.sheet_names)}")
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in names}
    except CalamineError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    headers = {name: _header(rows, expected) for name, rows in sheets.items() if rows}
    if not headers:
        raise InputError(f"{path} is empty.")
    most = max(merit[0] for merit, _ in headers.values())
    best, *rivals = (name for name, (merit, _) in headers.items() if merit[0] == most)
    if rivals and most:
        raise InputError(f"The sheets {best!r} and {rivals[0]!r} of {path} both fit. Name one, as in {path}#{best}.")
    header, *rows = sheets[best][headers[best][1] :]
    rows = [row for row in rows if row != header]
    columns = [(spelled(name).strip(), _column([row[at] for row in rows])) for at, name in enumerate(header)]
    columns = [(name, cells) for name, cells in columns if name or cells.null_count < len(cells)]
    return pa.table([cells for _, cells in columns], [name for name, _ in columns])


def _header(rows: list[list[Any]], expected: Sequence[str]) -> tuple[tuple[int, int], int]:
    wanted = set(map(plain, expected))
    merits = [header_merit(list(map(str, row)), wanted) for row in rows[:HEADER_ROWS]]
    return max(merits), merits.index(max(merits))


def _column(cells: list[Any]) -> pa.Array:
    """Numbers stay numbers, so that no decimal mark is in doubt. Everything else is text, as in a CSV file."""
    cells = [cell.strip().replace("\u00a0", " ") or None if isinstance(cell, str) else cell for cell in cells]
    if {type(cell) for cell in cells} - {type(None)} in ({float}, {int}, {int, float}):
        whole = all(cell is None or (cell % 1 == 0 and abs(cell) < 1e15) for cell in cells)
        return pa.array(cells, pa.float64()).cast(pa.int64() if whole else pa.float64())
    texts = (None if cell is None else cell.isoformat() if isinstance(cell, date) else spelled(cell) for cell in cells)
    return pa.array(texts, pa.string())
