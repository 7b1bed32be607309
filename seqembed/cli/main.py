"""The commands, and how their messages and errors reach the terminal."""

import gc
import logging
import sys

import typer

from .. import __version__
from ..errors import InputError
from . import demo, embeddings, outliers, results, supervised

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    embeddings.fit,
    embeddings.embed,
    outliers.outliers,
    supervised.finetune,
    supervised.predict,
    results.similar,
    results.report,
    results.export,
    embeddings.pack,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Embeddings, outliers and predictions for sequences of events with attributes."""
    if version:
        print(__version__)
        raise typer.Exit


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    logger, handler = logging.getLogger("seqembed"), _Messages()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logging.getLogger("gensim").setLevel(logging.ERROR)
    try:
        app(arguments, prog_name="seqembed", windows_expand_args=False)
    except (InputError, OSError, FloatingPointError, ImportError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from error
    finally:
        logger.removeHandler(handler)


def run() -> None:
    """`main` in a process of its own. The imports make a million objects that collections need not keep visiting."""
    gc.set_threshold(100_000)
    try:
        main()
    finally:
        gc.freeze()
