"""Naive Bayes."""

import math
from collections.abc import Iterable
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
_WEIGHT, _MEAN, _DEVIATION = range(3)
_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: Knuth's multiplicative hash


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
        self.precisions_ = np.empty(len(numeric))
        _find_precisions(table.values, numeric, self.precisions_)
        # The bells of attribute a and class c are those from `starts_[a * classes + c]` up to the next start.
        if self.numeric == "kernel":
            steps = map(_column_in_steps, (table.values[:, each].copy() for each in numeric), self.precisions_)
            self.starts_, self.centres_, self.shares_, deviations = _fit_kernels(steps, y, weights, classes)
        else:
            moments = np.zeros((3, classes, len(numeric)))
            _moments(table.values, numeric, self.precisions_, y, weights, moments)
            self.centres_, deviations = moments[_MEAN].T.ravel(), moments[_DEVIATION].T.ravel()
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


def _fit_kernels(
    steps: Iterable[np.ndarray], y: np.ndarray, weights: np.ndarray, classes: int
) -> tuple[np.ndarray, ...]:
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
    starts = np.cumsum([len(each) for each in centres], dtype=np.int64)
    return starts, np.concatenate(centres), np.concatenate(shares), np.array(deviations)


@kernel
def _share_labels(
    values: np.ndarray, sizes: np.ndarray, y: np.ndarray, weights: np.ndarray, shares: np.ndarray
) -> None:
    """Fill in `[label, class]`: the label's share of the class, among all of its attribute."""
    shares.fill(1.0)
    for row in range(len(values) if len(shares) else 0):
        start, own_class, weight = 0, np.uint32(y[row]), weights[row]
        for attribute in range(len(sizes)):
            if sizes[attribute] and not np.isnan(values[row, attribute]):
                shares[np.uint32(start + int(values[row, attribute])), own_class] += weight
            start += sizes[attribute]
    start = 0
    for attribute in range(len(sizes)):
        own = shares[start : start + sizes[attribute]]
        start += len(own)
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
def _column_in_steps(column: np.ndarray, precision: float) -> np.ndarray:
    for row in range(len(column)):
        column[row] = _steps(column[row], precision)
    return column


@allocating_kernel
def _find_precisions(values: np.ndarray, numeric: np.ndarray, precisions: np.ndarray) -> None:
    """The distinct values are counted in a hash table, which is several times as quick as sorting them."""
    bits = 2
    while 1 << bits < 3 * len(values):
        bits += 1
    slots, shift, mask = np.empty(1 << bits), np.uint64(64 - bits), np.uint64((1 << bits) - 1)
    for number in range(len(numeric)):
        slots.fill(np.nan)
        least, most, gaps, attribute = np.inf, -np.inf, -1, np.uint64(numeric[number])
        for row in range(len(values)):
            value = values[row, attribute] + 0.0  # Without the sign of a negative zero.
            if np.isnan(value):
                continue
            word = np.float64(value).view(np.uint64)
            slot = ((word ^ (word >> np.uint64(32))) * _SCATTER) >> shift
            while abs(slots[slot] - value) > 0:
                slot = (slot + np.uint64(1)) & mask
            gaps += np.isnan(slots[slot])
            slots[slot] = value
            least, most = value if value < least else least, value if value > most else most
        precision = min(most - least, _GREATEST) / gaps if gaps > 0 else 0.0
        precisions[number] = precision if precision > 0 else _DEFAULT_PRECISION


@allocating_kernel
def _moments(
    values: np.ndarray,
    numeric: np.ndarray,
    precisions: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Fill in `[moment, class, numeric attribute]`, in steps."""
    totals, means, deviations = moments[_WEIGHT], moments[_MEAN], moments[_DEVIATION]
    numbers = np.empty(len(numeric))
    for moment in range(_MEAN, _DEVIATION + 1 if len(numeric) else 0):
        for row in range(len(y)):
            label, weight = np.uint32(y[row]), weights[row]
            for number in range(len(numbers)):
                numbers[number] = values[row, np.uint64(numeric[number])]
            if moment == _MEAN:
                for number in range(len(numbers)):
                    steps = _steps(numbers[number], precisions[number])
                    totals[label, number] += 0.0 if np.isnan(steps) else weight
                    means[label, number] += 0.0 if np.isnan(steps) else weight * steps
            else:
                for number in range(len(numbers)):
                    gap = _steps(numbers[number], precisions[number]) - means[label, number]
                    deviations[label, number] += 0.0 if np.isnan(gap) else weight * gap * gap
        for position in range(len(totals)):
            for number in range(len(numbers)):
                mean = moments[moment, position, number] / (totals[position, number] or 1.0)
                moments[moment, position, number] = mean if moment == _MEAN else math.sqrt(mean)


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
