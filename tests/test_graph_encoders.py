"""The graph encoders. Each one's special part must find a pattern that its ablation cannot."""

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import seqembed as se
from seqembed.networks.engine import NumpyEngine
from seqembed.networks.graphs import collective as collective_network
from seqembed.networks.graphs import dynamic as dynamic_network

MONDAY, DAY = 1_704_067_200, 86_400
Y = np.arange(240) % 2


def accuracy(vectors, y=Y):
    return cross_val_score(make_pipeline(StandardScaler(), LogisticRegression()), vectors, y, cv=4).mean()


def walk(items, count, rng):
    return rng.choice(list(items), count).tolist()


def weekday_corpus():
    """Everyone does both things once. The classes differ in which is done on Monday, and which on Saturday."""
    rng, rows = np.random.default_rng(0), []
    for label in Y:
        days = [["home", *walk(items, 10, rng), "home"] for items in ("abc", "xyz")]
        rows.append(days[label] + days[1 - label])
    return se.Corpus(rows, times=[[MONDAY + day * DAY + 60 * at for day in (0, 5) for at in range(12)]] * len(Y))


def order_corpus():
    """Four windows of each kind, in two blocks or in turns."""
    rng = np.random.default_rng(0)
    orders = [[0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 0, 1, 0, 1]]
    return [[item for kind in orders[label] for item in [*walk(("abc", "xyz")[kind], 9, rng), "home"]] for label in Y]


def cycle_corpus(seed=0):
    """Most of a sequence is eight choices between two items. A little goes round a cycle, one way or the other."""
    rng, rows = np.random.default_rng(seed), []
    for label in Y:
        busy = [item for habit in range(8) for item in [f"{habit}{rng.choice(['a', 'b'])}"] * 25]
        rows.append([*busy, *["p", *("qr", "rq")[label]] * 7, "p"])
    return rows


def test_views_find_a_pattern_across_weekdays():
    corpus = weekday_corpus()
    assert accuracy(se.CollectiveEncoder(8).fit_transform(corpus)) > 0.95
    assert accuracy(se.CollectiveEncoder(8, views=None).fit_transform(corpus)) < 0.65


@pytest.mark.parametrize("days", [2, 7])
def test_the_same_session_on_another_weekday_is_nearer_than_other_sessions(sentences, days):
    def on(weekdays):
        times = [MONDAY + day * DAY + 20 * np.arange(len(row)) for row, day in zip(sentences, weekdays, strict=False)]
        return se.Corpus(sentences, times=times)

    encoder = se.CollectiveEncoder().fit(on(np.arange(len(sentences)) % days))
    tuesday, wednesday = (encoder.transform(on([day] * len(sentences))) for day in (1, 2))
    cosines = cosine_similarity(tuesday, wednesday)
    assert cosines.diagonal().min() > 0.7 > 0.5 > cosine_similarity(tuesday).mean()


def test_the_gru_finds_a_pattern_in_the_order_of_windows():
    corpus = order_corpus()
    assert accuracy(se.DynamicEncoder(16, window=10).fit_transform(corpus)) > 0.95
    assert accuracy(se.DynamicEncoder(16, window=10, gru=False).fit_transform(corpus)) < 0.65


@pytest.fixture(scope="module")
def cyclic():
    return se.StructuredEncoder(4, adversarial_weight=1).fit(cycle_corpus())


def test_the_discriminator_keeps_a_cycle_that_a_small_code_would_lose(cyclic):
    unseen = cycle_corpus(1)
    assert accuracy(cyclic.transform(unseen)) > 0.95
    for ablation in ("nodes", None):
        encoder = se.StructuredEncoder(4, ablation, adversarial_weight=1).fit(cycle_corpus())
        assert accuracy(encoder.transform(unseen)) < 0.7


def test_the_search_names_the_cycle_and_the_cnn_agrees_on_unseen_graphs(cyclic):
    found = cyclic.find_substructures(cycle_corpus(1)[:2]).query("kind == 'cycle'")
    edges = (found["source"] + found["target"]).groupby(found["id"]).agg(sorted)
    assert edges.to_dict() == {0: ["pq", "qr", "rp"], 1: ["pr", "qp", "rq"]}

    def wanderers(seed):
        rng = np.random.default_rng(seed)
        return [rng.choice(20, 80, p=rng.dirichlet(np.full(20, 0.4))).tolist() for _ in range(300)]

    agreement = se.StructuredEncoder(epochs=1).fit(wanderers(0)).detector_agreement(wanderers(1))
    assert agreement["nodes"] > 0.95
    assert agreement["cycles"] > 0.9


def test_the_gru_is_kerass():
    rng = np.random.default_rng(0)
    w = {name: rng.normal(0, 0.3, shape).astype("f4") for name, shape in dynamic_network.shapes(5, 4, True).items()}
    graphs = rng.random((9, 5), np.float32)
    hidden = np.tanh(graphs @ w["encoder0_kernel"] + w["encoder0_bias"])
    gru = keras.layers.GRU(4, return_sequences=True)
    gru.build((None, None, hidden.shape[1]))
    gru.set_weights([w["encoder1_kernel"], w["gru_recurrent"], np.stack([w["encoder1_bias"], np.zeros(12)])])
    expected = np.vstack([gru(part[None])[0] for part in (hidden[:2], hidden[2:])])
    np.testing.assert_allclose(dynamic_network.window_codes(w, graphs, np.array([0, 2, 2, 9])), expected, atol=1e-5)


