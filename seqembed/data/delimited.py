"""Delimited text, read as text: the header is found by the names we expect, and no type is guessed."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import InputError
from .names import plain
from .piles import in_chunks

_SEPARATORS = ",;\t|"
HEADER_ROWS = 100
FORMULA = r"'*[-+=@\t\r]"  # how a cell starts that a spreadsheet would run, or that already has a guard


@contextmanager
def decoding(path: object, encoding: str) -> Iterator[None]:
    try:
        codecs.lookup(encoding)
    except LookupError as error:
        raise InputError(f"Unknown encoding {encoding!r} (--encoding).") from error
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding with encoding= (--encoding), such as cp1252 or utf-16."
        ) from error


def text_lines(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), encoding, newline="")


def read_delimited(
    path: Path, expected: Sequence[str], others: bool, encoding: str, streamed: bool
) -> Iterator[tuple[pa.Table, str]]:  # fmt: skip
    """The file's ``expected`` columns, with all ``others`` on request, and its separator. Empty cells are null."""
    with decoding(path, encoding):
        separator, header, skipped = _find_header(path, expected, encoding)
        wanted = {plain(name) for name in expected}
        others = others or not wanted <= set(map(plain, header))  # so that an error can list what there is
        kept = [at for at, name in enumerate(header) if others or plain(name) in wanted or at == len(header) - 1]
        for table in _read_rows(path, separator, len(header), kept, skipped, encoding, streamed):
            columns = {at: _tidied(column) for at, column in zip(kept, table.columns, strict=True)}
            last = table.columns[-1][-1].as_py() if len(table) else ""
            if "\n" in last.strip() and last.count(separator) >= len(header) - 1 and last.endswith("\n"):
                raise InputError(f"{path}: a quotation mark is never closed, at {last[:60]!r}.")
            used = [at for at in kept if header[at] or columns[at].null_count < len(table)]
            yield pa.table([columns[at] for at in used], [header[at] for at in used]), separator


def header_merit(names: list[str], wanted: set[str]) -> tuple[int, int]:
    """How much a row looks like the header: by the wanted names in it or, without any, by its filled cells."""
    hits, filled = len(wanted & set(map(plain, names))), sum(bool(name.strip()) for name in names)
    return hits, min(2, filled) if hits else filled


def _find_header(path: Path, expected: Sequence[str], encoding: str) -> tuple[str, list[str], int]:
    """The separator, the names and the number of lines up to the header: the row that holds most expected names."""
    with text_lines(path, encoding) as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, HEADER_ROWS)]
    wanted = {plain(name) for name in expected}
    best, found = (0, 0), None
    for separator in _SEPARATORS:
        reader = csv.reader((line[:100_000] for line in lines), delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                names = [cell.strip() for cell in row]
                if (merit := header_merit(names, wanted)) > best:
                    best, found = merit, (separator, names, reader.line_num)
                if wanted and best == (len(wanted), 2) and found:  # no row can do better
                    return found
        except csv.Error:
            continue  # not a table with this separator
    if found is None:
        raise InputError(f"{path} is empty.")
    return found


def _read_rows(
    path: Path, separator: str, width: int, kept: list[int], skipped: int, encoding: str, streamed: bool
) -> Iterator[pa.Table]:
    ragged = []

    def skip_blank(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(separator + ' \t"\x1a'):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(at) for at in range(width)]
    try:
        result = (pyarrow.csv.open_csv if streamed else pyarrow.csv.read_csv)(
            path,
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=skipped, encoding=encoding, block_size=1 << 23),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_blank),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), include_columns=[names[at] for at in kept]
            ),
        )
        yield from in_chunks(result) if streamed else [result]
    except pa.ArrowInvalid as error:
        if ragged:
            raise InputError(
                f"{path}: the header has {width} fields separated by {separator!r}, and this row has "
                f"{ragged[0].actual_columns}: {ragged[0].text[:200]!r}. Mend or remove the row."
            ) from error
        if "invalid UTF8" in str(error):
            raise UnicodeError from error
        if "Could not skip" in str(error) or "Empty CSV" in str(error):
            raise InputError(f"{path} has a header and no rows.") from error
        raise


def _tidied(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(column)
    if pc.any(pc.starts_with(column, "'")).as_py():
        column = pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1", max_replacements=1)
    blank = pc.equal(column, "")
    return pc.if_else(blank, None, column) if pc.any(blank).as_py() else column
