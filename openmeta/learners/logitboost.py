"""Additive logistic regression."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._ensemble import base_of
from openmeta.learners._logit_steps import Step, probabilities, steps_text
from openmeta.learners._options import SEED, Estimator, Integer, Number, Option, linear, whole
from openmeta.learners._regressors import Regressors
from openmeta.learners._sharing import first_members
from openmeta.learners.stump import Stump

_GREATEST_RESPONSE = 3  # Friedman et al. advise 2 to 4; 3 gives Weka's predictions.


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

    short_name = "logitboost"
    weka_class = "meta.LogitBoost"
    default_base = Stump
    properties = Properties("ensemble")
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(may_regress=True, weka="W", also=(None,)),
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
        regressors = Regressors(base_of(self), np.random.default_rng(self.random_state))
        scores, shrinkage = np.zeros((len(self.classes_), len(y))), self.shrinkage

        def steps() -> Iterator[Step]:
            while True:
                yield (step := Step(regressors, table, y, weights, scores, _GREATEST_RESPONSE, shrinkage))
                scores[:] += step.scores(table)

        self.steps_ = first_members(self, "rounds", steps(), table, y, weights)

    def _predict_proba(self, table: Table) -> np.ndarray:
        return probabilities(self.steps_, table, len(self.classes_))

    def _model_text(self) -> str:
        return steps_text(self.steps_)
