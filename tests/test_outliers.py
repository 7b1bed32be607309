import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import seqembed as se
from seqembed import baselines
from seqembed.estimators import search
from seqembed.estimators.outliers.calibration import Calibration
from seqembed.estimators.outliers.detector import _threshold
from seqembed.estimators.outliers.neighbours import Neighbours

SMALL = se.NAS(16, epochs=8)


def ticketing(sessions, fraud_share, seed):
    events, attributes, truth = se.make_ticketing(sessions, fraud_share, seed)
    return se.Corpus.from_events(events, attributes=attributes), truth


@pytest.fixture(scope="module")
def case():
    corpus, truth = ticketing(3000, 0.008, 0)
    return se.OutlierDetector().fit(corpus[:1500]), corpus, truth


def test_frauds_are_found_in_fitted_and_in_new_rows(case):
    detector, corpus, truth = case
    rows = truth["fraud"] != "refund spree"  # these repeat one step so often that the networks partly learn it
    scores = np.append(detector.outlier_scores_, -detector.score_samples(corpus[1500:]))
    for part in (rows & (truth.index < 1500), rows & (truth.index >= 1500)):
        assert roc_auc_score(truth["fraud"][part] != "", scores[part]) > 0.99


def test_fitted_rows_score_the_same_again(case):
    detector, corpus, _ = case
    rows = np.random.default_rng(0).permutation(1500)[:200]
    np.testing.assert_allclose(-detector.score_samples(corpus[rows]), detector.outlier_scores_[rows], atol=1e-3)
    np.testing.assert_allclose(detector.explain(corpus[rows])["score"], detector.outlier_scores_[rows], atol=1e-3)
    assert (detector.predict(corpus[:1500]) == -1).sum() == 15


def test_reasons_name_the_planted_cause(case):
    detector, corpus, truth = case
    table = detector.explain(corpus).assign(fraud=truth["fraud"]).set_index("fraud")
    assert set(table.loc["script", "kind"]) == {"timing"}
    assert set(map(tuple, table.loc["unpaid ticket", ["item", "kind"]].to_numpy())) == {("issue ticket", "item")}
    assert set(table.loc["unpaid ticket", "expected"]) <= {"pay", "add passenger", "add baggage"}
    assert table.loc["borrowed login", "item"].mode()[0] == "list users"
    assert (table.loc["borrowed login", "attribute"] == "user").mean() >= 0.5


def test_unseen_items_and_attribute_values_are_surprising(detector, tables):
    events, attributes = tables[0].query("id == 's00000'").copy(), tables[1].iloc[:1]

    def row(events, attributes):
        return se.Corpus.from_events(events, values=["price"], attributes=attributes)

    for change, name in (({"browser": "Lynx"}, "browser"), ({"age": 900}, "age")):
        explained = detector.explain(row(events, attributes.assign(**change))).iloc[0]
        assert (explained["outlier"], explained["attribute"], explained["observed"]) == (True, name, str(change[name]))
    dear = detector.explain(row(events.assign(price=np.where(events.index == 3, 1e9, 20)), attributes)).iloc[0]
    assert (dear["kind"], dear["position"], dear["observed"]) == ("value", 3, "1e+09")
    events.loc[2, "item"] = "drop tables"
    explained = detector.explain(row(events, attributes)).iloc[0]
    assert (explained["position"], explained["item"]) == (2, "drop tables")
    assert "event 3 is 'drop tables'" in explained["reason"]
    assert detector.event_surprise(row(events, attributes))["surprise"].argmax() == 2


def test_one_percent_of_fresh_rows_is_flagged_whatever_their_length():
    rng = np.random.default_rng(0)

    def walks(lengths):
        return [np.cumsum(rng.choice([1, 2, 5], n, p=[0.7, 0.25, 0.05])) % 12 for n in lengths]

    detector = se.OutlierDetector(SMALL).fit(walks(rng.geometric(1 / 12, 2000)))
    assert 0.004 < np.mean(detector.predict(walks(rng.geometric(1 / 12, 4000))) == -1) < 0.02
    for length in (1, 300):
        assert np.mean(detector.predict(walks([length] * 300)) == -1) < 0.07


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_copies_of_an_outlier_are_outliers_and_common_patterns_are_not(method, tmp_path):
    rows = [list("abcd")] * 150 + [list("abbcd")] * 100 + [list("efg")] * 50 + [list("dgbea")] * 8
    memorised = se.NAS(16, epochs=20).fit(rows)
    detector = se.OutlierDetector(memorised, method).fit(rows)
    assert detector.outlier_scores_[300:].min() > detector.outlier_scores_[:300].max() + 0.1
    detector.save(tmp_path / "model")
    np.testing.assert_allclose(-se.load(tmp_path / "model").score_samples(rows), detector.outlier_scores_, atol=1e-3)


