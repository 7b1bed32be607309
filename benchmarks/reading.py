"""Seconds from a CSV file of 10 million events to time-ordered sequences, beside pandas and DuckDB.

The rows are in order of time, so the ids are interleaved. pandas reads, sorts by time and groups the items into lists.
Each figure is the best of two.
"""

import tempfile
import timeit
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import print_header, print_row
from synthetic import make_tables

import seqembed as se


def with_pandas(path: Path, engine: str, dates: bool) -> object:
    events = pd.read_csv(path, engine=engine, parse_dates=["time"] if dates else None)
    return events.sort_values("time", kind="stable").groupby("id", sort=False)["item"].agg(list)


def with_duckdb(path: Path) -> object:
    return duckdb.read_csv(str(path)).aggregate("id, list(item order by time)", "id").to_arrow_table()


def measure(path: Path, title: str, dates: bool) -> None:
    readers = [
        lambda: se.Corpus.from_events(path),
        lambda: with_pandas(path, "c", dates),
        lambda: with_pandas(path, "pyarrow", dates),
        lambda: with_duckdb(path),
    ]
    ours, *peers = (min(timeit.repeat(read, number=1, repeat=2)) for read in readers)
    print_row([title, f"{ours:.1f}", *(f"{peer:.1f} ({peer / ours:.1f}x)" for peer in peers)])


if __name__ == "__main__":
    events = make_tables(555_556, attributes=0)[0].sort_values("time", kind="stable")
    print_header("File", "seqembed", "pandas", "pandas, Arrow's parser", "DuckDB")
    with tempfile.TemporaryDirectory() as folder:
        path, plain = Path(folder, "events.csv"), pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(
            pa.table(events.assign(id="u" + events["id"].astype(str)).reset_index(drop=True)), path, plain
        )
        measure(path, "Text ids, ISO times", dates=True)
        pyarrow.csv.write_csv(pa.table(events.astype({"time": "int64"}).reset_index(drop=True)), path, plain)
        measure(path, "Whole-number ids, Unix times", dates=False)
