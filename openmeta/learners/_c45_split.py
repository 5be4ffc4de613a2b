"""C4.5's choice of a test: the best gain ratio among the attributes of at least average gain.

An "impurity" is an entropy in bits times the weight that it is taken over.
"""

import math
from typing import NamedTuple

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._entropy import tabulated_xlogx, xlogx, xlogx_table
from openmeta.learners._kernel import as_bool, kernel

TOLERANCE = 1e-6  # weights and gains this close are equal, so that rounding decides nothing
_SMALLEST_GAP = 1e-5  # no cut falls between values this close, as in Quinlan's own C4.5
_GAIN_SLACK = 1e-3  # how far below the average a gain may lie; the epsilon of Quinlan's own C4.5
_MOST_DEMANDED = 25.0  # of each side of a cut, however heavy the node; also Quinlan's
_GAIN, _RATIO, _THRESHOLD = range(3)  # of a candidate test


class Search(NamedTuple):
    """The training data, the settings and the scratch space of the search for tests."""

    columns: np.ndarray
    label_lines: np.ndarray  # [row, i]: the line of `label_weights` for its value of the i-th nominal attribute
    order: np.ndarray  # the table's; without it, a threshold is left halfway between two values
    cardinalities: np.ndarray
    y: np.ndarray
    numeric: np.ndarray  # positions of the numeric attributes
    nominal: np.ndarray  # and of the nominal ones
    in_average: np.ndarray  # per attribute: whether its gain counts towards the average
    min_leaf: float
    binary_splits: bool
    mdl_correction: bool
    logs: np.ndarray
    tables: np.ndarray  # line 0: each row's weight at the current node; if all weigh 1, see `_tabulate`
    present: np.ndarray  # the classes at the current node
    label_weights: np.ndarray  # [label, class]: every nominal attribute's labels in turn, each followed by "missing"
    sides: np.ndarray  # four lines with an entry per class
    candidates: np.ndarray  # [attribute]: gain (-1 without a test), gain ratio, threshold

    @classmethod
    def of(
        cls,
        table: Table,
        y: np.ndarray,
        total: float,
        min_leaf: int,
        binary_splits: bool,
        mdl_correction: bool,
        keep_order: bool = True,
    ) -> "Search":
        assert table.target is not None
        classes, cardinalities = len(table.target.labels or ()), table.cardinalities
        numeric, nominal = (cardinalities == 0).nonzero()[0], cardinalities.nonzero()[0]
        # An attribute that nearly names the rows has a gain that would put all others below average. The share
        # is that of Quinlan's own C4.5, as is the tenth that `_rate_cuts` demands of each side.
        many_valued = (cardinalities >= 0.3 * total) & (cardinalities > 0)
        label_lines = np.empty((len(table), len(nominal)), np.uint32)
        _find_label_lines(table.columns, nominal, cardinalities, label_lines)
        return cls(
            table.columns,
            label_lines,
            table.order if len(numeric) and keep_order else np.empty((0, 0), np.int32),
            cardinalities,
            y,
            numeric,
            nominal,
            many_valued if many_valued.all() else ~many_valued,
            float(min_leaf),
            bool(binary_splits),
            bool(mdl_correction),
            xlogx_table(len(table)),
            np.empty((2, len(table))),
            np.empty(classes, np.int32),
            np.zeros((int(cardinalities.sum()) + len(nominal), classes)),
            np.empty((4, classes)),
            np.empty((len(cardinalities), 3)),
        )


