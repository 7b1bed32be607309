"""The next-event loss with all of its gradients: recurrence, output layer and softmax fused, tile by tile."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..data.scales import BINS
from .lstm import Gates, Indices, Steps, Tape, backward, forward
from .matmul import add_outer_products, add_product
from .recurrence import NO_OUTPUTS, TILE, Recurrence, add_up, deal, narrowed, widened
from .simd import (
    LANES,
    Floats,
    add_to,
    exp,
    helper,
    kernel,
    laid_out,
    load,
    scratch,
    splat,
    store,
    total,
    whole_vectors,
)
from .threads import in_parallel

_BLOCK = 60  # steps whose logits are in cache at once
_NEVER = -1e30


class Output(NamedTuple):
    """The output layer, or its gradients. Numbers are predicted as one of BINS classes, given the next token."""

    items: Floats  # (tokens, units)
    item_bias: Floats  # (tokens,)
    numbers: Floats  # (units, BINS per numeric column)
    number_bias: Floats  # (tokens, BINS per numeric column)


class Targets(NamedTuple):
    """What follows each step."""

    tokens: NDArray[np.int32]
    classes: NDArray[np.int32]  # per numeric column; 0 is not scored
    correction: Floats  # the first len(correction) tokens compete in the softmax, with this added to their logits
    keep: Floats  # (sequences, units): the dropout mask between the hidden state and the output layer


class _Layer(NamedTuple):
    """`Output` as the kernel reads it: competing tokens and number classes side by side in ``columns``."""

    columns: Floats
    column_bias: Floats
    items: Floats
    item_bias: Floats
    number_bias: Floats


def loss_and_gradients(
    recurrence: Recurrence, steps: Steps, context: Floats, first_hidden: Floats, output: Output, targets: Targets
) -> tuple[float, Gates, Floats, Output]:
    """The summed negative log-likelihood, and its gradients for the gates, the first state and the output layer."""
    units, rivals = recurrence.units, len(targets.correction)
    first_number = whole_vectors(rivals)
    width = first_number + output.numbers.shape[1]
    columns = np.zeros((recurrence.wide, width), np.float32)
    columns[:units, :rivals] = output.items[:rivals].T
    columns[:units, first_number:] = output.numbers
    column_bias = np.zeros((1, width), np.float32)
    column_bias[0, :rivals] = output.item_bias[:rivals] + targets.correction
    column_bias[0, rivals:first_number] = _NEVER
    layer = _Layer(laid_out(columns), column_bias, widened(output.items, units), output.item_bias, output.number_bias)
    transposes = recurrence.transposed(), laid_out(columns.T)
    targets = targets._replace(keep=widened(targets.keep, units))
    weights, state = recurrence.gates(context), recurrence.start(first_hidden)
    d_state = np.zeros(state.shape, np.float32)

    def work(share: Indices) -> tuple[float, Gates, _Layer]:
        tape = recurrence.tape(int(steps.lengths[share[:TILE]].sum()))
        buffers = scratch(_BLOCK, recurrence.wide), scratch(_BLOCK, recurrence.wide), scratch(_BLOCK, width)
        d_gates, d_layer = (
            recurrence.zero_gradients(weights),
            _Layer(*(np.zeros(array.shape, np.float32) for array in layer)),
        )
        loss = _tiles(
            steps, targets, weights, layer, transposes, recurrence.sigmoid_candidate, share, state, tape, buffers,
            d_state, d_gates, d_layer, True, NO_OUTPUTS,
        )  # fmt: skip
        return loss, d_gates, d_layer

    losses, gate_shares, layer_shares = zip(*in_parallel(work, deal(steps.lengths)), strict=True)
    d_layer = _Layer(*(add_up(parts) for parts in zip(*layer_shares, strict=True)))
    d_items = narrowed(d_layer.items, units)
    d_items[:rivals] += d_layer.columns[:units, :rivals].T
    d_layer.item_bias[:rivals] += d_layer.column_bias[0, :rivals]
    d_output = Output(d_items, d_layer.item_bias, d_layer.columns[:units, first_number:width], d_layer.number_bias)
    return sum(losses), recurrence.summed(gate_shares), d_state[:, :units], d_output


@helper
def _softmax(
    logits: Floats, row: int, first: int, last: int, right: float, outside: bool, sums: Floats, at: int, shift: int
) -> float:  # fmt: skip
    """Turn ``logits[row, first:last]`` into probabilities; return 1 / that of the ``right`` logit, maybe ``outside``.

    They are also added to row ``at`` of ``sums``, whose columns lie ``shift`` further left. Subtracting the right
    logit saves a pass for the largest. It is exact up to a surprise of 41 nats, and finite past.
    """
    masses = splat(0)
    for j in range(first, last, LANES):
        weight = exp(load(logits, row, j) - splat(right))
        store(logits, row, j, weight)
        masses = masses + weight
    mass = total(masses) + np.float32(outside)
    scale = splat(np.float32(1) / mass)
    for j in range(first, last, LANES):
        chance = load(logits, row, j) * scale
        store(logits, row, j, chance)
        add_to(sums, at, j - shift, chance)
    return float(mass)


@helper
def _output_block(
    targets: Targets, layer: _Layer, transposed: Floats, tape: Tape, first: int, rows: int,
    buffers: tuple[Floats, Floats, Floats], gradients: _Layer,
) -> float:  # fmt: skip
    """The loss of some rows of tape. Fills their ``d_hidden`` and adds to the output layer's gradients."""
    columns, column_bias, items, item_bias, number_bias = layer
    d_columns, d_column_bias, d_items, d_item_bias, d_number_bias = gradients
    tokens, classes, correction, keep = targets
    _, _, _, hidden, d_hidden, origin = tape
    kept, d_kept, logits = buffers
    units, width = len(columns), len(transposed)
    zero, first_number = np.intp(0), width - number_bias.shape[1]  # a literal 0 would compile each helper twice
    for row in range(rows):
        sequence, token = origin[first + row, 0], tokens[origin[first + row, 1]]
        for j in range(0, units, LANES):
            store(kept, row, j, load(hidden, first + row, j) * load(keep, sequence, j))
        for j in range(0, first_number, LANES):
            store(logits, row, j, load(column_bias, 0, j))
        for j in range(first_number, width, LANES):
            store(logits, row, j, load(number_bias, token, j - first_number))
    add_product(logits, kept, columns, zero, rows, width)
    loss = 0.0
    for row in range(rows):
        step = origin[first + row, 1]
        token = np.intp(tokens[step])
        outside = token >= len(correction)
        if outside:
            products = splat(0)
            for j in range(0, units, LANES):
                products = products + load(kept, row, j) * load(items, token, j)
            right = total(products) + item_bias[token]
        else:
            right = logits[row, token] - correction[token]  # the right token counts once, whether sampled or not
            logits[row, token] = right
        odds = _softmax(logits, row, zero, first_number, right, outside, d_column_bias, zero, zero)
        loss += math.log(odds)
        if outside:
            miss = 1 / odds - 1
            d_item_bias[token] += miss
            for j in range(0, units, LANES):
                add_to(d_items, token, j, load(kept, row, j) * splat(miss))
                store(d_kept, row, j, load(items, token, j) * splat(miss))
        else:
            logits[row, token] -= 1
            d_item_bias[token] -= 1
            for j in range(0, units, LANES):
                store(d_kept, row, j, splat(0))
        for number in range(classes.shape[1]):
            start, answer = first_number + number * BINS, classes[step, number]
            if answer:
                right, last = logits[row, start + answer], start + BINS
                loss += math.log(
                    _softmax(logits, row, start, last, right, not answer, d_number_bias, token, first_number)
                )
                logits[row, start + answer] -= 1
                d_number_bias[token, number * BINS + answer] -= 1
            else:
                for j in range(start, start + BINS, LANES):
                    store(logits, row, j, splat(0))
    add_outer_products(d_columns, kept, logits, rows, width)
    add_product(d_kept, logits, transposed, zero, rows, units)
    for row in range(rows):
        for j in range(0, units, LANES):
            store(d_hidden, first + row, j, load(d_kept, row, j) * load(keep, origin[first + row, 0], j))
    return loss


@kernel
def _tiles(
    steps: Steps, targets: Targets, weights: Gates, layer: _Layer, transposes: tuple[Floats, Floats],
    sigmoid_candidate: bool, share: Indices, state: Floats, tape: Tape, buffers: tuple[Floats, Floats, Floats],
    d_state: Floats, d_gates: Gates, d_layer: _Layer, taping: bool, outputs: Floats,
) -> float:  # fmt: skip
    loss = 0.0
    for start in range(0, len(share), TILE):
        tile = share[start : start + TILE]
        rows = forward(steps, weights, sigmoid_candidate, tile, state, tape, taping, outputs)
        for first in range(0, rows, _BLOCK):
            loss += _output_block(
                targets, layer, transposes[1], tape, first, min(_BLOCK, rows - first), buffers, d_layer
            )
        backward(steps, transposes[0], sigmoid_candidate, tile, rows, state, tape, d_state, d_gates)
    return loss
