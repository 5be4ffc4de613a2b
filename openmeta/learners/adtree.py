"""Alternating decision trees."""

from typing import ClassVar

import numpy as np
from scipy.special import log_expit, softmax

from openmeta.data.table import Table
from openmeta.learners._alternating_tree import SMOOTHING, AlternatingTree, Grower
from openmeta.learners._base import Learner, Properties
from openmeta.learners._options import Integer, Option, whole


class ADTree(Learner):
    """A tree of boosted tests whose values add up along every path that a row takes (Freund and Mason 1999, ICML).

    Each round of AdaBoost hangs one two-way test below any node: a threshold, or one label against the rest. A row that
    lacks the tested value takes neither branch. A positive sum speaks for the second class, and its logistic function
    is that class's probability, as in Weka.

    Weka's refuses more than two classes. Here each class then gets a tree against the rest, and their probabilities
    are scaled to sum to one; `ladtree` has one tree for all.

    Parameters
    ----------
    rounds : of boosting, and so the most tests in a tree.
    """

    short_name = "adtree"
    weka_class = "trees.ADTree"
    properties = Properties("tree")
    options: ClassVar[dict[str, Option]] = {"rounds": Integer(1, weka="B", sweep=whole(1, 50))}

    def __init__(self, *, rounds: int = 10) -> None:
        self.rounds = rounds

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        positives = [1] if len(self.classes_) == 2 else np.unique(y).tolist()
        self.trees_ = {positive: self._grow(table, y == positive, weights) for positive in positives}

    def _grow(self, table: Table, positive: np.ndarray, weights: np.ndarray) -> AlternatingTree:
        statistics = np.column_stack([weights * positive, weights * ~positive])
        grower = Grower(table, _value(statistics.sum(axis=0)), least_squares=False)
        added: np.ndarray | None = grower.tree.values[0]
        for _ in range(self.rounds):
            if added is None:
                break
            statistics *= np.exp(added * [-1, 1])
            added = grower.add_test(statistics, _value)
        return grower.tree

    def _predict_proba(self, table: Table) -> np.ndarray:
        logs = np.full((len(table), len(self.classes_)), -np.inf)
        for positive, tree in self.trees_.items():
            scores = tree.scores(table)[:, 0]
            logs[:, positive] = log_expit(scores)
            if len(self.classes_) == 2:
                logs[:, 0] = log_expit(-scores)
        return softmax(logs, axis=1)

    def _model_text(self) -> str:
        return "\n\n".join(
            f"Positive values speak for {self._conclusion(positive)}\n{tree.text(self.attributes_)}"
            for positive, tree in self.trees_.items()
        )


def _value(weights: np.ndarray) -> np.ndarray:
    """Return half the log of the ratio of a node's positive and negative weight."""
    return np.log((weights[:1] + SMOOTHING) / (weights[1:] + SMOOTHING)) / 2
