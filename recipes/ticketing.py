"""Frauds in ticketing sessions, and the NAS paper's motivating case as dendrograms.

The sessions are synthetic, since the paper's Amadeus logs are private. With --data, the folder holds your own
events.csv (id, item, time), attributes.csv (id, ...) and truth.csv (id, role, fraud), as `se.make_ticketing` gives.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import compare, find, parser, print_reasons, save
from scipy.cluster.hierarchy import dendrogram, linkage

import seqembed as se
from seqembed import baselines


def dendrograms(corpus: se.Corpus, truth: pd.DataFrame, seed: int, path: Path) -> None:
    """A borrowed login beside its owner's sessions, and beside the administrators' sessions that it most resembles."""
    fraud = int(np.flatnonzero(truth["fraud"] == "borrowed login")[0])
    joint = se.NAS(seed=seed).fit(corpus)
    views = {
        "Events alone": se.NAS(seed=seed).fit_transform(list(corpus)),
        "Attributes alone": joint.attribute_vectors(corpus),
        "Both together": joint.transform(corpus),
    }
    events, attributes, _ = (np.linalg.norm(vectors - vectors[fraud], axis=1) for vectors in views.values())
    honest = np.flatnonzero(truth["fraud"] == "")
    owner = honest[attributes[honest] == attributes[honest].min()]
    typical = np.linalg.norm(views["Events alone"] - np.median(views["Events alone"][owner], axis=0), axis=1)
    rows = [fraud, *owner[np.argsort(typical[owner])[:4]], *honest[np.argsort(events[honest])[:4]]]
    names = ["FRAUD", *(f"{truth['role'].iloc[row]} {corpus.ids[row]}" for row in rows[1:])]
    figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
    for panel, (title, vectors) in zip(axes, views.items(), strict=True):
        dendrogram(linkage(vectors[rows], "single"), labels=names, orientation="right", ax=panel, color_threshold=0)
        panel.set(title=title, xlabel="distance", xlim=(-0.02 * panel.get_xlim()[1], None))
        for label in panel.get_yticklabels():
            label.set(color="crimson" if label.get_text() == "FRAUD" else "black", size=10)
        closer = np.mean(baselines.knn_distance(vectors, 1) < baselines.knn_distance(vectors, 1)[fraud])
        print(f"{title}: the borrowed login is further from its nearest neighbour than {closer:.1%} of sessions are")
    figure.suptitle("An administrator's actions under an agent's name")
    save(figure, path)


def main() -> None:
    args = parser(__doc__, needs_data=False).parse_args()
    if args.data:
        events, attributes, truth = (find(args.data, f"{name}.csv") for name in ("events", "attributes", "truth"))
    else:
        print("These sessions are synthetic.")
        events, attributes, truth = se.make_ticketing(fraud_share=0.01, seed=args.seed)
    corpus = se.Corpus.from_events(events, attributes=attributes)
    truth = pd.DataFrame({name: corpus.align(truth, name) for name in ("role", "fraud")}).fillna("")
    print(corpus)

    detector = se.OutlierDetector(seed=args.seed, verbose=True).fit(corpus)
    print_reasons(detector, corpus)
    paper = baselines.paper_scores(corpus, baselines.paper_embeddings(corpus, seed=args.seed)).droplevel(1, axis=1)
    scores = {"seqembed": detector.outlier_scores_, **paper.rename(columns={"NAS": "NAS, as in the paper"})}
    compare(truth["fraud"] != "", scores, args.out / "ticketing.png")
    if (truth["fraud"] == "borrowed login").any():
        dendrograms(corpus, truth, args.seed, args.out / "ticketing-dendrograms.png")


if __name__ == "__main__":
    main()
