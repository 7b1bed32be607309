"""The report, look-alikes and single sequences, on synthetic data with times and three attributes."""

import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from common import print_header, print_row
from sklearn.preprocessing import normalize
from synthetic import make_tables

import seqembed as se


def median_milliseconds(call: Callable[[], object]) -> str:
    return f"{np.median(timeit.repeat(call, number=1, repeat=2000)) * 1000:.2f} ms"


def report(nas: se.NAS, corpus: se.Corpus) -> None:
    start = time.perf_counter()
    size = len(se.report(corpus, nas).html.encode())
    print_row([f"`report` on {len(corpus):,} sequences", f"{time.perf_counter() - start:.0f} s, {size / 1e6:.1f} MB"])


def look_alikes(nas: se.NAS, corpus: se.Corpus) -> None:
    """A result counts as right if it is as similar as the true tenth."""
    start = time.perf_counter()
    index = se.SimilarityIndex(nas, corpus)
    print_row(
        [f"`SimilarityIndex` on {len(corpus):,} sequences: embed and build", f"{time.perf_counter() - start:.0f} s"]
    )
    vectors, rows = normalize(nas.transform(corpus)), np.random.default_rng(0).choice(len(corpus), 300)
    index.similar(0)
    start = time.perf_counter()
    found = [index.similar(row)["id"].to_numpy() for row in rows]
    each = (time.perf_counter() - start) / len(rows)
    exact = (vectors @ vectors[row] for row in rows)
    recall = np.mean([true[ids] >= np.partition(true, -11)[-11] - 1e-6 for true, ids in zip(exact, found, strict=True)])
    print_row(["`similar`, by id", f"{each * 1000:.1f} ms, recall@10 {recall:.3f}"])


def one_sequence(nas: se.NAS, corpus: se.Corpus) -> None:
    items, times = [f"item{at}" for at in range(20)], list(range(1_700_000_000, 1_700_000_200, 10))
    attributes = {"a0": "v3", "a1": 4.5, "a2": "v6"}
    print_row(["`infer_vector`, 20 events", median_milliseconds(lambda: nas.infer_vector(items, attributes, times))])
    session = nas.start_session(attributes)
    print_row(["A live session's `add`", median_milliseconds(lambda: session.add("item3", times[0]))])
    with tempfile.TemporaryDirectory() as folder:
        se.export_onnx(nas, Path(folder, "nas.onnx"))
        runtime = onnxruntime.InferenceSession(Path(folder, "nas.onnx"))

    def inputs(corpus: se.Corpus) -> dict[str, np.ndarray]:
        events = {"items": np.concatenate(list(corpus)).astype(object), "times": corpus.contents.times / 1e6}
        columns = {f"attribute:{name}": cells.to_numpy() for name, cells in corpus.attributes.items()}
        return events | columns | {"lengths": corpus.lengths}

    single = inputs(se.Corpus([items], [attributes], times=[times]))
    print_row(["The same 20 events in onnxruntime", median_milliseconds(lambda: runtime.run(None, single))])
    error = np.abs(runtime.run(None, inputs(corpus))[0] - nas.transform(corpus)).max()
    print_row([f"ONNX against `transform`, {len(corpus):,} sequences", f"largest difference {error:.0e}"])


if __name__ == "__main__":
    events, attributes, _ = make_tables(1_000_000)
    corpus = se.Corpus.from_events(events, attributes=attributes)
    nas = se.NAS(epochs=2).fit(corpus[:100_000])
    print_header("What", "Result")
    report(nas, corpus[:100_000])
    look_alikes(nas, corpus)
    one_sequence(nas, corpus[:2000])
