"""`partial_fit` on one day of a shop's orders at a time, for a month, beside the model left as it was.

    python benchmarks/updates.py [FIRST_DAY]

The model is fitted on all that comes before the first day. Each figure is `score` on the seven days after the day that
was learnt. The baseline is the items' frequencies up to that day, with half a count added to each.
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import chosen, print_header, print_row
from sklearn.metrics.pairwise import paired_cosine_distances

import seqembed as se

DAY = pd.Timedelta(days=1)


def frequency_score(past: pd.DataFrame, week: pd.DataFrame) -> float:
    counts = past["item"].value_counts()
    ends = past.groupby(["id", "time"]).ngroups
    total = counts.sum() + ends + (len(counts) + week["item"][~week["item"].isin(counts.index)].nunique()) / 2
    logs = np.log((week["item"].map(counts).fillna(0) + 0.5) / total)
    return float((logs.sum() + week["id"].nunique() * np.log(ends / total)) / (len(week) + week["id"].nunique()))


if __name__ == "__main__":
    events = pd.read_parquet(Path(os.environ["SEQEMBED_DATA"], "next_item", "retail.parquet"))
    first = pd.Timestamp(chosen(["2011-11-01"])[0])
    earlier = se.Corpus.from_events(events[events["time"] < first])
    left, updated = (se.NAS().fit(earlier) for _ in range(2))
    days = []
    for day in pd.date_range(first, periods=30):
        today = events[events["time"].between(day, day + DAY, "left")]
        following = events[events["time"].between(day + DAY, day + 8 * DAY, "left")]
        if len(today):
            week = se.Corpus.from_events(following)
            before, start = updated.score(week), time.perf_counter()
            updated.partial_fit(se.Corpus.from_events(today))
            seconds, counted = time.perf_counter() - start, frequency_score(events[events["time"] <= day], following)
            days.append((counted, left.score(week), updated.score(week), updated.score(week) - before, seconds))
    counted, old, new, changes, seconds = np.transpose(days)
    cosines = 1 - paired_cosine_distances(left.transform(earlier), updated.transform(earlier))
    print_header("Frequencies", "Left as it was", "Updated", "Worst day's change", "Lowest cosine", "Seconds a day")
    print_row([counted.mean(), old.mean(), new.mean(), changes.min(), float(cosines.min()), f"{seconds.mean():.1f}"])
