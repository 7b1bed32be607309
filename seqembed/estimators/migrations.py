"""From the model files of earlier releases to today's format. Their old ways become ordinary options."""

from ..data.conventions import FORMAT_1
from .storage import State


def migrated(stored: State, version: int) -> State:
    if version < 2:
        _from_format_1(stored)
    return stored


def _from_format_1(stored: State) -> None:
    kind, state = stored["settings"]["class"], stored["state"]
    if "features" in state:
        state["features"]["conventions"] = FORMAT_1
    if kind == "NAS":
        state["seen_until"] = None
    elif kind == "CollectiveEncoder":
        state["view_units"] = 0
    elif kind == "Segmenter":
        _from_format_1(state["encoder"])
    elif kind == "OutlierDetector":
        for encoder in state["encoders"]:
            _from_format_1(encoder)
        state["attributes_vary"] = bool(state["features"]["categories"] or state["features"]["quantities"])
    elif kind in ("SequenceClassifier", "SequenceRegressor"):
        state["tree_classes"] = None
        state.setdefault("held_out_rows", None)
