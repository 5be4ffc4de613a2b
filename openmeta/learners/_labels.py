"""Any table as labels alone, and the counts of pairs of labels, for the learners that take only nominal attributes."""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.learners._kernel import kernel, writable
from openmeta.learners.discretise import cut_points, discretise

MOST_COUNTS = 2**26
_BLOCK_VALUES = 2**20
_ROUNDING = 1e-12


class Labels:
    """Discretises numbers (Fayyad and Irani 1993) and numbers the labels of all attributes in one sequence.

    With `impute`, a missing value takes the commonest label. Otherwise it is `count`, one past the last label.
    """

    def __init__(self, table: Table, y: np.ndarray, weights: np.ndarray, impute: bool) -> None:
        self.cuts = cut_points(table, y, weights)
        intervals = np.array([len(cuts) + 1 for cuts in self.cuts], dtype=np.intp)
        self.sizes = np.where(table.cardinalities > 0, table.cardinalities, intervals)
        self.starts, self.count = self.sizes.cumsum() - self.sizes, int(self.sizes.sum())
        self.owners = np.arange(len(self.sizes)).repeat(self.sizes)  # each label's attribute
        self._fill = np.full(len(self.sizes), self.count)
        if impute:
            totals = np.bincount(self(table).ravel(), weights.repeat(len(self.sizes)), self.count)[: self.count]
            self._fill = np.lexsort((-totals, self.owners))[self.starts]

    def __call__(self, table: Table) -> np.ndarray:
        """Return the label numbers `[row, attribute]`."""
        values = table.values if table.cardinalities.all() else discretise(table, self.cuts).values
        return np.where(np.isnan(values), self._fill, values + self.starts).astype(np.intp)

    def per_attribute(self, array: np.ndarray, axis: int) -> np.ndarray:
        """Return the sums over each attribute's labels along this axis."""
        return np.add.reduceat(array, self.starts, axis=axis)

    def pair_counts(self, table: Table, y: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
        """Return the weight `[label, label, class]` of the rows that have both labels."""
        if self.count**2 * classes > MOST_COUNTS:
            raise InputError(
                f"the pairs of {self.count:,} labels in {classes:,} classes need over {MOST_COUNTS:,} counts; "
                "drop nominal attributes with very many labels"
            )
        by_class = np.zeros((classes, self.count + 1, self.count + 1))  # The last label stands for missing values.
        counts = np.empty((self.count, self.count, classes))
        _count_pairs(self(table).view(np.uintp), y, weights, by_class, counts)
        return counts

    def mutual_information(self, pairs: np.ndarray) -> np.ndarray:
        """Return `[attribute, attribute]` given the class, in nats, from the counts of rows with no missing value."""
        if not self.count:
            return np.empty((0, 0))
        joint = self.per_attribute(self.per_attribute(xlogy(pairs, pairs).sum(axis=2), 0), 1)
        classes = pairs[: self.sizes[0], : self.sizes[0]].sum(axis=(0, 1))
        alone = joint.diagonal()
        information = (joint - (alone[:, None] + alone) + xlogy(classes, classes).sum()) / classes.sum()
        np.fill_diagonal(information, 0)
        return np.asarray(np.where(information > _ROUNDING, information, 0.0))


def pair_sums(labels: np.ndarray, terms: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield some rows at a time, and `[row, i, class]`: the sum over j of `terms[label of i, label of j, class]`."""
    step = max(_BLOCK_VALUES // max(labels.shape[1] * terms.shape[2], 1), 1)
    for start in range(0, len(labels), step):
        rows = slice(start, start + step)
        sums = np.zeros((*labels[rows].shape, terms.shape[2]))
        _sum_pairs(labels[rows].view(np.uintp), writable(terms), sums)
        yield rows, sums


@kernel
def _count_pairs(
    labels: np.ndarray, y: np.ndarray, weights: np.ndarray, by_class: np.ndarray, counts: np.ndarray
) -> None:
    for row in range(len(labels)):
        own, weight = labels[row], weights[row]
        for i in range(len(own)):
            line = by_class[y[row], own[i]]
            for j in range(i + 1):
                line[own[j]] += weight
    for first in range(len(counts)):
        for second in range(first + 1):
            for position in range(counts.shape[2]):
                counts[first, second, position] = counts[second, first, position] = by_class[position, first, second]


@kernel
def _sum_pairs(labels: np.ndarray, terms: np.ndarray, sums: np.ndarray) -> None:
    missing = np.uintp(len(terms))
    for row in range(len(labels)):
        own = labels[row]
        for i in range(len(own)):
            for position in range(terms.shape[2] if own[i] < missing else 0):
                line, total = terms[own[i]], 0.0
                for j in range(len(own)):
                    total += line[own[j], position] if own[j] < missing else 0.0
                sums[row, i, position] = total
