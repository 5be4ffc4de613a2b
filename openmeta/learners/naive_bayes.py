"""Naive Bayes."""

import math
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._kernel import kernel, writable
from openmeta.learners._options import Choice, Option
from openmeta.learners.discretise import cut_points, discretise

_MODELS = ("normal", "kernel", "discretised")
_DEFAULT_PRECISION = 0.01
_LEAST_DEVIATION = 1 / 6  # In steps, so that three deviations to either side fill one step.
_LEAST_LIKELIHOOD = 1e-75
_MOST_STEPS = 1e100
_CELLS_AT_ONCE = 2**22


class NaiveBayes(Learner):
    """Treats the attributes as independent given the class (John and Langley 1995).

    Counts of classes and of labels start at one. Each numeric attribute has a precision, the mean gap between its
    distinct training values. Numbers are rounded to it, and a number's likelihood is the probability of its whole
    step, but at least 1e-75. No standard deviation is below a sixth of a step. Missing values are left out, in
    training and in prediction; ties go to the first class.

    Three differences from Weka: it leaves distant kernels out of its sums; its likelihood drops to the floor some
    eight deviations above a mean, though not below it; and its answers change with the unit of an attribute
    whose values are as tiny as 1e-14, where ours do not.

    Parameters
    ----------
    numeric : how numbers are modelled for each class. `normal`: one normal distribution. `kernel`: one around each
        training value, with the class's range over the root of its weight as deviation. `discretised`: as labels,
        after Fayyad and Irani's (1993) discretisation.
    """

    short_name = "naive_bayes"
    weka_class = "bayes.NaiveBayes"
    properties = Properties("bayes")
    options: ClassVar[dict[str, Option]] = {"numeric": Choice(_MODELS, sweep=_MODELS)}

    def __init__(self, *, numeric: str = "normal") -> None:
        self.numeric = numeric

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        classes = len(self.classes_)
        self.log_prior_ = np.log1p(np.bincount(y, weights, classes))
        self.cuts_ = cut_points(table, y, weights) if self.numeric == "discretised" else None
        if self.cuts_ is not None:
            table = discretise(table, self.cuts_)
        sizes = table.cardinalities[table.cardinalities > 0]
        counts = np.ones((sizes.sum(), classes))
        _count_labels(table.values, table.cardinalities, y, weights, counts)
        totals = np.add.reduceat(counts, sizes.cumsum() - sizes)
        self.log_likelihoods_ = np.log(counts / totals.repeat(sizes, axis=0))
        fit = _fit_kernels if self.numeric == "kernel" else _fit_normals
        blocks = []
        for _, numbers in _numeric_blocks(table):
            precisions = _precisions(numbers)
            blocks.append((precisions, *fit(_steps(numbers, precisions), y, weights, classes)))
        self.precisions_, bells, self.centres_, self.shares_, deviations = map(
            np.concatenate, zip(*blocks, strict=True)
        )
        # The bells of attribute a and class c are those from `starts_[a * classes + c]` up to the next start.
        self.starts_ = np.concatenate([[0], bells.cumsum()])
        self.deviations_ = np.maximum(deviations, _LEAST_DEVIATION)

    def _predict_proba(self, table: Table) -> np.ndarray:
        if self.cuts_ is not None:
            table = discretise(table, self.cuts_)
        scores = np.tile(self.log_prior_, (len(table), 1))
        _score_labels(table.values, table.cardinalities, writable(self.log_likelihoods_), scores)
        bells = (self.starts_, self.centres_, self.shares_, self.deviations_)
        starts, centres, shares, deviations = map(writable, bells)
        for first, numbers in _numeric_blocks(table):
            steps, model = _steps(numbers, self.precisions_[first : first + len(numbers)]), first * len(self.classes_)
            _score_numbers(steps, starts[model:], centres, shares, deviations[model:], scores)
        likelihoods = np.exp(scores - scores.max(axis=1, keepdims=True))
        return likelihoods / likelihoods.sum(axis=1, keepdims=True)


