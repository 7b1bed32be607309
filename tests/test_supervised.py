import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

import seqembed as se
from seqembed.data.features import Features
from seqembed.data.summaries import Summaries
from seqembed.estimators.supervised.targets import deal_folds, past_rows, per_sequence, validation_mask

QUICK = {"ensemble": False, "pretrain": False}


def signalled(signal, count=400):
    """A corpus in which the label shows in one kind of input alone."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=count)
    rows = [[*rng.choice(list("xyz"), 3), *("ab" if label and signal == "order" else "ba"), "x"] for label in y]
    times = np.cumsum(rng.uniform(1, 2, (count, 6)) * (1 + 9 * y[:, None] * (signal == "gap")), axis=1)
    prices = rng.normal(size=(count, 6)) + 4 * y[:, None] * (signal == "value")
    plans = np.where((y if signal == "attribute" else rng.integers(2, size=count)) == 1, "gold", "free")
    plans[::40] = "trial"  # or the column would be a copy of the label
    return se.Corpus(rows, {"plan": plans}, times=times, values={"price": prices}), y


@pytest.mark.parametrize("head", ["nas", "textcnn", "bilstm"])
@pytest.mark.parametrize("signal", ["order", "gap", "value", "attribute"])
def test_every_head_uses_every_input(head, signal):
    corpus, y = signalled(signal)
    model = se.SequenceClassifier(head=head, epochs=12, **QUICK).fit(corpus[:300], y[:300])
    assert model.score(corpus[300:], y[300:]) > 0.95


@pytest.mark.parametrize(
    "options",
    [
        {"head": "bilstm", "cell": "gru"},
        {"head": "bilstm", "preset": "blog"},
        {"head": "textcnn", "preset": "blog", "word2vec": False},
        {"head": "textcnn", "engine": "keras"},
        {"word2vec": False},
    ],
)
def test_options_train_and_save(options, sentences, roles, tmp_path):
    model = se.SequenceClassifier(epochs=12, **QUICK, **options).fit(sentences, roles)
    assert model.history_[-1]["val_auc"] > 0.95
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(se.load(tmp_path / "model").predict_proba(sentences), model.predict_proba(sentences))


def test_probabilities_are_calibrated_and_the_best_epoch_is_kept():
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=3000)
    rows, y = [[kind, *rng.integers(2, 30, 5)] for kind in kinds], rng.random(3000) < np.where(kinds, 0.8, 0.1)
    model = se.SequenceClassifier(pretrain=False).fit(rows[:2000], y[:2000])
    chances = model.predict_proba(rows[2000:])[:, 1]
    assert np.abs(chances - np.where(kinds[2000:], 0.8, 0.1)).mean() < 0.04
    apart = np.arange(2000) >= 1500
    one = se.SequenceClassifier(**QUICK).fit(rows[:2000], y[:2000], validation=apart)
    losses = [epoch["val_loss"] for epoch in one.history_]
    assert one.evaluate(rows[1500:2000], y[1500:2000]).loc["network", "loss"] == pytest.approx(min(losses), abs=1e-4)
    assert losses[-1] > min(losses) + 1e-3


def test_weights_move_the_probabilities():
    rows, y = [["a"]] * 200, np.arange(200) % 5 == 0
    for options, weights, expected in (
        ({}, None, 0.2),
        ({"class_weight": "balanced"}, None, 0.5),
        ({}, 1 + 15 * y, 0.8),
    ):
        model = se.SequenceClassifier(epochs=3, **QUICK, **options).fit(rows, y, sample_weight=weights)
        assert model.predict_proba([["a"]])[0, 1] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [-1, 7], list(pd.to_datetime(["2020", "2021"]))])
def test_labels_of_any_type_come_back_as_given(classes, tmp_path):
    rows, y = [["a"], ["b"]] * 30 + [["c"]] * 5, classes * 30 + [None] * 5
    se.SequenceClassifier(epochs=8, **QUICK).fit(rows, y).save(tmp_path / "model")
    model = se.load(tmp_path / "model")
    assert list(model.predict([["a"], ["b"]])) == classes
    assert "c" in model.features_.items.names  # unlabelled rows serve for pretraining


def test_the_regressor_learns_numbers_on_their_own_scale(regressor, corpus):
    assert is_regressor(regressor)
    assert regressor.score(corpus, corpus.lengths) > 0.9
    errors = regressor.predict(corpus) - corpus.lengths
    assert regressor.evaluate(corpus, corpus.lengths).loc["model", "rmse"] == pytest.approx(
        np.sqrt(np.mean(errors**2)), 1e-3
    )


def test_the_encoder_is_not_changed_and_survives_cross_validation(nas, corpus, roles):
    before = nas.transform(corpus)
    model = se.SequenceClassifier(nas, ensemble=False, epochs=4)
    assert is_classifier(model)
    np.testing.assert_array_equal(clone(model).encoder.transform(corpus), before)
    search = GridSearchCV(model, {"freeze": ["items", "encoder"]}, cv=2, n_jobs=2, error_score="raise").fit(
        corpus, roles
    )
    assert search.best_score_ > 0.9
    for freeze, kept in ((None, set()), ("items", {"items"}), ("encoder", {"items", "lstm_recurrent", "categories"})):
        weights = clone(model).set_params(freeze=freeze).fit(corpus, roles).networks_[0]
        assert {n for n in ("items", "lstm_recurrent", "categories") if (weights[n] == nas.weights_[n]).all()} == kept
    np.testing.assert_array_equal(nas.transform(corpus), before)


@pytest.mark.parametrize("signal", ["order", "gap", "attribute"])
def test_items_and_columns_that_the_encoder_lacks_still_count(plain_nas, signal):
    corpus, y = signalled(signal)
    assert (
        se.SequenceClassifier(plain_nas, ensemble=False).fit(corpus[:300], y[:300]).score(corpus[300:], y[300:]) > 0.95
    )


def test_the_label_column_is_no_feature():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(200), "Premium": rng.integers(2, size=200), "age": rng.normal(size=200)})
    corpus = se.Corpus([["a"]] * 200, table)
    model = se.SequenceClassifier(epochs=2, **QUICK).fit(corpus[:150], corpus.align(table, "premium")[:150])
    assert model.features_.attribute_names == ["age"]
    with pytest.raises(se.InputError, match="encoder was fitted on the label"):
        se.SequenceClassifier(se.NAS(8, epochs=1).fit(corpus)).fit(corpus, corpus.align(table, "premium"))


def test_later_events_change_nothing(tables):
    events = tables[0]
    orders = events.groupby("id").nth([3, 5])[["id", "time"]].assign(y=lambda table: np.arange(len(table)) % 3 == 0)
    later = events["time"] >= events["id"].map(orders.groupby("id")["time"].max())
    results = []
    for table in (
        events,
        events.assign(item=events["item"].mask(later, "leak"), price=events["price"].mask(later, 1e6)),
    ):
        past = se.Corpus.from_events(table, values=["price"]).before(orders, "time")
        model = se.SequenceClassifier(se.NAS(16, epochs=1), epochs=1).fit(past, past.align(orders, "y"))
        results.append(model.predict_proba(past))
    np.testing.assert_array_equal(*results)
    assert set(past.lengths[past_rows(past, np.ones(len(past), bool))]) == {
        3
    }  # pretraining sees nothing past any row's cutoff


def test_inner_folds_keep_an_id_together():
    """Each id's rows are alike and share a random label, which a fold could only know from the same id."""
    rng = np.random.default_rng(0)
    rows, y = np.repeat(rng.integers(40, size=(150, 5)), 4, axis=0), np.repeat(rng.integers(2, size=150), 4)
    together = se.SequenceClassifier(pretrain=False, epochs=3).fit(se.Corpus(rows, ids=np.arange(600) // 4), y)
    apart = se.SequenceClassifier(pretrain=False, epochs=3).fit(rows, y)
    assert together.held_out_["model"]["auc"] < 0.7 < 0.85 < apart.held_out_["model"]["auc"]


@given(st.lists(st.tuples(st.integers(0, 20), st.booleans()), min_size=2).filter(lambda rows: len(dict(rows)) > 1))
def test_folds_hold_out_every_row_once(rows):
    groups, labels = np.array(rows).T
    masks = deal_folds(pd.DataFrame({"group": groups, "y": labels}), np.random.default_rng(0))
    assert (np.sum(masks, axis=0) == 1).all()
    assert all(mask.any() and not set(groups[mask]) & set(groups[~mask]) for mask in masks)


def test_validation_rows_are_not_trained_on(corpus, roles):
    late = validation_mask(corpus, "2024-01-02 12:00")
    assert np.flatnonzero(late).tolist() == list(range(216, 300))  # a session starts every ten minutes
    split = se.SequenceClassifier(epochs=1, pretrain=False).fit(corpus, roles, validation="2024-01-02 12:00")
    pair = clone(split).fit(corpus[~late], roles[~late], validation=(corpus[late], roles[late]))
    np.testing.assert_array_equal(split.predict_proba(corpus), pair.predict_proba(corpus))
    expected = roc_auc_score(roles[late], split.predict_proba(corpus[late]), multi_class="ovr")
    assert split.held_out_["model"]["auc"] == pytest.approx(expected)


def test_a_series_is_joined_by_id_or_refused():
    def read(ids, index, **options):
        return per_sequence(
            se.Corpus([["x"]] * 3, ids=ids), pd.Series([10, 20, 30][: len(index)], index, **options), "y"
        ).tolist()

    assert read(list("abc"), list("cab")) == [20, 30, 10]
    assert read([7, 8, 9], [9, 7, 8]) == [20, 30, 10]
    assert np.isnan(read(list("abc"), list("ca"))).tolist() == [False, True, False]
    assert read(list("abc"), [5, 1, 3]) == read([1, 2, 3], range(3)) == read(None, [2, 0, 1]) == [10, 20, 30]
    for ids, index, message in (
        ([2, 0, 1], range(3), "ids or row numbers"),
        (list("abc"), list("xyz"), "none of"),
        (list("abc"), list("aab"), "share an id"),
    ):
        with pytest.raises(se.InputError, match=message):
            read(ids, index)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1] * 30, "only one class"),
        ([None] * 30, "no labelled rows"),
        ([0, 1], "30 sequences and 2 values"),
        (np.linspace(0, 1, 30), "SequenceRegressor"),
        (np.zeros((30, 2)), "one value per sequence"),
        (None, "one value per sequence"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(se.InputError, match=message):
        se.SequenceClassifier().fit([["a"]] * 30, y)


def test_four_labels_are_enough_to_run():
    rows = [["a"], ["b"], ["a", "a"], ["b", "b"]]
    assert np.isfinite(se.SequenceClassifier(epochs=2).fit(rows, [0, 1, 0, 1]).predict_proba(rows)).all()


def test_explain_finds_the_event_or_attribute_that_decides():
    rng = np.random.default_rng(0)
    rows, gold = rng.choice(list("xyz"), (600, 6)).tolist(), rng.random(600) < 0.25
    for row in rows[::3]:
        row[rng.integers(6)] = "upgrade"
    y = gold | np.array(["upgrade" in row for row in rows])
    attributes = pd.DataFrame({"plan": np.where(gold, "gold", "free"), "age": rng.normal(size=600)})
    model = se.SequenceClassifier(pretrain=False, epochs=8).fit(se.Corpus(rows, attributes), y)
    new = se.Corpus(
        [[*"xy", "upgrade", *"zxy"], list("xyzxyz"), [], ["x"] * 200],
        {"plan": ["free", "gold"] * 2, "age": [0] * 4},
    )
    table = model.explain(new, topn=2)
    first, second = table.groupby("row").head(1).iloc[:2].itertuples()
    assert (first.kind, first.position, first.name, second.name, second.value) == (
        "event",
        2,
        "upgrade",
        "plan",
        "gold",
    )
    assert min(first.effect, second.effect) > 1
    assert table["row"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_summaries_count_runs_inside_sequences_only():
    contents = se.Corpus([list("abab"), list("ba")] * 3).contents
    features = Features.fit(contents)
    data = features.encode(contents)
    a, b = 2, 3
    summaries = Summaries(
        [np.array([a]), np.array([a << 21 | b, b << 21]), np.array([b << 42 | b, b << 21 | a])], np.array([a])
    )
    assert summaries.matrix(features, data).toarray()[:2, -5:].tolist() == [[2, 2, 1, 0, 0], [1, 0, 0, 0, 1]]


def test_trees_stop_once_the_classes_are_apart():
    rows = np.arange(400) % 2
    model = se.SequenceClassifier(word2vec=False, pretrain=False, epochs=1).fit([[row] for row in rows], rows)
    assert max(trees.num_trees() for trees in model._ensemble.forest.boosters) < 1000
    assert model.held_out_["trees"]["loss"] < 0.02


@pytest.mark.parametrize("gross", [[1e6], [-1e6, 999_999, 999_999]])
def test_a_few_gross_targets_do_not_move_the_predictions(gross):
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=200)
    y = np.append(gross, (10 + 2 * kinds + rng.normal(0, 0.3, 200))[len(gross) :])
    model = se.SequenceRegressor(pretrain=False).fit([[kind] for kind in kinds], y)
    np.testing.assert_allclose(model.predict([[0], [1]]), [10, 12], atol=0.3)


@pytest.mark.parametrize(("loss", "expected"), [("squared", [21, 1000]), ("absolute", [1, 1000])])
def test_the_loss_chooses_the_mean_or_the_median_and_large_targets_with_a_cause_are_learnt(loss, expected):
    y = np.append(np.resize([1, 1, 1, 1, 101], 570), [1000] * 30)
    model = se.SequenceRegressor(pretrain=False, loss=loss).fit([["a"]] * 570 + [["b"]] * 30, y)
    small, large = model.predict([["a"], ["b"]])
    assert (small, large) == (pytest.approx(expected[0], abs=5), pytest.approx(expected[1], rel=0.15))


def test_one_network_learns_from_every_label():
    rows, y = [[f"item {at}"] for at in range(40)], np.arange(40) % 2
    assert se.SequenceClassifier(word2vec=False, epochs=60, **QUICK).fit(rows, y).score(rows, y) == 1


def test_many_classes_take_no_more_trees_than_eight(tmp_path):
    y = np.arange(900) % 30
    rows = [[f"item {label}", "x"] for label in y]
    se.SequenceClassifier(pretrain=False).fit(rows, y).save(tmp_path / "model")
    model = se.load(tmp_path / "model")
    assert (model.evaluate(rows, y)["accuracy"] > 0.99).all()
    assert {trees.num_model_per_iteration() for trees in model._ensemble.forest.boosters} == {8}


def test_explain_predicts_as_often_whatever_the_number_of_attributes(monkeypatch):
    from seqembed.networks import finetuning

    rng, calls, predict = np.random.default_rng(0), [], finetuning.predict
    corpus = se.Corpus([["a", "b"]] * 60, {f"a{at}": rng.normal(size=60) for at in range(40)})
    model = se.SequenceClassifier(epochs=1, **QUICK).fit(corpus, np.arange(60) % 2)
    monkeypatch.setattr(finetuning, "predict", lambda *inputs: calls.append(1) or predict(*inputs))
    assert len(model.explain(corpus[:1], topn=100)) == 42
    assert len(calls) <= 4


@pytest.mark.parametrize("missing", ["NULL", "NA", "n/a", "nan", "#N/A"])
@pytest.mark.parametrize("classes", [["True", "False"], ["churned", "stayed"]])
def test_a_word_for_no_label_is_no_class(missing, classes, tmp_path):
    corpus, y = se.Corpus([["a"]] * 3, ids=range(3)), [*classes, missing]
    pd.DataFrame({"id": range(3), "y": y}).to_csv(tmp_path / "y.csv", index=False)
    for source in (tmp_path / "y.csv", {"id": range(3), "y": y}):
        assert pd.isna(corpus.align(source, "y")).tolist() == [False, False, True]


def test_such_words_among_plain_labels_and_as_real_classes():
    model = se.SequenceClassifier(word2vec=False, epochs=1, **QUICK).fit([["a"]] * 9, [True, False, "NULL"] * 3)
    assert model.classes_.tolist() == [False, True]
    corpus = se.Corpus([["a"]] * 3, ids=range(3))
    for classes in (["EU", "APAC", "NA"], ["Mild", "Severe", "None"], ["1-2 days", "3 or more", "None"]):
        assert corpus.align({"id": range(3), "y": classes}, "y").tolist() == classes
