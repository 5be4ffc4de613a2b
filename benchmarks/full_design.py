"""An estimate of the CPU hours that the filtering paper's full design takes: python -m benchmarks.full_design

It scales the study's saved runs. Optimistic tuning is taken to grow in proportion to its trials. For standard tuning,
which costs most, a search of the paper's size is timed beside one of the study's on a few datasets, and a line through
those times scales the others.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from openmeta.flows.resolve import resolve
from openmeta.reuse import counting_savings
from openmeta.tuning import Tuner
from tests.shared_files import shared_dataset
from tests.weka_reference import recorded_folds

RESULTS = Path(__file__).parents[1] / "studies/filter-or-tune/results.csv.gz"
LEARNERS = ["mlp", "j48", "knn", "naive_bayes", "random_forest(trees=10)", "ripper"]
SETS = ["iris", "heart-c", "vehicle", "car", "kr-vs-kp", "spambase"]
FOLDS, REPEATS, SEEDS, TRIALS, SAVED_TRIALS, EPOCHS = 10, 5, 4, 512, 30, 500 / 100


def saved_costs() -> tuple[pd.DataFrame, pd.DataFrame]:
    """CPU seconds by task and setup on all rows, at 5 x 10 folds and at 1 x 10, with the MLP at its full epochs."""
    saved = pd.read_csv(RESULTS)
    saved = saved[~saved["task"].str.contains("/max1000/")]
    saved.loc[saved["setup"].str.contains("epochs=100"), "cpu_seconds"] *= EPOCHS
    saved["setup"] = saved["setup"].str.replace("mlp(epochs=100)", "mlp")
    costs = saved.pivot_table(index="task", columns="setup", values="cpu_seconds")
    is_repeated = costs.index.str.endswith("/5x10")
    return costs[is_repeated], costs[~is_repeated]


def searches(learner: str, name: str) -> tuple[float, float]:
    """On one training fold: what the study's search is charged, and the CPU seconds of the paper's four."""
    dataset, estimator = shared_dataset(name), resolve(learner).estimator
    rows = np.flatnonzero(recorded_folds(name) != 0)
    X, y = dataset.X.take(rows), dataset.y[rows]
    Tuner(estimator, trials=8, folds=2).fit(X, y)  # Loads the kernels.
    with counting_savings() as savings:
        start = savings.clock()
        Tuner(estimator, trials=SAVED_TRIALS, folds=5).fit(X, y)
        small = savings.clock() - start
    start = time.process_time()
    tuner = Tuner(estimator, trials=TRIALS, folds=FOLDS).fit(X, y)
    full = (time.process_time() - start) * (1 if tuner.stop_reason_ == "space exhausted" else SEEDS)
    print(f"{learner} on {name}: {small:.2f} s, and {full:.1f} s at the paper's size", flush=True)
    return small, full


def seconds_of(learner: str, names: list[str], repeated: pd.DataFrame, once: pd.DataFrame) -> dict[str, float]:
    line = np.polyfit(*np.transpose([searches(learner, name) for name in names]), 1)
    per_fold = once[f"tune({learner}, trials={SAVED_TRIALS}, folds=5)"].to_numpy() / FOLDS
    trials = 1 if learner == "naive_bayes" else SEEDS * TRIALS / SAVED_TRIALS  # It has only three configurations.
    filters = [f"gfilter({learner})", f"afilter({learner}, folds=10, protocol=optimistic)"]
    return {
        "filters": repeated[filters].sum().sum(),
        "optimistic tuning": trials * repeated[f"tune({learner}, trials={SAVED_TRIALS}, protocol=optimistic)"].sum(),
        "standard tuning": REPEATS * FOLDS * np.maximum(np.polyval(line, per_fold), per_fold).sum(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="SET", help="two or more to time searches on")
    names, costs = parser.parse_args().sets, saved_costs()
    with threadpool_limits(1):
        hours = pd.DataFrame({learner: seconds_of(learner, names, *costs) for learner in LEARNERS}) / 3600
    hours["all"] = hours.sum(axis=1)
    hours.loc["all"] = hours.sum()
    print(hours.round(1).to_string())


if __name__ == "__main__":
    main()
