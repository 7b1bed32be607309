"""Workbooks, XES logs, and a sequence per row or per line: each reads as the clean table does."""

import gzip
import json
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from gensim.models.word2vec import LineSentence
from hypothesis import given
from hypothesis import strategies as st

import seqembed as se

TIMES = [datetime(2021, 4, 3, 10, minute) for minute in (0, 5, 7, 9, 30)]
CLEAN = pd.DataFrame({"id": ["007", "007", "007", "7", "7"], "item": ["log in", "NA", "100", "支付", "log in"]})
CLEAN = CLEAN.assign(time=TIMES, price=[1.5, 1234.567, np.nan, 0, -2])
NESTED = CLEAN.groupby("id").agg(list).reset_index()


def assert_clean(corpus, columns=("time", "price")):
    expected = se.Corpus.from_events(CLEAN, values=["price"])
    assert (list(corpus), corpus.ids.tolist()) == (list(expected), ["007", "7"])
    if "time" in columns:
        np.testing.assert_array_equal(corpus.contents.times, expected.contents.times)
    if "price" in columns:
        np.testing.assert_array_equal(corpus.contents.values["price"], CLEAN["price"])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if pd.isna(cell) else cell for cell in row])
    book.save(path)
    return path


def test_a_workbook_with_a_title_notes_and_mixed_cells(tmp_path):
    rows = CLEAN.astype(object).replace({"item": {"100": 100}, "id": {"7": 7}}).to_numpy().tolist()
    events = [["Export of 3 April"], [], [" ID", "Item ", "TIME", "Price"], rows[1], [], rows[0], *rows[2:]]
    people = [["id", "age", "zip", "vip"], ["007", 30, "01234", True], [7, 41, "98765", False]]
    path = workbook(tmp_path / "Book.XLSX", Notes=[["read me"]], Events=events, People=people)
    corpus = se.Corpus.from_events(path, values=["price"], attributes=f"{path}#people")
    assert_clean(corpus)
    assert corpus.attributes.to_dict("list") == {"age": [30, 41], "zip": ["01234", "98765"], "vip": ["true", "false"]}
    assert corpus.align(f"{path}#People", "vip").tolist() == [True, False]
    with pytest.raises(se.InputError, match=r"'Events' and 'People' .* both fit"):
        se.Corpus.from_events(path, attributes=path)
    with pytest.raises(se.InputError, match="Did you mean 'People'"):
        se.Corpus.from_events(f"{path}#Peple")


def test_bad_workbooks(tmp_path):
    with pytest.raises(se.InputError, match="too large to be exact"):
        se.Corpus.from_events(workbook(tmp_path / "a.xlsx", A=[["id", "item"], [1234567890123456789, "x"]]))
    with pytest.raises(se.InputError, match="day number"):
        se.Corpus.from_events(workbook(tmp_path / "a.xlsx", A=[["id", "item", "time"], [1, "x", 44289.5]]))
    (tmp_path / "a.xlsx").write_text("id,item\n1,x\n")
    with pytest.raises(se.InputError, match="Cannot read"):
        se.Corpus.from_events(tmp_path / "a.xlsx")


@pytest.mark.parametrize("keys", [{}, {"id": "case:concept:name", "item": "concept:name", "time": "time:timestamp"}])
def test_a_xes_log_gives_events_and_cases(tmp_path, keys):
    def event(row):
        price = "" if np.isnan(row.price) else f'<float key="price" value="{row.price}"/>'
        time = row.time.tz_localize("UTC").tz_convert("Europe/Paris").isoformat()
        name = f'<string key="concept:name" value="{row.item}"/>'
        return f'<event>{name}<date key="time:timestamp" value="{time}"/>{price}</event>'

    traces = "".join(
        f'<trace><string key="concept:name" value="{key}"/><string key="AMOUNT" value="{len(rows)}00"/>'
        f"{''.join(map(event, rows.itertuples()))}</trace>"
        for key, rows in CLEAN.groupby("id")
    )
    (path := tmp_path / "log.xes.gz").write_bytes(gzip.compress(f"<log>{traces}</log>".encode()))
    corpus = se.Corpus.from_events(path, values=["price"], attributes=path, **keys)
    assert_clean(corpus)
    assert corpus.attributes.to_dict("list") == {"AMOUNT": [300, 200]}
    (tmp_path / "bad.xes").write_text("id,item\n")
    with pytest.raises(se.InputError, match=r"bad\.xes"):
        se.Corpus.from_events(tmp_path / "bad.xes")


