"""Scores of a run's predictions, pooled and per fold, by OpenML's definitions.

All folds are scored at once: each prediction belongs to a group, and the pooled value is one group more.
NaN marks an undefined value until the result is handed out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from openmeta.data.predictions import Predictions
from openmeta.data.table import Attribute
from openmeta.data.task import Dataset
from openmeta.errors import InputError
from openmeta.measures.bias_variance import decompose
from openmeta.measures.catalogue import CLASSIFICATION, REGRESSION, Measure
from openmeta.measures.scorers import scorer_value

# As in scikit-learn, so that one confident mistake costs 36 and not infinity.
_SMALLEST_PROBABILITY = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Scores:
    """Values by measure name, pooled and by (repeat, fold, sample). Undefined values are left out."""

    pooled: dict[str, float]
    folds: dict[tuple[int, int, int], dict[str, float]]


def score(predictions: Predictions, dataset: Dataset, measure: Measure | None = None) -> Scores:
    """Score the predictions for labelled rows: by all built-in measures, or by a `measure` that a scorer computes.

    Of a learning curve, only each fold's last sample is pooled.
    """
    lines, groups, keys = _group(predictions, dataset)
    if not keys:
        return Scores({}, {})
    with np.errstate(divide="ignore", invalid="ignore"):
        if measure is not None and measure.scorer is not None:
            each = [lines[groups == group] for group in range(len(keys) + 1)]
            measures = {measure.name: np.array([_scorer_value(measure, predictions, dataset, own) for own in each])}
        elif dataset.target.is_nominal:
            tally = _Tally(predictions, dataset.y, lines, groups, len(keys) + 1)
            measures = tally.label_measures() | tally.probability_measures() | tally.ranking_measures()
        else:
            truth, prior = dataset.y[predictions.row[lines]], float(np.nanmean(dataset.y))
            measures = _numeric_measures(truth, predictions.predicted[lines], prior, groups)
    values = [
        {name: value for name, value in zip(measures, group, strict=True) if value == value}
        for group in np.array(list(measures.values())).T.tolist()
    ]
    if "accuracy" in measures:
        pooled = lines[groups == len(keys)]
        values[-1] |= decompose(predictions.row[pooled], predictions.predicted[pooled], dataset.y, len(dataset.classes))
    return Scores(values[-1], dict(zip(keys, values[:-1], strict=True)))


def agree(one: float, other: float) -> bool:
    """Return whether two scores are the same but for rounding. Errors in large units are compared by their ratio."""
    return math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-5)


def value_of(measure: Measure, y: np.ndarray, output: np.ndarray, target: Attribute) -> float:
    """Return one measure of one set of labelled rows, or NaN where it is undefined. Searches and filters use it.

    `output` has a column of probabilities per class of the `target`, or a number per row for a numeric one.
    """
    if measure.needs in ("repeats", "nothing"):
        raise InputError(f"{measure.name} is no score of one set of predictions, so nothing can be chosen by it")
    measure.require(CLASSIFICATION if target.is_nominal else REGRESSION, f"the target {target.name!r}")
    if measure.scorer is not None:
        return scorer_value(measure, y, output, target)
    zeros, rows = np.zeros(len(y), np.intp), np.arange(len(y))
    with np.errstate(divide="ignore", invalid="ignore"):
        if not target.is_nominal:
            return float(_numeric_measures(y, output, float(y.mean()), zeros)[measure.name][0])
        tally = _Tally(Predictions(zeros, zeros, zeros, rows, output.argmax(axis=1), output), y, rows, zeros, 1)
        if measure.name in ("auc", "average_precision"):
            return float(tally.ranking_measures()[measure.name][0])
        found = tally.probability_measures() if measure.needs == "probabilities" else tally.label_measures()
        return float(found[measure.name][0])


def _scorer_value(measure: Measure, predictions: Predictions, dataset: Dataset, lines: np.ndarray) -> float:
    y, predicted = dataset.y[predictions.row[lines]], predictions.predicted[lines]
    output = predictions.probabilities[lines] if dataset.target.is_nominal else predicted
    return scorer_value(measure, y, output, dataset.target, predicted)


def _numeric_measures(y: np.ndarray, predicted: np.ndarray, prior: float, groups: np.ndarray) -> dict[str, np.ndarray]:
    """The server's prior is the whole dataset's mean, also for a fold. R² takes the mean of the scored rows."""
    size = np.bincount(groups).astype(float)

    def mean(per_line: np.ndarray) -> np.ndarray:
        return np.bincount(groups, per_line) / size

    absolute, squared = mean(np.abs(predicted - y)), np.sqrt(mean((predicted - y) ** 2))
    prior_absolute, prior_squared = mean(np.abs(prior - y)), np.sqrt(mean((prior - y) ** 2))
    centred = y - prior
    variance = mean((centred - mean(centred)[groups]) ** 2)
    return {
        "rmse": squared,
        "mae": absolute,
        "r2": np.where(variance > 1e-24 * prior_squared**2, 1 - squared**2 / variance, np.nan),
        "number_of_instances": size,
        **_errors(absolute, squared, prior_absolute, prior_squared),
    }


def _errors(
    absolute: np.ndarray, squared: np.ndarray, prior_absolute: np.ndarray, prior_squared: np.ndarray
) -> dict[str, np.ndarray]:
    return {
        "mean_absolute_error": absolute,
        "root_mean_squared_error": squared,
        "mean_prior_absolute_error": prior_absolute,
        "root_mean_prior_squared_error": prior_squared,
        "relative_absolute_error": np.where(prior_absolute > 0, absolute / prior_absolute, np.nan),
        "root_relative_squared_error": np.where(prior_squared > 0, squared / prior_squared, np.nan),
    }


def per_class(predictions: Predictions, dataset: Dataset) -> dict[str, np.ndarray]:
    """The pooled values of each declared class, NaN where undefined: what OpenML calls `array_data`."""
    lines, groups, keys = _group(predictions, dataset)
    pooled = lines[groups == len(keys)]
    tally = _Tally(predictions, dataset.y, pooled, np.zeros_like(pooled), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall, f_measure = tally.class_rates()
        return {
            "auc": tally.class_areas()[0][0],
            "precision": precision[0],
            "recall": recall[0],
            "unweighted_recall": recall[0],
            "f_measure": f_measure[0],
            "number_of_instances": tally.actual[0],
        }


def _group(predictions: Predictions, dataset: Dataset) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int, int]]]:
    """Lines to score, the group of each, and the folds' keys. Pooled lines come twice, in the last group too."""
    y = dataset.y[predictions.row]
    lines = np.flatnonzero(y >= 0 if dataset.target.is_nominal else ~np.isnan(y))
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
        self, predictions: Predictions, y: np.ndarray, lines: np.ndarray, groups: np.ndarray, n_groups: int
    ) -> None:
        self.predictions, self.y, self.lines, self.groups = predictions, y, lines, groups
        self.shape = (n_groups, predictions.probabilities.shape[1])
        self.truth = y[predictions.row[lines]]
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

    def class_areas(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the ROC area and the average precision of each class.

        The first is the share of (member, other) pairs in which the member has the higher probability; ties count
        half. The second is the mean, over members, of the precision among the lines that are rated as high.
        """
        stride = len(self.predictions)
        pairs_won, precisions = np.zeros((2, len(self.lines)))
        for label in np.flatnonzero(self.actual.any(axis=0)):
            # One sort serves all groups, as these keys order by group first and by probability second.
            ranks = np.unique(self.probabilities[:, label], return_inverse=True)[1]
            keys = self.groups * stride + ranks[self.lines]
            is_member = self.truth == label
            others, members, starts = np.sort(keys[~is_member]), keys[is_member], self.groups[is_member] * stride
            below, peers = others.searchsorted(members, "left"), np.sort(members)
            pairs_won[is_member] = (below + others.searchsorted(members, "right")) / 2 - others.searchsorted(starts)
            hits = peers.searchsorted(starts + stride) - peers.searchsorted(members)
            precisions[is_member] = hits / (hits + others.searchsorted(starts + stride) - below)
        auc = self._count(self.truth, pairs_won) / (self.actual * (self.size[:, None] - self.actual))
        return auc, self._count(self.truth, precisions) / self.actual

    def ranking_measures(self) -> dict[str, np.ndarray]:
        auc, precision = self.class_areas()
        counts = np.bincount(self.y[self.y >= 0], minlength=self.shape[1])
        if len(present := np.flatnonzero(counts)[::-1]) == 2:  # Of two equal classes, the second is positive.
            precision = precision[:, [present[counts[present].argmin()]]]
        mean = np.nansum(precision, axis=1) / np.count_nonzero(~np.isnan(precision), axis=1)
        return {"auc": self._weighted(auc), "average_precision": mean}

    def label_measures(self) -> dict[str, np.ndarray]:
        precision, recall, f_measure = self.class_rates()
        accuracy = self.right.sum(axis=1) / self.size
        chance = (self.actual * self.predicted).sum(axis=1) / self.size**2
        involved = np.count_nonzero(self.actual + self.predicted, axis=1)
        recall_sum = np.nansum(recall, axis=1)
        spreads = [1 - (each**2).sum(axis=1) / self.size**2 for each in (self.actual, self.predicted)]
        return {
            "accuracy": accuracy,
            "mcc": np.where(np.minimum(*spreads) > 0, (accuracy - chance) / np.sqrt(np.multiply(*spreads)), 0.0),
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
        probabilities, y, n_classes = self.probabilities, self.y, self.shape[1]
        gaps = probabilities - (y[self.predictions.row, None] == np.arange(n_classes))
        absolute = self._mean(np.abs(gaps).sum(axis=1)[self.lines]) / n_classes
        squared = np.sqrt(self._mean((gaps**2).sum(axis=1)[self.lines]) / n_classes)

        counts = np.bincount(y[y >= 0], minlength=n_classes) + 1
        prior = counts / counts.sum()
        prior_absolute = self.actual @ (2 * (1 - prior)) / self.size / n_classes
        prior_squared = np.sqrt(self.actual @ (prior @ prior + 1 - 2 * prior) / self.size / n_classes)

        of_truth = probabilities[self.lines, self.truth].clip(_SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
        return {
            **_errors(absolute, squared, prior_absolute, prior_squared),
            "brier_score": squared**2 * (n_classes if n_classes > 2 else 1),
            "log_loss": self._mean(-np.log(of_truth)),
        }
