"""Growing one rule on some rows and counting what it covers on others, as incremental reduced-error pruning does.

Rows are uint32, which spares the kernels a test for negative indices. `positive[row]` is 1 for the rows that the
rule should cover and 0 for the rest.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from openmeta.data.table import Table
from openmeta.learners._kernel import as_bool, as_int64, kernel
from openmeta.learners._rules import ATTRIBUTE, HIGH, LOW, keep_covered

_TIE = 1e-9
_MOST_ROWS_DEMANDED = 25.0  # With a twentieth of the rows below it, this is C4.5's rule for a cut between two classes.


class Sample(NamedTuple):
    """Training rows with each value replaced by its rank, so that a histogram does the work of sorting."""

    columns: np.ndarray
    ranks: np.ndarray  # [attribute, row]; a missing value ranks just past the last known one
    levels: np.ndarray  # the distinct values of one attribute after another
    first_level: np.ndarray
    nominal: np.ndarray
    weights: np.ndarray
    histograms: np.ndarray  # [one of four attributes, rank, positive]; this and the next are zero between uses
    rank_bits: np.ndarray
    ranks_met: np.ndarray
    by_side: np.ndarray  # [positive, place]: the rows that a growing rule covers

    @classmethod
    def of(cls, table: Table, weights: np.ndarray) -> "Sample":
        ranks = np.empty(table.columns.shape, dtype=np.uint32)
        sizes, first_level = table.cardinalities, np.zeros(len(table.attributes) + 1, np.int64)
        levels = np.empty(int(sizes.sum()) + len(table) * (len(sizes) - np.count_nonzero(sizes)))
        most = 1 + _rank_values(table.columns, table.order, sizes, ranks, levels, first_level)
        return cls(
            table.columns,
            ranks,
            levels[: first_level[-1]].copy(),
            first_level,
            table.cardinalities > 0,
            weights,
            np.zeros((4, most, 2)),
            np.zeros(most // 64 + 1, dtype=np.uint64),
            np.empty(most, dtype=np.uint32),
            np.empty((2, len(table)), dtype=np.uint32),
        )


@kernel
def _rank_values(
    columns: np.ndarray,
    order: np.ndarray,
    cardinalities: np.ndarray,
    ranks: np.ndarray,
    levels: np.ndarray,
    first_level: np.ndarray,
) -> int:
    """Fill in the last three, and return the most levels of one attribute."""
    most = 0
    for attribute in range(len(columns)):
        column, first, size = columns[attribute], first_level[attribute], np.int64(cardinalities[attribute])
        if size:
            for label in range(size):
                levels[first + label] = label
            for row in range(len(column)):
                ranks[attribute, row] = size if np.isnan(column[row]) else int(column[row])
        else:
            last = np.nan
            for row in order[attribute]:
                if np.isnan(column[row]):
                    ranks[attribute, row] = size
                    continue
                size += column[row] != last
                levels[first + size - 1] = last = column[row]
                ranks[attribute, row] = size - 1
        first_level[attribute + 1], most = first + size, max(most, int(size))
    return most


def generator_state(seed: int | None) -> np.ndarray:
    """The state with which `shuffle` draws as `java.util.Random(seed)` does."""
    start = np.random.default_rng().integers(2**32) if seed is None else seed
    return np.array([int(start) ^ 0x5DEECE66D], dtype=np.int64)


@kernel
def shuffle(rows: np.ndarray, state: np.ndarray) -> None:
    current = state[0]
    for size in range(len(rows), 1, -1):
        current = (current * 0x5DEECE66D + 11) & (2**48 - 1)
        draw = current >> 17
        other = np.int64(np.uint32(draw) % np.uint32(size)) if size & (size - 1) else (size * draw) >> 31
        rows[size - 1], rows[other] = rows[other], rows[size - 1]
    state[0] = current


@kernel
def deal(rows: np.ndarray, folds: int, dealt: np.ndarray) -> None:
    """Deal rows out to the folds in turn, and write one fold after another."""
    count = 0
    for fold in range(min(folds, len(rows))):
        for position in range(fold, len(rows), folds):
            dealt[count] = rows[position]
            count += 1


@kernel
def count_prefixes(
    sample: Sample, positive: np.ndarray, rule: np.ndarray, rows: np.ndarray, counts: np.ndarray
) -> None:
    """Set `counts[k]` to the negative and the positive weight under the first k conditions. `rows` is overwritten."""
    count, weights = len(rows), sample.weights
    for length in range(len(rule) + 1):
        if length:
            count = keep_covered(sample.columns, rule, length - 1, rows, count)
        negatives = positives = 0.0
        for position in range(count):
            row = rows[position]
            negatives += weights[row] * (1 - positive[row])
            positives += weights[row] * positive[row]
        counts[length, 0], counts[length, 1] = negatives, positives


@kernel
def grow(
    sample: Sample,
    positive: np.ndarray,
    rows: np.ndarray,
    rule: np.ndarray,
    length: int,
    min_weight: float,
    as_ridor: bool,
) -> int:
    """Add the conditions of highest FOIL gain to the first `length` lines of `rule`, and return the new length.

    Each condition sheds a row, so `rule` needs a spare line per row. `rows` is overwritten. RIPPER smooths its
    accuracies, cuts at a value that it covers, and demands `min_weight` of positive rows. Ridor cuts halfway, and
    demands that weight of any rows on both sides.
    """
    columns, ranks, levels, first_level, nominal, weights, histograms, rank_bits, ranks_met, by_side = sample
    prior = 0.0 if as_ridor else 1.0
    count = len(rows)
    for line in range(length):
        count = keep_covered(columns, rule, line, rows, count)
    while length < len(rule):
        negatives = positives = 0.0
        negative_rows, is_weighted = as_int64(0), as_bool(False)
        for position in range(count):
            row = rows[position]
            by_side[0, np.uintp(negative_rows)] = by_side[1, np.uintp(position - negative_rows)] = row
            negative_rows += 1 - positive[row]
            is_weighted |= weights[row] != 1
            negatives += weights[row] * (1 - positive[row])
            positives += weights[row] * positive[row]
        if negatives == 0 or positives == 0:
            break
        accuracy = (positives + prior) / (positives + negatives + prior)
        most_per_row = -math.log(accuracy)
        least_side = min(max((positives + negatives) / 20, min_weight), _MOST_ROWS_DEMANDED) if as_ridor else 0.0
        best_gain = best_positives = 0.0
        for attribute in range(len(nominal)):
            can_improve = best_gain < positives * (most_per_row - _TIE)
            if not attribute & 3:
                if not can_improve:
                    break
                _tally_four(ranks, attribute, by_side, negative_rows, count, weights, is_weighted, histograms)
            histogram, first = histograms[attribute & 3], first_level[attribute]
            size = first_level[attribute + 1] - first
            met = _list_ranks(ranks[attribute], size, rows[:count], histogram, rank_bits, ranks_met)
            known_negatives, known_positives = negatives - histogram[size, 0], positives - histogram[size, 1]
            usable = can_improve and known_positives * most_per_row > best_gain
            if usable and as_ridor and nominal[attribute]:
                heavy_labels = 0
                for step in range(met):
                    heavy_labels += histogram[ranks_met[step], 0] + histogram[ranks_met[step], 1] >= min_weight
                # Weka overlooks an attribute whose first label covers negative rows only.
                usable = heavy_labels > 1 and (histogram[0, 1] > 0 or histogram[0, 0] < min_weight)
            low_negatives = low_positives = 0.0
            by_label = nominal[attribute]
            for step in range((met if by_label else met - 1) if usable else 0):
                rank = ranks_met[step]
                if by_label:
                    low_negatives, low_positives = histogram[rank, 0], histogram[rank, 1]
                    high_negatives = high_positives = 0.0
                    if as_ridor and low_negatives + low_positives < min_weight:
                        continue
                else:
                    low_negatives += histogram[rank, 0]
                    low_positives += histogram[rank, 1]
                    high_negatives, high_positives = known_negatives - low_negatives, known_positives - low_positives
                for upper in range(2):
                    gained = high_positives if upper else low_positives
                    total = gained + (high_negatives if upper else low_negatives) + prior
                    # Two bounds spare nearly every logarithm: ln x <= x - 1, and an accuracy is at most 1.
                    if gained * (gained + prior - accuracy * total) <= best_gain * accuracy * total:
                        continue
                    if gained * most_per_row <= best_gain:
                        continue
                    lighter = min(low_negatives + low_positives, high_negatives + high_positives)
                    if as_ridor and not by_label and lighter < least_side:
                        continue
                    gain = gained * (math.log((gained + prior) / total) + most_per_row)
                    if gain > best_gain + _TIE * positives:
                        best_gain, best_positives = gain, gained
                        below_cut, above_cut = levels[first + rank], levels[first + ranks_met[step + 1 - by_label]]
                        _write_condition(rule[length], attribute, below_cut, above_cut, upper, as_ridor)
            for step in range(met):
                histogram[ranks_met[step], 0] = histogram[ranks_met[step], 1] = 0.0
            histogram[size, 0] = histogram[size, 1] = 0.0
        if best_gain == 0 or (best_positives < min_weight and not as_ridor):
            break
        count = keep_covered(columns, rule, length, rows, count)
        length += 1
    return length


@kernel
def _tally_four(
    ranks: np.ndarray,
    first: int,
    by_side: np.ndarray,
    negative_rows: int,
    count: int,
    weights: np.ndarray,
    is_weighted: bool,
    histograms: np.ndarray,
) -> None:
    """Fill the histograms of four attributes. Alone, each would wait for its last sum wherever values repeat."""
    for side in range(2):
        for position in range(count - negative_rows if side else negative_rows):
            row = by_side[side, position]
            weight = weights[row] if is_weighted else 1.0
            histograms[0, ranks[first, row], side] += weight
            if first + 1 < len(ranks):
                histograms[1, ranks[first + 1, row], side] += weight
            if first + 2 < len(ranks):
                histograms[2, ranks[first + 2, row], side] += weight
            if first + 3 < len(ranks):
                histograms[3, ranks[first + 3, row], side] += weight


@kernel
def _list_ranks(
    ranks: np.ndarray, size: int, rows: np.ndarray, histogram: np.ndarray, rank_bits: np.ndarray, ranks_met: np.ndarray
) -> int:
    """List the ranks of the rows' known values in rising order, and count them."""
    met, one = 0, np.uint64(1)
    if size < 2 * len(rows):
        for rank in range(size):
            ranks_met[np.uintp(met)] = rank
            met += histogram[rank, 0] + histogram[rank, 1] > 0
        return met
    # Few rows among many values: a bit set skips the gaps.
    for position in range(len(rows)):
        rank = ranks[rows[position]]
        rank_bits[np.uintp(rank >> 6)] |= one << np.uint64(rank & 63)
    rank_bits[size >> 6] &= ~(one << np.uint64(size & 63))
    for word in range((size >> 6) + 1):
        bits, rank_bits[word] = rank_bits[word], 0
        while bits:
            ranks_met[np.uintp(met)] = 64 * word + np.int64(trailing_zeros(bits))  # type: ignore[call-arg]
            met += 1
            bits &= bits - one
    return met


@kernel
def _write_condition(
    condition: np.ndarray, attribute: int, below: float, above: float, upper: int, halfway: bool
) -> None:
    """Cover one side of the gap between two values, or a label if they are the same."""
    condition[ATTRIBUTE], condition[LOW], condition[HIGH] = attribute, below, above
    if below < above:
        middle = below / 2 + above / 2
        if halfway and below <= middle < above:
            below, above = middle, np.nextafter(middle, np.inf)
        condition[LOW], condition[HIGH] = (above, np.inf) if upper else (-np.inf, below)
