"""The alternating decision tree that ADTree and LADTree grow (Freund and Mason 1999).

Any number of tests may hang below a node. A row's score is the sum of the values of all the nodes that it reaches; if
it lacks a tested value, it reaches neither child of that test.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from openmeta.data.table import Attribute, Table
from openmeta.learners._kernel import kernel
from openmeta.learners._tree import condition_text

SMOOTHING = 1.0  # Added to both classes' weights in a node: it gives the values and the tests that Weka prints.
_ROUNDING = 1e-12


class Test(NamedTuple):
    """Below the node `parent`: a number under `threshold` or not, or that label or another."""

    parent: int
    attribute: int
    threshold: float

    def children(self, table: Table, reached: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the masks of the rows in its two branches, given that of the rows at its parent."""
        column = table.columns[self.attribute]
        first = column == self.threshold if table.cardinalities[self.attribute] else column < self.threshold
        return reached & first, reached & ~first & ~np.isnan(column)


class AlternatingTree:
    """Node 0 is the root, and test i has the children 2i + 1 and 2i + 2. `values` has a vector per node."""

    def __init__(self, root: np.ndarray) -> None:
        self.tests: list[Test] = []
        self.values = [root]

    def scores(self, table: Table) -> np.ndarray:
        reached = [np.ones(len(table), dtype=bool)]
        for test in self.tests:
            reached.extend(test.children(table, reached[test.parent]))
        sums = np.zeros((len(table), len(self.values[0])))
        for rows, value in zip(reached, self.values, strict=True):
            sums[rows] += value
        return sums

    def preorder(self) -> list[tuple[int, int]]:
        """Return each node and its depth, in the order in which they are printed."""
        order, pending = [], [(0, 0)]
        while pending:
            node, depth = pending.pop()
            order.append((node, depth))
            below = [2 * i + branch for i, test in enumerate(self.tests) if test.parent == node for branch in (1, 2)]
            pending.extend((child, depth + 1) for child in reversed(below))
        return order

    def text(self, attributes: tuple[Attribute, ...]) -> str:
        """Return a line per node, with the number of its test, its condition and its values."""
        lines = []
        for node, depth in self.preorder():
            number, branch = divmod(node - 1, 2)
            line = "start"
            if node:
                _, attribute, threshold = self.tests[number]
                condition = condition_text(attributes[attribute].labels, threshold, branch, strict=True)
                line = f"{'|   ' * depth}({number + 1}) {attributes[attribute].name} {condition}"
            lines.append(f"{line}: {', '.join(f'{round(value, 3) + 0.0:g}' for value in self.values[node])}")
        return "\n".join(lines)


class Grower:
    """Adds tests to a tree, and keeps the training rows of each node."""

    def __init__(self, table: Table, root: np.ndarray, least_squares: bool) -> None:
        self.tree, self._table, self._least_squares = AlternatingTree(root), table, least_squares
        self._reached = [np.ones(len(table), dtype=bool)]

    def add_test(self, statistics: np.ndarray, value: Callable[[np.ndarray], np.ndarray]) -> np.ndarray | None:
        """Add the best test, and return what it adds to each row's scores; None if no test parts any rows.

        `statistics[row]` is as `_merit` reads it, and `value` makes a node's values from their sum over its rows.
        """
        table, tree, width = self._table, self.tree, statistics.shape[1]
        tally, sides = np.empty((table.cardinalities.max(initial=1), width)), np.empty((3, width))
        best, to_beat = None, -np.inf
        for node, _ in tree.preorder():
            attribute, threshold, to_beat = _best_test(
                table.columns,
                table.order,
                table.cardinalities,
                self._reached[node],
                statistics,
                self._least_squares,
                to_beat,
                _ROUNDING * np.abs(statistics).sum(),
                np.empty(len(table), np.int32),
                tally,
                sides,
            )
            best = Test(node, attribute, threshold) if attribute >= 0 else best
        if best is None:
            return None
        if best not in tree.tests:  # A test that is chosen again only changes its values.
            tree.tests.append(best)
            tree.values.extend(np.zeros((2, len(tree.values[0]))))
            self._reached.extend(best.children(table, self._reached[best.parent]))
        added, first = np.zeros((len(table), len(tree.values[0]))), 2 * tree.tests.index(best) + 1
        for node in (first, first + 1):
            added[self._reached[node]] = step = value(self._reached[node] @ statistics)
            tree.values[node] += step
        return added


