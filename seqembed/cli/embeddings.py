"""``seqembed fit`` and ``seqembed embed``."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import seqembed

from ..errors import InputError
from .common import ENCODERS, TABLES, Quiet, Seed, check_output, import_keras_quietly, load_model, output_option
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
    kind(vector_size, epochs=epochs or "auto", seed=seed, verbose=not quiet, **options).fit(corpus).save(output)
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
    import numpy as np

    from ..data.writing import write_table
    from ..files import replacing
    from ..progress import progress

    with progress("embed", not quiet):
        vectors = encoder.transform(corpus)
    if output.suffix.lower() == ".npy":
        with replacing(output) as file:
            np.save(file, vectors)
    else:
        write_table(output, corpus, dict(zip(encoder.get_feature_names_out(), vectors.T, strict=True)))
    logger.info("Wrote %s vectors of length %d to %s.", f"{len(vectors):,}", vectors.shape[1], output)
