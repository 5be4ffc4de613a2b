"""Supervised discretisation by minimum description length (Fayyad and Irani 1993).

An interval is cut where the class entropy of its two parts is least (the lowest such place, halfway between
neighbouring values), for as long as the gain pays for describing the cut. Missing values stay missing.
"""

import math
from itertools import pairwise

import numpy as np

from openmeta.data.table import Attribute, Table
from openmeta.learners._entropy import tabulated_xlogx, xlogx, xlogx_table
from openmeta.learners._kernel import allocating_kernel, kernel

_ROUNDING = 1e-12
_LOG2_3 = math.log2(3)


def cut_points(
    table: Table, y: np.ndarray, weights: np.ndarray | None = None, *, by_distinct_values: bool = False
) -> list[np.ndarray]:
    """Each attribute's rising cuts, learned from the class codes `y`. A nominal attribute has none.

    `by_distinct_values` describes a cut as one of the gaps between values, not between rows, which costs less.
    """
    y = np.asarray(y, dtype=np.int32)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=np.float64)
    if y.shape != (len(table),) or weights.shape != y.shape or y.min(initial=0) < 0:
        raise ValueError("every row needs a class code and a weight")
    classes, logs = int(y.max(initial=0)) + 1, xlogx_table(len(y))
    cuts = [np.empty(0)] * len(table.attributes)
    for attribute in np.flatnonzero(table.cardinalities == 0):
        column = table.columns[attribute]
        rows = table.order[attribute, : np.count_nonzero(~np.isnan(column))]
        values, starts_interval = column[rows], np.zeros(len(rows), dtype=bool)
        _mark_cuts(values, y[rows], weights[rows], classes, logs, by_distinct_values, starts_interval)
        below, above = values[:-1][starts_interval[1:]], values[starts_interval]
        middle = below / 2 + above / 2
        cuts[attribute] = np.where(middle < above, middle, below)  # Neighbouring floats have nothing between them.
    return cuts


def discretise(table: Table, cuts: list[np.ndarray]) -> Table:
    """`table` with each number replaced by its interval; a value equal to a cut lies below it."""
    values, attributes = table.values.copy(), list(table.attributes)
    for position in np.flatnonzero(table.cardinalities == 0):
        column = table.values[:, position]
        values[:, position] = np.where(np.isnan(column), np.nan, np.searchsorted(cuts[position], column))
        edges = [-math.inf, *cuts[position].tolist(), math.inf]
        labels = tuple(f"({low}, {high}]" for low, high in pairwise(edges))
        attributes[position] = Attribute(attributes[position].name, labels)
    return Table(values, tuple(attributes), table.target)


@allocating_kernel
def _mark_cuts(
    values: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    classes: int,
    logs: np.ndarray,
    by_distinct_values: bool,
    starts_interval: np.ndarray,
) -> None:
    whole, left, terms = np.empty(classes), np.empty(classes), np.empty(classes)
    start, stop = 0, len(values)
    while start < len(values):
        for label in range(classes):
            whole[label] = left[label] = 0.0
        total = 0.0
        for row in range(start, stop):
            whole[y[row]] += weights[row]
            total += weights[row]
        best, least, left_total, gaps = start, np.inf, 0.0, 0.0
        class_terms, present, rated = 0.0, 0, start
        for label in range(classes):
            terms[label] = tabulated_xlogx(whole[label], logs)
            class_terms += terms[label]
            present += whole[label] > 0
        for row in range(start + 1, stop if present > 1 else 0):
            left[y[row - 1]] += weights[row - 1]
            left_total += weights[row - 1]
            if values[row] == values[row - 1]:
                continue
            gaps += 1.0
            # Only the classes that moved since the last gap have new terms.
            for index in range(min(row - rated, classes)):
                label = y[rated + index] if row - rated < classes else index
                term = tabulated_xlogx(left[label], logs) + tabulated_xlogx(whole[label] - left[label], logs)
                class_terms += term - terms[label]
                terms[label] = term
            rated = row
            bits = tabulated_xlogx(left_total, logs) + tabulated_xlogx(total - left_total, logs) - class_terms
            if bits < least - _ROUNDING * total:
                best, least = row, bits
        if best > start:
            whole_bits, whole_cost, whole_classes = _label_costs(y, weights, start, stop, left)
            _, left_cost, _ = _label_costs(y, weights, start, best, left)
            _, right_cost, _ = _label_costs(y, weights, best, stop, left)
            labelling = whole_classes * _LOG2_3 + math.log2(1 - 2 * 3.0 ** float(-whole_classes))  # log2(3^k - 2)
            cost = (
                math.log2(gaps if by_distinct_values else max(total - 1, 1.0))
                + labelling
                - whole_cost
                + left_cost
                + right_cost
            )
            if whole_bits - least > max(cost, _ROUNDING * total):
                starts_interval[best] = True
                stop = best
                continue
        start = stop
        stop += 1
        while stop < len(values) and not starts_interval[stop]:
            stop += 1


@kernel
def _label_costs(
    y: np.ndarray, weights: np.ndarray, start: int, stop: int, counts: np.ndarray
) -> tuple[float, float, int]:
    """Of these rows: the bits in their labels, their entropy times their number of classes, and that number."""
    for label in range(len(counts)):
        counts[label] = 0.0
    for row in range(start, stop):
        counts[y[row]] += weights[row]
    total, bits, present = 0.0, 0.0, 0
    for count in counts:
        total += count
        bits -= xlogx(count)
        present += count > 0
    bits += xlogx(total)
    return bits, present * bits / total, present
