"""Estimates for the holes in a table of scores, with a row per dataset and a column per setup."""

import numpy as np

_ROUNDS = 20
_PRIOR_DATASETS = 2  # A setup counts as average on this many more datasets than it ran on.


def effects(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A level per dataset and a lead per setup whose sums fit the scores, so that easy datasets flatter no setup."""
    known, values = ~np.isnan(scores), np.nan_to_num(scores)
    leads = np.zeros(scores.shape[1])
    for _ in range(_ROUNDS):
        levels = (values.sum(axis=1) - known @ leads) / np.maximum(known.sum(axis=1), 1)
        leads = (values.sum(axis=0) - levels @ known) / (known.sum(axis=0) + _PRIOR_DATASETS)
    return levels, leads


def completed(scores: np.ndarray) -> np.ndarray:
    """A hole follows the setups that it goes with elsewhere, but never beats the best that its dataset has seen."""
    holes = np.isnan(scores)
    if not holes.any():
        return scores
    expected = np.add.outer(*effects(scores))
    residuals = np.nan_to_num(scores - expected)
    covariance = residuals.T @ residuals / len(scores)
    covariance += (covariance.diagonal().mean() / 2 or 1) * np.eye(len(covariance))
    for row in np.flatnonzero(holes.any(axis=1)):
        known = ~holes[row]
        expected[row] += covariance[:, known] @ np.linalg.solve(covariance[known][:, known], residuals[row, known])
    return np.where(holes, np.minimum(expected, np.nanmax(scores, axis=1, keepdims=True)), scores)


def regrets(scores: np.ndarray) -> np.ndarray:
    """How far each setup is behind the best on its dataset."""
    scores = completed(scores)
    return scores.max(axis=1, keepdims=True) - scores
