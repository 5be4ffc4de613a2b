"""Whether `fit` and `advise` keep their budgets, from 100 rows to a million: python -m benchmarks.automl_limits

Each runs as a command with a fresh cache, on a synthetic table of 20 numbers and one label. Start-up, which no budget
covers, is timed as a fit with next to no budget, and is taken off.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.weka_peer import print_markdown
from openmeta import AutoClassifier, load_model


def table(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, 20))).add_prefix("x").assign(colour=random.choice([*"abcdef"], rows))
    score = X["x0"] * X["x1"] + np.sin(3 * X["x2"]) + (X["colour"] == "a") + random.normal(0, 0.5, rows)
    return X.assign(answer=np.where(score > 0, "yes", "no"))


def command(folder: Path, *words: object) -> tuple[float, float]:
    """Return its wall seconds and its peak MiB."""
    with TemporaryDirectory() as cache:
        started = time.monotonic()
        line = [sys.executable, "-m", "openmeta", "--cache", cache, *map(str, words), "--target", "answer"]
        _, status, usage = os.wait4(subprocess.Popen(line, cwd=folder, stdout=sys.stderr).pid, 0)
    if status:
        sys.exit(f"{words[0]} failed")
    return time.monotonic() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=30)
    budget, lines = parser.parse_args().budget, []
    with TemporaryDirectory() as name:
        folder = Path(name)
        for rows in (100, 10_000, 1_000_000):
            table(rows).to_parquet(folder / f"{rows}.parquet")
        start_up = min(command(folder, "fit", "100.parquet", "--out", each, "--budget", 0.01)[0] for each in "ab")
        for verb, rows in (("fit", 100), ("fit", 1_000_000), ("advise", 10_000)):
            out = ["--out", f"{rows}.model"] * (verb == "fit")
            seconds, peak = command(folder, verb, f"{rows}.parquet", "--budget", budget, *out)
            line = {"command": verb, "rows": f"{rows:,}", "s": f"{seconds - start_up:.1f}", "MiB": f"{peak:.0f}"}
            model = load_model(folder / out[1]) if out else None
            lines.append(line | {"one row, ms": f"{one_row(model):.0f}" if model else ""})
    print(f"A budget of {budget:g} s, after {start_up:.1f} s of start-up.\n")
    print_markdown(lines)


def one_row(model: AutoClassifier) -> float:
    row, times = table(1), []
    for _ in range(11):
        started = time.monotonic()
        model.predict_proba(row)
        times.append(1000 * (time.monotonic() - started))
    return float(np.median(times))


if __name__ == "__main__":
    main()
