"""``seqembed demo``."""

import tempfile
from pathlib import Path
from typing import Annotated

from .common import Quiet, Seed, check_output, import_keras_quietly, output_option
from .outliers import print_top


def demo(
    output: Annotated[Path | None, output_option("The report. Default: in a new temporary folder.")] = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Run the whole pipeline on synthetic ticketing sessions. Needs no download."""
    if output is not None:
        check_output(output, [], (".html", ".htm"))
    from ..data.corpus import Corpus
    from ..data.ticketing import make_ticketing

    events, attributes, truth = make_ticketing(1200, seed=seed)
    corpus = Corpus.from_events(events, attributes=attributes)
    print(f"These ticketing sessions are synthetic, with {(truth['fraud'] != '').sum()} planted frauds.\n{corpus}\n")
    import_keras_quietly()
    from ..estimators.nas import NAS
    from ..estimators.outliers.detector import OutlierDetector
    from ..reporting.page import report

    nas = NAS(seed=seed, verbose=not quiet).fit(corpus)
    print("\nItems near 'pay':", ", ".join(item for item, _ in nas.wv.most_similar("pay", topn=3)))
    sessions = dict(zip(corpus.ids, corpus, strict=True))
    key = corpus.ids[0]
    print(f"\nEach session is now {nas.dv.vector_size} numbers. The nearest to {key}:")
    for other, similarity in [(key, 1.0), *nas.dv.most_similar(key, topn=2)]:
        print(f"  {other}  {similarity:.3f}  {' > '.join(sessions[other])}")

    print("\nFor outliers, each session is scored by one of four networks: the one that never saw it.")
    detector = OutlierDetector(seed=seed, verbose=not quiet).fit(corpus)
    table = detector.explain(corpus)
    frauds = truth.loc[truth["fraud"] != "", "id"]
    found = table.nlargest(len(frauds), "score")["id"].isin(frauds).sum()
    print(f"\nThe {len(frauds)} most unusual sessions, found without labels; {found} of them are planted frauds:")
    print_top(table, len(frauds))

    output = output or Path(tempfile.mkdtemp(prefix="seqembed-"), "demo.html")
    report(corpus, nas, detector=detector, title="Synthetic ticketing sessions", seed=seed).save(output)
    print(f"\nOpen the report in a browser: {output.resolve()}")
