"""The corpus file: one row of Arrow lists, each a whole column, so that reading it is mapping it."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..files import replacing
from .attributes import Column
from .contents import Contents

SUFFIX, _VERSION = ".corpus", 1


def is_packed(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == SUFFIX


def write_packed(contents: Contents, path: str | os.PathLike[str]) -> None:
    if not is_packed(path):
        raise InputError(f"The name of a corpus file must end in {SUFFIX}; got {path}.")
    arrays: dict[str, Any] = {
        name: getattr(contents, name) for name in ("items", "codes", "offsets", "ids", "times", "owners")
    }
    arrays |= {f"value {name}": column for name, column in contents.values.items()}
    for name, column in contents.attributes.items():
        arrays |= {f"cells {name}": column.cells, f"numbers {name}": column.numbers}
    cutoff, arrays["cutoffs"], arrays["repeats"] = contents.cutoffs or (None, None, None)
    notes = {"version": _VERSION, "named": contents.named, "columns": contents.columns, "cutoff": cutoff}
    notes |= {"values": list(contents.values), "kinds": {name: one.kind for name, one in contents.attributes.items()}}
    lists = {
        name: pa.LargeListArray.from_arrays(
            [0, len(array)], pa.array(array) if isinstance(array, np.ndarray) else array
        )
        for name, array in arrays.items()
        if array is not None
    }
    row = pa.record_batch(lists, metadata={"seqembed": json.dumps(notes)})
    with replacing(path) as file, pa.OSFile(file.name, "wb") as sink, pa.ipc.new_file(sink, row.schema) as writer:
        writer.write_batch(row)


def read_packed(path: str | os.PathLike[str]) -> Contents:
    if not Path(path).expanduser().is_file():
        raise FileNotFoundError(f"No such file: {path}")
    try:
        row = pa.ipc.open_file(pa.memory_map(str(Path(path).expanduser()))).get_batch(0)
        row.validate(full=True)
        notes = json.loads(row.schema.metadata[b"seqembed"])
        if notes["version"] > _VERSION:
            raise ValueError("it is from a newer seqembed")
        return _contents({name: row[name].values for name in row.schema.names}, notes)
    except (pa.ArrowException, LookupError, TypeError, ValueError, OSError) as error:
        raise InputError(f"{path} is not a whole corpus file: {error}") from error


def _contents(arrays: dict[str, pa.Array], notes: dict[str, Any]) -> Contents:
    def numbers(name: str) -> Any:
        return arrays[name].to_numpy() if name in arrays else None

    offsets, codes = arrays["offsets"].to_numpy(), arrays["codes"].to_numpy()
    if len(offsets) != len(arrays["ids"]) + 1 or (np.diff(offsets, prepend=0, append=len(codes)) < 0).any():
        raise ValueError("its sequences' bounds are damaged")
    return Contents(
        arrays["items"],
        codes,
        offsets,
        arrays["ids"],
        numbers("times"),
        {name: arrays[f"value {name}"].to_numpy() for name in notes["values"]},
        {
            name: Column(kind, arrays[f"cells {name}"], numbers(f"numbers {name}"))
            for name, kind in notes["kinds"].items()
        },
        notes["named"],
        arrays.get("owners"),
        notes["cutoff"] and (notes["cutoff"], numbers("cutoffs"), numbers("repeats")),
        notes["columns"],
        on_disk=True,
    )
