"""Breiman's random forest."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from openmeta.data.kinds import TASK_KINDS
from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._ensemble import samples
from openmeta.learners._options import SEED, Integer, Option, whole
from openmeta.learners._sharing import first_members
from openmeta.learners._tree import Tree
from openmeta.learners.random_tree import FEATURES, MAX_DEPTH, random_grower


class RandomForest(Learner):
    """The mean class probabilities of random trees, each grown on a bootstrap sample (Breiman 2001).

    The trees are those of `RandomTree`: information gain, a branch per label, and missing values shared among the
    branches. Sample weights set each row's chance of being drawn. With the same seed, a larger forest starts with the
    trees of a smaller one. The fitted trees are in `trees_`. The random draws are not Weka's.

    For regression it is scikit-learn's `RandomForestRegressor`: labels become indicators, and a third of the inputs
    are tried per node unless `features` is given.

    Parameters
    ----------
    trees : how many to grow. Weka's default was 10 in the releases that the filtering study used.
    features : attributes to try per node; None is log2 of their number, rounded down, plus one.
    max_depth : the most tests on a path; None sets no limit.
    random_state : the seed; None draws a fresh one.
    """

    short_name = "random_forest"
    weka_class = "trees.RandomForest"
    properties = Properties("ensemble", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "trees": Integer(1, weka="I", sweep=whole(1, 256)),
        "features": FEATURES,
        "max_depth": MAX_DEPTH,
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        trees: int = 100,
        features: int | None = None,
        max_depth: int | None = None,
        random_state: int | None = 1,
    ) -> None:
        self.trees = trees
        self.features = features
        self.max_depth = max_depth
        self.random_state = random_state

    @property
    def kinds(self) -> tuple[str, ...]:
        return TASK_KINDS

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        if self.regresses_:
            from openmeta.learners.baselines import RegressionForest  # scikit-learn's forests are slow to import.

            self.model_ = RegressionForest(**self.get_params()).fit(table, y, weights)
            return
        classes, features, max_depth = len(self.classes_), self.features, self.max_depth
        generator = np.random.default_rng(self.random_state)

        def trees() -> Iterator[Tree]:
            grower = random_grower(table, classes, features, max_depth, min_leaf=1)
            for rows in samples(generator, weights, len(y)):
                yield Tree(table, grower.grow_on_drawn(rows, y, int(generator.integers(2**63))), strict=True)

        self.trees_: list[Tree] = []  # Frees an earlier fit's before more are grown.
        self.trees_ = first_members(self, "trees", trees(), table, y, weights)

    def _predict_proba(self, table: Table) -> np.ndarray:
        sums = np.zeros((len(table), len(self.classes_)))
        for tree in self.trees_:
            tree.add_probabilities(table, sums)
        return sums / sums.sum(axis=1, keepdims=True)

    def _predict_values(self, table: Table) -> np.ndarray:
        return self.model_.predict_output(table)

    def _model_text(self) -> str:
        if self.regresses_:
            return repr(self)
        leaves = np.mean([tree.leaves for tree in self.trees_])
        return f"Random forest. Trees: {len(self.trees_)}. Leaves per tree: {leaves:.1f}."
