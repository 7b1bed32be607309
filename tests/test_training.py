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


@pytest.mark.parametrize("as_rows", [False, True])
def test_adam_is_keras_own_on_the_rows_that_it_is_given(as_rows):
    rng = np.random.default_rng(0)
    start, results = rng.normal(size=(4, 3)).astype(np.float32), []
    gradients = rng.normal(size=(5, 4, 3)).astype(np.float32) * [[1], [0], [1], [1]]
    for kind in (keras.optimizers.Adam, stepping.RowwiseAdam):
        variable, optimizer = keras.Variable(start), kind(0.1, beta_2=0.99, epsilon=1e-6)
        for gradient in tf.constant(gradients, tf.float32):
            if as_rows and kind is stepping.RowwiseAdam:
                gradient = tf.IndexedSlices(tf.gather(gradient, [3, 0, 2]), tf.constant([3, 0, 2]))
            optimizer.apply([gradient], [variable])
        results.append(variable.numpy())
    np.testing.assert_allclose(*results, atol=1e-5)
    assert np.abs(results[0] - start).max() > 0.1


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
