"""The answers of many decision stumps on one table, each under its own weights, without building any.

Each attribute's sorted rows are divided into a few dozen cells, and each cell into a group per class. Every step is
taken for a strip of queries at once. Cuts between cells cost few logarithms, and they bound the entropy of the cuts
within a cell so well that most cells need never be opened.
"""

from typing import Any, NamedTuple

import numpy as np

from openmeta.data.sorting import sorted_rows
from openmeta.data.table import Table
from openmeta.learners._kernel import allocating_kernel, as_int64, kernel
from openmeta.learners._strips import WIDTH, any_of, filled, load, log2, store, where
from openmeta.learners.stump import TIE, midpoint

_CELLS = 40
_LEAST_CELL_ROWS = 16
# The lines of a tally, which has a strip per class and then their sum. A term is `_xlogx` of a weight.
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
        nominal, size = table.cardinalities > 0, table.columns.size
        rows = sorted_rows(table.columns, np.arange(len(nominal))).view(np.uint32).ravel()
        first_position, first_group = np.empty((2, size + 1), np.int64)
        first_cell, classes = np.empty(len(nominal) + 1, np.int64), np.empty(size + 1, np.int32)
        filling = y, nominal, np.empty(size), rows, np.empty_like(rows)
        roomy = cls(*filling, first_position, first_group, first_cell, classes)
        _divide(roomy, table.columns, y.argsort(kind="stable"))
        first_group = first_group[: first_cell[-1] + 1].copy()
        groups = first_group[-1]
        return cls(*filling, first_position[: groups + 1].copy(), first_group, first_cell, classes[:groups].copy())

    def class_weights(self, queries: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
        """Per query, the class weights of its branch, or zeros if that is empty. `weights[query, row]` is above 0."""
        answers = np.zeros((len(queries), classes))
        _answer(self, queries, weights, answers)
        return answers


@allocating_kernel
def _answer(stumps: LocalStumps, queries: np.ndarray, weights: np.ndarray, answers: np.ndarray) -> None:
    by_row, sums = np.empty((len(stumps.y), WIDTH)), np.empty((len(stumps.group_class), WIDTH))
    tally, bounds = np.empty((5, answers.shape[1] + 1, WIDTH)), np.empty((len(stumps.first_group), WIDTH))
    cuts = np.empty(WIDTH)
    for first in range(0, len(queries), WIDTH):
        last = min(first + WIDTH, len(queries)) - 1
        for row in range(len(by_row)):
            for lane in range(WIDTH):
                by_row[row, lane] = weights[np.uint64(min(first + lane, last)), row]
        _weigh_groups(stumps.grouped_rows, stumps.first_position, by_row, sums)
        _find_cuts(stumps, by_row, sums, tally, bounds, cuts)
        _weigh_branches(stumps, queries[first : last + 1], by_row, sums, cuts, answers[first : last + 1])


@allocating_kernel
def _divide(stumps: LocalStumps, columns: np.ndarray, by_class: np.ndarray) -> None:
    """Fill in all but `y`, `nominal` and `rows`. Each label, each frequent value and the first gap start a cell."""
    y, nominal, values, rows, grouped_rows, first_position, first_group, first_cell, group_class = stumps
    size, cells, groups = len(y), 0, 0
    cell_of, ends, most = np.empty(size, np.uint32), np.empty(size, np.uint64), max(size // _CELLS, _LEAST_CELL_ROWS)
    for attribute in range(len(columns)):
        first_cell[attribute], start, stop, own = cells, attribute * size, (attribute + 1) * size, 0
        for position in range(start, stop):
            values[position] = columns[attribute, rows[position]]
        position = start
        while position < stop:
            value, end = values[position], position + 1
            while end < stop and (values[end] == value or np.isnan(value)):
                end += 1
            is_apart = nominal[attribute] or np.isnan(value) or 2 * (end - position) > most
            if not own or is_apart or position - as_int64(ends[own - 1]) >= most:
                ends[own] = position  # It reaches the cell's end as the rows are placed.
                own += 1
            for each in range(position, end):
                cell_of[rows[each]] = own - 1
            position = end
        # Rising rows within a group, so that their weights are read from memory in order.
        for row in by_class:
            grouped_rows[ends[cell_of[row]]] = row
            ends[cell_of[row]] += 1
        for cell in range(own):
            first_group[cells + cell], label = groups, -1
            for position in range(start, as_int64(ends[cell])):
                first_position[groups], group_class[groups] = position, y[grouped_rows[position]]
                groups += y[grouped_rows[position]] != label
                label = y[grouped_rows[position]]
            start = as_int64(ends[cell])
        cells += own
    first_cell[len(columns)], first_group[cells], first_position[groups] = cells, groups, len(values)


@kernel
def _weigh_groups(rows: np.ndarray, first_position: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for group in range(len(sums)):
        total = filled(0.0)
        for position in range(first_position[group], first_position[group + 1]):
            total = total + load(weights, (rows[position], 0))
        store(sums, (group, 0), total)


@kernel
def _find_cuts(
    stumps: LocalStumps, weights: np.ndarray, sums: np.ndarray, tally: np.ndarray, bounds: np.ndarray, cuts: np.ndarray
) -> None:
    """Per query, the first position above the best cut, or of the best label."""
    y, nominal, values, rows, _, first_position, first_group, first_cell, group_class = stumps
    last, least, best = tally.shape[1] - 1, filled(np.inf), filled(0.0)
    # The first sweep cuts between cells, and the second within those that might hold something better.
    for sweep in range(2 * len(nominal)):
        opening, attribute = divmod(sweep, len(nominal))
        start, stop = first_cell[attribute], first_cell[attribute + 1]
        if np.isnan(values[(attribute + 1) * len(y) - 1]):
            stop -= 1
        while opening and stop > start and not any_of(load(bounds, (stop - 1, 0)) <= least):
            stop -= 1
        if stop == start:
            continue
        tally.fill(0.0)
        for group in range(first_group[start], first_group[first_cell[attribute + 1]]):
            line = _MISSING if np.isnan(values[first_position[group]]) else _KNOWN
            _add(tally, line, group_class[group], load(sums, (group, 0)))
        known, missing = load(tally, (_KNOWN, last, 0)), load(tally, (_MISSING, last, 0))
        tie, missing_entropy = TIE * (known + missing), filled(0.0)
        for label in range(last + 1 if any_of(missing != 0) else 0):
            missing_entropy = missing_entropy + _xlogx(load(tally, (_MISSING, label, 0))) * (1 if label == last else -1)
        for label in range(last):
            _set_terms(tally, label)
        low_entropy, high_entropy = _entropies(tally)

        for cell in range(start, stop):
            begin, end = first_position[first_group[cell]], first_position[first_group[cell + 1]]
            is_open, low_before = opening and any_of(load(bounds, (cell, 0)) <= least), low_entropy
            if not (nominal[attribute] or opening):
                least, best = _better(least, best, missing_entropy + low_entropy + high_entropy, begin, tie)
            for position in range(begin, end if is_open else begin):
                if position > begin and values[position - 1] < values[position]:
                    low_entropy, high_entropy = _entropies(tally)
                    least, best = _better(least, best, missing_entropy + low_entropy + high_entropy, position, tie)
                _move_low(tally, y[rows[position]], load(weights, (rows[position], 0)))
            if is_open:
                continue
            for group in range(first_group[cell], first_group[cell + 1]):
                _move_low(tally, group_class[group], load(sums, (group, 0)))
            if opening:
                continue
            low_entropy, high_entropy = _entropies(tally)
            # Entropy times weight never falls when a side gains rows.
            bound = missing_entropy + low_before + high_entropy - tie
            store(bounds, (cell, 0), bound if values[begin] < values[end - 1] else filled(np.inf))
            if nominal[attribute]:
                least, best = _better(least, best, missing_entropy + low_entropy + high_entropy, begin, tie)
                for group in range(first_group[cell], first_group[cell + 1]):
                    _move_low(tally, group_class[group], 0.0 - load(sums, (group, 0)))
    store(cuts, (0,), best)


@kernel
def _better(least: Any, best: Any, entropy: Any, position: int, tie: Any) -> tuple[Any, Any]:
    wins = (entropy < least - tie) | ((entropy <= least + tie) & (position < best))
    return where(wins, entropy, least), where(wins, position, best)


@kernel
def _xlogx(weights: Any) -> Any:
    return where(weights <= 0, 0.0, weights * log2(weights))


@kernel
def _add(tally: np.ndarray, line: int, label: int, weights: Any) -> None:
    for place in ((line, as_int64(label), 0), (line, tally.shape[1] - 1, 0)):
        store(tally, place, load(tally, place) + weights)


@kernel
def _move_low(tally: np.ndarray, label: int, weights: Any) -> None:
    _add(tally, as_int64(_LOW), label, weights)
    _set_terms(tally, as_int64(label))


@kernel
def _set_terms(tally: np.ndarray, label: int) -> None:
    last, low = tally.shape[1] - 1, load(tally, (_LOW, label, 0))
    for line in (_LOW_TERMS, _HIGH_TERMS):
        terms = _xlogx(low if line == _LOW_TERMS else load(tally, (_KNOWN, label, 0)) - low)
        store(tally, (line, last, 0), load(tally, (line, last, 0)) + (terms - load(tally, (line, label, 0))))
        store(tally, (line, label, 0), terms)


@kernel
def _entropies(tally: np.ndarray) -> tuple[Any, Any]:
    last = tally.shape[1] - 1
    low = load(tally, (_LOW, last, 0))
    high = load(tally, (_KNOWN, last, 0)) - low
    return _xlogx(low) - load(tally, (_LOW_TERMS, last, 0)), _xlogx(high) - load(tally, (_HIGH_TERMS, last, 0))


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
        cut = int(cuts[query])
        attribute, rank = divmod(cut, len(y))
        threshold, by_label = values[cut], nominal[attribute]
        if not by_label:
            threshold = midpoint(values[cut - 1], threshold) if rank else -np.inf
        taken = _branch(queries[query, attribute], threshold, by_label)
        for cell in range(first_cell[attribute], first_cell[attribute + 1]):
            begin, end = first_position[first_group[cell]], first_position[first_group[cell + 1]]
            if begin < cut < end:
                for position in range(begin, end):
                    if int(position >= cut) == taken:
                        answers[query, y[rows[position]]] += weights[rows[position], query]
            elif _branch(values[begin], threshold, by_label) == taken:
                for group in range(first_group[cell], first_group[cell + 1]):
                    answers[query, group_class[group]] += sums[group, query]
