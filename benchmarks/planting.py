"""Plant outliers of known kind and place in real sequences."""

import numpy as np
import pandas as pd

EVENT_KINDS = ("skipped", "inserted", "repeated", "swapped", "late")
KINDS = (*EVENT_KINDS, "wrong attributes", "no beginning", "no end", "shuffled")


def plant(
    events: pd.DataFrame, attributes: pd.DataFrame, share: float, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Spoil ``share`` of the sequences in each way. Returns events, attributes and the truth: id, kind, position.

    An inserted item is any of the corpus's, each as likely. A late event waits ten times the 95th percentile of its
    transition's gaps. Wrong attributes are those of another row. Each event keeps its own gap.
    """
    rng = np.random.default_rng(seed)
    groups = events.groupby("id", sort=False)
    events = events.assign(gap=groups["time"].diff().dt.total_seconds().fillna(0), source=groups["item"].shift())
    events["slow"] = events.groupby(["source", "item"])["gap"].transform("quantile", 0.95)
    eligible = groups.size().index[(groups.size() >= 5) & (groups["item"].nunique() >= 3)]
    kinds = np.repeat(KINDS, round(share * groups.ngroups))
    victims = rng.choice(eligible, len(kinds), replace=False)
    items, rows_of = events["item"].unique(), events.groupby("id").indices
    spoiled, truth = [events[~events["id"].isin(victims)]], []
    original, donors = attributes.set_index("id"), {}
    for key, kind in zip(victims, kinds, strict=True):
        rows = events.iloc[rows_of[key]].to_dict("records")
        changes = [at for at in range(1, len(rows) - 1) if rows[at]["item"] != rows[at + 1]["item"]]
        at = int(rng.choice(changes or [1]))
        if kind == "skipped":
            del rows[at]
        elif kind == "inserted":
            rows.insert(at, rows[at] | {"item": rng.choice(items)})
        elif kind == "repeated":
            rows.insert(at, dict(rows[at]))
            at += 1
        elif kind == "swapped":
            rows[at], rows[at + 1] = rows[at + 1], rows[at]
        elif kind == "late":
            rows[at]["gap"] = 10 * max(rows[at]["slow"], 1)
        elif kind == "wrong attributes":
            others = original[(original != original.loc[key]).any(axis=1)]
            donors[key] = rng.choice(others.index)
        elif kind == "no beginning":
            rows, at = rows[at:], 0
        elif kind == "no end":
            rows = rows[:at]
        else:
            rows = [rows[place] for place in rng.permutation(len(rows))]
        table = pd.DataFrame(rows)
        spoiled.append(table.assign(time=table["time"].iloc[0] + pd.to_timedelta(table["gap"].cumsum(), "s")))
        truth.append((key, kind, at))
    events = pd.concat(spoiled).drop(columns=["gap", "source", "slow"])
    attributes = original.loc[[donors.get(key, key) for key in original.index]].set_axis(original.index).reset_index()
    return events, attributes, pd.DataFrame(truth, columns=["id", "kind", "position"])
