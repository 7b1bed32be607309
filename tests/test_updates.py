"""`partial_fit` learns what is new, and keeps what the model knew."""

import numpy as np
import pytest

import seqembed as se


def shopping(count, seed, first=0):
    """Each sequence walks on through 300 items, from a random one."""
    rng = np.random.default_rng(seed)
    rows = (rng.integers(300, size=(count, 1)) + rng.integers(1, 4, size=(count, 8)).cumsum(axis=1)) % 300
    times = rng.exponential(30, (count, 8)).cumsum(axis=1)
    return se.Corpus(rows.tolist(), {"shop": rng.choice(list("abc"), count)}, range(first, first + count), times=times)


def cycles(count):
    return [[f"i{(start + step) % 6}" for step in range(8)] for start in range(count)]


def test_small_updates_cost_other_data_nothing_and_move_no_vector():
    old, other = shopping(1500, 0), shopping(400, 1)
    model = se.NAS(32).fit(old)
    vectors, index = model.transform(old), se.SimilarityIndex(model, old)
    fresh = se.Corpus([[7, "launch", 9]] * 10, {"shop": ["d"] * 10}, range(5000, 5010), times=[[0, 20, 50]] * 10)
    for day in (shopping(20, 2), fresh, shopping(1, 3, first=9000)):
        before = model.score(other), model.score(day)
        model.partial_fit(day)
        assert model.score(other) > before[0] - 0.02
        assert model.score(day) > before[1]
    np.testing.assert_allclose(model.transform(old), vectors, atol=1e-5)
    np.testing.assert_array_equal(model.dv[list(old.ids)], vectors)  # an id that came again is there twice
    assert ("0#2" in model.dv, len(model.dv)) == (True, 1531)
    assert index.similar(old[[5]], 1)["id"].tolist() == [5]
    assert model.predict_next(se.Corpus([[7]], {"shop": ["d"]}, times=[[0]]), 1)[0][0][0] == "launch"


@pytest.mark.parametrize("choice", [None, False])
def test_a_saved_model_learns_new_items_and_categories(choice, tmp_path):
    first = se.Corpus(cycles(60), {"os": ["mac"] * 60, "plan": ["x", "y"] * 30})
    se.NAS(16, choice).fit(first).save(tmp_path / "model", dv=True)
    model, old = se.load(tmp_path / "model"), se.load(tmp_path / "model")
    model.partial_fit(se.Corpus([["i0", "new", "newer"]] * 60, {"os": ["bsd"] * 60, "plan": ["x"] * 60}))
    assert model.predict_next(se.Corpus([["i0", "new"]], {"os": ["bsd"], "plan": ["x"]}))[0][0][0] == "newer"
    assert len(model.dv) == 120
    assert model.score(first) > old.score(first) - 0.02
    np.testing.assert_allclose(model.transform(first), old.transform(first), atol=1e-5)
    if choice is None:
        assert model.wv.index_to_key[-2:] == ["new", "newer"]
        np.testing.assert_array_equal(model.wv["i1"], old.wv["i1"])


def test_events_that_contradict_the_old_ones_do_not_erase_them():
    model, backwards = se.NAS(16).fit(cycles(200)), [row[::-1] for row in cycles(200)]
    before = model.score(cycles(6)), model.score(backwards)
    model.partial_fit(backwards)
    assert model.score(cycles(6)) > before[0] - 0.02
    assert model.score(backwards) > before[1] + 0.1


def test_a_new_item_in_another_case_stays_apart_as_in_fit():
    model = se.NAS(8, epochs=1).fit([["aB3x", "go"]] * 10).partial_fit([["Ab3X", "go"]] * 10)
    assert sorted(model.wv.index_to_key) == ["Ab3X", "aB3x", "go"]
