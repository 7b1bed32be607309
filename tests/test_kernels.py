"""The kernels against NumPy, and against Keras's own LSTM with TensorFlow's gradients."""

import threading

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from scipy.special import logsumexp, softmax

import seqembed as se
from seqembed.data.batches import Rivals
from seqembed.data.scales import BINS
from seqembed.kernels import simd
from seqembed.kernels.matmul import add_outer_products, add_product, product
from seqembed.kernels.next_event import Output
from seqembed.kernels.normalisers import Softmax
from seqembed.kernels.recurrence import Recording, Recurrence, deal
from seqembed.kernels.threads import in_parallel, thread_count
from seqembed.networks.engine import Folded, kernel_loss, packed
from seqembed.networks.stock import StockEngine, grid


@njit
def products(out, outer, left, right, wide_left):
    add_product(out, left, right, 0, len(left), out.shape[1])
    add_outer_products(outer, wide_left, out, len(out), out.shape[1])


@njit
def activations(x):
    out = np.empty((3, x.shape[1]), np.float32)
    for j in range(0, x.shape[1], 16):
        simd.store(out, 0, j, simd.exp(simd.load(x, 0, j)))
        simd.store(out, 1, j, simd.sigmoid(simd.load(x, 0, j)))
        simd.store(out, 2, j, simd.tanh(simd.load(x, 0, j)))
    return out


@given(st.integers(1, 150), st.integers(1, 40), st.integers(1, 4), st.integers(1, 5))
def test_products_match_numpy(rows, depth, vectors, height):
    rng = np.random.default_rng(rows)
    shapes = (
        (rows, 16 * vectors),
        (16 * height, 16 * vectors),
        (rows, depth),
        (depth, 16 * vectors),
        (rows, 16 * height),
    )
    out, outer, left, right, wide = (rng.normal(size=shape).astype(np.float32) for shape in shapes)
    expected = out + left @ right
    expected_outer = outer + wide.T @ expected
    products(out, outer, left, right, wide)
    np.testing.assert_allclose(out, expected, atol=1e-4)
    np.testing.assert_allclose(outer, expected_outer, atol=1e-3)


def test_activations_are_accurate_and_saturate():
    x = np.linspace(-40, 40, 16_000, dtype=np.float32)
    exp, sigmoid, tanh = activations(x[None])
    np.testing.assert_allclose(exp, np.exp(x.astype(float)), rtol=5e-6)
    np.testing.assert_allclose(sigmoid, 1 / (1 + np.exp(-x.astype(float))), atol=3e-7)
    np.testing.assert_allclose(tanh, np.tanh(x.astype(float)), atol=6e-7)
    extremes = activations(np.resize(np.float32([-np.inf, -1e30, 1e30, np.nan]), (1, 16)))
    np.testing.assert_allclose(extremes[2, :4], [-1, -1, 1, np.nan])


@given(st.lists(st.integers(1, 500), max_size=60))
def test_every_sequence_goes_to_one_thread_longest_first(lengths):
    lengths = np.array(lengths, int)
    shares = deal(lengths)
    assert sorted(at for share in shares for at in share) == list(range(len(lengths)))
    assert all(len(share) and (np.diff(lengths[share]) <= 0).all() for share in shares)


def random_case(units, sequences, numbers, tokens, rivals, shared_context):
    rng = np.random.default_rng(units)

    def normal(*shape):
        return rng.normal(0, 0.3, shape).astype(np.float32)

    lengths = rng.integers(1, 25, sequences)
    steps = lengths.sum()
    context = normal(1 if shared_context else sequences, 4 * units)
    tables = normal(tokens, 4 * units), normal(numbers * BINS, 4 * units)
    lstm = Folded(*tables, context, normal(units, 4 * units), normal(sequences, units))
    output = Output(
        normal(tokens, units), normal(tokens), normal(units, numbers * BINS), normal(tokens, numbers * BINS)
    )
    batch = {
        "tokens": rng.integers(0, tokens, steps, np.int32),
        "targets": rng.integers(0, tokens, steps, np.int32),
        "levels": rng.uniform(-5, 30, (steps, numbers)).clip(0).astype(np.float32),
        "classes": rng.integers(-5, 31, (steps, numbers), np.int32).clip(0),
        "lengths": lengths,
        "correction": np.abs(normal(rivals)) * (rivals < tokens),
        "keep": 2 * (normal(sequences, units) > 0).astype(np.float32),
    }
    return lstm, output, batch


CASES = [  # units, sequences, numeric columns, tokens, tokens in the softmax, one context for all
    (16, 1, 0, 3, 3, True),
    (5, 7, 1, 20, 20, False),
    (32, 61, 2, 90, 33, False),
    (40, 30, 0, 16, 16, True),
]


def assert_same_gradients(ours, theirs):
    for found, expected in zip(ours, theirs, strict=True):
        if found.size:
            expected = tf.convert_to_tensor(expected).numpy()
            assert np.abs(expected).max() > 1e-3
            np.testing.assert_allclose(found, expected, atol=2e-5 * np.abs(expected).max() + 1e-6)


