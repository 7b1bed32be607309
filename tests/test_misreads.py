"""Tables that could be read wrongly without a word. Each reads rightly, or is refused with its cause."""

import numpy as np
import pandas as pd
import pytest

import seqembed as se


@pytest.fixture(params=["memory", "disk"])
def read(request, tmp_path):
    def read(text, name="events.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        path = tmp_path / "all.corpus" if request.param == "disk" else None
        return se.Corpus.from_events(tmp_path / name, path=path, **options)

    return read


def gaps(corpus):
    return (np.diff(corpus.contents.times) / 1e6).tolist()


def timed(*cells, header="time"):
    return f"id,item,{header}\n" + "".join(f"1,{'abcdef'[at]},{cell}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize("column", [0, 2, 3])
@pytest.mark.parametrize(
    "quotes",
    [{7: '"new york'}, {7: '"new york', 30: '"boston'}, {7: '"pipe', 30: 'nail 5"'}, {7: '"pipe', 8: 'nail 5"'}],
)
def test_a_quote_that_is_never_closed_is_refused_with_its_line(read, column, quotes):
    def line(cells, extra):
        return ",".join([*cells[:column], extra, *cells[column:]]) + "\n"

    rows = [line([str(at), "a", str(at)], quotes.get(at, "paris")) for at in range(2, 50)]
    with pytest.raises(se.InputError, match="line 7: a quotation mark is never closed"):
        read(line(["id", "item", "time"], "city") + "".join(rows))


def test_line_breaks_and_quotes_within_cells_stay(read):
    text = 'id,item,note\n1,a,"12 High St\nFlat 2, Leeds, UK"\n\n1,5" nail,"say ""hi"""\n2,"b\nc",x\n'
    assert list(read(text)) == [["a", '5" nail'], ["b\nc"]]


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["2024-03-01,23:50:00", "2024-03-02,00:10:00"], {}),
        (["2024-03-01,23:50:00", "2024-03-02,00:10:00"], {"time": "Time"}),
        (["2024-03-01,23:50:00", "2024-03-02,00:10:00"], {"time": ["Time", "Date"]}),
        (["31/03/2024,11:50 PM", "01/04/2024,12:10 AM"], {"time": ["Date", "Time"]}),
        (["20240301,235000", "20240302,001000"], {"time": ["Date", "Time"]}),
        (["240301,235000", "240302,001000"], {"time": ["Date", "Time"], "time_format": "%y%m%d %H%M%S"}),
        (["240301,235000", "240302,1000"], {"time": ["Date", "Time"], "time_format": "%y%m%d%H%M%S"}),
    ],
)
def test_a_date_and_a_time_of_day_are_joined(read, cells, options):
    corpus = read(timed(*cells[::-1], header="Date,Time"), **options)
    assert (list(corpus), gaps(corpus)) == ([["b", "a"]], [1200])


def test_typed_dates_and_times_of_day_are_joined():
    moments = pd.Series(pd.to_datetime(["2024-03-02 00:10", "2024-03-01 23:50"]))
    for dates in (moments.dt.date, moments.dt.normalize()):
        for clock in (moments.dt.time, moments - moments.dt.normalize()):
            table = pd.DataFrame({"id": 1, "item": ["b", "a"], "day": dates, "clock": clock})
            assert gaps(se.Corpus.from_events(table, time=["day", "clock"])) == [1200]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (timed("240301,235959", "240302,000001", header="Date,Time"), r"time=\['Date', 'Time'\]"),
        (timed("2024-03-01,23:50", "2024-03-02,23:55", header="day,time"), r"time=\['day', 'time'\]"),
        (timed("23:50:00", "00:10:00"), "midnight"),
        (timed("Dec 31 23:50:00", "Jan  1 00:10:00"), "New Year|cannot be read"),
        (timed("2024-03-01,2024-03-02", header="start,end"), "several columns of times: 'start', 'end'"),
        (timed(971230, 971231, 980101), "'%y%m%d'"),
        (timed(13032024, 14032024), "'%d%m%Y'"),
        (timed(2024031309, 2024031310), "'%Y%m%d%H'"),
        (timed(240313095901, 240313100001), "'%y%m%d%H%M%S'"),
        (timed(0, 1700000000, 1700000060), "missing time"),
        (timed(-1, 1700000000000), "missing time"),
        (timed("1900-01-01", "2024-03-01"), "missing time"),
        (timed("2024-03-01", "9999-12-31"), "missing time"),
        (timed(0, 20240301, 20240302), "cannot be read as times"),
    ],
)
def test_times_in_doubt_are_refused(read, text, message):
    with pytest.raises(se.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("cells", "time_format", "expected"),
    [
        ([202403130959, 202403131001], None, 120),
        ([20240313095959500, 20240313100000000], None, 0.5),
        ([991231, "000101"], "%y%m%d", 86_400),
        ([20000, 95000], None, 75_000),
        ([20000, 95000], "ms", 75),
        ([20000, 95000], "us", 0.075),
        ([20000, 95000], "ns", 0.000075),
        (["10:00:01", "10:00:03.5"], None, 2.5),
        (["23:50", "00:10"], "elapsed", 85_200),
        ([0, 1700000000], "elapsed", 1700000000),
    ],
)
def test_gaps(read, cells, time_format, expected):
    assert gaps(read(timed(*cells), time_format=time_format)) == [expected]


