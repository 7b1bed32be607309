"""An XES process log as a table of its events or of its cases."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .joins import positions
from .names import matching

_STANDARD = {"case:concept:name": "id", "concept:name": "item", "time:timestamp": "time"}


def read_log(path: Path, expected: Sequence[str], cases: bool) -> pa.Table:
    """Unless asked for by their XES keys, the standard ones are id, item and time, and a case's lose their prefix."""
    import rustxes

    try:
        log = rustxes.import_xes(str(path))[0].to_arrow()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # rustxes panics at a file that is no log, and a panic is no Exception
        raise InputError(f"Cannot read {path}: {error}") from error
    if "case:concept:name" not in log.column_names:
        raise InputError(f"{path} holds no events in traces that have a concept:name.")
    names = {name: _STANDARD.get(name, name.removeprefix("case:") if cases else name) for name in log.column_names}
    names = {name: name if matching(name, expected) else short for name, short in names.items()}
    if cases:
        keys = log["case:concept:name"]
        log = log.take(np.unique(positions(keys, keys).clip(0)))
        names = {name: short for name, short in names.items() if name.startswith("case:")}
    return log.select(list(names)).rename_columns(list(names.values()))
