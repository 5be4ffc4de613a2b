"""Tests on a table of scores with a row per dataset and a column per flow, in which higher is better."""

from __future__ import annotations

from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import stats

# Equal differences must tie, whatever the order of the sums behind them.
_DECIMALS = 9
# Where scipy changes its method: every assignment of signs up to the first, the normal approximation past the second.
_ENUMERATED, _EXACT = 13, 50


def mean_ranks(scores: pd.DataFrame) -> pd.Series:
    return scores.round(_DECIMALS).rank(axis=1, ascending=False).mean()


def friedman(scores: pd.DataFrame) -> tuple[float, float]:
    """The statistic and its p-value, for three or more flows."""
    rounded = scores.round(_DECIMALS).to_numpy()
    if not np.ptp(rounded, axis=1).any():
        return 0.0, 1.0
    statistic, p = stats.friedmanchisquare(*rounded.T)
    return float(statistic), float(p)


def critical_difference(flows: int, datasets: int, alpha: float) -> float:
    """Nemenyi's: mean ranks that lie further apart differ significantly."""
    return float(stats.studentized_range.ppf(1 - alpha, flows, np.inf) * np.sqrt(flows * (flows + 1) / (12 * datasets)))


def pairs(scores: pd.DataFrame) -> pd.DataFrame:
    """A row per pair in the columns' order: the first's wins, ties and losses, and Wilcoxon's two-sided test."""
    first, second = np.array(list(combinations(range(scores.shape[1]), 2))).T
    by_flow = scores.to_numpy().T
    gains = np.round(by_flow[first] - by_flow[second], _DECIMALS)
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
    """What `scipy.stats.wilcoxon` gives for each row by itself, and 1 for a row of zeros."""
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
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)))
    return adjusted


def groups(differs: np.ndarray) -> list[tuple[int, int]]:
    """The first and last of each longest run of neighbours among which no pair differs."""
    found: list[tuple[int, int]] = []
    for first in range(len(differs)):
        last = first
        while last + 1 < len(differs) and not differs[first : last + 1, last + 1].any():
            last += 1
        if last > max(first, found[-1][1] if found else 0):
            found.append((first, last))
    return found
