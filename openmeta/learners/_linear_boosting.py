"""LogitBoost over regressions on one input, which builds up a linear logistic model.

The rounds are Algorithm 6 of Friedman, Hastie and Tibshirani (2000), as Landwehr, Hall and Frank (2005) use it.
A model is a matrix `[class, input]` with the intercepts as its last column.
"""

import math
from collections.abc import Iterator

import numpy as np

from openmeta.data.table import Attribute
from openmeta.learners._kernel import kernel
from openmeta.learners._numeric_inputs import NumericInputs

FOLDS = 5  # Landwehr et al. use five, for the rounds and for pruning.
_GREATEST_RESPONSE = 3.0  # Friedman et al. advise 2 to 4; 3 gives the coefficients that Weka prints.
_LIGHTEST = 1e-100  # Ours: a row that is fitted perfectly keeps some weight.
_ROUNDING = 1e-10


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
        self._inputs, self._y, self._weights, self._trained = inputs[rows], y[rows], weights[rows], len(train)
        self.model = model.copy()
        self._scores = scores(model, self._inputs)

    def run(self, rounds: int, squared: bool = False) -> np.ndarray:
        """Return the test rows' weighted error after each of so many more rounds."""
        errors, (classes, width) = np.zeros(rounds), self.model.shape
        sums, odds = np.empty((3, 1 if classes == 2 else classes, width)), np.empty(classes)
        _boost(
            self._inputs, self._y, self._weights, self._trained, squared, self.model, self._scores, sums, odds, errors
        )
        return errors

    def errors(self) -> tuple[float, float]:
        """Return the misclassified weight of the training rows and of the test rows."""
        wrong = self._weights * (self._scores.argmax(axis=1) != self._y)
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
    inputs: np.ndarray,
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
    classes, fitted, width = len(odds), sums.shape[1], inputs.shape[1]
    rate = (classes - 1) / classes
    for turn in range(len(errors)):
        # Weighted sums of x, x * x and x * response; the last column is for the constant 1.
        sums.fill(0.0)
        for row in range(trained):
            _softmax(scores[row], odds)
            for position in range(fitted):
                residual = (y[row] == position) - odds[position]
                size = max(abs(residual), _LIGHTEST) * weights[row]
                weight, pull = size * max(1 - abs(residual), 1 / _GREATEST_RESPONSE), size
                if y[row] != position:
                    pull = -size
                sums[0, position, width] += weight
                sums[2, position, width] += pull
                for column in range(width):
                    x = inputs[row, column]
                    sums[0, position, column] += weight * x
                    sums[1, position, column] += weight * x * x
                    sums[2, position, column] += pull * x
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
                step = rate if changed == position else -rate
                model[changed, best] += step * slope
                model[changed, width] += step * intercept
                for row in range(len(y)):
                    scores[row, changed] += step * (intercept + (slope * inputs[row, best] if best >= 0 else 0.0))
        for row in range(trained, len(y)):
            predicted = _softmax(scores[row], odds)
            error = 0.0 if squared or predicted == y[row] else 1.0
            for position in range(classes if squared else 0):
                residual = (y[row] == position) - odds[position]
                error += residual * residual
            errors[turn] += weights[row] * error


@kernel
def _softmax(scores: np.ndarray, probabilities: np.ndarray) -> int:
    """Fill in the probabilities, and return the first class of the highest."""
    best, total = 0, 0.0
    for position in range(len(scores)):
        if scores[position] > scores[best]:
            best = position
    for position in range(len(scores)):
        probabilities[position] = 1.0 if position == best else math.exp(scores[position] - scores[best])
        total += probabilities[position]
    for position in range(len(scores)):
        probabilities[position] /= total
    return best
