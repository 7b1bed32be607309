"""Saved points of a fit, from which it goes on to the same result.

A fit is a fixed series of training runs, and the same seed draws the same batches. So a fit resumes by starting over:
each run draws the batches that it had used, skips the work on them, and takes up its saved weights.
"""

import json
import logging
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from ..data.arrays import Array
from ..files import replacing

logger = logging.getLogger(__name__)
INTERVAL = 30.0  # seconds between saves, at least
Saved = tuple[dict[str, Any], list[Array]]


class Checkpoints:
    """A file per run. A run whose file is missing is simply trained again."""

    def __init__(self, folder: Path, key: str) -> None:
        self._folder, self._key, self._runs = folder, key, 0
        self._due = time.monotonic() + INTERVAL

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def branches(self, count: int) -> list["Checkpoints"]:
        """For several series of runs that go on at once."""
        self._runs += 1
        return [Checkpoints(self._folder, f"{self._key}-{self._runs}-{number}") for number in range(count)]

    def next_run(self) -> Saved | None:
        self._runs += 1
        try:
            with np.load(self._path, allow_pickle=False) as file:
                saved = json.loads(str(file["state"])), [file[f"arr_{at}"] for at in range(len(file) - 1)]
        except FileNotFoundError:
            return None
        except (zipfile.BadZipFile, ValueError, EOFError, KeyError):
            logger.warning("%s is damaged, so that part is trained again.", self._path)
            return None
        logger.info("Resuming from %s.", self._path)
        return saved

    def save(self, state: dict[str, Any], arrays: list[Array]) -> None:
        start = time.monotonic()
        self._folder.mkdir(exist_ok=True)
        with replacing(self._path) as file:
            np.savez(file, *arrays, state=json.dumps(state))
        self._due = time.monotonic() + max(INTERVAL, 20 * (time.monotonic() - start))

    def remove(self) -> None:
        """This fit's files, and the folder unless it holds anything else."""
        for path in [*self._folder.glob("seqembed-*-run*.npz"), *self._folder.glob(".seqembed-*.part")]:
            if self._key in path.name:
                path.unlink()
        with suppress(OSError):
            self._folder.rmdir()

    @property
    def _path(self) -> Path:
        return self._folder / f"seqembed-{self._key}-run{self._runs}.npz"


current: ContextVar[Checkpoints | None] = ContextVar("checkpoints", default=None)


@contextmanager
def checkpointed(folder: Path, key: str) -> Iterator[None]:
    """Every run inside saves to ``folder``, until the whole has succeeded. ``key`` names the data and the settings."""
    token = current.set(checkpoints := Checkpoints(folder, key))
    try:
        yield
    finally:
        current.reset(token)
    checkpoints.remove()
