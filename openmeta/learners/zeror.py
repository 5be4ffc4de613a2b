"""The majority-class baseline."""

import numpy as np
from sklearn.utils import Tags

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties


class ZeroR(Learner):
    """Predicts the heaviest class, whatever the attributes say.

    The probabilities are the training weights of the classes with one added to each, as in Weka, so that no
    declared class is impossible. A tie goes to the first declared class.
    """

    properties = Properties("baseline")

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        smoothed = np.bincount(y, weights, len(self.classes_)) + 1
        self.probabilities_ = smoothed / smoothed.sum()

    def _predict_proba(self, table: Table) -> np.ndarray:
        return np.tile(self.probabilities_, (len(table), 1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def __str__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return repr(self)
        assert self.target_ is not None and self.target_.labels is not None
        return f"always {self.target_.labels[self.probabilities_.argmax()]}"
