"""What the benchmarks share: the task data, and tables in Markdown."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import seqembed as se

sys.path.append(str(Path(__file__).parents[1]))  # for the recipes' LightGBM baseline
LABELLED = ("travel_orders", "pisa_clicks", "loan_applications", "retail_reorders")


def task_folder(name: str) -> Path:
    if "SEQEMBED_DATA" not in os.environ:
        sys.exit("Set SEQEMBED_DATA to the folder that holds tasks/. See docs/benchmarks.md.")
    return Path(os.environ["SEQEMBED_DATA"], "tasks", name)


def task_table(name: str, table: str) -> pd.DataFrame:
    return pd.read_parquet(task_folder(name) / f"{table}.parquet")


def task_corpus(name: str, attributes: bool = True) -> se.Corpus:
    events = task_table(name, "events")
    values = list(events.select_dtypes("number"))
    return se.Corpus.from_events(
        events, values=values, attributes=task_table(name, "attributes") if attributes else None
    )


def labelled_task(name: str) -> tuple[se.Corpus, np.ndarray, np.ndarray]:
    """The corpus, its labels, and which rows are the training split."""
    corpus, labels = task_corpus(name), task_table(name, "labels")
    return corpus, corpus.align(labels, "label"), np.asarray(corpus.align(labels, "split") == "train")


def with_labels(y: np.ndarray, count: int | None) -> np.ndarray:
    """The first ``count`` labels, and NaN for the rest."""
    return np.where(np.arange(len(y)) < (count or len(y)), y, np.nan)


def print_header(*names: str) -> None:
    print_row(names)
    print("|" + "---|" * len(names), flush=True)


def print_row(cells: Iterable[object]) -> None:
    print(
        "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def chosen(default: Sequence[str]) -> Sequence[str]:
    """The names on the command line, or else all."""
    return sys.argv[1:] or default


def run_process(*arguments: object, cwd: object = None, **variables: str) -> tuple[float, float]:
    """Seconds and peak resident megabytes of Python with these arguments, in a new process. Linux only.

    Linux counts the memory of this process at the start, so a peak is never below that.
    """
    start = time.perf_counter()
    command, environment = [sys.executable, *map(str, arguments)], os.environ | variables
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode()[-2000:]}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
