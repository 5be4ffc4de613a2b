"""LogitBoost over regressions on one input, which builds up a linear logistic model.

The rounds are Algorithm 6 of Friedman, Hastie and Tibshirani (2000), as Landwehr, Hall and Frank (2005) use it.
A model is a matrix `[class, input]` with the intercepts as its last column.
"""

from collections.abc import Iterator

import numpy as np

from openmeta.data.table import Attribute
from openmeta.learners._kernel import kernel, summing_kernel
from openmeta.learners._numeric_inputs import NumericInputs

FOLDS = 5  # Landwehr et al. use five, for the rounds and for pruning.
_GREATEST_RESPONSE = 3.0  # Friedman et al. advise 2 to 4; 3 gives the coefficients that Weka prints.
_LIGHTEST = 1e-100  # Ours: a row that is fitted perfectly keeps some weight.
_ROUNDING = 1e-10
_LEAST_SCORE = -240.0  # below the best class's; its probability is then under `_LIGHTEST`
_BLOCK = 256  # rows whose sums are taken at once, from the cache


class Booster:
    """Improves a copy of `model` on the `train` rows, and follows its error on the `test` rows."""

    def __init__(
        self,
        inputs: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        train: np.ndarray,
        test: np.ndarray,
        model: np.ndarray,
    ) -> None:
        rows = np.concatenate([train, test])
        self._y, self._weights, self._trained = y[rows], weights[rows], len(train)
        self._columns = np.ascontiguousarray(inputs[rows].T)
        self.model = model.copy()
        self._scores = model[:, :-1] @ self._columns + model[:, -1:]

    def run(self, rounds: int, squared: bool = False) -> np.ndarray:
        """Return the test rows' weighted error after each of so many more rounds."""
        errors, (classes, width) = np.zeros(rounds), self.model.shape
        fitted = 1 if classes == 2 else classes
        room = np.empty((3, fitted, width)), np.empty((classes + 2, _BLOCK))
        _boost(self._columns, self._y, self._weights, self._trained, squared, self.model, self._scores, *room, errors)
        return errors

    def errors(self) -> tuple[float, float]:
        """Return the misclassified weight of the training rows and of the test rows."""
        wrong = self._weights * (self._scores.argmax(axis=0) != self._y)
        return wrong[: self._trained].sum(), wrong[self._trained :].sum()


