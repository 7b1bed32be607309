"""The threads that kernels run on."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numba

Job = TypeVar("Job")
Result = TypeVar("Result")


def thread_count() -> int:
    """The cores that this process may use, or ``NUMBA_NUM_THREADS`` where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits no threads."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="seqembed")


def in_parallel(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Results in the order of the jobs. The calling thread takes the first."""
    others = [_pool(os.getpid()).submit(work, job) for job in jobs[1:]]
    return [work(job) for job in jobs[:1]] + [future.result() for future in others]
