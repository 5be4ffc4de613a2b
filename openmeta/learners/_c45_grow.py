"""Growing a C4.5 tree, or the part of one that PART needs, from columns that are sorted just once.

The rows of the nodes on the current path lie one after another in the same lists. A child is peeled off its
parent's stretch, which keeps the order; only a row that lacks the tested value is in both.
"""

from typing import NamedTuple

import numpy as np

from openmeta.learners._c45_prune import Pessimism, estimated_errors, is_no_worse
from openmeta.learners._c45_split import TOLERANCE, Search, choose_test
from openmeta.learners._entropy import xlogx
from openmeta.learners._kernel import as_bool, as_int64, kernel
from openmeta.learners._tree import NodeArrays, branch_taken

_NO_ROOM_FOR_NODES, _NO_ROOM_FOR_ROWS = -1, -2
_TO_CHILD, _TO_PARENT = 1, 2
_PARENT, _START, _STOP = range(3)


class _Room(NamedTuple):
    lists: np.ndarray  # [0]: rows; [1 + i]: the same, sorted by the i-th numeric attribute
    weights: np.ndarray  # beside lists[0]
    frames: np.ndarray  # [node]: its parent, and where its rows start and stop
    turns: np.ndarray  # [node]: siblings are expanded from the lowest up; infinity once that is done or pointless
    destinations: np.ndarray  # [row]
    peeled_rows: np.ndarray
    peeled_weights: np.ndarray


