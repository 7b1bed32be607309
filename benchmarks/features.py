"""Seconds and peak gigabytes of every feature, through Python and through the shell, cold and warm. Linux only.

    python benchmarks/features.py [SHAPE ...] [--only FEATURE ...] [--shell]

Every shape is timed warm in Python, in a process of its own. The first shape, or with --shell each, is also timed cold
and through the commands. Cold is a feature's first call in a new process with no compiled code cached.

Networks train for one epoch, so that shapes compare by their work; heads are single networks with up to 20,000 labels;
`explain` is for 1,000 rows. The peers are pandas for `read` and, for `fit` and `embed`, PyTorch's LSTM on the items
alone: it has no word2vec, times or attributes.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import print_header, print_row, run_process
from synthetic import make_tables

import seqembed as se

SHAPES = {  # sequences, items, mean length, attributes
    "usual": (5_000, 300, 18, 3),
    "200-sequences": (200, 300, 18, 3),
    "1M-sequences": (1_000_000, 300, 4, 3),
    "4-items": (5_000, 4, 18, 3),
    "100k-items": (20_000, 100_000, 18, 3),
    "length-2": (5_000, 300, 2, 3),
    "length-2000": (200, 300, 2_000, 3),
    "0-attributes": (5_000, 300, 18, 0),
    "200-attributes": (5_000, 300, 18, 200),
}
HEADS, GRAPHS = ("nas", "textcnn", "bilstm"), ("collective", "dynamic", "structured")
FINETUNE = "finetune DATA --labels labels.csv --model nas --no-ensemble --epochs 1"
COMMANDS = {
    "read": "pack DATA -o all.corpus",
    "fit": "fit DATA --epochs 1 -o cli.nas",
    "embed": "embed DATA --model nas -o vectors.parquet",
    "outliers": "outliers DATA --model nas -o scores.csv",
    "explain": "outliers DATA --model detector -o scores.csv",
    **{f"head {head}": f"{FINETUNE} --head {head} -o cli.head" for head in HEADS},
    "predict": "predict DATA --model classifier -o predictions.csv",
    **{name: f"fit DATA --encoder {name} -o cli.graph" for name in GRAPHS},
    "report": "report DATA --model detector -o report.html",
}


class Features:
    """Each takes from the folder what earlier ones left there, so any can be the first in a process."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.corpus = self.read()
        self.y = self.corpus.align(folder / "labels.csv", "label")

    def read(self) -> se.Corpus:
        attributes = self.folder / "attributes.csv"
        return se.Corpus.from_events(self.folder / "events.csv", attributes=attributes if attributes.exists() else None)

    def calls(self) -> dict[str, tuple[Callable[[Any], Any], str | None, str | None]]:
        """Per feature: the call, the saved model that it is given, and the name to save its result under."""
        corpus, y = self.corpus, self.y

        def head(name: str) -> Callable[[Any], Any]:
            return lambda nas: se.SequenceClassifier(nas, name, ensemble=False, epochs=1).fit(corpus, y)

        def graphs(name: str) -> Callable[[Any], Any]:
            return lambda _: getattr(se, f"{name.title()}Encoder")().fit_transform(corpus)

        return {
            "read": (lambda _: self.read(), None, None),
            "word2vec": (self.word2vec, None, None),
            "fit": (lambda _: se.NAS(epochs=1).fit(corpus), None, "nas"),
            "embed": (lambda nas: nas.transform(corpus), "nas", None),
            "outliers": (lambda nas: se.OutlierDetector(nas).fit(corpus), "nas", "detector"),
            "explain": (lambda detector: detector.explain(corpus[:1000]), "detector", None),
            **{f"head {name}": (head(name), "nas", "classifier" if name == "nas" else None) for name in HEADS},
            "predict": (lambda classifier: classifier.predict_proba(corpus), "classifier", None),
            **{name: (graphs(name), None, None) for name in GRAPHS},
            "report": (lambda detector: se.report(corpus, detector), "detector", None),
            "save": (lambda nas: nas.save(self.folder / "copy"), "nas", None),
            "load": (lambda _: se.load(self.folder / "nas"), None, None),
        }

    def word2vec(self, _: None) -> None:
        from seqembed.data.features import Features
        from seqembed.estimators.word2vec import item_vectors

        features = Features.fit(self.corpus.contents)
        data = features.encode(self.corpus.contents)
        item_vectors(None, features.items, data, np.arange(len(data)), np.random.default_rng(0))

    def measure(self, only: list[str]) -> dict[str, tuple[float, float]]:
        figures = {}
        for name, (call, needs, leaves) in self.calls().items():
            if not only or name in only:
                model = needs and se.load(self.folder / needs)
                Path("/proc/self/clear_refs").write_text("5")  # resets the peak
                start = time.perf_counter()
                result = call(model)
                peak = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])
                figures[name] = time.perf_counter() - start, peak / 1024
                if leaves:
                    result.save(self.folder / leaves)
        return figures

    def peers(self) -> dict[str, float]:
        from reading import with_pandas
        from throughput import TorchPeer, seconds

        contents = self.corpus.contents
        sequences, peer = np.split(contents.codes + 1, contents.offsets[1:-1]), TorchPeer(64, len(contents.items))
        peer.epoch([row[:20] for row in sequences[:100]])
        return {
            "read": seconds(lambda: with_pandas(self.folder / "events.csv", "c", dates=True))
            + sum(seconds(partial(pd.read_csv, path, index_col="id")) for path in self.folder.glob("attributes.csv")),
            "fit": seconds(lambda: peer.epoch(sequences)),
            "embed": seconds(lambda: peer.embed(sequences)),
        }


