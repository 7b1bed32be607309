"""Profile users by their graphs of place categories, and predict where they go next and what they try anew.

Data: dataset_TSMC2014_NYC.txt from https://sites.google.com/site/yangdingqi/home/foursquare-dataset, by Yang, Zhang,
Zheng and Yu (IEEE TSMC 2015).
"""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import parser, save
from foursquare import read_checkins, split_in_time
from graph_rivals import deepwalk, out_of_fold, print_over_seeds, shares
from sklearn.decomposition import PCA

import seqembed as se


def precision(scores: np.ndarray, wanted: np.ndarray, top: int) -> float:
    """The share of the ``top`` categories that are right, over the users for whom any is."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    return float(np.take_along_axis(wanted, best, axis=1)[wanted.any(axis=1)].mean())


def main() -> None:
    args = parser(__doc__).parse_args()
    earlier, later = split_in_time(read_checkins(args.data))
    corpus = se.Corpus.from_events(earlier, id="user", item="category")
    print(corpus)
    counts = pd.crosstab(earlier["user"], earlier["category"]).loc[corpus.ids]
    visited = pd.crosstab(later["user"], later["category"]).reindex_like(counts).fillna(0).to_numpy() > 0
    known, active = counts.to_numpy() > 0, visited.any(axis=1)
    popularity = known.mean(axis=0)

    def predict(vectors: np.ndarray, seed: int) -> np.ndarray:
        """Which categories each user visits later, learnt from other users."""
        return out_of_fold(vectors[active], visited[active], seed)

    @cache
    def fitted(seed: int, substructures: str | None) -> se.StructuredEncoder:
        return se.StructuredEncoder(substructures=substructures, seed=seed).fit(corpus)

    def structured(seed: int, substructures: str | None = "both") -> np.ndarray:
        return predict(fitted(seed, substructures).transform(corpus), seed)

    def measure(scores: np.ndarray, seed: int) -> dict[str, float]:
        new, wanted = np.where(known[active], -np.inf, scores), visited[active]
        figures = {f"next P@{top}": precision(scores, wanted, top) for top in (1, 5, 10)}
        return figures | {f"new P@{top}": precision(new, wanted & ~known[active], top) for top in (1, 5, 10)}

    methods = {
        "seqembed": structured,
        "  nodes alone": lambda seed: structured(seed, "nodes"),
        "  cycles alone": lambda seed: structured(seed, "cycles"),
        "plain autoencoder": lambda seed: structured(seed, None),
        "DeepWalk": lambda seed: predict(deepwalk(corpus, seed), seed),
        "popularity": lambda seed: np.tile(popularity, (active.sum(), 1)),
        "own counts": lambda seed: counts.to_numpy()[active] + popularity,
        "own counts, through ridge": lambda seed: predict(np.sqrt(shares(counts)), seed),
    }
    print_over_seeds("Precision on the later period", methods, measure, args.seed)

    encoder = fitted(args.seed, "both")
    agreement = encoder.detector_agreement(se.Corpus.from_events(later, id="user", item="category"))
    print("F1 of the CNN against the exact search, on the later graphs:", pd.Series(agreement).round(3).to_dict())
    cycles = encoder.find_substructures(corpus).query("kind == 'cycle'").value_counts(["source", "target"])
    print(f"\nThe edges that lie on most users' frequent cycles:\n{cycles.head().to_string()}\n")

    points, favourite = PCA(2).fit_transform(encoder.transform(corpus)), counts.idxmax(axis=1).to_numpy()
    figure, panel = plt.subplots(figsize=(8, 6), layout="constrained")
    panel.scatter(*points.T, s=10, color="lightgrey")
    for name in pd.Series(favourite).value_counts().index[:8]:
        panel.scatter(*points[favourite == name].T, s=12, label=name.replace("$", r"\$"))
    panel.set(title="User profiles, on their two main axes", xticks=[], yticks=[])
    panel.legend(title="Most visited")
    save(figure, args.out / "user_profiles.png")


if __name__ == "__main__":
    main()