def _numeric_blocks(table: Table) -> Iterator[tuple[int, np.ndarray]]:
    """`numbers[attribute, row]` for a few numeric attributes at a time, after the count of those before them."""
    numeric = np.flatnonzero(table.cardinalities == 0)
    width = max(_CELLS_AT_ONCE // len(table), 1)
    for first in range(0, max(len(numeric), 1), width):
        yield first, table.values.T[numeric[first : first + width]]


def _steps(numbers: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """The numbers as whole multiples of each attribute's precision."""
    with np.errstate(over="ignore"):
        steps = np.rint(numbers / precisions[:, None], order="C")
    return np.clip(steps, -_MOST_STEPS, _MOST_STEPS, out=steps)


def _precisions(numbers: np.ndarray) -> np.ndarray:
    ordered = np.sort(numbers, axis=1)
    gaps = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    with np.errstate(over="ignore"):
        widths = np.fmax.reduce(ordered, axis=1) - ordered[:, 0]
    precisions = np.minimum(widths, np.finfo(float).max) / np.maximum(gaps, 1)
    return np.where(precisions > 0, precisions, _DEFAULT_PRECISION)


def _fit_normals(steps: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int) -> tuple[np.ndarray, ...]:
    means, deviations = np.zeros((len(steps), classes)), np.zeros((len(steps), classes))
    _moments(steps, y, weights, means, deviations)
    return np.ones(means.size, np.int64), means.ravel(), np.ones(means.size), deviations.ravel()


def _fit_kernels(steps: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int) -> tuple[np.ndarray, ...]:
    centres, shares, deviations = [np.empty(0)], [np.empty(0)], []
    members = [np.flatnonzero(y == label) for label in range(classes)]
    for column in steps:
        for rows in members:
            known = rows[~np.isnan(column[rows])]
            distinct, positions = np.unique(column[known], return_inverse=True)
            if len(known):
                total = weights[known].sum()
                centres.append(distinct)
                shares.append(np.bincount(positions, weights[known]) / total)
                deviations.append((distinct[-1] - distinct[0]) / math.sqrt(total))
            else:
                centres.append(np.zeros(1))
                shares.append(np.ones(1))
                deviations.append(0.0)
    bells = np.array([len(each) for each in centres[1:]], np.int64)
    return bells, np.concatenate(centres), np.concatenate(shares), np.array(deviations)


@kernel
def _count_labels(
    values: np.ndarray, sizes: np.ndarray, y: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> None:
    for row in range(len(values)):
        start = 0
        for attribute in range(len(sizes)):
            if sizes[attribute] and not np.isnan(values[row, attribute]):
                counts[start + int(values[row, attribute]), y[row]] += weights[row]
            start += sizes[attribute]


@kernel
def _score_labels(values: np.ndarray, sizes: np.ndarray, log_likelihoods: np.ndarray, scores: np.ndarray) -> None:
    for row in range(len(values)):
        start = 0
        for attribute in range(len(sizes)):
            if sizes[attribute] and not np.isnan(values[row, attribute]):
                for label in range(scores.shape[1]):
                    scores[row, label] += log_likelihoods[start + int(values[row, attribute]), label]
            start += sizes[attribute]


@kernel
def _moments(steps: np.ndarray, y: np.ndarray, weights: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> None:
    totals = np.empty(means.shape[1])
    for attribute in range(len(steps)):
        for label in range(len(totals)):
            totals[label] = 0.0
        for row in range(len(y)):
            if not np.isnan(steps[attribute, row]):
                totals[y[row]] += weights[row]
                means[attribute, y[row]] += weights[row] * steps[attribute, row]
        for label in range(len(totals)):
            totals[label] = totals[label] if totals[label] else 1.0
            means[attribute, label] /= totals[label]
        for row in range(len(y)):
            gap = steps[attribute, row] - means[attribute, y[row]]
            if not np.isnan(gap):
                deviations[attribute, y[row]] += weights[row] * gap * gap
        for label in range(len(totals)):
            deviations[attribute, label] = math.sqrt(deviations[attribute, label] / totals[label])


@kernel
def _step_probability(offset: float, deviation: float) -> float:
    """Of the step whose middle is `offset` from a normal distribution's mean."""
    scale = math.sqrt(0.5) / deviation
    return (math.erfc((offset - 0.5) * scale) - math.erfc((offset + 0.5) * scale)) / 2


@kernel
def _score_numbers(
    steps: np.ndarray,
    starts: np.ndarray,
    centres: np.ndarray,
    shares: np.ndarray,
    deviations: np.ndarray,
    scores: np.ndarray,
) -> None:
    rows, classes = scores.shape
    for attribute in range(len(steps)):
        for label in range(classes):
            model = attribute * classes + label
            first, last, deviation = starts[model], starts[model + 1] - 1, deviations[model]
            # Kernels sit on whole steps, so few offsets occur. A lone bell has no span and gets no table.
            by_offset = np.empty(int(min(2 * (centres[last] - centres[first]), float(rows * (last - first)))))
            for offset in range(len(by_offset)):
                by_offset[offset] = _step_probability(float(offset), deviation)
            for row in range(rows):
                if np.isnan(steps[attribute, row]):
                    continue
                likelihood = 0.0
                for bell in range(first, last + 1):
                    gap = abs(steps[attribute, row] - centres[bell])
                    mass = by_offset[int(gap)] if gap < len(by_offset) else _step_probability(gap, deviation)
                    likelihood += shares[bell] * mass
                scores[row, label] += math.log(max(likelihood, _LEAST_LIKELIHOOD))
