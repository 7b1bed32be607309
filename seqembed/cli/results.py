"""``seqembed report``, ``seqembed similar`` and ``seqembed export``."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from .common import (
    ENCODERS,
    PREDICTORS,
    TABLES,
    Quiet,
    Seed,
    check_output,
    import_keras_quietly,
    load_model,
    output_option,
    printable,
)
from .labels import Cutoff, read_labels, roles_of
from .source import Source, reads_events

logger = logging.getLogger(__name__)


@reads_events
def report(
    source: Source,
    output: Annotated[Path, output_option("The .html file to write.")],
    model: Annotated[Path | None, typer.Option(help="Any saved model. Default: fit one now.")] = None,
    segments: Annotated[int | None, typer.Option(min=1, help="How many. Default: chosen from the data.")] = None,
    labels: Annotated[
        str | None, typer.Option(help="For a classifier's curves; its 'test' rows, if it has a split.", metavar="FILE")
    ] = None,
    label: Annotated[str, typer.Option(help="The column of --labels to compare with.", metavar="COLUMN")] = "label",
    cutoff: Cutoff = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Write one HTML page, for offline use: a map of the sequences, their segments and their outliers."""
    check_output(output, [*source.paths, model, labels], (".html", ".htm"))
    saved = model and load_model(model, *ENCODERS, *PREDICTORS, "OutlierDetector", "Segmenter")
    if (labels or cutoff) and not (labels and type(saved).__name__ == "SequenceClassifier"):
        raise InputError("--labels and --cutoff are for a classifier's curves: give --labels FILE and --model MODEL.")
    corpus, y = source.read(saved), None
    if labels:
        import numpy as np

        cutoff = cutoff or getattr(saved, "cutoff_", None)
        table = read_labels(source, corpus, labels, [label, *filter(None, [cutoff])])
        corpus = corpus.before(table, cutoff) if cutoff else corpus
        y, test = corpus.align(table, label), roles_of(corpus, table, training=False) == "test"
        y = np.where(test, y.astype(object), np.array(None)) if test.any() else y
    from ..reporting.page import report as make_report

    if type(saved).__name__ != "OutlierDetector":
        import_keras_quietly()
    title = f"Sequences in {Path(source.events).name}"
    make_report(corpus, saved, y, n_segments=segments or "auto", title=title, seed=seed, verbose=not quiet).save(output)
    logger.info("Wrote %s.", output)


@reads_events
def similar(
    source: Source,
    model: Annotated[Path, typer.Option(help="A model from 'seqembed fit'.", show_default=False)],
    to: Annotated[str | None, typer.Option(help="The id to find look-alikes of.", metavar="ID")] = None,
    new: Annotated[
        str | None,
        typer.Option(help="A table like EVENTS, of one new sequence or with the id of --to.", metavar="FILE"),
    ] = None,
    new_attributes: Annotated[
        str | None, typer.Option(help="Its attributes. Default: --attributes.", metavar="FILE")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many to find.")] = 10,
    output: Annotated[Path | None, output_option("Also write them to a .csv, .tsv or .parquet table.")] = None,
    quiet: Quiet = False,
) -> None:
    """Print the sequences most like one of them, or like a new one."""
    if to is None and new is None:
        raise InputError("Name a sequence with --to ID, or give a new one with --new FILE.")
    if output is not None:
        check_output(output, [*source.paths, model, new, new_attributes], TABLES)
    encoder = load_model(model, *ENCODERS)
    corpus = source.read(encoder)
    from ..data.writing import write_results
    from ..estimators.similar import SimilarityIndex
    from ..progress import progress

    query: Any = to
    if new is not None:
        query = replace(source, events=new, attributes=new_attributes or source.attributes).read(encoder)
        query = query[query.lengths > 0 if to is None else query.ids.astype(str) == to]
    with progress("embed", not quiet):
        rows, similarities = SimilarityIndex(encoder, corpus, exact=True).nearest(query, top)
    for row, key, similarity in zip(rows, corpus.ids[rows], similarities, strict=True):
        events = corpus[row]
        print(printable(f"{key}  {similarity:.3f}  {' > '.join(events[:12])}{' > ...' * (len(events) > 12)}"))
    if output is not None:
        write_results(output, [corpus[rows]], lambda _: {"similarity": similarities})


def export(
    model: Annotated[Path, typer.Argument(help="A NAS from 'fit', or a model from 'finetune --no-ensemble'.")],
    output: Annotated[Path, output_option("The .onnx file to write.")],
) -> None:
    """Write a model as ONNX, with its vocabularies and scales, so that onnxruntime alone runs it on raw events."""
    check_output(output, [model], (".onnx",))
    from ..export import export_onnx

    export_onnx(load_model(model, "NAS", *PREDICTORS), output)
    logger.info("Wrote %s.", output)
