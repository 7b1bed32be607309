"""XES logs, as IEEE 1849 has them."""

import numpy as np
import pytest

import seqembed as se

ACTIVITY = """
<classifier name="Who" keys="org:resource"/>
<classifier name="Activity" keys="concept:name lifecycle:transition"/>
"""


def attribute(key, value, kind="string"):
    return f'<{kind} key="{key}" value="{value}"/>'


def event(name, day=None, more=""):
    time = "" if day is None else attribute("time:timestamp", f"2024-01-{day:02}T10:00:00.000+01:00", "date")
    return f"<event>{attribute('concept:name', name)}{time}{more}</event>"


def trace(name, *parts):
    return f"<trace>{attribute('concept:name', name)}{''.join(parts)}</trace>"


@pytest.fixture
def log(tmp_path):
    def write(*parts, encoding="UTF-8"):
        text = f'<?xml version="1.0" encoding="{encoding}"?><log xmlns="http://www.xes-standard.org/">{"".join(parts)}</log>'
        (tmp_path / "log.xes").write_text(text, encoding)
        return tmp_path / "log.xes"

    return write


def test_booleans_in_any_case_and_attributes_of_attributes(log, capfd):
    nested = f'<int key="age" value="30">{attribute("age", 99, "int")}</int>'
    truths = ["True", "false", "1", "FALSE"]
    path = log(*(trace(at, attribute("vip", one, "boolean"), nested, event("a")) for at, one in enumerate(truths)))
    corpus = se.Corpus.from_events(path, attributes=path)
    assert corpus.attributes.to_dict("list") == {"vip": ["true", "false"] * 2, "age": [30] * 4}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252", "UTF-16"])
def test_the_declared_encoding_holds(log, encoding):
    assert list(se.Corpus.from_events(log(trace("c", event("Prüfung")), encoding=encoding))) == [["Prüfung"]]


def test_a_file_that_is_cut_short_or_no_log_is_refused(log):
    path = log(trace("c", event("a")), trace("d", event("b")))
    text = path.read_text()
    for content in (text[: text.rindex("<trace>")], text[:-30], "<html><body/></html>"):
        path.write_text(content)
        with pytest.raises(se.InputError, match="not a whole XES log"):
            se.Corpus.from_events(path)


def test_every_trace_is_a_sequence(log, tmp_path):
    kind = attribute("kind", "web")
    path = log(trace("c", event("a", 1), event("b", 3)), trace("empty", kind), trace("c", kind, event("x", 2)))
    for packed in (None, tmp_path / "all.corpus"):
        corpus = se.Corpus.from_events(path, attributes=path, path=packed)
        assert (corpus.ids.tolist(), list(corpus)) == (["c", "empty", "c#2"], [["a", "b"], [], ["x"]])
        assert corpus.attributes["kind"].isna().tolist() == [True, False, False]


def test_the_item_follows_the_activity_classifier_and_a_model_keeps_its_own(log):
    stages = [event("fix", day, attribute("lifecycle:transition", one)) for day, one in ((1, "start"), (2, "complete"))]
    names = se.NAS(8, epochs=1).fit(plain := se.Corpus.from_events(log(trace("c", *stages))))
    path = log(ACTIVITY, trace("c", *stages))
    assert list(se.Corpus.from_events(path)) == [["fix+start", "fix+complete"]]
    assert list(se.Corpus.from_events(path, item="concept:name")) == [["fix", "fix"]]
    assert list(se.Corpus.from_events(path, **names.reading_options())) == [["fix", "fix"]]
    np.testing.assert_array_equal(names.transform(se.Corpus.from_events(path)), names.transform(plain))


def test_a_default_time_moves_no_event(log):
    default = attribute("time:timestamp", "1970-01-01T00:00:00.000+00:00", "date")
    path = log(f'<global scope="event">{default}</global>', trace("c", event("a", 1), event("b"), event("c", 2)))
    corpus = se.Corpus.from_events(path)
    assert (list(corpus), (np.diff(corpus.contents.times) / 1e6).tolist()) == ([["a", "b", "c"]], [0, 86_400])
