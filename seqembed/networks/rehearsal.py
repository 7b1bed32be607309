"""Sequences drawn from a fitted network. They stand in for its training data, which it does not keep."""

import numpy as np

from ..data.arrays import Array, offsets_of
from ..data.encoded import BOUNDARY, Encoded
from ..data.scales import BINS
from .inference import Network

_LONGEST = 150  # events


def drawn_sequences(network: Network, empty: Encoded, steps: int, rng: np.random.Generator) -> Encoded:
    """Events for these ``empty`` sequences, again and again, until there are so many steps."""
    drawn = _filled(network, empty, rng)
    while drawn.offsets[-1] < steps:
        drawn = drawn.followed_by(_filled(network, empty, rng))
    return drawn


def _filled(network: Network, empty: Encoded, rng: np.random.Generator) -> Encoded:
    tokens = np.full((len(empty), _LONGEST + 1), BOUNDARY, np.int32)
    levels = np.zeros((*tokens.shape, network.shape.numbers), np.float32)
    rows, states, code = np.arange(len(empty)), network.states(empty), network.code(empty)
    for step in range(1, _LONGEST + 1):
        blocks = network.item_log_probabilities(network.hidden(states))
        following = np.concatenate([_draw(np.exp(logs).T, rng) for _, logs in blocks])
        goes_on = following != BOUNDARY
        rows, states = rows[goes_on], states[goes_on]
        if not len(rows):
            break
        tokens[rows, step] = following[goes_on]
        if network.shape.numbers:
            chances = network.number_probabilities(network.hidden(states), tokens[rows, step])
            levels[rows, step] = _draw(chances[: BINS - 1], rng).T  # the last level has no row after it
        states = network.extended(states, None if code is None else code[rows], tokens[rows, step], levels[rows, step])
    is_step = (tokens != BOUNDARY) | (np.arange(_LONGEST + 1) == 0)
    return Encoded(
        np.append(tokens[is_step], empty.tokens[:1]),
        np.concatenate([levels[is_step], empty.levels[:1]]),
        offsets_of(is_step.sum(axis=1)),
        empty.categories,
        empty.trust,
        empty.quantities,
    )


def _draw(chances: Array, rng: np.random.Generator) -> Array:
    """Positions along the first axis."""
    below = chances.cumsum(axis=0)
    return np.asarray((below < rng.random(below.shape[1:], np.float32) * below[-1]).sum(axis=0))
