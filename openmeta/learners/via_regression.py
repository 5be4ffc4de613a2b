"""Classification by one regression per class."""

from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Parts, Properties, UnweightedLearner
from openmeta.learners._ensemble import members_text
from openmeta.learners._model_tree import ModelTree
from openmeta.learners._numeric_inputs import NumericInputs
from openmeta.learners._options import SEED, Estimator, Option
from openmeta.learners._regressors import Regressor, Regressors


class ViaRegression(UnweightedLearner):
    """Regresses each class's membership on the attributes (Frank, Wang, Inglis, Holmes and Witten 1998, ML 32).

    The probabilities are the estimates, with negative ones as zero, scaled to sum to one. Two classes share one
    regression. By default it is an M5' model tree (Wang and Witten 1997): a pruned tree with smoothed linear models in
    its leaves. For that, a missing value takes the training mean or the commonest label, and labels become indicators.
    The tree splits by variance, where M5' splits by standard deviation, so it is not Weka's.

    Parameters
    ----------
    estimator : None for the model tree, or any base that `LogitBoost` takes, such as a scikit-learn regressor.
    random_state : the seed, which replaces the base's own; None draws a fresh one. The model tree needs none.
    """

    short_name = "via_regression"
    weka_class = "meta.ClassificationViaRegression"
    weka_parts: ClassVar[Parts] = {"M5P": {}}
    properties = Properties("meta")
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(may_regress=True, weka="W", also=(None,)),
        "random_state": SEED,
    }

    def __init__(self, estimator: Any = None, *, random_state: int | None = 1) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.present_ = np.unique(y)
        self.learned_ = self.present_[1:] if len(self.present_) <= 2 else self.present_
        # Membership is coded as -1 and 1, since a base that is a classifier learns the sign.
        responses = (np.where(y == each, 1.0, -1.0) for each in self.learned_)
        self.regressors_: list[Regressor]
        if self.estimator is None:
            inputs = NumericInputs(table, weights, "normalise")
            self.regressors_ = [_ModelTreeRegressor(inputs, table, response) for response in responses]
        else:
            regressors = Regressors(self.estimator, np.random.default_rng(self.random_state))
            self.regressors_ = [regressors.fit(table, response, weights) for response in responses]

    def _predict_proba(self, table: Table) -> np.ndarray:
        estimates = np.zeros((len(table), len(self.classes_)))
        for each, regressor in zip(self.learned_, self.regressors_, strict=True):
            estimates[:, each] = (regressor.predict(table) + 1) / 2
        if len(self.present_) <= 2:
            estimates[:, self.present_[0]] = 1 - estimates.sum(axis=1)
        scores = np.maximum(estimates, 0)
        unscored = np.flatnonzero(~scores.any(axis=1))
        scores[unscored, self.present_[estimates[unscored][:, self.present_].argmax(axis=1)]] = 1
        return scores / scores.sum(axis=1, keepdims=True)

    def _model_text(self) -> str:
        headings = map(self._conclusion, self.learned_)
        return members_text(zip(headings, self.regressors_, strict=True)) or self._conclusion(self.present_[0])


class _ModelTreeRegressor:
    """A model tree that reads tables. Where no attribute varies, it gets one constant input."""

    def __init__(self, inputs: NumericInputs, table: Table, response: np.ndarray) -> None:
        self._inputs = inputs
        self._tree = ModelTree(_not_empty(inputs(table)), response)

    def predict(self, table: Table) -> np.ndarray:
        return np.concatenate([self._tree.predict(_not_empty(block)) for _, block in self._inputs.blocks(table)])

    def __str__(self) -> str:
        return f"Model tree. Leaves: {self._tree.leaves}."


def _not_empty(inputs: np.ndarray) -> np.ndarray:
    return inputs if inputs.shape[1] else np.zeros((len(inputs), 1))
