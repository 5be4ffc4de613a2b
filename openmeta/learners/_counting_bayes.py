"""What the two naive Bayes learners for counts share."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax

from openmeta.data.table import Table
from openmeta.learners._base import Learner, Properties
from openmeta.learners._options import Number, geometric

_LARGEST = 1e100


def smoothing_option(weka: str | None = None) -> Number:
    """Return the option for what is added to every count."""
    return Number(1e-10, _LARGEST, weka=weka, sweep=geometric(0.001, 100))


class CountingBayes(Learner):
    """Fits scikit-learn's `_estimator` to a table read as counts of words."""

    properties = Properties("bayes")
    _is_weak: ClassVar[bool] = True

    def _estimator(self, class_weights: np.ndarray) -> Any:
        """Return the unfitted estimator, given the weights of the classes that occur."""
        raise NotImplementedError

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.origins_ = np.fmin.reduce(np.clip(table.values, -_LARGEST, 0), initial=0)
        self.present_, y = np.unique(y, return_inverse=True)
        self.model_ = self._estimator(np.bincount(y, weights)).fit(self._counts(table), y, weights)

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = np.zeros((len(table), len(self.classes_)))
        probabilities[:, self.present_] = softmax(self.model_.predict_joint_log_proba(self._counts(table)), axis=1)
        return probabilities

    def _counts(self, table: Table) -> sparse.csr_array:
        """Return a column per number and per label, and an empty one if there is none."""
        nominal, known = table.cardinalities > 0, ~np.isnan(table.values)
        sizes = np.maximum(table.cardinalities, 1)
        counts = np.where(nominal, 1, np.clip(table.values - self.origins_, 0, _LARGEST))
        words = np.where(nominal, table.values, 0) + (sizes.cumsum() - sizes)
        ends = np.concatenate([[0], known.sum(axis=1).cumsum()])
        return sparse.csr_array((counts[known], words[known].astype(np.intp), ends), (len(table), max(sizes.sum(), 1)))
