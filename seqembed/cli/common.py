"""Options and steps that several commands share."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from ..files import TABLE_FORMATS, files_of, format_of, split_sheet

Seed = Annotated[int, typer.Option(min=0, help="One seed gives one result.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="No progress bars.")]
ENCODERS = ("NAS", "CollectiveEncoder", "DynamicEncoder", "StructuredEncoder")
PREDICTORS = ("SequenceClassifier", "SequenceRegressor")
TABLES = (".csv", ".tsv", ".parquet")


def output_option(help: str) -> Any:
    return typer.Option("--output", "-o", help=help, show_default=False)


def check_output(path: Path, inputs: Iterable[str | Path | None], suffixes: Sequence[str] = ()) -> None:
    """Refuse before the work starts what would fail, or destroy an input, after it."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"The output's name must end in {', '.join(suffixes)}; got {path}.")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: it must name a file in a folder that exists and may be written to.")
    for source in filter(None, inputs):
        if _is_read(path.expanduser(), Path(split_sheet(source)[0]).expanduser()):
            raise InputError(f"The output {path} would replace, or become part of, the input {source}. Choose another.")


def _is_read(output: Path, source: Path) -> bool:
    """Whether the file, folder or glob ``source`` stands for the ``output``, or would once that is written."""
    with suppress(FileNotFoundError):  # one of the two is not there yet
        if any(map(output.samefile, files_of(source))):
            return True
    output, source = output.resolve(), source.resolve()
    if source.is_dir():
        return source in output.parents and format_of(output) in TABLE_FORMATS
    is_deep_match = "**" in source.parts and fnmatch(str(output), str(source).replace(f"**{os.sep}", "*"))
    return output == source or output.match(str(source)) or is_deep_match


def checkpoint_of(output: Path) -> Path:
    """Where a command keeps its progress. Run again after an interruption, it goes on from there."""
    return output.with_name(f"{output.name}.checkpoint")


def in_parts(corpus: Any, title: str, quiet: bool) -> Iterator[Any]:
    from ..progress import progress

    done = 0
    with progress(title, not quiet) as report:
        for part in corpus.chunks():
            yield part
            report((done := done + len(part)) / len(corpus), "")


def printable(line: str) -> str:
    """So that users' text sends no codes to the terminal, and no letter that it lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return (
        "".join(letter if letter.isprintable() else "?" for letter in line).encode(encoding, "replace").decode(encoding)
    )


def load_model(path: Path, *kinds: str) -> Any:
    from ..estimators.base import load

    model = load(path)
    if type(model).__name__ not in kinds:
        raise InputError(f"{path} holds a {type(model).__name__}; this command needs a {' or '.join(kinds)}.")
    return model


def import_keras_quietly() -> None:
    """TensorFlow writes its start-up notes straight to the descriptor, before any log level applies."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), 2)
        import_module("seqembed.networks.training").has_gpu()
    finally:
        os.dup2(original, 2)
        os.close(original)
