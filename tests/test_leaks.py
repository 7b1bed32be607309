"""Nothing that is fitted depends on the future, and held-out figures come from rows that set nothing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import seqembed as se

DAY = 86_400
SMALL = se.NAS(8, epochs=2)
QUICK = {"word2vec": False, "pretrain": False, "ensemble": False}


def shop(users, seed):
    """A coin says whether each order is followed by another. Events, orders and users are otherwise noise."""
    rng = np.random.default_rng(seed)
    counts = rng.geometric(0.5, users)
    orders = pd.DataFrame({"id": np.repeat(np.arange(users), counts)})
    orders["at"] = 1_700_000_000 + DAY * (orders.groupby("id").cumcount() + 1)
    orders["again"] = orders["id"].duplicated(keep="last")
    events = orders.loc[orders.index.repeat(2), ["id"]].assign(time=np.repeat(orders["at"], 2) - [60, 30] * len(orders))
    events = events.assign(item=rng.choice(list("abcd"), len(events)), price=rng.lognormal(size=len(events)))
    people = pd.DataFrame({"id": range(users), "mail": [f"{name:x}" for name in rng.integers(2**40, size=users)]})
    return events.reset_index(drop=True), orders, people.assign(mail="to " + people["mail"])


def cut(events, orders, people):
    past = se.Corpus.from_events(events, values=["price"], attributes=people).before(orders, "at")
    return past, past.align(orders, "again")


@pytest.mark.parametrize("kind", ["cutoffs", "shared", "private item", "sessions", "encoder", "no owners"])
def test_coin_flips_give_an_auc_near_a_half(kind):
    events, orders, people = shop(900, 0)
    if kind == "shared":
        people["mail"] = "home " + (people["id"] // 2).astype(str)
    if kind == "private item":
        events.loc[::2, "item"] = "own " + events["id"][::2].map(people["mail"])
    corpus, y = cut(events, orders, people)
    if kind in ("sessions", "encoder", "no owners"):
        corpus, y = se.Corpus.from_events(events, attributes=people, session_gap="1h"), orders["again"].to_numpy()
    if kind == "no owners":
        corpus = se.Corpus(list(corpus), corpus.attributes)
    encoder = se.NAS(8, epochs=8).fit(corpus) if kind == "encoder" else SMALL
    model = se.SequenceClassifier(encoder, epochs=3).fit(corpus, y)
    assert [figures["auc"] for figures in model.held_out_.values()] == pytest.approx([0.5] * 3, abs=0.09)
    assert max(epoch["val_auc"] for epoch in model.history_) < 0.65


@pytest.mark.parametrize("seed", [1, 2])
def test_a_held_out_id_influences_nothing_that_scores_it(seed):
    """Another held-out row's output would move if the changed id had reached pretraining, counts, scales or trees."""
    events, orders, people = shop(900, seed)

    def held_out_outputs(events, people):
        model = se.SequenceClassifier(SMALL, epochs=1)
        audit = se.SequenceClassifier._audit
        with pytest.MonkeyPatch.context() as patch:
            seen = []
            patch.setattr(se.SequenceClassifier, "_audit", lambda *inputs: (seen.append(inputs), audit(*inputs)))
            model.fit(*cut(events, orders, people))
        [(_, [ensemble], [(rows, _)])] = seen
        return rows.ids, ensemble.outputs(ensemble.features.encode(rows.contents))

    ids, outputs = held_out_outputs(events, people)
    changed = np.unique(ids)[::2]
    hit = events["id"].isin(changed)
    events = events.assign(item=events["item"].mask(hit, "other"), price=events["price"].mask(hit, 1e6))
    people = people.assign(mail=people["mail"].mask(people["id"].isin(changed), people["mail"][0]))
    later = held_out_outputs(events, people)[1]
    np.testing.assert_allclose(later[~np.isin(ids, changed)], outputs[~np.isin(ids, changed)], atol=1e-5)
    assert np.abs(later - outputs).max() > 1e-3


@pytest.fixture(scope="module")
def fixed():
    past, y = cut(*shop(60, 0))
    return se.NAS(8, epochs=1).fit(past), se.SequenceClassifier(SMALL, epochs=1).fit(past, y)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(1, 3))
def test_under_a_fixed_model_later_events_change_no_earlier_row(fixed, seed, days):
    events, orders, people = shop(20, seed)
    until = 1_700_000_000 + days * DAY
    early = (orders["at"] <= until).to_numpy()
    whole, so_far = cut(events, orders, people)[0], cut(events[events["time"] < until], orders[early], people)[0]
    np.testing.assert_allclose(fixed[0].transform(whole)[early], fixed[0].transform(so_far), atol=1e-5)
    np.testing.assert_allclose(fixed[1].predict_proba(whole)[early], fixed[1].predict_proba(so_far), atol=1e-5)