class C45Grower:
    """Grows trees on one table, and owns the memory for that. `nodes` holds the latest tree."""

    def __init__(self, search: Search, pessimism: Pessimism) -> None:
        self._search, self._pessimism = search, pessimism
        rows, classes = len(search.y), len(search.present)
        self._allocate(min(rows, 2**24 // classes) + len(search.label_weights) + 64, 3 * rows + 64)

    def all_rows(self) -> np.ndarray:
        """The rows in turn, and then sorted by each numeric attribute."""
        self._list_all_rows()
        return self._room.lists[:, : len(self._search.y)].copy()

    def grow(self, weights: np.ndarray, partial: bool, lists: np.ndarray | None = None) -> int:
        """Grow a tree on all rows, or on some listed as by `all_rows`, and return the number of nodes written."""
        while True:
            if lists is None:
                self._list_all_rows()
            else:
                self._room.lists[:, : len(weights)] = lists
            self._room.weights[: len(weights)] = weights
            size = _grow(self._search, self.nodes, self._room, len(weights), partial, self._pessimism)
            if size > 0:
                if not len(self._search.order):
                    self._lower_thresholds(size)
                return size
            nodes, rows = len(self.nodes.branches), len(self._room.weights)
            self._allocate(*((4 * nodes, rows) if size == _NO_ROOM_FOR_NODES else (nodes, 4 * rows)))

    def _list_all_rows(self) -> None:
        search = self._search
        lists = self._room.lists[:, : len(search.y)]
        lists[0] = np.arange(len(search.y), dtype=np.int32)
        if len(search.order):
            lists[1:] = search.order.take(search.numeric, axis=0)
            return
        for line, attribute in enumerate(search.numeric.tolist(), 1):
            lists[line] = np.argsort(search.columns[attribute])

    def _lower_thresholds(self, size: int) -> None:
        """To the greatest training value that is no higher, which sends no training row another way."""
        tested = np.where(self.nodes.branches[:size] > 0, self.nodes.attribute[:size], -1)
        for attribute in self._search.numeric:
            values, nodes = np.sort(self._search.columns[attribute]), np.flatnonzero(tested == attribute)
            self.nodes.threshold[nodes] = values[np.searchsorted(values, self.nodes.threshold[nodes], "right") - 1]

    def _allocate(self, nodes: int, listed_rows: int) -> None:
        rows = len(self._search.y)
        self.nodes = NodeArrays.empty(nodes, len(self._search.present))
        self._room = _Room(
            np.empty((1 + len(self._search.numeric), listed_rows), np.int32),
            np.empty(listed_rows),
            np.empty((nodes, 3), np.int64),
            np.empty(nodes),
            np.empty(rows, np.uint8),
            np.empty(rows + 1, np.int32),
            np.empty(rows + 1),
        )


@kernel
def _grow(search: Search, nodes: NodeArrays, room: _Room, rows: int, partial: bool, pessimism: Pessimism) -> int:
    """Expand depth first. A `partial` tree takes the purest branch first, turns a finished subtree into a leaf
    where that is no worse, and stops at the first one that it keeps."""
    frames, turns, class_weights, lists, weights = (
        room.frames,
        room.turns,
        nodes.class_weights,
        room.lists,
        room.weights,
    )
    for position in range(class_weights.shape[1]):
        class_weights[0, position] = 0.0
    for place in range(rows):
        class_weights[0, search.y[lists[0, place]]] += weights[place]
    frames[0, _START], frames[0, _STOP], nodes.branches[0] = 0, rows, 0
    node = as_int64(0)
    size = as_int64(1)
    if _expansion_order(class_weights[0], search.min_leaf) == np.inf:
        return size
    while True:
        start, stop = frames[node, _START], frames[node, _STOP]
        attribute, threshold = choose_test(search, lists, weights, start, stop, class_weights[node])
        if attribute >= 0:
            branches = search.cardinalities[attribute] if np.isnan(threshold) else 2
            if size + branches > len(turns):
                return _NO_ROOM_FOR_NODES
            nodes.attribute[node], nodes.threshold[node] = attribute, threshold
            nodes.first_child[node], nodes.branches[node] = size, branches
            _weigh_children(
                lists[0, start:stop],
                weights[start:stop],
                search.columns[attribute],
                search.y,
                threshold,
                search.cardinalities[attribute] > 0,
                class_weights[size : size + branches],
                nodes.share[size : size + branches],
                search.sides[0],
            )
            for child in range(size, size + branches):
                frames[child, _PARENT], nodes.branches[child] = node, 0
                turns[child] = _expansion_order(class_weights[child], search.min_leaf)
            size += branches

        while True:  # up to the nearest node with a child to expand
            first, child, waiting = nodes.first_child[node], -1, 0
            for sibling in range(first, first + nodes.branches[node]):
                if turns[sibling] < np.inf:
                    waiting += 1
                    if child < 0 or turns[sibling] < turns[child] - TOLERANCE:
                        child = sibling
            if waiting:
                break
            if partial and nodes.branches[node]:
                errors = 0.0
                for sibling in range(first, first + nodes.branches[node]):
                    errors += estimated_errors(class_weights[sibling], pessimism)
                if not is_no_worse(estimated_errors(class_weights[node], pessimism), errors):
                    return size
                nodes.branches[node] = 0
            if node == 0:
                return size
            node = frames[node, _PARENT]

        start, stop, attribute = frames[node, _START], frames[node, _STOP], nodes.attribute[node]
        if 2 * stop - start > len(weights):
            return _NO_ROOM_FOR_ROWS
        kept, peeled = _peel(
            room,
            start,
            stop,
            search.columns[attribute],
            nodes.threshold[node],
            search.cardinalities[attribute] > 0,
            child - first,
            nodes.share[child],
            waiting > 1,
        )
        frames[node, _STOP] = frames[child, _START] = start + kept
        frames[child, _STOP], turns[child] = start + kept + peeled, np.inf
        node = child


@kernel
def _expansion_order(class_weights: np.ndarray, min_leaf: float) -> float:
    """The entropy of a node, or infinity if it is pure or too light to divide."""
    total = heaviest = 0.0
    for weight in class_weights:
        total += weight
        heaviest = max(heaviest, weight)
    if total < 2 * min_leaf - TOLERANCE or total - heaviest < TOLERANCE:
        return np.inf
    return entropy(class_weights)


@kernel
def entropy(class_weights: np.ndarray) -> float:
    """In bits, of a node that has some weight."""
    total = terms = 0.0
    for weight in class_weights:
        total += weight
        terms += xlogx(weight)
    return (xlogx(total) - terms) / total


@kernel
def _weigh_children(
    rows: np.ndarray,
    weights: np.ndarray,
    column: np.ndarray,
    y: np.ndarray,
    threshold: float,
    nominal: bool,
    class_weights: np.ndarray,
    shares: np.ndarray,
    missing: np.ndarray,
) -> None:
    """Fill in the class weights and shares of a new node's children."""
    for position in range(len(missing)):
        missing[position] = 0.0
        for branch in range(len(shares)):
            class_weights[branch, position] = 0.0
    for place in range(len(rows)):
        row = np.uint32(rows[place])
        if np.isnan(column[row]):
            missing[y[row]] += weights[place]
        else:
            class_weights[branch_taken(column[row], threshold, nominal, as_bool(False)), y[row]] += weights[place]
    known = 0.0
    for branch in range(len(shares)):
        shares[branch] = 0.0
        for position in range(len(missing)):
            shares[branch] += class_weights[branch, position]
        known += shares[branch]
    for branch in range(len(shares)):
        shares[branch] /= known
        for position in range(len(missing)):
            class_weights[branch, position] += shares[branch] * missing[position]


@kernel
def _peel(
    room: _Room,
    start: int,
    stop: int,
    column: np.ndarray,
    threshold: float,
    nominal: bool,
    branch: int,
    share: float,
    keep_rest: bool,
) -> tuple[int, int]:
    """Move one branch's rows behind those that the parent keeps, in every list, and count both."""
    destinations, peeled_rows, peeled_weights = room.destinations, room.peeled_rows, room.peeled_weights
    rows, weights = room.lists[0, start:], room.weights[start:]
    kept = peeled = 0
    # Each row is written to both places and only the counts differ: an unpredictable jump would cost more.
    for place in range(stop - start):
        row, weight = np.uint32(rows[place]), weights[place]
        missing = np.isnan(column[row])
        taken = missing or branch_taken(column[row], threshold, nominal, as_bool(False)) == branch
        stays = keep_rest & (missing | (not taken))
        destinations[row] = _TO_CHILD * taken + _TO_PARENT * stays
        rows[np.uint32(kept)], weights[np.uint32(kept)] = row, weight
        peeled_rows[np.uint32(peeled)] = row
        peeled_weights[np.uint32(peeled)] = weight * share if missing else weight
        kept += stays
        peeled += taken
    for place in range(peeled):
        rows[np.uint32(kept + place)], weights[np.uint32(kept + place)] = peeled_rows[place], peeled_weights[place]
    if not kept and peeled == stop - start:
        return kept, peeled
    for line in range(1, len(room.lists)):
        rows = room.lists[line, start:]
        kept = peeled = 0
        for place in range(stop - start):
            row = np.uint32(rows[place])
            destination = as_int64(destinations[row])
            rows[np.uint32(kept)] = peeled_rows[np.uint32(peeled)] = row
            kept += destination // _TO_PARENT
            peeled += destination & _TO_CHILD
        for place in range(peeled):
            rows[np.uint32(kept + place)] = peeled_rows[place]
    return kept, peeled
