"""Progress bars on standard error, for ``verbose=True``."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[float, str], None]  # the share done, and a few words on it


def silent(share: float, note: str) -> None:
    pass


@contextmanager
def progress(title: str, verbose: bool | int) -> Iterator[Report]:
    if not verbose:
        yield silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn(f"{title:<10}"), BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bars:
        task = bars.add_task("", total=None)
        yield lambda share, note: bars.update(task, total=1, completed=min(share, 0.999), description=note)
        bars.update(task, total=1, completed=1)
