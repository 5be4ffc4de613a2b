"""A node's best test, for the trees that split by plain gain: random trees and REP trees.

Purity is minus the class entropy times the weight, or with `squared` the sum of squared class weights over the weight.
Values are read as ranks, so a node's rows are put in order by counting rather than by comparing.
"""

from typing import NamedTuple

import numpy as np

from openmeta.learners._entropy import tabulated_xlogx
from openmeta.learners._kernel import as_int64, kernel

# Both per unit of weight: the least gain that counts as one, and the lead that a later test needs to win.
_LEAST_GAIN = 1e-6
TIE = 1e-10
# Knuth's linear congruential generator for MMIX.
_MULTIPLIER, _INCREMENT, _HALF = np.uint64(6364136223846793005), np.uint64(1442695040888963407), np.uint64(32)
# A key holds a rank above these bits, and a position in the node's entries within them.
_POSITION_BITS = 32
_POSITION_MASK = 2**_POSITION_BITS - 1
_FEW_KEYS = 14
_DIGIT_BITS = 11
_CELLS_PER_ENTRY = 2


class Settings(NamedTuple):
    """How to grow; `GainGrower` says what they mean."""

    features: int
    shuffle: bool
    min_node: float
    min_branch: float
    max_depth: int
    squared: bool


class Scratch(NamedTuple):
    """The node being split, with its classes renumbered to leave out the absent ones, and room to work on it."""

    rows: np.ndarray  # uint32 per entry
    classes: np.ndarray  # uint32 per entry; the second half takes merged entries
    weights: np.ndarray  # likewise
    totals: np.ndarray  # per class
    attributes: np.ndarray  # int64, in the order last tried
    sides: np.ndarray  # [0 or 1, class]: the weight below and above a cut
    counted_sides: np.ndarray  # the same as uint64
    cells: np.ndarray  # a line of class weights for the missing values, then one per branch
    keys: np.ndarray  # int64, two halves to sort to and fro
    counts: np.ndarray  # uint32 per digit
    xlogx: np.ndarray

    @classmethod
    def empty(cls, entries: int, attributes: int, classes: int, labels: int, xlogx: np.ndarray) -> "Scratch":
        return cls(
            np.empty(entries, np.uint32),
            np.empty(2 * entries + 1, np.uint32),
            np.empty(2 * entries + 1),
            np.empty(classes),
            np.empty(attributes, np.int64),
            np.empty((2, classes)),
            np.empty((2, classes), np.uint64),
            np.empty(_CELLS_PER_ENTRY * entries + (labels + 3) * classes),
            np.empty(2 * entries + 1, np.int64),
            np.empty(2**_DIGIT_BITS, np.uint32),
            xlogx,
        )


@kernel
def _term(weight: float, squared: bool, xlogx: np.ndarray) -> float:
    """What one class adds to the `terms` of `_purity`."""
    return weight * weight if squared else tabulated_xlogx(weight, xlogx)


@kernel
def _purity(terms: float, total: float, squared: bool, xlogx: np.ndarray) -> float:
    if squared:
        # The cap matters where rounding leaves next to nothing of `total`.
        return min(terms / total, total) if total > 0 else 0.0
    return terms - tabulated_xlogx(total, xlogx)


