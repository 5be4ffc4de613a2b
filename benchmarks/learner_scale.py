"""Time and peak memory on large data, each job in a process of its own: python -m benchmarks.learner_scale"""

import argparse
import logging
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.weka_peer import chosen_learners, print_markdown
from benchmarks.weka_speed import cpu_seconds
from openmeta.data.table import Table
from tests.shared_files import shared_dataset
from tests.weka_reference import COUNTERPARTS, recorded_folds

MOST_MIB = 1024
GROWTH_SET = "skin-segmentation"
GROWTH_SECONDS = 2


def alone(job, *arguments):
    """What `job` returns in a fresh process, and that process's peak memory in MiB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, job, *arguments).result()


def _measured(job, *arguments):
    logging.getLogger("openmeta.data").setLevel(logging.ERROR)
    with threadpool_limits(1):
        result = job(*arguments)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def warmed(weka_name):
    learner = COUNTERPARTS[weka_name].build()
    cpu_seconds(learner, "labor", recorded_folds("labor"))
    return learner


def time_folds(weka_name, name, count):
    folds = recorded_folds(name)
    return cpu_seconds(warmed(weka_name), name, np.where(folds < count, folds, -1))


def time_tree(multiple):
    """Copies after the first are moved by up to half a unit, so that they bring new values and no equal rows."""
    dataset, learner = shared_dataset(GROWTH_SET), warmed("J48")
    values = np.tile(dataset.X.values, (multiple, 1))
    values[len(dataset) :] += np.random.default_rng(0).uniform(-0.5, 0.5, values[len(dataset) :].shape)
    table, y = Table(values, dataset.X.attributes, dataset.target), np.tile(dataset.y, multiple)
    start = time.process_time()
    learner.fit(table, y)
    return len(y), time.process_time() - start, learner.tree_.size


def report_folds(learners, sets, count):
    rows = []
    for weka_name in learners:
        for name in sets:
            print(f"{weka_name} on {name}...", file=sys.stderr, flush=True)
            seconds, peak = alone(time_folds, weka_name, name, count)
            rows.append(
                {
                    "learner": COUNTERPARTS[weka_name],
                    "set": name,
                    "folds": count,
                    "CPU s": f"{seconds:.1f}",
                    "peak MiB": f"{peak:.0f}",
                    f"under {MOST_MIB} MiB": "yes" if peak < MOST_MIB else "NO",
                }
            )
    print_markdown(rows)


def report_growth(multiples):
    results = [alone(time_tree, multiple) for multiple in sorted({1, *multiples})]
    print_markdown(
        [
            {
                f"j48 on {GROWTH_SET}, rows": f"{rows:,}",
                "nodes": nodes,
                "CPU s": f"{seconds:.2f}",
                "ns per n log2 n": f"{1e9 * seconds / (rows * np.log2(rows)):.0f}",
                "peak MiB": f"{peak:.0f}",
            }
            for (rows, seconds, nodes), peak in results
        ]
    )
    (_, seconds, _), _ = results[0]
    print(f"The set itself takes under {GROWTH_SECONDS} s: {'yes' if seconds < GROWTH_SECONDS else 'NO'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", default=["nine"], metavar="LEARNER", help="default: the filter ensemble")
    parser.add_argument("--sets", nargs="+", default=["letter", "adult"], metavar="SET")
    parser.add_argument("--folds", type=int, default=10, choices=range(1, 11), help="how many of the folds to run")
    parser.add_argument("--multiples", type=int, nargs="+", default=[2, 5, 10], help=f"of the rows of {GROWTH_SET}")
    arguments = parser.parse_args()
    learners = chosen_learners(arguments.learners)
    report_folds(learners, arguments.sets, arguments.folds)
    if "J48" in learners:
        report_growth(arguments.multiples)


if __name__ == "__main__":
    main()
