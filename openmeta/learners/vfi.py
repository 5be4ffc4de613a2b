"""Classification by voting feature intervals."""

from typing import ClassVar

import numpy as np
from scipy.special import entr

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._options import Number, Option, Switch, linear

# Every count starts at this, as Weka's probabilities for an interval of one class show. No entropy is then zero.
_EMPTY_COUNT = 1e-11


class VFI(Learner):
    """Each attribute votes by the classes of the interval that holds its value (Demiröz and Güvenir 1997, ECML).

    A numeric attribute is cut at every class's lowest and highest value, and a value on a cut counts half on each side.
    A label is an interval of its own. An interval's count of each class is divided by the size of that class, so rare
    classes weigh as much as common ones. A missing value does not vote. Without votes, the classes that occurred in
    training are equally probable.

    Parameters
    ----------
    weigh_votes : multiply each vote by its entropy to the power of minus `bias`, so that sure votes count more. This is
        not in the paper; Weka's probabilities show it.
    bias : how much more.
    """

    short_name = "vfi"
    weka_class = "misc.VFI"
    properties = Properties("baseline")
    options: ClassVar[dict[str, Option]] = {
        "weigh_votes": Switch(weka="C", weka_negates=True),
        "bias": Number(0, 10, weka="B", sweep=linear(0.05, 1)),
    }

    def __init__(self, *, weigh_votes: bool = True, bias: float = 0.6) -> None:
        self.weigh_votes = weigh_votes
        self.bias = bias

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.present_, y = np.unique(y, return_inverse=True)
        classes, numbers = len(self.present_), table.values[:, table.cardinalities == 0]
        ends = [extreme.reduce(numbers[y == each]) for each in range(classes) for extreme in (np.fmin, np.fmax)]
        self.cuts_ = [np.unique(each) for each in np.transpose(ends)]
        sizes = table.cardinalities.astype(np.intp)
        sizes[sizes == 0] = [len(each) + 1 for each in self.cuts_]
        self.starts_ = np.concatenate([[0], sizes.cumsum()])
        cells, halves = (self.starts_[-1] + 1) * classes, np.tile(weights / 2, len(sizes))
        counts = sum(np.bincount((side * classes + y).ravel(), halves, cells) for side in self._intervals(table))
        self.shares_ = (np.reshape(counts, (-1, classes)) + _EMPTY_COUNT) / np.bincount(y, weights)

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = np.zeros((len(table), len(self.classes_)))
        below, above = self._intervals(table)
        step = max(2**20 // max(len(below) * len(self.present_), 1), 1)
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            probabilities[rows, self.present_] = self._votes(below[:, rows], above[:, rows])
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def _votes(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """Return `[row, present class]` from the rows' intervals."""
        votes = self.shares_[below] + self.shares_[above]
        votes /= votes.sum(axis=2, keepdims=True)
        if self.weigh_votes:
            votes *= np.maximum(entr(votes).sum(axis=2, keepdims=True), 1e-20) ** -float(self.bias)
        votes[below == self.starts_[-1]] = 0
        sums = votes.sum(axis=0)
        sums[~sums.any(axis=1)] = 1
        return sums

    def _intervals(self, table: Table) -> np.ndarray:
        """Return `[side, attribute, row]`: the interval on each side of a value. Missing values share a spare one."""
        sides = np.stack([table.columns] * 2)
        for attribute, cuts in zip(np.flatnonzero(table.cardinalities == 0), self.cuts_, strict=True):
            column = table.columns[attribute]
            sides[0, attribute], sides[1, attribute] = cuts.searchsorted(column), cuts.searchsorted(column, "right")
        sides += self.starts_[:-1, None]
        sides[:, np.isnan(table.columns)] = self.starts_[-1]
        return sides.astype(np.intp)