@kernel
def best_test(
    ranks: np.ndarray,
    cardinalities: np.ndarray,
    settings: Settings,
    generator_state: np.uint64,
    size: int,
    classes: int,
    total: float,
    scratch: Scratch,
) -> tuple[int, int, int, np.uint64]:
    """The best attribute, or -1 if none gains; the ranks on both sides of its cut; and the generator's next state.

    A cut is chosen among the known values; then the missing ones are shared among the branches.
    """
    rows, entry_classes, weights, totals, attributes, sides, counted_sides, cells, keys, counts, xlogx = scratch
    squared, tie, terms = settings.squared, TIE * total, 0.0
    for position in range(classes):
        terms += _term(totals[position], squared, xlogx)
    best = _purity(terms, total, squared, xlogx) + _LEAST_GAIN * total
    countable = not squared and total < len(xlogx)
    for entry in range(size):
        countable &= weights[entry] == np.floor(weights[entry])
    chosen = below = above = as_int64(-1)
    for tried in range(len(attributes)):
        if tried >= settings.features and chosen >= 0:
            break
        if settings.shuffle:
            generator_state = generator_state * _MULTIPLIER + _INCREMENT
            drawn = tried + as_int64(((generator_state >> _HALF) * np.uint64(len(attributes) - tried)) >> _HALF)
            attributes[tried], attributes[drawn] = attributes[drawn], attributes[tried]
        attribute = attributes[tried]
        branches, known, result, low, high = as_int64(cardinalities[attribute]), 0, 0.0, 0, 0
        for cell in range((1 + (branches or 2)) * classes):
            cells[cell] = 0.0
        if branches:
            for entry in range(size):
                cells[np.uint64((1 + ranks[attribute, rows[entry]]) * classes + entry_classes[entry])] += weights[entry]
        else:
            known, lowest, span = _make_keys(ranks, attribute, rows, entry_classes, weights, size, keys, cells)
            if span < 2:
                continue
            if span * classes <= _CELLS_PER_ENTRY * known:
                start = as_int64(0)
                stop = _merge_keys(keys, known, lowest, span, entry_classes, weights, classes, cells)
            else:
                start = _sort_keys(keys, known, lowest, span, counts)
                stop = start + known
            for position in range(classes):
                sides[1, position] = totals[position] - cells[position]
            if countable:
                result, cut = _best_counted_cut(
                    keys, start, stop, entry_classes, weights, sides, counted_sides, classes, tie, xlogx
                )
            else:
                result, cut = _best_cut(keys, start, stop, entry_classes, weights, sides, classes, squared, tie, xlogx)
            branches, low, high = 2, keys[cut - 1] >> _POSITION_BITS, keys[cut] >> _POSITION_BITS
            if known < size:
                for place in range(start, stop):
                    source = np.uint64(keys[place] & _POSITION_MASK)
                    cells[(1 + (place >= cut)) * classes + entry_classes[source]] += weights[source]
        if known < size:
            result = _shared_purity(cells, branches, classes, squared, xlogx)
        if result > (best - tie if attribute < chosen else best + tie):
            best, chosen, below, above = result, attribute, low, high
    return chosen, below, above, generator_state


@kernel
def _make_keys(
    ranks: np.ndarray,
    attribute: int,
    rows: np.ndarray,
    entry_classes: np.ndarray,
    weights: np.ndarray,
    size: int,
    keys: np.ndarray,
    cells: np.ndarray,
) -> tuple[int, int, int]:
    """Make a key per known value, and tally the missing. Returns how many keys, their lowest rank and their span."""
    known, lowest, highest = 0, _POSITION_MASK, -1
    for entry in range(size):
        rank = ranks[attribute, rows[entry]]
        if rank < 0:
            cells[entry_classes[entry]] += weights[entry]
        else:
            keys[np.uint64(known)] = (rank << _POSITION_BITS) | entry
            known += 1
            lowest, highest = min(lowest, rank), max(highest, rank)
    return known, lowest, highest - lowest + 1


@kernel
def _merge_keys(
    keys: np.ndarray,
    size: int,
    lowest: int,
    span: int,
    entry_classes: np.ndarray,
    weights: np.ndarray,
    classes: int,
    cells: np.ndarray,
) -> int:
    """Replace the keys by sorted ones, of a new entry per rank and class, and count them."""
    free = 3 * classes  # The cells before are kept for the missing values and two branches.
    for cell in range(span * classes):
        cells[np.uint64(free + cell)] = 0.0
    for place in range(size):
        source, value = np.uint64(keys[place] & _POSITION_MASK), (keys[place] >> _POSITION_BITS) - lowest
        cells[np.uint64(free + value * classes + entry_classes[source])] += weights[source]
    merged = 0
    for value in range(span):
        for position in range(classes):
            weight, entry = cells[np.uint64(free + value * classes + position)], (len(weights) >> 1) + merged
            entry_classes[np.uint64(entry)], weights[np.uint64(entry)] = position, weight
            keys[np.uint64(merged)] = ((lowest + value) << _POSITION_BITS) | entry
            merged += weight > 0
    return merged


