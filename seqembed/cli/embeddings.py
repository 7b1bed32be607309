"""``seqembed fit`` and ``seqembed embed``."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from .common import TABLES, Quiet, Seed, check_output, import_keras_quietly, load_model, output_option
from .source import Source, reads_events

logger = logging.getLogger(__name__)


@reads_events
def fit(
    source: Source,
    output: Annotated[Path, output_option("The model file to write.")],
    vector_size: Annotated[int, typer.Option(min=1, help="The length of a sequence's vector.")] = 64,
    epochs: Annotated[int | None, typer.Option(min=1, help="Default: stop when held-out rows stop gaining.")] = None,
    word2vec: Annotated[bool, typer.Option(help="Pretrain item vectors, or else use one-hot input.")] = True,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Learn to embed sequences, without labels."""
    check_output(output, source.paths)
    corpus = source.read()
    import_keras_quietly()
    from ..estimators.nas import NAS

    NAS(vector_size, None if word2vec else False, epochs or "auto", seed, verbose=not quiet).fit(corpus).save(output)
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
    encoder = load_model(model, "NAS")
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