@pytest.mark.parametrize(("paper", "from_zero"), [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize("case", CASES)
def test_loss_and_every_gradient_match_keras(case, paper, from_zero):
    lstm, output, batch = random_case(*case)
    lstm = lstm._replace(first_hidden=lstm.first_hidden * (not from_zero))
    weights = [tf.constant(array) for array in (*lstm, *output)]
    with tf.GradientTape() as tape:
        tape.watch(weights)
        tensors = {name: tf.constant(array) for name, array in batch.items()}
        expected = StockEngine(case[0], paper).next_event_loss(
            Folded(*weights[:5]), paper, Output(*weights[5:]), tensors
        )
    loss, *gradients = kernel_loss(lstm, paper, output, batch)
    assert loss == pytest.approx(float(expected), rel=1e-5)
    expected_gradients = tape.gradient(expected, weights)
    if from_zero:  # a constant, whose gradient is not worked out
        del gradients[4], expected_gradients[4]
    assert_same_gradients(gradients, expected_gradients)


@pytest.mark.parametrize("case", CASES)
def test_states_and_their_gradients_match_keras(case):
    lstm, _, batch = random_case(*case)
    weights = [tf.constant(array) for array in lstm]
    upstream = np.random.default_rng(0).normal(size=(case[1], 4, case[0])).astype(np.float32)
    with tf.GradientTape() as tape:
        tape.watch(weights)
        mask = grid(batch["lengths"])[1][:, :, None]
        states, last, cell = StockEngine(case[0]).states(
            Folded(*weights), {n: tf.constant(a) for n, a in batch.items()}, mask[:, :, 0]
        )
        pools = keras.ops.sum(tf.where(mask, states, 0), 1), keras.ops.max(tf.where(mask, states, -1), 1)
        expected = tf.stack([last, cell, *pools], axis=1)
    recurrence = Recurrence(lstm.items, lstm.numbers, lstm.recurrent)
    steps = packed(batch["tokens"], batch["levels"], batch["lengths"])
    recording = Recording(recurrence, steps, lstm.context, lstm.first_hidden)
    np.testing.assert_allclose(recurrence.blocks(recording.state), expected, atol=2e-5)
    assert_same_gradients(recording.gradients(upstream), tape.gradient(expected, weights, tf.constant(upstream)))

    state, outputs = recurrence.start(lstm.first_hidden), np.empty((len(steps.tokens), recurrence.wide), np.float32)
    recurrence.advance(steps, lstm.context, state, outputs)
    np.testing.assert_array_equal(state, recording.state)
    np.testing.assert_allclose(outputs[:, : case[0]], states[mask[:, :, 0]], atol=1e-5)


def test_sampled_rivals_estimate_the_softmax_sum_without_bias():
    rng = np.random.default_rng(0)
    rivals, weights = Rivals((5000 / np.arange(1, 1001)).astype(int), 100), rng.uniform(size=1000)
    draws = [rivals.draw(rng) for _ in range(2000)]
    assert all(len(set(drawn)) == 100 for drawn, _ in draws)
    estimate = np.mean([(weights[drawn] * np.exp(correction)).sum() for drawn, correction in draws])
    assert estimate == pytest.approx(weights.sum(), rel=0.01)


@pytest.mark.parametrize(("rows", "tokens", "units"), [(1, 3, 5), (200, 257, 16), (97, 3000, 70), (0, 16, 16)])
def test_softmax_moments_are_scipys(rows, tokens, units):
    rng = np.random.default_rng(0)
    hidden, items = (rng.normal(size=(count, units)).astype(np.float32) for count in (rows, tokens))
    bias = rng.normal(0, 40, tokens).astype(np.float32)
    logits = hidden.astype(np.float64) @ items.T + bias
    normalisers, means = Softmax(items, bias).moments(hidden)
    np.testing.assert_allclose(normalisers, logsumexp(logits, axis=1), rtol=1e-5)
    np.testing.assert_allclose(means, (softmax(logits, axis=1) * logits).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(3, 4, 5), (1001, 37, 50), (7, 3000, 16)])
def test_the_threaded_product_is_numpys(rows, depth, columns):
    left, right = (
        np.random.default_rng(0).normal(size=shape).astype("f4") for shape in [(depth, rows), (depth, columns)]
    )
    np.testing.assert_allclose(product(left.T, right), left.T.astype(float) @ right, atol=2e-5 * depth)


def test_the_number_of_threads_can_be_set():
    try:
        se.set_threads(3)
        assert len(deal(np.full(30, 100))) == 3
    finally:
        se.set_threads(None)
    with pytest.raises(se.InputError, match="whole number"):
        se.set_threads(0)


def test_a_free_thread_takes_the_next_job():
    last_done = threading.Event()

    def work(job):
        if job == 9:
            last_done.set()
        return job, last_done.wait(60 * (job == 0)), thread_count(), in_parallel(abs, [-1, -2])

    results = in_parallel(work, range(10))
    assert results[0] == (0, True, 1, [1, 2])
    assert ([result[0] for result in results], thread_count()) == (list(range(10)), 2)


@pytest.mark.parametrize("failing", range(4))
def test_an_error_in_any_job_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda job: 1 / (job - failing), range(4))
    assert thread_count() == 2
