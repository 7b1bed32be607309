"""What is guessed about a file is decided once, and kept with the corpus and the model."""

import numpy as np
import pandas as pd
import pytest

import seqembed as se
from seqembed.cli.main import main
from seqembed.data import piles

MOMENTS = pd.Series(pd.to_datetime([f"2021-04-{day:02} 10:{day:02}" for day in [*range(1, 12), 25]]))
FRAME = pd.DataFrame({"id": np.arange(12) // 2, "item": np.resize([100.0, 200, 300], 12), "time": MOMENTS})
FRAME["price"] = [*range(1500, 12_000, 1000), 2.5]
GERMAN = [f"{price:,g}".translate(str.maketrans(",.", ".,")) for price in FRAME["price"]]


def summary(corpus):
    contents = corpus.contents
    return list(map(str, corpus.ids)), list(corpus), contents.gaps()[1::2].tolist(), contents.values["price"].tolist()


@pytest.mark.parametrize("separator", [";", "\t", ","])
@pytest.mark.parametrize(
    ("times", "options"),
    [
        (MOMENTS.dt.strftime("%d/%m/%Y %H:%M"), {}),
        (MOMENTS.dt.strftime("%m/%d/%y %H:%M"), {}),
        (MOMENTS.dt.strftime("%y%m%d%H%M"), {"time_format": "%y%m%d%H%M"}),
        ((MOMENTS - MOMENTS[0]) // pd.Timedelta("1ms"), {"time_format": "ms"}),
        ((MOMENTS - MOMENTS[0]) // pd.Timedelta("1ms") + 98_500_000_000, {}),
    ],
)
def test_whole_in_parts_row_by_row_and_from_a_frame(separator, times, options, tmp_path, monkeypatch):
    """Only the last row tells the day from the month, the decimal mark, and milliseconds from seconds."""
    expected, table = se.Corpus.from_events(FRAME, values=["price"]), FRAME.assign(time=times, price=GERMAN)
    (folder := tmp_path / "rows").mkdir()
    for row in range(len(table)):
        table[row : row + 1].to_csv(folder / f"{row}.csv", sep=separator, index=False)
    table.to_csv(tmp_path / "whole.csv", sep=separator, index=False)
    monkeypatch.setattr(piles, "CHUNK", 2)
    for source in (table, tmp_path / "whole.csv", folder):
        for path in (None, tmp_path / "all.corpus"):
            corpus = se.Corpus.from_events(source, values=["price"], path=path, **options)
            assert summary(corpus) == summary(expected)

    se.NAS(8, False, 1).fit(corpus).save(tmp_path / "model")
    model = se.load(tmp_path / "model")
    for key, rows in table.groupby("id"):
        rows.to_csv(tmp_path / "one.csv", sep=separator, index=False)
        one = se.Corpus.from_events(tmp_path / "one.csv", **model.reading_options())
        assert summary(one) == summary(expected[[key]])
        session = model.start_session()
        for row in rows.itertuples():
            session.add(row.item, row.time, {"price": row.price})
        whole = model.infer_vector(rows["item"], times=rows["time"], values={"price": rows["price"]})
        np.testing.assert_allclose([session.vector, whole], [model.transform(expected)[key]] * 2, atol=1e-5)


def test_a_model_reads_again_what_a_small_file_left_open(tmp_path):
    events = FRAME.assign(time=np.arange(12) * 20_000, price=GERMAN)
    people = pd.DataFrame({"id": range(6), "income": GERMAN[6:]})
    for name, table in {"events": events, "people": people, "event": events[:2], "person": people[:1]}.items():
        table.to_csv(tmp_path / f"{name}.tsv", sep="\t", index=False)
    whole = se.Corpus.from_events(
        tmp_path / "events.tsv", values=["price"], attributes=tmp_path / "people.tsv", time_format="ms"
    )
    (model := se.NAS(8, False, 1).fit(whole)).save(tmp_path / "model")
    small = se.Corpus.from_events(tmp_path / "event.tsv", values=["price"], attributes=tmp_path / "person.tsv")
    small.save(tmp_path / "small.corpus")
    expected = model.transform(whole)[:1]
    np.testing.assert_allclose(model.transform(small), expected, atol=1e-6)
    for source in (["event.tsv", "--attributes", str(tmp_path / "person.tsv")], ["small.corpus"]):
        with pytest.raises(SystemExit, match="0"):
            files = [str(tmp_path / source[0]), *source[1:]]
            main(["embed", *files, "--model", str(tmp_path / "model"), "-o", str(tmp_path / "v.csv")])
        np.testing.assert_allclose(pd.read_csv(tmp_path / "v.csv", index_col=0), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("earlier", "later", "separator"),
    [
        (["13/04/2021 10:00", "2,5"], ["04/25/2021 10:25", "1.5"], ";"),
        (["13/04/2021 10:00", "2,5"], ["2021-04-25 10:25", "1.500"], ","),
        ([1618308000000, "2,5"], [1619346300, "1,5"], ";"),
    ],
)
def test_a_later_file_may_say_otherwise(earlier, later, separator, tmp_path):
    def read(cells, separator, **options):
        (tmp_path / "events.csv").write_text("id;item;time;price\n1;a;{};{}\n".replace(";", separator).format(*cells))
        return se.Corpus.from_events(tmp_path / "events.csv", values=["price"], **options).contents

    contents = read(later, separator, conventions=read(earlier, ";").conventions)
    assert (contents.times.tolist(), contents.values["price"].tolist()) == ([1619346300e6], [1.5])


def test_one_column_settles_the_others(tmp_path):
    (tmp_path / "events.tsv").write_text("id\titem\ttime\tprice\tcount\n1\ta\t13/04/2021\t2,5\t1.500\n")
    people = {"id": [1], "born": ["03/04/1990"]}
    corpus = se.Corpus.from_events(tmp_path / "events.tsv", values=["price", "count"], attributes=people)
    assert (corpus.contents.values["count"][0], str(corpus.attributes["born"][0])[:10]) == (1500, "1990-04-03")
    assert list(corpus.before({"id": [1, 1], "at": ["12/04/2021", "01/05/2021"]}, "at")) == [[], ["a"]]


def test_cutoffs_are_read_as_the_events_were(tmp_path):
    events = {"id": [1] * 3, "item": ["deposit", "card", "cash"], "time": [971230, 971231, 980101]}
    corpus = se.Corpus.from_events(events, time_format="%y%m%d", path=tmp_path / "all.corpus")
    loans = {"id": [1], "granted": [980101], "y": [7]}
    past = corpus.before(loans, "granted")
    assert (list(past), past.align(loans, "y").tolist()) == ([["deposit", "card"]], [7])


def test_a_unit_that_was_given_for_real_dates_yields_to_dates_in_another():
    earlier = se.Corpus([["a"]], times=[[1618308000000]], time_format="ms").contents.conventions
    later = se.Corpus.from_events({"id": [1], "item": ["a"], "time": [1619346300]}, conventions=earlier)
    assert later.contents.times.tolist() == [1619346300e6]