@pytest.mark.parametrize("cells", [["2024-03-03 09:00", "2024-03-01 09:00"], [1709456400, 1709283600]])
@pytest.mark.parametrize("name", ["timestamp", "createdAt", "event_time"])
def test_the_one_column_of_times_is_used(read, name, cells):
    text = timed(*(f"{cell},{at},4155550{at}23" for at, cell in enumerate(cells)), header=f"{name},dwell_time,phone")
    assert (list(read(text)), gaps(read(text))) == ([["b", "a"]], [172_800])
    assert list(read(text, time=None)) == [["a", "b"]]


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime([1700000000_000000900, 1700000000_000000100]),
        [1700000000_000000101, 1700000000_000000100],
        ["2024-03-01T10:00:00.0000009", "2024-03-01T10:00:00.0000001"],
        ["13/03/2024 10:00:00.0000009", "13/03/2024 10:00:00.0000001"],
        [2e-7, 1e-7],
    ],
)
def test_times_within_a_microsecond_keep_their_order(times):
    assert list(se.Corpus.from_events({"id": [1, 1], "item": ["b", "a"], "time": times})) == [["a", "b"]]


def test_cutoffs_on_another_axis_are_refused():
    corpus = se.Corpus([["a"]], ids=[1], times=[["1997-12-30"]])
    with pytest.raises(se.InputError, match="time_format"):
        corpus.before({"id": [1], "at": [980101]}, "at")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200.00", "-$5.50", "($7.00)"], [1200, -5.5, -7]),
        (["$1,200", "$15", "$ 7"], [1200, 15, 7]),
        (["1.200,50 €", "3 €", "-0,5 €"], [1200.5, 3, -0.5]),
        (["2.5-", "\uff11\uff0e\uff15", "#DIV/0!"], [-2.5, 1.5, np.nan]),
        (["12%", "7.5 %", "100%"], [0.12, 0.075, 1]),
        (["USD 1,20,000", "USD 3.5", "NA"], [120_000, 3.5, np.nan]),
    ],
)
def test_amounts_and_percentages_are_numbers(cells, numbers):
    table = {"id": [1, 2, 3], "item": ["a"] * 3, "amount": cells}
    corpus = se.Corpus.from_events(table, values=["amount"], attributes=table, attribute_columns=["amount"])
    np.testing.assert_array_equal([corpus.contents.values["amount"], corpus.attributes["amount"]], [numbers] * 2)


def test_two_currencies_are_refused():
    with pytest.raises(se.InputError, match="and in €"):
        se.Corpus([["a"]] * 2, {"amount": ["$5", "€5"]})


def test_codes_that_pandas_wrote_as_floats_are_the_frames(read):
    frame = pd.DataFrame({"id": [7, 7, 8, None], "item": [100, 2.5, 100, None]})
    people = "id,zip\n7.0,75001.0\n8.0,\n"
    corpus = read(frame.to_csv(index=False))
    assert (list(corpus), corpus.ids.tolist()) == (list(se.Corpus.from_events(frame)), ["7", "8"])
    both = read("id,item,zip\n7.0,100.0,75001.0\n8,100,\n")
    assert list(both) == [["100"], ["100"]]
    assert corpus.align(pd.read_csv(pd.io.common.StringIO(people), dtype=str), "zip").tolist() == ["75001.0", None]
    assert list(read("id,item\n1,1.0\n1,1.10\n1,1\n")) == [["1.0", "1.10", "1"]]


