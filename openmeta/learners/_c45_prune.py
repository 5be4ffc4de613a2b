"""C4.5's error-based pruning: a subtree gives way to a leaf, or to its largest branch, if that seems no worse."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from openmeta.learners._c45_split import TOLERANCE
from openmeta.learners._kernel import as_bool, as_int64, kernel
from openmeta.learners._tree import NodeArrays, branch_taken

_SIMPLICITY_BONUS = 0.1  # in estimated errors, as in Quinlan's own C4.5
_COLLAPSE_SLACK = 1e-3  # in training errors; the epsilon of Quinlan's own C4.5
# A node's rows lie from START to STOP, those that lack its tested value from MISSING on, and nothing above FREE
# is in use. Its own known rows lie from GROUP_START to GROUP_STOP among its parent's. NEXT is the branch to visit.
_PARENT, _START, _STOP, _MISSING, _FREE, _GROUP_START, _GROUP_STOP, _NEXT = range(8)


class Pessimism(NamedTuple):
    """The confidence level of the upper limit on a leaf's error rate, and its normal deviate."""

    confidence: float
    deviate: float

    @classmethod
    def at(cls, confidence: float) -> "Pessimism":
        return cls(float(confidence), -NormalDist().inv_cdf(confidence))


class _Walk(NamedTuple):
    """Rows on their way down a tree. A child's are a stretch of its parent's, or a copy if some are shared."""

    columns: np.ndarray
    cardinalities: np.ndarray
    y: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    spare_rows: np.ndarray
    spare_weights: np.ndarray
    spare_branches: np.ndarray
    frames: np.ndarray
    errors: np.ndarray  # [node]: the estimate for its subtree, once pruned
    totals: np.ndarray  # [node]: its weight
    shares_rows: np.ndarray  # [node]: whether any test in its subtree met a missing value
    trial_shares: np.ndarray
    trial_weights: np.ndarray  # [class]


def prune(
    nodes: NodeArrays,
    size: int,
    columns: np.ndarray,
    cardinalities: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    pessimism: Pessimism,
    raising: bool,
) -> None:
    """Prune, in place, the first `size` nodes, which were grown on these rows."""
    rows = len(y)
    capacity = 6 * rows + 64
    structure = [array[:size].copy() for array in nodes[:4]]
    while True:
        walk = _Walk(
            columns,
            cardinalities,
            y,
            np.empty(capacity, np.int32),
            np.empty(capacity),
            np.empty(rows, np.int32),
            np.empty(rows),
            np.empty(rows, np.int32),
            np.empty((size, 8), np.int64),
            np.empty(size),
            np.empty(size),
            np.empty(size, np.bool_),
            np.empty(size),
            np.empty(nodes.class_weights.shape[1]),
        )
        walk.rows[:rows], walk.weights[:rows] = np.arange(rows, dtype=np.int32), weights
        if _prune(nodes, walk, pessimism, bool(raising)):
            return
        capacity *= 4
        for array, original in zip(nodes, structure, strict=False):
            array[:size] = original


@kernel
def collapse(first_child: np.ndarray, branches: np.ndarray, class_weights: np.ndarray, errors: np.ndarray) -> None:
    """Turn into a leaf each subtree that is right on no more training weight. `errors` has an entry per node."""
    for node in range(len(errors) - 1, -1, -1):  # children follow their parents
        total = heaviest = 0.0
        for position in range(class_weights.shape[1]):
            total += class_weights[node, position]
            heaviest = max(heaviest, class_weights[node, position])
        errors[node] = 0.0 if branches[node] else total - heaviest
        for branch in range(branches[node]):
            errors[node] += errors[first_child[node] + branch]
        if errors[node] >= total - heaviest - _COLLAPSE_SLACK:
            branches[node] = 0


@kernel
def is_no_worse(simpler: float, other: float) -> bool:
    """Whether the simpler of two trees, by their estimated errors, is to be preferred."""
    return simpler < other + _SIMPLICITY_BONUS + TOLERANCE


