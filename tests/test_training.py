"""The training loop's shortcuts change no result, and leave nothing behind."""

import gc
import os
import sys
import threading

import keras
import numpy as np
import pytest
import tensorflow as tf

import seqembed as se
from seqembed.networks import lanes, pretraining, stepping


def test_callbacks_see_every_step_and_change_no_result(sentences):
    seen = []
    watcher = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: seen.append(int(watcher.model.optimizer.iterations.numpy()))
    )
    model = se.NAS(8, False, 2, batch_size=15)
    watched, history = model.fit_transform(sentences, callbacks=[watcher]), model.history_
    assert seen == list(range(1, 41))
    np.testing.assert_array_equal(model.fit_transform(sentences), watched)
    assert model.history_ == history


def test_a_trainer_serves_a_slightly_other_vocabulary_as_a_new_one_would(monkeypatch):
    traces, traced = [], stepping.traced_steps
    monkeypatch.setattr(stepping, "traced_steps", lambda *options: traces.append(1) or traced(*options))
    monkeypatch.setattr(pretraining, "_spare", [])
    rng = np.random.default_rng(0)
    small, large = (
        se.Corpus(rng.integers(count, size=(60, 6)).tolist(), {"shop": [f"s{at % count}" for at in range(60)]})
        for count in (5, 9)
    )
    first = se.NAS(8, epochs=2).fit_transform(small)
    assert se.NAS(8, epochs=2).fit(large).weights_["items"].shape == (11, 64)
    np.testing.assert_array_equal(se.NAS(8, epochs=2).fit_transform(small), first)
    assert len(traces) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_finished_fit_keeps_no_threads(sentences):
    def threads_after_a_fit():
        se.StructuredEncoder(4, None, 1).fit(sentences[:20])
        gc.collect()
        return len(os.listdir("/proc/self/task"))  # noqa: PTH208

    counts = [threads_after_a_fit() for _ in range(5)]
    assert counts[-1] < counts[1] + 3


def after_adam(kind, start, gradients):
    variable, optimizer = keras.Variable(start), kind(0.1, beta_2=0.99, epsilon=1e-6)
    for gradient in gradients:
        optimizer.apply([gradient], [variable])
    return variable.numpy()


def test_adam_is_keras_own_and_leaves_alone_a_row_that_a_batch_does_not_use():
    rng = np.random.default_rng(0)
    start, gradients = rng.normal(size=(4, 3)).astype(np.float32), tf.constant(rng.normal(size=(5, 4, 3)), tf.float32)
    expected = after_adam(keras.optimizers.Adam, start, gradients)
    np.testing.assert_allclose(after_adam(stepping.RowwiseAdam, start, gradients), expected, atol=1e-5)

    used = [[0, 1, 2, 3]] * 2 + [[3, 0, 2]] * 3  # row 1 has momentum, with which plain Adam would move it on
    slices = [
        tf.IndexedSlices(tf.gather(one, rows), tf.constant(rows), [4, 3])
        for one, rows in zip(gradients, used, strict=True)
    ]
    expected[1] = after_adam(keras.optimizers.Adam, start, gradients[:2])[1]
    np.testing.assert_allclose(after_adam(stepping.RowwiseAdam, start, slices), expected, atol=1e-5)
    assert np.abs(after_adam(keras.optimizers.Adam, start, slices) - expected).max() > 0.05


@pytest.mark.parametrize("kind", ["detector", "classifier"])
def test_folds_side_by_side_give_what_one_thread_gives(kind, plain_nas, sentences, roles):
    model, method = {
        "detector": (se.OutlierDetector(se.NAS(8, epochs=2)), "score_samples"),
        "classifier": (se.SequenceClassifier(plain_nas, epochs=2), "predict_proba"),
    }[kind]
    together = getattr(model.fit(sentences, roles), method)(sentences)
    try:
        se.set_threads(1)
        np.testing.assert_allclose(getattr(model.fit(sentences, roles), method)(sentences), together, atol=1e-4)
    finally:
        se.set_threads(None)


def test_an_error_in_one_fit_halts_the_others(sentences):
    started, epochs = threading.Event(), []

    def fit(job):
        if job == 1:
            started.wait(60)
            raise MemoryError
        watcher = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_, **__: (epochs.append(job), started.set()))
        se.NAS(8, False, 500).fit(sentences, callbacks=[watcher])

    with pytest.raises(MemoryError):
        lanes.side_by_side(fit, 4, allowed=True)
    assert 0 < len(epochs) < 100


def test_a_gpu_does_not_take_the_default_off_the_kernel(sentences, monkeypatch):
    expected = se.NAS(8, False, 1).fit_transform(sentences)
    monkeypatch.setattr(stepping, "has_gpu", lambda: True)
    monkeypatch.setattr(pretraining, "_spare", [])
    np.testing.assert_array_equal(se.NAS(8, False, 1).fit_transform(sentences), expected)


def test_no_fit_depends_on_the_one_before(monkeypatch):
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(6, size=(80, 5)).tolist(), {name: rng.choice(list("xyz"), 80) for name in "ab"}
    two, one = se.Corpus(rows, columns), se.Corpus(rows, {"a": columns["a"]})
    results = []
    for order in ([one, two], [two, one]):
        monkeypatch.setattr(pretraining, "_spare", [])
        results.append([se.NAS(8, epochs=2).fit_transform(corpus) for corpus in order])
    np.testing.assert_array_equal(results[0], results[1][::-1])


def test_refits_leave_no_graph_behind():
    def objects_after_a_fit():
        model = se.SequenceClassifier(head="textcnn", word2vec=False, ensemble=False, epochs=1)
        model.fit([["a"], ["b"]] * 10, [0, 1] * 10)
        gc.collect()
        gc.collect()
        return len(gc.get_objects())

    counts = [objects_after_a_fit() for _ in range(5)]
    assert counts[-1] - counts[1] < 2000


@pytest.mark.parametrize("model", [se.NAS(), se.SequenceClassifier()])
def test_callbacks_that_would_save_the_trainer_are_refused(model, tmp_path):
    with pytest.raises(se.InputError, match="checkpoint="):
        model.fit([["a"], ["b"]], [0, 1], callbacks=[keras.callbacks.ModelCheckpoint(tmp_path / "best.keras")])
