"""Additive logistic regression."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._ensemble import members_text
from openmeta.learners._options import SEED, Estimator, Integer, Number, Option, linear, whole
from openmeta.learners._regressors import Regressors

_GREATEST_RESPONSE = 3
_LIGHTEST = 1e-100


class LogitBoost(Learner):
    """Boosting by Newton steps on the multinomial likelihood (Friedman, Hastie and Tibshirani 2000).

    Each round fits a regressor per class to the working response, which is kept between -3 and 3, and adds them to the
    classes' scores. Two classes share one regressor. The probabilities are the softmax of the scores.

    `Stump` and `REPTree` run in their regression forms, by squared error. A scikit-learn regressor gets a column per
    label and means for missing numbers. Weka takes no other base, but here any classifier will do: it learns the sign
    of the response, with each weight multiplied by the response's size, and the difference of its two probabilities
    is scaled to the response by least squares. A base that takes no weights gets rows drawn by weight.

    Parameters
    ----------
    estimator : the base, one of ours or of scikit-learn's; None is `Stump()`.
    rounds : how many steps to take.
    shrinkage : the part of each step that is taken.
    random_state : the seed for resampling, which also replaces the base's own; None draws a fresh one.
    """

    properties = Properties("ensemble")
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "rounds": Integer(1, weka="I", sweep=whole(1, 128)),
        "shrinkage": Number(0, 1, above=True, weka="H", sweep=linear(0.05, 1)),
        "random_state": SEED,
    }

    def __init__(
        self, estimator: Any = None, *, rounds: int = 10, shrinkage: float = 1.0, random_state: int | None = 1
    ) -> None:
        self.estimator = estimator
        self.rounds = rounds
        self.shrinkage = shrinkage
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        regressors = Regressors(self.estimator, np.random.default_rng(self.random_state))
        scores = np.zeros((len(self.classes_), len(y)))
        self.steps_: list[Step] = []
        for _ in range(self.rounds):
            step = Step(regressors, table, y, weights, scores, _GREATEST_RESPONSE, self.shrinkage)
            self.steps_.append(step)
            scores += step.scores(table)

    def _predict_proba(self, table: Table) -> np.ndarray:
        return probabilities(self.steps_, table, len(self.classes_))

    def __str__(self) -> str:
        return steps_text(self.steps_) if self.__sklearn_is_fitted__() else repr(self)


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
