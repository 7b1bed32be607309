"""``checkpoint=`` of every `fit`."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from .. import __version__
from ..data.corpus import Corpus
from ..errors import InputError
from ..networks.checkpoints import checkpointed
from .base import Estimator, settings_of

Folder = str | os.PathLike[str] | None


def resuming(folder: Folder, estimator: Estimator, *inputs: Any) -> AbstractContextManager[None]:
    """Checkpoints are taken up only by a fit with the same settings and the same inputs."""
    if folder is None:
        return nullcontext()
    path, params = Path(folder).expanduser(), estimator.get_params(deep=False)
    if path.is_file() or not path.parent.is_dir():
        raise InputError(f"checkpoint must name a folder, in one that exists; got {folder}.")
    if params["seed"] is None:
        raise InputError("A fit can resume only if it has a seed.")
    encoder = getattr(params.get("encoder"), "weights_", None)
    settings = _plain(settings_of(estimator)), _plain(encoder), _plain(inputs)
    return checkpointed(path, str(joblib.hash((__version__, settings), coerce_mmap=True))[:16])


def _plain(value: Any) -> Any:
    """What hashes alike whenever its values are alike. A pickle would also tell which objects are shared."""
    if isinstance(value, Corpus):
        contents = value.contents
        texts = [contents.items, contents.ids, *(column.cells for column in contents.attributes.values())]
        numbers: list[Any] = [contents.codes, contents.offsets, contents.times, contents.values, contents.cutoffs]
        numbers += [column.numbers for column in contents.attributes.values()]
        texts += [] if contents.owners is None else [contents.owners]
        return _plain(
            [
                [(name, one.kind) for name, one in contents.attributes.items()],
                numbers,
                [text.to_pandas() for text in texts],
            ]
        )
    if isinstance(value, dict):
        return [(name, _plain(part)) for name, part in value.items() if name != "verbose"]
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return joblib.hash(np.asarray(value))
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        return joblib.hash(pd.util.hash_pandas_object(pd.DataFrame(value)).to_numpy())
    return repr(value)
