"""Live sessions, look-alikes and segments."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import seqembed as se
from seqembed.estimators import search
from seqembed.estimators.segments.portraits import portraits

PERSON = {"user": "user001", "office": "nice", "browser": "Mosaic", "age": 31, "joined": "2021-03-04"}
EVENTS = st.tuples(st.sampled_from(["login", "PAY", "search", "new"]), st.integers(0, 5000), st.floats(0, 1e4))


@given(st.lists(EVENTS, max_size=8))
def test_a_live_session_equals_the_sequence_scored_whole(nas, events):
    items, gaps, prices = map(list, zip(*events, strict=True)) if events else ([], [], [])
    times = (1_700_000_000 + np.cumsum(gaps, dtype=int)).tolist()
    whole = se.Corpus([items], [PERSON], times=[times], values={"price": [prices]})
    session, surprises = nas.start_session(PERSON), []
    for item, time, price in zip(items, times, prices, strict=True):
        session = nas.resume_session(json.loads(json.dumps(session.state)))
        surprises.append(session.add(item, time, {"price": price}))
    np.testing.assert_allclose(session.vector, nas.transform(whole)[0], atol=1e-5)
    np.testing.assert_allclose(session.vector, nas.infer_vector(items, PERSON, times, {"price": prices}), atol=1e-5)
    np.testing.assert_allclose([*surprises, session.end_surprise], nas.event_surprise(whole)["surprise"], atol=1e-4)
    assert session.predict_next(1)[0][0] == nas.predict_next(whole, 1)[0][0][0]
    assert len(session) == len(items)


def test_event_surprise_is_what_the_score_averages(nas, corpus):
    assert nas.event_surprise(corpus)["surprise"].mean() == pytest.approx(-nas.score(corpus), rel=1e-4)


def test_a_refused_event_leaves_the_session_as_it_was(nas, plain_nas):
    session = nas.start_session(PERSON)
    session.add("login", "2024-01-01 10:00", {"price": 0})
    before = session.state
    for arguments, message in [
        (("pay", "2024-01-01 09:00", {"price": 1}), "3600 s before"),
        (("pay", None, {"price": 1}), "fitted with times"),
        (("pay", "2024-01-01 11:00"), "lack the value 'price'"),
    ]:
        with pytest.raises(se.InputError, match=message):
            session.add(*arguments)
    assert session.state == before
    with pytest.raises(se.InputError, match="not the state of a session of this model"):
        plain_nas.resume_session(before)
    with pytest.raises(se.InputError, match="damaged"):
        nas.resume_session(before | {"code": [1.0]})
    with pytest.raises(se.InputError, match="fitted with attributes"):
        nas.start_session()


def test_look_alikes_are_gensims(nas, corpus):
    index = se.SimilarityIndex(nas, corpus)
    found, expected = index.similar("s00003", 5), nas.dv.most_similar("s00003", topn=5)
    assert found["id"].tolist() == [key for key, _ in expected]
    np.testing.assert_allclose(found["similarity"], [similarity for _, similarity in expected], atol=1e-5)
    assert found["events"][0] == corpus[corpus.ids.tolist().index(found["id"][0])]
    assert index.similar(corpus[[3]], 6)["id"].tolist() == ["s00003", *found["id"]]
    assert len(index.similar("s00003", 1000)) == len(corpus) - 1
    assert pickle.loads(pickle.dumps(index)).similar("s00003", 5).equals(found)


def test_look_alikes_of_a_new_sequence_and_of_a_number(plain_nas, sentences, structured):
    for encoder in (plain_nas, structured):
        index = se.SimilarityIndex(encoder, sentences)
        assert index.similar(sentences[5], 1)["events"][0] == sentences[5]
        assert index.similar(5).equals(index.similar("5"))
    with pytest.raises(se.InputError, match="No sequence has the id 'login'"):
        index.similar("login")


@pytest.mark.parametrize("width", [4, 48])
def test_the_index_probes_until_it_finds_the_true_neighbours(monkeypatch, width):
    monkeypatch.setattr(search, "EXACT_LIMIT", 1000)
    points, queries = np.split(np.random.default_rng(0).normal(size=(6100, width)).astype(np.float32), [6000])
    truth = np.argsort(np.linalg.norm(points - queries[:, None], axis=2), axis=1)[:, :10]
    found = search.Search(points).nearest(queries, 10)
    assert (found[:, :, None] == truth[:, None]).any(axis=2).mean() > 0.95


def test_segments_are_the_planted_roles(segmenter, corpus, roles, nas):
    assert segmenter.n_segments_ == 3
    assert adjusted_rand_score(roles, segmenter.labels_) > 0.95
    np.testing.assert_array_equal(segmenter.predict(corpus), segmenter.labels_)
    table = segmenter.describe(corpus)
    assert table["sequences"].tolist() == pd.Series(roles).value_counts().tolist()
    assert ("pay", 1, 0) in table["items"][0]
    assert ("login → search", 1, 0) in table["transitions"][0]
    assert len(nas.dv) == len(corpus)  # the encoder given is left as it was
    assert set(se.Segmenter(nas, 5).fit_predict(corpus)) == set(range(5))


def test_too_few_distinct_sequences_for_segments(plain_nas):
    assert se.Segmenter(plain_nas).fit([["login"]] * 5).labels_.tolist() == [0] * 5
    with pytest.raises(se.InputError, match="only 2 distinct"):
        se.Segmenter(plain_nas, 3).fit([["login"], ["pay"]] * 5)


def test_portraits_by_hand():
    attributes = {"os": ["mac", "mac", "win", None], "age": [20, 30, 60, 70]}
    corpus = se.Corpus([list("ab"), list("aab"), list("ba"), list("c")], attributes, ids=list("wxyz"))
    table = portraits(corpus, np.array([0, 0, 0, 1]), np.array([[0.0], [1], [3], [9]]))
    assert table["typical_id"].tolist() == ["x", "z"]
    assert table["items"][1] == [("c", 1, 0), ("b", 0, 1), ("a", 0, 1)]
    assert table["transitions"][0][0] == ("a → b", pytest.approx(2 / 3), 0)
    assert table["attributes"][1][:2] == [("os = (missing)", 1, 0), ("age ≥ 60", 1, pytest.approx(1 / 3))]
