import itertools
import os
import pickle
import subprocess
import sys

import keras
import numpy as np
import pandas as pd
import pytest
from gensim.corpora import MmCorpus
from gensim.matutils import corpus2dense
from gensim.models import FastText, KeyedVectors, LsiModel, Word2Vec
from gensim.models.callbacks import CallbackAny2Vec
from gensim.similarities import MatrixSimilarity
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import seqembed as se
from seqembed.estimators import word2vec


def run_python(code, **environment):
    result = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def cycles(count, size=6, length=8):
    return [[f"i{(start + step) % size}" for step in range(length)] for start in range(count)]


def test_200_sequences_get_enough_steps():
    model = se.NAS().fit(cycles(200))
    [(item, chance), _], _ = model.predict_next([["i1", "i2"], []], topn=2)
    assert item == "i3"
    assert chance > 0.95
    assert -model.score(cycles(6)) == pytest.approx(np.log(6) / 9, abs=0.05)  # only the first item is uncertain
    assert len(model.history_) < 60


def test_sampled_softmax_learns_a_large_vocabulary():
    rows = cycles(3000, size=700, length=4)
    model = se.NAS(32, negatives=128).fit(rows)
    guesses = model.predict_next([row[:2] for row in rows[:700]], topn=1)
    assert np.mean([guess[0][0] == row[2] for guess, row in zip(guesses, rows, strict=False)]) > 0.85


def test_attributes_condition_the_first_item():
    systems = ["mac", "win"] * 100
    model = se.NAS(16).fit(se.Corpus([[f"{name} setup", "go"] for name in systems], {"os": systems}))
    guesses = model.predict_next(se.Corpus([[], []], {"os": ["win", "mac"]}), topn=1)
    assert [guess[0][0] for guess in guesses] == ["win setup", "mac setup"]


@pytest.mark.parametrize(
    "options",
    [{}, {"word2vec": False, "pooling": "mean"}, {"preset": "paper", "word2vec": False}, {"attribute_layers": 2}],
)
def test_keras_model_gives_the_kernels_vectors(corpus, options, tmp_path):
    model = se.NAS(15, **{"epochs": 1, **options}).fit(corpus)
    model.keras_model_.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(reloaded(model.keras_inputs(corpus)), model.transform(corpus), atol=2e-5)
    layers = {type(layer).__module__.split(".")[0] for layer in reloaded.layers}
    assert layers == {"keras"}


@pytest.mark.parametrize("options", [{}, {"preset": "paper"}])
def test_both_engines_train_alike(corpus, options):
    fused, stock = (se.NAS(16, epochs=1, engine=name, **options).fit(corpus[:60]) for name in ("fused", "keras"))
    np.testing.assert_allclose(fused.transform(corpus), stock.transform(corpus), atol=2e-3)


def test_one_seed_gives_one_result_in_two_processes():
    code = "import seqembed as se; e, a, _ = se.make_ticketing(200)\n"
    code += "print(se.NAS().fit_transform(se.Corpus.from_events(e, attributes=a)).tobytes().hex())"
    assert run_python(code, PYTHONHASHSEED="1") == run_python(code, PYTHONHASHSEED="2")


def test_importing_loading_and_embedding_need_no_tensorflow(plain_nas, tmp_path):
    plain_nas.save(tmp_path / "model")
    code = "import sys, seqembed as se; print('numpy' in sys.modules)\n"
    code += f"se.load({str(tmp_path / 'model')!r}).transform([['a']]); print('keras' in sys.modules)"
    assert run_python(code).split() == ["False", "False"]


def test_an_iterator_gives_the_same_model_as_a_list(sentences, plain_nas):
    model = se.NAS(16, epochs=6).fit(iter(sentences))
    np.testing.assert_array_equal(model.transform(sentences), plain_nas.transform(sentences))
    assert not np.allclose(model.set_params(seed=1).fit_transform(sentences), plain_nas.transform(sentences))


