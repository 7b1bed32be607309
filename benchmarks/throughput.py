"""Events a second in training and embedding, beside PyTorch and stock Keras.

    python benchmarks/throughput.py [UNITSxITEMS ...]

seqembed is timed around the whole of `NAS.fit` and `NAS.transform`: vocabulary, encoding and batching
included. The peers start from integer arrays. All are warm, and see 64-wide inputs, batches of 256 and Adam
with one schedule. Past 512 items, PyTorch too gets a softmax over 512 sampled items and sparse updates. The loss is
that of the exact softmax on new sequences, after as many epochs on each side.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from common import chosen, print_header, print_row

import seqembed as se

BATCH, WIDTH, NEGATIVES, EPOCHS, ROUNDS = 256, 64, 512, 6, 3


def make_sequences(items: int, seed: int = 0) -> list[np.ndarray]:
    """20,000 sequences of log-normal length with mean 18, in which every item occurs. Token 0 starts and ends."""
    rng = np.random.default_rng(seed)
    lengths = np.maximum(1, rng.lognormal(np.log(18) - 0.32, 0.8, 20_000).round()).astype(int)
    weights = 1 / np.arange(1, items + 1)
    tokens = rng.choice(items, lengths.sum(), p=weights / weights.sum())
    follows = np.flatnonzero(rng.random(len(tokens)) < 0.4)
    tokens[follows] = tokens[follows - 1] * 7 % items  # something to learn
    tokens[rng.permutation(len(tokens))[:items]] = np.arange(items)
    return np.split(tokens + 1, np.cumsum(lengths)[:-1])


def padded(rows: list[np.ndarray], width: int) -> tuple[np.ndarray, np.ndarray]:
    """Inputs after a start token, and targets with -1 for padding."""
    lengths = np.array([len(row) for row in rows])
    tokens = np.zeros((len(rows), width + 1), np.int64)
    tokens[:, 1:][np.arange(width) < lengths[:, None]] = np.concatenate(rows)
    return tokens[:, :-1], np.where(np.arange(width) <= lengths[:, None], tokens[:, 1:], -1)


def sorted_batches(sequences: list[np.ndarray], size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    order = np.argsort([len(row) for row in sequences])
    for start in np.random.default_rng(0).permutation(np.arange(0, len(order), size)):
        rows = [sequences[at] for at in order[start : start + size]]
        yield padded(rows, len(rows[-1]) + 1)


class TorchPeer:
    def __init__(self, units: int, items: int) -> None:
        self.tokens, self.sampled = items + 1, items > NEGATIVES
        self.embedding = torch.nn.Embedding(self.tokens, WIDTH, sparse=self.sampled)
        self.lstm = torch.nn.LSTM(WIDTH, units)
        self.output = (
            torch.nn.Embedding(self.tokens, units, sparse=True) if self.sampled else torch.nn.Linear(units, self.tokens)
        )
        tables = [*self.embedding.parameters(), *self.output.parameters()]
        self.optimizers = [torch.optim.Adam([*self.lstm.parameters(), *([] if self.sampled else tables)], fused=True)]
        self.optimizers += [torch.optim.SparseAdam(tables)] if self.sampled else []

    def epoch(self, sequences: list[np.ndarray], number: int = 0) -> None:
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = 0.01 * min(1, 3 * (1 - number / EPOCHS)) ** 2
        for inputs, targets in sorted_batches(sequences, BATCH):
            hidden = self.lstm(self.embedding(torch.from_numpy(inputs.T)))[0].flatten(0, 1)
            wanted = torch.from_numpy(targets.T).flatten()
            hidden, wanted = hidden[wanted >= 0], wanted[wanted >= 0]
            if self.sampled:
                right = (hidden * self.output(wanted)).sum(1)
                rivals = hidden @ self.output(torch.randint(self.tokens, (NEGATIVES,))).T
                loss = (torch.logaddexp(right, rivals.logsumexp(1)) - right).mean()
            else:
                loss = torch.nn.functional.cross_entropy(self.output(hidden), wanted)
            loss.backward()
            for optimizer in self.optimizers:
                optimizer.step()
                optimizer.zero_grad()

    @torch.inference_mode()
    def loss(self, sequences: list[np.ndarray]) -> float:
        losses = []
        for inputs, targets in sorted_batches(sequences, 32):
            hidden = self.lstm(self.embedding(torch.from_numpy(inputs.T)))[0][torch.from_numpy(targets.T >= 0)]
            logits = hidden @ self.output.weight.T if self.sampled else self.output(hidden)
            wanted = torch.from_numpy(targets.T[targets.T >= 0])
            losses.append(torch.nn.functional.cross_entropy(logits, wanted, reduction="none"))
        return float(torch.cat(losses).mean())

    @torch.inference_mode()
    def embed(self, sequences: list[np.ndarray]) -> torch.Tensor:
        vectors = []
        for inputs, targets in sorted_batches(sequences, BATCH):
            hidden = self.lstm(self.embedding(torch.from_numpy(inputs.T)))[0]
            vectors.append(hidden[(targets >= 0).sum(1) - 1, np.arange(len(inputs))])
        return torch.cat(vectors)


def keras_rate(sequences: list[np.ndarray], units: int, items: int) -> float:
    """As the tutorials do it: padded and cut to 50 steps. Only the events that it keeps are counted."""
    import keras

    rows = [row[:49] for row in sequences]
    inputs, targets = padded(rows, 50)
    layers = keras.layers.Embedding(items + 1, WIDTH), keras.layers.LSTM(units, return_sequences=True)
    model = keras.Sequential([*layers, keras.layers.Dense(items + 1)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-1))
    model.fit(inputs[:1000], targets[:1000], batch_size=BATCH, verbose=0)
    epoch = partial(model.fit, inputs, targets, batch_size=BATCH, verbose=0)
    return sum(map(len, rows)) / min(seconds(epoch) for _ in range(ROUNDS))  # its times vary widely: take its best


def seconds(work: Callable[[], object]) -> float:
    time.sleep(0.1)  # let the other side's threads stop spinning
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(units: int, items: int) -> None:
    sequences = make_sequences(items)
    corpus, events = se.Corpus([row.astype(str).tolist() for row in sequences]), sum(map(len, sequences))
    model, peer = se.NAS(units, "random", EPOCHS, batch_size=BATCH), TorchPeer(units, items)
    se.NAS(units, "random", 1, batch_size=BATCH).fit(corpus)
    TorchPeer(units, items).epoch(sequences[:3000])
    fits = []
    for numbers in np.array_split(range(EPOCHS), ROUNDS):
        ours = seconds(partial(model.fit, corpus)) / EPOCHS
        fits += [(ours, seconds(partial(peer.epoch, sequences, number))) for number in numbers.tolist()]
    embeds = [(seconds(partial(model.transform, corpus)), seconds(partial(peer.embed, sequences))) for _ in range(7)]
    cells = [f"{units}", f"{items:,}"]
    for ours, theirs in (events / np.median(times, axis=0) for times in (fits, embeds)):
        cells += [f"{ours / 1e3:,.0f}", f"{theirs / 1e3:,.0f}", f"**{ours / theirs:.2f}x**"]
    new = make_sequences(items, seed=1)[:1000]
    cells.append(f"{-model.score([row.astype(str).tolist() for row in new]):.3f} / {peer.loss(new):.3f}")
    stock = keras_rate(sequences, units, items) if (units, items) == (64, 288) else 0
    print_row([*cells, f"{stock / 1e3:.0f} (**{events / np.median(fits, axis=0)[0] / stock:.1f}x**)" if stock else ""])


if __name__ == "__main__":
    print("Thousands of events a second, medians of alternating rounds.\n")
    print_header("Units", "Items", "`fit`", "PyTorch", "", "`transform`", "PyTorch", "", "Loss", "Stock Keras")
    for case in chosen(["64x288", "32x288", "128x288", "64x3000", "64x50000"]):
        compare(*map(int, case.split("x")))
