"""Score drivers over time from GPS points, and map where driving is riskiest.

The scores behind the PTARL slides are not public, so the scorer learns from simulated drivers of known style. On real
tracks its scores only rank windows by their likeness to those styles.

Data, optional: go_track_tracks.csv and go_track_trackspoints.csv, the UCI repository's "GPS Trajectories", by Cruz,
Macedo, Barreto and Guimarães. Or a folder in the layout of T-Drive (Yuan, Zheng, Xie and Sun; Microsoft Research): a
.txt file per taxi, without a header, of id, time, longitude and latitude.
"""

from functools import cache
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import find, parser, save
from graph_rivals import Methods, deepwalk, item_counts, out_of_fold, print_over_seeds, ridge, shares
from scipy.stats import kendalltau
from simulated_drivers import INTERVAL, simulate
from sklearn.metrics import mean_squared_error, ndcg_score, r2_score, roc_auc_score

import seqembed as se


def read_points(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The points, and Go!Track's table of tracks."""
    if any(folder.rglob("go_track_tracks.csv")):
        points = pd.read_csv(find(folder, "go_track_trackspoints.csv"))
        return points.assign(id=points["track_id"]), pd.read_csv(find(folder, "go_track_tracks.csv"), index_col="id")
    files = [path for path in sorted(find(folder, "[0-9]*.txt").parent.glob("[0-9]*.txt")) if path.stat().st_size]
    return pd.concat(pd.read_csv(path, names=["id", "time", "longitude", "latitude"]) for path in files), None


@cache
def fitted(corpus: se.Corpus, seed: int, **settings: Any) -> se.DynamicEncoder:
    return se.DynamicEncoder(seed=seed, **settings).fit(corpus)


def methods(corpus: se.Corpus) -> Methods:
    def dynamic(**settings: Any) -> Any:
        return lambda seed: fitted(corpus, seed, **settings).transform(corpus)

    return {
        "seqembed": dynamic(),
        "  without peers": dynamic(peer_weight=0),
        "  without the GRU": dynamic(gru=False),
        "plain autoencoder": dynamic(gru=False, peer_weight=0),
        "DeepWalk": lambda seed: deepwalk(corpus, seed, walks=1000),
        "state frequencies": lambda seed: shares(item_counts(corpus)),
    }


def compare_scores(corpus: se.Corpus, truth: np.ndarray, first_seed: int) -> None:
    def measure(vectors: np.ndarray, seed: int) -> dict[str, float]:
        guess = out_of_fold(vectors, truth, seed)
        figures = {"squared error x100": 100 * mean_squared_error(truth, guess), "R2": r2_score(truth, guess)}
        return figures | {"tau": kendalltau(truth, guess).statistic, "NDCG@10": ndcg_score([truth], [guess], k=10)}

    print_over_seeds("Scores of simulated drivers", methods(corpus), measure, first_seed)


def compare_tracks(corpus: se.Corpus, tracks: pd.DataFrame, first_seed: int) -> None:
    """One phone's tracks share a fold, so that no method gains by knowing the rider."""
    phone, bus, rating = tracks["id_android"].to_numpy(), tracks["car_or_bus"] == 2, tracks["rating"]

    def measure(vectors: np.ndarray, seed: int) -> dict[str, float]:
        guess = out_of_fold(vectors, rating, seed, phone)
        figures = {"bus AUC": roc_auc_score(bus, out_of_fold(vectors, bus, seed, phone))}
        return figures | {"rating R2": r2_score(rating, guess), "rating tau": kendalltau(rating, guess).statistic}

    pace = {"seconds between fixes": lambda seed: np.log(tracks[["pace"]])}  # a habit of the app, not of the driver
    print_over_seeds("Vehicle type and traffic rating on Go!Track", {**methods(corpus), **pace}, measure, first_seed)


def draw(states: pd.DataFrame, scores: pd.Series, pace: float, title: str, path: Path) -> None:
    """Scores over time for the safest and the riskiest of the longer tracks, and the mean score of each place."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(13, 5.5), layout="constrained")
    tracks = scores.groupby("id").agg(["mean", "size"])
    means = tracks.loc[tracks["size"] >= tracks["size"].quantile(0.75), "mean"]
    for name, track in (("safest", means.idxmax()), ("riskiest", means.idxmin())):
        starts = scores[track].index.get_level_values("start")
        left.plot((starts - starts[0]).total_seconds() * pace / 60, scores[track].to_numpy(), marker=".", label=name)
    left.set(title=f"Score per window ({title})", xlabel="minutes", ylabel="score; higher is safer")
    left.legend()
    windows = scores.rename("score").reset_index().astype({"start": states["time"].dtype}).sort_values("start")
    points = pd.merge_asof(states.sort_values("time"), windows, left_on="time", right_on="start", by="id")
    low, high = points[["longitude", "latitude"]].quantile([0.25, 0.75]).to_numpy()
    margin = 1.2 * (high - low).max() + 1e-3  # the town, without the odd long trip
    extent = np.transpose([low - margin, high + margin]).ravel()
    cells = right.hexbin(
        points["longitude"], points["latitude"], points["score"], gridsize=30, extent=extent, mincnt=5, cmap="RdYlBu"
    )
    right.set(title="Risky places, in red", xlabel="longitude", ylabel="latitude")
    figure.colorbar(cells, label="mean score")
    save(figure, path)


def main() -> None:
    args = parser(__doc__, needs_data=False).parse_args()
    real = None if args.data is None else read_points(args.data)
    points, truth = simulate()
    states = se.driving_states(points)
    corpus = simulated = se.Corpus.from_events(states, values=["speed"])
    print(f"Simulated: {corpus}")
    compare_scores(simulated, truth[simulated.ids].to_numpy(), args.seed)
    if real is not None:
        states = se.driving_states(real[0])
        corpus = se.Corpus.from_events(states, values=["speed"])
        print(f"Real: {corpus}")
        if real[1] is not None:
            paces = states.groupby("id")["time"].agg(lambda times: times.diff().median().total_seconds())
            compare_tracks(corpus, real[1].assign(pace=paces.fillna(paces.median())).loc[corpus.ids], args.seed)

    encoder = fitted(simulated, args.seed)
    known = encoder.window_vectors(simulated)
    scorer = ridge().fit(known, truth[known.index.get_level_values("id")])
    pace = states.groupby("id")["time"].diff().median().total_seconds() / INTERVAL
    states["time"] = states["time"].min() + (states["time"] - states["time"].min()) / pace  # on the simulated clock
    windows = encoder.window_vectors(se.Corpus.from_events(states))
    scores = pd.Series(scorer.predict(windows), windows.index)
    draw(states, scores, pace, "real tracks, simulated scorer" if real else "simulated", args.out / "driving.png")


if __name__ == "__main__":
    main()
