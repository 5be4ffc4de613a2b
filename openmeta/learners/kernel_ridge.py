"""Kernel ridge regression that learns which directions of the input matter."""

from itertools import product
from typing import ClassVar

import numpy as np
from scipy import linalg

from openmeta.data.kinds import TASK_KINDS
from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._dense_inputs import INPUT_OPTIONS, DenseInputs
from openmeta.learners._options import SEED, Choice, Integer, Number, Option

_PARTS = 5
_PENALTIES = (1e-4, 1e-3, 0.01, 0.05, 0.2, 1, 4, 20)
_JITTER = 1e-4
_METRIC_ROWS, _METRIC_PENALTY, _METRIC_OUTPUTS = 1200, 0.1, 8
_MOST_ROTATED = 300  # With more inputs, only their scales are learned.
_ROWS_AT_ONCE = 2048
_LINKS = tuple(product((0.005, 0.02, 0.06, 0.2), (1, 1.4, 2, 3, 4.5)))


class KernelRidge(UnweightedLearner):
    """Least squares on the kernel exp(-(distance / width) ^ exponent) around at most `centres` training rows.

    Each of the `updates` stretches the input along the gradients of the fitted function, as a recursive feature
    machine does (Radhakrishnan, Beaglehole, Pandit and Belkin 2024). The penalty, and the curve that turns the scores
    of classes into probabilities, are chosen on a fifth of the rows; all rows then enter the fit. Inputs are as for
    `encode`.

    Parameters
    ----------
    centres : the most training rows that the model keeps (Nyström's method).
    width : the kernel's reach, as a multiple of the mean distance between rows.
    exponent : 1 gives Laplace's kernel, and 2 Gauss's.
    updates : how often the distance is learned anew.
    metric : `full` learns any linear map of the inputs, and `diagonal` a factor on each.
    scaling, bins : as for `encode`.
    random_state : the seed for the centres and the held-out rows.
    """

    properties = Properties("function", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "centres": Integer(1, 20_000),
        "width": Number(0.001, 1000),
        "exponent": Number(0.1, 2),
        "updates": Integer(0, 20),
        "metric": Choice(("diagonal", "full")),
        **INPUT_OPTIONS,
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        centres: int = 1000,
        width: float = 2.0,
        exponent: float = 1.0,
        updates: int = 1,
        metric: str = "diagonal",
        scaling: str = "standard",
        bins: int = 0,
        random_state: int | None = 1,
    ) -> None:
        self.centres = centres
        self.width = width
        self.exponent = exponent
        self.updates = updates
        self.metric = metric
        self.scaling = scaling
        self.bins = bins
        self.random_state = random_state

    @property
    def kinds(self) -> tuple[str, ...]:
        return TASK_KINDS

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        generator = np.random.default_rng(self.random_state)
        self.inputs_ = DenseInputs(table, self.scaling, self.bins)
        X, held = self.inputs_(table), table.rule.held_out(y, _PARTS, self.random_state)
        targets = y[:, None] if self.regresses_ else (y[:, None] == np.arange(len(self.classes_))).astype(float)
        self.mean_, self.range_ = targets.mean(axis=0), np.array([targets.min(), targets.max()])
        targets = targets - self.mean_
        sample = generator.permutation(np.flatnonzero(~held))[: min(_METRIC_ROWS, self.centres)]
        self._learn_metric(X[sample], targets[sample], generator)
        points = self._mapped(X)
        self.centres_ = points[generator.permutation(len(y))[: self.centres]]
        factor = linalg.cholesky(self._gram(self.centres_, _JITTER), lower=True, check_finite=False)

        def features(rows: np.ndarray) -> np.ndarray:
            return linalg.solve_triangular(
                factor, self._kernel(points[rows], self.centres_).T, lower=True, check_finite=False
            )

        def normal_equations(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            left, right = np.zeros_like(factor), np.zeros((len(factor), targets.shape[1]))
            for rows in _blocks(np.flatnonzero(mask)):
                block = features(rows)
                left += block @ block.T
                right += block @ targets[rows]
            return left, right

        left, right = normal_equations(~held)
        penalty, self.link_ = 1.0, _LINKS[0]
        if len(judged := generator.permutation(np.flatnonzero(held))[:_ROWS_AT_ONCE]):
            penalty, scores = _best_penalty(left, right, features(judged).T, targets[judged])
            if not self.regresses_:
                self.link_ = _best_link(scores + self.mean_, y[judged])
        more_left, more_right = normal_equations(held)
        solution = _ridge(left + more_left, right + more_right, penalty)
        self.weights_ = linalg.solve_triangular(factor, solution, lower=True, trans="T", check_finite=False)

    def _learn_metric(self, X: np.ndarray, targets: np.ndarray, generator: np.random.Generator) -> None:
        self.offset_ = X.mean(axis=0)
        self._set_map(X, np.ones(X.shape[1]))
        if targets.shape[1] > _METRIC_OUTPUTS:
            targets = targets @ generator.normal(size=(targets.shape[1], _METRIC_OUTPUTS))
        targets = targets[:, :1] if targets.shape[1] == 2 else targets
        for _ in range(self.updates):
            points = self._mapped(X)
            coefficients = _ridge(kernel := self._gram(points, 0), targets / (targets.std() or 1), _METRIC_PENALTY)
            distances = np.sqrt(_squared_distances(points, points))
            # The kernel has no derivative where two rows coincide.
            pulls = np.where(distances > 1e-3, kernel * np.maximum(distances, 1e-3) ** (self.exponent - 2), 0)
            gradients = np.vstack(
                [pulls @ (each[:, None] * points) - (pulls @ each)[:, None] * points for each in coefficients.T]
            )
            gradients = gradients * self.map_ if self.map_.ndim == 1 else gradients @ self.map_
            if not gradients.any():
                return
            if self.metric == "full" and X.shape[1] <= _MOST_ROTATED:
                sizes, directions = linalg.eigh(gradients.T @ gradients)
                self._set_map(X, (directions * np.sqrt(sizes.clip(0))) @ directions.T)
            else:
                self._set_map(X, np.sqrt((gradients**2).sum(axis=0)))

    def _set_map(self, X: np.ndarray, linear_map: np.ndarray) -> None:
        """Scale the map so that the root mean squared distance between rows is one over `width`."""
        self.map_ = linear_map
        self.map_ = linear_map / (self.width * (np.sqrt(2 * self._mapped(X).var(axis=0).sum()) or 1))

    def _mapped(self, X: np.ndarray) -> np.ndarray:
        return (X - self.offset_) * self.map_ if self.map_.ndim == 1 else (X - self.offset_) @ self.map_

    def _kernel(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        values = _squared_distances(points, centres)
        values **= self.exponent / 2
        return np.exp(np.negative(np.minimum(values, 100, out=values), out=values), out=values)

    def _gram(self, points: np.ndarray, jitter: float) -> np.ndarray:
        kernel = self._kernel(points, points)
        np.fill_diagonal(kernel, 1 + jitter)
        return kernel

    def _predict_output(self, table: Table) -> np.ndarray:
        blocks = _blocks(self._mapped(self.inputs_(table)))
        scores = np.vstack([self._kernel(each, self.centres_) @ self.weights_ for each in blocks]) + self.mean_
        return scores[:, 0].clip(*self.range_) if self.regresses_ else _probabilities(scores, *self.link_)


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)]


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    values = first @ (-2 * second.T)
    values += (first**2).sum(axis=1)[:, None]
    values += (second**2).sum(axis=1)
    return np.maximum(values, 0, out=values)


