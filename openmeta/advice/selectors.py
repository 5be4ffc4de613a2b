"""Selectors: from a dataset's qualities and the tries so far, the setup to try next.

Each learns from `qualities` and `scores` with a row per dataset, where higher is better and NaN is a hole. `predict`
gives an outlook per new dataset, from which `next_try` chooses among the `allowed` columns.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone
from sklearn.impute import SimpleImputer
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from openmeta.advice.completion import completed, regrets
from openmeta.advice.similarity import Similarity

_TRUSTS = (0.0, 0.6, 0.9)
_TRIES_JUDGED = 3
_MOST_JUDGES = 300
_SATURATION = 3  # in typical regrets
_LARGEST_QUALITY = 1e30  # Trees hold qualities as float32.


class Portfolio(BaseEstimator):
    """One order for all datasets: the best on average, then each time the setup that adds most to those before."""

    def fit(self, qualities: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Self:
        self.losses_ = regrets(scores)
        return self

    def predict(self, qualities: np.ndarray) -> np.ndarray:
        return np.full((len(qualities), len(self.losses_)), 1 / len(self.losses_))

    def next_try(self, outlook: np.ndarray, tried: Mapping[int, float], allowed: np.ndarray) -> int:
        return best_addition(self.losses_, outlook, list(tried), allowed)


class Advisor(BaseEstimator):
    """A portfolio in which similar datasets count more, and then those on which the tries turned out alike.

    `trust_` is the share of the weight that similarity gives out. It is chosen on the known datasets, each held out
    with its variants; at 0 the qualities told nothing, and the order is fixed until two tries can be compared.
    """

    def __init__(self, random_state: int = 1) -> None:
        self.random_state = random_state

    def fit(self, qualities: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Self:
        self.regrets_ = regrets(scores)
        self.losses_, self.typical_ = saturated(self.regrets_)
        self.similarity_ = Similarity(self.random_state).fit(qualities, rankdata(self.regrets_, axis=1), groups)
        self.trust_ = self._best_trust() if len(set(groups)) > 1 else 0.0
        return self

    def predict(self, qualities: np.ndarray) -> np.ndarray:
        """A weight per known dataset."""
        return _blended(self.similarity_.predict(qualities), self.trust_)

    def next_try(self, outlook: np.ndarray, tried: Mapping[int, float], allowed: np.ndarray) -> int:
        """A try whose score is NaN is planned, and has no result yet."""
        seen = {column: score for column, score in tried.items() if not np.isnan(score)}
        if len(seen) > 1:
            columns, scores = list(seen), np.array(list(seen.values()))
            known = self.regrets_[:, columns] - self.regrets_[:, [columns[scores.argmax()]]]
            misfits = np.arcsinh(known / self.typical_) - np.arcsinh((scores.max() - scores) / self.typical_)
            # Student's t with three degrees of freedom, whose long tails forgive one odd result.
            likelihood = -(len(seen) + 2) / 2 * np.log1p((misfits**2).sum(axis=1) / 3)
            outlook = outlook * np.exp(likelihood - likelihood.max())
        return best_addition(self.losses_, outlook, list(tried), allowed)

    def _best_trust(self) -> float:
        rows = np.random.default_rng(self.random_state).permutation(len(self.losses_))[:_MOST_JUDGES]
        groups, totals = self.similarity_.groups_, np.zeros(len(_TRUSTS))
        for row, weights in zip(rows, self.similarity_.held_out(rows), strict=True):
            others = groups != groups[row]
            losses = self.losses_[others]
            for position, trust in enumerate(_TRUSTS):
                order = greedy_order(losses, _blended(weights[others], trust), _TRIES_JUDGED)
                totals[position] += np.minimum.accumulate(self.losses_[row, order]).sum()
        return _TRUSTS[totals.round(9).argmin()]


class Regression(BaseEstimator):
    """Tries the setups in the order of the scores that a scikit-learn regressor predicts. Gaps take the median."""

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, qualities: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Self:
        self.imputer_ = SimpleImputer(strategy="median", keep_empty_features=True)
        regressor = clone(self.regressor)
        self.regressor_ = regressor if get_tags(regressor).target_tags.multi_output else MultiOutputRegressor(regressor)
        self.regressor_.fit(self.imputer_.fit_transform(_bounded(qualities)), completed(scores))
        return self

    def predict(self, qualities: np.ndarray) -> np.ndarray:
        return self.regressor_.predict(self.imputer_.transform(_bounded(qualities)))

    def next_try(self, outlook: np.ndarray, tried: Mapping[int, float], allowed: np.ndarray) -> int:
        return int(np.flatnonzero(allowed)[outlook[allowed].argmax()])


Selector = Portfolio | Advisor | Regression


def saturated(regrets: np.ndarray) -> tuple[np.ndarray, float]:
    """Losses from 0 to 1, so that one disaster does not outweigh everything, and the typical regret."""
    typical = float(np.median(regrets[regrets > 0])) if regrets.any() else 1.0
    return regrets / (regrets + _SATURATION * typical), typical


def best_addition(losses: np.ndarray, weights: np.ndarray, chosen: list[int], allowed: np.ndarray) -> int:
    """The column that lowers the weighted loss of the best of `chosen` most. Of equals, the best by itself."""
    together = np.minimum(losses, losses[:, chosen].min(axis=1, keepdims=True)) if chosen else losses
    expected = weights @ together + 1e-9 * (weights @ losses)
    return int(np.where(allowed, expected, np.inf).argmin())


def greedy_order(losses: np.ndarray, weights: np.ndarray, count: int, first: Sequence[int] = ()) -> list[int]:
    """Up to `count` columns, of which `first` are given."""
    chosen, allowed = list(first), np.ones(losses.shape[1], bool)
    while len(chosen) < min(count, len(allowed)):
        allowed[chosen] = False
        chosen.append(best_addition(losses, weights, chosen, allowed))
    return chosen


def _blended(weights: np.ndarray, trust: float) -> np.ndarray:
    return trust * weights + (1 - trust) / weights.shape[-1]


def _bounded(qualities: np.ndarray) -> np.ndarray:
    return np.clip(qualities, -_LARGEST_QUALITY, _LARGEST_QUALITY)
