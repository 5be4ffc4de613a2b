"""K*: nearest neighbours by the probability of transforming one row into another."""

from typing import ClassVar

import numpy as np
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._options import Number, Option, linear

_BLOCK_VALUES = 2**21
_HALVINGS = 16
_TIE = 1e-9  # Of the greatest distance. Rounding must not decide between two values that are equally near.


class KStar(UnweightedLearner):
    """Every training row votes with the probability of turning into it (Cleary and Trigg 1995, ICML).

    That probability is a product over the attributes. It falls exponentially with the distance between two numbers,
    and has one value for an equal label and one for any other. How fast it falls is set anew for each value asked
    about, so that the effective number of rows, (sum of p)^2 / (sum of p^2), is what `blend` demands.

    An attribute that the row asked about lacks is left out. A training row that lacks it gets the mean probability.
    Weka's other treatments of missing values and its entropic blend are not offered.

    Parameters
    ----------
    blend : the effective number of rows, in per cent of the way from those with the nearest value to all of them. At
        0 it is one more than the nearest, as Weka's probabilities show.
    """

    short_name = "kstar"
    weka_class = "lazy.KStar"
    properties = Properties("lazy")
    options: ClassVar[dict[str, Option]] = {"blend": Number(0, 100, weka="B", sweep=linear(5, 100))}

    def __init__(self, *, blend: float = 20) -> None:
        self.blend = blend

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(y, kind="stable")
        self.present_, self.starts_ = np.unique(y[order], return_index=True)
        self.columns_ = [_Column(column[order]) for column in table.columns]
        self.rows_ = len(y)

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = np.zeros((len(table), len(self.classes_)))
        step = max(_BLOCK_VALUES // self.rows_, 1)
        for start in range(0, len(table), step):
            asked = table.columns[:, start : start + step]
            logs = np.zeros((asked.shape[1], self.rows_))
            for column, values, labels in zip(self.columns_, asked, table.cardinalities, strict=True):
                if len(column.levels) > 1:
                    distinct, places = np.unique(values, return_inverse=True)
                    logs += column.log_probabilities(distinct, labels > 0, self.blend / 100)[places]
            votes = np.add.reduceat(softmax(logs, axis=1), self.starts_, axis=1)
            probabilities[start : start + step, self.present_] = votes
        return probabilities / probabilities.sum(axis=1, keepdims=True)


class _Column:
    """One attribute's training values: the distinct ones, how often each occurs, and which each row has."""

    def __init__(self, values: np.ndarray) -> None:
        levels, self.places, counts = np.unique(values, return_inverse=True, return_counts=True)
        known = ~np.isnan(levels)
        self.levels, self.counts = levels[known], counts[known].astype(np.float64)

    def log_probabilities(self, values: np.ndarray, nominal: bool, blend: float) -> np.ndarray:
        """Return `[value, training row]`, but for a constant in each line."""
        known, total = ~np.isnan(values), self.counts.sum()
        if nominal:
            distances = (values[known, None] != self.levels).astype(np.float64)
        else:
            distances = np.abs(values[known, None] / 2 - self.levels / 2)
        distances -= distances.min(axis=1, keepdims=True)
        distances /= np.maximum(distances.max(axis=1, keepdims=True), np.finfo(float).tiny)
        nearest = (distances <= _TIE) @ self.counts
        wanted = nearest + blend * (total - nearest) if blend else np.minimum(nearest + 1, total)
        rates = _label_rates(nearest, total, wanted) if nominal else _number_rates(distances, self.counts, wanted)
        distances *= -rates[:, None]
        logs = np.zeros((len(values), len(self.levels) + 1))
        logs[known, :-1], logs[known, -1] = distances, np.log(np.exp(distances) @ self.counts / total)
        return logs.take(self.places, axis=1)


def _label_rates(equal: np.ndarray, total: float, wanted: np.ndarray) -> np.ndarray:
    """Return minus the log of the r that solves (equal + others r)^2 = wanted (equal + others r^2)."""
    others, excess = total - equal, wanted - equal
    divisor = equal * others + np.sqrt(equal * others * wanted * np.maximum(total - wanted, 0))
    return -np.log(np.divide(equal * excess, divisor, out=np.ones(len(equal)), where=excess > 0))


def _number_rates(distances: np.ndarray, counts: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the rate of decay at which each line of distances in [0, 1] has the wanted effective number of rows."""
    # Bisection of the rate's log, from where all rows count alike to where only ties do.
    low, high = np.log(1e-3), np.log(10 / _TIE)
    log_rates, step = np.full(len(wanted), (low + high) / 2), (high - low) / 4
    # Single precision is finer than the last step, and its exponential is several times as fast.
    distances, counts = distances.astype(np.float32), counts.astype(np.float32)
    terms = np.empty_like(distances)
    for _ in range(_HALVINGS):
        np.multiply(distances, -np.exp(log_rates, dtype=np.float32)[:, None], out=terms)
        np.exp(np.maximum(terms, -40, out=terms), out=terms)  # Denormal numbers are slow.
        sums = terms @ counts
        terms *= terms
        log_rates += np.where(sums * sums > wanted * (terms @ counts), step, -step)
        step /= 2
    return np.exp(log_rates)
