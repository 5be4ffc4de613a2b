"""Naive Bayes."""

import math
from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._kernel import allocating_kernel, kernel, writable
from openmeta.learners._options import Choice, Option
from openmeta.learners.discretise import cut_points, discretise

_MODELS = ("normal", "kernel", "discretised")
# Weka's printed models show the first two, and its probabilities for a row far from one class the third.
_DEFAULT_PRECISION = 0.01
_LEAST_DEVIATION = 1 / 6  # In steps, so that three deviations to either side fill one step.
_LEAST_LIKELIHOOD = 1e-75
_MOST_STEPS = 1e100
_GREATEST = float(np.finfo(float).max)
_NEGLIGIBLE_TAIL = 15  # erfc of it is 1e-99, which leaves no trace beside the least likelihood.
_SLOTS = 256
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
        shares = np.empty((int(table.cardinalities.sum()), classes))
        _share_labels(table.values, table.cardinalities, y, weights, shares)
        self.log_likelihoods_ = np.log(shares)
        numeric = (table.cardinalities == 0).nonzero()[0]
        self.precisions_, moments = np.empty(len(numeric)), np.zeros((2, len(numeric), classes))
        width, kernels = max(_CELLS_AT_ONCE // len(table), 1), []
        for block in (slice(first, first + width) for first in range(0, len(numeric), width)):
            steps = np.ascontiguousarray(table.values.T[numeric[block]])
            _round_to_steps(steps, np.sort(steps, axis=1), self.precisions_[block])
            if self.numeric == "kernel":
                kernels.append(_fit_kernels(steps, y, weights, classes))
            else:
                _moments(steps, y, weights, moments[0, block], moments[1, block])
        # The bells of attribute a and class c are those from `starts_[a * classes + c]` up to the next start.
        if kernels:
            bells, self.centres_, self.shares_, deviations = map(np.concatenate, zip(*kernels, strict=True))
            self.starts_ = np.concatenate([[0], bells.cumsum()])
        else:
            self.centres_, deviations = moments.reshape(2, -1)
            self.starts_, self.shares_ = np.arange(len(deviations) + 1), np.ones(len(deviations))
        self.deviations_ = np.maximum(deviations, _LEAST_DEVIATION)

    def _predict_proba(self, table: Table) -> np.ndarray:
        if self.cuts_ is not None:
            table = discretise(table, self.cuts_)
        scores, sizes = np.empty((len(table), len(self.classes_))), table.cardinalities
        _score_labels(table.values, sizes, writable(self.log_prior_), writable(self.log_likelihoods_), scores)
        bells = map(writable, (self.precisions_, self.starts_, self.centres_, self.shares_, self.deviations_))
        _score_numbers(table.values, sizes, *bells, scores)  # type: ignore[call-arg]
        likelihoods = np.exp(scores, out=scores)
        return likelihoods / likelihoods.sum(axis=1, keepdims=True)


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
def _share_labels(
    values: np.ndarray, sizes: np.ndarray, y: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> None:
    """Fill in `[label, class]`: the label's share of the class, among all of its attribute."""
    start = 0
    for attribute in range(len(sizes)):
        own = shares[start : start + sizes[attribute]]
        start += len(own)
        own.fill(1.0)
        for row in range(len(values) if len(own) else 0):
            if not np.isnan(values[row, attribute]):
                own[np.uint32(values[row, attribute]), np.uint32(y[row])] += weights[row]
        for position in range(shares.shape[1]):
            total = 0.0
            for label in range(len(own)):
                total += own[label, position]
            for label in range(len(own)):
                own[label, position] /= total


@kernel
def _score_labels(
    values: np.ndarray, sizes: np.ndarray, log_prior: np.ndarray, log_likelihoods: np.ndarray, scores: np.ndarray
) -> None:
    for row in range(len(values)):
        for label in range(scores.shape[1]):
            scores[row, label] = log_prior[label]
        start = 0
        for attribute in range(len(sizes)):
            if sizes[attribute] and not np.isnan(values[row, attribute]):
                line = np.uint32(start + int(values[row, attribute]))
                for label in range(scores.shape[1]):
                    scores[row, label] += log_likelihoods[line, label]
            start += sizes[attribute]


@kernel
def _steps(number: float, precision: float) -> float:
    """A number as a whole multiple of the precision."""
    steps = np.rint(number / precision)
    return _MOST_STEPS if steps > _MOST_STEPS else -_MOST_STEPS if steps < -_MOST_STEPS else steps


@kernel
def _round_to_steps(numbers: np.ndarray, ordered: np.ndarray, precisions: np.ndarray) -> None:
    """Find each line's precision from its `ordered` copy, and turn its numbers into steps."""
    for attribute in range(len(numbers)):
        line, gaps, last = ordered[attribute], 0, numbers.shape[1] - 1
        while last and np.isnan(line[last]):
            last -= 1
        for place in range(last):
            gaps += line[place + 1] > line[place]
        precision = min(line[last] - line[0], _GREATEST) / gaps if gaps else 0.0
        precisions[attribute] = precision = precision if precision > 0 else _DEFAULT_PRECISION
        for row in range(len(line)):
            numbers[attribute, row] = _steps(numbers[attribute, row], precision)


@allocating_kernel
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
    if (offset - 0.5) * scale > _NEGLIGIBLE_TAIL:
        return 0.0
    return (math.erfc((offset - 0.5) * scale) - math.erfc((offset + 0.5) * scale)) / 2


@allocating_kernel
def _score_numbers(
    values: np.ndarray,
    sizes: np.ndarray,
    precisions: np.ndarray,
    starts: np.ndarray,
    centres: np.ndarray,
    shares: np.ndarray,
    deviations: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add the numbers' log likelihoods, and then take each row's greatest score from all of its scores."""
    rows, classes = scores.shape
    steps, logs, twins, latest = np.empty(rows), np.empty(rows), np.empty(rows, np.int64), np.empty(_SLOTS, np.int64)
    number = 0
    for attribute in range(len(sizes)):
        if sizes[attribute]:
            continue
        # A step that an earlier row has is not worked out again.
        latest.fill(0)
        for row in range(rows):
            steps[row] = step = _steps(values[row, attribute], precisions[number])
            slot = int(abs(step)) & (_SLOTS - 1) if abs(step) < 2**52 else 0
            twins[row] = latest[slot] = latest[slot] if steps[latest[slot]] == step else row
        for label in range(classes):
            model = number * classes + label
            first, last, deviation = starts[model], starts[model + 1] - 1, deviations[model]
            # Kernels sit on whole steps, so few offsets occur. A lone bell has no span and gets no table.
            span = int(min(2 * (centres[last] - centres[first]), float(rows * (last - first))))
            by_offset = np.empty(span) if span else logs[:0]
            for offset in range(span):
                by_offset[offset] = _step_probability(float(offset), deviation)
            for row in range(rows):
                if np.isnan(steps[row]):
                    continue
                if twins[row] == row:
                    likelihood = 0.0
                    for bell in range(first, last + 1):
                        gap = abs(steps[row] - centres[bell])
                        likelihood += shares[bell] * (
                            by_offset[int(gap)] if gap < span else _step_probability(gap, deviation)
                        )
                    logs[row] = math.log(max(likelihood, _LEAST_LIKELIHOOD))
                scores[row, label] += logs[twins[row]]
        number += 1
    for row in range(rows):
        greatest = -np.inf
        for label in range(classes):
            greatest = max(greatest, scores[row, label])
        for label in range(classes):
            scores[row, label] -= greatest