def scores(model: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return `[row, class]`, whose softmax is the class probabilities."""
    return inputs @ model[:, :-1].T + model[:, -1]


def best_rounds(boosters: list[Booster], most: int, patience: int, squared: bool) -> int:
    """Return the first number of rounds with the least error over the folds, giving up `patience` rounds after it."""
    errors, best = np.empty(0), 1
    while boosters and (more := min(best + (patience or most), most) - len(errors)) > 0:
        errors = np.append(errors, sum(booster.run(more, squared) for booster in boosters))
        best = int(np.argmax(errors <= errors.min() * (1 + _ROUNDING))) + 1
    return best


def model_lines(
    model: np.ndarray, inputs: NumericInputs, attributes: tuple[Attribute, ...], target: Attribute
) -> Iterator[str]:
    """Yield each class's score as a formula in the attributes' own units."""
    labels = [1] * (inputs.width - len(inputs.labels)) + inputs.labels.tolist()
    sources = [attributes[source] for source in inputs.sources]
    names = [
        f"[{each.name} = {each.labels[label]}]" if each.labels else each.name
        for each, label in zip(sources, labels, strict=True)
    ]
    with np.errstate(over="ignore", invalid="ignore"):
        slopes = model[:, :-1] / inputs.half_unit / 2
        intercepts = model[:, -1] - model[:, :-1] @ (inputs.half_origin / inputs.half_unit)
    for label, intercept, line in zip(target.labels or (), intercepts, slopes, strict=True):
        terms = (f" {'-' if line[i] < 0 else '+'} {abs(line[i]):.3g} * {names[i]}" for i in np.flatnonzero(line))
        yield f"{label}: {intercept:.3g}{''.join(terms)}"


@kernel
def _boost(
    columns: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    trained: int,
    squared: bool,
    model: np.ndarray,
    scores: np.ndarray,
    sums: np.ndarray,
    odds: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Run a round per entry of `errors`. Of two classes only the first is fitted, and the second mirrors it."""
    classes, fitted, width = len(scores), sums.shape[1], len(columns)
    rate = (classes - 1) / classes
    for turn in range(len(errors)):
        sums.fill(0.0)
        for start in range(0, trained, _BLOCK):
            end = min(start + _BLOCK, trained)
            _softmax(scores, start, end, odds)
            _add_sums(columns, y[start:end], weights[start:end], start, odds, sums)
        for position in range(fitted):
            weight, pull = sums[0, position, width], sums[2, position, width]
            best, most, slope, intercept = -1, 0.0, 0.0, pull / weight
            for column in range(width):
                mean = sums[0, position, column] / weight
                variance = sums[1, position, column] - mean * mean * weight
                covariance = sums[2, position, column] - mean * pull
                saved = covariance * (covariance / variance)
                if variance > _ROUNDING * sums[1, position, column] and saved > most * (1 + _ROUNDING):
                    best, most, slope = column, saved, covariance / variance
                    intercept = pull / weight - slope * mean
            for changed in range(position, position + 1 + classes - fitted):
                step, line = rate if changed == position else -rate, scores[changed]
                model[changed, best] += step * slope
                model[changed, width] += step * intercept
                values = columns[best] if best >= 0 else weights  # Any finite ones do, as the slope is then zero.
                for row in range(len(y)):
                    line[row] += step * (intercept + slope * values[row])
        for start in range(trained, len(y), _BLOCK):
            end = min(start + _BLOCK, len(y))
            if squared:
                _softmax(scores, start, end, odds)
            for row in range(start, end):
                error, predicted = 0.0, 0
                for position in range(classes):
                    if squared:
                        residual = (y[row] == position) - odds[position, row - start]
                        error += residual * residual
                    elif scores[position, row] > scores[predicted, row]:
                        predicted = position
                errors[turn] += weights[row] * (error if squared else predicted != y[row])


@summing_kernel
def _add_sums(
    columns: np.ndarray, y: np.ndarray, weights: np.ndarray, start: int, odds: np.ndarray, sums: np.ndarray
) -> None:
    """Add the weighted sums of x, x * x and x * response. The last column is for the constant 1."""
    working, pulls, width = odds[-1], odds[-2], len(columns)
    for position in range(sums.shape[1]):
        own, weight, pull = odds[position], 0.0, 0.0
        for row in range(len(y)):
            residual = abs((1.0 if y[row] == position else 0.0) - own[row])
            size = max(residual, _LIGHTEST) * weights[row]
            working[row] = size * max(1 - residual, 1 / _GREATEST_RESPONSE)
            pulls[row] = size if y[row] == position else -size
            weight += working[row]
            pull += pulls[row]
        sums[0, position, width] += weight
        sums[2, position, width] += pull
        for column in range(width):
            values, plain, square, pulled = columns[column, start:], 0.0, 0.0, 0.0
            for row in range(len(y)):
                weighted = working[row] * values[row]
                plain += weighted
                square += weighted * values[row]
                pulled += pulls[row] * values[row]
            sums[0, position, column] += plain
            sums[1, position, column] += square
            sums[2, position, column] += pulled


@kernel
def _softmax(scores: np.ndarray, start: int, end: int, odds: np.ndarray) -> None:
    """Fill the first lines of `odds` with these rows' probabilities, a line per class."""
    highest, totals, rows = odds[-1], odds[-2], end - start
    for row in range(rows):
        highest[row], totals[row] = -np.inf, 0.0
    for position in range(len(scores)):
        own = scores[position, start:]
        for row in range(rows):
            highest[row] = own[row] if own[row] > highest[row] else highest[row]
    for position in range(len(scores)):
        own, line = scores[position, start:], odds[position]
        for row in range(rows):
            # exp(x) as exp(x / 1024) ** 1024, good to 12 digits. Unlike the library's, it takes several rows at once.
            x, power = max(own[row] - highest[row], _LEAST_SCORE) / 1024, 1.0
            for term in range(11, 0, -1):
                power = 1 + power * (x * (1 / term))
            for _ in range(10):
                power *= power
            line[row] = power
            totals[row] += power
    for position in range(len(scores)):
        line = odds[position]
        for row in range(rows):
            line[row] /= totals[row]
