"""Writing that never damages an existing file."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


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
