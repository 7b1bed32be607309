"""Fit ensembles: a network and trees for each fold, and a blend on the rows that the folds stopped by."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.arrays import Array
from ...data.summaries import Summaries
from ...kernels.threads import in_parallel
from ...networks import finetuning
from ...networks.architecture import History, Weights, attribute_pace
from ...networks.finetuning import Examples, FineTuner
from ...networks.heads import Head
from ...progress import counting, progress
from .blend import Blend
from .ensemble import Ensemble
from .starting import Start
from .trees import MOST_CLASSES, Forest, fit_trees, raw_outputs, tree_classes

_MOST_TARGETS_AT_ONCE = 200_000  # rows times classes, past which LightGBM makes good use of threads by itself


@dataclass(frozen=True)
class Plan:
    """What one ensemble learns from. Each of ``stops`` masks the rows that one fold stops by and does not train on."""

    start: Start
    head: Head
    examples: Examples
    stops: list[Array]
    callbacks: Sequence[Any] = ()
    refit: bool = False  # once its one network has found how long to train, train it so on all rows


@dataclass(frozen=True)
class Tuning:
    options: dict[str, Any]  # as `FineTuner.fit` takes them
    engine: str
    freeze: str | None
    with_trees: bool
    metrics: Callable[[Examples, Array], dict[str, float]]
    verbose: bool | int


@dataclass(frozen=True)
class _Network:
    weights: Weights
    history: History
    held_out: Array  # its outputs on the rows that it stopped by


def fit_ensembles(plans: list[Plan], tuning: Tuning, rng: np.random.Generator) -> tuple[list[Ensemble], History]:
    """An ensemble per plan, and the history of the first one's networks."""
    folds = [(at, stops) for at, plan in enumerate(plans) for stops in plan.stops]
    seeds = rng.integers(2**31, size=len(folds)).tolist()
    networks = _fit_networks([(plans[at], stops) for at, stops in folds], tuning, rng)
    forests = _fit_forests(plans, folds, tuning, seeds) if tuning.with_trees else [(None, [])] * len(plans)
    ensembles = []
    for at, (plan, (forest, raw)) in enumerate(zip(plans, forests, strict=True)):
        own = [network for network, (owner, _) in zip(networks, folds, strict=True) if owner == at]
        members = [_mean_by_row([network.held_out for network in own], plan.stops)]
        if forest is not None:
            members.append(forest.completed(_mean_by_row(raw, plan.stops), members[0]))
        blend = Blend.fit(np.array(members), plan.examples.take(np.flatnonzero(np.any(plan.stops, axis=0))))
        if plan.refit:  # the second network is as sure of itself as the first, but has a bias of its own
            outputs = finetuning.predict(plan.head, own[0].weights, plan.examples.data)
            blend = Blend.fit(outputs[None].astype(np.float64), plan.examples, fixed=blend.weights)
        ensembles.append(Ensemble(plan.start.features, plan.head, [one.weights for one in own], forest, blend))
    first = enumerate(networks[: len(plans[0].stops)], 1)
    return ensembles, [{"network": number, **epoch} for number, network in first for epoch in network.history]


def _mean_by_row(outputs: list[Array], masks: list[Array]) -> Array:
    """For each row that any mask holds, the mean of its outputs."""
    sums, counts = np.zeros((len(masks[0]), outputs[0].shape[1])), np.sum(masks, axis=0)
    for values, mask in zip(outputs, masks, strict=True):
        sums[mask] += values
    return np.asarray(sums[counts > 0] / counts[counts > 0, None])


def _fit_networks(folds: list[tuple[Plan, Array]], tuning: Tuning, rng: np.random.Generator) -> list[_Network]:
    from ...networks.lanes import side_by_side  # imports TensorFlow, which takes seconds

    streams, own = [rng, *rng.spawn(len(folds) - 1)], threading.local()

    def tuner_for(plan: Plan) -> FineTuner:
        """Each thread keeps its last one, since tracing takes a second."""
        if getattr(own, "head", None) != plan.head or plan.callbacks:
            body = [name for name in plan.head.shapes() if not name.startswith("dense")]
            frozen = {"items": ["items"], "encoder": body}.get(tuning.freeze or "", [])
            own.tuner = FineTuner(
                plan.head, frozen, tuning.engine, attribute_pace(plan.examples.data), plan.examples.absolute
            )
            own.head = None if plan.callbacks else plan.head
        return own.tuner

    def fit(at: int) -> _Network:
        (plan, stops), stream = folds[at], streams[at]
        train, held_out = (plan.examples.take(np.flatnonzero(mask)) for mask in (~stops, stops))
        tuner, first = tuner_for(plan), plan.start.weights(plan.head, train, stream)
        with progress(f"network {at + 1}", tuning.verbose) as report:
            weights, history = tuner.fit(
                first, train, held_out, stream, tuning.options, tuning.metrics, report, plan.callbacks
            )
            outputs = finetuning.predict(plan.head, weights, held_out.data)
            if plan.refit:
                weights = tuner.refit(first, plan.examples, history, stream, tuning.options, report)
        count_one()
        return _Network(weights, history, outputs)

    first_plan = folds[0][0]
    with counting("networks", len(folds), tuning.verbose and len(folds) > 1) as count_one:
        is_small = finetuning.is_small(first_plan.head, first_plan.examples.data)
        return side_by_side(fit, len(folds), is_small and not first_plan.callbacks)


def _fit_forests(
    plans: list[Plan], folds: list[tuple[int, Array]], tuning: Tuning, seeds: list[int]
) -> list[tuple[Forest | None, list[Array]]]:
    """Per plan, its forest, and each fold's raw outputs on the rows that it stopped by."""
    trained = [plan.examples.take(np.flatnonzero(~np.all(plan.stops, axis=0))) for plan in plans]
    summaries = [Summaries.fit(examples.data) for examples in trained]
    classes = list(map(tree_classes, trained))
    matrices = [one.matrix(plan.start.features, plan.examples.data) for one, plan in zip(summaries, plans, strict=True)]

    def fit(job: int) -> tuple[int, Any, Array]:
        at, stops = folds[job]
        trees = fit_trees(matrices[at], plans[at].examples, stops, classes[at], seeds[job])
        count_one()
        return at, trees, raw_outputs(trees, matrices[at][stops])

    jobs, (rows, outputs) = range(len(folds)), plans[0].examples.targets.shape
    with counting("trees", len(folds), tuning.verbose) as count_one:
        is_small = rows * min(outputs, MOST_CLASSES) <= _MOST_TARGETS_AT_ONCE
        fits = in_parallel(fit, jobs) if is_small else list(map(fit, jobs))
    return [
        (
            Forest(summaries[at], [trees for owner, trees, _ in fits if owner == at], classes[at]),
            [raw for owner, _, raw in fits if owner == at],
        )
        for at in range(len(plans))
    ]
