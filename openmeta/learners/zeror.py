"""The majority-class baseline."""

import numpy as np

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties


class ZeroR(Learner):
    """Predicts the heaviest class, whatever the attributes say.

    The probabilities are the training weights of the classes with one added to each, as in Weka, so that no
    declared class is impossible. A tie goes to the first declared class.
    """

    short_name = "zeror"
    weka_class = "rules.ZeroR"
    properties = Properties("baseline")
    _is_weak = True

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        smoothed = np.bincount(y, weights, len(self.classes_)) + 1
        self.probabilities_ = smoothed / smoothed.sum()

    def _predict_proba(self, table: Table) -> np.ndarray:
        return np.tile(self.probabilities_, (len(table), 1))

    def _model_text(self) -> str:
        return f"always {self._class_label(self.probabilities_.argmax())}"