def test_infer_vector_is_a_row_of_transform(nas, corpus, tables):
    events = tables[0].query("id == 's00003'")
    inputs = events["item"], tables[1].iloc[3].to_dict(), events["time"], {"price": events["price"]}
    np.testing.assert_array_equal(nas.infer_vector(*inputs), nas.infer_vector(*inputs))
    np.testing.assert_allclose(nas.infer_vector(*inputs), nas.transform(corpus)[3], atol=1e-6)
    np.testing.assert_array_equal(nas.dv["s00003"], nas.transform(corpus)[3])
    for missing, word in enumerate(["attributes", "times", "values"], 1):
        with pytest.raises(se.InputError, match=f"fitted with {word}"):
            nas.infer_vector(*inputs[:missing], None, *inputs[missing + 1 :])
    with pytest.raises(se.InputError, match="Did you mean 'browser'"):
        nas.infer_vector(inputs[0], {"browsr": "Edge"}, *inputs[2:])


def test_copies_are_computed_once_with_the_same_result(plain_nas, sentences):
    np.testing.assert_array_equal(
        plain_nas.transform(sentences[:3] * 200), np.tile(plain_nas.transform(sentences[:3]), (200, 1))
    )


@pytest.mark.parametrize("rows", [[["a", "b"]], [["a"]], [[f"i{n}"] for n in range(60)], [[], ["a"]]])
def test_tiny_and_all_rare_corpora_train(rows):
    model = se.NAS(8).fit(rows)
    assert set(model.wv.index_to_key) == {item for row in rows for item in row}
    assert np.isfinite(model.transform(rows)).all()


def test_an_item_after_ten_thousand_others_counts():
    row = ["a"] * 10_000 + ["b"]
    model = se.NAS(8, epochs=2).fit([row])
    assert np.abs(model.infer_vector(row) - model.infer_vector(row[:-1])).max() > 1e-3
    data = model._encode([row])
    pieces = word2vec._sentences(model.features_.items, data, np.array([0]), np.random.default_rng(0))
    assert max(map(len, pieces)) < 10_000
    assert ["a", "b"] in [piece[-2:] for piece in pieces]


def test_integer_items_are_names():
    model = se.NAS(8).fit([[100, 200], [200, 100]] * 20)
    hundred, text, real, zero, unseen = model.transform([[100], ["100"], [100.0], [0], ["never"]])
    assert (hundred == text).all() & (hundred == real).all() & (zero == unseen).all()
    assert not np.allclose(zero, hundred)
    assert model.score([[100, 0]]) < model.score([[100, 200]]) - 1


def test_empty_and_short_sequences_depend_on_attributes():
    model = se.NAS(8).fit(se.Corpus([["a"], ["a", "b"]], {"os": ["mac", "win"]}))
    vectors = model.transform(se.Corpus([[], [], ["a"], ["a"], []], {"os": ["mac", "win", "mac", "win", "new"]}))
    assert np.isfinite(vectors).all()
    assert min(np.abs(vectors[0] - vectors[1]).max(), np.abs(vectors[2] - vectors[3]).max()) > 1e-3


def test_a_signal_only_in_attributes_survives_cross_validation_beside_odd_columns():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=240)
    attributes = {
        "plan": np.where(y, "gold", np.resize(["free", "trial"], 240)),
        "constant": np.ones(240),
        "missing": [None] * 240,
        "unique": [f"u{n}" for n in range(240)],
        "huge": np.append(rng.normal(size=239), 1e300),
    }
    corpus = se.Corpus(rng.integers(8, size=(240, 6)), attributes)
    assert cross_val_score(make_pipeline(se.NAS(), LogisticRegression()), corpus, y, cv=3).min() > 0.95