@kernel
def _best_test(
    columns: np.ndarray,
    order: np.ndarray,
    cardinalities: np.ndarray,
    reached: np.ndarray,
    statistics: np.ndarray,
    least_squares: bool,
    to_beat: float,
    margin: float,
    rows: np.ndarray,
    tally: np.ndarray,
    sides: np.ndarray,
) -> tuple[int, float, float]:
    """Return the attribute, threshold and merit of a node's first best test, or -1 if none exceeds `to_beat`."""
    known, first, whole = sides[0], sides[1], sides[2]
    best, threshold, width = -1, 0.0, len(known)
    whole.fill(0.0)
    for row in range(len(reached)):
        for i in range(width if reached[row] else 0):
            whole[i] += statistics[row, i]
    for attribute in range(len(columns)):
        column, labels, count = columns[attribute], cardinalities[attribute], 0
        for row in order[attribute]:
            rows[count] = row
            count += reached[row] & (not np.isnan(column[row]))
        sides[:2].fill(0.0)
        tally[: labels + 1].fill(0.0)
        for row in rows[:count]:
            label = int(column[row]) if labels else 0
            for i in range(width):
                tally[label, i] += statistics[row, i]
        for label in range(max(labels, 1)):
            for i in range(width):
                known[i] += tally[label, i]
        unsplit, parted = _explained_by_mean(known, whole) if least_squares else 0.0, known
        if least_squares and not labels:
            unsplit, parted = unsplit + _missing_squares(column, reached, statistics), whole
        for label in range(1 if labels == 2 else labels):
            merit = _merit(tally[label], known, least_squares) - unsplit
            if merit > to_beat + margin:
                best, threshold, to_beat = attribute, float(label), merit
        for place in range(0 if labels else count - 1):
            for i in range(width):
                first[i] += statistics[rows[place], i]
            low, high = column[rows[place]], column[rows[place + 1]]
            merit = _merit(first, parted, least_squares) - unsplit if low < high else -np.inf
            if merit > to_beat + margin:
                middle = low / 2 + high / 2
                best, threshold, to_beat = attribute, middle if middle > low else high, merit
    return best, threshold, to_beat


@kernel
def _explained_by_mean(known: np.ndarray, whole: np.ndarray) -> float:
    """How much of the known rows' squared responses the mean of the whole node explains."""
    explained = 0.0
    for i in range(0, len(known), 2):
        mean = whole[i + 1] / whole[i] if whole[i] > 0 else 0.0
        explained += mean * (2 * known[i + 1] - mean * known[i])
    return explained


@kernel
def _missing_squares(column: np.ndarray, reached: np.ndarray, statistics: np.ndarray) -> float:
    """The weighted squared responses of a node's rows that lack a value."""
    squares = 0.0
    for row in range(len(column)):
        for i in range(0, statistics.shape[1] if np.isnan(column[row]) and reached[row] else 0, 2):
            squares += statistics[row, i + 1] ** 2 / statistics[row, i] if statistics[row, i] > 0 else 0.0
    return squares


@kernel
def _merit(first: np.ndarray, known: np.ndarray, least_squares: bool) -> float:
    """Rate a test by the sums over its first branch and over both.

    For least squares they are each class's weight and weighted response in turn, and the merit is the squared error
    that the branches' means explain. Otherwise they are the weights of two classes, and it is minus Freund and Mason's
    Z, plus the total weight.
    """
    if not least_squares:
        second = (known[0] - first[0] + SMOOTHING) * (known[1] - first[1] + SMOOTHING)
        return (
            known[0] + known[1] - 2 * (math.sqrt((first[0] + SMOOTHING) * (first[1] + SMOOTHING)) + math.sqrt(second))
        )
    merit = 0.0
    for i in range(0, len(known), 2):
        weight, pull = known[i] - first[i], known[i + 1] - first[i + 1]
        if first[i] > _ROUNDING * known[i]:
            merit += first[i + 1] * first[i + 1] / first[i]
        if weight > _ROUNDING * known[i]:
            merit += pull * pull / weight
    return merit
