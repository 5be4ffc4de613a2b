"""Our CPU time against Weka's, on one thread each, both warmed, in one run: python -m benchmarks.weka_speed"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from benchmarks.weka_peer import FILTER_ENSEMBLE, Weka, add_common_arguments, chosen_sets, gather, print_markdown
from tests.shared_files import dataset_index, shared_dataset
from tests.weka_reference import COUNTERPARTS, cross_validate, recorded_folds, recorded_results

FOLDS = 10
SLOW_SECONDS = 2
VERY_SLOW_SECONDS = 10
FEW_EPOCHS = 10
FEW_CELLS = 2000
NOISY_SECONDS = 0.1
WARMUP_SETS = ("labor", "iris", "heart-c", "credit-a")
WARMUP_SECONDS = 1
RULE = f"""\
Times are CPU seconds for fitting and predicting, summed over the sets.
Where Weka's recorded ten folds took over {SLOW_SECONDS} s, both sides run the first fold only, and it counts ten times.
So they do, on sets of over {FEW_CELLS:,} values, for a learner of which no times are recorded.
Where its MLP took over {VERY_SLOW_SECONDS} s, both also stop after {FEW_EPOCHS} epochs, which is not scaled up.
A set that takes Weka under {NOISY_SECONDS} s is timed twice on both sides, and the faster time counts.
Where Weka is stopped at the cap, the cap counts, so the ratio is a lower bound. Sets that it refuses are left out.
"""


class Work(NamedTuple):
    folds: np.ndarray
    repeats: int
    few_epochs: bool


class OnArrays(NamedTuple):
    """Lets a plain scikit-learn estimator be cross-validated on tables, with no encoding in its time."""

    estimator: object

    def fit(self, table, y):
        self.estimator.fit(table.values, y)
        return self

    def predict(self, table):
        return self.estimator.predict(table.values)


def work_for(weka_name, name):
    folds, recorded = recorded_folds(name), recorded_results().get((weka_name, name))
    if recorded is None:
        seconds = np.inf if shared_dataset(name).X.values.size > FEW_CELLS else 0
    else:
        seconds = (
            float(recorded["train_cpu_s"]) + float(recorded["test_cpu_s"]) if recorded["status"] == "ok" else np.inf
        )
    if seconds <= SLOW_SECONDS:
        return Work(folds, 1, False)
    return Work(np.where(folds == 0, 0, -1), FOLDS, weka_name == "MultilayerPerceptron" and seconds > VERY_SLOW_SECONDS)


def cpu_seconds(estimator, name, folds):
    dataset = shared_dataset(name)
    start = time.process_time()
    cross_validate(estimator, dataset, folds)
    return time.process_time() - start


def measure(weka_name, arguments):
    """A line per set. Each learner gets a Java process of its own, so that its code is compiled for it alone."""
    counterpart = COUNTERPARTS[weka_name]
    standins = [name for name, entry in dataset_index().items() if entry["filtering_standin"] == "1"]
    with Weka() as weka:

        def contenders(few_epochs):
            if few_epochs:
                return f"{weka_name} -N {FEW_EPOCHS}", counterpart.build(epochs=FEW_EPOCHS)
            return weka_name, counterpart.build()

        theirs, ours = contenders(weka_name == "MultilayerPerceptron")
        for name in WARMUP_SETS:
            first_fold = np.where(recorded_folds(name) == 0, 0, -1)
            weka.run(theirs, name, first_fold, warmup=WARMUP_SECONDS)
            cpu_seconds(ours, name, first_fold)
        for name in chosen_sets(arguments.sets or standins, arguments):
            work = work_for(weka_name, name)
            theirs, ours = contenders(work.few_epochs)
            cap = np.inf if weka_name in FILTER_ENSEMBLE or work.repeats == 1 else arguments.cap
            run = weka.run(theirs, name, work.folds, cap)
            if run is None and not weka.was_capped:
                continue
            seconds, weka_seconds = cpu_seconds(ours, name, work.folds), run.cpu_seconds if run else cap
            if weka_seconds < NOISY_SECONDS:
                weka_seconds = min(weka_seconds, weka.run(theirs, name, work.folds).cpu_seconds)
                seconds = min(seconds, cpu_seconds(ours, name, work.folds))
            line = {"dataset": name, "seconds": seconds, "weka_seconds": weka_seconds, "repeats": work.repeats}
            line |= {"few_epochs": work.few_epochs, "capped": run is None, "sklearn_seconds": np.nan}
            if weka_name == "RandomForest" and not shared_dataset(name).X.cardinalities.any():
                forest = OnArrays(RandomForestClassifier(random_state=1))
                line["sklearn_seconds"] = cpu_seconds(forest, name, work.folds)
            yield line


def summarise(weka_name, sets):
    ratio = sets.weka_seconds.sum() / sets.seconds.sum()
    return {
        "learner": COUNTERPARTS[weka_name],
        "sets": len(sets),
        "on one fold": (sets.repeats > 1).sum(),
        "with few epochs": sets.few_epochs.sum(),
        "ours, s": f"{sets.seconds.sum():.2f}",
        "Weka's, s": f"{sets.weka_seconds.sum():.2f}",
        "times as fast": f"{'over ' if sets.capped.any() else ''}{ratio:.1f}",
    }


def report(figures, count):
    times = ["seconds", "weka_seconds", "sklearn_seconds"]
    figures[times] = figures[times].mul(figures.repeats, axis=0)
    by_learner = dict(list(figures.groupby("weka", sort=False)))
    print_markdown([summarise(*each) for each in by_learner.items()])
    print(RULE)
    if by_learner.keys() >= set(FILTER_ENSEMBLE):
        mean = gmean([by_learner[name].weka_seconds.sum() / by_learner[name].seconds.sum() for name in FILTER_ENSEMBLE])
        print(f"- Geometric mean over the nine of the filter ensemble: {mean:.1f}")
    numeric = figures.dropna(subset="sklearn_seconds")
    if len(numeric):
        ratio = numeric.sklearn_seconds.sum() / numeric.seconds.sum()
        least = (numeric.sklearn_seconds / numeric.seconds).min()
        print(
            f"- random_forest on the {len(numeric)} numeric sets: {ratio:.1f} times as fast as scikit-learn's", end=""
        )
        print(f" ({least:.1f} on the worst)")
    for weka_name, sets in by_learner.items():
        costly = sets.nlargest(count, "seconds").itertuples()
        listed = ", ".join(f"{s.dataset} {s.seconds:.2f} s (Weka {s.weka_seconds:.2f})" for s in costly)
        print(f"- {COUNTERPARTS[weka_name]}, costliest sets: {listed}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    parser.add_argument("--cap", type=float, default=5, help="Weka's CPU seconds for a slow fold, outside the nine")
    parser.add_argument("--worst", type=int, default=6, help="how many of each learner's costliest sets to list")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        report(gather(lambda name: measure(name, arguments), "speed.csv", arguments), arguments.worst)


if __name__ == "__main__":
    main()
