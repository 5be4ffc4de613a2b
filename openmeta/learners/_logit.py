"""Fitting multinomial logistic regression in which the last class is the reference."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from openmeta.learners._bfgs import minimise

_NEGLIGIBLE_SCORE = -300  # Keeps denormal numbers, which are slow, out of the gradient.
_MOST_LIMITED_ITERATIONS = 500


def class_probabilities(inputs: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """`[row, class]`, from the coefficients that `fit_logit` gives."""
    scores = np.zeros((len(inputs), coefficients.shape[1] + 1))
    scores[:, :-1] = inputs @ coefficients[:-1] + coefficients[-1]
    return softmax(scores, axis=1)


def fit_logit(
    inputs: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int, ridge: float, most_dense: int = 2000
) -> np.ndarray:
    """`[input, class]` for all classes but the last, with the intercepts, which carry no penalty, as last input.

    Beyond `most_dense` coefficients, the search has limited memory and a limited number of steps.
    """
    design = np.vstack([inputs.T, np.ones(len(y))])
    start = np.zeros((classes - 1, len(design)))
    counts = np.log1p(np.bincount(y, weights, classes))
    start[:, -1] = counts[:-1] - counts[-1]
    if classes == 1:
        return start.T
    penalties = np.tile(np.append(np.full(len(design) - 1, ridge), 0), classes - 1)
    own = y * len(y) + np.arange(len(y))

    def objective(flat: np.ndarray) -> tuple[float, Callable[[], np.ndarray]]:
        scores = np.zeros((classes, len(y)))
        np.matmul(flat.reshape(start.shape), design, out=scores[:-1])
        scores -= scores.max(axis=0)
        odds = np.exp(np.maximum(scores, _NEGLIGIBLE_SCORE))
        totals = odds.sum(axis=0)

        def gradient() -> np.ndarray:
            residuals = odds * (weights / totals)
            residuals.ravel()[own] -= weights
            return (residuals[:-1] @ design.T).ravel() + 2 * penalties * flat

        return weights @ (np.log(totals) - scores.take(own)) + penalties @ flat**2, gradient

    def with_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective(flat)
        return loss, gradient()

    with np.errstate(all="ignore"):
        if start.size <= most_dense:
            best = minimise(objective, start.ravel())
        else:
            options = {"maxiter": _MOST_LIMITED_ITERATIONS}
            best = minimize(with_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=options).x
    return best.reshape(start.shape).T
