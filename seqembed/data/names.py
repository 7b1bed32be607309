"""Column names match whatever their letter case and surrounding spaces."""

from collections.abc import Iterable

NO_EVENTS = "\0empty"  # a column that marks the one row that stands for an empty sequence


def plain(name: str) -> str:
    return " ".join(name.split()).casefold()


def matching(name: str, known: Iterable[str]) -> list[str]:
    """The names that ``name`` may mean: an exact match wins."""
    names = list(known)
    return [other for other in names if other == name] or [other for other in names if plain(other) == plain(name)]


def names_of(names: str | Iterable[str]) -> list[str]:
    """One name, or several."""
    return [names] if isinstance(names, str) else list(names)
