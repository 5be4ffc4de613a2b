"""The best test on one attribute, for the trees that split by plain gain: random trees and REP trees.

Purity is minus the class entropy times the weight, or with `squared` the sum of squared class weights over the weight.
Values are read as ranks, so a node's rows are put in order by counting rather than by comparing.
"""

from typing import NamedTuple

import numpy as np

from openmeta.learners._entropy import tabulated_xlogx
from openmeta.learners._kernel import kernel

# A key holds a rank above these bits, and a position in the node's entries within them.
_POSITION_BITS = 32
_POSITION_MASK = 2**_POSITION_BITS - 1
_FEW_KEYS = 14
_DIGIT_BITS = 11
_CELLS_PER_ENTRY = 2


class Scratch(NamedTuple):
    """The node being split, with its classes renumbered to leave out the absent ones, and room to work on it."""

    rows: np.ndarray  # uint32 per entry
    classes: np.ndarray  # uint32 per entry; the second half takes merged entries
    weights: np.ndarray  # likewise
    totals: np.ndarray  # per class
    missing: np.ndarray  # per class: the weight that lacks the attribute
    sides: np.ndarray  # [0 or 1, class]: the weight below and above a cut
    cells: np.ndarray  # weight per value and class
    keys: np.ndarray  # int64, two halves to sort to and fro
    counts: np.ndarray  # uint32 per digit
    xlogx: np.ndarray

    @classmethod
    def empty(cls, entries: int, classes: int, labels: int, xlogx: np.ndarray) -> "Scratch":
        return cls(
            np.empty(entries, np.uint32),
            np.empty(2 * entries + 1, np.uint32),
            np.empty(2 * entries + 1),
            np.empty(classes),
            np.empty(classes),
            np.empty((2, classes)),
            np.empty(max(_CELLS_PER_ENTRY * entries, max(labels, 2) * classes)),
            np.empty(2 * entries + 1, np.int64),
            np.empty(2**_DIGIT_BITS, np.uint32),
            xlogx,
        )


@kernel
def term(weight: float, squared: bool, xlogx: np.ndarray) -> float:
    """What one class adds to the `terms` of `purity`."""
    return weight * weight if squared else tabulated_xlogx(weight, xlogx)


@kernel
def purity(terms: float, total: float, squared: bool, xlogx: np.ndarray) -> float:
    if squared:
        # The cap matters where rounding leaves next to nothing of `total`.
        return min(terms / total, total) if total > 0 else 0.0
    return terms - tabulated_xlogx(total, xlogx)


@kernel
def best_test(
    ranks: np.ndarray, attribute: int, labels: int, size: int, classes: int, squared: bool, tie: float, scratch: Scratch
) -> tuple[float, int, int]:
    """The purity that the attribute's best test leaves, or minus infinity, and the ranks on both sides of a cut.

    A cut is chosen among the known values; then the missing ones are shared among the branches.
    """
    rows, entry_classes, weights, totals, missing, sides, cells, keys, counts, xlogx = scratch
    for position in range(classes):
        missing[position] = 0.0
    known, lowest, highest = np.int64(0), np.int64(_POSITION_MASK), np.int64(-1)
    for entry in range(size):
        rank = ranks[attribute, rows[entry]]
        if rank < 0:
            missing[entry_classes[entry]] += weights[entry]
        else:
            keys[known] = (rank << _POSITION_BITS) | entry
            known += 1
            lowest, highest = min(lowest, rank), max(highest, rank)
    if highest <= lowest:
        return -np.inf, 0, 0
    span = highest - lowest + 1
    tallied = labels > 0 or span * classes <= _CELLS_PER_ENTRY * known
    if tallied:
        for cell in range(span * classes):
            cells[cell] = 0.0
        for place in range(known):
            source = np.uint64(keys[place] & _POSITION_MASK)
            value = (keys[place] >> _POSITION_BITS) - lowest
            cells[np.uint64(value * classes + entry_classes[source])] += weights[source]
    below = above = 0
    if not labels:
        start, stop = np.int64(0), np.int64(0)
        if tallied:  # Each cell that has weight stands in for its entries.
            for value in range(span):
                for position in range(classes):
                    weight = cells[np.uint64(value * classes + position)]
                    merged = np.uint64(size + stop)
                    entry_classes[merged], weights[merged] = position, weight
                    keys[np.uint64(stop)] = ((lowest + value) << _POSITION_BITS) | (size + stop)
                    stop += weight > 0
        else:
            start = _sort(keys, known, lowest, span, counts)
            stop = start + known
        for position in range(classes):
            sides[1, position] = totals[position] - missing[position]
        best, cut = _best_cut(keys, start, stop, entry_classes, weights, sides, classes, squared, tie, xlogx)
        below, above = keys[cut - 1] >> _POSITION_BITS, keys[cut] >> _POSITION_BITS
        if known == size:
            return best, below, above
        span = 2
        for cell in range(span * classes):
            cells[cell] = 0.0
        for place in range(start, stop):
            source = np.uint64(keys[place] & _POSITION_MASK)
            cells[(place >= cut) * classes + entry_classes[source]] += weights[source]
    return _shared_purity(cells, span, classes, missing, squared, xlogx), below, above


