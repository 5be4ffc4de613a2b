"""Making the cross-validation inside an outside estimator, such as `GridSearchCV`, follow the task's rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from openmeta.data.split_rules import Fold, OuterRows, strata
from openmeta.learners.identity import estimators_in

_DEFAULT_FOLDS = 5  # scikit-learn's


@dataclass(frozen=True, eq=False)
class _Splitter:
    """A scikit-learn splitter that asks the rule."""

    outer: OuterRows
    count: int

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        labels = self.outer.y if y is None else y
        codes = np.unique(strata(np.asarray(labels)), return_inverse=True)[1].ravel()
        return iter(self.outer.rule_for(labels).folds(codes, self.count, seed=1))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return sum(1 for _ in self.split(X, y))


def follow_rule(estimator: Any, outer: OuterRows) -> Any:
    """Replace each `cv` within `estimator` that would split rows blindly, and return the labels to fit it with.

    A search hands subsets of the rows to what it holds. The labels are then a Series, whose index says which.
    """
    labels: Any = outer.y
    for part in list(estimators_in(estimator)):
        parameters = part.get_params(deep=False)
        if "cv" in parameters and type(part).__module__.startswith("sklearn."):
            labels = pd.Series(outer.y) if "estimator" in parameters else labels
            if count := _blind_folds(parameters["cv"], outer):
                part.set_params(cv=_Splitter(outer, count))
    return labels


def _blind_folds(cv: Any, outer: OuterRows) -> int | None:
    """Return the number of folds that `cv` asks for, or None if it knows which rows belong together."""
    if cv is None or isinstance(cv, Real):
        return max(int(cv or 0), 2) if isinstance(cv, int | np.integer) else _DEFAULT_FOLDS
    if type(cv).__module__.startswith("sklearn.") and not isinstance(cv, PredefinedSplit | TimeSeriesSplit):
        return max(int(cv.get_n_splits(outer.y, outer.y, outer.rule.keys)), 2)
    return None