@kernel
def estimated_errors(class_weights: np.ndarray, pessimism: Pessimism) -> float:
    """A leaf's weight times the upper confidence limit of its error rate.

    The limit, its continuity correction and the interpolation below one error are those of Quinlan's own C4.5.
    """
    total = heaviest = 0.0
    for weight in class_weights:
        total += weight
        heaviest = max(heaviest, weight)
    errors = total - heaviest
    if total < TOLERANCE or pessimism.confidence > 0.5:
        return errors
    counted = max(errors, 1.0)
    if counted + 0.5 >= total:
        limit = max(total, counted)
    else:  # Wilson's limit, with a continuity correction
        rate, squared = (counted + 0.5) / total, pessimism.deviate * pessimism.deviate
        spread = pessimism.deviate * math.sqrt(rate * (1 - rate) / total + squared / (4 * total * total))
        limit = total * (rate + squared / (2 * total) + spread) / (1 + squared / total)
    if errors >= 1:
        return limit
    # The binomial limit is exact without errors; up to one error, interpolate.
    flawless = total * (1 - pessimism.confidence ** (1 / total))
    return flawless + errors * (limit - flawless)


@kernel
def _prune(nodes: NodeArrays, walk: _Walk, pessimism: Pessimism, raising: bool) -> bool:
    """Send the rows down, weighing each node anew, and prune on the way up. False if the rows ran out of room."""
    frames, errors, class_weights = walk.frames, walk.errors, nodes.class_weights
    node = as_int64(0)
    frames[0, _START], frames[0, _STOP], frames[0, _FREE], frames[0, _NEXT] = 0, len(walk.y), len(walk.y), -1
    while True:
        if frames[node, _NEXT] < 0:
            if not _has_room(frames, node, walk.rows):
                return False
            for position in range(class_weights.shape[1]):
                class_weights[node, position] = 0.0
            walk.totals[node] = _add_rows(frames, node, walk.rows, walk.weights, walk.y, class_weights[node])
            _group_rows(nodes, walk, node, nodes.share, as_bool(False))
        if frames[node, _NEXT] < nodes.branches[node]:
            node = _enter_next_child(frames, node, nodes.first_child, nodes.share, walk.rows, walk.weights)
            continue

        as_leaf = estimated_errors(class_weights[node], pessimism)
        errors[node], walk.shares_rows[node] = as_leaf, False
        if nodes.branches[node]:
            largest = as_int64(nodes.first_child[node])
            as_tree, shares_rows = 0.0, frames[node, _MISSING] < frames[node, _STOP]
            for child in range(largest, largest + nodes.branches[node]):
                as_tree += errors[child]
                shares_rows |= walk.shares_rows[child]
                if walk.totals[child] > walk.totals[largest] - TOLERANCE:
                    largest = child
            as_branch = np.inf
            if raising and nodes.branches[largest]:
                as_branch = _errors_if_raised(nodes, walk, node, largest, as_tree, pessimism)
                if as_branch < 0:
                    return False
            if is_no_worse(as_leaf, min(as_tree, as_branch)):
                nodes.branches[node] = 0
            elif is_no_worse(as_branch, as_tree):
                nodes.attribute[node], nodes.threshold[node] = nodes.attribute[largest], nodes.threshold[largest]
                nodes.first_child[node], nodes.branches[node] = nodes.first_child[largest], nodes.branches[largest]
                frames[node, _NEXT] = -1
                continue
            else:
                errors[node], walk.shares_rows[node] = as_tree, shares_rows
        if node == 0:
            return True
        node = frames[node, _PARENT]


@kernel
def _errors_if_raised(
    nodes: NodeArrays, walk: _Walk, parent: int, largest: int, to_beat: float, pessimism: Pessimism
) -> float:
    """The estimate for the subtree at `largest` with all its parent's rows, or any figure too high for raising;
    -1 if the rows ran out of room.

    Unless the subtree shares rows among branches, those that it has stay where they are, and only the others are
    sent down. That keeps a long chain of nodes from taking cubic time.
    """
    frames, rows, weights, trial_weights = walk.frames, walk.rows, walk.weights, walk.trial_weights
    on_top = not walk.shares_rows[largest]
    free = frames[parent, _FREE]
    for place in range(frames[parent, _START], frames[parent, _STOP]):
        if not (on_top and frames[largest, _GROUP_START] <= place < frames[largest, _GROUP_STOP]):
            part = 1 - nodes.share[largest] if on_top and place >= frames[parent, _MISSING] else 1.0
            rows[free], weights[free] = rows[place], weights[place] * part
            free += 1
    frames[largest, _START], frames[largest, _STOP] = frames[parent, _FREE], free
    frames[largest, _FREE], frames[largest, _NEXT] = free, -1

    node, errors = largest, 0.0
    while node != parent and is_no_worse(errors, to_beat):
        if frames[node, _NEXT] < 0:
            if frames[node, _START] == frames[node, _STOP]:
                errors += walk.errors[node] if on_top else 0.0
                frames[node, _NEXT] = nodes.branches[node]
            elif nodes.branches[node]:
                if not _has_room(frames, node, rows):
                    return -1.0
                _group_rows(nodes, walk, node, walk.trial_shares, on_top)
            else:
                for position in range(len(trial_weights)):
                    trial_weights[position] = nodes.class_weights[node, position] if on_top else 0.0
                _add_rows(frames, node, rows, weights, walk.y, trial_weights)
                errors += estimated_errors(trial_weights, pessimism)
                frames[node, _NEXT] = 0
        if frames[node, _NEXT] < nodes.branches[node]:
            node = _enter_next_child(frames, node, nodes.first_child, walk.trial_shares, rows, weights)
        else:
            node = frames[node, _PARENT]
    return errors