@kernel
def _sort(keys: np.ndarray, size: int, lowest: int, span: int, counts: np.ndarray) -> int:
    """Sort the first `size` keys by rank, and say where the sorted ones start: at 0 or at `size`."""
    if size <= _FEW_KEYS:
        for place in range(size):
            key, smaller = keys[place], 0
            for other in range(size):
                smaller += keys[other] < key
            keys[np.uint64(size + smaller)] = key
        return size
    rank_bits, digit_bits = 1, 5
    while (1 << rank_bits) < span:
        rank_bits += 1
    while (1 << digit_bits) < 2 * size and digit_bits < _DIGIT_BITS:
        digit_bits += 1
    passes = (rank_bits + digit_bits - 1) // digit_bits
    digit_bits = (rank_bits + passes - 1) // passes
    mask, offset, source = (1 << digit_bits) - 1, lowest << _POSITION_BITS, 0
    for done in range(passes):
        shift, target = _POSITION_BITS + done * digit_bits, size - source
        for digit in range(mask + 1):
            counts[digit] = 0
        for place in range(source, source + size):
            counts[np.uint64(((keys[np.uint64(place)] - offset) >> shift) & mask)] += 1
        for digit in range(mask + 1):
            counts[digit], target = target, target + counts[digit]
        for place in range(source, source + size):
            key = keys[np.uint64(place)]
            bucket = np.uint64(((key - offset) >> shift) & mask)
            keys[counts[bucket]] = key
            counts[bucket] += 1
        source = size - source
    return source


@kernel
def _best_cut(
    keys: np.ndarray,
    start: int,
    stop: int,
    entry_classes: np.ndarray,
    weights: np.ndarray,
    sides: np.ndarray,
    classes: int,
    squared: bool,
    tie: float,
    xlogx: np.ndarray,
) -> tuple[float, int]:
    """The greatest purity, and the place of the first key above that cut. `sides[1]` comes with the class weights."""
    low_total = high_total = low_terms = high_terms = 0.0
    for position in range(classes):
        sides[0, position] = 0.0
        high_total += sides[1, position]
        high_terms += term(sides[1, position], squared, xlogx)
    best, cut = -np.inf, start + 1
    for place in range(start + 1, stop):
        key = keys[np.uint64(place - 1)]
        entry = np.uint64(key & _POSITION_MASK)
        moved, weight = entry_classes[entry], weights[entry]
        low, high = sides[0, moved], sides[1, moved]
        sides[0, moved], sides[1, moved] = low + weight, high - weight
        low_terms += term(low + weight, squared, xlogx) - term(low, squared, xlogx)
        high_terms += term(high - weight, squared, xlogx) - term(high, squared, xlogx)
        low_total += weight
        high_total -= weight
        if (keys[np.uint64(place)] ^ key) >> _POSITION_BITS:
            both = purity(low_terms, low_total, squared, xlogx) + purity(high_terms, high_total, squared, xlogx)
            if both > best + tie:
                best, cut = both, place
    return best, cut


@kernel
def _shared_purity(
    cells: np.ndarray, branches: int, classes: int, missing: np.ndarray, squared: bool, xlogx: np.ndarray
) -> float:
    """The purity of all branches, once each has its share of the missing values."""
    known_total = result = 0.0
    for cell in range(branches * classes):
        known_total += cells[cell]
    for branch in range(branches):
        total = terms = 0.0
        for position in range(classes):
            total += cells[np.uint64(branch * classes + position)]
        if total > 0:
            share, total = total / known_total, 0.0
            for position in range(classes):
                weight = cells[np.uint64(branch * classes + position)] + share * missing[position]
                total += weight
                terms += term(weight, squared, xlogx)
            result += purity(terms, total, squared, xlogx)
    return result
