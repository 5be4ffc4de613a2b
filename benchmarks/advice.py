"""The time of `openmeta advise` on a CSV file of 10,000 rows, once compiled: python -m benchmarks.advice"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

ROWS = 10_000
MOST_SECONDS = 10


def write_table(path, columns):
    """Five classes; a quarter of the columns are nominal, and 2% of the values are missing."""
    X, y = make_classification(ROWS, columns, n_informative=8, n_classes=5, random_state=1)
    frame = pd.DataFrame(X).add_prefix("x").round(4).mask(np.random.default_rng(1).random(X.shape) < 0.02)
    for name in frame.columns[::4]:
        frame[name] = pd.qcut(frame[name], 4, labels=list("abcd"))
    frame.assign(y=np.array(list("vwxyz"))[y]).to_csv(path, index=False)


def timed(*arguments):
    """Wall and CPU seconds of the command, from the start of Python."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "openmeta", *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    times = []
    with TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        for columns in (20, 100):
            write_table(file, columns)
            command = ("--cache", Path(folder, "cache"), "advise", file, "--target", "y")
            if not times:
                timed(*command)  # It compiles what is not compiled yet.
            wall, cpu = timed(*command)
            times.append(cpu)
            print(f"{ROWS:,} rows, {columns} columns: {cpu:.1f} s of CPU time, {wall:.1f} s by the clock", flush=True)
    is_met = max(times) < MOST_SECONDS
    print(f"The target of {MOST_SECONDS} s of CPU time is {'met' if is_met else 'missed'}.")
    raise SystemExit(not is_met)


if __name__ == "__main__":
    main()
