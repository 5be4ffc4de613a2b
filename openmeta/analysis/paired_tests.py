"""Significance tests on paired scores, in which higher is better: over datasets, or over one dataset's folds."""

from __future__ import annotations

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from openmeta.errors import InputError

# Equal scores and equal differences must tie, whatever the order of the sums behind them and whatever their scale.
_DIGITS, _DIGITS_OF_DIFFERENCES = 9, 7
# Where scipy changes its method: every assignment of signs up to the first, the normal approximation past the second.
_ENUMERATED, _EXACT = 13, 50


def check_level(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not at {alpha:g}")


def _rounded(values: np.ndarray, digits: int = _DIGITS, beside: np.ndarray | None = None) -> np.ndarray:
    """Round to significant digits: those of each value itself, or of the larger number that it came from."""
    size = np.abs(values if beside is None else beside)
    scale = 10.0 ** (digits - np.ceil(np.log10(np.where(np.isfinite(size) & (size > 1e-290), size, 1))))
    return np.round(values * scale) / scale


def _differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    size = np.maximum(np.abs(first), np.abs(second))
    with np.errstate(invalid="ignore"):
        gains = np.where(first == second, 0, first - second)
    gains = np.where(_rounded(gains, beside=size) == 0, 0, gains)
    return _rounded(gains, _DIGITS_OF_DIFFERENCES)


def ranks(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the ranks within each row, from 1 for the highest. Equal scores share the mean of their ranks."""
    return pd.DataFrame(_rounded(scores.to_numpy(float)), scores.index, scores.columns).rank(axis=1, ascending=False)


def mean_ranks(scores: pd.DataFrame) -> pd.Series:
    return ranks(scores).mean()


def friedman(scores: pd.DataFrame) -> tuple[float, float]:
    """Return Friedman's statistic and its p-value, for three or more flows."""
    ranked = ranks(scores).to_numpy()
    if not np.ptp(ranked, axis=1).any():
        return 0.0, 1.0
    statistic, p = stats.friedmanchisquare(*ranked.T)
    return float(statistic), float(p)


def critical_difference(flows: int, datasets: int, alpha: float) -> float:
    """Return Nemenyi's critical difference: mean ranks that lie further apart differ significantly."""
    return float(stats.studentized_range.ppf(1 - alpha, flows, np.inf) * np.sqrt(flows * (flows + 1) / (12 * datasets)))


def mean_rank_test(gaps: np.ndarray, flows: int, datasets: int) -> np.ndarray:
    """Return the two-sided p-values of differences between mean ranks, by the z-test in Demšar (2006)."""
    return 2 * stats.norm.sf(np.abs(gaps) / np.sqrt(flows * (flows + 1) / (6 * datasets)))


def pairs(scores: pd.DataFrame, *, first_only: bool = False) -> pd.DataFrame:
    """Return a row per pair in the columns' order: the first's wins, ties and losses, and Wilcoxon's two-sided test.

    `first_only` keeps the pairs of the first column.
    """
    count = scores.shape[1]
    first, second = np.array(list(combinations(range(count), 2))[: count - 1 if first_only else None]).T
    by_flow = scores.to_numpy(float).T
    gains = _differences(by_flow[first], by_flow[second])
    ranks = np.nan_to_num(stats.rankdata(np.where(gains == 0, np.nan, np.abs(gains)), axis=1, nan_policy="omit"))
    p = _wilcoxon(gains, ranks)
    return pd.DataFrame(
        {
            "flow": scores.columns[first],
            "other": scores.columns[second],
            "wins": (gains > 0).sum(axis=1),
            "ties": (gains == 0).sum(axis=1),
            "losses": (gains < 0).sum(axis=1),
            "signed_ranks": (ranks * np.sign(gains)).sum(axis=1),
            "p": p,
            "p_holm": holm(p),
        }
    )


def _wilcoxon(gains: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return what `scipy.stats.wilcoxon` gives for each row by itself, and 1 for a row of zeros."""
    p, differs, datasets = np.ones(len(gains)), gains.any(axis=1), gains.shape[1]
    if datasets <= _ENUMERATED:  # scipy takes up to a second a pair here, where there are ties.
        signs = np.array(list(product((-1.0, 1.0), repeat=datasets)))
        observed = np.abs((ranks * np.sign(gains)).sum(axis=1))
        return np.array([np.mean(np.abs(signs @ row) >= sum_) for row, sum_ in zip(ranks, observed, strict=True)])
    if datasets <= _EXACT:
        p[differs] = [stats.wilcoxon(row).pvalue for row in gains[differs]]
    elif differs.any():
        p[differs] = stats.wilcoxon(gains[differs], axis=1).pvalue
    return p


def holm(p: np.ndarray) -> np.ndarray:
    """Return the p-values after Holm's correction for their number."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def groups(differs: np.ndarray) -> list[tuple[int, int]]:
    """Return the first and last of each longest run of neighbours among which no pair differs."""
    found: list[tuple[int, int]] = []
    for first in range(len(differs)):
        last = first
        while last + 1 < len(differs) and not differs[first : last + 1, last + 1].any():
            last += 1
        if last > max(first, found[-1][1] if found else 0):
            found.append((first, last))
    return found


class CorrectedTTest(NamedTuple):
    """The mean difference over folds, with the standard error of Nadeau and Bengio (2003).

    The same Student distribution is the posterior of the Bayesian correlated t-test of Corani and Benavoli (2015).
    """

    mean: float
    error: float
    degrees: int

    @property
    def t(self) -> float:
        if self.error:
            return self.mean / self.error
        return float(np.copysign(np.inf, self.mean)) if self.mean else 0.0

    @property
    def p(self) -> float:
        """The two-sided p-value."""
        return float(2 * stats.t.sf(abs(self.t), self.degrees))

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return the confidence interval at the level 1 - `alpha`."""
        reach = self.error * float(stats.t.isf(alpha / 2, self.degrees))
        return self.mean - reach, self.mean + reach

    def probabilities(self, rope: float) -> tuple[float, float, float]:
        """Return the probabilities that the difference is above `rope`, within it, and below minus `rope`."""
        if self.error:
            above, below = stats.t.sf((rope - np.array([self.mean, -self.mean])) / self.error, self.degrees).tolist()
        else:
            above, below = float(self.mean > rope), float(self.mean < -rope)
        return above, max(0.0, 1 - above - below), below


def corrected_t_test(first: pd.Series, second: pd.Series, test_ratio: float) -> CorrectedTTest:
    """Test two flows' scores on the same folds. `test_ratio` is the number of test rows over that of training rows."""
    a, b = first.to_numpy(float), second.to_numpy(float)
    gains, size = a - b, np.abs([a, b]).max()
    mean, deviation = (each if _rounded(each, beside=size) else 0.0 for each in (gains.mean(), gains.std(ddof=1)))
    return CorrectedTTest(float(mean), float(deviation * np.sqrt(1 / len(gains) + test_ratio)), len(gains) - 1)
