import logging
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from gensim.models.doc2vec import TaggedDocument
from gensim.models.word2vec import LineSentence
from hypothesis import given
from hypothesis import strategies as st

import seqembed as se

EVENTS = pd.DataFrame(
    {"id": ["b", "a", "b", "a", "b"], "item": ["x", "y", "z", "x", "y"], "time": [30, 5, 10, 4000, 30], "n": range(5)}
)


def times_of(corpus):
    return (corpus.contents.times / 1e6).tolist()


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from("abc"), st.integers(0, 4)), min_size=1))
def test_events_group_as_a_stable_sort_would(rows):
    corpus = se.Corpus.from_events(pd.DataFrame(rows, columns=["id", "item", "time"]))
    ids = list(dict.fromkeys(row[0] for row in rows))
    assert corpus.ids.tolist() == ids
    assert list(corpus) == [[row[1] for row in sorted(rows, key=lambda row: row[2]) if row[0] == key] for key in ids]


@given(st.lists(st.lists(st.text(), max_size=4), min_size=1), st.data())
def test_indexing_matches_lists(rows, data):
    corpus = se.Corpus(rows)
    picks = data.draw(st.lists(st.integers(-len(rows), len(rows) - 1)))
    assert list(corpus[picks]) == list(corpus[np.array(picks, int), ...]) == [rows[at] for at in picks]
    assert list(corpus[::-2]) == rows[::-2]
    assert list(corpus[corpus.lengths > 1]) == [row for row in rows if len(row) > 1]
    assert corpus[-1] == rows[-1]


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy().with_columns(pl.col("item").cast(pl.Categorical)),
        pa.Table.from_pandas,
        lambda frame: frame.astype({"item": "category", "id": object}),
        lambda frame: frame.set_index("id"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("list"),
    ],
)
def test_every_table_type_reads_alike(convert):
    corpus = se.Corpus.from_events(convert(EVENTS), values=["n"])
    assert list(corpus) == [["z", "x", "y"], ["y", "x"]]
    assert corpus.contents.values["n"].tolist() == [2, 0, 4, 1, 3]


def test_time_none_keeps_row_order():
    assert list(se.Corpus.from_events(EVENTS, time=None)) == [["x", "z", "y"], ["y", "x"]]


def test_gensim_corpora(tmp_path):
    tagged = se.Corpus([TaggedDocument(["a"], ["one"]), TaggedDocument(["b", 7], ["two"])])
    assert (tagged.ids.tolist(), list(tagged)) == (["one", "two"], [["a"], ["b", "7"]])
    assert list(se.Corpus(map(str.split, ["a b", "", "c"]))) == [["a", "b"], [], ["c"]]
    (tmp_path / "lines").write_text("a " * 10_000 + "b\n\nc\n")
    assert se.Corpus(LineSentence(tmp_path / "lines")).lengths.tolist() == [10_001, 1]
    with pytest.raises(se.InputError, match="2 sequences and 3 rows"):
        se.Corpus(LineSentence(tmp_path / "lines"), {"os": ["mac", "win", "mac"]})


@pytest.mark.parametrize(
    "wrong", [["login search"], [{"a": 1}], "abc", [[["a"]]], [[None]], [1, 2], EVENTS, [{"a"}], 3]
)
def test_wrong_forms_show_the_right_one(wrong):
    with pytest.raises(se.InputError, match=r"\[\['login', 'search'\]"):
        se.Corpus(wrong)


def test_attributes_join_by_id_and_eventless_ids_follow(caplog):
    corpus = se.Corpus.from_events(EVENTS, attributes=pd.DataFrame({"id": ["c", "a"], "age": [3, 1], "label": [0, 1]}))
    assert corpus.ids.tolist() == ["b", "a", "c"]
    assert corpus[2] == []
    assert list(corpus.attributes) == ["age"]
    np.testing.assert_array_equal(corpus.attributes["age"], [np.nan, 1, 3])
    assert "1 id(s), such as 'b', have no attribute row" in caplog.text


def test_lists_take_attributes_by_position_or_by_id():
    table = pd.DataFrame({"id": ["q", "p"], "os": ["mac", "win"]})
    assert se.Corpus([["a"], ["b"]], table, ids=["p", "q"]).attributes["os"].tolist() == ["win", "mac"]
    assert se.Corpus([["a"], ["b"]], table).ids.tolist() == ["q", "p"]
    assert se.Corpus([["a"], ["b"]], [{"os": "mac"}, {"age": 3}]).attributes["age"].tolist()[1] == 3


def test_attribute_kinds():
    columns = {
        "zip": [1, 2],
        "code": ["007", "7"],
        "n": ["1.5", "NA"],
        "day": ["2020-01-31", None],
        "ok": [True, False],
    }
    corpus = se.Corpus([["a"], ["b"]], columns, categorical=["zip"])
    kinds = {name: column.kind for name, column in corpus.contents.attributes.items()}
    assert kinds == {"zip": "category", "code": "category", "n": "number", "day": "date", "ok": "category"}
    with pytest.raises(se.InputError, match="holds numbers and also 'tbd'"):
        se.Corpus([["a"]] * 41, {"age": [*map(str, range(40)), "tbd"]})