def test_a_hundred_thousand_categories():
    corpus = se.Corpus([["a"]] * 100_000, {"user": [f"u{n}" for n in range(100_000)]})
    model = se.NAS(16, False, epochs=1, batch_size=256).fit(corpus)
    assert len(np.unique(model.transform(corpus[:100]), axis=0)) == 100


def test_grid_search_in_two_processes_and_pandas_output(corpus, tables):
    pipeline = make_pipeline(se.NAS(epochs=2), LogisticRegression()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"nas__vector_size": [8, 16]}, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(corpus, corpus.align(tables[2], "role")).best_score_ > 0.9
    frame = search.best_estimator_[0].transform(corpus)
    assert isinstance(frame, pd.DataFrame)
    assert list(frame.columns[:2]) == ["nas0", "nas1"]


def test_streams_are_lazy(plain_nas, sentences):
    first = next(iter(plain_nas[itertools.cycle(sentences)]))
    np.testing.assert_array_equal(first, plain_nas[sentences[0]])
    stream = plain_nas[se.Corpus(sentences)]
    np.testing.assert_array_equal([list(stream), list(stream)], [plain_nas.transform(sentences)] * 2)


@pytest.mark.parametrize("frozen", [False, True])
def test_supplied_vectors_start_the_input_layer(sentences, frozen, caplog):
    theirs = Word2Vec([[item for item in row if item != "pay"] for row in sentences], vector_size=10, min_count=1)
    before = theirs.wv["search"].copy()
    model = se.NAS(8, theirs, epochs=1, freeze_items=frozen).fit(sentences)
    np.testing.assert_array_equal([model.wv["search"], theirs.wv["search"]], [before, before])
    layer = model.keras_model_.get_layer("item_vectors").get_weights()[0]
    assert np.array_equal(layer[2:], model.wv.vectors) == frozen
    assert np.corrcoef(layer[2:].ravel(), model.wv.vectors.ravel())[0, 1] > 0.8
    assert "1 item(s), such as 'pay', lack a supplied vector" in caplog.text


def test_word2vec_groups_items_and_takes_options():
    rng = np.random.default_rng(0)
    rows = [[f"{'ab'[n % 2]}{item}" for item in rng.integers(5, size=10)] for n in range(100)]
    wv = se.NAS(8, {"vector_size": 12, "sg": 1}, epochs=1).fit(rows).wv
    assert wv.vector_size == 12
    assert {item[0] for item, _ in wv.most_similar("a0", topn=4)} == {"a"}


@pytest.mark.parametrize("binary", [False, True])
def test_items_with_spaces_survive_the_word2vec_format(tmp_path, binary):
    items = ["pick seats", "pick%20seats", "pick_seats", "100%", "登录\n"]
    model = se.NAS(8, epochs=1).fit([items])
    model.wv.save_word2vec_format(tmp_path / "items", binary=binary)
    ours, gensims = (
        kind.load_word2vec_format(tmp_path / "items", binary=binary) for kind in (se.Vectors, KeyedVectors)
    )
    np.testing.assert_array_equal(ours[items], model.wv[items])
    np.testing.assert_array_equal(gensims["pick%20seats"], model.wv["pick seats"])


def test_callbacks_of_both_kinds(sentences):
    seen, logs = [], []

    class Watcher(CallbackAny2Vec):
        def on_epoch_end(self, model):
            seen.append(model.score(sentences))

    on_keras = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, figures: logs.append(figures["loss"]))
    se.NAS(16, epochs=3).fit(sentences, callbacks=[Watcher(), on_keras])
    assert len(seen) == len(logs) == 3
    assert seen == sorted(set(seen))
    assert logs == sorted(set(logs), reverse=True)


@pytest.mark.parametrize(
    "options",
    [{"vector_size": 0}, {"epochs": "many"}, {"word2vec": "path"}, {"word2vec": {"size": 3}}, {"pooling": "max"}],
)
def test_bad_options_are_named(options):
    with pytest.raises(se.InputError, match=next(iter(options))):
        se.NAS(**options).fit([["a", "b"]])


