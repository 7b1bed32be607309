"""Independent fits side by side. Much of a small step runs on one thread, so this keeps more cores busy."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from threading import Event

from ..kernels.threads import Result, limited, thread_count
from . import checkpoints
from .supervision import halt
from .training import ON_TENSORFLOW

_MOST_EVENTS, _MOST_ITEMS = 10_000_000, 200_000


def fit_together(events: int, items: int) -> bool:
    """Whether several fits of this size may take memory at once."""
    return events <= _MOST_EVENTS and items <= _MOST_ITEMS


def side_by_side(fit: Callable[[int], Result], count: int, allowed: bool) -> list[Result]:
    """If ``allowed``, each on one thread, with checkpoints of its own. An error or Ctrl-C halts them all."""
    if not allowed or min(count, thread_count()) == 1 or not ON_TENSORFLOW:
        return list(map(fit, range(count)))
    halted, whole = Event(), checkpoints.current.get()
    branches = None if whole is None else whole.branches(count)

    def run(at: int) -> Result:
        halt.set(halted)
        checkpoints.current.set(None if branches is None else branches[at])
        with limited(1):
            return fit(at)

    pool = ThreadPoolExecutor(thread_count(), thread_name_prefix="seqembed-fit")
    try:
        futures = [pool.submit(copy_context().run, run, at) for at in range(count)]
        running = set(futures)
        while running:  # without a timeout, Windows would not pass Ctrl-C on
            done, running = wait(running, 1, FIRST_EXCEPTION)
            for future in done:
                future.result()
        return [future.result() for future in futures]
    finally:
        halted.set()
        pool.shutdown(cancel_futures=True)
