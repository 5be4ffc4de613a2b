"""Scoring selectors on datasets that they never saw."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils.parallel import Parallel, delayed

from openmeta.advice.selectors import Portfolio, Regression, Selector
from openmeta.errors import InputError, unknown
from openmeta.flows.build import build
from openmeta.flows.expression import parse

logger = logging.getLogger(__name__)

MOST_TRIES = 5
_RESAMPLES = 2000
_NAMED: dict[str, Selector] = {
    "forest": Regression(RandomForestRegressor()),
    "portfolio": Portfolio(),
}


@dataclass(frozen=True, eq=False)
class Fold:
    """Known datasets and new ones, as arrays with a row each. Higher scores are better, and NaN is a hole."""

    known_qualities: np.ndarray
    known_scores: np.ndarray
    qualities: np.ndarray
    scores: np.ndarray
    groups: np.ndarray


def folds_of(qualities: np.ndarray, scores: np.ndarray, groups: np.ndarray, numbers: np.ndarray) -> Iterator[Fold]:
    """A fold for each of the `numbers`, of which there is one per dataset."""
    for number in pd.unique(numbers):
        new = numbers == number
        yield Fold(qualities[~new], scores[~new], qualities[new], scores[new], groups[new])


def find_selector(name: str) -> Selector:
    """One of ours, or an expression for one of scikit-learn's regressors."""
    if name in _NAMED:
        return _NAMED[name]
    if not name.startswith("sklearn."):
        raise unknown("selector", name, _NAMED, "(or a regressor, such as sklearn.linear_model.Ridge)")
    regressor = build(parse(name), packages=["sklearn"])
    if not (isinstance(regressor, BaseEstimator) and is_regressor(regressor)):
        raise InputError(f"the selector {name} is not a regressor")
    return Regression(regressor)


def score_selectors(selectors: Mapping[str, Selector], folds: Sequence[Fold], seeds: int) -> tuple[pd.DataFrame, float]:
    """A row per selector and number of tries, and the mean score of the single best setup of the training folds.

    The intervals are for 95%, from resampling the groups. `lead` is the first selector's share less that of the row.
    """
    best = np.concatenate([np.nanmax(fold.scores, axis=1) for fold in folds])
    gaps = _mean_regrets(Portfolio(), folds, 1)[:, 0]
    weights = resampling_weights(np.concatenate([fold.groups for fold in folds]))
    gap = (weights @ gaps)[:, None]
    tables, shares = [], []
    for name, selector in selectors.items():
        logger.info("scoring the selector %s", name)
        try:
            regrets = weights @ _mean_regrets(selector, folds, seeds)
        except (TypeError, ValueError) as error:
            raise InputError(f"the selector {name} failed: {' '.join(str(error).split())}") from None
        shares.append((1 - regrets / np.where(gap > 0, gap, np.nan)).round(12) + 0.0)
        columns = {"selector": name, "tries": np.arange(1, MOST_TRIES + 1), "score": best.mean() - regrets[0]}
        columns |= with_interval("regret", regrets) | with_interval("gap_closed", shares[-1])
        lead = shares[0] - shares[-1] if len(shares) > 1 else np.full(regrets.shape, np.nan)
        tables.append(pd.DataFrame(columns | with_interval("lead", lead)))
    return pd.concat(tables, ignore_index=True), float((best - gaps).mean())


def resampling_weights(groups: np.ndarray) -> np.ndarray:
    """A column per dataset. The first line gives the plain mean, and each other that of a resample of groups."""
    numbers, names = pd.factorize(groups)
    drawn = np.random.default_rng(1).multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
    weights = np.vstack([np.ones(len(numbers)), drawn[:, numbers]])
    return weights / weights.sum(axis=1, keepdims=True)


def with_interval(name: str, values: np.ndarray) -> dict[str, Any]:
    """`values` has a line for each of `resampling_weights`."""
    low, high = pd.DataFrame(values[1:]).quantile([0.025, 0.975]).to_numpy()
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}


def _mean_regrets(selector: Selector, folds: Sequence[Fold], seeds: int) -> np.ndarray:
    """A row per dataset and a column per number of tries."""
    paths = [path for path in selector.get_params() if path.endswith("random_state")]
    seeded = [clone(selector).set_params(**dict.fromkeys(paths, seed)) for seed in range(1, seeds + 1 if paths else 2)]
    # One at a time, unless the caller has set `joblib.parallel_config`.
    return np.mean(Parallel()(delayed(_regrets_of_all)(each, folds) for each in seeded), axis=0)


def _regrets_of_all(selector: Selector, folds: Sequence[Fold]) -> list[np.ndarray]:
    return [row for fold in folds for row in _regrets(selector, fold)]


def _regrets(selector: Selector, fold: Fold) -> Iterator[np.ndarray]:
    selector.fit(fold.known_qualities, fold.known_scores)
    orders = selector.predict(fold.qualities, ~np.isnan(fold.scores), MOST_TRIES)
    for order, scores in zip(orders, fold.scores, strict=True):
        found = np.maximum.accumulate(scores[order])
        yield np.nanmax(scores) - np.pad(found, (0, MOST_TRIES - len(found)), "edge")
