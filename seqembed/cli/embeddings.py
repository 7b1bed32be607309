"""``seqembed fit``, ``seqembed embed`` and ``seqembed pack``."""

import logging
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import seqembed

from ..errors import InputError
from .common import (
    ENCODERS,
    TABLES,
    Quiet,
    Seed,
    check_output,
    checkpoint_of,
    import_keras_quietly,
    in_parts,
    load_model,
    output_option,
)
from .source import Source, reads_events

logger = logging.getLogger(__name__)


class Kind(StrEnum):
    nas = "nas"
    collective = "collective"
    dynamic = "dynamic"
    structured = "structured"


def _graphs(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Graph encoders", show_default=False)


@reads_events
def fit(
    source: Source,
    output: Annotated[Path, output_option("The model file to write.")],
    encoder: Annotated[Kind, typer.Option(help="The NAS network, or one of three encoders of graphs.")] = Kind.nas,
    vector_size: Annotated[int, typer.Option(min=1, help="The length of a sequence's vector.")] = 64,
    epochs: Annotated[int | None, typer.Option(min=1, help="Default: chosen from the data.")] = None,
    word2vec: Annotated[bool, typer.Option(help="Pretrain item vectors, or else use one-hot input.")] = True,
    views: Annotated[str | None, _graphs("Collective: weekday, daypart or none. Default: weekday.")] = None,
    timezone: Annotated[str | None, _graphs("Collective: the zone of those days. Default: UTC.")] = None,
    window: Annotated[str | None, _graphs("Dynamic: a number of events, or a duration such as 5min.")] = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Learn to embed sequences, without labels."""
    check_output(output, source.paths)
    options: dict[str, Any] = {} if word2vec else {"word2vec": False}
    options |= {} if views is None else {"views": None if views == "none" else views}
    options |= {} if timezone is None else {"timezone": timezone}
    options |= {} if window is None else {"window": int(window) if window.isdecimal() else window}
    kind = getattr(seqembed, ENCODERS[list(Kind).index(encoder)])
    if strangers := options.keys() - kind().get_params().keys():
        raise InputError(f"--encoder {encoder} takes no --{min(strangers)}.")
    corpus = source.read()
    if encoder != Kind.nas and corpus.contents.attributes:
        logger.warning("A graph encoder reads no attributes. To use them, fit with --encoder nas.")
    import_keras_quietly()
    model = kind(vector_size, epochs=epochs or "auto", seed=seed, verbose=not quiet, **options)
    model.fit(corpus, checkpoint=checkpoint_of(output)).save(output)
    logger.info("Wrote %s.", output)


@reads_events
def embed(
    source: Source,
    model: Annotated[Path, typer.Option(help="A model from 'seqembed fit'.", show_default=False)],
    output: Annotated[Path, output_option("A .csv, .tsv or .parquet table with ids, or a bare .npy matrix.")],
    quiet: Quiet = False,
) -> None:
    """Write a vector per sequence."""
    check_output(output, [*source.paths, model], (*TABLES, ".npy"))
    encoder = load_model(model, *ENCODERS)
    corpus = source.read(encoder)
    from ..data.writing import write_matrix, write_results
    from ..outputs import vector_columns

    parts, width = in_parts(corpus, "embed", quiet), len(encoder.get_feature_names_out())
    if output.suffix.lower() == ".npy":
        write_matrix(output, (len(corpus), width), map(encoder.transform, parts))
    else:
        write_results(output, parts, partial(vector_columns, encoder))
    logger.info("Wrote %s vectors of length %d to %s.", f"{len(corpus):,}", width, output)


@reads_events
def pack(source: Source, output: Annotated[Path, output_option("The .corpus file to write.")]) -> None:
    """Group the events on disk, once. Other commands take the result as EVENTS, even if it is larger than memory."""
    check_output(output, source.paths, (".corpus",))
    source.read(path=output)
    logger.info("Wrote %s.", output)
