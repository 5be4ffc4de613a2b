"""The rounds of additive logistic regression, which both kinds of LogitBoost take."""

import numpy as np
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._ensemble import members_text
from openmeta.learners._regressors import Regressors

_LIGHTEST = 1e-100


class Step:
    """One round of LogitBoost, from the rows' `scores[class, row]` so far."""

    def __init__(
        self,
        regressors: Regressors,
        table: Table,
        y: np.ndarray,
        weights: np.ndarray,
        scores: np.ndarray,
        greatest_response: float,
        shrinkage: float = 1.0,
    ) -> None:
        classes = len(scores)
        self._classes, self._rate = classes, shrinkage * (classes - 1) / classes
        self.labels = (table.target.labels if table.target else None) or ()
        self.regressors = []
        for position, probability in enumerate(softmax(scores, axis=0)[: 1 if classes == 2 else classes]):
            member = y == position
            right = np.where(member, probability, 1 - probability)
            size = 1 / np.maximum(right, 1 / greatest_response)
            working_weights = weights * np.maximum((1 - right) / size, _LIGHTEST)
            working_weights *= weights.sum() / working_weights.sum()
            self.regressors.append(regressors.fit(table, np.where(member, size, -size), working_weights))

    def scores(self, table: Table) -> np.ndarray:
        """What this round adds, by class and row."""
        fitted = np.array([regressor.predict(table) for regressor in self.regressors])
        if self._classes == 2:
            fitted = np.concatenate([fitted, -fitted])
        return self._rate * (fitted - fitted.mean(axis=0))


def summed_scores(steps: list[Step], table: Table, classes: int) -> np.ndarray:
    return sum((step.scores(table) for step in steps), np.zeros((classes, len(table))))


def probabilities(steps: list[Step], table: Table, classes: int) -> np.ndarray:
    # Rounded, so that equal scores stay equal and the first class wins.
    return softmax(summed_scores(steps, table, classes).T.round(11), axis=1)


def steps_text(steps: list[Step]) -> str:
    return members_text(
        (f"Round {number}, class {label}", regressor)
        for number, step in enumerate(steps, 1)
        for label, regressor in zip(step.labels, step.regressors, strict=False)
    )
