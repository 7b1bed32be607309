"""``seqembed finetune`` and ``seqembed predict``."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from .common import (
    PREDICTORS,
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
from .labels import Cutoff, read_labels, roles_of
from .source import Source, reads_events

logger = logging.getLogger(__name__)


class Head(StrEnum):
    nas = "nas"
    textcnn = "textcnn"
    bilstm = "bilstm"


@reads_events
def finetune(
    source: Source,
    labels: Annotated[
        str, typer.Option(help="A table of ids and labels. With a 'split' column, 'train' rows train.", metavar="FILE")
    ],
    output: Annotated[Path, output_option("The model file to write.")],
    label: Annotated[str, typer.Option(help="The column to predict.", metavar="COLUMN")] = "label",
    cutoff: Cutoff = None,
    model: Annotated[Path | None, typer.Option(help="A model from 'seqembed fit' to start from.")] = None,
    head: Head = Head.nas,
    regress: Annotated[bool, typer.Option("--regress", help="Predict a number instead of a class.")] = False,
    absolute: Annotated[bool, typer.Option("--absolute", help="With --regress, predict the median.")] = False,
    ensemble: Annotated[
        bool, typer.Option(help="Blend five networks and boosted trees, or else train one network.")
    ] = True,
    epochs: Annotated[int | None, typer.Option(min=1, help="Default: stop when held-out rows stop gaining.")] = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Learn to predict labels, and print held-out metrics."""
    check_output(output, [*source.paths, labels, model])
    if absolute and not regress:
        raise InputError("--absolute is a loss for numbers. Give it with --regress.")
    encoder = None if model is None else load_model(model, "NAS")
    import pandas as pd

    corpus = source.read(encoder, settings_only=True, never=[label, *filter(None, [cutoff])])
    table = read_labels(source, corpus, labels, [label, *filter(None, [cutoff])])
    corpus = corpus.before(table, cutoff) if cutoff else corpus
    y, roles = corpus.align(table, label), roles_of(corpus, table)
    labelled = ~pd.isna(y)
    if (blank := labelled & (roles == "none")).any():
        raise InputError(
            f"{blank.sum():,} labelled row(s), such as for {corpus.ids[blank][0]!r}, have a blank split, so they would "
            "be neither trained nor tested on. Fill it in with train, valid or test."
        )
    test, valid = (labelled & (roles == role) for role in ("test", "valid"))
    seen = (roles == "train") | valid | (roles == "none")
    import_keras_quietly()
    from ..estimators.supervised.estimators import SequenceClassifier, SequenceRegressor

    kind = SequenceRegressor if regress else SequenceClassifier
    predictor = kind(
        encoder,
        head.value,
        ensemble="auto" if ensemble else False,
        seed=seed,
        epochs=epochs or "auto",
        verbose=not quiet,
    )
    if absolute:
        predictor.set_params(loss="absolute")
    logger.info("Learning from %d labelled sequences.", (labelled & seen).sum())
    validation = valid[seen] if valid.any() else None
    predictor.fit(corpus[seen], y[seen], validation=validation, checkpoint=checkpoint_of(output)).save(output)
    reports = (
        {"Held out while training:": pd.DataFrame(predictor.held_out_).T.astype({"rows": int})}
        if predictor.held_out_
        else {}
    )
    if test.any():
        reports[f"The {test.sum():,} test rows:"] = predictor.evaluate(corpus[test], y[test])
    for title, metrics in reports.items():
        print(f"{title}\n{metrics.rename(columns=str.upper).to_string(float_format='{:.4f}'.format)}")
    logger.info("Wrote %s.", output)


@reads_events
def predict(
    source: Source,
    model: Annotated[Path, typer.Option(help="A model from 'seqembed finetune'.", show_default=False)],
    output: Annotated[Path, output_option("A .csv, .tsv or .parquet table.")],
    labels: Annotated[
        str | None, typer.Option(help="A table of ids and cutoff times to predict for.", metavar="FILE")
    ] = None,
    cutoff: Cutoff = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add what moved each prediction most. Slower.")] = False,
    quiet: Quiet = False,
) -> None:
    """Write a prediction per sequence, with each class's probability."""
    check_output(output, [*source.paths, labels, model], TABLES)
    predictor = load_model(model, *PREDICTORS)
    cutoff = cutoff or (predictor.cutoff_ if labels else None)
    if bool(labels) != bool(cutoff):
        raise InputError("To predict as of given times, give both --labels FILE and --cutoff COLUMN.")
    corpus = source.read(predictor)
    if labels and cutoff:
        corpus = corpus.before(read_labels(source, corpus, labels, [cutoff]), cutoff)
    elif predictor.cutoff_:
        logger.info("Predicting from all events. To stop at each row's %r, give --labels FILE.", predictor.cutoff_)
    from ..data.writing import write_results
    from ..outputs import prediction_columns

    write_results(output, in_parts(corpus, "predict", quiet), lambda part: prediction_columns(predictor, part, explain))
    logger.info("Wrote %d predictions to %s.", len(corpus), output)
