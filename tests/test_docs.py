"""The manual's samples run, in order, page by page, and give what the manual says that they give."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqembed as se
from seqembed.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PYTHON = {name: found for name, text in PAGES.items() if (found := re.findall(r"```python\n(.*?)```", text, re.DOTALL))}
SHELL = {name: found for name, text in PAGES.items() if (found := re.findall(r"(?m)^seqembed ([a-z]+ .*-.*)", text))}


def roles_are_right(names):
    rest = names["corpus"][100:]
    return names["model"].score(rest, rest.align(names["truth"], "role")) > 0.95


def serving_agrees(names):
    nas, user = names["nas"], {"user": "user001", "office": "Nice", "browser": "Edge"}
    live = nas.infer_vector(["login", "refund"], user, [0, 4])
    exported = nas.infer_vector(["login", "search", "pay"], user, [0, 20, 65])
    return np.allclose([names["session"].vector, names["vectors"][0]], [live, exported], atol=1e-4)


def frauds_come_first(names):
    top = names["detector"].explain(names["corpus"]).nlargest(3, "score").index
    return (names["truth"]["fraud"][top] != "").all()


CLAIMS = {
    "README.md": lambda names: names["vectors"].shape == (300, 64) and roles_are_right(names),
    "data.md": lambda names: (
        len(names["past"]) == len(names["orders"]) and not any("pay" in row for row in names["past"])
    ),
    "embeddings.md": lambda names: names["vectors"].shape == (300, 32) and "redeem miles" in names["nas"].wv,
    "finetuning.md": roles_are_right,
    "graphs.md": lambda names: len(names["collective"].region_vectors(names["corpus"], names["regions"])) > 1,
    "outliers.md": frauds_come_first,
    "results.md": lambda names: names["index"].similar("s00042")["similarity"].min() > 0.8,
    "scale.md": lambda names: Path("all.corpus").exists() and not Path("progress").exists(),
    "serving.md": serving_agrees,
}


@pytest.mark.parametrize("page", PYTHON)
def test_python_samples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(PYTHON[page]), names)
    assert CLAIMS[page](names)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the samples name."""
    folder, (events, users, truth) = tmp_path_factory.mktemp("manual"), se.make_ticketing(100)
    labels = pd.DataFrame({"id": truth["id"], "label": truth["role"], "premium": truth["role"] == "agent"})
    tables = {"events": events, "users": users, "labels": labels, "orders": labels}
    tables |= {"today": events[events["id"] > "s00089"], "session": events[events["id"] == "s00042"]}
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "logs").mkdir()
    events.to_parquet(folder / "logs" / "day1.parquet")
    corpus = se.Corpus.from_events(events, attributes=users)
    se.NAS(8, epochs=1).fit(corpus).save(folder / "nas.seqembed")
    model = se.SequenceClassifier(pretrain=False, ensemble=False, epochs=1)
    model.fit(corpus, truth["role"].to_numpy()).save(folder / "model.seqembed")
    return folder


@pytest.mark.parametrize("page", SHELL)
def test_shell_samples(page, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    for line in SHELL[page]:
        arguments = shlex.split(line, comments=True)
        output = Path(arguments[arguments.index("-o") + 1] if "-o" in arguments else "none")
        output.unlink(missing_ok=True)
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert (stop.value.code, output.exists()) == (0, "-o" in arguments), line
        if output.suffix in (".csv", ".parquet"):
            table = pd.read_csv(output) if output.suffix == ".csv" else pd.read_parquet(output)
            assert (table["id"].is_unique, len(table)) == (True, 10 if arguments[0] == "similar" else 100), line
