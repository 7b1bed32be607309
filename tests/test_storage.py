import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import seqembed as se
from seqembed.estimators import storage

FORMAT_1 = Path(__file__).parent / "models" / "1"
MORE = json.loads((FORMAT_1 / "more.json").read_text())


@pytest.fixture
def saved(nas, tmp_path):
    nas.save(tmp_path / "model")
    return tmp_path / "model"


def test_truncated_foreign_and_newer_files(saved):
    content = saved.read_bytes()
    middle = len(content) // 2
    for damaged in (content[:middle], content[:-1], content[:middle] + b"\xff" * 200 + content[middle + 200 :]):
        saved.write_bytes(damaged)
        with pytest.raises(se.InputError, match="truncated or damaged"):
            se.load(saved)
    saved.write_text("id,item\n")
    with pytest.raises(se.InputError, match="not a seqembed model"):
        se.load(saved)
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("seqembed.json", json.dumps({"format_version": 99}))
    with pytest.raises(se.InputError, match="newer seqembed"):
        se.load(saved)


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["weights"].update(items=state["weights"]["items"][:3]),
        lambda state: state["weights"].pop("lstm_bias"),
        lambda state: state["architecture"].update(units=1000),
        lambda state: state["features"]["items"]["names"].append("extra"),
        lambda state: state["features"]["gap"].update(knots=np.arange(100.0)),
    ],
)
def test_sizes_that_do_not_fit_never_reach_the_kernel(saved, damage):
    stored, _ = storage.read(saved)
    damage(stored["state"])
    storage.write(saved, stored)
    with pytest.raises(se.InputError, match="damaged"):
        se.load(saved)


def test_a_failed_save_leaves_the_old_file(nas, saved, monkeypatch):
    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        nas.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_sequence_vectors_are_saved_on_request(nas, saved):
    np.testing.assert_array_equal(se.load(saved).wv["pick seats"], nas.wv["pick seats"])
    with pytest.raises(AttributeError, match="dv=True"):
        se.load(saved).dv  # noqa: B018
    nas.save(saved, dv=True)
    np.testing.assert_array_equal(se.load(saved).dv["s00001"], nas.dv["s00001"])


def test_supplied_vectors_are_saved(plain_nas, sentences, tmp_path):
    se.NAS(8, plain_nas.wv, epochs=1).fit(sentences).save(tmp_path / "model")
    np.testing.assert_array_equal(se.load(tmp_path / "model").word2vec["pay"], plain_nas.wv["pay"])


@pytest.mark.parametrize(
    ("name", "method"),
    [("nas", "transform"), ("detector", "score_samples"), ("classifier", "predict_proba"), ("regressor", "predict")]
    + [(name, "transform") for name in ("collective", "dynamic", "structured")]
    + [("graph_detector", "score_samples"), ("segmenter", "predict")],
)
def test_files_of_format_1_open_and_give_what_they_gave(name, method):
    """Never write these files again: they stand for users' models. They were fitted on synthetic sessions."""
    record = json.loads((FORMAT_1 / "expected.json").read_text())
    corpus = se.Corpus.from_events(record["events"], values=["price"], attributes=record["attributes"])
    np.testing.assert_allclose(getattr(se.load(FORMAT_1 / f"{name}.zip"), method)(corpus), record[name], atol=2e-3)


@pytest.mark.parametrize("name", ["gru", "classes"])
def test_a_gru_and_trees_for_every_class_of_format_1(name, tmp_path):
    se.load(FORMAT_1 / f"{name}.zip").save(tmp_path / "again")
    for path in (FORMAT_1 / f"{name}.zip", tmp_path / "again"):
        np.testing.assert_allclose(se.load(path).predict_proba([["i1", "i3"], ["i8"], []]), MORE[name], atol=1e-4)


def test_a_corpus_file_of_version_1(tmp_path):
    se.Corpus.open(FORMAT_1 / "sessions.corpus").save(tmp_path / "again.corpus")
    for path in (FORMAT_1 / "sessions.corpus", tmp_path / "again.corpus"):
        vectors = se.load(FORMAT_1 / "nas.zip").transform(se.Corpus.open(path))
        np.testing.assert_allclose(vectors, MORE["sessions"], atol=1e-4)


@pytest.mark.parametrize("name", MORE["files"])
def test_a_model_of_format_1_reads_files_as_it_did(name, tmp_path):
    record, model = MORE["files"][name], se.load((FORMAT_1 / name).with_suffix(".zip"))
    (tmp_path / name).write_text(record["text"])
    corpus = se.Corpus.from_events(tmp_path / name, **model.reading_options())
    assert corpus.ids.tolist() == record["ids"]
    np.testing.assert_allclose(model.transform(corpus), record["vectors"], atol=1e-4)
    assert len(model.partial_fit(corpus).transform(corpus)) == len(corpus)
