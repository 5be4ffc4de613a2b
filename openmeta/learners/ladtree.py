"""Alternating decision trees for any number of classes."""

from typing import ClassVar

import numpy as np
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._alternating_tree import Grower
from openmeta.learners._base import Learner, Properties
from openmeta.learners._options import Integer, Option, whole

_GREATEST_RESPONSE = 4.0  # Friedman, Hastie and Tibshirani (2000) advise 2 to 4; 4 gives the values that Weka prints.


class LADTree(Learner):
    """An alternating decision tree grown by LogitBoost (Holmes, Pfahringer, Kirkby, Frank and Hall 2002, ECML).

    Each node has a value per class, and the values add up along every path that a row takes. Each round hangs one
    two-way test below any node: the one that most lowers the squared error of all the classes' working responses there.
    A row that lacks the tested value takes neither branch.

    The paper does not say how missing values enter a test's rating. This rule gives the tests that Weka prints: the
    error before is that of the known rows around the mean of all, and the error after a numeric test also has the
    missing rows, on its upper side. So numbers with gaps are seldom chosen.

    Parameters
    ----------
    rounds : of boosting, and so the most tests in the tree.
    """

    short_name = "ladtree"
    weka_class = "trees.LADTree"
    properties = Properties("tree")
    revision = 3
    options: ClassVar[dict[str, Option]] = {"rounds": Integer(1, weka="B", sweep=whole(1, 50))}

    def __init__(self, *, rounds: int = 10) -> None:
        self.rounds = rounds

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        members = y[:, None] == np.arange(len(self.classes_))
        grower, scores = Grower(table, np.zeros(len(self.classes_)), least_squares=True), np.zeros(members.shape)
        for _ in range(self.rounds):
            residuals = members - softmax(scores, axis=1)
            sizes = np.abs(residuals)
            # A weight is the residual over the response, as in `logitboost`.
            statistics = np.stack([sizes * np.maximum(1 - sizes, 1 / _GREATEST_RESPONSE), residuals], axis=2)
            added = grower.add_test(statistics.reshape(len(y), -1) * weights[:, None], _values)
            if added is None:
                break
            scores += added
        self.tree_ = grower.tree

    def _predict_proba(self, table: Table) -> np.ndarray:
        return softmax(self.tree_.scores(table), axis=1)

    def _model_text(self) -> str:
        assert self.target_ is not None
        return f"Values for {', '.join(self.target_.labels or ())}\n{self.tree_.text(self.attributes_)}"


def _values(sums: np.ndarray) -> np.ndarray:
    """Return LogitBoost's step from each class's weight and weighted response in a node."""
    weights, pulls = sums[::2], sums[1::2]
    means = np.divide(pulls, weights, out=np.zeros_like(pulls), where=weights > 0)
    return np.asarray((means - means.mean()) * (len(means) - 1) / len(means))
