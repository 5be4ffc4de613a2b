"""The baseline: the majority class, or the mean."""

import numpy as np

from openmeta.data.kinds import TASK_KINDS
from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties


class ZeroR(Learner):
    """Predicts the heaviest class, or for regression the mean, whatever the attributes say.

    The probabilities are the training weights of the classes with one added to each, as in Weka, so that no
    declared class is impossible. A tie goes to the first declared class.
    """

    short_name = "zeror"
    weka_class = "rules.ZeroR"
    properties = Properties("baseline")
    _is_weak = True

    @property
    def kinds(self) -> tuple[str, ...]:
        return TASK_KINDS

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        if self.regresses_:
            self.mean_ = float(np.average(y, weights=weights))
            return
        smoothed = np.bincount(y, weights, len(self.classes_)) + 1
        self.probabilities_ = smoothed / smoothed.sum()

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.probabilities_[None].repeat(len(table), axis=0)

    def _predict_values(self, table: Table) -> np.ndarray:
        return np.full(len(table), self.mean_)

    def _model_text(self) -> str:
        return f"always {f'{self.mean_:g}' if self.regresses_ else self._class_label(self.probabilities_.argmax())}"
