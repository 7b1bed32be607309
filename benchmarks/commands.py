"""Wall time and peak memory of the commands, each in a new process. Linux only."""

import os
import subprocess
import sys
import tempfile
import time

from common import print_header, print_row, task_folder


def measure(title: str, folder: str, *arguments: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "seqembed", *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "NUMBA_CACHE_DIR": folder},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    print_row([title, f"{time.perf_counter() - start:.2f}", f"{usage.ru_maxrss / 1024:,.0f}"])


if __name__ == "__main__":
    pisa = task_folder("pisa_clicks").resolve()
    data = pisa / "events.parquet", "--attributes", pisa / "attributes.parquet"
    print_header("Command", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        measure("`--help`", folder, "--help")
        measure("`demo`, first use", folder, "demo")
        measure("`demo`, afterwards", folder, "demo")
        measure("`fit` on `pisa_clicks`", folder, "fit", *data, "-o", "model")
        measure("`embed` on `pisa_clicks`", folder, "embed", *data, "--model", "model", "-o", "vectors.parquet")
