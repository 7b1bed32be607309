"""Names of files, and writing that never damages an existing file."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods")


def split_sheet(source: str | os.PathLike[str]) -> tuple[str, str | None]:
    """``book.xlsx#Orders`` names a sheet."""
    found = re.fullmatch(f"(.+(?:{'|'.join(map(re.escape, WORKBOOKS))}))#([^/]+)", os.fspath(source), re.IGNORECASE)
    return (found[1], found[2]) if found else (os.fspath(source), None)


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
