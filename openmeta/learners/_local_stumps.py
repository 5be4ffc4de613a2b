"""The answers of many decision stumps on one table, each under its own weights, without building any.

Each attribute's sorted rows are divided into a few dozen cells, and each cell into a group per class. The groups are
weighed for a batch of queries at once. Cuts between cells then cost few logarithms, and they bound the entropy of the
cuts within a cell so well that most cells need never be opened.
"""

from typing import NamedTuple

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._entropy import xlogx
from openmeta.learners._kernel import kernel
from openmeta.learners.stump import TIE, midpoint

_CELLS = 40
_LEAST_CELL_ROWS = 16
# The lines of a tally, which has a column per class and then their sum. A term is `xlogx` of a weight.
_KNOWN, _MISSING, _LOW, _LOW_TERMS, _HIGH_TERMS = range(5)


class LocalStumps(NamedTuple):
    """Positions run through the rows of the first attribute, then through those of the second, and so on."""

    y: np.ndarray
    nominal: np.ndarray
    values: np.ndarray  # by position, rising within an attribute, and missing last
    rows: np.ndarray  # by position
    grouped_rows: np.ndarray  # the same, but class by class within each cell
    first_position: np.ndarray  # of each group; this and the next two end with the total
    first_group: np.ndarray  # of each cell
    first_cell: np.ndarray  # of each attribute
    group_class: np.ndarray

    @classmethod
    def of(cls, table: Table, y: np.ndarray) -> "LocalStumps":
        size, nominal = len(table), table.cardinalities > 0
        order = np.argsort(table.columns, axis=1)
        values = np.take_along_axis(table.columns, order, axis=1)
        is_new = np.ones(values.shape, dtype=np.bool_)
        is_new[:, 1:] = (values[:, 1:] != values[:, :-1]) & ~np.isnan(values[:, :-1])
        runs, cell_rows = np.flatnonzero(is_new), max(size // _CELLS, _LEAST_CELL_ROWS)
        cells = runs[
            (runs % size == 0)
            | (np.diff(runs // cell_rows, prepend=0) > 0)
            | (2 * np.diff(runs, append=values.size) > cell_rows)
            | nominal[runs // size]
            | np.isnan(values.flat[runs])
        ]
        rows = order.ravel().astype(np.uint32)
        keys = np.repeat(np.arange(len(cells)) * (int(y.max()) + 1), np.diff(cells, append=values.size)) + y[rows]
        # Rising rows within a group, so that their weights are read from memory in order.
        keys = np.sort(keys << 32 | rows)
        grouped_rows, groups = keys.astype(np.uint32), np.flatnonzero(np.diff(keys >> 32, prepend=-1))
        return cls(
            y,
            nominal,
            values.ravel(),
            rows,
            grouped_rows,
            np.append(groups, values.size),
            np.append(np.searchsorted(groups, cells), len(groups)),
            np.searchsorted(cells, size * np.arange(len(nominal) + 1)),
            y[grouped_rows[groups]],
        )

    def class_weights(self, queries: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
        """Per query, the class weights of its branch, or zeros if that is empty. `weights[row, query]` is above 0."""
        sums = np.zeros((len(self.group_class), weights.shape[1]))
        _weigh_groups(self.grouped_rows, self.first_position, weights, sums)
        cuts, answers = np.empty(len(queries), dtype=np.int64), np.zeros((len(queries), classes))
        _find_cuts(self, weights, sums, np.empty((5, classes + 1)), np.empty(len(self.first_group)), cuts)
        _weigh_branches(self, queries, weights, sums, cuts, answers)
        return answers


@kernel
def _weigh_groups(rows: np.ndarray, first_position: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for group in range(len(sums)):
        position, stop = first_position[group], first_position[group + 1]
        while position + 4 <= stop:
            a, b, c, d = rows[position], rows[position + 1], rows[position + 2], rows[position + 3]
            for query in range(sums.shape[1]):
                sums[group, query] += (weights[a, query] + weights[b, query]) + (weights[c, query] + weights[d, query])
            position += 4
        for row in rows[position:stop]:
            for query in range(sums.shape[1]):
                sums[group, query] += weights[row, query]


@kernel
def _find_cuts(
    stumps: LocalStumps, weights: np.ndarray, sums: np.ndarray, tally: np.ndarray, bounds: np.ndarray, cuts: np.ndarray
) -> None:
    """Per query, the first position above the best cut, or of the best label."""
    y, nominal, values, rows, _, first_position, first_group, first_cell, group_class = stumps
    last = tally.shape[1] - 1
    for query in range(len(cuts)):
        least, best = np.inf, int(np.int64(0))
        # The first sweep cuts between cells, and the second within those that might hold something better.
        for sweep in range(2 * len(nominal)):
            opening, attribute = divmod(sweep, len(nominal))
            start, stop = first_cell[attribute], first_cell[attribute + 1]
            if np.isnan(values[(attribute + 1) * len(y) - 1]):
                stop -= 1
            while opening and stop > start and bounds[stop - 1] > least:
                stop -= 1
            if stop == start:
                continue
            for line in range(len(tally)):
                for label in range(last + 1):
                    tally[line, label] = 0.0
            for group in range(first_group[start], first_group[first_cell[attribute + 1]]):
                line = _MISSING if np.isnan(values[first_position[group]]) else _KNOWN
                tally[line, group_class[group]] += sums[group, query]
                tally[line, last] += sums[group, query]
            missing_entropy = xlogx(tally[_MISSING, last])
            for label in range(last):
                missing_entropy -= xlogx(tally[_MISSING, label])
                tally[_HIGH_TERMS, label] = xlogx(tally[_KNOWN, label])
                tally[_HIGH_TERMS, last] += tally[_HIGH_TERMS, label]
            known = tally[_KNOWN, last]
            tie = TIE * (known + tally[_MISSING, last])
            low_entropy, high_entropy = 0.0, xlogx(known) - tally[_HIGH_TERMS, last]

            for cell in range(start, stop):
                begin, end = first_position[first_group[cell]], first_position[first_group[cell + 1]]
                bound = np.inf
                if nominal[attribute]:
                    entropy, low = missing_entropy - tally[_HIGH_TERMS, last], 0.0
                    for group in range(first_group[cell], first_group[cell + 1]):
                        weight, label = sums[group, query], group_class[group]
                        entropy += tally[_HIGH_TERMS, label] - xlogx(weight) - xlogx(tally[_KNOWN, label] - weight)
                        low += weight
                    least, best = _better(least, best, entropy + xlogx(low) + xlogx(known - low), begin, tie)
                else:
                    least, best = _better(least, best, missing_entropy + low_entropy + high_entropy, begin, tie)
                    low_before = low_entropy
                    if opening and bounds[cell] <= least:
                        for position in range(begin, end):
                            if position > begin and values[position - 1] < values[position]:
                                low_entropy, high_entropy = _entropies(tally)
                                entropy = missing_entropy + low_entropy + high_entropy
                                least, best = _better(least, best, entropy, position, tie)
                            _move_low(tally, y[rows[position]], weights[rows[position], query])
                    else:
                        for group in range(first_group[cell], first_group[cell + 1]):
                            _move_low(tally, group_class[group], sums[group, query])
                    low_entropy, high_entropy = _entropies(tally)
                    if values[begin] < values[end - 1]:
                        # Entropy times weight never falls when a side gains rows.
                        bound = missing_entropy + low_before + high_entropy - tie
                bounds[cell] = bound
        cuts[query] = best


@kernel
def _better(least: float, best: int, entropy: float, position: int, tie: float) -> tuple[float, int]:
    if entropy < least - tie or (entropy <= least + tie and position < best):
        return entropy, position
    return least, best


@kernel
def _move_low(tally: np.ndarray, label: int, weight: float) -> None:
    last = tally.shape[1] - 1
    tally[_LOW, label] += weight
    tally[_LOW, last] += weight
    low, high = xlogx(tally[_LOW, label]), xlogx(tally[_KNOWN, label] - tally[_LOW, label])
    tally[_LOW_TERMS, last] += low - tally[_LOW_TERMS, label]
    tally[_HIGH_TERMS, last] += high - tally[_HIGH_TERMS, label]
    tally[_LOW_TERMS, label], tally[_HIGH_TERMS, label] = low, high


@kernel
def _entropies(tally: np.ndarray) -> tuple[float, float]:
    last = tally.shape[1] - 1
    low, high = tally[_LOW, last], tally[_KNOWN, last] - tally[_LOW, last]
    return xlogx(low) - tally[_LOW_TERMS, last], xlogx(high) - tally[_HIGH_TERMS, last]


@kernel
def _branch(value: float, threshold: float, nominal: bool) -> int:
    return 2 if np.isnan(value) else int(value != threshold if nominal else value > threshold)


@kernel
def _weigh_branches(
    stumps: LocalStumps,
    queries: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    cuts: np.ndarray,
    answers: np.ndarray,
) -> None:
    y, nominal, values, rows, _, first_position, first_group, first_cell, group_class = stumps
    for query in range(len(queries)):
        attribute, rank = divmod(cuts[query], len(y))
        threshold, by_label = values[cuts[query]], nominal[attribute]
        if not by_label:
            threshold = midpoint(values[cuts[query] - 1], threshold) if rank else -np.inf
        taken = _branch(queries[query, attribute], threshold, by_label)
        for cell in range(first_cell[attribute], first_cell[attribute + 1]):
            begin, end = first_position[first_group[cell]], first_position[first_group[cell + 1]]
            if begin < cuts[query] < end:
                for position in range(begin, end):
                    if int(position >= cuts[query]) == taken:
                        answers[query, y[rows[position]]] += weights[rows[position], query]
            elif _branch(values[begin], threshold, by_label) == taken:
                for group in range(first_group[cell], first_group[cell + 1]):
                    answers[query, group_class[group]] += sums[group, query]
