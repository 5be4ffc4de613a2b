"""Scores of a run's predictions, pooled and per fold, by OpenML's definitions.

All folds are scored at once: each prediction belongs to a group, and the pooled value is one group more.
NaN marks an undefined value until the result is handed out.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from openmeta.data.predictions import Predictions
from openmeta.data.task import Dataset
from openmeta.measures.bias_variance import decompose

# As in scikit-learn, so that one confident mistake costs 36 and not infinity.
_SMALLEST_PROBABILITY = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Scores:
    """Values by measure name, pooled and by (repeat, fold, sample). Undefined values are left out."""

    pooled: dict[str, float]
    folds: dict[tuple[int, int, int], dict[str, float]]


def score(predictions: Predictions, dataset: Dataset) -> Scores:
    """Score the predictions for labelled rows. Of a learning curve, only each fold's last sample is pooled."""
    lines, groups, keys = _group(predictions, dataset)
    if not keys:
        return Scores({}, {})
    tally = _Tally(predictions, dataset, lines, groups, len(keys) + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        measures = tally.label_measures() | tally.probability_measures()
    values = [
        {name: value for name, value in zip(measures, group, strict=True) if value == value}
        for group in np.array(list(measures.values())).T.tolist()
    ]
    pooled = lines[groups == len(keys)]
    parts = decompose(predictions.row[pooled], predictions.predicted[pooled], dataset.y, len(dataset.classes))
    return Scores(values[-1] | parts, dict(zip(keys, values[:-1], strict=True)))


def per_class(predictions: Predictions, dataset: Dataset) -> dict[str, np.ndarray]:
    """The pooled values of each declared class, NaN where undefined: what OpenML calls `array_data`."""
    lines, groups, keys = _group(predictions, dataset)
    pooled = lines[groups == len(keys)]
    tally = _Tally(predictions, dataset, pooled, np.zeros_like(pooled), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall, f_measure = tally.class_rates()
        return {
            "auc": tally.class_auc()[0],
            "precision": precision[0],
            "recall": recall[0],
            "unweighted_recall": recall[0],
            "f_measure": f_measure[0],
            "number_of_instances": tally.actual[0],
        }


def _group(predictions: Predictions, dataset: Dataset) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int, int]]]:
    """Lines to score, the group of each, and the folds' keys. Pooled lines come twice, in the last group too."""
    lines = np.flatnonzero(dataset.y[predictions.row] >= 0)
    if not len(lines):
        return lines, lines, []
    numbers = (predictions.repeat[lines], predictions.fold[lines], predictions.sample[lines])
    shape = [int(each.max()) + 1 for each in numbers]
    codes, groups = np.unique(np.ravel_multi_index(numbers, shape), return_inverse=True)
    repeats, folds, samples = (each.tolist() for each in np.unravel_index(codes, shape))
    fold_codes = codes // shape[2]
    is_last_sample = np.append(fold_codes[1:] != fold_codes[:-1], True)
    pooled = lines[is_last_sample[groups]]
    return (
        np.concatenate([lines, pooled]),
        np.concatenate([groups, np.full(len(pooled), len(codes))]),
        list(zip(repeats, folds, samples, strict=True)),
    )


