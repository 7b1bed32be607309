"""Seconds and peak memory near the limits on distinct items and on classes, each in a new process.

    python benchmarks/limits.py

Items: each occurs twice, in sequences of 20. Classes: 2,000 sequences, of which four in five name their class.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row, run_process


def measured(folder: str, command: str) -> str:
    seconds, megabytes = run_process("-m", "seqembed", *command.split(), "--quiet", cwd=folder)
    return f"{seconds:.0f} s, {megabytes / 1024:.1f} GB"


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        print_header("Classes", "`finetune`")
        for classes in (2, 100, 1000):
            labels, items = np.arange(2000) % classes, rng.integers(50, size=(2000, 9))
            items[:, 0] = np.where(rng.random(2000) < 0.8, 50 + labels, 0)
            pd.DataFrame({"id": range(2000), "item": items.tolist(), "label": labels}).to_parquet(f"{folder}/e.parquet")
            print_row([f"{classes:,}", measured(folder, "finetune e.parquet --labels e.parquet -o model")])
        print()
        print_header("Items", "`fit`, one epoch", "`embed`", "Model file")
        for count in (100_000, 1_000_000, 2_000_000):
            events = pd.DataFrame({"id": np.arange(2 * count) // 20, "item": rng.permutation(2 * count) // 2})
            events.to_parquet(f"{folder}/e.parquet")
            cells = [measured(folder, "fit e.parquet --epochs 1 -o model")]
            cells.append(measured(folder, "embed e.parquet --model model -o v.npy"))
            print_row([f"{count:,}", *cells, f"{Path(folder, 'model').stat().st_size / 1e9:.2f} GB"])
