"""Growing unpruned trees by plain gain, with a branch per label and missing values shared among the branches."""

from typing import NamedTuple

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._entropy import xlogx_table
from openmeta.learners._gain_split import TIE, Scratch, Settings, best_test
from openmeta.learners._kernel import as_int64, kernel
from openmeta.learners._tree import NodeArrays

_LIGHTEST = 1e-200  # The search counts on weights above zero, however often they were shared.
_OUT_OF_NODES, _OUT_OF_ENTRIES = -1, -2
_NODE, _START, _SIZE, _DEPTH = range(4)  # the columns of `pending`: the nodes that wait to be split
_TO_OWN, _TO_DECLARED = range(2)  # the lines of `by_class`: a node numbers only the classes that it has


class Entries(NamedTuple):
    """Weighted rows of a table. A row may come once per class."""

    rows: np.ndarray  # uint32
    classes: np.ndarray  # uint32
    weights: np.ndarray  # above 0

    @classmethod
    def of(cls, rows: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> "Entries":
        return cls(rows.astype(np.uint32), classes.astype(np.uint32), weights.astype(np.float64))

    @classmethod
    def empty(cls, capacity: int) -> "Entries":
        return cls(np.empty(capacity, np.uint32), np.empty(capacity, np.uint32), np.empty(capacity))

    def take(self, mask: np.ndarray) -> "Entries":
        return Entries(self.rows[mask], self.classes[mask], self.weights[mask])


class GainGrower:
    """Grows any number of trees on rows of one table, which is ranked once. Numeric tests are strict (`<`).

    A node tries `features` attributes in random order, and more until one gains; with None, all of them in turn.
    It stays a leaf if it is lighter than `min_node`, or if the best test lacks two branches of `min_branch`.
    `squared` measures squared error instead of entropy.
    """

    def __init__(
        self,
        table: Table,
        classes: int,
        *,
        features: int | None,
        min_node: float,
        min_branch: float,
        max_depth: int | None,
        squared: bool = False,
    ) -> None:
        self._cardinalities = table.cardinalities
        self._ranks, self._levels = np.empty(table.columns.shape, np.int32), np.empty(table.columns.shape)
        _rank_values(table.columns, table.order, table.cardinalities, self._ranks, self._levels)
        self._settings = Settings(
            int(features or len(table.attributes)),
            features is not None,
            float(min_node),
            float(min_branch),
            -1 if max_depth is None else int(max_depth),
            squared,
        )
        entries, labels = len(table) * (classes if squared else 1), int(table.cardinalities.max(initial=2))
        self._scratch = Scratch.empty(entries, len(table.attributes), classes, labels, xlogx_table(len(table)))
        self._by_branch = np.empty(labels, np.int64)
        self._by_class = np.empty((2, classes), np.uint32)
        self._stack = Entries.empty(2 * entries)
        self._make_room(len(table) + labels, classes)

    def grow(self, entries: Entries, seed: int = 0) -> NodeArrays:
        """A tree in which children follow their parents. The next call overwrites it."""
        while True:
            for line, given in zip(self._stack, entries, strict=True):
                line[: len(given)] = given
            if size := self._grow_stacked(len(entries.rows), seed):
                return NodeArrays(*(line[:size] for line in self._nodes))

    def grow_on_drawn(self, rows: np.ndarray, y: np.ndarray, seed: int) -> NodeArrays:
        """`grow`, with each row weighted by how often it was drawn. Unused nodes follow the tree's."""
        while not self._grow_stacked(_stack_drawn(rows, y, self._scratch.rows, *self._stack), seed):
            pass
        return self._nodes

    def _grow_stacked(self, entries: int, seed: int) -> int:
        """Return the number of nodes, or 0 after making more room for another try."""
        size = _grow(
            self._ranks,
            self._levels,
            self._cardinalities,
            self._settings,
            seed,
            self._stack,
            entries,
            self._nodes,
            self._pending,
            self._by_branch,
            self._by_class,
            self._scratch,
        )
        if size == _OUT_OF_NODES:
            self._make_room(4 * len(self._pending), self._by_class.shape[1])
        elif size == _OUT_OF_ENTRIES:
            self._stack = Entries.empty(4 * len(self._stack.rows))
        return max(size, 0)

    def _make_room(self, nodes: int, classes: int) -> None:
        self._nodes, self._pending = NodeArrays.empty(nodes, classes), np.empty((nodes, 4), np.int64)


@kernel
def _rank_values(
    columns: np.ndarray, order: np.ndarray, cardinalities: np.ndarray, ranks: np.ndarray, levels: np.ndarray
) -> None:
    """Number each numeric attribute's distinct values, which go to `levels`. Labels keep their codes; missing is -1."""
    for attribute in range(len(columns)):
        rank, last = -1, np.nan
        for place in range(columns.shape[1]):
            row = order[attribute, place]
            value = columns[attribute, row]
            if np.isnan(value):
                ranks[attribute, row] = -1
            elif cardinalities[attribute]:
                ranks[attribute, row] = int(value)
            else:
                rank += value != last
                levels[attribute, rank] = last = value
                ranks[attribute, row] = rank


@kernel
def _stack_drawn(
    drawn: np.ndarray, y: np.ndarray, copies: np.ndarray, rows: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> int:
    """Write an entry for each row that was drawn, and count them."""
    for row in range(len(y)):
        copies[row] = 0
    for row in drawn:
        copies[row] += 1
    count = 0
    for row in range(len(y)):
        rows[count], classes[count], weights[count] = row, y[row], copies[row]
        count += copies[row] > 0
    return count


@kernel
def _grow(
    ranks: np.ndarray,
    levels: np.ndarray,
    cardinalities: np.ndarray,
    settings: Settings,
    seed: int,
    stack: Entries,
    root_size: int,
    nodes: NodeArrays,
    pending: np.ndarray,
    by_branch: np.ndarray,
    by_class: np.ndarray,
    scratch: Scratch,
) -> int:
    """The number of nodes, or what ran out. Depth first: the entries of the next node are the last on `stack`."""
    tested, thresholds, first_child, branch_counts, shares, class_weights = nodes
    for attribute in range(len(cardinalities)):
        scratch.attributes[attribute] = attribute
    for position in range(class_weights.shape[1]):
        class_weights[0, position] = 0.0
    for entry in range(root_size):
        class_weights[0, stack.classes[entry]] += stack.weights[entry]
    branch_counts[0], shares[0] = 0, 1.0
    pending[0, _NODE], pending[0, _START], pending[0, _SIZE], pending[0, _DEPTH] = 0, 0, root_size, 0
    waiting, node_count, generator_state = 1, 1, np.uint64(seed)
    while waiting:
        waiting -= 1
        node, start = pending[waiting, _NODE], pending[waiting, _START]
        size, depth = pending[waiting, _SIZE], pending[waiting, _DEPTH]
        classes, total = as_int64(0), 0.0
        for position in range(class_weights.shape[1]):
            weight = class_weights[node, position]
            by_class[_TO_OWN, position], by_class[_TO_DECLARED, classes] = classes, position
            scratch.totals[classes] = weight
            classes += weight > 0
            total += weight
        tie = TIE * total
        if classes < 2 or total + tie < settings.min_node or depth == settings.max_depth:
            continue
        for entry in range(size):
            source = np.uint64(start + entry)
            scratch.rows[entry], scratch.weights[entry] = stack.rows[source], stack.weights[source]
            scratch.classes[entry] = by_class[_TO_OWN, stack.classes[source]]
        chosen, below, above, generator_state = best_test(
            ranks, cardinalities, settings, generator_state, size, classes, total, scratch
        )
        if chosen < 0:
            continue

        nominal = cardinalities[chosen] > 0
        branches, first = as_int64(cardinalities[chosen] if nominal else 2), as_int64(node_count)
        if first + branches > len(shares):
            return _OUT_OF_NODES
        for entry in range(size):
            rank = ranks[chosen, scratch.rows[entry]]
            scratch.keys[entry] = rank if nominal or rank < 0 else rank > below
        lacking = _weigh_branches(scratch.keys, scratch.weights, size, shares, first, branches, by_branch)
        heavy = 0
        for child in range(first, first + branches):
            heavy += shares[child] * total + tie >= settings.min_branch
        if heavy < 2:
            continue

        node_count += branches
        tested[node], first_child[node], branch_counts[node], thresholds[node] = chosen, first, branches, np.nan
        if not nominal:
            middle = levels[chosen, below] / 2 + levels[chosen, above] / 2
            thresholds[node] = middle if middle > levels[chosen, below] else levels[chosen, above]
        for branch in range(branches):
            child_size, by_branch[branch] = by_branch[branch], -1
            if child_size:
                pending[waiting, _NODE], pending[waiting, _START] = first + branch, start
                pending[waiting, _SIZE], pending[waiting, _DEPTH] = child_size + lacking, depth + 1
                waiting += 1
                by_branch[branch] = start
                start += child_size + lacking
        if start > len(stack.rows):
            return _OUT_OF_ENTRIES
        _deal_to_children(scratch, size, by_class, nodes, first, branches, by_branch, stack)
    return node_count


@kernel
def _weigh_branches(
    taken: np.ndarray, weights: np.ndarray, size: int, shares: np.ndarray, first: int, branches: int, sizes: np.ndarray
) -> int:
    """Fill in the children's `shares` and `sizes` from the entries that take a branch, and count those that do not."""
    for branch in range(branches):
        sizes[branch], shares[first + branch] = 0, 0.0
    lacking, known_total = 0, 0.0
    for entry in range(size):
        if taken[entry] < 0:
            lacking += 1
        else:
            sizes[taken[entry]] += 1
            shares[first + taken[entry]] += weights[entry]
            known_total += weights[entry]
    for branch in range(branches):
        shares[first + branch] /= known_total
    return lacking


@kernel
def _deal_to_children(
    scratch: Scratch,
    size: int,
    by_class: np.ndarray,
    nodes: NodeArrays,
    first: int,
    branches: int,
    places: np.ndarray,
    stack: Entries,
) -> None:
    """Put each entry on the stack for the branch in `scratch.keys`, or else a share of it for each that has a place."""
    for child in range(first, first + branches):
        nodes.branches[child] = 0
        for position in range(nodes.class_weights.shape[1]):
            nodes.class_weights[child, position] = 0.0
    for entry in range(size):
        taken, declared = scratch.keys[entry], by_class[_TO_DECLARED, scratch.classes[entry]]
        branch, last = (taken, taken) if taken >= 0 else (0, branches - 1)
        while branch <= last:
            place, weight = places[branch], scratch.weights[entry]
            if place >= 0:
                if taken < 0:
                    weight = max(weight * nodes.share[first + branch], _LIGHTEST)
                stack.rows[place], stack.classes[place], stack.weights[place] = scratch.rows[entry], declared, weight
                nodes.class_weights[first + branch, declared] += weight
                places[branch] = place + 1
            branch += 1