def _ridge(left: np.ndarray, right: np.ndarray, penalty: float) -> np.ndarray:
    shifted = left.copy()
    shifted[np.diag_indices_from(shifted)] += penalty
    return linalg.cho_solve(
        linalg.cho_factor(shifted.T, overwrite_a=True, check_finite=False), right, check_finite=False
    )


def _best_penalty(
    left: np.ndarray, right: np.ndarray, features: np.ndarray, targets: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the penalty and its scores, going down from the largest while the held-out error falls."""
    best: tuple[float, float, np.ndarray] = (np.inf, 1.0, targets)
    for penalty in reversed(_PENALTIES):
        scores = features @ _ridge(left, right, penalty)
        if (error := ((scores - targets) ** 2).sum()) >= best[0]:
            break
        best = error, penalty, scores
    return best[1:]


def _probabilities(scores: np.ndarray, softness: float, power: float) -> np.ndarray:
    """Least squares estimates probabilities, but can go below zero, and is too unsure of classes that separate."""
    positive = np.logaddexp(0, np.maximum(scores / softness, -30)) ** power
    return positive / positive.sum(axis=1, keepdims=True)


def _best_link(scores: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    def loss(link: tuple[float, float]) -> float:
        return -np.log(_probabilities(scores, *link)[np.arange(len(y)), y] + 0.1 / len(y)).sum()

    return min(_LINKS, key=loss)
