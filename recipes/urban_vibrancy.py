"""Rank a city's regions by how vibrant they will be, from how people moved between kinds of places before.

Data: dataset_TSMC2014_NYC.txt from https://sites.google.com/site/yangdingqi/home/foursquare-dataset, by Yang, Zhang,
Zheng and Yu (IEEE TSMC 2015).
"""

import warnings
from functools import cache
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import parser, save
from foursquare import read_checkins, split_in_time
from graph_rivals import WIDTH, out_of_fold, print_over_seeds, skip_gram
from scipy.stats import entropy, kendalltau
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import ndcg_score
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import BernoulliRBM
from sklearn.preprocessing import minmax_scale

import seqembed as se

FEWEST_CHECKINS, BETA = 30, 1.0
warnings.filterwarnings("ignore", category=ConvergenceWarning)


def add_regions(checkins: pd.DataFrame, metres: float) -> pd.DataFrame:
    """Regions are the squares of a grid."""
    north = checkins["latitude"] * 111_195
    east = checkins["longitude"] * 111_195 * np.cos(np.radians(checkins["latitude"].median()))
    checkins = checkins.assign(north=north, east=east)
    return checkins.assign(region=checkins.groupby([north // metres, east // metres]).ngroup())


def vibrancy(counts: pd.DataFrame) -> np.ndarray:
    """The F-score of a region's check-ins and of their categories' entropy, each scaled to run from 0 to 1."""
    frequency = minmax_scale(counts.sum(axis=1))
    diversity = minmax_scale(entropy(counts.to_numpy() + 1e-12, axis=1) * counts.any(axis=1))
    return (1 + BETA**2) * frequency * diversity / (BETA**2 * frequency + diversity).clip(1e-12)


def arrivals(checkins: pd.DataFrame) -> se.Corpus:
    """A sequence per check-in: the user's previous one, if within a day, and then itself."""
    previous = checkins.groupby("user")[["category", "time"]].shift()
    previous = previous[checkins["time"] - previous["time"] < pd.Timedelta(days=1)]
    events = pd.concat([previous, checkins[["category", "time"]]]).sort_index(kind="stable")
    return se.Corpus.from_events(events.rename_axis("id"), item="category")


def neighbouring(checkins: pd.DataFrame) -> tuple[se.Corpus, np.ndarray]:
    """For the distance graph: a step to each venue from each of its five nearest, and the region of each step."""
    venues = checkins.drop_duplicates("venue")
    near = NearestNeighbors(n_neighbors=5).fit(venues[["north", "east"]]).kneighbors(return_distance=False)
    own, kinds = np.repeat(np.arange(len(venues)), 5), venues["category"].to_numpy()
    return se.Corpus(zip(kinds[near.ravel()], kinds[own], strict=True)), venues["region"].to_numpy()[own]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--metres", type=float, default=600, help="the side of a region")
    args = options.parse_args()
    earlier, later = split_in_time(add_regions(read_checkins(args.data), args.metres))
    trips, kept = arrivals(earlier), (earlier.groupby("region")["user"].transform("size") >= FEWEST_CHECKINS).to_numpy()
    sentences = earlier.groupby("user")["category"].agg(list).tolist()
    trips, earlier = trips[kept], earlier[kept]
    counts = pd.crosstab(earlier["region"], earlier["category"])
    truth = vibrancy(pd.crosstab(later["region"], later["category"]).reindex(counts.index, fill_value=0))
    print(f"{len(counts)} regions. {trips}")
    moves, nearby = (trips, earlier["region"].to_numpy()), neighbouring(earlier)

    def rank(vectors: Any, seed: int) -> np.ndarray:
        return out_of_fold(vectors, np.sqrt(truth), seed)

    @cache
    def fitted(seed: int, distance: bool, **settings: Any) -> se.CollectiveEncoder:
        corpus, regions = nearby if distance else moves
        return se.CollectiveEncoder(seed=seed, **settings).fit(corpus, groups=regions)

    def collective(seed: int, weighted: bool = True, distance: bool = False, **settings: Any) -> np.ndarray:
        encoder = fitted(seed, distance, **settings).set_params(weighted=weighted)
        return rank(encoder.region_vectors(*(nearby if distance else moves)).reindex(counts.index, fill_value=0), seed)

    def measure(scores: np.ndarray, seed: int) -> dict[str, float]:
        figures = {f"NDCG@{top}": ndcg_score([truth], [scores], k=top) for top in (5, 10, 15, 20)}
        return figures | {"tau": kendalltau(truth, scores).statistic}

    logs, width = np.log1p(counts.to_numpy()), min(WIDTH, *counts.shape)
    methods = {
        "seqembed": collective,
        "  averaged graph": lambda seed: collective(seed, views=None),
        "  distance graph": lambda seed: collective(seed, distance=True),
        "  unweighted aggregation": lambda seed: collective(seed, weighted=False),
        "plain autoencoder": lambda seed: collective(seed, weighted=False, views=None, edge_weight=1),
        "NMF": lambda seed: rank(NMF(width, random_state=seed).fit_transform(logs), seed),
        "RBM": lambda seed: rank(
            BernoulliRBM(WIDTH, n_iter=50, random_state=seed).fit_transform(logs / logs.max()), seed
        ),
        "skip-gram": lambda seed: rank(skip_gram(sentences, counts, seed), seed),
        "category counts": lambda seed: rank(logs, seed),
        "earlier vibrancy": lambda seed: vibrancy(counts),
    }
    print_over_seeds("The ranking of the later period", methods, measure, args.seed)

    centres = earlier.groupby("region")[["longitude", "latitude"]].median()
    figure, panels = plt.subplots(1, 2, figsize=(12, 6), layout="constrained", sharex=True, sharey=True)
    maps = {"predicted from the earlier graphs": collective(args.seed).clip(0) ** 2, "observed later": truth}
    for panel, (title, scores) in zip(panels, maps.items(), strict=True):
        dots = panel.scatter(*centres.to_numpy().T, c=scores, s=22, marker="s", cmap="magma_r", vmin=0, vmax=1)
        panel.set(title=f"Vibrancy, {title}", xlabel="longitude", facecolor="#dde3e8")
        panel.set_aspect(1 / np.cos(np.radians(centres["latitude"].median())))
    figure.colorbar(dots, ax=panels, shrink=0.7)
    save(figure, args.out / "urban_vibrancy.png")


if __name__ == "__main__":
    main()
