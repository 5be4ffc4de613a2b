"""What a tuner or a filter chooses by: a measure on inner folds, as a gain that can be added up over them."""

from functools import cached_property

import numpy as np

from openmeta.data.split_rules import Fold
from openmeta.filtering.trial import Trial
from openmeta.fit_cache import Candidate, Sample
from openmeta.measures.catalogue import DEFAULT_MEASURES, MEASURES, Measure, find_measure
from openmeta.measures.scores import value_of


class Objective:
    """A fold's gain is its value times its test rows, negated for a loss. For accuracy, that is its correct rows.

    A fold on which even the truth has no value, such as one class alone for the ROC area, has no weight.
    """

    def __init__(self, measure: Measure | None, sample: Sample, folds: list[Fold]) -> None:
        assert sample.table.target is not None
        self._sample, self._folds, self._target = sample, folds, sample.table.target
        self._measure = measure or MEASURES[DEFAULT_MEASURES[self._target.task_kind]]
        self.name, self.sign = self._measure.name, self._measure.sign
        if self.name == "average_precision" and self._target.labels and len(present := np.unique(sample.y)) == 2:
            # The rarer class of the sample, which within one fold may be the commoner.
            rarer = min(present[::-1], key=lambda code: np.count_nonzero(sample.y == code))
            self._measure = find_measure(self._measure, self._target.labels[rarer])
        self.sizes = np.array([len(test) if self._has_value(test) else 0 for _, test in folds], dtype=np.int64)

    def gain(self, candidate: Candidate, fold: int, train: np.ndarray | None = None) -> tuple[float, float]:
        """Return the gain on a fold after learning from its training rows, or from `train`, and the CPU seconds."""
        rows = self._folds[fold][0] if train is None else train, self._folds[fold][1]
        if self.name == "accuracy":
            return candidate.correct(self._sample, *rows)
        if not self.sizes[fold]:
            return 0.0, 0.0
        value, seconds = candidate.score(self._sample, *rows, self._measure)
        # Such as the precision of a class that is never predicted.
        return (0.0 if np.isnan(value) else self.sign * value * self.sizes[fold]), seconds

    def score(self, gain: float, folds: np.ndarray | slice = slice(None)) -> float:
        """Return the measure that a gain over these folds stands for: their mean, weighted by size."""
        return float(self.sign * gain / max(self.sizes[folds].sum(), 1))

    def cost(self, mean_gain: float, gap: float) -> float:
        """Return a cost from 0 to 1 for a gain per row that lies `gap` below `mean_gain`: for accuracy, the error."""
        if self.name == "accuracy":
            return float(min(1 - mean_gain + gap, 1))
        perfect, constant = self._landmarks
        regret = max(perfect - mean_gain + gap, 0) / (perfect - constant if perfect > constant else 1)
        return float(regret / (1 + regret))

    @cached_property
    def _landmarks(self) -> list[float]:
        """The gain per row of the truth and of a constant guess, which set the scale of costs."""
        truth = self._truth(self._sample.y)
        outputs = truth, np.broadcast_to(truth.mean(axis=0), truth.shape).copy()
        values = [value_of(self._measure, self._sample.y, each, self._target) for each in outputs]
        return (self.sign * np.nan_to_num(values)).tolist()

    def _has_value(self, test: np.ndarray) -> bool:
        y = self._sample.y[test]
        if self.name == "accuracy" or not len(y):
            return len(y) > 0
        return not np.isnan(value_of(self._measure, y, self._truth(y), self._target))

    def _truth(self, y: np.ndarray) -> np.ndarray:
        return y if self._target.labels is None else (y[:, None] == np.arange(len(self._target.labels))).astype(float)


def best_trial(trials: list[Trial], sign: int) -> Trial:
    """Return the first of those with the best score."""
    return max(trials, key=lambda trial: sign * (trial.score or 0.0))
