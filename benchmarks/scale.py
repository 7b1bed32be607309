"""From Parquet parts through `pack`, one epoch of `fit`, and `embed`, each in a new process.

    python benchmarks/scale.py [MILLIONS_OF_EVENTS ...]

Events have times, and sequences three attributes. Peak memory is the resident size, mapped pages included.
"""

import tempfile
from pathlib import Path

from common import chosen, print_header, print_row, run_process

_WRITE = """
import sys, pandas as pd
from synthetic import make_tables
tables = []
for part in range(int(sys.argv[1])):
    events, attributes, _ = make_tables(55_556, seed=part, first_id=55_556 * part)
    events.sort_values("time").to_parquet(f"{sys.argv[2]}/events/{part}.parquet", index=False)
    tables.append(attributes)
pd.concat(tables).to_parquet(f"{sys.argv[2]}/attributes.parquet", index=False)
"""
COMMANDS = {
    "pack": "pack events --attributes attributes.parquet -o all.corpus",
    "fit": "fit all.corpus --epochs 1 -o model -q",
    "embed": "embed all.corpus --model model -o vectors.parquet -q",
}

if __name__ == "__main__":
    print_header("Events", *(f"`{name}`" for name in COMMANDS), "`fit` and `embed`, µs an event")
    for millions in chosen(["10", "100"]):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "events").mkdir()
            run_process("-c", _WRITE, millions, folder, cwd=Path(__file__).parent)
            runs = [run_process("-m", "seqembed", *command.split(), cwd=folder) for command in COMMANDS.values()]
        cells = (f"{seconds:.0f} s, {megabytes / 1024:.1f} GB" for seconds, megabytes in runs)
        print_row([f"{millions} million", *cells, f"{(runs[1][0] + runs[2][0]) / int(millions):.2f}"])
