"""Names of files, and writing that never damages an existing file."""

import glob
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods")
PARQUET = (".parquet", ".pq", ".parq")
JSON = (".jsonl", ".ndjson", ".json")
_PLAIN_TABLES = (*PARQUET, *JSON, ".csv", ".tsv", ".txt")
TABLE_FORMATS = (*_PLAIN_TABLES, *WORKBOOKS, ".xes")


def split_sheet(source: str | os.PathLike[str]) -> tuple[str, str | None]:
    """``book.xlsx#Orders`` names a sheet."""
    found = re.fullmatch(f"(.+(?:{'|'.join(map(re.escape, WORKBOOKS))}))#([^/]+)", os.fspath(source), re.IGNORECASE)
    return (found[1], found[2]) if found else (os.fspath(source), None)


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
            if format_of(file) in TABLE_FORMATS
            and not any(part.startswith(("_", ".", "~$")) for part in file.relative_to(path).parts)
        ]
        if len({format_of(file) in _PLAIN_TABLES for file in found}) > 1:
            raise InputError(
                f"The folder {path} holds workbooks or XES logs beside other tables, which may be copies of them. "
                "Choose one kind with a glob, such as *.csv."
            )
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207 (absolute patterns)
    if files := sorted((file for file in found if file.is_file()), key=_by_number):
        return files
    raise FileNotFoundError(f"No table in the folder {path}." if path.is_dir() else f"No such file: {path}")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Write beside ``path``, and move into place only when all is on disk."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise IsADirectoryError(f"{path} is not a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"No such folder: {target.parent}")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