class _Tally:
    """Counts with a row per group and a column per declared class, and the measures that follow from them."""

    def __init__(
        self, predictions: Predictions, dataset: Dataset, lines: np.ndarray, groups: np.ndarray, n_groups: int
    ) -> None:
        self.predictions, self.dataset, self.lines, self.groups = predictions, dataset, lines, groups
        self.shape = (n_groups, len(dataset.classes))
        self.truth = dataset.y[predictions.row[lines]]
        predicted = predictions.predicted[lines]
        self.actual = self._count(self.truth)
        self.predicted = self._count(predicted)
        self.right = self._count(self.truth, predicted == self.truth)
        self.size = self.actual.sum(axis=1)
        self.probabilities = predictions.probabilities
        if len(silent := np.flatnonzero(~self.probabilities.any(axis=1))):
            # As on the server, a line without any confidence is sure of the class that it names.
            self.probabilities = self.probabilities.copy()
            self.probabilities[silent, predictions.predicted[silent]] = 1.0

    def _count(self, classes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        counts = np.bincount(self.groups * self.shape[1] + classes, weights, self.shape[0] * self.shape[1])
        return counts.reshape(self.shape).astype(np.float64)

    def _mean(self, per_line: np.ndarray) -> np.ndarray:
        return np.bincount(self.groups, per_line, self.shape[0]) / self.size

    def _weighted(self, per_class: np.ndarray) -> np.ndarray:
        """The mean by class size; undefined if it is so for a class that occurs."""
        return np.where(self.actual > 0, per_class * self.actual, 0.0).sum(axis=1) / self.size

    def class_rates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Precision, recall and F1."""
        f_measure = 2 * self.right / (self.actual + self.predicted)
        f_measure[(self.actual == 0) | (self.predicted == 0)] = np.nan
        return self.right / self.predicted, self.right / self.actual, f_measure

    def class_auc(self) -> np.ndarray:
        """The share of (member, other) pairs in which the member has the higher probability; ties count half."""
        stride = len(self.predictions)
        pairs_won = np.zeros(len(self.lines))
        for label in np.flatnonzero(self.actual.any(axis=0)):
            # One sort serves all groups, as these keys order by group first and by probability second.
            ranks = np.unique(self.probabilities[:, label], return_inverse=True)[1]
            keys = self.groups * stride + ranks[self.lines]
            is_member = self.truth == label
            others, members = np.sort(keys[~is_member]), keys[is_member]
            below = (others.searchsorted(members, "left") + others.searchsorted(members, "right")) / 2
            pairs_won[is_member] = below - others.searchsorted(self.groups[is_member] * stride)
        return self._count(self.truth, pairs_won) / (self.actual * (self.size[:, None] - self.actual))

    def label_measures(self) -> dict[str, np.ndarray]:
        precision, recall, f_measure = self.class_rates()
        accuracy = self.right.sum(axis=1) / self.size
        chance = (self.actual * self.predicted).sum(axis=1) / self.size**2
        involved = np.count_nonzero(self.actual + self.predicted, axis=1)
        recall_sum = np.nansum(recall, axis=1)
        return {
            "accuracy": accuracy,
            "kappa": (accuracy - chance) / (1 - chance),
            "precision": self._weighted(precision),
            "recall": accuracy,
            "f_measure": self._weighted(f_measure),
            "unweighted_recall": recall.mean(axis=1),
            "number_of_instances": self.size,
            "balanced_accuracy": recall_sum / np.count_nonzero(self.actual, axis=1),
            "macro_precision": np.nansum(precision, axis=1) / involved,
            "macro_recall": recall_sum / involved,
            "macro_f_measure": np.nansum(f_measure, axis=1) / involved,
        }

    def probability_measures(self) -> dict[str, np.ndarray]:
        probabilities, y, n_classes = self.probabilities, self.dataset.y, self.shape[1]
        gaps = probabilities - (y[self.predictions.row, None] == np.arange(n_classes))
        absolute = self._mean(np.abs(gaps).sum(axis=1)[self.lines]) / n_classes
        squared = np.sqrt(self._mean((gaps**2).sum(axis=1)[self.lines]) / n_classes)

        counts = np.bincount(y[y >= 0], minlength=n_classes) + 1
        prior = counts / counts.sum()
        prior_absolute = self.actual @ (2 * (1 - prior)) / self.size / n_classes
        prior_squared = np.sqrt(self.actual @ (prior @ prior + 1 - 2 * prior) / self.size / n_classes)

        of_truth = probabilities[self.lines, self.truth].clip(_SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
        return {
            "auc": self._weighted(self.class_auc()),
            "mean_absolute_error": absolute,
            "root_mean_squared_error": squared,
            "mean_prior_absolute_error": prior_absolute,
            "root_mean_prior_squared_error": prior_squared,
            "relative_absolute_error": np.where(prior_absolute > 0, absolute / prior_absolute, np.nan),
            "root_relative_squared_error": np.where(prior_squared > 0, squared / prior_squared, np.nan),
            "log_loss": self._mean(-np.log(of_truth)),
        }
