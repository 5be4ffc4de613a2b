"""The best two-way test at a node, by the Gini index or by entropy.

A side's purity is minus its impurity times its weight, up to a term that all tests share.
"""

from typing import Any

import numpy as np

from openmeta.learners._entropy import xlogx
from openmeta.learners._kernel import kernel

_ROUNDING = 1e-10
_POWER_ITERATIONS = 20


@kernel
def best_test(
    columns: np.ndarray,
    cardinalities: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    lists: np.ndarray,
    gini: bool,
    tally: np.ndarray,
    sides: np.ndarray,
    keys: np.ndarray,
    best_keys: np.ndarray,
) -> tuple[int, float, float, float]:
    """Return the attribute or -1, the impurity that it removes, and the values on either side of the cut.

    `lists[0]` holds the node's rows and `lists[1 + i]` the same sorted by the i-th numeric attribute; `weights` is by
    row. Labels are cut like numbers, by the values that `best_keys` gets: NaN for those that no row has.
    """
    known, below = sides[0], sides[1]
    classes, line, margin = len(known), 0, 0.0
    best, best_gain, best_low, best_high = -1, 0.0, 0.0, 0.0
    for row in lists[0]:
        margin += _ROUNDING * weights[row]
    for attribute in range(len(columns)):
        column, labels = columns[attribute], cardinalities[attribute]
        line += labels == 0
        rows = lists[0 if labels else line]
        sides.fill(0.0)
        tally[:labels].fill(0.0)
        total, count = 0.0, 0
        for row in rows:
            if not np.isnan(column[row]):
                known[y[row]] += weights[row]
                total += weights[row]
                count += 1
                if labels:
                    tally[int(column[row]), y[row]] += weights[row]
        low_terms = high_terms = low = 0.0
        for position in range(classes):
            high_terms += _term(known[position], gini)
        whole = _purity(high_terms, total, gini)
        if not labels:
            for place in range(count - 1):
                row = rows[place]
                moved, weight = y[row], weights[row]
                low_terms += _term(below[moved] + weight, gini) - _term(below[moved], gini)
                high_terms += _term(known[moved] - weight, gini) - _term(known[moved], gini)
                below[moved], known[moved], low = below[moved] + weight, known[moved] - weight, low + weight
                if column[row] < column[rows[place + 1]] and total - low > margin:
                    gain = _purity(low_terms, low, gini) + _purity(high_terms, total - low, gini) - whole
                    if gain > best_gain + margin:
                        best, best_gain, best_low, best_high = attribute, gain, column[row], column[rows[place + 1]]
            continue
        _rank_labels(tally[:labels], known, total, sides[2], sides[3], keys)
        key: Any = -np.inf
        while True:
            following = np.inf
            for label in range(labels):
                if key < keys[label] < following:
                    following = keys[label]
                for position in range(classes if keys[label] == key else 0):
                    below[position] += tally[label, position]
                    low += tally[label, position]
            if following == np.inf:
                break
            low_terms = high_terms = 0.0
            for position in range(classes):
                low_terms += _term(below[position], gini)
                high_terms += _term(known[position] - below[position], gini)
            gain = _purity(low_terms, low, gini) + _purity(high_terms, total - low, gini) - whole
            if gain > best_gain + margin and min(low, total - low) > margin:
                best, best_gain, best_low, best_high = attribute, gain, key, following
            key = following
        for label in range(labels if best == attribute else 0):
            best_keys[label] = keys[label]
    return best, best_gain, best_low, best_high


@kernel
def _term(weight: float, gini: bool) -> float:
    return weight * weight if gini else xlogx(weight)


@kernel
def _purity(terms: float, weight: float, gini: bool) -> float:
    return terms / weight if gini else terms - xlogx(weight)


@kernel
def _rank_labels(
    tally: np.ndarray, known: np.ndarray, total: float, axis: np.ndarray, turned: np.ndarray, keys: np.ndarray
) -> None:
    """Give each label its place along the first principal component of the labels' class shares.

    With two classes the best subset is then a cut (Breiman et al. 1984); with more it is the heuristic of Coppersmith,
    Hong and Hosking (1999). The component is found by power iteration, from the label that deviates most.
    """
    classes, greatest, present, seen = len(known), 0.0, 0, 0
    for position in range(classes):
        present += known[position] > 0
    for label in range(len(tally)):
        seen += _sum(tally[label]) > 0
    for label in range(len(tally)):
        weight, spread = _sum(tally[label]), 0.0
        for position in range(classes):
            turned[position] = tally[label, position] / weight - known[position] / total
            spread += weight * turned[position] * turned[position]
        if spread > greatest:
            greatest = spread
            for position in range(classes):
                axis[position] = turned[position]
    for _ in range(_POWER_ITERATIONS if min(present, seen) > 2 else 1):
        turned.fill(0.0)
        for label in range(len(tally)):
            weight, key = _sum(tally[label]), 0.0
            for position in range(classes):
                key += axis[position] * (tally[label, position] / weight - known[position] / total)
            keys[label] = key
            for position in range(classes if weight > 0 else 0):
                turned[position] += key * (tally[label, position] - weight * known[position] / total)
        length = 0.0
        for position in range(classes):
            length += abs(turned[position])
        for position in range(classes):
            axis[position] = turned[position] / length if length else 0.0


@kernel
def _sum(weights: np.ndarray) -> float:
    total = 0.0
    for weight in weights:
        total += weight
    return total