@kernel
def choose_test(
    search: Search, lists: np.ndarray, weights: np.ndarray, start: int, stop: int, class_weights: np.ndarray
) -> tuple[int, float]:
    """The attribute to test, or -1, and the threshold, for the node whose rows lie from `start` to `stop`.

    `lists[0]` holds them beside their `weights`, and `lists[1 + i]` sorted by the i-th numeric attribute.
    """
    total, kinds = 0.0, 0
    for position in range(len(class_weights)):
        if class_weights[position] > 0:
            total += class_weights[position]
            search.present[kinds] = position
            kinds += 1
    present, candidates = search.present[:kinds], search.candidates
    rows, weights = lists[0, start:stop], weights[start:stop]
    _tally_labels(rows, weights, search.label_lines, search.y, search.label_weights)
    first = 0
    for attribute in search.nominal:
        end = first + search.cardinalities[attribute] + 1
        tally = search.label_weights[first:end]
        _rate_labels(
            tally,
            present,
            total,
            search.min_leaf,
            search.binary_splits,
            search.logs,
            search.sides[0],
            candidates[attribute],
        )
        first = end
    unweighted = as_bool(True)
    for place in range(len(rows)):
        unweighted &= weights[place] == 1
    for place in range(0 if unweighted else len(rows)):
        search.tables[0, rows[place]] = weights[place]
    is_tabulated = as_bool(False)
    for line in range(len(search.numeric)):
        attribute = search.numeric[line]
        is_tabulated = _rate_cuts(
            lists[line + 1, start:stop],
            search.columns[attribute],
            search.y,
            search.tables,
            unweighted,
            is_tabulated,
            class_weights,
            present,
            total,
            search.min_leaf,
            search.mdl_correction,
            search.logs,
            search.sides,
            candidates[attribute],
        )

    gains, counted = 0.0, 0
    for attribute in range(len(candidates)):
        if candidates[attribute, _GAIN] >= 0 and search.in_average[attribute]:
            gains += candidates[attribute, _GAIN]
            counted += 1
    best, best_ratio = -1, 0.0
    for attribute in range(len(candidates) if counted else 0):
        gain, ratio = candidates[attribute, _GAIN], candidates[attribute, _RATIO]
        if gain >= gains / counted - _GAIN_SLACK and ratio > best_ratio + TOLERANCE:
            best, best_ratio = attribute, ratio
    if best < 0:
        return best, np.nan
    if search.cardinalities[best] or not len(search.order):
        return best, candidates[best, _THRESHOLD]
    return best, _greatest_value_up_to(candidates[best, _THRESHOLD], search.columns[best], search.order[best])


@kernel
def _find_label_lines(columns: np.ndarray, nominal: np.ndarray, cardinalities: np.ndarray, lines: np.ndarray) -> None:
    first = 0
    for index in range(len(nominal)):
        column, labels = columns[nominal[index]], cardinalities[nominal[index]]
        for row in range(len(column)):
            lines[row, index] = first + (labels if np.isnan(column[row]) else int(column[row]))
        first += labels + 1


@kernel
def _tally_labels(
    rows: np.ndarray, weights: np.ndarray, label_lines: np.ndarray, y: np.ndarray, label_weights: np.ndarray
) -> None:
    for place in range(len(rows) if label_lines.shape[1] else 0):
        row, weight = np.uint32(rows[place]), weights[place]
        position = np.uint32(y[row])
        for index in range(label_lines.shape[1]):
            label_weights[label_lines[row, index], position] += weight


