"""Held-out next-item log-loss beside a smoothed Markov chain, and what word2vec and the attributes add.

    python benchmarks/next_item.py [TASK ...]

A fifth of the sequences is held out from everything, word2vec included. Every item and each sequence's end is scored;
an item that training never saw is one "unknown" class for all models.
"""

from collections import Counter
from itertools import pairwise

import numpy as np
from common import chosen, print_header, print_row, task_corpus

import seqembed as se

SEEDS = range(3)


def markov_loss(train: se.Corpus, test: se.Corpus) -> float:
    """An interpolated Kneser-Ney bigram chain. It is given its best discount on the held-out rows."""
    counts = Counter(item for row in train for item in row)
    pairs = Counter(pair for row in train for pair in pairwise(["", *row, ""]))
    totals: Counter[str] = Counter()
    for (source, _), count in pairs.items():
        totals[source] += count
    exits, entries = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    base: dict[str | None, float] = {item: n / (2 if counts[item] == 1 else 1) for item, n in entries.items()}
    base[None] = sum(count == 1 for count in counts.values()) / 2 + 0.1
    mass = sum(base.values())
    steps = [pair for row in test for pair in pairwise(["", *(item if item in counts else None for item in row), ""])]
    seen, total, kinds, backoff = np.array([(pairs[a, b], totals[a], exits[a], base[b] / mass) for a, b in steps]).T
    return min(
        -np.log(np.where(total, (np.maximum(seen - d, 0) + d * kinds * backoff) / total.clip(1), backoff)).mean()
        for d in (0.25, 0.5, 0.65, 0.75, 0.85, 0.95)
    )


def split(corpus: se.Corpus) -> tuple[se.Corpus, se.Corpus]:
    rows = np.random.default_rng(0).permutation(len(corpus))
    return corpus[rows[len(rows) // 5 :]], corpus[rows[: len(rows) // 5]]


def nas_loss(corpus: se.Corpus, **options: object) -> float:
    train, test = split(corpus)
    return float(np.mean([-se.NAS(seed=seed, **options).fit(train).score(test) for seed in SEEDS]))


if __name__ == "__main__":
    print_header("Task", "Markov chain", "NAS", "One-hot, no word2vec", "No attributes")
    for task in chosen(["pisa_clicks", "wiki_a", "checkin_takeover"]):
        usable = not task.startswith("wiki")  # those attributes describe the finished path
        corpus = task_corpus(task, attributes=usable)
        losses = [markov_loss(*split(corpus)), nas_loss(corpus), nas_loss(corpus, word2vec=False)]
        print_row([f"`{task}`", *losses, nas_loss(task_corpus(task, attributes=False)) if usable else "(none used)"])
