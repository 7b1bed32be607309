"""Errors that name their cause and a remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Data, an option or a model file cannot be used as given."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A hint for a name that was not found."""
    names = list(known)
    close = get_close_matches(name, names, n=3, cutoff=0.6)
    shown = ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")
    return (f"Did you mean {' or '.join(map(repr, close))}? " if close else "") + f"Found: {shown or 'none'}."


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    allowed = tuple(choices)
    if value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}.")


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    """Around the import of an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f'This needs {error.name}. In seqembed\'s folder, run: pip install ".[{name}]"'
        raise ModuleNotFoundError(remedy, name=error.name) from error