@pytest.mark.parametrize("sessions", [False, True])
def test_later_rows_without_a_label_change_nothing(sessions):
    events, orders, people = shop(80, 1)
    corpus, y = cut(events, orders, people)
    corpus = se.Corpus.from_events(events, attributes=people, session_gap="1h") if sessions else corpus
    first = ~orders["id"].duplicated().to_numpy()
    with_later = se.SequenceClassifier(SMALL, epochs=1).fit(corpus, np.where(first, y, None))
    without = se.SequenceClassifier(SMALL, epochs=1).fit(corpus[first], y[first])
    np.testing.assert_allclose(with_later.predict_proba(corpus), without.predict_proba(corpus), atol=1e-5)


def test_a_vector_does_not_tell_how_many_rows_its_owner_has():
    past, _ = cut(*shop(100, 0))
    assert len(set(se.NAS(8, epochs=1).fit(past).features_.categories["mail"].counts)) == 1


def test_an_encoder_that_saw_the_future_lends_only_its_settings(caplog):
    events, orders, people = shop(60, 0)
    past, y = cut(events, orders, people)

    def fitted_with(events):
        encoder = se.NAS(8, epochs=2)
        if events is not None:
            encoder.fit(se.Corpus.from_events(events, values=["price"], attributes=people))
        return se.SequenceClassifier(encoder, ensemble=False, epochs=1).fit(past, y).predict_proba(past)

    unfitted, earlier = fitted_with(None), fitted_with(events[events["time"] < orders["at"].min()])
    assert ("lends only its settings" in caplog.text, np.allclose(earlier, unfitted)) == (False, False)
    np.testing.assert_array_equal(fitted_with(events), unfitted)
    assert "lends only its settings" in caplog.text


def test_an_encoders_own_corpus_counts_once(nas, classifier):
    assert classifier.features_.items.counts.tolist() == nas.features_.items.counts.tolist()
    assert classifier.features_.categories["user"].counts.sum() == 300


@pytest.mark.parametrize("copy", ["same", "renamed", "missing for one class", "partly known", "value"])
def test_a_copy_of_the_label_is_left_out_by_its_content(copy, caplog):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=120)
    cells = {
        "renamed": np.where(y, "lost", "kept"),
        "missing for one class": np.where(y, "x", None),
        "partly known": np.where(np.arange(120) < 80, y, np.nan),
    }.get(copy, y)
    attributes, values = {"age": rng.normal(size=120)}, {"outcome": np.repeat(y[:, None], 2, axis=1)}
    attributes |= {} if copy == "value" else {"outcome": cells}
    corpus = se.Corpus([["a", "b"]] * 120, attributes, values=values if copy == "value" else None)
    for model in (se.SequenceClassifier(epochs=1, **QUICK).fit(corpus, y), se.NAS(8, False, 1).fit(corpus, y)):
        assert (model.features_.attribute_names, model.features_.values) == (["age"], {})
    assert "Left out 'outcome'" in caplog.text


def test_a_pipeline_does_not_learn_the_label_from_its_copy():
    y = np.random.default_rng(0).integers(2, size=200)
    pipeline = make_pipeline(se.NAS(8, False, 2), LogisticRegression())
    assert cross_val_score(pipeline, se.Corpus([["a"]] * 200, {"flag": y}), y, scoring="roc_auc", cv=2).mean() < 0.6


def test_unique_numbers_are_a_copy_only_if_they_follow_the_target():
    rng = np.random.default_rng(0)
    y = rng.normal(size=80)
    corpus = se.Corpus([["a"]] * 80, {"cents": 100 * y, "age": rng.normal(size=80), "near": y + rng.normal(0, 0.2, 80)})
    assert se.SequenceRegressor(epochs=1, **QUICK).fit(corpus, y).features_.attribute_names == ["age", "near"]


def test_ten_labels_do_not_flatter_the_model():
    figures = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        rows, y = rng.integers(12, size=(10, 6)).tolist(), [0, 1] * 5
        figures.append(se.SequenceClassifier(word2vec=False, pretrain=False, seed=seed).fit(rows, y).held_out_["model"])
    table = pd.DataFrame(figures)
    assert table["auc"].mean() < 0.62
    assert table.eval("auc_low <= 0.5 <= auc_high").sum() >= 5
    assert set(table["rows"]) == {10}


def test_the_interval_holds_the_true_auc_95_times_in_100():
    from seqembed.estimators.supervised.intervals import auc_interval

    rng, y = np.random.default_rng(0), np.arange(60) < 20
    found = [auc_interval(roc_auc_score(y, rng.normal(size=60) + y * 1.19), 20, 40) for _ in range(400)]
    assert 0.92 < np.mean([low < 0.8 < high for low, high in found]) < 0.99
