import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqembed as se
from seqembed.cli.main import main
from seqembed.data import piles


@pytest.fixture
def run(tables, tmp_path, monkeypatch, capsys):
    """Run a command in a folder with events.csv and people.csv; give its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)
    names = {"id": "Session", "item": "action", "time": "at"}
    tables[0].rename(columns=names).to_csv("events.csv", index=False, sep=";")
    tables[1].rename(columns=names).to_csv("people.csv", index=False)

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return stop.value.code, "".join(capsys.readouterr())

    return run


DATA = "events.csv --attributes people.csv"
COLUMNS = "--id session --item action --time at --value price"


def test_fit_and_embed_match_the_library(run, nas, corpus):
    assert run(f"fit {DATA} {COLUMNS} --vector-size 24 --epochs 6 -o model")[0] == 0
    for name in ("v.csv", "v.parquet", "v.npy"):
        assert run(f"embed {DATA} --model model -o {name}")[0] == 0  # the model remembers its columns
    for table in (pd.read_csv("v.csv"), pd.read_parquet("v.parquet")):
        assert table.pop("session").tolist() == corpus.ids.tolist()
        np.testing.assert_allclose(table, nas.transform(corpus), atol=1e-6)
    np.testing.assert_allclose(np.load("v.npy"), nas.transform(corpus), atol=1e-6)
    code, printed = run("embed events.csv --model model -o v.csv")
    assert code == 1
    assert "--attributes" in printed


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit nothing.csv -o model", "No such file"),
        ("fit events.csv -o model", "no column 'id'"),
        ("fit events.csv -o events.csv", "would replace"),
        ("fit events.csv -o nowhere/model", "Cannot write"),
        ("embed events.csv --model people.csv -o v.csv", "not a seqembed model"),
        ("embed events.csv --model people.csv -o v.xlsx", "must end in"),
    ],
)
def test_errors_are_one_line(run, command, message):
    code, printed = run(command)
    assert (code, printed.count("\n")) == (1, 1)
    assert message in printed


def test_ids_stay_text_in_a_spreadsheet_and_join_back(run, plain_nas):
    ids = ["=1+1", "@x", "-5", "'=quoted", 'a"b,c']
    plain_nas.save("model")
    pd.DataFrame({"id": ids, "item": "login"}).to_parquet("odd.parquet")
    assert run("embed odd.parquet --model model -o v.csv")[0] == 0
    assert pd.read_csv("v.csv")["id"].tolist() == ["'=1+1", "'@x", "-5", "''=quoted", 'a"b,c']
    assert np.isfinite(se.Corpus.from_events("odd.parquet").align("v.csv", "nas0")).all()


def test_help_and_file_errors_come_before_tensorflow():
    for arguments, unwanted in (("--help", " numpy"), ("fit nothing.csv -o model", " keras")):
        command = [sys.executable, "-X", "importtime", "-m", "seqembed", *arguments.split()]
        imported = subprocess.run(command, capture_output=True, text=True).stderr
        assert " typer" in imported
        assert unwanted not in imported


def test_demo_is_quiet_and_says_that_it_is_synthetic(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "seqembed", "demo", "-q"], capture_output=True, text=True, cwd=tmp_path
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "synthetic" in result.stdout


def test_outliers_ranks_a_corpus_and_scores_again_from_the_saved_detector(run, plain_nas):
    plain_nas.save("settings")
    Path("detector").write_text("yesterday's")
    code, printed = run(f"outliers {DATA} {COLUMNS} --model settings --save detector -o first.csv")
    assert code == 0
    assert run(f"outliers {DATA} --model detector -o second.csv")[0] == 0
    first, second = pd.read_csv("first.csv"), pd.read_csv("second.csv")
    pd.testing.assert_frame_equal(first, second)
    assert list(first.columns[:3]) == ["session", "score", "outlier"]
    assert first["outlier"].sum() == 3
    assert first["reason"][first["score"].idxmax()] in printed
    assert list(se.load("detector").features_.categories) == ["browser", "office", "user"]


def test_finetune_trains_on_train_rows_only_and_predict_matches(run, tables, corpus, nas):
    nas.save("encoder")
    labels = tables[2].rename(columns={"id": "session"}).assign(Split=["Train"] * 200 + ["test"] * 100)
    labels.to_csv("labels.csv", index=False)
    labels.assign(role=[*labels["role"][:200], *labels["role"][:199:-1]]).to_csv("scrambled.csv", index=False)
    for name in ("labels", "scrambled"):
        options = f"--labels {name}.csv --label role --model encoder --no-ensemble"
        code, printed = run(f"finetune {DATA} {COLUMNS} {options} -o {name}")
        assert code == 0
        assert "The 100 test rows" in printed
        assert "AUC" in printed
    expected = se.load("labels").predict_proba(corpus)
    np.testing.assert_array_equal(se.load("scrambled").predict_proba(corpus), expected)
    assert run(f"predict {DATA} --model labels --explain -o out.csv")[0] == 0
    table = pd.read_csv("out.csv")
    np.testing.assert_allclose(table.filter(like="probability_"), expected, atol=1e-6)
    assert (table["prediction"] == labels["role"]).mean() > 0.95
    assert table["reason"].str.count(";").eq(2).all()


def test_cutoffs_give_a_row_per_order_and_are_no_features(run, tables):
    orders = tables[0].groupby("id").nth([2, 4]).rename(columns={"id": "session", "time": "ordered"})
    orders[["session", "ordered", "price"]].to_csv("orders.csv", index=False)
    options = "--labels orders.csv --label price --regress --no-ensemble --head textcnn"
    code, printed = run(f"finetune {DATA} {COLUMNS} {options} -o model")
    assert code == 1
    assert "--cutoff" in printed
    assert run(f"finetune {DATA} {COLUMNS} {options} --cutoff ordered -o model")[0] == 0
    assert not se.load("model").features_.values
    assert run(f"predict {DATA} --model model --labels orders.csv -o out.parquet")[0] == 0
    assert pd.read_parquet("out.parquet")["ordered"].tolist() == orders["ordered"].tolist()


def test_labels_in_two_letter_cases_are_refused(run):
    pd.DataFrame({"session": ["s00000", "s00001", "s00002"], "label": ["yes", "no", "Yes"]}).to_csv(
        "y.csv", index=False
    )
    code, printed = run(f"finetune {DATA} {COLUMNS} --labels y.csv -o model")
    assert code == 1
    assert "['Yes', 'yes']" in printed


def test_graph_encoders_from_the_shell(run, corpus):
    assert run(f"fit events.csv {COLUMNS} --encoder dynamic --window 90s --vector-size 8 --epochs 2 -o model")[0] == 0
    assert run("embed events.csv --model model -o v.npy")[0] == 0
    np.testing.assert_allclose(np.load("v.npy"), se.DynamicEncoder(8, "90s", 2).fit_transform(corpus), atol=1e-5)
    assert run(f"fit events.csv {COLUMNS} --encoder structured --window 9 -o model") == (
        1,
        "Error: --encoder structured takes no --window.\n",
    )


def test_similar_report_and_export(run, nas, detector, classifier, corpus, tables):
    for name, model in {"nas": nas, "detector": detector, "classifier": classifier}.items():
        model.save(name)
    data = f"{DATA} {COLUMNS} -q"
    expected = se.SimilarityIndex(nas, corpus).similar("s00007", 3)
    assert run(f"similar {data} --model nas --to s00007 --top 3 -o alike.csv")[0] == 0
    assert pd.read_csv("alike.csv")["session"].tolist() == expected["id"].tolist()
    pd.read_csv("events.csv", sep=";").query("Session == 's00007'").to_csv("new.csv", index=False)
    assert "s00007  1.000  login > " in run(f"similar {data} --model nas --new new.csv")[1]
    assert "No sequence has the id 'nobody'" in run(f"similar {data} --model nas --to nobody")[1]

    assert run(f"report {data} --model detector --segments 4 -o page.html")[0] == 0
    assert Path("page.html").read_text(encoding="utf-8").count("<article") == 4

    assert run("export nas -o nas.onnx")[0] == 0
    code, printed = run("export classifier -o classifier.onnx")
    assert (code, Path("nas.onnx").exists(), Path("classifier.onnx").exists()) == (1, True, False)
    assert "ensemble=False" in printed


def test_a_packed_corpus_and_awkward_names_serve_every_command(run, tables, monkeypatch):
    events = tables[0].rename(columns={"id": 'a";drop'}).replace({"item": {"pay": "=1+1"}})
    events.to_csv("odd.csv", index=False)
    assert run('pack odd.csv --id a";drop -o all.corpus')[0] == 0
    assert run("fit all.corpus --vector-size 8 --epochs 1 -o model")[0] == 0
    assert run("embed odd.csv --model model -o whole.csv")[0] == 0
    monkeypatch.setattr(piles, "CHUNK", 700)
    for name in ("parts.csv", "parts.npy"):
        assert run(f"embed all.corpus --model model -o {name}")[0] == 0
    whole = pd.read_csv("whole.csv", index_col='a";drop')
    pd.testing.assert_frame_equal(pd.read_csv("parts.csv", index_col=0), whole, atol=1e-6)
    np.testing.assert_allclose(np.load("parts.npy"), whole, atol=1e-6)
    assert run("outliers all.corpus --model model -o scores.csv")[0] == 0
    scores = pd.read_csv("scores.csv")
    assert scores['a";drop'].tolist() == whole.index.tolist()
    assert "'=1+1" in {*scores["item"], *scores["expected"]} and "=1+1" not in {*scores["item"], *scores["expected"]}
    assert "Give those options to 'pack'" in run("fit all.corpus --item other -o model")[1]


@pytest.mark.parametrize("source", ["logs", "logs/", "logs/**/*.csv", "logs/*", "link.csv"])
def test_no_output_replaces_an_input(run, source):
    Path("logs").mkdir()
    Path("logs/day1.csv").write_text("id,item\n1,a\n")
    Path("link.csv").symlink_to("logs/day1.csv")
    code, printed = run(f"fit {source} -o logs/day1.csv")
    assert (code, Path("logs/day1.csv").read_text()) == (1, "id,item\n1,a\n")
    assert "would replace" in printed


def test_a_labelled_row_with_a_blank_split_is_refused(run, tables):
    labels = tables[2].rename(columns={"id": "session"}).assign(split=["train", "test", ""] * 100)
    labels.to_csv("labels.csv", index=False)
    code, printed = run(f"finetune {DATA} {COLUMNS} --labels labels.csv --label role -o model")
    assert (code, "100 labelled row(s)" in printed, "blank split" in printed) == (1, True, True)


def test_a_glob_reaches_the_reader_as_it_is_on_windows(monkeypatch):
    given = {}
    monkeypatch.setattr("seqembed.cli.main.app", lambda *_, **options: given.update(options))
    main([])
    assert given["windows_expand_args"] is False
