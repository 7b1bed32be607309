"""A corpus on disk, with chunks so small that every boundary is crossed, against the same corpus in memory."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqembed as se
from seqembed.data import batches, features, piles


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(piles, "CHUNK", 500)


def assert_same(found, expected):
    assert (list(found), found.ids.tolist()) == (list(expected), expected.ids.tolist())
    np.testing.assert_equal(
        *((one.contents.times, one.contents.values, one.contents.columns) for one in (found, expected))
    )
    pd.testing.assert_frame_equal(found.attributes, expected.attributes)


@pytest.mark.parametrize(("kind", "gap"), [("csv", None), ("parquet", 30), ("jsonl", None)])
def test_it_is_built_as_in_memory(tables, tmp_path, small_chunks, kind, gap, caplog):
    events = tables[0].sample(frac=1, random_state=0).assign(time=lambda rows: rows["time"].dt.floor("min"))
    events.loc[events.index[[5, 2000]], "item"] = None
    (folder := tmp_path / "events").mkdir()
    for at in range(4):
        part, path = events.iloc[at * 900 : at * 900 + 900], folder / f"{at}.{kind}"
        if kind == "jsonl":
            part.to_json(path, orient="records", lines=True, date_format="iso")
        else:
            getattr(part, f"to_{kind}")(path, index=False)
    options = {"values": ["price"], "attributes": tables[1], "session_gap": gap}
    built = se.Corpus.from_events(folder, path=tmp_path / "all.corpus", **options)
    assert caplog.text.count("Left out") == caplog.text.count("Left out 2 row(s)") == 1
    assert_same(built, se.Corpus.from_events(folder, **options))
    assert not built.contents.codes.flags.owndata


@given(st.lists(st.lists(st.sampled_from("abc"), max_size=3), min_size=1, max_size=8))
def test_rows_of_lists_on_disk(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("corpus") / "rows.corpus"
    table = {"id": range(len(rows) + 1), "item": [*rows, ["a"]]}
    assert list(se.Corpus.from_events(table, path=path)) == table["item"]


def test_any_corpus_saves_and_a_damaged_file_is_refused(corpus, tables, tmp_path):
    orders = tables[0].query("item == 'pay'").rename(columns={"time": "at"})
    past, path = corpus.before(orders, "at"), tmp_path / "past.corpus"
    past.save(path)
    assert_same(se.Corpus.open(path), past)
    np.testing.assert_array_equal(se.Corpus.open(path).align(orders, "price"), orders["price"])
    (cut := tmp_path / "cut.corpus").write_bytes(path.read_bytes()[:-100])
    with pytest.raises(se.InputError, match="not a whole corpus file"):
        se.Corpus.open(cut)


@pytest.mark.parametrize(
    ("name", "method"),
    [("nas", "transform"), ("detector", "score_samples"), ("classifier", "predict_proba"), ("dynamic", "transform")],
)
def test_models_stream_it(name, method, corpus, tmp_path, request, monkeypatch):
    output = getattr(request.getfixturevalue(name), method)
    rows = np.random.default_rng(0).permutation(len(corpus))
    expected = output(corpus)[rows]
    corpus.save(tmp_path / "all.corpus")
    monkeypatch.setattr(piles, "CHUNK", 500)
    np.testing.assert_allclose(output(se.Corpus.open(tmp_path / "all.corpus")[rows]), expected, atol=1e-4)


def test_fitting_from_disk_gives_the_same_model(sentences, plain_nas, tmp_path, small_chunks):
    se.Corpus(sentences).save(tmp_path / "all.corpus")
    model = se.NAS(16, epochs=6)
    np.testing.assert_array_equal(
        model.fit_transform(se.Corpus.open(tmp_path / "all.corpus")), plain_nas.transform(sentences)
    )
    with pytest.raises(AttributeError, match="corpus file"):
        model.dv  # noqa: B018


def test_a_huge_pass_is_shuffled_in_stages_and_misses_nothing(monkeypatch):
    monkeypatch.setattr(batches, "_RUN", 10)
    monkeypatch.setattr(batches, "_RUNS", 5)
    order = np.concatenate(list(batches.shuffled(1000, 7, np.random.default_rng(0))))
    assert sorted(order) == list(range(1000))
    assert len(set(order[:50] // 10)) == 5


def test_a_million_events_among_short_sequences():
    rng = np.random.default_rng(0)
    lengths = np.append(rng.integers(2, 9, 200), 1_000_000)
    events = {"id": np.repeat(np.arange(201), lengths), "item": np.append(np.arange(lengths.sum() - 1) % 5, 9)}
    corpus = se.Corpus.from_events(events)
    model = se.NAS(16, False, epochs=1).fit(corpus)
    vectors = model.transform(corpus)
    np.testing.assert_allclose(vectors[:200], model.transform(corpus[:200]), atol=1e-5)
    assert not np.allclose(vectors[200], model.infer_vector(corpus[200][:-1]), atol=1e-3)  # its last event counts


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_LENGTH", "has 16 events; the limit is 15"), ("MAX_ITEMS", "22 distinct")]
)
def test_limits_are_refused_before_training(limit, message, sentences, monkeypatch):
    monkeypatch.setattr(features, limit, 15)
    with pytest.raises(se.InputError, match=message):
        se.NAS().fit([row[:15] for row in sentences] + [["login"] * 16])


def test_too_many_attributes():
    with pytest.raises(se.InputError, match="2,001 attribute columns"):
        se.Corpus([["a"]], {str(at): [1] for at in range(2001)})
