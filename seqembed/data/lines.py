"""gensim's format: a sequence on each line, with spaces between its items and no header."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import InputError
from ..files import files_of, format_of
from . import piles
from .delimited import HEADER_ROWS, decoding, text_lines
from .names import plain
from .spelling import Spelling
from .tables import Table

logger = logging.getLogger(__name__)


def holds_lines(source: Any, expected: Sequence[str], encoding: str) -> bool:
    """A text file that has none of a table's separators is no table, unless every line has as many fields."""
    if not isinstance(source, str | Path) or format_of(Path(source)) not in ("", ".txt", ".cor"):
        return False
    if not Path(source).expanduser().is_file():
        return False
    with decoding(source, encoding), text_lines(Path(source).expanduser(), encoding) as file:
        head = [line.strip() for line in islice(file, HEADER_ROWS) if line.strip()]
    if not head or 2 * sum(any(mark in line for mark in ",;\t|") for line in head) >= len(head):
        return False
    if any(set(map(plain, expected[:2])) <= set(map(plain, re.split('[,;\t|"]', line))) for line in head):
        return False  # a short table under a long title
    is_header = set(map(plain, expected[:2])) <= set(map(plain, head[0].split()))
    if is_header or len({len(line.split()) for line in head}) == 1:
        raise InputError(
            f"{source} may be a table with spaces between its columns, or have a sequence on each line. "
            "Save a table with commas or tabs; for sequences, give lines=True (--lines)."
        )
    logger.info("Reading %s as a sequence on each line.", source)
    return True


def line_tables(source: Any, id: str, item: str, encoding: str) -> Iterator[Table]:
    """Ids count the lines from 0. Blank ones are skipped, as by gensim."""
    if not isinstance(source, str | Path):
        raise InputError("lines=True is for text files. Give token lists to Corpus(...) itself.")
    count = 0
    for path in files_of(Path(source).expanduser()):
        with decoding(path, encoding), text_lines(path, encoding) as file:
            while block := file.readlines(8 * piles.CHUNK):
                rows = [row for line in block if (row := line.lstrip("\ufeff").strip())]
                ids = pa.array(range(count, count := count + len(rows)), pa.int64())
                yield Table(pa.table({id: ids, item: pa.array(rows, pa.large_string())}), str(path), Spelling(encoding))
    if not count:
        raise InputError(f"{source} is empty.")
