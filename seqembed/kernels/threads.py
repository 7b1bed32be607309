"""The threads that kernels run on."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, wraps
from typing import ParamSpec, TypeVar

from joblib import cpu_count

from ..errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
_FIRST_PROCESS = os.getpid()
_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")
_chosen: list[int] = []
_own = threading.local()


def set_threads(count: int | None) -> None:
    """How many threads the kernels, training steps and LightGBM use from now on. ``None`` restores the default."""
    if count is not None and not (isinstance(count, int) and count >= 1):
        raise InputError(f"The number of threads is a whole number from 1, or None; got {count!r}.")
    _chosen[:] = [] if count is None else [count]


def thread_count() -> int:
    return getattr(_own, "count", None) or (_chosen[0] if _chosen else _default_count())


@contextmanager
def limited(count: int) -> Iterator[None]:
    """Set `thread_count` for the calling thread alone."""
    before, _own.count = getattr(_own, "count", None), count
    try:
        yield
    finally:
        _own.count = before


@cache
def _default_count() -> int:
    """Spark and joblib set the variables for their workers. Otherwise, the cores that affinity and cgroups allow."""
    given = [int(text) for name in _VARIABLES if (text := os.environ.get(name, "")).isdecimal() and int(text)]
    return given[0] if given else int(cpu_count())


@cache
def _pool(process: int, threads: int, name: str = "seqembed") -> ThreadPoolExecutor:
    """One pool per process: a forked child inherits no threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix=name)


def fork_safe(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For code that uses OpenMP, as LightGBM, scikit-learn and faiss do.

    The thread that survives a fork would wait for ever for its old team. A new thread gets a new team.
    """

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if os.getpid() == _FIRST_PROCESS or threading.current_thread() is not threading.main_thread():
            return function(*args, **kwargs)
        return _pool(os.getpid(), 1, "seqembed-openmp").submit(function, *args, **kwargs).result()

    return call


def in_parallel(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Results in the order of the jobs. Each thread, the calling one too, takes the next job when it is free."""
    threads = min(thread_count(), len(jobs))
    if threads <= 1:
        return [work(job) for job in jobs]
    waiting: deque[tuple[int, Job]] = deque(enumerate(jobs))
    results: dict[int, Result] = {}

    def serve() -> None:
        try:
            with limited(1):
                while (entry := _next(waiting)) is not None:
                    results[entry[0]] = work(entry[1])
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop too

    pool = _pool(os.getpid(), thread_count())
    others = [pool.submit(serve) for _ in range(threads - 1)]
    serve()
    for future in others:
        if not future.cancel():
            future.result()
    return [results[at] for at in range(len(jobs))]


def _next(waiting: deque[Job]) -> Job | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def by_rows(work: Callable[[slice], None], rows: int, nanoseconds: int) -> None:
    """Equal shares of the rows, each of which takes about so long, for as many threads as are worth waking."""
    threads = min(thread_count(), 1 + rows * nanoseconds // 100_000)
    in_parallel(work, [slice(rows * at // threads, rows * (at + 1) // threads) for at in range(threads)])
