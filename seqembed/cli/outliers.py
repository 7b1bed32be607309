"""``seqembed outliers``."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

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
    printable,
)
from .source import Source, reads_events

logger = logging.getLogger(__name__)


class Method(StrEnum):
    auto = "auto"
    surprise = "surprise"
    mismatch = "mismatch"
    knn = "knn"


@reads_events
def outliers(
    source: Source,
    output: Annotated[Path, output_option("A .csv, .tsv or .parquet table: a score and a reason per sequence.")],
    model: Annotated[
        Path | None, typer.Option(help="A saved detector to score with, or a model from 'fit' to take settings from.")
    ] = None,
    method: Annotated[Method | None, typer.Option(help="What counts as unusual. Default: auto.")] = None,
    contamination: Annotated[float | None, typer.Option(help="The share to flag. Default: 0.01.")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the detector here, to score new sequences later.")] = None,
    top: Annotated[int, typer.Option(min=0, help="How many to print.")] = 10,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Rank sequences by how unusual they are, and say why."""
    check_output(output, [*source.paths, model], TABLES)
    if save is not None:
        check_output(save, [*source.paths, model, output])
    saved = None if model is None else load_model(model, "OutlierDetector", *ENCODERS)
    options: dict[str, Any] = {"method": method and method.value, "contamination": contamination}
    options = {name: value for name, value in options.items() if value is not None}
    is_detector = type(saved).__name__ == "OutlierDetector"
    if is_detector and options:
        raise InputError("A saved detector keeps its own --method and --contamination. Leave them out, or fit anew.")
    corpus = source.read(saved, settings_only=not is_detector)
    import pandas as pd

    from ..data.writing import write_results
    from ..estimators.outliers.detector import OutlierDetector
    from ..outputs import outlier_columns

    detector: Any = saved
    if not is_detector:
        import_keras_quietly()
        detector = OutlierDetector(saved, seed=seed, verbose=not quiet, **options)
        detector.fit(corpus, checkpoint=checkpoint_of(output))
    if save is not None:
        detector.save(save)
    tops, flagged = [], []

    def columns(part: Any) -> Any:
        table = pd.DataFrame(found := outlier_columns(detector, part)).assign(id=part.ids)
        tops.append(table.nlargest(top, "score"))
        flagged.append(table["outlier"].sum())
        return found

    write_results(output, in_parts(corpus, "score", quiet), columns)
    print_top(pd.concat(tops), top)
    logger.info("Flagged %d of %d sequences. Wrote %s.", sum(flagged), len(corpus), output)


def print_top(table: Any, count: int) -> None:
    for row in table.nlargest(count, "score").itertuples():
        print(printable(f"{row.id}  {row.score:5.1f}  {row.reason}"))