@pytest.mark.parametrize("form", ["frame", "parquet", "jsonl", "python", "numpy", "json", ">", "|", "spark"])
def test_a_sequence_per_row(tmp_path, form):
    source, options = tmp_path / f"rows.{form if form in ('parquet', 'jsonl') else 'csv'}", {}
    texts = NESTED.assign(time=[list(map(str, times)) for times in NESTED["time"]]).set_index("id")
    if form == "frame":
        source = NESTED
    elif form == "parquet":
        NESTED.to_parquet(source)
    elif form == "jsonl":
        texts.reset_index().to_json(source, orient="records", lines=True)
    elif form == "python":
        NESTED.to_csv(source, index=False)
    elif form in ("numpy", "json"):
        texts.map(np.array if form == "numpy" else json.dumps).to_csv(source)
    else:
        options = {"item_separator": "," if form == "spark" else form}
        texts.map(
            lambda cells: f"[{', '.join(map(str, cells))}]" if form == "spark" else f" {form} ".join(map(str, cells))
        ).to_csv(source)
    assert_clean(se.Corpus.from_events(source, values=["price"], **options))


@given(st.lists(st.lists(st.text("a '\"\\,[]é😀/", min_size=1, max_size=4), max_size=4), max_size=4))
def test_printed_lists_read_back(rows):
    rows = [["x", "y"], *rows]
    for spell in (repr, json.dumps):
        assert list(se.Corpus.from_events({"id": range(len(rows)), "item": list(map(spell, rows))})) == rows


def test_lists_of_unequal_length_and_joined_items_name_the_cause():
    with pytest.raises(se.InputError, match=r"2 item\(s\) and 1 in 'time'"):
        se.Corpus.from_events({"id": [1], "item": [["a", "b"]], "time": [[5]]})
    paths = {"id": [1, 2, 3], "item": ["a > b > c", "a > c", "b > a > a"]}
    with pytest.raises(se.InputError, match="--item-separator '>'"):
        se.Corpus.from_events(paths)
    assert se.Corpus.from_events(paths, item_separator="").lengths.tolist() == [1, 1, 1]
    for plain in (["pick seats", "view audit log", "pay"], ["[404]", "[200]", "[500]"], ["[INFO] up", "[x]", "[y]"]):
        assert list(se.Corpus.from_events({"id": [1, 2, 3], "item": plain})) == [[item] for item in plain]


def test_a_sequence_per_line_is_gensims(tmp_path):
    (path := tmp_path / "corpus.txt").write_bytes(b"login  search\tpay\r\n\r\n007 7\r\nlogin\r\n")
    corpus = se.Corpus.from_events(path, attributes={"os": ["mac", "win", "mac"]})
    assert (list(corpus), corpus.ids.tolist()) == (list(LineSentence(path)), [0, 1, 2])
    assert se.Corpus.from_events(path, attributes={"id": list("xyz"), "n": [1, 2, 3]}).ids.tolist() == list("xyz")
    with pytest.raises(se.InputError, match="3 sequences and 4 rows"):
        se.Corpus.from_events(path, attributes={"os": list("abcd")})
    path.write_text("user action\nu1 login\nu1 pay\n")
    with pytest.raises(se.InputError, match="--lines"):
        se.Corpus.from_events(path)
    path.write_text("a,b c\nd\n")
    assert list(se.Corpus.from_events(path, lines=True, item_separator=",")) == [["a", "b c"], ["d"]]


def test_numbered_parts_keep_their_order(tmp_path):
    for part in range(12):
        pd.DataFrame({"id": [1], "item": [part]}).to_parquet(tmp_path / f"part-{part}.parquet")
    assert se.Corpus.from_events(tmp_path)[0] == list(map(str, range(12)))


def test_a_short_table_under_a_long_title_is_no_text_corpus(tmp_path):
    (path := tmp_path / "export.txt").write_text("Sales\nMarch of 2021\nAll shops\nID;Item\n7;pay\n")
    assert list(se.Corpus.from_events(path)) == [["pay"]]