def test_repeated_attribute_rows_must_agree():
    assert len(se.Corpus.from_events(EVENTS, attributes={"id": ["a", "b", "a"], "os": [None, "x", None]})) == 2
    with pytest.raises(se.InputError, match="share an id and differ, such as for 'a'"):
        se.Corpus.from_events(EVENTS, attributes={"id": ["a", "a"], "os": ["mac", "win"]})
    with pytest.raises(se.InputError, match="none of the sequences' ids"):
        se.Corpus.from_events(EVENTS, attributes={"id": ["A"], "os": ["mac"]})


@pytest.mark.parametrize("gap", [1800, "30min", "1800", pd.Timedelta(minutes=30), np.timedelta64(30, "m")])
def test_sessions(gap):
    corpus = se.Corpus.from_events(EVENTS, session_gap=gap, attributes={"id": ["c", "a", "b"], "n": [3, 1, 2]})
    assert corpus.ids.tolist() == ["b#1", "a#1", "a#2", "c#1"]
    assert list(corpus) == [["z", "x", "y"], ["y"], ["x"], []]
    assert corpus.attributes["n"].tolist() == [2, 1, 1, 3]
    assert corpus.align({"id": ["a", "b"], "y": ["p", "q"]}, "y").tolist() == ["q", "p", "p", None]


def test_align_joins_by_id(tmp_path):
    corpus = se.Corpus([["x"]] * 3, ids=[7, 8, 9])
    (tmp_path / "y.csv").write_text("id,y,ok\n9,1,TRUE\n007,5,true\n7,0,False\n")
    y = corpus.align(tmp_path / "y.csv", "y")
    np.testing.assert_array_equal(y, [0, np.nan, 1])
    assert pickle.loads(pickle.dumps(y[:2])).name == "y"
    assert corpus.align(tmp_path / "y.csv", "ok").tolist() == [False, None, True]
    with pytest.raises(se.InputError, match=r"corpus\.before"):
        corpus.align({"id": [7, 7], "y": [0, 1]}, "y")


def test_before_is_strict_and_aligns_by_id_and_time():
    orders = pd.DataFrame({"id": ["b", "a", "b", "new", "b"], "at": [30, 9000, 31, 1, 30], "y": [1, 2, 3, 4, 5]})
    past = se.Corpus.from_events(EVENTS).before(orders, "at")
    assert list(past) == [["z"], ["y", "x"], ["z", "x", "y"], [], ["z"]]
    assert past.ids.tolist() == orders["id"].tolist()
    assert past.align(orders.iloc[[3, 2, 0, 1, 4]], "y").tolist() == [1, 2, 3, 4, 5]
    assert past[[4, 2]].align(orders, "y").tolist() == [5, 3]


def test_rows_without_id_or_item_are_counted(caplog):
    with caplog.at_level(logging.WARNING):
        corpus = se.Corpus.from_events({"id": [1.0, None, 2.0, 2.0], "item": ["a", "b", "", "c"]})
    assert (corpus.ids.tolist(), list(corpus)) == ([1, 2], [["a"], ["c"]])
    assert "Left out 2 row(s)" in caplog.text


def test_refusals():
    with pytest.raises(se.InputError, match=r"Did you mean .*'item'"):
        se.Corpus.from_events(EVENTS, item="itme")
    with pytest.raises(se.InputError, match="too large to be exact"):
        se.Corpus.from_events({"id": [1234567890123456789.0], "item": ["a"]})
    with pytest.raises(se.InputError, match=r"1 event\(s\) have no time"):
        se.Corpus.from_events({"id": [1, 1], "item": ["a", "b"], "time": [1, None]})
    with pytest.raises(se.InputError, match="must not decrease"):
        se.Corpus([["a", "b"]], times=[[2, 1]])


def test_cutoffs_take_a_time_format():
    corpus = se.Corpus([["a", "b"]], ids=["x"], times=[["2021-03-04", "2021-03-05"]])
    for cutoff in (44259.5, "2021-03-04 12:00"):
        assert list(corpus.before({"id": ["x"], "at": [cutoff]}, "at", time_format="excel")) == [["a"]]


def test_a_corpus_keeps_all_that_is_not_replaced():
    corpus = se.Corpus.from_events(EVENTS, values=["n"], attributes={"id": ["a", "b"], "os": ["mac", "win"]})
    renamed = se.Corpus(corpus, ids=["p", "q"], values={"m": [[1, 2, 3], [4, 5]]})
    assert (renamed.ids.tolist(), times_of(renamed)) == (["p", "q"], times_of(corpus))
    assert (list(renamed.contents.values), renamed.attributes["os"].tolist()) == (["n", "m"], ["win", "mac"])


def test_an_event_column_is_no_categorical_attribute():
    with pytest.raises(se.InputError, match="'n' is named as an attribute"):
        se.Corpus.from_events(EVENTS, categorical=["n"])
    with pytest.raises(se.InputError, match="no column 'n'"):
        se.Corpus.from_events(EVENTS, attributes={"id": ["a"], "os": ["mac"]}, categorical=["n"])
