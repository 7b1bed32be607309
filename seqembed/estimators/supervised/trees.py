"""Boosted trees on `Summaries`, beside the network. They save as LightGBM's text."""

from typing import Any

import lightgbm
import numpy as np

from ...data.arrays import Array
from ...kernels.threads import thread_count
from ...networks.finetuning import Examples

_LEAST_GAIN = 2e-4  # of the targets' variance. Where the classes are apart, the loss would fall for ever.
_OPTIONS: dict[str, Any] = {
    "learning_rate": 0.05,
    "feature_fraction": 0.3,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 10,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def _threads(rows: int) -> int:
    """On few rows threads gain nothing, and beside another job their waiting makes LightGBM ten times slower."""
    return min(thread_count(), 1 + rows // 5000)


def fit_trees(matrices: tuple[Any, Any], parts: tuple[Examples, Examples], seed: int) -> lightgbm.Booster:
    """Train on the first part, and stop by the second."""
    outputs = parts[0].targets.shape[1]
    options = _OPTIONS | {
        "seed": seed,
        "num_leaves": int(np.clip(len(parts[0]) / 1500, 6, 16)),
        "num_threads": _threads(len(parts[0])),
        "min_data_in_leaf": int(np.clip(len(parts[0]) / 50, 2, 20)),
    }
    options |= {
        "objective": {1: "regression", 2: "binary"}.get(outputs, "multiclass"),
        "num_class": outputs if outputs > 2 else 1,
    }
    train, held_out = (
        lightgbm.Dataset(
            matrix, part.targets[:, 0] if outputs == 1 else part.targets.argmax(axis=1), weight=part.weights
        )
        for matrix, part in zip(matrices, parts, strict=True)
    )
    least = _LEAST_GAIN * float(parts[0].targets.var(axis=0).sum())
    stopping = lightgbm.early_stopping(40, verbose=False, min_delta=least)
    return lightgbm.train(options, train, 2000, [held_out], callbacks=[stopping])


def tree_outputs(trees: lightgbm.Booster, matrix: Any, outputs: int) -> Array:
    """As the network gives them: a logit per class, or one number."""
    raw = np.asarray(trees.predict(matrix, raw_score=True, num_threads=_threads(matrix.shape[0]))).reshape(
        matrix.shape[0], -1
    )
    return raw * np.array([-0.5, 0.5]) if outputs == 2 else raw
