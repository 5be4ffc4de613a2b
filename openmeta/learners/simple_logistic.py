"""Logistic regression that selects its attributes by boosting."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._linear_boosting import FOLDS, Booster, best_rounds, model_lines, scores
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import SEED, Integer, Option, Switch, whole


class SimpleLogistic(Learner):
    """A linear logistic model, fitted by LogitBoost (Landwehr, Hall and Frank 2005, Machine Learning 59).

    Each round adds, for each class, a regression on the one input that fits best. Five-fold cross-validation says when
    to stop, so attributes that do not help stay out. Nominal attributes become indicators, and a missing value takes
    the training mean or the commonest label. The folds are not Weka's.

    Parameters
    ----------
    rounds : a fixed number of rounds; None cross-validates it.
    max_rounds : the most rounds that cross-validation tries.
    patience : cross-validation stops so many rounds after the least error so far; 0 tries them all.
    squared_error : cross-validate the squared error of the probabilities, not the share of wrong classes.
    random_state : the seed of the folds; None draws a fresh one.
    """

    short_name = "simple_logistic"
    weka_class = "functions.SimpleLogistic"
    properties = Properties("function", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "rounds": Integer(1, weka="I", sweep=whole(1, 200), also=(None,)),
        "max_rounds": Integer(1, weka="M"),
        "patience": Integer(0, weka="H", sweep=(5, 10, 25, 50, 100)),
        "squared_error": Switch(weka="P", sweep=(False, True)),
        "random_state": replace(SEED, weka=None),  # Weka's has no seed.
    }

    def __init__(
        self,
        *,
        rounds: int | None = None,
        max_rounds: int = 500,
        patience: int = 50,
        squared_error: bool = False,
        random_state: int | None = 1,
    ) -> None:
        self.rounds = rounds
        self.max_rounds = max_rounds
        self.patience = patience
        self.squared_error = squared_error
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.inputs_ = NumericInputs(table, weights, "standardise")
        inputs, blank = self.inputs_(table), np.zeros((len(self.classes_), self.inputs_.width + 1))
        if self.rounds is None:
            folds = [
                Booster(inputs, y, weights, *fold, blank) for fold in table.rule.folds(y, FOLDS, self.random_state)
            ]
            self.rounds_ = best_rounds(folds, int(self.max_rounds), int(self.patience), bool(self.squared_error))
        else:
            self.rounds_ = int(self.rounds)
        booster = Booster(inputs, y, weights, np.arange(len(y)), np.arange(0), blank)
        booster.run(self.rounds_)
        self.model_ = booster.model

    def _predict_proba(self, table: Table) -> np.ndarray:
        return softmax(np.vstack([scores(self.model_, block) for _, block in self.inputs_.blocks(table)]), axis=1)

    def _model_text(self) -> str:
        assert self.target_ is not None
        return "\n".join(model_lines(self.model_, self.inputs_, self.attributes_, self.target_))