def write(folder: Path, *shape: int) -> None:
    events, attributes, kinds = make_tables(*shape)
    events.to_csv(folder / "events.csv", index=False)
    pd.DataFrame({"label": kinds[:20_000] % 2}).to_csv(folder / "labels.csv", index_label="id")
    if attributes is not None:
        attributes.to_csv(folder / "attributes.csv", index=False)


def work(folder: Path, mode: str, only: list[str]) -> None:
    """In a process of its own, so that one shape's memory is not counted for the next."""
    if mode == "warm":
        (small := folder / "small").mkdir()
        write(small, 60, 20, 10, 2)
        Features(small).measure(
            [name for name in Features(small).calls() if name not in GRAPHS and (not only or name in only)]
        )
    figures = Features(folder).peers() if mode == "peers" else Features(folder).measure(only)
    (folder / "figures.json").write_text(json.dumps(figures))


def in_python(folder: Path, mode: str, only: list[str], **variables: str) -> dict[str, Any]:
    run_process(__file__, "--work", folder, mode, "--only", *only, **variables)
    return dict(json.loads((folder / "figures.json").read_text()))


def cell(seconds: float, megabytes: float) -> str:
    return f"{seconds:.{2 if seconds < 1 else 1}f} / {megabytes / 1024:.1f}"


def every_interface(folder: Path, warm: dict[str, Any]) -> None:
    data = "events.csv" + " --attributes attributes.csv" * (folder / "attributes.csv").exists()
    print_header("Feature", "Python, cold", "Python, warm", "Shell, cold", "Shell, warm")
    for name, figures in warm.items():
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            runs = [in_python(folder, "cold", [name], NUMBA_CACHE_DIR=first)[name], figures]
            for _ in range(2 * (name in COMMANDS)):
                command = COMMANDS[name].replace("DATA", data).split()
                runs.append(run_process("-m", "seqembed", *command, cwd=folder, NUMBA_CACHE_DIR=second))
        print_row([name, *(cell(*run) for run in runs), *[""] * (4 - len(runs))])
    with tempfile.TemporaryDirectory() as cache:
        for name in ("--help", "demo"):
            runs = [run_process("-m", "seqembed", name, NUMBA_CACHE_DIR=cache, TMPDIR=cache) for _ in range(2)]
            print_row([f"`{name}`", "", "", *(cell(*run) for run in runs)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--only", nargs="*", default=[], help="features, with those whose models they need")
    parser.add_argument("--shell", action="store_true")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        return work(Path(args.work[0]), args.work[1], args.only)
    columns = {}
    for shape in args.shapes:
        with tempfile.TemporaryDirectory() as name:
            write(folder := Path(name), *SHAPES[shape])
            warm, peers = in_python(folder, "warm", args.only), in_python(folder, "peers", [])
            columns[shape] = {
                name: cell(*run) + (f" ({peers[name]:.2f})" if name in peers else "") for name, run in warm.items()
            }
            print(shape, columns[shape], file=sys.stderr, flush=True)
            if args.shell or shape == "usual":
                print(f"\n{shape}: seconds / peak GB\n")
                every_interface(folder, warm)
    print("\nWarm, in Python: seconds / peak GB (the peer's seconds)\n")
    print_header("Feature", *columns)
    for name, row in pd.DataFrame(columns).iterrows():
        print_row([name, *row])


if __name__ == "__main__":
    main()
