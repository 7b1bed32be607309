"""The NAS paper's experiment on Wikispeedia: find the few paths that start in another subject.

Data: paths_finished.tsv and categories.tsv from https://snap.stanford.edu/data/wikispeedia.html, by West and Leskovec
(WWW 2012) and West, Pineau and Precup (IJCAI 2009). The paper names neither its subjects nor all of its attributes.
"""

from pathlib import Path
from urllib.parse import unquote

import pandas as pd
from common import compare, find, parser, print_reasons

import seqembed as se
from seqembed import baselines

PATHS, OUTLIER_SHARE = 3500, 0.02


def read(folder: Path, name: str, columns: list[str]) -> pd.DataFrame:
    return pd.read_csv(find(folder, name), sep="\t", comment="#", names=columns)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--normal", default="Science", help="the subject in which most paths start")
    options.add_argument("--outlier", default="Geography")
    args = options.parse_args()
    paths = read(args.data, "paths_finished.tsv", ["player", "started", "seconds", "path", "rating"])
    subjects = read(args.data, "categories.tsv", ["page", "subject"])
    subjects["subject"] = subjects["subject"].str.split(".").str[1]
    subjects = subjects.groupby("page")["subject"].agg(lambda names: "+".join(sorted(set(names))))
    paths["pages"] = paths["path"].str.split(";")
    paths["games_by_player"] = paths.groupby("player")["path"].transform("size")
    start = paths["pages"].str[0].map(subjects)  # this defines the label, so it is no attribute
    normal, other = (
        paths[start == name].sample(frac=1, random_state=args.seed) for name in (args.normal, args.outlier)
    )
    if normal.empty or other.empty:
        raise SystemExit(f"Choose --normal and --outlier among: {', '.join(start.value_counts().index[:12])}")
    normal = normal.iloc[: round(PATHS * (1 - OUTLIER_SHARE))]
    paths = pd.concat([normal, other.iloc[: max(1, round(len(normal) * OUTLIER_SHARE))]]).sort_index()

    started, clicks = pd.to_datetime(paths["started"], unit="s"), paths["pages"].str.len()
    attributes = paths[["seconds", "rating", "games_by_player"]].assign(
        target_subject=paths["pages"].str[-1].map(subjects),
        clicks=clicks,
        back_clicks=paths["path"].str.count("<"),
        seconds_per_page=paths["seconds"] / clicks,
        hour=started.dt.hour,
        weekday=started.dt.day_name(),
        year=started.dt.year,
    )
    corpus = se.Corpus(
        ([unquote(page) for page in row if page != "<"] for row in paths["pages"]), attributes, paths.index
    )
    print(corpus)

    detector = se.OutlierDetector(seed=args.seed, verbose=True).fit(corpus)
    print_reasons(detector, corpus)
    paper = baselines.paper_scores(corpus, baselines.paper_embeddings(corpus, seed=args.seed)).droplevel(1, axis=1)
    scores = {"seqembed": detector.outlier_scores_, **paper.rename(columns={"NAS": "NAS, as in the paper"})}
    compare(start[paths.index] == args.outlier, scores, args.out / "wikispeedia.png")


if __name__ == "__main__":
    main()