@kernel
def _rate_labels(
    tally: np.ndarray,
    present: np.ndarray,
    total: float,
    min_leaf: float,
    binary: bool,
    logs: np.ndarray,
    known_weights: np.ndarray,
    candidate: np.ndarray,
) -> None:
    """Rate a branch per label, or the best label against the rest. `tally` is cleared for the next node."""
    labels, known, impurity = len(tally) - 1, 0.0, 0.0
    for position in present:
        weight = 0.0
        for label in range(labels):
            weight += tally[label, position]
        known_weights[position], tally[labels, position] = weight, 0.0
        known += weight
        impurity -= tabulated_xlogx(weight, logs)
    impurity += tabulated_xlogx(known, logs)
    unsplit = tabulated_xlogx(total, logs) - tabulated_xlogx(total - known, logs)

    candidate[_GAIN], candidate[_RATIO], candidate[_THRESHOLD] = -1.0, 0.0, np.nan
    heavy_branches, branch_terms, class_terms = 0, 0.0, 0.0
    for label in range(labels):
        weight = terms = 0.0
        for position in present:
            cell, tally[label, position] = tally[label, position], 0.0
            weight += cell
            terms += tabulated_xlogx(cell, logs)
            if binary:
                terms += tabulated_xlogx(known_weights[position] - cell, logs)
        if not binary:
            heavy_branches += weight > min_leaf - TOLERANCE
            branch_terms += tabulated_xlogx(weight, logs)
            class_terms += terms
        elif min(weight, known - weight) > min_leaf - TOLERANCE:
            branch_terms = tabulated_xlogx(weight, logs) + tabulated_xlogx(known - weight, logs)
            saved = impurity - branch_terms + terms
            ratio = saved / (unsplit - branch_terms)
            if candidate[_GAIN] < 0 or ratio > candidate[_RATIO] + TOLERANCE:
                candidate[_GAIN], candidate[_RATIO], candidate[_THRESHOLD] = max(saved, 0.0) / total, ratio, label
    if heavy_branches >= 2:
        saved = max(impurity - branch_terms + class_terms, 0.0)
        candidate[_GAIN], candidate[_RATIO] = saved / total, saved / (unsplit - branch_terms)


@kernel
def _rate_cuts(
    rows: np.ndarray,
    column: np.ndarray,
    y: np.ndarray,
    tables: np.ndarray,
    unweighted: bool,
    is_tabulated: bool,
    class_weights: np.ndarray,
    present: np.ndarray,
    total: float,
    min_leaf: float,
    mdl_correction: bool,
    logs: np.ndarray,
    sides: np.ndarray,
    candidate: np.ndarray,
) -> bool:
    """Rate the cut of highest gain in `rows`, which are sorted by `column`.

    Return whether `tables` is now tabulated for all of the node's rows, and so serves the next attribute too.
    """
    known_weights, below, weight_of = sides[0], sides[1], tables[0]
    candidate[_GAIN], candidate[_RATIO] = -1.0, 0.0
    if column[rows[0]] == column[rows[len(rows) - 1]]:
        return is_tabulated
    for position in present:
        known_weights[position], below[position] = class_weights[position], 0.0
    known, end = total, len(rows)
    while end and np.isnan(column[rows[end - 1]]):
        end -= 1
        weight = 1.0 if unweighted else weight_of[rows[end]]
        known_weights[y[rows[end]]] -= weight
        known -= weight
    demanded = 0.1 * known / len(class_weights)
    demanded = (min_leaf if demanded < min_leaf + TOLERANCE else min(demanded, _MOST_DEMANDED)) - TOLERANCE
    if end < 2 or known < 2 * demanded:
        return is_tabulated
    margin = TOLERANCE * total
    if unweighted:
        if end < len(rows) or not is_tabulated:
            _tabulate(known_weights, present, end, logs, tables)
        is_tabulated, nexts, first = end == len(rows), below.view(np.uint64), 0
        for position in present:
            nexts[position] = first
            first += int(known_weights[position] + 0.5)
        found = _counted_cut(rows[:end], column, y, math.ceil(demanded), margin, tables, nexts)
    else:
        found = _weighted_cut(rows[:end], column, y, weight_of, present, known, demanded, margin, logs, sides)
    best, best_saved, best_low, cuts = found
    if best < 0:
        return is_tabulated
    if mdl_correction:
        best_saved -= math.log2(cuts)
    if best_saved >= margin:
        split_impurity = xlogx(total) - xlogx(total - known) - xlogx(best_low) - xlogx(known - best_low)
        last_low, first_high = column[rows[best]], column[rows[best + 1]]
        halfway = last_low / 2 + first_high / 2 + TOLERANCE
        candidate[_GAIN], candidate[_RATIO] = best_saved / total, best_saved / split_impurity
        candidate[_THRESHOLD] = halfway if halfway < first_high else last_low
    return is_tabulated


