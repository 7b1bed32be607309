"""Boosted trees on `Summaries`, beside the networks. They save as LightGBM's text, and alone import LightGBM."""

from dataclasses import asdict, dataclass
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import log_softmax, logsumexp

from ...data.arrays import Array
from ...data.encoded import Encoded
from ...data.features import Features
from ...data.summaries import Summaries
from ...kernels.threads import fork_safe, thread_count
from ...networks.finetuning import Examples
from ..storage import State

MOST_CLASSES = 8  # each takes a tree in every round
_LEAST_GAIN = 2e-4  # of the targets' variance. Where the classes are apart, the loss would fall for ever.
_RATE, _CLASSES_AT_RATE = 0.05, 4  # more classes take larger steps, and so fewer rounds
_OPTIONS: dict[str, Any] = {
    "feature_fraction": 0.3,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 10,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


def lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            f"Boosted trees need LightGBM, which does not load: {error} On a Mac, run: brew install libomp. To do "
            "without trees, give ensemble='networks' (--no-ensemble)."
        ) from error
    return lightgbm


@dataclass(frozen=True)
class Forest:
    """Each fold's trees. Among many classes they tell the ``classes``, the commonest, from the rest as one."""

    summaries: Summaries
    boosters: list[Any]
    classes: Array | None

    def outputs(self, features: Features, data: Encoded, networks: Array) -> Array:
        matrix = self.summaries.matrix(features, data)
        return self.completed(np.mean([raw_outputs(trees, matrix) for trees in self.boosters], axis=0), networks)

    def completed(self, raw: Array, networks: Array) -> Array:
        """As the networks give them: a logit per class, or one number. The networks share out the rest's chance."""
        if self.classes is None:
            return raw * np.array([-0.5, 0.5]) if networks.shape[1] == 2 else raw
        logs, others = log_softmax(raw, axis=1), np.delete(networks, self.classes, axis=1)
        result = networks - logsumexp(others, axis=1, keepdims=True) + logs[:, -1:]
        result[:, self.classes] = logs[:, :-1]
        return np.asarray(result)

    def state(self) -> State:
        texts = [trees.model_to_string() for trees in self.boosters]
        return {"summaries": asdict(self.summaries), "trees": texts, "tree_classes": self.classes}

    @classmethod
    @fork_safe
    def restored(cls, state: State) -> "Forest":
        try:
            boosters = [lightgbm().Booster(model_str=text) for text in state["trees"]]
        except lightgbm().basic.LightGBMError as error:
            raise ValueError(str(error)) from error
        return cls(Summaries(**state["summaries"]), boosters, state["tree_classes"])


def tree_classes(examples: Examples) -> Array | None:
    if examples.targets.shape[1] <= MOST_CLASSES:
        return None
    return np.argsort(-examples.weights @ examples.targets, kind="stable")[: MOST_CLASSES - 1]


def _threads(rows: int) -> int:
    """On few rows threads gain nothing, and beside another job their waiting makes LightGBM ten times slower."""
    return min(thread_count(), 1 + rows // 5000)


@fork_safe
def fit_trees(matrix: Any, examples: Examples, stops: Array, classes: Array | None, seed: int) -> Any:
    """Stop by the rows of the mask ``stops``, and train on the others."""
    targets, rows = examples.targets, int((~stops).sum())
    if classes is not None:
        targets = np.column_stack([targets[:, classes], 1 - targets[:, classes].sum(axis=1)])
    outputs = targets.shape[1]
    options = _OPTIONS | {
        "seed": seed,
        "learning_rate": _RATE * max(1, outputs / _CLASSES_AT_RATE),
        "num_leaves": int(np.clip(rows / 1500, 6, 16)),
        "num_threads": _threads(rows),
        "min_data_in_leaf": int(np.clip(rows / 50, 2, 20)),
        "objective": {1: "l1" if examples.absolute else "regression", 2: "binary"}.get(outputs, "multiclass"),
        "num_class": outputs if outputs > 2 else 1,
    }
    labels = targets[:, 0] if outputs == 1 else targets.argmax(axis=1)
    train, held_out = (
        lightgbm().Dataset(matrix[mask], labels[mask], weight=examples.weights[mask]) for mask in (~stops, stops)
    )
    least = _LEAST_GAIN * (1 if examples.absolute else float(targets[~stops].var(axis=0).sum()))
    stopping = lightgbm().early_stopping(40, verbose=False, min_delta=least)
    return lightgbm().train(options, train, 2000, [held_out], callbacks=[stopping])


@fork_safe
def raw_outputs(trees: Any, matrix: Any) -> Array:
    rows = matrix.shape[0]
    return np.asarray(trees.predict(matrix, raw_score=True, num_threads=_threads(rows))).reshape(rows, -1)