def test_divergence_stops_with_its_cause(sentences):
    with pytest.raises(FloatingPointError, match="learning_rate"):
        se.NAS(8, learning_rate=1e38, epochs=3).fit(sentences)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(se.CollectiveEncoder(8, None, 2), LogisticRegression()),
        make_pipeline(se.DynamicEncoder(8, epochs=9), LogisticRegression()),
        make_pipeline(se.StructuredEncoder(8, None, 9), LogisticRegression()),
        se.SequenceClassifier(head="textcnn", word2vec=False, ensemble=False, epochs=9),
    ],
)
def test_the_other_estimators_in_a_grid_search_in_two_processes(model, corpus, roles):
    [seed] = [name for name in model.get_params() if name.endswith("seed")]
    search = GridSearchCV(model, {seed: [1]}, cv=2, n_jobs=2, refit=False, error_score="raise").fit(corpus, roles)
    assert search.best_score_ > 0.75  # the commonest role has 0.6


def test_the_unknown_item_takes_no_more_than_its_share_of_a_sampled_softmax():
    rng = np.random.default_rng(0)
    items = np.where(rng.random(24_000) < 0.2, np.arange(24_000) + 5, rng.integers(5, size=24_000))
    model = se.NAS(16, "random", 8, negatives=32).fit(items.reshape(-1, 12).tolist())
    surprise = model.event_surprise([rng.integers(5, size=11).tolist() for _ in range(20)]).query("position < 11")
    assert surprise["surprise"].mean() == pytest.approx(-np.log(0.8 / 5), abs=0.3)


def test_dv_is_of_the_fit_whenever_it_is_first_used(sentences):
    model = se.NAS(8, False, 1).fit(sentences)
    expected = model.transform(sentences)
    model.set_params(pooling="cell")
    pickled = pickle.dumps(model)
    assert b"Encoded" not in pickled  # the sequences themselves stay out
    np.testing.assert_array_equal(pickle.loads(pickled).dv.vectors, expected)
    model = se.NAS(8, False, 1).fit(sentences).partial_fit(sentences[:20])
    np.testing.assert_array_equal(model.dv.vectors[: len(sentences)], expected)


@pytest.mark.parametrize("estimator", ["nas", "classifier"])
def test_one_telling_attribute_counts_among_two_hundred(estimator):
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=2500)
    attributes = {f"noise{at}": rng.normal(size=2500) for at in range(199)} | {"telling": kinds + rng.random(2500)}
    if estimator == "nas":
        corpus = se.Corpus([["sell" if kind else "buy"] * 4 for kind in kinds], attributes)
        model = se.NAS(word2vec=False).fit(corpus[:2000])
        right = [row[0][0] == "sell" for row in model.predict_next(se.Corpus([[]] * 2500, attributes)[2000:], 1)]
    else:
        corpus = se.Corpus([["same"]] * 2500, attributes)
        model = se.SequenceClassifier(word2vec=False, ensemble=False, pretrain=False).fit(corpus[:2000], kinds[:2000])
        right = model.predict(corpus[2000:])
    assert np.mean(right == kinds[2000:]) > 0.85


def test_a_number_is_a_key_and_never_a_position():
    rows = [[5, 70], [70, 5, 5], [1, 70]]
    for ids in (["7", "2", "0"], [7, 2, 0]):
        model = se.NAS(8, epochs=1).fit(corpus := se.Corpus(rows, ids=ids))
        np.testing.assert_array_equal([model.dv[2], model.dv["2"]], [model.transform(corpus)[1]] * 2)
        np.testing.assert_array_equal(model.wv[1], model.wv["1"])
        assert (1 in model.dv, len(model.wv.most_similar(5))) == (False, 2)
        for vectors, key in ((model.dv, 1), (model.wv, 0), (model.wv, np.int64(2))):
            with pytest.raises(KeyError):
                vectors[key]


