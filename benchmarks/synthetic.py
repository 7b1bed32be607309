"""Synthetic event tables of any shape: five kinds of users, each with its own habits."""

import numpy as np
import pandas as pd


def make_tables(
    sequences: int, items: int = 300, length: float = 18, attributes: int = 3, seed: int = 0, first_id: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame | None, np.ndarray]:
    """Events with times, attributes that are categories and numbers by turns, and each sequence's kind."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(5, size=sequences)
    lengths = np.maximum(1, rng.lognormal(np.log(length) - 0.125, 0.5, sequences).round().astype(int))
    owners = np.repeat(np.arange(sequences), lengths)
    codes = (items ** rng.random(len(owners))).astype(int) - 1 + kinds[owners] * (items // 5 + 1)  # Zipf's law
    follows = np.flatnonzero(rng.random(len(owners)) < 0.4)
    codes[follows] = codes[follows - 1] * 7 + kinds[owners[follows]]
    clock = np.cumsum(rng.lognormal(3, 1, len(owners))).astype(np.int64)
    starts = rng.integers(1_700_000_000, 1_702_000_000, sequences) - clock[np.cumsum(lengths) - lengths]
    names = pd.Categorical.from_codes(codes % items, [f"item{at}" for at in range(items)])
    events = pd.DataFrame({"id": owners + first_id, "item": names, "time": (starts[owners] + clock).astype("M8[s]")})
    columns = {"id": np.arange(sequences) + first_id}
    for at in range(attributes):
        draws = rng.integers(8, size=sequences) + kinds
        columns[f"a{at}"] = draws + rng.random(sequences).round(2) if at % 2 else np.char.add("v", draws.astype(str))
    return events, pd.DataFrame(columns) if attributes else None, kinds
