"""A fitted classifier or regressor: its networks, its trees, and the blend of the two."""

from dataclasses import asdict, dataclass

import numpy as np

from ...data.arrays import Array, spans
from ...data.encoded import Encoded
from ...data.features import Features
from ...networks import finetuning
from ...networks.architecture import Architecture, Weights
from ...networks.heads import Head
from ..base import checked_weights
from ..storage import State
from .blend import Blend
from .trees import Forest

_EVENTS_AT_ONCE, _ROWS_AT_ONCE = 1 << 21, 1 << 15


@dataclass(frozen=True)
class Ensemble:
    features: Features
    head: Head
    networks: list[Weights]
    forest: Forest | None
    blend: Blend

    def members(self, data: Encoded) -> Array:
        """(members, rows, outputs): the mean of the networks, then that of the trees."""
        result = np.empty((1 if self.forest is None else 2, len(data), self.head.outputs))
        for rows in spans(data.offsets, _EVENTS_AT_ONCE, _ROWS_AT_ONCE):
            part = data.take(rows)
            result[0, rows] = np.mean([finetuning.predict(self.head, w, part) for w in self.networks], axis=0)
            if self.forest is not None:
                result[1, rows] = self.forest.outputs(self.features, part, result[0, rows])
        return result

    def outputs(self, data: Encoded) -> Array:
        return self.blend(self.members(data))

    def named_outputs(self, data: Encoded) -> dict[str, Array]:
        """Of the networks, of the trees if there are any, and of the whole model."""
        members = self.members(data)
        return dict(zip(("network", "trees"), members, strict=False)) | {"model": self.blend(members)}

    def state(self) -> State:
        own = {"features": asdict(self.features), "head": asdict(self.head), "networks": self.networks}
        return (
            own | {"blend": asdict(self.blend)} | ({"summaries": None} if self.forest is None else self.forest.state())
        )

    @classmethod
    def restored(cls, state: State) -> "Ensemble":
        features = Features.from_dict(state["features"])
        head = Head(**state["head"] | {"base": Architecture(**state["head"]["base"]).fitting(features.sizes)})
        networks = [checked_weights(weights, head.shapes()) for weights in state["networks"]]
        forest = None if state["summaries"] is None else Forest.restored(state)
        return cls(features, head, networks, forest, Blend(**state["blend"]))
