"""A quotation mark that opens a cell and is never closed swallows the rows after it, and no parser objects."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from ..errors import InputError

_BLOCK = 1 << 22


def may_hide_rows(path: Path, lines_read: int) -> bool:
    """Whether the file has quotation marks, and other lines than the ones that were read."""
    if not any(b'"' in block for block in _blocks(path)):
        return False
    breaks, last = 0, b""
    for last in _blocks(path):
        breaks += last.count(b"\n")
    return breaks + (not last.endswith(b"\n")) != lines_read


def _blocks(path: Path) -> Iterator[bytes]:
    with pa.input_stream(path) as file:
        yield from iter(lambda: file.read(_BLOCK), b"")


def refuse_open_quotes(lines: Iterator[str], title: object, separator: str, width: int, skipped: int) -> None:
    """A cell may hold line breaks, if it is closed properly and its lines are not rows of the table."""
    record: list[str] = []

    def noted() -> Iterator[str]:
        for line in islice(lines, skipped, None):
            record.append(line)
            yield line

    reader = csv.reader(noted(), delimiter=separator, strict=True)
    while True:
        record.clear()
        try:
            if next(reader, None) is None:
                return
            is_open = len(record) > 1 and _are_rows(record, separator, width)
        except csv.Error as error:  # within one line, as in "a" b, no row is lost
            is_open = len(record) > 1 or "end of data" in str(error)
            if "field limit" in str(error):
                is_open = len(record) > 1 and _are_rows(record, separator, width)
        if is_open:
            raise InputError(
                f"{title}, line {skipped + reader.line_num - len(record) + 1}: a quotation mark is never closed, in "
                f"{record[0].strip()[:80]!r}. Close or remove it."
            )


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Most have as many fields as the header, with digits and letters where the first has them."""
    first, *others = (line.split(separator) for line in lines[:100] if line.strip())

    def is_alike(cells: list[str]) -> bool:
        unquoted = (pair for pair in zip(first, cells, strict=False) if '"' not in "".join(pair))
        return len(cells) == width and (len(others) > 2 or all(_kind(a) == _kind(b) for a, b in unquoted))

    return width > 1 and 2 * sum(map(is_alike, others)) > len(others)


def _kind(cell: str) -> tuple[bool, bool]:
    return any(map(str.isdigit, cell)), any(map(str.isalpha, cell))