@kernel
def _sort_keys(keys: np.ndarray, size: int, lowest: int, span: int, counts: np.ndarray) -> int:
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
    passes = 1
    while passes * digit_bits < rank_bits:
        passes += 1
    while passes * (digit_bits - 1) >= rank_bits:
        digit_bits -= 1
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
        high_terms += _term(sides[1, position], squared, xlogx)
    best, cut = -np.inf, start + 1
    for place in range(start + 1, stop):
        key = keys[np.uint64(place - 1)]
        entry = np.uint64(key & _POSITION_MASK)
        moved, weight = entry_classes[entry], weights[entry]
        low, high = sides[0, moved], sides[1, moved]
        sides[0, moved], sides[1, moved] = low + weight, high - weight
        low_terms += _term(low + weight, squared, xlogx) - _term(low, squared, xlogx)
        high_terms += _term(high - weight, squared, xlogx) - _term(high, squared, xlogx)
        low_total += weight
        high_total -= weight
        if (keys[np.uint64(place)] ^ key) >> _POSITION_BITS:
            both = _purity(low_terms, low_total, squared, xlogx) + _purity(high_terms, high_total, squared, xlogx)
            if both > best + tie:
                best, cut = both, place
    return best, cut


@kernel
def _best_counted_cut(
    keys: np.ndarray,
    start: int,
    stop: int,
    entry_classes: np.ndarray,
    weights: np.ndarray,
    sides: np.ndarray,
    counted: np.ndarray,
    classes: int,
    tie: float,
    xlogx: np.ndarray,
) -> tuple[float, int]:
    """`_best_cut` for entropy and whole weights, where all terms are in the table. Forests spend most time here."""
    low_total = high_total = np.uint64(0)
    terms = 0.0
    for position in range(classes):
        counted[0, position], counted[1, position] = 0, as_int64(sides[1, position])
        high_total += counted[1, position]
        terms += xlogx[counted[1, position]]
    best, cut = -np.inf, start + 1
    for place in range(start + 1, stop):
        key = keys[np.uint64(place - 1)]
        entry = np.uint64(key & _POSITION_MASK)
        moved, weight = entry_classes[entry], np.uint64(as_int64(weights[entry]))
        low, high = counted[0, moved], counted[1, moved]
        counted[0, moved], counted[1, moved] = low + weight, high - weight
        terms += (xlogx[low + weight] - xlogx[low]) + (xlogx[high - weight] - xlogx[high])
        low_total += weight
        high_total -= weight
        both = terms - xlogx[low_total] - xlogx[high_total]
        if (both > best + tie) & ((keys[np.uint64(place)] ^ key) > _POSITION_MASK):
            best, cut = both, place
    return best, cut


@kernel
def _shared_purity(cells: np.ndarray, branches: int, classes: int, squared: bool, xlogx: np.ndarray) -> float:
    """The purity of all branches, once each has its share of the missing values."""
    known_total = result = 0.0
    for cell in range(branches * classes):
        known_total += cells[np.uint64(classes + cell)]
    for branch in range(1, branches + 1):
        total = terms = 0.0
        for position in range(classes):
            total += cells[np.uint64(branch * classes + position)]
        if total > 0:
            share, total = total / known_total, 0.0
            for position in range(classes):
                weight = cells[np.uint64(branch * classes + position)] + share * cells[position]
                total += weight
                terms += _term(weight, squared, xlogx)
            result += _purity(terms, total, squared, xlogx)
    return result if known_total > 0 else -np.inf
