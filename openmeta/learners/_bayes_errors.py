"""The cross-validated errors of naive Bayes on discretised attributes, by which NBTree rates its splits."""

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._entropy import xlogx_table
from openmeta.learners._kernel import kernel
from openmeta.learners.discretise import _mark_cuts

FOLDS = 5  # Kohavi (1996)
_ATTRIBUTES_PER_RESCALING = 8


class Validator:
    """Cross-validates on parts of one node's rows. All parts share the node's folds, so their errors compare well."""

    def __init__(self, table: Table, y: np.ndarray, classes: int, seed: int | None) -> None:
        self._table, self._y, self._classes = table, y, classes
        folds = table.rule.folds(y, FOLDS, seed)
        # A row's block is the fold that tests it, or one more if none does. A fold trains on whole blocks.
        self._blocks = np.full(len(y), len(folds))
        self._trains_on = np.zeros((len(folds), len(folds) + 1))
        for number, (_, test) in enumerate(folds):
            self._blocks[test] = number
        for number, (train, _) in enumerate(folds):
            self._trains_on[number, self._blocks[train]] = 1
        self._sorted = (
            np.empty(len(y), np.uint32),
            np.empty(len(y)),
            np.empty(len(y), np.int32),
            np.empty(len(y)),
            np.empty(len(y), bool),
        )

    def errors(self, weights: np.ndarray) -> float:
        """Return the misclassified weight. Rows of weight 0 are left out; too few for the folds all count as wrong."""
        table, rows = self._table, np.flatnonzero(weights)
        tested = self._blocks[rows] < len(self._trains_on)
        if len(rows) < FOLDS:
            return float(weights[rows] @ tested)
        codes = np.empty(table.columns.shape, np.int32)
        sizes = np.append(table.cardinalities, np.int32(1))
        logs = xlogx_table(len(table))
        _encode(table.columns, table.order, self._y, weights, rows, self._classes, logs, *self._sorted, codes, sizes)
        counts, factors = np.empty((2, len(self._trains_on) + 1, sizes.max(), self._classes))
        likelihoods = np.ones((len(rows), self._classes))
        _multiply(codes, sizes, self._y, weights, rows, self._blocks, self._trains_on, counts, factors, likelihoods)
        return float(weights[rows] @ (tested & (likelihoods.argmax(axis=1) != self._y[rows])))


@kernel
def _encode(
    columns: np.ndarray,
    order: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    classes: int,
    logs: np.ndarray,
    sorted_rows: np.ndarray,
    sorted_values: np.ndarray,
    sorted_y: np.ndarray,
    sorted_weights: np.ndarray,
    starts_interval: np.ndarray,
    codes: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Write each row's label or interval to `codes`, -1 if it is missing, and the numbers of intervals to `sizes`."""
    for attribute in range(len(columns)):
        column = columns[attribute]
        if sizes[attribute]:
            for row in rows:
                codes[attribute, row] = -1 if np.isnan(column[row]) else int(column[row])
            continue
        count = known = 0
        for row in order[attribute]:
            sorted_rows[np.uint32(count)] = row
            count += weights[np.uint32(row)] > 0
        for place in range(count):
            row = sorted_rows[place]
            sorted_values[place], sorted_y[place], sorted_weights[place] = column[row], y[row], weights[row]
            starts_interval[place] = False
            known += not np.isnan(column[row])
        by_values = known >= 0  # A plain True would be compiled for again.
        _mark_cuts(sorted_values[:known], sorted_y, sorted_weights, classes, logs, by_values, starts_interval)
        interval = 0
        for place in range(count):
            interval += starts_interval[place]
            codes[attribute, sorted_rows[place]] = interval if place < known else -1
        sizes[attribute] = interval + 1


@kernel
def _multiply(
    codes: np.ndarray,
    sizes: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    blocks: np.ndarray,
    trains_on: np.ndarray,
    counts: np.ndarray,
    factors: np.ndarray,
    likelihoods: np.ndarray,
) -> None:
    """Give each row the likelihoods that its fold's model would. The last of `sizes` stands for the prior."""
    folds, classes = len(trains_on), likelihoods.shape[1]
    multiplied = 0
    for attribute in range(len(sizes)):
        labels, is_prior = sizes[attribute], attribute == len(sizes) - 1
        if labels == 1 and not is_prior:
            continue
        for block in range(folds + 1):
            for label in range(labels):
                for position in range(classes):
                    counts[block, label, position] = 0.0
        for row in rows:
            label = 0 if is_prior else codes[attribute, row]
            if label >= 0:
                counts[blocks[row], label, y[row]] += weights[row]
        for fold in range(folds):
            for position in range(classes):
                total = 0.0
                for label in range(labels):
                    count = 1.0
                    for block in range(folds + 1):
                        count += trains_on[fold, block] * counts[block, label, position]
                    factors[fold, label, position] = count
                    total += count
                for label in range(0 if is_prior else labels):
                    factors[fold, label, position] /= total
        multiplied += 1
        for place in range(len(rows)):
            fold, label = blocks[rows[place]], 0 if is_prior else codes[attribute, rows[place]]
            if label >= 0 and fold < folds:
                for position in range(classes):
                    likelihoods[place, position] *= factors[fold, label, position]
            if multiplied % _ATTRIBUTES_PER_RESCALING == 0:
                total = 0.0
                for position in range(classes):
                    total += likelihoods[place, position]
                for position in range(classes):
                    likelihoods[place, position] /= total
