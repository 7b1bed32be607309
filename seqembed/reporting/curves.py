"""The page's line charts: how a model trained, and how well it predicts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score, roc_curve

from ..data.arrays import Array
from ..data.corpus import Corpus
from ..errors import InputError
from ..estimators.supervised.estimators import SequenceClassifier
from ..estimators.supervised.targets import label_table
from .sections import Section, short

_CLASSES, _VERTICES = 6, 200
_TRAINING = {"loss": "Loss on training rows", "val_loss": "Loss on held-out rows", "val_auc": "Held-out ROC AUC"}


def _line(name: str, x: Any, y: Any) -> Section:
    kept = np.unique(np.linspace(0, len(x) - 1, _VERTICES).round().astype(int))
    return {
        "name": name,
        "x": np.round(np.asarray(x, float)[kept], 4).tolist(),
        "y": np.round(np.asarray(y, float)[kept], 4).tolist(),
    }


def training(model: Any) -> list[Section]:
    history, charts = pd.DataFrame(model.history_), []
    for column, title in _TRAINING.items():
        if column in history and len(known := history.dropna(subset=column)):
            runs = known.groupby("network") if "network" in known else [(1, known)]
            lines = [_line(f"network {number}", run["epoch"], run[column]) for number, run in runs]
            charts.append({"title": title, "x": "epoch", "y": "", "lines": lines, "markers": True})
    return charts


def quality(model: Any, corpus: Corpus, y: Any) -> Section | None:
    """ROC, precision-recall and calibration: on the rows of ``y``, or else on those held out in training."""
    if not isinstance(model, SequenceClassifier):
        if y is not None:
            raise InputError("Labels are for the curves of a SequenceClassifier, and the model is not one.")
        return None
    if y is not None:
        table = label_table(corpus, y, None)
        used = table["used"].to_numpy()
        if not used.any():
            raise InputError("There are no labelled rows.")
        targets, chances = model._targets(table["y"][used])[0], model.predict_proba(corpus[used])
        note = f"On the {used.sum():,} labelled sequences given. Any that the model was trained on flatter it."
    elif model._held_out_rows is not None:
        targets, chances = model._held_out_rows[0], softmax(model._held_out_rows[1], axis=1)
        note = f"On {len(targets):,} sequences that were held out while the model was trained."
    else:
        return {"note": "To see these curves, give labels with y= (--labels).", "charts": []}
    sizes = targets.sum(axis=0)
    shown = [1] if len(sizes) == 2 else np.argsort(-sizes, kind="stable")[:_CLASSES].tolist()
    note += " Each class is set against the rest." * (len(sizes) > 2) + f" The {_CLASSES} largest are shown." * (
        len(sizes) > _CLASSES
    )
    classes = {
        f"class {short(model.classes_[at], 30)}": (targets[:, at], chances[:, at])
        for at in shown
        if 0 < sizes[at] < len(targets)
    }
    return {"note": note, "charts": _charts(classes)}


def _charts(classes: dict[str, tuple[Array, Array]]) -> list[Section]:
    roc, precision, calibration = [], [], []
    for name, pair in classes.items():
        roc.append(_line(f"{name}: AUC {roc_auc_score(*pair):.3f}", *roc_curve(*pair)[:2]))
        precision.append(
            _line(f"{name}: AP {average_precision_score(*pair):.3f}", *precision_recall_curve(*pair)[1::-1])
        )
        calibration.append(_line(name, *calibration_curve(*pair, n_bins=10, strategy="quantile")[::-1]))
    unit = {"unit": True, "diagonal": True}
    return [
        {"title": "ROC", "x": "false positive rate", "y": "true positive rate", "lines": roc} | unit,
        {"title": "Precision and recall", "x": "recall", "y": "precision", "lines": precision, "unit": True},
        {"title": "Calibration", "x": "predicted chance", "y": "observed share", "lines": calibration, "markers": True}
        | unit,
    ]
