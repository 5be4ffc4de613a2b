"""k nearest neighbours."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from openmeta.data.kinds import TASK_KINDS
from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._distance import Distances, next_within, smallest
from openmeta.learners._kernel import as_int64, kernel, writable
from openmeta.learners._options import Choice, Integer, Option, Switch, whole
from openmeta.reuse import reused

_MOST_KEPT_DISTANCES = 2**20
_WEIGHTINGS = ("uniform", "inverse", "similarity")
_INVERSE, _SIMILARITY = 1, 2
_INVERSE_OFFSET = 0.001  # Weka's probabilities for a row at distance zero show it.


class KNN(Learner):
    """The `k` nearest training rows vote (Aha, Kibler and Albert 1991); Weka's IBk.

    The distance is Euclidean over numbers scaled to their range and labels that differ by 0 or 1. A missing
    value is as far away as it could be. Every row as near as the k-th votes too, each with its sample weight,
    and every class starts with 1 / rows of a vote. A tied vote goes to the first class. For regression, the
    same rows' values are averaged with the same weights.

    Weka widens the ranges by each row that it has classified, so its answer depends on the rows asked before.
    Here only the row in question widens them.

    Parameters
    ----------
    k : the number of neighbours.
    select_k : use the smallest number from 1 to `k` that has the lowest leave-one-out error; it is `k_`.
    weighting : `uniform`, `inverse` (1 / (d + 0.001)) or `similarity` (1 - d), where d is the distance divided
        by the root of the number of attributes.
    """

    short_name = "knn"
    weka_class = "lazy.IBk"
    properties = Properties("lazy")
    options: ClassVar[dict[str, Option]] = {
        "k": Integer(1, weka="K", sweep=whole(1, 64)),
        "select_k": Switch(weka="X", sweep=(False, True)),
        "weighting": Choice(_WEIGHTINGS, sweep=_WEIGHTINGS),
    }

    def __init__(self, *, k: int = 1, select_k: bool = False, weighting: str = "uniform") -> None:
        self.k = k
        self.select_k = select_k
        self.weighting = weighting

    @property
    def kinds(self) -> tuple[str, ...]:
        return TASK_KINDS

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.distances_ = reused(table.key and (table.key, "distances"), lambda: Distances(table))
        self.y_, self.weights_, self._rows_key = y.copy(), weights.copy(), table.key
        self.k_ = min(int(self.k), len(table))
        if self.select_k and self.k_ > 1:
            self.k_ = self._best_k(table, min(self.k_, len(table) - 1))

    def _best_k(self, table: Table, most: int) -> int:
        errors = np.zeros(most)
        for rows, block in self.distances_.blocks(table):
            table.rule.hide_related(block, rows, self.y_)
            radii = np.minimum(smallest(block, most), np.finfo(float).max)  # A hidden row must stay outside.
            votes = self._votes(block, radii).cumsum(axis=1)
            if self.regresses_:
                errors += ((self._means(votes) - self.y_[rows, None]) ** 2).sum(axis=0)
            else:
                errors += (votes.argmax(axis=2) != self.y_[rows, None]).sum(axis=0)
        return int(errors.argmin()) + 1

    def _predict_proba(self, table: Table) -> np.ndarray:
        votes = np.full((len(table), len(self.classes_)), 1 / len(self.y_))
        for rows, block in self._blocks(table):
            votes[rows] += self._votes(block, smallest(block, self.k_)[:, -1:].copy())[:, 0]
        return votes / votes.sum(axis=1, keepdims=True)

    def _predict_values(self, table: Table) -> np.ndarray:
        blocks = self._blocks(table)
        sums = [self._votes(block, smallest(block, self.k_)[:, -1:].copy())[:, 0] for _, block in blocks]
        return self._means(np.concatenate(sums))

    def _blocks(self, table: Table) -> Iterable[tuple[slice, np.ndarray]]:
        """Return the distances to the training rows, which serve every k."""
        if not (table.key and self._rows_key) or len(table) * len(self.y_) > _MOST_KEPT_DISTANCES:
            return self.distances_.blocks(table)
        key = self._rows_key, table.key, "distances"
        return reused(key, lambda: [(rows, block.copy()) for rows, block in self.distances_.blocks(table)])

    def _means(self, sums: np.ndarray) -> np.ndarray:
        """Where no neighbour has any weight, the mean of all rows stands in."""
        overall = np.full(sums.shape[:-1], np.average(self.y_, weights=self.weights_))
        return np.divide(sums[..., 1], sums[..., 0], out=overall, where=sums[..., 0] > 0)

    def _votes(self, block: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """`[query, ring, class]`: the votes of the rows within each of a query's rising radii, but no smaller one.

        For regression, the two columns are the sum of the weights and the weighted sum of the values.
        """
        votes = np.zeros((*radii.shape, 2 if self.regresses_ else len(self.classes_)))
        shares = [(self.y_, self.weights_)]
        if self.regresses_:
            zeros = np.zeros(len(self.y_), np.int32)
            shares = [(zeros, self.weights_), (zeros + 1, self.weights_ * self.y_)]
        weighting, attributes = _WEIGHTINGS.index(self.weighting), max(len(self.attributes_), 1)
        for columns, weights in shares:
            _vote(block, radii, writable(columns), writable(weights), weighting, attributes, votes)
        return votes


@kernel
def _vote(
    block: np.ndarray,
    radii: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    weighting: int,
    attributes: int,
    votes: np.ndarray,
) -> None:
    for query in range(len(block)):
        outermost = radii[query, radii.shape[1] - 1]
        row = next_within(block, query, as_int64(0), outermost)
        while row < len(y):
            squared, ring = block[query, row], 0
            while radii[query, ring] < squared:
                ring += 1
            vote = weights[row]
            if weighting == _INVERSE:
                vote /= np.sqrt(squared / attributes) + _INVERSE_OFFSET
            elif weighting == _SIMILARITY:
                vote *= max(1.0 - np.sqrt(squared / attributes), 0.0)
            votes[query, ring, y[row]] += vote
            row = next_within(block, query, row + 1, outermost)
