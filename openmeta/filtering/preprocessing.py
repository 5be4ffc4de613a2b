"""Learners that cut down their training rows or attributes first. They see the training fold alone."""

from typing import Any, ClassVar

import numpy as np

from openmeta.data.table import Table
from openmeta.filtering._correlation import select_attributes
from openmeta.learners._base import Properties, UnweightedLearner, kinds_of
from openmeta.learners._options import SEED, Estimator, Integer, Number, Option, Switch
from openmeta.learners.prepared import as_learner
from openmeta.learners.zeror import ZeroR


class Downsample(UnweightedLearner):
    """Fits `estimator` to a stratified sample of the training rows, which keep their order.

    For one seed, each sample holds all the smaller ones, so a learning curve shows what the added rows did. A class
    too rare for its share to make half a row may be left out. Test rows are never dropped. In a task that is split
    by group, the sample is of whole groups but for the last; by time, of the latest rows.

    Parameters
    ----------
    estimator : the classifier or regressor.
    percent : of the rows to keep; one row at least.
    random_state : the seed of the sample.

    Attributes
    ----------
    rows_ : the positions of the rows kept.
    estimator_ : the fitted classifier. Its classes are positions in `classes_`.
    """

    properties = Properties("preprocessing", randomised=True)
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(may_regress=True),
        "percent": Number(0, 100, above=True, sweep=tuple(range(10, 101, 10))),
        "random_state": SEED,
    }

    def __init__(self, estimator: Any, *, percent: float = 50, random_state: int | None = 1) -> None:
        self.estimator = estimator
        self.percent = percent
        self.random_state = random_state

    @property
    def kinds(self) -> tuple[str, ...]:
        return kinds_of(self.estimator)

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        order = table.rule.sampling_order(y, self.random_state)
        self.rows_ = np.sort(order[: max(1, round(len(y) * self.percent / 100))])
        self.estimator_ = as_learner(self.estimator).fit(table.take(self.rows_), y[self.rows_])

    def _predict_output(self, table: Table) -> np.ndarray:
        return self.estimator_.predict_output(table)


class CFS(UnweightedLearner):
    """Fits `estimator` to the attributes that correlation-based feature selection picks (Hall 1998).

    The merit of k attributes is k c / sqrt(k + k (k - 1) r), where c is their mean correlation with the class and r
    that with each other. Correlation is symmetric uncertainty, after numbers are discretised by minimum description
    length (a cut being one of the gaps between distinct values). Missing values are shared out by the frequencies of
    the known ones. The search is forward best-first, and ties go to the first attribute.

    As in Weka, two attributes with no correlation at all count as fully redundant. That keeps out constant ones, but
    on a complete factorial design, where all are exactly independent, it leaves a single attribute. Labels beyond
    an attribute's commonest 999 count as one. If no attribute tells anything, the class shares are predicted.

    Parameters
    ----------
    estimator : the classifier.
    patience : the search ends after so many expansions in a row without a better subset.
    locally_predictive : afterwards, add each attribute that correlates with the class at least as much as with any
        that is chosen already, the most relevant first.

    Attributes
    ----------
    selected_ : the positions of the attributes chosen.
    selected_names_ : their names.
    estimator_ : the fitted classifier. Its classes are positions in `classes_`.
    """

    properties = Properties("preprocessing")
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(),
        "patience": Integer(1, 1000, weka="N"),
        "locally_predictive": Switch(sweep=(True, False)),
    }

    def __init__(self, estimator: Any, *, patience: int = 5, locally_predictive: bool = True) -> None:
        self.estimator = estimator
        self.patience = patience
        self.locally_predictive = locally_predictive

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.selected_ = select_attributes(table, y, self.patience, self.locally_predictive)
        self.selected_names_ = [table.attributes[position].name for position in self.selected_]
        learner = as_learner(self.estimator) if len(self.selected_) else ZeroR()
        self.estimator_ = learner.fit(table.select(self.selected_.tolist()), y)

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.estimator_.predict_proba(table.select(self.selected_.tolist()))
