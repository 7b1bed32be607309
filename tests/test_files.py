"""Files as people save them give what the clean file gives, or a message that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

import seqembed as se

CLEAN = """id,item,time,price
007,NA,2021-03-14 10:00:00,1.5
7,1.10,2021-03-04 09:00:00,1200
007,null,2021-03-04 10:00:30,
"""


def summary(corpus):
    contents = corpus.contents
    return corpus.ids.tolist(), list(corpus), contents.times.tolist(), np.nan_to_num(contents.values["price"]).tolist()


EXPECTED = ["007", "7"], [["null", "NA"], ["1.10"]], [1614852030e6, 1615716000e6, 1614848400e6], [0, 1.5, 1200]


def read(tmp_path, content, name="events.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return se.Corpus.from_events(tmp_path / name, values=["price"], **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1200", "1.200"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("id,item,time", " ID ,Item,TIME"),
        "Export of 4 March\n\nid\nTitle,,,\n" + CLEAN,
        CLEAN.replace("\n", "\n,,,\n\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n7,", "\nid,item,time,price\n7,"),
        CLEAN.rstrip(),
    ],
)
def test_spellings_of_one_table(tmp_path, content):
    assert summary(read(tmp_path, content)) == EXPECTED


def test_formats(tmp_path):
    assert summary(read(tmp_path, gzip.compress(CLEAN.encode()), "events.csv.gz")) == EXPECTED
    frame = pd.read_csv(tmp_path / "events.csv.gz", dtype={"id": str, "item": str}, keep_default_na=False, na_values="")
    assert summary(read(tmp_path, frame.to_json(orient="records", lines=True), "events.jsonl")) == EXPECTED
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    frame.iloc[:2].to_parquet(tmp_path / "parts" / "0.parquet")
    frame.iloc[2:, ::-1].to_parquet(tmp_path / "parts" / "1.parquet")
    for source in (tmp_path / "parts", str(tmp_path / "parts" / "*.parquet")):
        assert summary(se.Corpus.from_events(source, values=["price"])) == EXPECTED


def test_long_ids_stay_exact(tmp_path):
    corpus = read(tmp_path, "id,item,price\n9223372036854775809,None,1\n9223372036854775808,yes,1\n")
    assert (corpus.ids.tolist(), list(corpus)) == (["9223372036854775809", "9223372036854775808"], [["None"], ["yes"]])


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_is_one_option(tmp_path, encoding):
    content = CLEAN.replace("NA", "登录").encode(encoding)
    with pytest.raises(se.InputError, match="--encoding"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding=encoding)[0] == ["null", "登录"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,item,price\n", "no (rows|events)"),
        (CLEAN + "8,a,2021-03-04,1,extra\n", "this row has 5"),
        (CLEAN.replace("1.5", '"1.5'), "never closed"),
        (CLEAN.replace("1.5", "cheap"), "holds 'cheap'"),
        (CLEAN.replace("2021-03-14", "2021-13-14"), "cannot be read as times"),
        (CLEAN.replace("2021-03-14 10:00:00", "soon"), "'soon'"),
        (CLEAN.replace("time", "ID").replace("id", "Id"), "2 columns named"),
        (CLEAN.replace(",", "\t").replace("1.5", "1,500"), "--decimal"),
        (CLEAN.replace("item", "action"), "no column 'item'.*'action'.*--item"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(se.InputError, match=message):
        read(tmp_path, content)


def seconds(times, **options):
    corpus = se.Corpus.from_events({"id": range(len(times)), "item": ["a"] * len(times), "time": times}, **options)
    return (corpus.contents.times / 1e6).tolist()


@pytest.mark.parametrize(
    "times",
    [
        [1617458400, 1618318800],
        ["1617458400000", "1618318800000"],
        [1617458400 * 10**9, 1618318800 * 10**9],
        ["2021-04-03T14:00:00Z", "2021-04-13T15:00:00+02:00"],
        ["2021-04-03 14:00", "2021-04-13T08:00:00.000000000-05:00"],
        ["03/04/2021 14:00", "13/04/2021 13:00"],
        ["4/3/2021 2:00 PM", "4/13/2021 1:00 PM"],
        ["03.04.2021, 14:00:00", "13.04.2021, 13:00:00"],
        ["03/04/21 14:00", "13/04/21 13:00"],
        ["2021/4/3 14:00", "2021/4/13 13:00"],
        ["3 Apr 2021 14:00", "April 13, 2021 1:00 PM"],
        ["Sat Apr 03 14:00:00 +0000 2021", "Tue Apr 13 13:00:00 +0000 2021"],
        [20210403140000, 20210413130000],
        pd.to_datetime(["2021-04-03 16:00", "2021-04-13 15:00"]).tz_localize("Europe/Paris"),
    ],
)
def test_spellings_of_time(times):
    assert seconds(times) == [1617458400, 1618318800]


def test_ambiguous_dates_say_how_to_settle_them():
    with pytest.raises(se.InputError, match="--day-first"):
        seconds(["03/04/2021"])
    assert seconds(["03/04/2021"], day_first=True) == seconds(["03/04/2021"], time_format="%d/%m/%Y") == [1617408000]
    assert seconds(["03/04/2021"], day_first=False) == [1614816000]
    with pytest.raises(se.InputError, match="not all in one unit"):
        seconds([1617458400, 1618318800000])


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(tmp_path):
    content = "id,item,time,price\n1,a,44259.5,1\n"
    with pytest.raises(se.InputError, match="time_format='excel'"):
        read(tmp_path, content)
    assert (
        read(tmp_path, content, time_format="excel").contents.times[0] == pd.Timestamp("2021-03-04 12:00").value / 1000
    )
