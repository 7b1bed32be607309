"""Arrays that are built piece by piece, in memory or in a temporary file."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .arrays import Array

CHUNK = 1 << 21  # events that are worked on at once


class Pile:
    """With ``spill``, the result is a read-only map of a file in ``TMPDIR`` that goes when the array does."""

    def __init__(self, spill: bool) -> None:
        self._pieces: list[Array] = []
        self._file: Any = tempfile.TemporaryFile() if spill else None  # noqa: SIM115 (`whole` closes it)
        self._rows = 0

    def add(self, piece: Array) -> None:
        self._rows += len(piece)
        if self._file is None:
            self._pieces.append(piece)
        else:
            self._file.write(np.ascontiguousarray(piece).ravel().data)
            self._pieces = [piece[:0].copy()]

    def whole(self) -> Array:
        first = self._pieces[0]
        if self._file is None:
            return first if len(self._pieces) == 1 else np.concatenate(self._pieces)
        with self._file as file:
            file.flush()
            shape = self._rows, *first.shape[1:]
            return (
                np.asarray(np.memmap(file, first.dtype, "r", shape=shape))
                if all(shape)
                else np.empty(shape, first.dtype)
            )


def counts_of(codes: Array, size: int) -> Array:
    """`np.bincount`, which would copy all the codes to 64 bits."""
    counts = np.zeros(size, np.int64)
    for start in range(0, len(codes), CHUNK):
        counts += np.bincount(codes[start : start + CHUNK], minlength=size)
    return counts


def in_chunks(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """Tables of about ``size`` rows."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        if (rows := rows + len(batch)) >= size:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)
