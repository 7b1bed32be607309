"""`LiveSession`: a sequence that grows event by event, at a cost that does not grow with it."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.arrays import Array
from ..data.documents import single
from ..data.encoded import BOUNDARY, FIRST_ITEM, UNKNOWN
from ..errors import InputError
from ..networks.nas import pooled
from .base import require_count

if TYPE_CHECKING:
    from .nas import NAS


class LiveSession:
    """Made by `NAS.start_session` or `NAS.resume_session`. Its figures equal those of the sequence scored whole."""

    def __init__(self, model: "NAS", state: Mapping[str, Any]) -> None:
        # A later partial_fit gives the model new parts, and leaves these as they are.
        self._network, self._features, self._pooling = model._network, model.features_, model._option("pooling")
        if not isinstance(state, Mapping) or state.get("model") != self._network.digest:
            raise InputError("This is not the state of a session of this model. Start anew, and add its events again.")
        try:
            shape = self._network.shape
            self._blocks = np.array(state["network"], np.float32).reshape(1, 4, shape.units)
            self._code = np.array(state["code"], np.float32).reshape(1, shape.units) if shape.has_attributes else None
            self._events, self._time = int(state["events"]), state["time"]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The session's state is damaged: {error!r}.") from error

    @classmethod
    def start(cls, model: "NAS", attributes: Mapping[str, Any] | None) -> "LiveSession":
        features, network = model.features_, model._network
        times, values = None if features.gap is None else (), dict.fromkeys(features.values, ())
        data = features.encode(features.single([], attributes, times, values))
        state = {"network": network.states(data), "code": network.code(data), "events": 0, "time": None}
        return cls(model, state | {"model": network.digest})

    def add(self, item: Any, time: Any = None, values: Mapping[str, float] | None = None) -> float:
        """Append an event, and give its surprise in nats. A refused event changes nothing."""
        numbers = {name: [number] for name, number in (values or {}).items()}
        event = single([item], None, None if time is None else [time], numbers, self._features.conventions)
        now = None if event.times is None else int(event.times[0])
        gap = math.nan if now is None or self._time is None else (now - self._time) / 1e6
        if gap < 0:
            raise InputError(f"The time {time!r} is {-gap:g} s before that of the previous event.")
        tokens, levels = self._features.encode_events(event, np.array([gap]))
        surprise = self._surprise(tokens[0])
        self._blocks = self._network.extended(self._blocks, self._code, tokens, levels)
        self._events, self._time = self._events + 1, now
        return surprise

    def __len__(self) -> int:
        return self._events

    @property
    def vector(self) -> Array:
        """What `NAS.transform` gives for the events so far."""
        return np.array(pooled(self._blocks, self._events + 1, self._pooling)[0])

    @property
    def end_surprise(self) -> float:
        """The surprise, were the sequence to end here."""
        return self._surprise(BOUNDARY)

    def predict_next(self, topn: int = 5) -> list[tuple[str, float]]:
        """The likeliest next items with their probabilities, given that a known item follows."""
        require_count("topn", topn)
        return self._network.likeliest(self._blocks, FIRST_ITEM, self._features.items.names, topn)[0]

    @property
    def state(self) -> dict[str, Any]:
        """Plain values, for JSON or a cache. They hold no items, and only the code of the attributes."""
        code = None if self._code is None else self._code[0].tolist()
        own = {"network": self._blocks.ravel().tolist(), "code": code, "events": self._events, "time": self._time}
        return own | {"model": self._network.digest}

    def _surprise(self, token: int) -> float:
        [(_, logs)] = self._network.item_log_probabilities(self._network.hidden(self._blocks))
        return float(-logs[0, token] + self._features.items.unseen_choice * (token == UNKNOWN))