def test_the_peer_term_is_a_mean_over_pairs_that_are_present():
    codes, present = np.array([[[0.0, 0], [3, 4], [0, 4], [9, 9]]]), np.array([[1.0, 1, 1, 0]])
    similarity = np.array([[1, 0.5, 0, 1], [0.5, 1, 1, 1], [0, 1, 1, 1], [1, 1, 1, 1]])
    found = dynamic_network.peer_term(NumpyEngine(), codes, present, similarity)
    assert found == pytest.approx((0.5 * 25 + 0 * 16 + 1 * 9) / (25 + 16 + 9), rel=1e-4)


def test_peers_are_pulled_together():
    rng = np.random.default_rng(0)
    values = {"speed": [[label] * 80 for label in Y]}  # only the statistics tell who is whose peer
    corpus = se.Corpus([walk(("abc", "abcc")[label], 80, rng) for label in Y], values=values)

    def share_between_classes(weight):
        vectors = se.DynamicEncoder(8, peer_weight=weight).fit_transform(corpus)
        return np.var([vectors[label == Y].mean(axis=0) for label in (0, 1)], axis=0).sum() / vectors.var(axis=0).sum()

    assert share_between_classes(1) > share_between_classes(0) + 0.1


def test_edges_weigh_more_than_their_absence():
    w = {name: np.zeros(shape) for name, shape in collective_network.shapes(2, 3, 4, 0).items()}
    w["out0_1_bias"][:] = w["out1_1_bias"][:] = 1  # every cell is rebuilt as 1
    views = [np.array([[3.0, 0, 0]]), np.array([[0.0, 0, 1]])]
    assert collective_network.loss(NumpyEngine(), w, views, 5) == 5 * 2**2 + 4


def test_a_region_is_the_sum_of_its_sequences_graphs():
    encoder = se.CollectiveEncoder(8, epochs=1).fit([["a", "b"], ["b", "a"], ["c"]], groups=["x", "x", "y"])
    regions = encoder.region_vectors([["c"], ["a", "b"], ["b", "c", "a"]], ["y", "x", "x"])
    assert regions.index.tolist() == ["y", "x"]
    np.testing.assert_allclose(regions.loc["y"], encoder.infer_vector(["c"]), atol=1e-6)
    same_edges = encoder.region_vectors([["b", "c"], ["c", "a", "b"]], ["x", "x"])
    assert not np.allclose(regions.loc["x"], same_edges.loc["x"])  # the visits differ
    same_graph = encoder.region_vectors([["b", "c", "a"], ["a", "b"]], ["x", "x"])
    np.testing.assert_allclose(regions.loc["x"], same_graph.loc["x"], atol=1e-6)


def test_a_sequence_is_the_mean_of_its_windows():
    corpus = se.Corpus([list("abcabd"), [], list("dc")], ids=["x", "y", "z"], times=[[0, 1, 2, 60, 61, 62], [], [5, 6]])
    encoder = se.DynamicEncoder(8, pd.Timedelta(seconds=30), epochs=1).fit(corpus)
    windows = encoder.window_vectors(corpus)
    assert [(key, at, start.timestamp()) for key, at, start in windows.index] == [
        ("x", 0, 0),
        ("x", 2, 60),
        ("z", 0, 5),
    ]
    np.testing.assert_allclose(encoder.transform(corpus)[[0, 2]], windows.groupby("id").mean(), atol=1e-6)


def test_rare_items_share_nodes_with_their_kind():
    rng = np.random.default_rng(0)
    corpus = [[f"{label}-{item}" for item in rng.integers(400, size=40)] for label in Y]
    encoder = se.StructuredEncoder(8, None, max_nodes=16).fit(corpus)
    assert len(encoder.nodes_) <= 17
    assert accuracy(encoder.transform(corpus)) > 0.95


@pytest.mark.parametrize("kind", [se.CollectiveEncoder, se.DynamicEncoder, se.StructuredEncoder])
def test_one_event_is_enough_to_fit(kind):
    settings = {"substructures": None} if kind is se.StructuredEncoder else {}
    first, second = (kind(epochs=2, **settings).fit_transform(se.Corpus([["a"], []], times=[[0], []])) for _ in "12")
    assert np.isfinite(first).all()
    assert not np.allclose(first[0], first[1])
    np.testing.assert_array_equal(first, second)


def test_a_copy_on_another_weekday_is_no_copy_to_the_detector():
    rng = np.random.default_rng(0)
    times = [[MONDAY + day * DAY + 60 * at for at in range(3)] for day in [0] * 199 + [5]]
    corpus = se.Corpus([walk("ab", 3, rng) for _ in range(150)] + [list("aba")] * 50, times=times)
    detector = se.OutlierDetector(se.CollectiveEncoder(8, epochs=2)).fit(corpus)
    assert detector.outlier_scores_[198] == 0 < detector.outlier_scores_[199]
    table = detector.explain(corpus)
    np.testing.assert_allclose(table["score"], detector.outlier_scores_, atol=1e-5)
    assert table["reason"].str.contains("rarest item").all()
