"""Classification by voting feature intervals."""

import math
from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._kernel import kernel, writable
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
        totals, sizes = np.bincount(y, weights), table.cardinalities
        self.present_ = totals.nonzero()[0]
        classes, y = len(self.present_), self.present_.searchsorted(y)
        # Equal cuts have an interval between them that nothing falls into.
        self.cuts_ = np.full((len(sizes), 2 * classes), np.nan)
        _find_ends(table.columns, sizes, y, self.cuts_)
        self.cuts_.sort(axis=1)
        intervals = np.where(sizes, sizes, 2 * classes + 1)
        self.starts_, counts = intervals.cumsum() - intervals, np.zeros((intervals.sum(), classes))
        _count(table.columns, sizes, self.cuts_, self.starts_, y, weights, counts)
        self.shares_ = (counts + _EMPTY_COUNT) / totals[self.present_]

    def _predict_proba(self, table: Table) -> np.ndarray:
        sums, probabilities = np.zeros((len(table), len(self.present_))), np.zeros((len(table), len(self.classes_)))
        cuts, starts, shares = map(writable, (self.cuts_, self.starts_, self.shares_))
        bias, vote = float(self.bias * self.weigh_votes), np.empty(len(self.present_))
        _vote(table.columns, table.cardinalities, cuts, starts, shares, bias, vote, sums)
        sums[~sums.any(axis=1)] = 1
        probabilities[:, self.present_] = sums / sums.sum(axis=1, keepdims=True)
        return probabilities


@kernel
def _find_ends(columns: np.ndarray, sizes: np.ndarray, y: np.ndarray, ends: np.ndarray) -> None:
    """Write each class's lowest and highest value of each numeric attribute over the NaNs in `ends`."""
    for attribute in range(len(sizes)):
        own = ends[attribute]
        for row in range(0 if sizes[attribute] else len(y)):
            value, place = columns[attribute, row], np.uintp(2 * y[row])
            if not (own[place] <= value <= own[place + np.uintp(1)] or np.isnan(value)):
                own[place] = own[place] if own[place] < value else value
                own[place + np.uintp(1)] = own[place + np.uintp(1)] if own[place + np.uintp(1)] > value else value


@kernel
def _sides(value: float, is_label: bool, cuts: np.ndarray) -> tuple[int, int]:
    """Return the interval on each side of a value."""
    if is_label:
        return int(value), int(value)
    below = above = 0
    for place in range(len(cuts)):
        below += cuts[place] < value
        above += cuts[place] <= value
    return below, above


@kernel
def _count(
    columns: np.ndarray,
    sizes: np.ndarray,
    cuts: np.ndarray,
    starts: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
) -> None:
    for attribute in range(len(sizes)):
        own, own_cuts = counts[starts[attribute] :], cuts[attribute]
        for row in range(len(y)):
            if not np.isnan(columns[attribute, row]):
                below, above = _sides(columns[attribute, row], sizes[attribute] > 0, own_cuts)
                own[np.uintp(below), np.uintp(y[row])] += weights[row] / 2
                own[np.uintp(above), np.uintp(y[row])] += weights[row] / 2


@kernel
def _vote(
    columns: np.ndarray,
    sizes: np.ndarray,
    cuts: np.ndarray,
    starts: np.ndarray,
    shares: np.ndarray,
    bias: float,
    vote: np.ndarray,
    sums: np.ndarray,
) -> None:
    for attribute in range(len(sizes)):
        own, latest = shares[starts[attribute] :], (-1, -1)
        for row in range(len(sums)):
            if np.isnan(columns[attribute, row]):
                continue
            below, above = _sides(columns[attribute, row], sizes[attribute] > 0, cuts[attribute])
            if below != latest[0] or above != latest[1]:
                latest, total, entropy = (below, above), 0.0, 0.0
                for position in range(len(vote)):
                    vote[position] = own[below, position] + own[above, position]
                    total += vote[position]
                for position in range(len(vote)):
                    vote[position] /= total
                    entropy -= vote[position] * math.log(vote[position]) if vote[position] else 0.0
                sureness = max(entropy, 1e-20) ** -bias
                for position in range(len(vote)):
                    vote[position] *= sureness
            for position in range(len(vote)):
                sums[row, position] += vote[position]
