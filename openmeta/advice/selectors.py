"""Selectors: from a dataset's qualities, the order in which to try the setups.

Each learns from `qualities` and `scores` with a row per dataset, where higher is better and NaN is a hole. `predict`
gives the columns in order for each new dataset, of those that it `allows`.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.impute import SimpleImputer
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from openmeta.advice.completion import completed, regrets

_LARGEST_QUALITY = 1e30  # Trees hold qualities as float32.


class Portfolio(BaseEstimator):
    """One order for all datasets: the best on average, then each time the setup that adds most to those before."""

    def fit(self, qualities: np.ndarray, scores: np.ndarray) -> Self:
        self.regrets_ = regrets(scores)
        return self

    def predict(self, qualities: np.ndarray, allows: np.ndarray, count: int) -> list[list[int]]:
        return [greedy_order(self.regrets_, count, allowed) for allowed in allows]


class Regression(BaseEstimator):
    """Tries the setups in the order of the scores that a scikit-learn regressor predicts. Gaps take the median."""

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, qualities: np.ndarray, scores: np.ndarray) -> Self:
        self.imputer_ = SimpleImputer(strategy="median", keep_empty_features=True)
        regressor = clone(self.regressor)
        self.regressor_ = regressor if get_tags(regressor).target_tags.multi_output else MultiOutputRegressor(regressor)
        self.regressor_.fit(self.imputer_.fit_transform(_bounded(qualities)), completed(scores))
        return self

    def predict(self, qualities: np.ndarray, allows: np.ndarray, count: int) -> list[list[int]]:
        orders = np.argsort(-self.regressor_.predict(self.imputer_.transform(_bounded(qualities))), kind="stable")
        return [order[allowed[order]][:count].tolist() for order, allowed in zip(orders, allows, strict=True)]


Selector = Portfolio | Regression


def greedy_order(losses: np.ndarray, count: int, allowed: np.ndarray, first: Sequence[int] = ()) -> list[int]:
    """Return up to `count` columns after `first`, each the one that most lowers the mean loss of the best so far."""
    chosen, allowed = list(first), allowed.copy()
    allowed[chosen] = False
    while len(chosen) < len(first) + count and allowed.any():
        together = np.minimum(losses, losses[:, chosen].min(axis=1, keepdims=True)) if chosen else losses
        expected = together.mean(axis=0) + 1e-9 * losses.mean(axis=0)  # Of equals, the best by itself.
        chosen.append(int(np.where(allowed, expected, np.inf).argmin()))
        allowed[chosen] = False
    return chosen[len(first) :]


def _bounded(qualities: np.ndarray) -> np.ndarray:
    return np.clip(qualities, -_LARGEST_QUALITY, _LARGEST_QUALITY)
