"""Best-first decision trees."""

import heapq
from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._binary_tree import BinaryTree
from openmeta.learners._cost_complexity import errors_while_growing, first_good_enough
from openmeta.learners._options import SEED, Choice, Integer, Number, Option, Switch, whole

_PRUNINGS = ("POSTPRUNED", "PREPRUNED", "UNPRUNED")  # Weka's words, so that its setups carry over.
_ROUNDING = 1e-10


class BFTree(Learner):
    """A binary tree that always splits the leaf whose test removes most impurity (Shi 2007, MSc thesis, Waikato).

    Cross-validation chooses how many splits to make. The tests are those of `simple_cart`, and a row that lacks the
    tested value is shared among the branches. The folds are not Weka's.

    Parameters
    ----------
    min_leaf : a node stays a leaf unless both branches of its best test have this much weight.
    pruning : `POSTPRUNED` takes the number of splits with the least error, `PREPRUNED` stops before the error first
        rises, and `UNPRUNED` makes them all.
    folds : of the cross-validation.
    gini : if false, impurity is entropy.
    squared_error : cross-validate the squared error of the probabilities, not the share of wrong classes.
    one_standard_error : take the smallest tree within one standard error of the best.
    random_state : the seed of the folds; None draws a fresh one.
    """

    short_name = "bftree"
    weka_class = "trees.BFTree"
    properties = Properties("tree", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "min_leaf": Number(0, above=True, weka="M", sweep=whole(1, 64)),
        "pruning": Choice(_PRUNINGS, weka="P", sweep=_PRUNINGS),
        "folds": Integer(2, weka="N", sweep=whole(2, 10)),
        "gini": Switch(weka="G", weka_negates=True, sweep=(True, False)),
        "squared_error": Switch(weka="R", sweep=(False, True)),
        "one_standard_error": Switch(weka="A", sweep=(False, True)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        min_leaf: float = 2,
        pruning: str = "POSTPRUNED",
        folds: int = 5,
        gini: bool = True,
        squared_error: bool = False,
        one_standard_error: bool = False,
        random_state: int | None = 1,
    ) -> None:
        self.min_leaf = min_leaf
        self.pruning = pruning
        self.folds = folds
        self.gini = gini
        self.squared_error = squared_error
        self.one_standard_error = one_standard_error
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        def grow(rows: np.ndarray) -> BinaryTree:
            return BinaryTree(table, y, weights, rows, len(self.classes_), self.min_leaf, bool(self.gini))

        self.tree_ = grow(np.arange(len(y)))
        if self.pruning == "UNPRUNED" or not self.tree_.tests:
            return
        order = best_first(self.tree_)
        errors, held_weight = np.zeros(len(order) + 1), 0.0
        for train, test in table.rule.folds(y, int(self.folds), self.random_state):
            tree = grow(train)
            by_node = tree.errors(table, y, weights, test, self.squared_error)
            errors += errors_while_growing(tree.parents, by_node, best_first(tree)).take(
                range(len(errors)), mode="clip"
            )
            held_weight += weights[test].sum()
        if self.pruning == "PREPRUNED":
            errors = errors[: np.argmax(np.append(np.diff(errors) > _ROUNDING * held_weight, True)) + 1]
        self.tree_.keep(order[: first_good_enough(errors, held_weight, self.one_standard_error)])

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.tree_.probabilities(table)

    def _model_text(self) -> str:
        assert self.target_ is not None
        return self.tree_.text(self.attributes_, self.target_.labels or ())


def best_first(tree: BinaryTree) -> np.ndarray:
    """Return the nodes that have tests, in the order in which best-first growth splits them."""
    order, leaves = [], [(0.0, 0)] if tree.tests else []
    while leaves:
        order.append(heapq.heappop(leaves)[1])
        first = tree.tests[order[-1]].first_child
        for child in (first, first + 1):
            if child in tree.tests:
                heapq.heappush(leaves, (-tree.tests[child].gain, child))
    return np.array(order, dtype=np.intp)
