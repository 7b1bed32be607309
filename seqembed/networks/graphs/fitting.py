"""Fit a graph network for a set number of updates."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat

import numpy as np

from ...data.arrays import Array
from ...data.batches import Batch, shuffled
from ...progress import Report, silent
from ..architecture import Weights
from ..engine import Basics, Tensor, Tensors

Objective = Callable[[Basics, Tensors, Tensors], Tensor]
_PASSES, _FEWEST_UPDATES, _MOST_UPDATES, _ROUNDS = 30, 300, 1000, 10


def fit(
    weights: Weights,
    objective: Objective,
    make_batch: Callable[[Array], Batch],
    count: int,
    size: int,
    epochs: int | str,
    rate: float,
    rng: np.random.Generator,
    report: Report = silent,
    frozen: Sequence[str] = (),
) -> tuple[Weights, list[dict[str, float]]]:
    """``make_batch`` takes up to ``size`` positions among ``count`` examples."""
    from ..stock import KerasOps  # imports TensorFlow, which takes seconds
    from ..supervision import Schedule
    from ..training import Trainer

    steps = -(-count // size)
    if epochs == "auto":
        epochs, steps = _ROUNDS, int(np.clip(_PASSES * steps, _FEWEST_UPDATES, _MOST_UPDATES)) // _ROUNDS
    shapes = {name: array.shape for name, array in weights.items()}
    trainer = Trainer(shapes, lambda w, batch: objective(KerasOps(), w, batch), {}, frozen)
    trainer.start(weights)
    positions: Iterator[Array] = chain.from_iterable(shuffled(count, size, rng) for _ in repeat(None))
    history = trainer.run(map(make_batch, positions), Schedule(int(epochs), steps, rate, anneal=True), report=report)
    return trainer.read(), history
