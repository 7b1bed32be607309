"""Forks, exits, upgrades and missing libraries, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import seqembed as se


def run(script, cwd, **variables):
    command, environment = [sys.executable, "-c", script], os.environ | variables
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


FORKED = """
import multiprocessing, signal, numpy as np, seqembed as se
rows = np.random.default_rng(0).integers(9, size=(6000, 3)).tolist()
y = [row[0] > 4 for row in rows[:100]]
trees = se.SequenceClassifier(word2vec=False, pretrain=False, epochs=1).fit(rows[:100], y)
trees.save("trees")
gru = se.SequenceClassifier(head="bilstm", cell="gru", word2vec=False, ensemble=False, epochs=1).fit(rows[:100], y)
nas = se.NAS(32, False, 1).fit(rows[:100])
knn = se.OutlierDetector(nas, "knn").fit(rows[:600])

def results():
    found = [model.predict_proba(rows) for model in (trees, se.load("trees"), gru)]
    segments = se.Segmenter(nas, 2).fit(rows).labels_
    return [*found, knn.score_samples(rows), se.SimilarityIndex(nas, rows).nearest(3)[1], segments]

def child(expected):
    signal.alarm(60)
    for found, wanted in zip(results(), expected):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
    try:
        se.NAS(32, False, 1).fit(rows[:100])
    except RuntimeError as error:
        print("spawn" in str(error))

process = multiprocessing.get_context("fork").Process(target=child, args=[results()])
process.start()
process.join()
print(process.exitcode)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_after_a_fork_models_work_and_a_fit_fails_at_once(tmp_path):
    assert run(FORKED, tmp_path, OMP_NUM_THREADS="2").split() == ["True", "0"]


def test_arrows_threads_are_never_the_last_to_hold_a_python_object(tmp_path, monkeypatch):
    """Letting go of one takes the interpreter's lock, which aborts a process that is ending."""
    import gc
    import weakref

    import pyarrow.csv

    handlers, encodings = [], []
    for name in ("read_csv", "open_csv"):

        def noting(path, reading, parsing, converting, read=getattr(pyarrow.csv, name)):  # noqa: B008
            handlers.append(weakref.ref(parsing.invalid_row_handler))
            encodings.append(reading.encoding)
            return read(path, reading, parsing, converting)

        monkeypatch.setattr(pyarrow.csv, name, noting)
    (tmp_path / "events.csv").write_text("id,item\n1,é\n \n", "cp1252")
    assert list(se.Corpus.from_events(tmp_path / "events.csv", encoding="cp1252")) == [["é"]]
    gc.collect()
    assert handlers and all(handler() for handler in handlers)
    assert set(encodings) == {"utf8"}


def test_a_change_to_a_helper_is_compiled_again(tmp_path):
    package = shutil.copytree(Path(se.__file__).parent, tmp_path / "seqembed", ignore=shutil.ignore_patterns("__pyc*"))
    (package / "kernels" / "inner.py").write_text("from .simd import helper\n@helper\ndef number():\n    return 1\n")
    outer = "from .inner import number\nfrom .simd import kernel\n@kernel\ndef call():\n    return number()\n"
    (package / "kernels" / "outer.py").write_text(outer)
    script = "from seqembed.kernels.outer import call; print(call(), sum(call.stats.cache_hits.values()))"
    assert [run(script, tmp_path) for _ in range(2)] == ["1 0", "1 1"]
    (package / "kernels" / "inner.py").write_text("from .simd import helper\n@helper\ndef number():\n    return 22\n")
    assert run(script, tmp_path) == "22 0"


def test_only_trees_need_lightgbm(tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libomp.dylib not found.')")
    script = """
import seqembed as se
rows, y = [["a", "b"], ["b", "c", "c"]] * 10, [0, 1] * 10
model = se.SequenceClassifier(word2vec=False, pretrain=False, ensemble=False, epochs=1).fit(rows, y)
se.report(rows[:4], model), se.export_onnx(model, "model.onnx")
try:
    se.SequenceClassifier().fit(rows, y)
except ImportError as error:
    print(error)
"""
    assert "brew install libomp" in run(script, tmp_path)