@pytest.mark.parametrize(
    ("text", "separator", "first"),
    [
        ("id,item\np1,ACDEFGHIKLMNPQRSTVWYACDEFGHIK\np2,MNPQRSTVWYACDEFGHIKLLKIHG\n", "letters", ["A", "C", "D"]),
        ("id,item\n1,acgtacg\n2,ggtacatt\n", "letters", ["a", "c", "g"]),
        ("id\titem\nu1\t4\nu1\t4 6\nu2\t5 4 6\n", " ", ["4", "4", "6"]),
        ("id,item\n1,a>b>a\n1,b>a\n2,a>b>b\n", ">", ["a", "b", "a"]),
        ("id,item\n1,a~b~c\n2,d~e\n", "~", ["a", "b", "c"]),
        ("id,item\n1,11 12 13\n2,14 15\n", " ", ["11", "12", "13"]),
    ],
)
def test_a_whole_sequence_in_a_cell_is_not_one_item(read, text, separator, first):
    with pytest.raises(se.InputError, match=f"item_separator={separator!r}"):
        read(text)
    assert read(text, item_separator=separator)[0][:3] == first


@pytest.mark.parametrize(
    "items",
    [
        ["Toys > Cars > Red", "Toys > Dolls", "Home > Cups > Red"],
        ["RED HEART MUG", "BLUE HEART MUG", "RED CAKE STAND LARGE"],
        ["AUTHENTICATION", "AUTHORIZATION", "LOGOUT"],
    ],
)
def test_names_and_paths_are_single_items(read, items):
    assert list(read("id,item\n" + "".join(f"1,{item}\n" for item in items))) == [items]


def test_json_text_stays_text(read):
    corpus = read('{"id": "2024-01-05", "item": ["2024-01-06", "2024-01-07"]}\n', "events.jsonl", time=None)
    assert (corpus.ids.tolist(), list(corpus)) == (["2024-01-05"], [["2024-01-06", "2024-01-07"]])


def test_periods_are_as_given(tmp_path):
    months = pd.period_range("2024-01", periods=2, freq="M")
    frame = pd.DataFrame({"id": [1, 2], "item": months, "time": months})
    frame.to_parquet(tmp_path / "table.parquet")
    for table in (frame, tmp_path / "table.parquet"):
        corpus = se.Corpus.from_events(table, attributes=table, attribute_columns=["time"])
        assert (list(corpus), gaps(corpus)) == ([["2024-01"], ["2024-02"]], [31 * 86_400])
        assert corpus.attributes["time"].tolist() == ["2024-01", "2024-02"]


def test_a_folders_workbooks_are_not_passed_over(tmp_path):
    pd.DataFrame({"id": [1], "item": ["a"]}).to_excel(tmp_path / "day1.xlsx", index=False)
    assert list(se.Corpus.from_events(tmp_path)) == [["a"]]
    (tmp_path / "day2.csv").write_text("id,item\n1,b\n")
    with pytest.raises(se.InputError, match="glob"):
        se.Corpus.from_events(tmp_path)


def test_stray_and_no_break_spaces_make_no_other_item(read):
    assert list(read("id,item\n1,log\u00a0in\n1, log in \n")) == [["log in"] * 2]
    assert list(read('{"id": 1, "item": " log\u00a0in "}\n', "events.jsonl")) == [["log in"]]


def test_other_columns_are_not_taken_for_times():
    table = pd.DataFrame(
        {"id": 1, "item": ["a", "b"], "duration": ["3:45", "2:10"], "birth_date": ["1990-01-01", None]}
    )
    assert se.Corpus.from_events(table.assign(odd=[1j, 2j])).contents.times is None


def test_an_id_that_only_looks_like_another_does_not_take_its_row():
    corpus = se.Corpus([["a"]] * 3, ids=["1", "1.0", "2.0"])
    assert corpus.align({"id": ["1", "2"], "y": ["p", "q"]}, "y").tolist() == ["p", None, "q"]
