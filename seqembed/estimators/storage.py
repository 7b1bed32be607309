"""The model file: a zip of one JSON document and plain arrays. `docs/model-format.md` describes it."""

import io
import json
import math
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..errors import InputError
from ..files import replacing

FORMAT_VERSION = 2
_MANIFEST = "seqembed.json"
State = dict[str, Any]


def write(path: str | os.PathLike[str], state: State) -> None:
    arrays: list[tuple[list[str | int], np.ndarray]] = []

    def lift(node: Any, place: list[str | int]) -> Any:
        if isinstance(node, np.ndarray):
            arrays.append((place, node))
            return None
        if isinstance(node, dict):
            return {key: lift(value, [*place, key]) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [value if type(value) is str else lift(value, [*place, at]) for at, value in enumerate(node)]
        return node.item() if isinstance(node, np.generic) else node

    manifest = {"format_version": FORMAT_VERSION, "written_by": __version__, "model": lift(state, [])}
    manifest["arrays"] = [place for place, _ in arrays]
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest), zipfile.ZIP_DEFLATED)
        for at, (_, array) in enumerate(arrays):
            with archive.open(f"{at}.npy", "w", force_zip64=True) as member:
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)


def read(path: str | os.PathLike[str]) -> tuple[State, int]:
    """The model as it was stored, and the version of its format."""
    with Path(path).expanduser().open("rb") as file:
        is_ours = _MANIFEST.encode() in file.read(64)
        try:
            with zipfile.ZipFile(file) as archive:
                return _unpack(archive, path)
        except InputError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            LookupError,
            ValueError,
            TypeError,
            OSError,
            EOFError,
            RuntimeError,
        ) as error:
            problem = f"is truncated or damaged ({error})" if is_ours else "is not a seqembed model"
            raise InputError(f"{path} {problem}.") from error


def _unpack(archive: zipfile.ZipFile, path: str | os.PathLike[str]) -> tuple[State, int]:
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {manifest['format_version']}, from a newer seqembed; this one reads up to "
            f"{FORMAT_VERSION}. Upgrade seqembed."
        )
    for at, place in enumerate(manifest["arrays"]):
        parent = manifest["model"]
        for key in place[:-1]:
            parent = parent[key]
        parent[place[-1]] = _array(archive.read(f"{at}.npy"))
    return dict(manifest["model"]), manifest["format_version"]


def _array(content: bytes) -> np.ndarray:
    """NumPy would allocate whatever size the header claims before it found the data missing."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, kind = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * kind.itemsize != len(content) - stream.tell():
        raise ValueError("an array's size does not match its header")
    return np.asarray(np.load(io.BytesIO(content), allow_pickle=False))
