"""The decision stump: a tree of one test."""

from typing import NamedTuple

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._entropy import xlogx
from openmeta.learners._kernel import kernel
from openmeta.learners._tree import NodeArrays, Tree

# A later test must win by this part of the total weight, so that rounding settles no tie.
TIE = 1e-11


class Stump(Learner):
    """One test with three branches, chosen to leave the least class entropy (Iba and Langley 1992).

    A numeric attribute is cut halfway between two neighbouring values; a nominal one sets one label against the rest.
    Rows that lack the value form the third branch. Each branch answers with its weighted class shares. Ties go to
    the first attribute, and within it to the lowest cut or the first label.

    A branch that no training row took answers with the shares of all rows, where Weka uses those of the third
    branch. If no cut of the chosen attribute helps, all its known values take one branch, where Weka cuts at zero.
    """

    short_name = "stump"
    weka_class = "trees.DecisionStump"
    properties = Properties("tree")
    _is_weak = True

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        classes = len(self.classes_)
        nodes = NodeArrays.empty(4, classes)
        nodes.class_weights[0] = np.bincount(y, weights, classes)
        if table.attributes:
            test = _least_entropy_test(table, y, weights, classes)
            nodes.attribute[0], nodes.threshold[0], nodes.first_child[0], nodes.branches[0] = *test, 1, 3
            nodes.share[3] = 1
            cells = np.bincount(test.branches(table) * classes + y, weights, 3 * classes)
            nodes.class_weights[1:] = cells.reshape(3, classes)
        self.tree_ = Tree(table, nodes)

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.tree_.probabilities(table)

    def _model_text(self) -> str:
        return str(self.tree_)


class StumpTest(NamedTuple):
    """`attribute <= threshold`, or for a nominal attribute `attribute = threshold`."""

    attribute: int
    threshold: float

    def branches(self, table: Table) -> np.ndarray:
        """Per row: 0 if it passes, 1 if it fails, 2 if it lacks the value."""
        values = table.values[:, self.attribute]
        fails = values != self.threshold if table.cardinalities[self.attribute] else values > self.threshold
        return np.where(np.isnan(values), 2, fails)


def _least_entropy_test(table: Table, y: np.ndarray, weights: np.ndarray, classes: int) -> StumpTest:
    by_label = np.empty((table.cardinalities.max(), classes))
    sums = np.empty((5, classes))
    return StumpTest(
        *_find_least_entropy_test(table.columns, table.order, table.cardinalities, y, weights, by_label, sums)
    )


@kernel
def midpoint(low: float, high: float) -> float:
    """Halfway, but always below `high`, also for neighbouring floats and for huge ones."""
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low


@kernel
def _find_least_entropy_test(
    columns: np.ndarray,
    order: np.ndarray,
    cardinalities: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    by_label: np.ndarray,
    sums: np.ndarray,
) -> tuple[int, float]:
    known, missing, low, low_at_terms, terms = sums[0], sums[1], sums[2], sums[3], sums[4]
    classes = len(known)
    least, best_attribute, best_threshold = np.inf, 0, 0.0
    for attribute in range(len(columns)):
        column, rows, labels = columns[attribute], order[attribute], cardinalities[attribute]
        for position in range(classes):
            known[position] = missing[position] = low[position] = 0.0
            low_at_terms[position] = -1.0
            for label in range(labels):
                by_label[label, position] = 0.0
        known_rows = 0
        for row in range(len(y)):
            if np.isnan(column[row]):
                missing[y[row]] += weights[row]
                continue
            known[y[row]] += weights[row]
            known_rows += 1
            if labels:
                by_label[int(column[row]), y[row]] += weights[row]
        known_total = missing_total = missing_entropy = 0.0
        for position in range(classes):
            known_total += known[position]
            missing_total += missing[position]
            missing_entropy -= xlogx(missing[position])
        missing_entropy += xlogx(missing_total)
        tie = TIE * (known_total + missing_total)

        # Candidates are labels, or cuts after so many rows; the cut after none only sets the missing values apart.
        for candidate in range(labels if labels else max(known_rows, 1)):
            if labels:
                threshold = float(candidate)
                for position in range(classes):
                    low[position] = by_label[candidate, position]
            elif candidate == 0:
                threshold = -np.inf
            else:
                below, above = rows[candidate - 1], rows[candidate]
                low[y[below]] += weights[below]
                if column[below] == column[above]:
                    continue
                # The best cut never lies within a run of one class (Fayyad and Irani 1992).
                if (
                    y[below] == y[above]
                    and 1 < candidate < known_rows - 1
                    and column[rows[candidate - 2]] < column[below]
                    and column[above] < column[rows[candidate + 1]]
                ):
                    continue
                threshold = midpoint(column[below], column[above])
            entropy, low_total = missing_entropy, 0.0
            for position in range(classes):
                if low[position] != low_at_terms[position]:
                    low_at_terms[position] = low[position]
                    terms[position] = xlogx(low[position]) + xlogx(known[position] - low[position])
                entropy -= terms[position]
                low_total += low[position]
            entropy += xlogx(low_total) + xlogx(known_total - low_total)
            if entropy < least - tie:
                least, best_attribute, best_threshold = entropy, attribute, threshold
    return best_attribute, best_threshold
