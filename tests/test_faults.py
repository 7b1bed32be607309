"""Interruptions, full disks, read-only folders and damaged files."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import seqembed as se
from seqembed.estimators import storage
from seqembed.networks import checkpoints, pretraining


@pytest.fixture
def steps(monkeypatch):
    """Counts the steps that really train. Ctrl-C arrives in the middle of those in ``steps.interrupted``."""
    from seqembed.networks import stepping

    traced = stepping.traced_steps

    def counted(model, next_batch, *options):
        def fetch():
            counted.count += 1
            if counted.count in counted.interrupted:
                os.kill(os.getpid(), signal.SIGINT)
            return next_batch()

        return traced(model, fetch, *options)

    counted.count, counted.interrupted = 0, ()
    monkeypatch.setattr(stepping, "traced_steps", counted)
    monkeypatch.setattr(pretraining, "_spare", [])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # Spark sets its own, and a shell may too
    yield counted
    signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("kind", ["nas", "detector", "classifier", "dynamic"])
def test_an_interrupted_fit_resumes_to_the_same_result(kind, corpus, roles, nas, steps, tmp_path):
    model, method = {
        "nas": (se.NAS(8), "transform"),
        "detector": (se.OutlierDetector(se.NAS(8, False, 2)), "score_samples"),
        "classifier": (se.SequenceClassifier(nas, ensemble="networks", epochs=6), "predict_proba"),
        "dynamic": (se.DynamicEncoder(8, epochs=6), "transform"),
    }[kind]
    whole = clone(model).fit(corpus, roles)
    total, folder = steps.count, tmp_path / "progress"
    steps.count, steps.interrupted = 0, (total // 3, total - 2)
    for _ in steps.interrupted:
        with pytest.raises(KeyboardInterrupt):
            clone(model).fit(corpus, roles, checkpoint=folder)
    model.fit(corpus, roles, checkpoint=folder)
    assert steps.count == total  # no step was trained twice
    np.testing.assert_array_equal(getattr(model, method)(corpus), getattr(whole, method)(corpus))
    assert getattr(model, "history_", None) == getattr(whole, "history_", None)
    assert not folder.exists()


def test_an_interruption_among_a_runs_last_steps_changes_no_later_run(sentences, steps, tmp_path):
    ends = []
    whole = se.NAS(8, False).fit(
        sentences, callbacks=[keras.callbacks.LambdaCallback(on_train_end=lambda *_, **__: ends.append(steps.count))]
    )
    steps.count, steps.interrupted = 0, ends
    with pytest.raises(KeyboardInterrupt):
        clone(whole).fit(sentences, checkpoint=tmp_path)
    np.testing.assert_array_equal(clone(whole).fit_transform(sentences, checkpoint=tmp_path), whole.dv.vectors)


def test_a_checkpoint_serves_only_its_own_data_and_settings(sentences, steps, tmp_path, monkeypatch):
    def crash(epoch, logs):
        raise MemoryError

    monkeypatch.setattr(checkpoints.Checkpoints, "is_due", True)
    model = se.NAS(8, False, 1)
    with pytest.raises(MemoryError):
        model.fit(sentences, checkpoint=tmp_path, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=crash)])
    total = steps.count
    for other, rows in [(clone(model).set_params(seed=1), sentences), (model, [sentences[0][::-1], *sentences[1:]])]:
        steps.count = 0
        other.fit(rows, checkpoint=tmp_path)
        assert steps.count == total
    steps.count = 0
    model.set_params(verbose=True).fit(sentences, checkpoint=tmp_path)
    assert steps.count == 1


def command(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "seqembed", *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options
    )


def test_ctrl_c_leaves_the_old_model_and_the_command_goes_on_from_there(tables, tmp_path):
    tables[0].to_csv(tmp_path / "events.csv", index=False)
    (tmp_path / "model").write_bytes(b"old")
    arguments = ["fit", tmp_path / "events.csv", "-o", tmp_path / "model", "--epochs", 60, "--vector-size", 8, "-q"]
    script = (
        "import signal, seqembed.networks.checkpoints as c, seqembed.cli.main as m;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); c.INTERVAL = 0; m.main()"
    )
    process = subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)], stderr=subprocess.PIPE, text=True)
    while not list(tmp_path.glob("model.checkpoint/*.npz")) and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, (tmp_path / "model").read_bytes()) == (130, b"old")
    assert "Resuming from" in command(*arguments).communicate()[1]
    assert len(se.load(tmp_path / "model").history_) == 60
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.csv", "model"]


@pytest.mark.parametrize("name", ["v.csv", "v.parquet", "v.npy", "v.corpus"])
def test_a_full_disk_leaves_the_old_output(name, plain_nas, tables, tmp_path, capsys):
    from seqembed.cli.main import main

    resource = pytest.importorskip("resource")
    tables[0].to_parquet(tmp_path / "events.parquet")
    plain_nas.save(tmp_path / "model")
    (tmp_path / name).write_bytes(b"old")
    task = ["pack"] if name == "v.corpus" else ["embed", "--model", str(tmp_path / "model")]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(SystemExit, match="1"):
            main([*task, str(tmp_path / "events.parquet"), "-o", str(tmp_path / name)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "too large" in capsys.readouterr().err
    assert (tmp_path / name).read_bytes() == b"old"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("has_home", [True, False])
def test_two_processes_start_at_once_from_a_read_only_install(has_home, plain_nas, tmp_path):
    """A file where each cache folder would go blocks even the superuser, which permissions would not."""
    package = shutil.copytree(
        Path(se.__file__).parent, tmp_path / "seqembed", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "kernels" / "__pycache__").touch()
    (tmp_path / "home").mkdir() if has_home else (tmp_path / "home").touch()
    plain_nas.save(tmp_path / "model")
    (tmp_path / "rows.txt").write_text("login search\nlogin\n")
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home" / "cache")}
    processes = [
        command("embed", "rows.txt", "--model", "model", "-o", f"{at}.npy", cwd=tmp_path, env=env) for at in "ab"
    ]
    for at, process in zip("ab", processes, strict=True):
        assert "Wrote 2 vectors" in process.communicate()[1]
        np.testing.assert_allclose(np.load(tmp_path / f"{at}.npy")[1], plain_nas.infer_vector(["login"]), atol=1e-6)
    assert any((tmp_path / "home").rglob("*.nbc")) == has_home


def places(node, path=()):
    """The paths of all values in a stored model, but for most names and the history."""
    if path and path[-1] != "history":
        yield path
    if isinstance(node, dict | list) and path[-1:] != ("history",):
        for key in node if isinstance(node, dict) else range(min(2, len(node))):
            yield from places(node[key], (*path, key))


@settings(max_examples=120)
@given(st.data())
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["nas", "textcnn", "dynamic"])
def test_no_damage_to_a_file_reaches_a_kernel(name, request, corpus, tmp_path_factory, data):
    """The inputs are checked too, since a kernel would read outside its tables without any error."""
    path, model = tmp_path_factory.getbasetemp() / "damaged", request.getfixturevalue(name)
    model.save(path)
    parent = stored = storage.read(path)[0]
    *keys, last = data.draw(st.sampled_from(list(places(stored["state"], ("state",)))))
    for key in keys:
        parent = parent[key]
    old = parent[last]
    changes = (
        [old[1:], old * -1, old * 10**6, np.concatenate([old, old])]
        if isinstance(old, np.ndarray)
        else [None, -1, 10**6, "x", []]
    )
    parent[last] = data.draw(st.sampled_from(changes))
    storage.write(path, stored)
    try:
        damaged = se.load(path)
    except se.InputError:
        return
    inputs, (tokens, numbers, categories, _) = damaged.features_.encode(corpus[:20].contents), model.features_.sizes
    assert 0 <= inputs.tokens.min() <= inputs.tokens.max() < tokens
    assert 0 <= inputs.categories.min(initial=0) <= inputs.categories.max(initial=0) <= max(0, categories - 1)
    assert inputs.levels.shape[1] == numbers
    assert ((inputs.levels >= 0) & (inputs.levels < 31)).all()
    assert len(damaged._overall(corpus[:20])) == 20


def test_a_pickle_in_a_model_file_is_not_run(plain_nas, tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    save = np.save
    monkeypatch.setattr(np, "save", lambda file, *_, **__: save(file, np.array([Trap()]), allow_pickle=True))
    plain_nas.save(tmp_path / "model")
    with pytest.raises(se.InputError, match="damaged"):
        se.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_does_not_serve_dates_that_are_read_otherwise(steps, tmp_path, monkeypatch):
    def crash(epoch, logs):
        raise MemoryError

    def read(day_first):
        attributes = {"id": range(60), "joined": [f"0{1 + at % 9}/0{1 + at % 7}/2021" for at in range(60)]}
        return se.Corpus.from_events({"id": range(60), "item": ["a"] * 60}, attributes=attributes, day_first=day_first)

    monkeypatch.setattr(checkpoints.Checkpoints, "is_due", True)
    model, stop = se.NAS(8, False, 1, batch_size=5), keras.callbacks.LambdaCallback(on_epoch_end=crash)
    with pytest.raises(MemoryError):
        model.fit(read(True), checkpoint=tmp_path, callbacks=[stop])
    total, steps.count = steps.count, 0
    model.fit(read(False), checkpoint=tmp_path)
    assert steps.count == total


def test_any_damage_to_a_corpus_file_is_refused(corpus, tmp_path):
    corpus[:40].save(path := tmp_path / "all.corpus")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    places = [*rng.integers(len(whole), size=150), *range(len(whole) - 3000, len(whole), 7)]
    flipped = (whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :] for at in places)
    for damaged in (*flipped, whole[:8192] + bytes(4096) + whole[12288:], whole[:-1], b""):
        path.write_bytes(damaged)
        with pytest.raises(se.InputError, match="not a whole corpus file"):
            se.Corpus.open(path)
