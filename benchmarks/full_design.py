"""An estimate of the CPU hours that the filtering paper's full design takes: `python -m benchmarks.full_design`.

The searches are nearly all of it. For each learner, the saved cells of the study give the cost of a search as a
straight line in the cost of the plain learner, and one fold of each whole dataset is timed here to read that line at.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from openmeta.data.splits import make_splits
from openmeta.flows.resolve import resolve
from openmeta.runner.warmup import warm_up
from tests.shared_files import SHARED, shared_dataset

RESULTS = Path(__file__).parents[1] / "studies/filter-or-tune/results.csv.gz"
LEARNERS = ["mlp", "j48", "knn", "naive_bayes", "random_forest(trees=10)", "ripper"]
REPEATS, TRIALS = 5, 4 * 512 / 30
# tune(L) and tune(gfilter(L)) on ten inner folds in place of five; the optimistic search has ten in both designs.
SEARCHES = {"tune({}, trials=30, folds=5)": 2 * 2, "tune({}, trials=30, protocol=optimistic)": 1}


def ten_fold_seconds(name: str) -> list[float]:
    dataset = shared_dataset(name)
    split, seconds = make_splits(dataset).folds[0], []
    for learner in LEARNERS:
        warm_up(estimator := resolve(learner).estimator)
        started = time.process_time()
        estimator.fit(dataset.X.take(split.train), dataset.y[split.train]).predict_proba(dataset.X.take(split.test))
        seconds.append(10 * (time.process_time() - started))
    return seconds


def main() -> None:
    saved = pd.read_csv(RESULTS)
    saved["setup"] = saved["setup"].str.replace("mlp(epochs=100)", "mlp")
    costs = saved.pivot_table(index="task", columns="setup", values="cpu_seconds")
    names = pd.read_csv(SHARED / "datasets/index.csv").query("filtering_standin == 1")["name"]
    plain = pd.DataFrame([ten_fold_seconds(name) for name in names], columns=LEARNERS)
    hours = pd.Series(0.0, LEARNERS)
    for learner in LEARNERS:
        for search, factor in SEARCHES.items():
            known = costs[[learner, search.format(learner)]].dropna().to_numpy().T
            # Naive Bayes has three configurations, however many trials are allowed.
            more = REPEATS * factor * (1 if learner == "naive_bayes" else TRIALS)
            hours[learner] += more * np.polyval(np.polyfit(*known, 1), plain[learner]).clip(0).sum() / 3600
    print(f"from cells on {len(costs)} datasets:", hours.round().to_string(), f"in all {hours.sum():,.0f}", sep="\n")


if __name__ == "__main__":
    main()
