"""Label tables, for the commands that read one."""

import logging
from typing import Annotated, Any

import typer

from ..errors import InputError
from .source import Source

logger = logging.getLogger(__name__)
Cutoff = Annotated[
    str | None,
    typer.Option(help="A time column of --labels: each row sees only its id's earlier events.", metavar="COLUMN"),
]
_ROLES = (
    {"test": "test"}
    | dict.fromkeys(["train", "training"], "train")
    | dict.fromkeys(["valid", "validation", "val", "dev"], "valid")
)


def read_labels(source: Source, corpus: Any, path: str, columns: list[str]) -> Any:
    from ..data.spelling import Spelling
    from ..data.tables import read_table

    spelling = Spelling(**source.spelling, conventions=corpus.contents.conventions)
    table = read_table(path, "label", [corpus.contents.columns.get("id", "id"), *columns], spelling)
    for name in columns:
        table.resolve(name, "--label or --cutoff")
    return table


def roles_of(corpus: Any, table: Any, training: bool = True) -> Any:
    """Per sequence: train, valid, test for any other split, or none."""
    import numpy as np
    import pandas as pd

    if not table.has("split"):
        return np.full(len(corpus), "train")
    splits = pd.Series(np.asarray(corpus.align(table, "split")), dtype=object)
    roles = splits.astype(str).str.strip().str.lower().map(_ROLES).where(splits.notna(), "none")
    if len(odd := splits[roles.isna()]):
        logger.warning("%d row(s) with a split such as %r count as test rows.", len(odd), odd.iloc[0])
    roles = roles.fillna("test")
    if training and not (roles == "train").any():
        raise InputError(f"No row's split is 'train'. The column holds {splits.dropna().unique()[:5].tolist()}.")
    return roles.to_numpy(str)
