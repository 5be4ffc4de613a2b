"""What the loop costs: the demo, the runner's overhead per cell, a second job, and `--help`.

Run it on an idle machine: `python -m benchmarks.loop [demo] [overhead] [jobs] [help]`.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from openmeta import Lab
from openmeta.data.builtin import builtin_datasets


def command_seconds(*arguments: str, **environment: str) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "openmeta", *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - started


def builtin_lab(folder: Path) -> Lab:
    lab = Lab(folder)
    for dataset in builtin_datasets():
        lab.add(dataset.to_frame(), dataset.target.name, name=dataset.name, suite="built-in")
    return lab


def demo(scratch: Path) -> str:
    cold = {"NUMBA_CACHE_DIR": str(scratch / "numba"), "MPLCONFIGDIR": str(scratch / "fonts")}
    first, second = (command_seconds("demo", "--out", str(scratch / "demo"), **cold) for _ in range(2))
    return f"demo: {first:.1f} s the first time, compiling included (target: under 90), {second:.1f} s after (under 20)"


def overhead(scratch: Path) -> str:
    """All but fitting and predicting: reading the flow, planning, slicing folds, scoring and storing."""
    flows = [f"j48(min_leaf={leaf}, confidence={level / 100})" for leaf in range(1, 21) for level in range(1, 26)]
    with builtin_lab(scratch / "overhead") as lab:
        task = lab.sql("SELECT task FROM tasks WHERE dataset LIKE 'iris%'")["task"][0]
        lab.run(task, "j48(min_leaf=50)", jobs=1)
        started = time.perf_counter()
        runs = lab.run(task, flows, jobs=1)
        added = (time.perf_counter() - started - runs["cpu_seconds"].sum()) / len(runs)
    return f"runner: {added * 1000:.1f} ms added to each of {len(runs)} ten-fold cells on iris (target: under 10)"


def jobs(scratch: Path) -> str:
    """The whole command, with the start of its workers."""
    flows = [f"sklearn.ensemble.RandomForestClassifier(seed={seed})" for seed in range(1, 4)] + ["j48", "oner"]
    seconds = []
    for count in ("1", "2"):
        builtin_lab(scratch / count).close()
        run = ["--cache", str(scratch / count), "run", "--suite", "built-in", "--jobs", count]
        command_seconds(*run, "--flow", "j48(min_leaf=50)", "oner(min_bucket=50)")
        seconds.append(command_seconds(*run, "--flow", *flows))
    one, two = seconds
    return f"jobs: {one:.1f} s with one, {two:.1f} s with two: {one / two:.2f} times as fast (target: 1.7)"


def help(_: Path) -> str:
    return f"--help: {median(command_seconds('--help') for _ in range(9)):.2f} s (target: under 0.3)"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (demo, overhead, jobs, help)}
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as folder:
            print(parts[name](Path(folder)), flush=True)
