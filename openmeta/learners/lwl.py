"""Locally weighted learning: a model of its own for every row that is classified."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.errors import InputError
from openmeta.learners._base import Learner, Properties
from openmeta.learners._distance import Distances, smallest
from openmeta.learners._ensemble import base_of
from openmeta.learners._kernel import writable
from openmeta.learners._local_stumps import LocalStumps
from openmeta.learners._options import Choice, Estimator, Integer, Option, whole
from openmeta.learners.prepared import as_learner, takes_weights
from openmeta.learners.stump import Stump

# Just over 1, so that the farthest neighbour keeps some weight. Weka's probabilities on two rows show the value.
_RIM = 1.0001
_KERNELS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda distance: _RIM - distance,
    "epanechnikov": lambda distance: _RIM - distance * distance,
    "tricube": lambda distance: (_RIM - distance**3) ** 3,
    "inverse": lambda distance: 1 / (1 + distance),
    "gaussian": lambda distance: np.exp(-distance * distance),
}


class LWL(Learner):
    """Locally weighted learning (Atkeson, Moore and Schaal 1997; Frank, Hall and Pfahringer 2003).

    For each row to be classified, `estimator` (a decision stump if None) is fitted to its `k` nearest training rows
    (all if None), with those that tie for the last place. Distances are those of `KNN`, divided by that of the farthest
    neighbour; `kernel` turns them into weights, which multiply the sample weights and are scaled to keep their sum.
    The estimator must take sample weights, and its own rules for ties and missing values apply.

    The default, a stump on all rows, builds no models and is many times faster than any other setting. A row outside
    the training range widens it for that row alone, whereas in Weka it also does for the rows that follow.
    """

    short_name = "lwl"
    weka_class = "lazy.LWL"
    default_base = Stump
    properties = Properties("lazy")
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(weka="W", also=(None,)),
        "k": Integer(1, weka="K", also=(None,), sweep=whole(5, 500)),
        "kernel": Choice(tuple(_KERNELS), weka="U", sweep=tuple(_KERNELS)),
    }

    def __init__(self, estimator: Any = None, *, k: int | None = None, kernel: str = "linear") -> None:
        self.estimator = estimator
        self.k = k
        self.kernel = kernel

    def check_options(self) -> None:
        super().check_options()
        if self.estimator is not None and not takes_weights(self.estimator):
            raise InputError(f"estimator of LWL must take sample weights, but {type(self.estimator).__name__} does not")

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        # Copies, since the caller may go on to change the arrays.
        self.values_, self.y_, self.weights_ = table.values.copy(), y.copy(), weights.copy()
        self.distances_, self.rule_ = Distances(table), table.rule
        on_all_rows = self.k is None or self.k >= len(y)
        is_stump = type(base_of(self)) is Stump
        self.stumps_ = LocalStumps.of(table, self.y_) if is_stump and on_all_rows and table.attributes else None

    def _predict_proba(self, table: Table) -> np.ndarray:
        if self.stumps_ is None:
            return self._fit_each(table)
        stumps = LocalStumps(*map(writable, self.stumps_))
        classes = len(self.classes_)
        # A power of two rounds nothing, and keeps tiny weights within reach of the strips' logarithm.
        sample_weights = np.ldexp(self.weights_, -np.frexp(self.weights_.max())[1])
        answers = np.empty((len(table), classes))
        for rows, block in self.distances_.blocks(table):
            weights = self._weigh(block, block.max(axis=1, keepdims=True), sample_weights)
            answers[rows] = stumps.class_weights(table.values[rows], weights, classes)
            for query in np.flatnonzero(~answers[rows].any(axis=1)):
                answers[rows.start + query] = np.bincount(self.y_, weights[query], classes)
        return answers / answers.sum(axis=1, keepdims=True)

    def _fit_each(self, table: Table) -> np.ndarray:
        training = Table(self.values_, self.attributes_, self.target_, rule=self.rule_)
        model = as_learner(base_of(self))
        probabilities = np.empty((len(table), len(self.classes_)))
        for rows, block in self.distances_.blocks(table):
            on_all_rows = self.k is None or self.k >= len(training)
            reaches = block.max(axis=1) if on_all_rows else smallest(block, int(self.k or 0))[:, -1]
            for row, squares, reach in zip(range(rows.start, rows.stop), block, reaches, strict=True):
                near = np.flatnonzero(squares <= reach * (1 + 1e-12))
                weights = self._weigh(squares[near], reach, self.weights_[near])
                weights *= self.weights_[near].sum() / weights.sum()
                model.fit(training if on_all_rows else training.take(near), self.y_[near], weights)
                probabilities[row] = model.predict_proba(table.take(np.array([row])))[0]
        return probabilities

    def _weigh(self, squares: np.ndarray, reach: np.ndarray, sample_weights: np.ndarray) -> np.ndarray:
        """Weights from squared distances, which are overwritten."""
        squares /= np.where(reach > 0, reach, 1.0)
        weights = _KERNELS[self.kernel](np.sqrt(squares, out=squares))
        weights *= sample_weights
        return weights
