"""The adjusted Rand index of `Segmenter`, with all defaults, on planted segments. An argument sets the data's seed."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from common import print_header, print_row
from sklearn.metrics import adjusted_rand_score

import seqembed as se


def chains(
    seed: int, shares: list[float], items: int = 30, own_items: bool = False, length: int = 20
) -> tuple[se.Corpus, np.ndarray]:
    """Each segment has its own Markov chain over the same items, or its own taste in them. Lengths vary tenfold."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(shares), 3000, p=np.divide(shares, sum(shares)))
    moves = rng.dirichlet(np.full(items, 3 / items), (len(shares), 1 if own_items else items)).cumsum(axis=2)
    lengths = (length * rng.lognormal(0, 0.5, len(labels))).astype(int).clip(5, 10 * length)
    steps = [rng.integers(items, size=len(labels))]
    for _ in range(lengths.max()):
        steps.append((moves[labels, steps[-1] * (not own_items)] < rng.random((len(labels), 1))).sum(axis=1) % items)
    return se.Corpus(row[1 : n + 1].tolist() for row, n in zip(np.transpose(steps), lengths, strict=True)), labels


def roles(seed: int) -> tuple[se.Corpus, np.ndarray]:
    events, attributes, truth = se.make_ticketing(3000, seed=seed)
    corpus = se.Corpus.from_events(events, attributes=attributes)
    return corpus, corpus.align(truth, "role")


PLANTED: dict[str, Callable[[int], tuple[se.Corpus, np.ndarray]]] = {
    "3 ticketing roles, with times and attributes": roles,
    "2 chains over the same 30 items": partial(chains, shares=[1, 1]),
    "5 chains over the same 30 items": partial(chains, shares=[1] * 5),
    "4 chains of sizes 14:3:2:1": partial(chains, shares=[14, 3, 2, 1]),
    "3 chains over 8 items": partial(chains, shares=[1] * 3, items=8, length=40),
    "8 tastes among 200 items": partial(chains, shares=[1] * 8, items=200, own_items=True),
    "3 tastes among 20 items": partial(chains, shares=[3, 2, 1], items=20, own_items=True),
}

if __name__ == "__main__":
    print_header("Planted", "Found", "ARI", "ARI, given the number")
    for name, plant in PLANTED.items():
        corpus, truth = plant(int(sys.argv[1]) if sys.argv[1:] else 100)
        found = se.Segmenter().fit(corpus)
        given = se.Segmenter(found.encoder_, len(set(truth))).fit(corpus)
        print_row([name, found.n_segments_, *(adjusted_rand_score(truth, one.labels_) for one in (found, given))])