@kernel
def _has_room(frames: np.ndarray, node: int, rows: np.ndarray) -> bool:
    """Whether one more copy of a node's rows fits."""
    return frames[node, _FREE] + frames[node, _STOP] - frames[node, _START] <= len(rows)


@kernel
def _add_rows(
    frames: np.ndarray, node: int, rows: np.ndarray, weights: np.ndarray, y: np.ndarray, class_weights: np.ndarray
) -> float:
    total = 0.0
    for place in range(frames[node, _START], frames[node, _STOP]):
        class_weights[np.uint32(y[np.uint32(rows[place])])] += weights[place]
        total += weights[place]
    return total


@kernel
def _group_rows(nodes: NodeArrays, walk: _Walk, node: int, shares: np.ndarray, on_top: bool) -> None:
    """Sort a node's rows by branch and work out its children's `shares`, `on_top` of their weights if so asked."""
    frames, first, branches = walk.frames, np.int64(nodes.first_child[node]), np.int64(nodes.branches[node])
    frames[node, _NEXT] = 0
    if not branches:
        return
    start, stop = frames[node, _START], frames[node, _STOP]
    rows, weights = walk.rows[start:stop], walk.weights[start:stop]
    spare_rows, spare_weights, spare_branches = walk.spare_rows, walk.spare_weights, walk.spare_branches
    column, threshold = walk.columns[nodes.attribute[node]], nodes.threshold[node]
    nominal = walk.cardinalities[nodes.attribute[node]] > 0
    for child in range(first, first + branches):
        frames[child, _GROUP_STOP], shares[child] = 0, walk.totals[child] if on_top else 0.0
    for place in range(len(rows)):
        spare_rows[place], spare_weights[place], spare_branches[place] = rows[place], weights[place], -1
        value = column[np.uint32(rows[place])]
        if not np.isnan(value):
            branch = branch_taken(value, threshold, nominal, as_bool(False))
            spare_branches[place] = branch
            frames[np.uint64(first + branch), _GROUP_STOP] += 1
            shares[np.uint64(first + branch)] += weights[place]
    missing, known = start, 0.0
    for child in range(first, first + branches):
        count = frames[child, _GROUP_STOP]
        frames[child, _GROUP_START] = frames[child, _GROUP_STOP] = missing
        missing += count
        known += shares[child]
    for child in range(first, first + branches):
        shares[child] = shares[child] / known if known > TOLERANCE else 1 / branches
    frames[node, _MISSING] = missing
    for place in range(len(rows)):
        if spare_branches[place] < 0:
            target = missing
            missing += 1
        else:
            taken = np.uint64(first + spare_branches[place])
            target = frames[taken, _GROUP_STOP]
            frames[taken, _GROUP_STOP] = target + 1
        rows[np.uint64(target - start)], weights[np.uint64(target - start)] = spare_rows[place], spare_weights[place]


@kernel
def _enter_next_child(
    frames: np.ndarray, node: int, first_child: np.ndarray, shares: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> int:
    """Give a node's next child its rows, and return it."""
    child = first_child[node] + frames[node, _NEXT]
    frames[node, _NEXT] += 1
    start, stop, free = frames[child, _GROUP_START], frames[child, _GROUP_STOP], frames[node, _FREE]
    if frames[node, _MISSING] < frames[node, _STOP] and shares[child] > 0:
        for place in range(start, stop):
            rows[free], weights[free] = rows[place], weights[place]
            free += 1
        for place in range(frames[node, _MISSING], frames[node, _STOP]):
            rows[free], weights[free] = rows[place], weights[place] * shares[child]
            free += 1
        start, stop = frames[node, _FREE], free
    frames[child, _PARENT], frames[child, _START], frames[child, _STOP] = node, start, stop
    frames[child, _FREE], frames[child, _NEXT] = free, -1
    return child
