"""The corpus file: one row of Arrow lists, each a whole column, so that reading it is mapping it."""

import json
import mmap
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError
from ..files import replacing
from .attributes import Column
from .contents import Contents
from .conventions import FORMAT_1

SUFFIX, _VERSION = ".corpus", 2
_CHECKSUM, _DIGITS = b"seqembed CRC-32 ", 8  # in the file's footer, and then so many hexadecimal digits
_BLOCK = 1 << 22


def is_packed(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == SUFFIX


def write_packed(contents: Contents, path: str | os.PathLike[str]) -> None:
    if not is_packed(path):
        raise InputError(f"The name of a corpus file must end in {SUFFIX}; got {path}.")
    arrays: dict[str, Any] = {
        name: getattr(contents, name) for name in ("items", "codes", "offsets", "ids", "times", "owners")
    }
    arrays |= {f"value {name}": column for name, column in contents.values.items()}
    arrays |= {f"other {name}": column for name, column in contents.other_values.items()}
    for name, column in contents.attributes.items():
        arrays |= {f"cells {name}": column.cells, f"numbers {name}": column.numbers}
    cutoff, arrays["cutoffs"], arrays["repeats"] = contents.cutoffs or (None, None, None)
    notes: dict[str, Any] = {
        "version": _VERSION,
        "named": contents.named,
        "columns": contents.columns,
        "cutoff": cutoff,
    }
    notes |= {"values": list(contents.values), "kinds": {name: one.kind for name, one in contents.attributes.items()}}
    notes["conventions"] = contents.conventions
    lists = {
        name: pa.LargeListArray.from_arrays(
            [0, len(array)], pa.array(array) if isinstance(array, np.ndarray) else array
        )
        for name, array in arrays.items()
        if array is not None
    }
    row = pa.record_batch(lists, metadata={"seqembed": json.dumps(notes), "checksum": _CHECKSUM + b"0" * _DIGITS})
    with replacing(path) as file:
        with pa.OSFile(file.name, "wb") as sink, pa.ipc.new_file(sink, row.schema) as writer:
            writer.write_batch(row)
        place, _, digits = _checksums(Path(file.name))
        file.seek(place)
        file.write(digits)


def _checksums(path: Path) -> tuple[int, bytes, bytes]:
    """Where the checksum stands, its digits there, and those of all the other bytes. Both are empty if it has none."""
    with path.open("rb") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            footer = len(content) - 10 - int.from_bytes(content[-10:-6], "little")
            found = content.rfind(_CHECKSUM, max(0, footer))
        if found < 0:
            return 0, b"", b""
        place, checksum = found + len(_CHECKSUM), 0
        while block := file.read(min(_BLOCK, place - file.tell())):
            checksum = zlib.crc32(block, checksum)
        stored = file.read(_DIGITS)
        return place, stored, b"%08x" % zlib.crc32(file.read(), checksum)


def read_packed(path: str | os.PathLike[str]) -> Contents:
    if not Path(path).expanduser().is_file():
        raise FileNotFoundError(f"No such file: {path}")
    try:
        _, stored, actual = _checksums(Path(path).expanduser())
        if stored != actual:
            raise ValueError("its checksum does not match, so it is damaged")
        row = pa.ipc.open_file(pa.memory_map(str(Path(path).expanduser()))).get_batch(0)
        row.validate(full=True)
        notes = json.loads(row.schema.metadata[b"seqembed"])
        if notes["version"] > _VERSION:
            raise ValueError("it is from a newer seqembed")
        if notes["version"] == 1:
            notes["conventions"] = FORMAT_1
            _check_codes(row["codes"].values, len(row["items"].values))
        elif not stored:
            raise ValueError("its checksum is lost, so it is damaged")
        return _contents({name: row[name].values for name in row.schema.names}, notes)
    except (pa.ArrowException, LookupError, TypeError, ValueError, OSError) as error:
        raise InputError(f"{path} is not a whole corpus file: {error}") from error


def _check_codes(codes: pa.Array, items: int) -> None:
    """Version 1 has no checksum, and the kernels check no bounds."""
    if len(codes) and not 0 <= codes.to_numpy().min() <= codes.to_numpy().max() < items:
        raise ValueError("its events are damaged")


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
        conventions=notes["conventions"],
        other_values={name: numbers(f"other {name}") for name in notes["values"] if f"other {name}" in arrays},
    )