@kernel
def _tabulate(counts: np.ndarray, present: np.ndarray, rows: int, logs: np.ndarray, tables: np.ndarray) -> None:
    """Write the two parts of the impurity that a cut saves.

    Line 0 has a stretch per class: what its first row adds on passing below the cut, what its second adds, and so on.
    Line 1 has the part that depends only on how many rows are below.
    """
    place = 0
    for position in present:
        count = int(counts[position] + 0.5)
        for low in range(count):
            tables[0, place] = (logs[low + 1] - logs[low]) + (logs[count - low - 1] - logs[count - low])
            tables[1, place] = logs[rows] - logs[place + 1] - logs[rows - place - 1]
            place += 1


@kernel
def _counted_cut(
    rows: np.ndarray,
    column: np.ndarray,
    y: np.ndarray,
    demanded: int,
    margin: float,
    tables: np.ndarray,
    nexts: np.ndarray,
) -> tuple[int, float, float, int]:
    """`_weighted_cut` for rows that all weigh 1. `nexts` has each class's first place in `tables`."""
    cuts, best, best_saved, class_change = 0, -1, 0.0, 0.0
    value, to_beat = column[rows[0]], margin
    for place in range(len(rows) - demanded):
        moved = np.uint32(y[np.uint32(rows[place])])
        class_change += tables[0, nexts[moved]]
        nexts[moved] += np.uint64(1)
        previous, value = value, column[np.uint32(rows[place + 1])]
        is_cut = (previous + _SMALLEST_GAP < value) & (place + 1 >= demanded)
        cuts += is_cut
        saved = class_change + tables[1, place]
        if (saved > to_beat) & is_cut:
            best, best_saved, to_beat = place, saved, saved + margin
    return best, best_saved, best + 1.0, cuts


@kernel
def _weighted_cut(
    rows: np.ndarray,
    column: np.ndarray,
    y: np.ndarray,
    weight_of: np.ndarray,
    present: np.ndarray,
    known: float,
    demanded: float,
    margin: float,
    logs: np.ndarray,
    sides: np.ndarray,
) -> tuple[int, float, float, int]:
    """The last place below the best cut (or -1), the impurity saved, the weight below, and the cuts tried."""
    known_weights, below, rated_below, terms = sides[0], sides[1], sides[2], sides[3]
    for position in present:
        terms[position], rated_below[position] = tabulated_xlogx(known_weights[position], logs), 0.0
    cuts, rated, best, best_saved, best_low = 0, -1, -1, 0.0, 0.0
    low, value, class_change, uncut = 0.0, column[rows[0]], 0.0, tabulated_xlogx(known, logs)
    for place in range(len(rows) - 1):
        row = np.uint32(rows[place])
        moved = np.uint32(y[row])
        below[moved] += weight_of[row]
        low += weight_of[row]
        previous, value = value, column[np.uint32(rows[place + 1])]
        if not previous + _SMALLEST_GAP < value or low < demanded:
            continue
        if known - low < demanded:
            break
        # Only the classes that moved since the last cut have new terms.
        for index in range(1 if rated == place - 1 else len(present)):
            position = moved if rated == place - 1 else np.uint32(present[index])
            weight = below[position]
            if weight != rated_below[position]:
                term = tabulated_xlogx(weight, logs) + tabulated_xlogx(known_weights[position] - weight, logs)
                class_change += term - terms[position]
                terms[position], rated_below[position] = term, weight
        cuts, rated = cuts + 1, place
        saved = class_change + (uncut - tabulated_xlogx(low, logs) - tabulated_xlogx(known - low, logs))
        if saved > best_saved + margin:
            best, best_saved, best_low = place, saved, low
    return best, best_saved, best_low, cuts


@kernel
def _greatest_value_up_to(limit: float, column: np.ndarray, order: np.ndarray) -> float:
    """A threshold is a value that occurs in the training data, so that a reader recognises it."""
    low, high = 0, len(order)
    while high - low > 1:
        middle = (low + high) // 2
        if column[order[middle]] <= limit:
            low = middle
        else:
            high = middle
    return column[order[low]]
