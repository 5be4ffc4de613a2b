"""Logistic model trees."""

from collections import deque
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._c45_grow import C45Grower
from openmeta.learners._c45_prune import Pessimism
from openmeta.learners._c45_split import Search
from openmeta.learners._cost_complexity import Errors, pruned_tests
from openmeta.learners._leaf_models import Node, leaf_rows, pruned, tree_text
from openmeta.learners._linear_boosting import FOLDS, Booster, best_rounds, model_lines, scores
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import SEED, Integer, Option, Switch, whole

# From Landwehr et al. (2005), as is the default of `min_node`, which Weka's help text confirms.
_MOST_ROUNDS, _PATIENCE = 200, 25
_MIN_BRANCH = 2  # C4.5's
_LEAST_BOOSTED = 5  # A node with fewer rows keeps its parent's model.


class LMT(Learner):
    """A C4.5 tree with logistic models at its leaves (Landwehr, Hall and Frank 2005, Machine Learning 59).

    The root has the model of `simple_logistic`. Every other node boosts its parent's model further, on its own rows,
    for the number of rounds that was cross-validated at the root. The tree is then pruned by cost and complexity, as
    in CART, often down to the root. A missing value takes the training mean or the commonest label. The folds are
    not Weka's.

    Parameters
    ----------
    min_node : a node with less weight is not split.
    rounds : a fixed number of rounds at each node; None cross-validates it.
    squared_error : choose the rounds by the squared error of the probabilities, not the share of wrong classes.
    binary_splits : test a nominal attribute for one label against the rest.
    random_state : the seed of the folds; None draws a fresh one.
    """

    short_name = "lmt"
    weka_class = "trees.LMT"
    properties = Properties("tree", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "min_node": Integer(1, weka="M", sweep=whole(5, 200)),
        "rounds": Integer(1, weka="I", sweep=whole(1, 100), also=(None,)),
        "squared_error": Switch(weka="P", sweep=(False, True)),
        "binary_splits": Switch(weka="B", sweep=(False, True)),
        "random_state": replace(SEED, weka=None),  # Weka's has no seed.
    }

    def __init__(
        self,
        *,
        min_node: int = 15,
        rounds: int | None = None,
        squared_error: bool = False,
        binary_splits: bool = False,
        random_state: int | None = 1,
    ) -> None:
        self.min_node = min_node
        self.rounds = rounds
        self.squared_error = squared_error
        self.binary_splits = binary_splits
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.inputs_ = NumericInputs(table, weights, "standardise")
        folds = table.rule.folds(y, FOLDS, self.random_state)
        inputs, table = self.inputs_(table), self._filled(table)
        blank = np.zeros((len(self.classes_), self.inputs_.width + 1))
        if self.rounds is None:
            boosters = [Booster(inputs, y, weights, *fold, blank) for fold in folds]
            self.rounds_ = best_rounds(boosters, _MOST_ROUNDS, _PATIENCE, bool(self.squared_error))
            del boosters
        else:
            self.rounds_ = int(self.rounds)
        self.nodes_, errors = self._grow(table, inputs, y, weights, np.arange(len(y)), np.arange(0), blank)
        if len(self.nodes_) > 1:
            trials = [self._grow(table, inputs, y, weights, *fold, blank)[1] for fold in folds]
            self.nodes_ = pruned(self.nodes_, pruned_tests(errors, trials, weights.sum()))

    def _grow(
        self,
        table: Table,
        inputs: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        train: np.ndarray,
        test: np.ndarray,
        blank: np.ndarray,
    ) -> tuple[list[Node], Errors]:
        """Return the unpruned tree of the `train` rows, and its errors on them and on the `test` rows."""
        total = weights[train].sum()
        search = Search.of(table.take(train), y[train], total, _MIN_BRANCH, self.binary_splits, True)
        grower = C45Grower(search, Pessimism.at(0.25))  # The confidence matters only to partial trees.
        grower.grow(weights[train], partial=False)
        grown, nodes = grower.nodes, [Node(blank)]
        errors: list[tuple[int, float, float]] = []
        pending = deque([(0, -1, train, test)])
        while pending:
            source, parent, train, test = pending.popleft()
            position = len(errors)
            node, booster = nodes[position], Booster(inputs, y, weights, train, test, nodes[position].model)
            node.weight = weights[train].sum()
            if parent < 0 or len(train) >= _LEAST_BOOSTED:
                booster.run(self.rounds_)
                node.model = booster.model
            wrong, held_wrong = booster.errors()
            errors.append((parent, wrong / total, held_wrong))
            # Pruning would remove whatever grew below a model that makes no errors.
            if grown.branches[source] and node.weight >= self.min_node and wrong:
                node.attribute, node.threshold = int(grown.attribute[source]), float(grown.threshold[source])
                node.children = range(len(nodes), len(nodes) + grown.branches[source])
                taken, held_taken = node.branches(table, train), node.branches(table, test)
                for branch in range(len(node.children)):
                    nodes.append(Node(node.model))
                    child = grown.first_child[source] + branch
                    pending.append((child, position, train[taken == branch], test[held_taken == branch]))
        return nodes, Errors(*map(np.array, zip(*errors, strict=True)))

    def _filled(self, table: Table) -> Table:
        values = np.where(np.isnan(table.values), self.inputs_.fill, table.values)
        return Table(values, table.attributes, table.target)

    def _predict_proba(self, table: Table) -> np.ndarray:
        sums = np.empty((len(table), len(self.classes_)))
        for leaf, rows, _ in leaf_rows(self.nodes_, self._filled(table)):
            sums[rows] = np.vstack([scores(leaf.model, block) for _, block in self.inputs_.blocks(table.take(rows))])
        return softmax(sums, axis=1)

    def _model_text(self) -> str:
        def describe(model: np.ndarray) -> str:
            assert self.target_ is not None
            return "\n".join(model_lines(model, self.inputs_, self.attributes_, self.target_))

        return tree_text(self.nodes_, self.attributes_, describe)
