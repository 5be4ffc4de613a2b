"""What a first use costs with an empty numba cache, alone and all together: python -m benchmarks.compile_time"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.weka_peer import print_markdown
from openmeta.errors import unknown
from openmeta.learners._catalogue import CATALOGUE, learner_class
from openmeta.runner.compiling import compile_all
from tests.learners.battery import mixed_frame

MOST_SECONDS_ALONE = 30
MOST_SECONDS_TOGETHER = 180


def use(names, rows):
    X, y = mixed_frame(rows)
    for name in names:
        learner_class(name)().fit(X, y).predict_proba(X)


def first_use(names, cores):
    """The seconds until a run can start, the kernels compiled for it, and those that only a larger table asked for."""

    def kernels():
        return len(list(Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc")))

    learners = [learner_class(name)() for name in names]
    start = time.monotonic()
    compile_all(learners, cores)
    use(names, 12)
    seconds, compiled = time.monotonic() - start, kernels()
    use(names, 1600)
    return seconds, compiled, kernels() - compiled


def measure(label, names, cores, most):
    print(f"{label}...", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache  # The fresh process inherits it.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, compiled, late = pool.submit(first_use, names, cores).result()
    return {
        "learner": label,
        "seconds": f"{seconds:.1f}",
        "kernels": compiled,
        "compiled later": late,
        "target, s": most,
        "met": "yes" if seconds < most else "NO",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", default=list(CATALOGUE), metavar="LEARNER", help="default: all")
    parser.add_argument("--only", choices=["alone", "together"])
    parser.add_argument("--cores", type=int, default=2)
    arguments = parser.parse_args()
    names, rows = arguments.learners, []
    for name in names:
        if name not in CATALOGUE:
            parser.error(str(unknown("learner", name, CATALOGUE)))
    if arguments.only != "together":
        rows += [measure(name, [name], arguments.cores, MOST_SECONDS_ALONE) for name in names]
    if arguments.only != "alone":
        rows.append(measure(f"these {len(names)} together", names, arguments.cores, MOST_SECONDS_TOGETHER))
    print_markdown(rows)


if __name__ == "__main__":
    main()
