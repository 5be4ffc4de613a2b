"""A decision tree with naive Bayes at its leaves."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import xlogy

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._bayes_errors import Validator
from openmeta.learners._leaf_models import Node, leaf_rows, tree_text
from openmeta.learners._options import SEED, Integer, Number, Option, linear, whole
from openmeta.learners.discretise import cut_points, discretise
from openmeta.learners.naive_bayes import NaiveBayes

_MIN_BRANCH = 2  # C4.5's, so that a test is not spent on one row.
_ROUNDING = 1e-10


class _Leaf(NamedTuple):
    cuts: list[np.ndarray]
    bayes: NaiveBayes
    summary: str


class NBTree(Learner):
    """A tree that splits only where naive Bayes does better on the parts than on the whole (Kohavi 1996, KDD).

    A node's errors are those of naive Bayes in five-fold cross-validation, after Fayyad and Irani's discretisation of
    the node's own rows. Each attribute offers one test: a branch per label, or the threshold of least entropy. The
    test whose branches err least is taken. A row that lacks the tested value is shared among the branches, and a
    branch that no row took answers as its parent would. The folds are not Weka's.

    Parameters
    ----------
    min_node : a node with less weight is not split.
    min_reduction : the share of a node's errors that a test must remove. Both defaults are Kohavi's.
    random_state : the seed of the folds; None draws a fresh one.
    """

    short_name = "nbtree"
    weka_class = "trees.NBTree"
    properties = Properties("tree", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "min_node": Integer(1, sweep=whole(10, 500)),
        "min_reduction": Number(0, 1, sweep=linear(0.025, 0.5)),
        "random_state": replace(SEED, weka=None),  # Weka's has no seed.
    }

    def __init__(self, *, min_node: int = 30, min_reduction: float = 0.05, random_state: int | None = 1) -> None:
        self.min_node = min_node
        self.min_reduction = min_reduction
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.nodes_ = [Node(None, weights.sum())]
        pending = deque([(self.nodes_[0], np.arange(len(y)), weights)])
        while pending:
            node, rows, weights = pending.popleft()
            part = table.take(rows)
            test = self._best_test(part, y[rows], weights) if node.weight >= self.min_node else None
            branches = [] if test is None else list(_branch_weights(test, part, weights))
            if not branches or not all(each.any() for each in branches):
                node.model = self._leaf(part, y[rows], weights)
            if test is not None:
                node.attribute, node.threshold = test.attribute, test.threshold
                node.children = range(len(self.nodes_), len(self.nodes_) + len(branches))
            for shared in branches:
                self.nodes_.append(Node(node.model, shared.sum()))
                if shared.any():
                    pending.append((self.nodes_[-1], rows[shared > 0], shared[shared > 0]))

    def _best_test(self, table: Table, y: np.ndarray, weights: np.ndarray) -> Node | None:
        validator = Validator(table, y, len(self.classes_), self.random_state)
        best, margin = None, _ROUNDING * weights.sum()
        to_beat = validator.errors(weights) * (1 - self.min_reduction) - margin
        for attribute in range(len(table.attributes)):
            if to_beat <= 0:
                break
            if (test := _candidate(table, y, weights, attribute)) is None:
                continue
            errors = 0.0
            for shared in _branch_weights(test, table, weights):
                errors += validator.errors(shared)
                if errors >= to_beat:
                    break
            else:
                best, to_beat = test, errors - margin
        return best

    def _leaf(self, table: Table, y: np.ndarray, weights: np.ndarray) -> _Leaf:
        cuts = cut_points(table, y, weights, by_distinct_values=True)
        totals = np.bincount(y, weights)
        summary = ", ".join(f"{self._class_label(each)} {round(totals[each], 2):.15g}" for each in totals.nonzero()[0])
        return _Leaf(cuts, NaiveBayes().fit(discretise(table, cuts), y, weights), f"naive Bayes on {summary}")

    def _predict_proba(self, table: Table) -> np.ndarray:
        sums = np.zeros((len(table), len(self.classes_)))
        for leaf, rows, parts in leaf_rows(self.nodes_, table):
            sums[rows] += parts[:, None] * leaf.model.bayes.predict_proba(discretise(table.take(rows), leaf.model.cuts))
        return sums

    def _model_text(self) -> str:
        return tree_text(self.nodes_, self.attributes_, lambda leaf: leaf.summary)


def _candidate(table: Table, y: np.ndarray, weights: np.ndarray, attribute: int) -> Node | None:
    """Return the attribute's test, if two of its branches have enough weight."""
    column = table.columns[attribute]
    rows = table.order[attribute][~np.isnan(column[table.order[attribute]])]
    values, weights = column[rows], weights[rows]
    if table.cardinalities[attribute]:
        heavy = np.count_nonzero(np.bincount(values.astype(np.intp), weights) >= _MIN_BRANCH)
        return Node(None, attribute=attribute, children=range(table.cardinalities[attribute])) if heavy > 1 else None
    passed = weights.cumsum()[:-1]
    places = np.flatnonzero((values[:-1] < values[1:]) & (np.minimum(passed, weights.sum() - passed) >= _MIN_BRANCH))
    if not len(places):
        return None
    running = ((y[rows] == np.unique(y)[:, None]) * weights).cumsum(axis=1)
    sides = np.stack([running[:, places], running[:, -1:] - running[:, places]])
    totals = sides.sum(axis=1)
    entropies = (xlogy(totals, totals) - xlogy(sides, sides).sum(axis=1)).sum(axis=0)
    best = places[np.argmax(entropies <= entropies.min() + _ROUNDING * passed[-1])]
    middle = values[best] / 2 + values[best + 1] / 2
    threshold = middle if middle < values[best + 1] else values[best]  # Neighbouring floats have nothing between them.
    return Node(None, attribute=attribute, threshold=float(threshold), children=range(2))


def _branch_weights(test: Node, table: Table, weights: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the weight with which each row goes down each branch."""
    taken = test.branches(table, np.arange(len(table)))
    missing = np.isnan(taken)
    known = np.bincount(taken[~missing].astype(np.intp), weights[~missing], len(test.children))
    for branch, share in enumerate(known / known.sum()):
        yield weights * np.where(missing, share, taken == branch)
