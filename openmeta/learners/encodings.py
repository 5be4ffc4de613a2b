"""Learners that re-encode the attributes for another learner, from the training rows alone."""

from typing import Any, ClassVar

import numpy as np

from openmeta.data.encoding import as_table
from openmeta.data.table import Attribute, Table
from openmeta.learners._base import Properties, UnweightedLearner, kinds_of
from openmeta.learners._dense_inputs import INPUT_OPTIONS, DenseInputs
from openmeta.learners._options import SEED, Estimator, Number, Option
from openmeta.learners.prepared import as_learner
from openmeta.learners.rounds import controlled, current_control

_FOLDS = 5
_MOST_CLASSES = 8


class _Encoding(UnweightedLearner):
    passes_control = True
    estimator: Any

    @property
    def kinds(self) -> tuple[str, ...]:
        return kinds_of(self.estimator)

    def _learn(self, table: Table, y: np.ndarray) -> Table:
        """Learn the encoding, and return the training rows in it."""
        raise NotImplementedError

    def _encoded(self, table: Table) -> Table:
        raise NotImplementedError

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        encoded, control = self._learn(table, y).with_target(table.target).with_rule(table.rule), current_control()
        with controlled(control and control.through(self._encoded)):
            self.estimator_ = as_learner(self.estimator).fit(encoded, y)

    def _predict_output(self, table: Table) -> np.ndarray:
        return self.estimator_.predict_output(self._encoded(table))


class Encode(_Encoding):
    """Fits `estimator` to scaled numbers and indicators, with no gaps, as linear models and neighbours need them.

    Parameters
    ----------
    estimator : the classifier or regressor.
    scaling : `standard` standardises and softly clips outliers; `quantile` gives normal scores.
    bins : the ramps between quantiles that each number gives besides, which let a linear model bend.
    """

    properties = Properties("preprocessing")
    options: ClassVar[dict[str, Option]] = {"estimator": Estimator(may_regress=True), **INPUT_OPTIONS}

    def __init__(self, estimator: Any, *, scaling: str = "standard", bins: int = 0) -> None:
        self.estimator = estimator
        self.scaling = scaling
        self.bins = bins

    def _learn(self, table: Table, y: np.ndarray) -> Table:
        self.inputs_ = DenseInputs(table, self.scaling, self.bins)
        return self._encoded(table)

    def _encoded(self, table: Table) -> Table:
        return as_table(self.inputs_(table))


class TargetEncode(_Encoding):
    """Fits `estimator` after replacing each label by its mean target or its shares of classes (Micci-Barreca 2001).

    A training row's means come from the other folds of the training rows, split by the task's rule, so they do not
    give its own target away. An attribute of two labels stays 0 and 1. Of many classes, the eight largest count.

    Parameters
    ----------
    estimator : the classifier or regressor.
    smoothing : the rows at the overall mean that are added to each label.
    random_state : the seed for the folds.
    """

    properties = Properties("preprocessing", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(may_regress=True),
        "smoothing": Number(0, above=True),
        "random_state": SEED,
    }

    def __init__(self, estimator: Any, *, smoothing: float = 10.0, random_state: int | None = 1) -> None:
        self.estimator = estimator
        self.smoothing = smoothing
        self.random_state = random_state

    def _learn(self, table: Table, y: np.ndarray) -> Table:
        if self.regresses_:
            targets = y[:, None]
        else:
            largest = np.argsort(-np.bincount(y), kind="stable")[:_MOST_CLASSES]
            targets = (y[:, None] == largest[: 1 if len(largest) == 2 else None]).astype(float)
        self.nominal_ = np.flatnonzero(table.cardinalities > 2)
        targets, codes = targets - targets.mean(axis=0), self._codes(table)
        sizes = table.cardinalities[self.nominal_] + 1

        def means(rows: Any) -> list[np.ndarray]:
            return [self._means(column[rows], targets[rows], size) for column, size in zip(codes, sizes, strict=True)]

        self.means_ = means(slice(None))
        columns = np.zeros((len(codes), len(y), targets.shape[1]))
        for train, test in table.rule.folds(y, _FOLDS, self.random_state):
            for position, each in enumerate(means(train)):
                columns[position, test] = each[codes[position, test]]
        return self._joined(table, list(columns))

    def _means(self, codes: np.ndarray, targets: np.ndarray, size: int) -> np.ndarray:
        sums = np.column_stack([np.bincount(codes, each, size) for each in targets.T])
        return sums / (np.bincount(codes, minlength=size)[:, None] + self.smoothing)

    def _codes(self, table: Table) -> np.ndarray:
        """Return a line per attribute, in which a gap is the label 0."""
        return np.nan_to_num(table.values[:, self.nominal_].T + 1).astype(np.intp)

    def _encoded(self, table: Table) -> Table:
        return self._joined(table, [means[codes] for means, codes in zip(self.means_, self._codes(table), strict=True)])

    def _joined(self, table: Table, columns: list[np.ndarray]) -> Table:
        values = np.hstack([np.delete(table.values, self.nominal_, axis=1), *columns])
        return Table(values, tuple(Attribute(f"x{position}") for position in range(values.shape[1])))
