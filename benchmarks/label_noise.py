"""Finding and surviving flipped training labels, against cleanlab: python -m benchmarks.label_noise"""

import argparse
import resource

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from openmeta.analysis.tables import format_table
from openmeta.data.splits import make_splits
from openmeta.data.task import Dataset, Split
from openmeta.filtering import GFilter
from openmeta.fit_cache import Candidate, Sample
from openmeta.learners import KNN
from tests.shared_files import shared_dataset

# Sets of under 1,000 rows on which good learners reach 90%, so that few labels can be wrong to begin with.
CLEAN_SETS = ("iris", "wine", "zoo", "vote", "breast-w", "ionosphere", "dermatology", "wdbc", "soybean", "anneal")
FLIPPED_SHARE = 0.2
MOST_MEMORY_MIB = 1024


def with_flips(y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A fifth of the labels become another of the classes present."""
    present, codes = np.unique(y, return_inverse=True)
    rows = random.choice(len(y), round(FLIPPED_SHARE * len(y)), replace=False)
    codes[rows] = (codes[rows] + random.integers(1, len(present), len(rows))) % len(present)
    return present[codes]


def cleanlab_suspicion(sample: Sample, folds: int, seed: int) -> np.ndarray:
    """From scikit-learn's forest of 100 trees, on the folds that the filter uses."""
    forest = Candidate(RandomForestClassifier(random_state=seed))
    parts = sample.folds(folds, seed)
    probabilities = np.vstack([forest.output(sample, train, test) for train, test in parts])
    return -get_label_quality_scores(sample.y, probabilities[np.concatenate([test for _, test in parts]).argsort()])


def one_fold(dataset: Dataset, split: Split) -> dict[str, float]:
    X, clean = dataset.X.take(split.train), dataset.y[split.train]
    noisy = with_flips(clean, np.random.default_rng(split.fold))
    unseen = dataset.X.take(split.test), dataset.y[split.test]
    filtered = GFilter(KNN()).fit(X, noisy)
    return {
        "AUC hardness": roc_auc_score(noisy != clean, filtered.hardness_),
        "AUC cleanlab": roc_auc_score(noisy != clean, cleanlab_suspicion(Sample(X, noisy), filtered.folds, 1)),
        "knn clean": KNN().fit(X, clean).score(*unseen),
        "knn flipped": KNN().fit(X, noisy).score(*unseen),
        "gfilter(knn) flipped": filtered.score(*unseen),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=CLEAN_SETS)
    parser.add_argument("--folds", default="5")
    arguments = parser.parse_args()
    rows = {}
    for name in arguments.sets:
        dataset = shared_dataset(name)
        rows[name] = pd.DataFrame(one_fold(dataset, split) for split in make_splits(dataset, arguments.folds)).mean()
    table = pd.DataFrame(rows).T
    table.loc["mean"] = mean = table.mean()
    print(format_table(table.reset_index(names="set"), "markdown"))
    recovered = (mean["gfilter(knn) flipped"] - mean["knn flipped"]) / (mean["knn clean"] - mean["knn flipped"])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    passed = [mean["AUC hardness"] >= mean["AUC cleanlab"], recovered >= 0.5, peak < MOST_MEMORY_MIB]
    print(f"The filter recovers {recovered:.0%} of the accuracy lost. Peak memory: {peak:.0f} MiB.")
    print(f"{sum(passed)} of {len(passed)} targets met.")
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
