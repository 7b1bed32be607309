"""Delimited text, read as text: the header is found by the names we expect, and no type is guessed."""

import codecs
import csv
import io
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import InputError
from .cells import trimmed
from .names import plain
from .piles import in_chunks
from .quotes import may_hide_rows, refuse_open_quotes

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
    path: Path, expected: Sequence[str], others: bool, encoding: str, rows: int | None
) -> Iterator[tuple[pa.Table, str]]:
    """The file's ``expected`` columns, with all ``others`` on request, and its separator. Empty cells are null."""
    with decoding(path, encoding), _as_utf8(path, encoding) as source:
        separator, header, skipped = _find_header(path, expected, encoding)
        wanted = {plain(name) for name in expected}
        others = others or not wanted <= set(map(plain, header))  # so that an error can list what there is
        kept = [at for at, name in enumerate(header) if others or plain(name) in wanted]
        count = skipped
        try:
            for table in _read_rows(source, separator, len(header), kept, skipped, rows):
                count += len(table)
                columns = {at: _tidied(column) for at, column in zip(kept, table.columns, strict=True)}
                used = [at for at in kept if header[at] or columns[at].null_count < len(table)]
                yield pa.table([columns[at] for at in used], [header[at] for at in used]), separator
        except pa.ArrowInvalid as error:
            with text_lines(path, encoding) as lines:
                refuse_open_quotes(lines, path, separator, len(header), skipped)
            raise _explained(error, path, separator) from error
        if may_hide_rows(source, count):
            with text_lines(path, encoding) as lines:
                refuse_open_quotes(lines, path, separator, len(header), skipped)


@contextmanager
def _as_utf8(path: Path, encoding: str) -> Iterator[Path]:
    """Arrow would decode on threads of its own through Python, and those can abort a process that is ending."""
    if codecs.lookup(encoding).name == "utf-8":
        yield path
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "table")
        with text_lines(path, encoding) as text, copy.open("w", encoding="utf-8", newline="") as file:
            shutil.copyfileobj(text, file)
        yield copy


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


@cache
def _parse_options(separator: str) -> pyarrow.csv.ParseOptions:
    """Kept for good: if one of Arrow's threads were the last to hold the handler, it could abort the process."""

    def skip_blank(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(separator + ' \t"\x1a') else "skip"

    return pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_blank)


def _read_rows(
    path: Path, separator: str, width: int, kept: list[int], skipped: int, rows: int | None
) -> Iterator[pa.Table]:
    names = [str(at) for at in range(width)]
    result = (pyarrow.csv.read_csv if rows is None else pyarrow.csv.open_csv)(
        path,
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=skipped, block_size=1 << 23),
        _parse_options(separator),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), include_columns=[names[at] for at in kept]
        ),
    )
    yield from [result] if rows is None else in_chunks(result, rows)


def _explained(error: pa.ArrowInvalid, path: Path, separator: str) -> Exception:
    if ragged := re.search(r"Expected (\d+) columns, got (\d+): (.*)", str(error), re.DOTALL):
        return InputError(
            f"{path}: the header has {ragged[1]} fields separated by {separator!r}, and this row has "
            f"{ragged[2]}: {ragged[3]!r}. Mend or remove the row."
        )
    if "invalid UTF8" in str(error):
        return UnicodeError()
    if "Could not skip" in str(error) or "Empty CSV" in str(error):
        return InputError(f"{path} has a header and no rows.")
    return InputError(f"Cannot read {path}: {error}")


def _tidied(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = trimmed(column)
    if pc.any(pc.starts_with(column, "'")).as_py():
        column = pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1", max_replacements=1)
    blank = pc.equal(column, "")
    return pc.if_else(blank, None, column) if pc.any(blank).as_py() else column
