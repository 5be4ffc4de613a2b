"""CART, with missing values shared among the branches."""

from typing import ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._binary_tree import BinaryTree
from openmeta.learners._cost_complexity import Errors, pruned_tests
from openmeta.learners._options import SEED, Integer, Number, Option, Switch, whole


class SimpleCart(Learner):
    """A binary Gini tree, pruned by cost and complexity (Breiman, Friedman, Olshen and Stone 1984, *Classification and
    Regression Trees*).

    Numbers are cut halfway between neighbouring values, and labels are parted into two subsets. Cross-validation
    chooses the price of a leaf. There are no surrogate splits: a row that lacks the tested value is shared among the
    branches. scikit-learn's tree has neither subsets nor such sharing. The folds are not Weka's.

    Parameters
    ----------
    min_leaf : a node stays a leaf unless both branches of its best test have this much weight.
    prune : if false, the whole tree is kept and nothing is random.
    folds : of the cross-validation.
    one_standard_error : take the smallest tree within one standard error of the best.
    random_state : the seed of the folds; None draws a fresh one.
    """

    short_name = "simple_cart"
    weka_class = "trees.SimpleCart"
    properties = Properties("tree", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "min_leaf": Number(0, above=True, weka="M", sweep=whole(1, 64)),
        "prune": Switch(weka="U", weka_negates=True, sweep=(True, False)),
        "folds": Integer(2, weka="N", sweep=whole(2, 10)),
        "one_standard_error": Switch(weka="A", sweep=(False, True)),
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        min_leaf: float = 2,
        prune: bool = True,
        folds: int = 5,
        one_standard_error: bool = False,
        random_state: int | None = 1,
    ) -> None:
        self.min_leaf = min_leaf
        self.prune = prune
        self.folds = folds
        self.one_standard_error = one_standard_error
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        def grow(train: np.ndarray, test: np.ndarray) -> tuple[BinaryTree, Errors]:
            tree = BinaryTree(table, y, weights, train, len(self.classes_), self.min_leaf, gini=True)
            wrong = tree.class_weights.sum(axis=1) - tree.class_weights.max(axis=1)
            return tree, Errors(tree.parents, wrong / weights[train].sum(), tree.errors(table, y, weights, test))

        self.tree_, errors = grow(np.arange(len(y)), np.arange(0))
        if self.prune and self.tree_.tests:
            folds = table.rule.folds(y, int(self.folds), self.random_state)
            held_weight = sum(weights[test].sum() for _, test in folds)
            kept = pruned_tests(errors, [grow(*fold)[1] for fold in folds], held_weight, self.one_standard_error)
            self.tree_.keep(np.flatnonzero(kept))

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.tree_.probabilities(table)

    def _model_text(self) -> str:
        assert self.target_ is not None
        return self.tree_.text(self.attributes_, self.target_.labels or ())
