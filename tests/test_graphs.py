"""Transition graphs, the substructure search and driving states, against answers worked out by hand."""

from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqembed as se
from seqembed.data import substructures


def edges(graphs, at):
    graph = graphs[at].tocoo()
    return {graphs.nodes[i] + graphs.nodes[j]: w for i, j, w in zip(graph.row, graph.col, graph.data, strict=True)}


@given(st.lists(st.text("abc", max_size=12), min_size=1, max_size=6).filter(any), st.integers(1, 5))
def test_frequencies_are_counts_of_pairs(rows, window):
    corpus = [list(row) for row in rows]
    whole, windows = se.transition_graphs(corpus), se.transition_graphs(corpus, window=window)
    for at, row in enumerate(rows):
        assert edges(whole, at) == Counter(a + b for a, b in pairwise(row))
    assert len(windows) == sum(-(-len(row) // window) for row in rows)
    for at, (row, part) in enumerate(zip(windows.rows, windows.parts, strict=True)):
        text = rows[row][max(0, part * window - 1) : (part + 1) * window]
        assert edges(windows, at) == Counter(a + b for a, b in pairwise(text))


def test_a_duration_is_how_long_the_source_lasted():
    corpus = se.Corpus([list("aabab"), list("bb")], times=[[0, 2, 10, 11, 15], [0, 0]])
    graphs = se.transition_graphs(corpus, "duration")
    assert edges(graphs, 0) == {"aa": 2, "ab": (10 + 4) / 2, "ba": 1}
    assert graphs[1].sum() == 0


def test_a_pause_longer_than_a_window_is_no_transition():
    graphs = se.transition_graphs(se.Corpus([list("abcde")], times=[[100, 130, 170, 500, 510]]), window="1min")
    assert graphs.parts.tolist() == [0, 1, 6]
    assert [edges(graphs, at) for at in range(3)] == [{"ab": 1}, {"bc": 1}, {"de": 1}]


def test_weekdays_follow_the_time_zone():
    corpus = se.Corpus([list("abc")], times=[["2024-01-01 10:00Z", "2024-01-01 11:00Z", "2024-01-01 20:00Z"]])
    assert edges(se.transition_graphs(corpus, views="weekday"), 0) == {"ab": 1, "bc": 1}
    graphs = se.transition_graphs(corpus, views="weekday", timezone="Asia/Tokyo")
    assert [edges(graphs, day) for day in range(7)] == [{"ab": 1}, {"bc": 1}, *[{}] * 5]
    with pytest.raises(se.InputError, match="timezone"):
        se.transition_graphs(corpus, views="weekday", timezone="Nowhere")
    with pytest.raises(se.InputError, match="with times"):
        se.transition_graphs(list(corpus), views="weekday")


def test_many_items_stay_sparse():
    graphs = se.transition_graphs(np.arange(200_000).reshape(-1, 4).tolist())
    assert graphs.matrix.nnz == 150_000
    assert edges(graphs, 49_999) == {f"{at}{at + 1}": 1 for at in range(199_996, 199_999)}


@given(st.sets(st.tuples(st.integers(0, 6), st.integers(0, 6)), max_size=14))
def test_the_search_finds_what_trying_every_cycle_finds(frequent):
    core = np.full((substructures.CORE,) * 2, 0.02)
    for cell in frequent:
        core[cell] = 0.1
    expected = {(i, j) for i, j in frequent if i == j}
    for cycle in (nodes for length in range(2, 6) for nodes in permutations(range(7), length)):
        if (steps := set(pairwise([*cycle, cycle[0]]))) <= frequent:
            expected |= steps
    assert set(zip(*np.nonzero(substructures.search(core[None])[0]), strict=True)) == expected


def track(legs, key="car", latitude=60.0):
    """Fixes ten seconds apart, from legs of (metres per second, compass heading). It crosses the date line."""
    speeds, headings = np.transpose([(0, 0), *legs])
    north = np.cumsum(10 * speeds * np.cos(np.radians(headings))) / 111_195
    east = np.cumsum(10 * speeds * np.sin(np.radians(headings))) / 111_195 / np.cos(np.radians(latitude))
    times = 1_700_000_000 + 10 * np.arange(len(north))
    return pd.DataFrame(
        {"id": key, "time": times, "latitude": latitude + north, "longitude": (east + 359.999) % 360 - 180}
    )


LEGS = [(10, 350), (10, 5), (15, 5), (15, 90), (8, 0), (0, 0), (0, 0), (9, 180), (14, 270)]
STATES = ["steady straight", "speeding up straight", "steady right", "slowing left", "slowing straight",
          "steady straight", "speeding up straight", "speeding up right"]  # fmt: skip


def test_driving_states():
    states = se.driving_states(track(LEGS))
    assert states["item"].tolist() == STATES
    np.testing.assert_allclose(states["speed"], [speed for speed, _ in LEGS[1:]], atol=0.01)


def test_repeats_blanks_and_spikes_change_no_state(caplog):
    points = track(LEGS)
    spike = points.iloc[[3]].assign(time=points["time"][3] + 4, latitude=10.0)
    blanks = points.iloc[[5, 6]].assign(time=lambda rows: rows["time"] + 1, latitude=[0, None], longitude=0)
    messy = pd.concat([points, points.iloc[2:5], spike, blanks, track([(5, 0)], "short")]).sample(
        frac=1, random_state=0
    )
    assert se.driving_states(messy)["item"].tolist() == STATES
    for note in ("2 point(s) that have no", "3 point(s) that repeat", "1 point(s) that jump", "1 of 2 track(s)"):
        assert note in caplog.text


@pytest.mark.parametrize(("column", "shift"), [("time", 3600), ("latitude", 1)])
def test_no_state_is_taken_across_a_gap_or_a_jump(column, shift):
    points = track([(10, 0)] * 9)
    points.loc[5:, column] += shift
    assert se.driving_states(points)["item"].tolist() == ["steady straight"] * 6


def test_swapped_coordinates_are_refused():
    with pytest.raises(se.InputError, match="swapped"):
        se.driving_states(track(LEGS), latitude="longitude", longitude="latitude")