def test_only_mismatch_sees_a_swapped_attribute():
    systems = ["mac", "win"] * 150
    rows = [[f"{name} setup", "go"] * (1 + n % 3) for n, name in enumerate(systems)]
    corpus = se.Corpus(rows, {"os": ["win", *systems[1:]], "noise": np.arange(300) % 7})
    detector = se.OutlierDetector(SMALL, "mismatch").fit(corpus)
    assert detector.outlier_scores_.argmax() == 0
    explained = detector.explain(corpus[:1]).iloc[0]
    assert (explained["kind"], explained["attribute"], explained["expected"]) == ("mismatch", "os", "win setup")
    with pytest.raises(se.InputError, match="no attributes"):
        se.OutlierDetector(method="mismatch").fit(rows)


def test_knn_distances_by_hand():
    points = np.float32([[0], [1], [3], [7], [20]])
    index = Neighbours(points, np.arange(5), np.array([False] * 4 + [True]))
    assert index.distances(points, np.arange(5), 2).tolist() == [3, 2, 3, 6, 0]
    assert index.distances(np.float32([[19], [2]]), np.array([9, 9]), 3).tolist() == [1, 2]


def test_the_approximate_index_agrees_with_exact_search(monkeypatch):
    monkeypatch.setattr(search, "EXACT_LIMIT", 1000)
    points = np.random.default_rng(0).normal(size=(5000, 6)).astype(np.float32)
    found = Neighbours(points, np.arange(5000), np.zeros(5000, bool)).distances(points, np.arange(5000), 5)
    exact = NearestNeighbors(n_neighbors=5).fit(points).kneighbors()[0][:, -1]
    assert np.isclose(found, exact, atol=1e-4).mean() > 0.95


@given(st.lists(st.floats(-50, 50), min_size=1), st.lists(st.floats(-100, 100), min_size=2))
def test_calibration_keeps_order(fitted, new):
    strengths = Calibration.fit(np.array(fitted)[:, None]).strengths(np.sort(new)[:, None])
    assert np.isfinite(strengths).all()
    assert (np.diff(strengths[:, 0]) >= -1e-9).all()


def test_calibration_recovers_an_exponential_tail_despite_outliers():
    signs = np.append(np.random.default_rng(0).exponential(3, 50_000), np.full(100, 1000))[:, None]
    np.testing.assert_allclose(Calibration.fit(signs).strengths(np.array([[3.0], [24]]))[:, 0], [1, 8], rtol=0.05)


def test_baselines_by_hand():
    corpus = se.Corpus([["a"], ["a"], ["b"]], {"os": ["x", "x", "y"], "age": [1, 2, 30]})
    usual, rare = np.log(3.3 / 1.1 * 2.3 / 1.1) / 2, np.log(3.3 / 0.1 * 1.3 / 0.1) / 2
    np.testing.assert_allclose(baselines.markov_surprise(corpus), [usual, usual, rare])
    scores = baselines.paper_scores(corpus, baselines.paper_embeddings(corpus, 4, 1), [1]).droplevel(1, axis=1)
    np.testing.assert_allclose(scores["LEN"], [1 / 3, 1 / 3, np.sqrt(2 + 1 / 9)])
    pd.testing.assert_series_equal(scores.loc[0, ["SEQ"]], scores.loc[1, ["SEQ"]] * 0, check_names=False)
    assert set(scores) == {"LEN", "MCC", "EML", "SEQ", "ATR", "CSA", "NAS"}


