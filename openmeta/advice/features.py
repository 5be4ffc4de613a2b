"""How advice sees a dataset: a few qualities, and how four quick learners do on it."""

import logging

import numpy as np
import pandas as pd

from openmeta.advice.variants import MARKS
from openmeta.data.splits import make_splits
from openmeta.data.task import Dataset
from openmeta.fit_cache import Candidate, Sample
from openmeta.flows.resolve import resolve
from openmeta.qualities.sampling import sampled
from openmeta.runner.warmup import warm_up

logger = logging.getLogger(__name__)

PROBES = ["j48", "naive_bayes", "knn", "lda"]
BEST_PROBE = "best probe's accuracy"
COUNTS = [
    *("NumberOfInstances", "NumberOfFeatures", "NumberOfNumericFeatures", "NumberOfMissingValues"),
    *("NumberOfClasses", "MajorityClassSize", "MinorityClassSize"),
]
_OF_ATTRIBUTES = ["MeanSkewnessOfNumericAtts", "MeanKurtosisOfNumericAtts", "MeanAttributeEntropy"]
_OF_LABELS = ["ClassEntropy", "MeanMutualInformation", "MaxMutualInformation", "EquivalentNumberOfAtts"]
QUALITIES = [*COUNTS, *_OF_ATTRIBUTES, *_OF_LABELS, *MARKS]

# As in the shipped runs, a larger dataset gets one split in place of ten folds.
_CELLS_FOR_TEN_FOLDS, _ROWS_FOR_TEN_FOLDS = 25_000, 400
_MOST_CELLS, _MOST_ROWS = 500_000, 10_000


def unlabelled_features(datasets: pd.DataFrame) -> pd.DataFrame:
    """Those that no label can change. Columns are named as a reader would."""
    rows, attributes = datasets["NumberOfInstances"], (datasets["NumberOfFeatures"] - 1).clip(lower=1)
    counts = {
        "rows": rows,
        "attributes": attributes,
        "rows per attribute": rows / attributes,
        "share of numeric attributes": datasets["NumberOfNumericFeatures"] / attributes,
        "share of missing values": datasets["NumberOfMissingValues"] / (rows * attributes),
    }
    return pd.DataFrame(counts).join(datasets[_OF_ATTRIBUTES])


def all_features(datasets: pd.DataFrame, probes: pd.DataFrame) -> pd.DataFrame:
    """`probes` has the accuracy of each of PROBES on each dataset."""
    counts = {
        "classes": datasets["NumberOfClasses"],
        "share of the largest class": datasets["MajorityClassSize"] / datasets["NumberOfInstances"],
        "rows of the smallest class": datasets["MinorityClassSize"],
        BEST_PROBE: probes.max(axis=1),
    }
    leads = probes.sub(probes.mean(axis=1), axis=0).add_prefix("lead of ").add_suffix(" over the probes' mean")
    return pd.concat([unlabelled_features(datasets), pd.DataFrame(counts), datasets[_OF_LABELS], leads], axis=1)


def probe(dataset: Dataset) -> pd.Series:
    """Return the accuracy of each of PROBES, on a sample if the dataset is large; NaN for one that fails."""
    columns = len(dataset.X.attributes) + 1
    dataset = sampled(dataset.take(dataset.y >= 0), _most_rows(columns))
    splits = make_splits(dataset, "1x10" if _is_small(len(dataset), columns) else "holdout33")
    sample = Sample(dataset.X, dataset.y)
    accuracies = pd.Series(np.nan, PROBES)
    for name in PROBES:
        estimator = resolve(name).estimator
        warm_up(estimator)
        try:
            correct = sum(Candidate(estimator).correct(sample, split.train, split.test)[0] for split in splits)
            accuracies[name] = correct / sum(len(split.test) for split in splits)
        except (ValueError, IndexError, np.linalg.LinAlgError) as error:
            logger.info("the probe %s failed: %s", name, error)
    return accuracies


def rows_tested(rows: int, columns: int) -> int:
    """About how many predictions a probe's accuracy rests on."""
    rows = min(rows, _most_rows(columns))
    return rows if _is_small(rows, columns) else rows // 3


def _most_rows(columns: int) -> int:
    return min(_MOST_ROWS, max(_MOST_CELLS // columns, 100))


def _is_small(rows: int, columns: int) -> bool:
    return rows * columns <= _CELLS_FOR_TEN_FOLDS or rows <= _ROWS_FOR_TEN_FOLDS
