"""The default detector on outliers planted in real sequences: ROC AUC per kind, and whether `explain` points right.

    python benchmarks/planted.py [TASK ...]

Each kind spoils 0.4% of the sequences, and the detector is fitted on all of them together. It flags 4%. Of the
flagged rows with a planted event, "pointed" is the share where `explain` names that event or the next.
"""

import numpy as np
import pandas as pd
from common import chosen, print_header, print_row, task_table
from planting import EVENT_KINDS, KINDS, plant
from sklearn.metrics import roc_auc_score

import seqembed as se

SHARE, ROWS = 0.004, 10_000


def trial(task: str, seed: int) -> pd.DataFrame:
    events, attributes = task_table(task, "events"), task_table(task, "attributes").iloc[:ROWS]
    events, attributes, truth = plant(events[events["id"].isin(attributes["id"])], attributes, SHARE, seed)
    corpus = se.Corpus.from_events(events, attributes=attributes)
    table = se.OutlierDetector(seed=seed, contamination=0.04).fit(corpus).explain(corpus)
    return table.merge(truth.rename(columns={"kind": "planted", "position": "at"}), how="left")


def auc(table: pd.DataFrame, kind: str) -> float:
    rows = table[table["planted"].isna() | (table["planted"] == kind)]
    return float(roc_auc_score(rows["planted"].notna(), rows["score"]))


if __name__ == "__main__":
    print_header("Task", *KINDS, "Pointed")
    for task in chosen(["pisa_clicks", "loan_applications"]):
        tables = [trial(task, seed) for seed in (1, 2, 3)]  # the defaults were chosen on seed 0
        flagged = pd.concat(tables).query(
            "outlier and planted in @EVENT_KINDS", local_dict={"EVENT_KINDS": EVENT_KINDS}
        )
        pointed = (flagged["position"] - flagged["at"]).isin([0, 1])
        aucs = [np.mean([auc(table, kind) for table in tables]) for kind in KINDS]
        print_row([f"`{task}`", *aucs, f"{pointed.mean():.0%} of {len(pointed)}"])