def test_the_attribute_that_does_not_fit_is_found_among_many():
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=3000)
    attributes = {
        f"a{at:02}": rng.choice(["x", "y"], 3000) if at % 2 else rng.integers(2, size=3000) for at in range(40)
    }
    attributes["a27"] = np.where(kinds ^ (np.arange(3000) < 8), "buyer", "seller")
    corpus = se.Corpus([["sell" if kind else "buy"] * 4 for kind in kinds], attributes)
    table = se.OutlierDetector(se.NAS(word2vec=False), "mismatch").fit(corpus).explain(corpus[:8])
    assert table["attribute"].tolist() == ["a27"] * 8


def test_no_reason_expects_the_item_that_came(detector, corpus):
    swapped = se.Corpus(corpus, corpus.attributes[::-1].reset_index(drop=True))
    table = copy.copy(detector).set_params(method="mismatch").explain(swapped)
    reasons = table.loc[(table["kind"] == "mismatch") & (table["item"] == table["expected"]), "reason"]
    assert len(reasons) > 0
    assert not reasons.str.contains("was expected").any()


def daily(active, seed=0):
    """The events of the first ids, and the attributes of all 600."""
    events, attributes, _ = se.make_ticketing(600, 0, seed)
    return se.Corpus.from_events(events[events["id"].isin(attributes["id"][:active])], attributes=attributes)


def test_ids_without_events_are_neither_learnt_from_nor_flagged():
    corpus = daily(150)
    with_absent, alone = (se.OutlierDetector(SMALL).fit(rows) for rows in (corpus, corpus[:150]))
    np.testing.assert_array_equal(with_absent.outlier_scores_[:150], alone.outlier_scores_)
    table = alone.explain(corpus)
    assert table["outlier"].tolist() == (alone.predict(corpus) == -1).tolist()
    assert (table["outlier"][:150].sum(), table["outlier"][150:].sum()) == (2, 0)
    assert set(table["kind"][150:]) == {"empty"}
    assert not alone.explain(corpus[150:])["outlier"].any()


@pytest.mark.parametrize("column", ["number", "noisy", "falling", "date", "month", "value"])
def test_a_column_that_moves_on_with_time_flags_no_later_rows(column):
    events, attributes, _ = se.make_ticketing(1500, 0)
    rows, rng = np.arange(1500), np.random.default_rng(0)
    cells = {
        "number": 10_000 + rows,
        "noisy": rows + rng.normal(0, 100, 1500),
        "falling": 1e6 - rows**1.5,
        "date": np.datetime64("2020-01-01") + rows,
        "month": [f"batch {row // 100}" for row in rows],
    }
    attributes = attributes if column == "value" else attributes.assign(order=cells[column])
    values = ["row"] * (column == "value")
    corpus = se.Corpus.from_events(events.assign(row=events.index), values=values, attributes=attributes)
    assert np.mean(se.OutlierDetector(SMALL).fit(corpus[:600]).predict(corpus[600:]) == -1) < 0.04


def test_ties_at_the_threshold_go_to_the_nearer_side():
    rng = np.random.default_rng(0)
    normal = [["a", *rng.choice(list("bc"), 6), "d"] for _ in range(200)]
    few = se.OutlierDetector(SMALL).fit_predict([list("dxxa")] * 3 + normal[3:])
    assert np.flatnonzero(few == -1).tolist() == [0, 1, 2]
    assert (se.OutlierDetector(SMALL).fit_predict([list("dxxa")] * 12 + normal[12:]) == 1).all()


def test_the_threshold_keeps_its_share_among_dense_scores():
    scores = np.random.default_rng(0).random(2_000_000)
    assert np.mean(scores > _threshold(scores, 0.01)) == pytest.approx(0.01, rel=0.02)


def test_no_reason_blames_an_attribute_that_is_always_the_same(tables):
    for others in ([], ["user"]):
        attributes = tables[1][["id", *others]].assign(country="FR", version=3)
        corpus = se.Corpus.from_events(tables[0], attributes=attributes)
        assert not se.OutlierDetector(SMALL).fit(corpus).explain(corpus)["attribute"].isin(["country", "version"]).any()


def test_the_papers_form_is_scored_on_what_it_reads(tables):
    timed, untimed = (se.Corpus.from_events(tables[0], time=time, attributes=tables[1]) for time in ("time", None))
    detector = se.OutlierDetector(se.NAS(8, False, 2, preset="paper")).fit(timed)
    np.testing.assert_allclose(-detector.score_samples(untimed), detector.outlier_scores_, atol=1e-5)
