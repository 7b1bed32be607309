"""Progress bars on standard error, for ``verbose=True``."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

Report = Callable[[float, str], None]  # the share done, and a few words on it
_bars: ContextVar[Any] = ContextVar("bars", default=None)


def silent(share: float, note: str) -> None:
    pass


@contextmanager
def progress(title: str, verbose: bool | int) -> Iterator[Report]:
    """Inside another, the bar stands below that one for as long as it runs."""
    if not verbose:
        yield silent
        return
    with ExitStack() as stack:
        if is_outermost := (bars := _bars.get()) is None:
            bars = stack.enter_context(_display())
            stack.callback(_bars.reset, _bars.set(bars))
        task = bars.add_task("", total=None, title=title)
        yield lambda share, note: bars.update(task, total=1, completed=min(share, 0.999), description=note)
        bars.update(task, total=1, completed=1, visible=is_outermost)


@contextmanager
def counting(title: str, total: int, verbose: bool | int) -> Iterator[Callable[[], None]]:
    """A bar of so many jobs, and a function to call as each ends."""
    done = count(1)
    with progress(title, verbose) as report:
        yield lambda: report((number := next(done)) / total, f"{number} of {total}")


def _display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.fields[title]:<10}"),
        BarColumn(20),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    return Progress(*columns, console=Console(stderr=True), refresh_per_second=4)
