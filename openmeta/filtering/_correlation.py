"""Correlation-based feature selection (Hall 1998): attributes that tell of the class, and little of each other."""

from functools import cache

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._entropy import xlogx
from openmeta.learners._kernel import allocating_kernel
from openmeta.learners.discretise import cut_points, discretise

MOST_LABELS = 1000
_LEAST_IMPROVEMENT = 1e-5
_INDEPENDENT = 1e-6


def select_attributes(table: Table, y: np.ndarray, patience: int, locally_predictive: bool) -> np.ndarray:
    """The rising positions of the attributes chosen; there may be none."""
    correlations = _Correlations(table, y)
    chosen = _best_first(correlations, patience)
    if locally_predictive:
        for attribute in np.argsort(-correlations.with_class, kind="stable").tolist():
            relevance = correlations.with_class[attribute]
            if attribute not in chosen and all(correlations.of(each)[attribute] <= relevance for each in chosen):
                chosen |= {attribute}
    return np.array(sorted(chosen), dtype=np.intp)


class _Correlations:
    """Symmetric uncertainties. Only the lines of attributes that the search takes up are ever computed."""

    def __init__(self, table: Table, y: np.ndarray) -> None:
        columns = discretise(table, cut_points(table, y, by_distinct_values=True)).columns
        self._codes = np.empty(columns.shape, dtype=np.int32)
        for attribute, column in enumerate(columns):
            self._codes[attribute] = _compact(column)
        self.with_class = self._against(_compact(y))
        self.of = cache(self._redundancy)

    def _redundancy(self, attribute: int) -> np.ndarray:
        correlations = self._against(self._codes[attribute])
        # As Weka's choices show, none at all counts as redundant. That keeps constant attributes out.
        return np.where(correlations < _INDEPENDENT, 1.0, correlations)

    def _against(self, codes: np.ndarray) -> np.ndarray:
        return _symmetric_uncertainties(codes, self._codes, int(codes.max()) + 1, self._codes.max(axis=1) + 1)


def _compact(column: np.ndarray) -> np.ndarray:
    """Codes from 1 for the labels that occur, commonest first, and 0 for a missing value."""
    known = ~np.isnan(column)
    labels = column[known].astype(np.intp)
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    codes = np.zeros(len(column), dtype=np.int32)
    codes[known] = np.minimum(ranks[labels] + 1, MOST_LABELS)
    return codes


def _best_first(correlations: _Correlations, patience: int) -> frozenset[int]:
    """Add an attribute to the best open subset, until `patience` subsets in a row have led to nothing better."""
    relevance = correlations.with_class
    best: frozenset[int] = frozenset()
    best_merit, stale = 0.0, 0
    frontier, seen = [(0.0, best)], {best}
    while frontier and stale < patience:
        subset = frontier.pop(0)[1]
        members = sorted(subset)
        redundancy = sum((correlations.of(member) for member in members), np.zeros(len(relevance)))
        # Each member's correlation with itself is one, which supplies the k of k + k (k - 1) r.
        merits = (relevance[members].sum() + relevance) / np.sqrt(redundancy[members].sum() + 2 * redundancy + 1)
        merits[members] = -np.inf
        stale += 1
        children: list[tuple[float, frozenset[int]]] = []
        for attribute in np.argsort(-merits.round(12), kind="stable")[: len(merits) - len(members)].tolist():
            if len(children) == patience:
                break
            if (child := subset | {attribute}) not in seen:
                seen.add(child)
                children.append((float(merits[attribute].round(12)), child))
        if children and children[0][0] > best_merit + _LEAST_IMPROVEMENT:
            (best_merit, best), stale = children[0], 0
        frontier = sorted(frontier + children, key=lambda entry: -entry[0])[:patience]
    return best


@allocating_kernel
def _symmetric_uncertainties(first: np.ndarray, others: np.ndarray, height: int, widths: np.ndarray) -> np.ndarray:
    uncertainties = np.zeros(len(others))
    for other in range(len(others)):
        counts = np.zeros((height, widths[other]))
        for row in range(len(first)):
            counts[first[row], others[other, row]] += 1.0
        _share_out_missing(counts)
        uncertainties[other] = _symmetric_uncertainty(counts)
    return uncertainties


@allocating_kernel
def _share_out_missing(counts: np.ndarray) -> None:
    """Spread the counts of line 0 and column 0 over the other cells, by the frequencies of the known values."""
    height, width = counts.shape
    lines, columns = np.zeros(height), np.zeros(width)
    total = 0.0
    for line in range(height):
        for column in range(width):
            lines[line] += counts[line, column]
            columns[column] += counts[line, column]
            total += counts[line, column]
    both_known = total - lines[0] - columns[0] + counts[0, 0]
    for line in range(1, height):
        for column in range(1, width):
            if both_known > 0:
                counts[line, column] += counts[0, 0] * counts[line, column] / both_known
            counts[line, column] += counts[0, column] * lines[line] / (total - lines[0])
            counts[line, column] += counts[line, 0] * columns[column] / (total - columns[0])


@allocating_kernel
def _symmetric_uncertainty(counts: np.ndarray) -> float:
    """Twice the mutual information over the sum of the entropies, of all but line 0 and column 0."""
    columns = np.zeros(counts.shape[1])
    total, joint, marginal = 0.0, 0.0, 0.0
    for line in range(1, counts.shape[0]):
        in_line = 0.0
        for column in range(1, counts.shape[1]):
            joint -= xlogx(counts[line, column])
            in_line += counts[line, column]
            columns[column] += counts[line, column]
        marginal -= xlogx(in_line)
        total += in_line
    for count in columns:
        marginal -= xlogx(count)
    joint += xlogx(total)
    marginal += 2 * xlogx(total)
    return max(2 * (marginal - joint) / marginal, 0.0) if marginal > 1e-9 * total else 0.0