def test_gensims_tools_work_on_the_stream(plain_nas, sentences, tmp_path):
    stream, vectors = plain_nas[sentences[:30]], plain_nas.transform(sentences[:30])
    index = MatrixSimilarity(stream)
    np.testing.assert_allclose(index[stream], cosine_similarity(vectors), atol=1e-5)
    np.testing.assert_allclose(index[plain_nas[sentences[3]]], cosine_similarity(vectors)[3], atol=1e-5)
    MmCorpus.serialize(str(tmp_path / "vectors.mm"), stream)
    for rows in (stream, MmCorpus(str(tmp_path / "vectors.mm"))):
        np.testing.assert_allclose(corpus2dense(rows, 16).T, vectors, atol=1e-6)
    largest = LsiModel(stream, num_topics=2).projection.s
    np.testing.assert_allclose(largest, np.linalg.svd(vectors, compute_uv=False)[:2], rtol=1e-3)
    np.testing.assert_array_equal(np.asarray(next(iter(stream))), vectors[0])


def test_words_that_supplied_vectors_know_are_known_later(tmp_path):
    given = KeyedVectors(4)
    given.add_vectors(["a", "b", "like a", "like b"], np.tile(np.eye(4)[:2], (2, 1)))
    rows, y = [["a", "a"], ["b", "b"]] * 30, [0, 1] * 30
    se.NAS(8, given, freeze_items=True).fit(rows).save(tmp_path / "model")
    model = se.load(tmp_path / "model")
    np.testing.assert_allclose(model.transform([["like a"], ["like b"]]), model.transform([["a"], ["b"]]), atol=1e-6)
    assert model.score(rows) == pytest.approx(-np.log(2) / 3, abs=0.05)
    for head in ("nas", "textcnn"):
        classifier = se.SequenceClassifier(head=head, word2vec=given, ensemble=False).fit(rows, y)
        assert classifier.predict([["like a"] * 2, ["like b"] * 2]).tolist() == [0, 1]


def test_fasttext_makes_up_the_items_that_it_lacks():
    theirs = FastText([["search", "login"]] * 5, vector_size=6, min_count=1, bucket=500)
    model = se.NAS(8, theirs, epochs=1).fit([["searching", "login"]]).partial_fit([["logins"]])
    for item in ("searching", "logins"):
        np.testing.assert_array_equal(model.wv[item], theirs.wv[item])


def test_min_count_makes_rare_items_unknown():
    model = se.NAS(8, {"min_count": 5}, 1).fit([["a", "b"]] * 10 + [["a", "rare"]] * 4)
    assert model.wv.index_to_key == ["a", "b"]
    np.testing.assert_array_equal(*model.transform([["rare"], ["never seen"]]))
    with pytest.raises(se.InputError, match="max_vocab_size"):
        se.NAS(8, {"max_vocab_size": 5}).fit([["a"]])


def test_score_is_the_mean_surprise_with_unseen_items_too():
    model = se.NAS(8, epochs=1).fit([["a", f"once {at}"] for at in range(30)])
    rows = [["a", "new"], ["newer"], []]
    assert -model.score(rows) == pytest.approx(model.event_surprise(rows)["surprise"].mean(), abs=1e-5)


def test_changing_the_keras_model_changes_no_later_one(plain_nas, sentences):
    for variable in plain_nas.keras_model_.trainable_variables:
        variable.assign(variable * 0)
    found = plain_nas.keras_model_(plain_nas.keras_inputs(sentences))
    np.testing.assert_allclose(found, plain_nas.transform(sentences), atol=2e-5)


def test_python_warns_when_most_values_are_new(plain_nas, sentences, caplog):
    plain_nas.transform([*sentences, ["one stranger"]])
    assert not caplog.text
    plain_nas.transform([["x", "y", "login"]] * 500)
    assert "item values, such as 'x', are new to the model" in caplog.text
