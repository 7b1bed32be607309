"""The heads' fast paths against Keras's own layers."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import seqembed as se
from seqembed.data.features import Features
from seqembed.networks import finetuning, heads
from seqembed.networks.architecture import Architecture, random_weights
from seqembed.networks.engine import batch_view
from seqembed.networks.fused import FusedEngine
from seqembed.networks.heads import WIDTHS, Head
from seqembed.networks.stock import StockEngine


def random_head(corpus, body, blog=False, width=12):
    features, rng = Features.fit(corpus.contents), np.random.default_rng(0)
    head = Head(Architecture(20, width, *features.sizes), body, 2, blog)
    weights = random_weights(head.shapes(), rng)
    weights |= {name: rng.normal(0, 0.1, array.shape).astype("f4") for name, array in weights.items() if "bias" in name}
    return head, weights, features.encode(corpus.contents)


@pytest.mark.parametrize(("body", "width"), [("nas", 12), ("bilstm", 0), ("textcnn", 12), ("textcnn", 0)])
def test_all_engines_give_the_same_outputs_and_gradients(corpus, body, width):
    head, weights, data = random_head(corpus[:9], body, width=width)
    batch = finetuning._inputs(head, data, np.arange(9))
    view, tensors = keras.tree.map_structure(tf.constant, (batch_view(weights, head.row_sources(), batch), batch))
    results = []
    for engine in (FusedEngine(), StockEngine(20)):
        with tf.GradientTape() as tape:
            tape.watch(view)
            outputs = heads.outputs(engine, head, view, tensors)
            loss = tf.reduce_sum(tf.square(outputs))
        results.append(keras.tree.map_structure(tf.convert_to_tensor, tape.gradient(loss, view)))
        np.testing.assert_allclose(outputs, finetuning.predict(head, weights, data), atol=1e-4)
    for name, expected in results[1].items():
        np.testing.assert_allclose(results[0][name], expected, atol=1e-4 * np.abs(expected).max(), err_msg=name)


@pytest.mark.parametrize(
    ("body", "blog"),
    [("nas", False)] + [(body, blog) for body in ("bilstm", "bigru", "textcnn") for blog in (False, True)],
)
def test_a_row_is_the_same_alone_and_beside_a_much_longer_one(body, blog):
    head, weights, data = random_head(se.Corpus([["a", "b"], ["b", "c"] * 100, []]), body, blog)
    together = finetuning.predict(head, weights, data)
    for row in range(3):
        np.testing.assert_allclose(
            finetuning.predict(head, weights, data.take(np.array([row])))[0], together[row], atol=1e-5
        )


def set_call(layer, x, *weights):
    layer(x)
    layer.set_weights(list(weights))
    return layer(x)


def test_the_blog_textcnn_is_the_blogs_keras_model():
    rng = np.random.default_rng(0)
    rows = [rng.integers(9, size=n) for n in (3, 50, 70)]
    head, w, data = random_head(se.Corpus(rows), "textcnn", blog=True)
    x = w["items"][keras.utils.pad_sequences([data.take(np.array([at])).tokens[1:-1] for at in range(3)], 50)]
    taps, branches = iter(np.split(w["conv_items"], sum(WIDTHS), axis=1)), []
    for at, width in enumerate(WIDTHS):
        first = np.stack([next(taps) for _ in range(width)][::-1]), np.split(w["conv_bias"], 4)[at]
        second = w[f"branch{at}_kernel"].reshape(2, 64, 32), np.split(w["branch_bias"], 4)[at]
        branch = set_call(keras.layers.Conv1D(64, width, activation="relu"), x, *first)
        branch = set_call(keras.layers.Conv1D(32, 2, activation="relu"), branch, *second)
        branches.append(keras.layers.Flatten()(branch))
    x = np.concatenate(branches, axis=1)
    assert x.shape == (3, 5824)
    for at, size in enumerate((1024, 256, 2)):
        x = set_call(
            keras.layers.Dense(size, "relu" if at < 2 else None), x, w[f"dense{at}_kernel"], w[f"dense{at}_bias"]
        )
    np.testing.assert_allclose(finetuning.predict(head, w, data), x, atol=1e-4)


@pytest.mark.parametrize("body", ["bilstm", "bigru"])
def test_both_directions_are_keras_bidirectional(body):
    head, w, data = random_head(se.Corpus([list("abcab")]), body, blog=True)
    parts = [w[f"{name}_{part}"] for name in head.directions for part in ("items", "recurrent", "bias")]
    if body == "bigru":  # Keras's second bias, inside the reset gate, stays zero
        parts[2::3] = [np.stack([bias, 0 * bias]) for bias in parts[2::3]]
    layer = keras.layers.Bidirectional((keras.layers.GRU if body == "bigru" else keras.layers.LSTM)(20))
    expected = set_call(layer, w["items"][data.tokens[None, :-1]], *parts) @ w["dense0_kernel"] + w["dense0_bias"]
    np.testing.assert_allclose(finetuning.predict(head, w, data), expected, atol=1e-5)
