"""The memory that the command takes to add a large dataset and to run `naive_bayes` and `j48` on it.

    python benchmarks/large_data.py [--rows 1000000] [--procedure 10] [--jobs N]

The figure is the peak resident memory of the command and its workers together, Python and its libraries included.
Each process counts with its own peak, as Linux records it. The exit status is 1 if a step passes four times the table.
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import csv, parquet

COLUMNS = 50
TARGET = 4


def write_files(folder: Path, rows: int) -> None:
    """Normal values with all their 17 digits. Five columns decide among three classes, and 5% of labels are noise."""
    random = np.random.default_rng(0)
    values = random.normal(size=(COLUMNS, rows))
    classes = np.digitize(values[0] + values[1] * values[2] + np.abs(values[3]) - values[4] / 2, [0.2, 1.4])
    classes = np.where(random.random(rows) < 0.05, random.integers(3, size=rows), classes)
    labels = np.array(["a", "b", "c"])[classes]
    table = pa.table({f"x{position}": column for position, column in enumerate(values)} | {"class": labels})
    parquet.write_table(table, folder / "large.parquet")
    csv.write_csv(table, folder / "large.csv")


def measure(*arguments: str) -> tuple[int, float, str]:
    """Bytes, CPU seconds and the output."""
    process = psutil.Popen([sys.executable, "-m", "openmeta", *arguments], stdout=subprocess.PIPE, text=True)
    peaks, seconds = {}, {}
    while process.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):  # It may have ended just now.
            for each in (process, *process.children(recursive=True)):
                peaks[each.pid] = int(Path(f"/proc/{each.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
                seconds[each.pid] = sum(each.cpu_times()[:2])
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"openmeta {' '.join(arguments)} failed")
    return sum(peaks.values()), sum(seconds.values()), process.stdout.read()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--procedure", default="10")
    parser.add_argument("--jobs")
    options = parser.parse_args()
    size, ratios = options.rows * COLUMNS * 8, []
    print(f"{options.rows:,} x {COLUMNS}, {size / 1e6:,.0f} MB; procedure {options.procedure}")
    with TemporaryDirectory() as scratch:
        write_files(folder := Path(scratch), options.rows)
        adding = ["--target", "class", "--procedure", options.procedure]
        # Under one name, the second file is taken only if it gives the very same task.
        steps = {f"add {kind}": ["add", str(folder / f"large.{kind}"), *adding] for kind in ("parquet", "csv")}
        for flow in ("naive_bayes", "j48"):
            steps[f"run {flow}"] = [
                "run",
                "--task",
                "large",
                "--flow",
                flow,
                *(["--jobs", options.jobs] if options.jobs else []),
            ]
        for name, arguments in steps.items():
            peak, seconds, _ = measure("--cache", str(folder / "cache"), *arguments)
            ratios.append(peak / size)
            print(f"{name}: {peak / 1e6:,.0f} MB, {ratios[-1]:.2f} times the table, {seconds:.0f} CPU s", flush=True)
        results = measure("--cache", str(folder / "cache"), "sql", "SELECT flow, status, accuracy FROM results")[2]
    print(results, end="")
    return int(max(ratios) > TARGET or "failed" in results)


if __name__ == "__main__":
    sys.exit(main())
