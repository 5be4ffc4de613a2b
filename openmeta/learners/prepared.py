"""Any scikit-learn estimator as a learner: nominals and gaps are prepared from its training rows alone."""

import warnings
from contextlib import nullcontext
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from openmeta.data.encoding import label_text
from openmeta.data.kinds import REGRESSION
from openmeta.data.split_rules import OuterRows, within
from openmeta.data.table import Table
from openmeta.errors import InputError, unknown
from openmeta.learners._base import Learner, Properties, kinds_of
from openmeta.learners._booster_inputs import BoosterInputs, booster_library
from openmeta.learners._inner_folds import follow_rule
from openmeta.learners._options import Estimator, Option
from openmeta.learners.identity import estimators_in
from openmeta.learners.isolation import limit_threads, prediction_arguments


class Prepared(Learner):
    """Gives `estimator` its input in the richest form that it takes.

    One that reads categorical columns itself (a pipeline that starts with a `ColumnTransformer` or an
    encoder, histogram gradient boosting) gets a DataFrame: the caller's own, if there is one. XGBoost, LightGBM and
    CatBoost get categoricals in their own way, and rows to stop early on if they are set to. Any other gets a
    column of zeros and ones per label seen in training, all zero where the value is missing, and, unless it
    accepts NaN, the training mean in place of a missing number. Without `predict_proba`, the predicted class
    gets probability one.
    """

    properties = Properties("meta")
    options: ClassVar[dict[str, Option]] = {"estimator": Estimator(may_regress=True)}

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def kinds(self) -> tuple[str, ...]:
        return kinds_of(self.estimator)

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        # Consecutive codes, because some estimators demand them.
        self.present_, codes = np.unique(y, return_inverse=True)
        if len(self.present_) == 1:  # Many estimators refuse a single class or value.
            self.estimator_ = None
            return
        arguments = {} if (weights == 1).all() else {_weight_argument(self.estimator): weights}
        if None in arguments:
            raise InputError(f"{type(self.estimator).__name__} takes no sample weights")
        self.estimator_ = clone(self.estimator)
        limit_threads(self.estimator_)
        if self.regresses_:
            del self.present_
        else:
            recode_class_weights(self.estimator_, table, self.present_)
        outer = OuterRows(table.rule, y if self.regresses_ else codes)
        labels = outer.y if table.rule.is_by_row else follow_rule(self.estimator_, outer)
        booster = native_booster(self.estimator_)
        self.booster_inputs_ = None if booster is None else BoosterInputs(booster, table)
        if self.booster_inputs_ and booster is self.estimator_:
            self.booster_inputs_.fit(booster, table, outer.y, weights)
            return
        self._learn_encoding(table)
        with nullcontext() if table.rule.is_by_row else within(outer):
            self.estimator_.fit(self._prepare(table), labels, **arguments)  # type: ignore[arg-type]
        if self.reads_frames_ and table.source is None and self.seen_ and _selects_in_vain(self.estimator_):
            warnings.warn(
                "a column selector found nothing, and columns were dropped; nominal columns have the dtype 'category'",
                stacklevel=2,
            )

    def _learn_encoding(self, table: Table) -> None:
        self.reads_frames_ = _reads_frames(self.estimator, table)
        self.numeric_ = np.flatnonzero(table.cardinalities == 0)
        self.seen_ = {
            int(position): np.unique(column[~np.isnan(column)])
            for position in np.flatnonzero(table.cardinalities)
            for column in [table.values[:, position]]
        }
        numbers = table.values[:, self.numeric_]
        known = ~np.isnan(numbers)
        means = np.where(known, numbers, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        self.means_ = None if _accepts_gaps(self.estimator) else means

    @available_if(lambda self: has_only_margins(self.estimator))
    def decision_function(self, X: Any) -> np.ndarray:
        """The estimator's margins. A class that it did not see in training scores below all others."""
        check_is_fitted(self)
        table = self._encode(X, fitting=False)
        if self.estimator_ is None:
            margins = np.ones((len(table), 1))
        else:
            margins = self.estimator_.decision_function(self._prepare(table))
            if len(self.present_) == len(self.classes_):
                return np.asarray(margins)
            margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        scores = np.repeat(margins.min(axis=1, keepdims=True) - 1, len(self.classes_), axis=1)
        scores[:, self.present_] = margins
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _predict_proba(self, table: Table) -> np.ndarray:
        probabilities = np.zeros((len(table), len(self.classes_)))
        if self.estimator_ is None:
            probabilities[:, self.present_] = 1
        elif predict := getattr(self.estimator_, "predict_proba", None):
            known = np.asarray(getattr(self.estimator_, "classes_", range(len(self.present_))), dtype=np.intp)
            probabilities[:, self.present_[known]] = predict(self._prepare(table), **prediction_arguments(predict))
        else:
            predicted = np.asarray(self.estimator_.predict(self._prepare(table)), dtype=np.intp).ravel()
            probabilities[np.arange(len(table)), self.present_[predicted]] = 1
        return probabilities

    def _predict_values(self, table: Table) -> np.ndarray:
        if self.estimator_ is None:
            return np.full(len(table), self.present_[0])
        predict = self.estimator_.predict
        return np.asarray(predict(self._prepare(table), **prediction_arguments(predict)), np.float64).reshape(
            len(table)
        )

    def _prepare(self, table: Table) -> Any:
        if self.booster_inputs_:
            return self.booster_inputs_.frame(table)
        if self.reads_frames_ and table.source:
            return table.source.frame()
        if self.reads_frames_:
            frame = table.to_frame()
            if table.unencoded and isinstance(_steps(self.estimator)[0], ColumnTransformer):  # It picks its columns.
                return frame.join(table.unencoded.frame().reset_index(drop=True))
            return frame
        numbers = table.values[:, self.numeric_]
        if self.means_ is not None:
            numbers = np.where(np.isnan(numbers), self.means_, numbers)
        indicators = [table.values[:, [position]] == seen for position, seen in self.seen_.items()]
        return np.hstack([numbers, *indicators], dtype=np.float64)


class Regressor(Learner):
    """Makes a learner that can do both, such as `KNN`, a scikit-learn regressor. By itself it is a classifier.

    A task says which is meant, so this is needed only to fit a learner directly, or as a step of a pipeline.
    """

    properties = Properties("preprocessing")
    options: ClassVar[dict[str, Option]] = {"estimator": Estimator(may_regress=True)}

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def kinds(self) -> tuple[str, ...]:
        return (REGRESSION,)

    def check_options(self) -> None:
        super().check_options()
        if REGRESSION not in kinds_of(self.estimator):
            raise InputError(f"{type(self.estimator).__name__} learns only classes, so it cannot be a regressor")

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        self.estimator_ = as_learner(self.estimator).fit(table, y, *([] if (weights == 1).all() else [weights]))

    def _predict_values(self, table: Table) -> np.ndarray:
        return self.estimator_.predict_output(table)


def native_booster(estimator: Any) -> Any:
    """Return the XGBoost, LightGBM or CatBoost estimator that reads this one's input unchanged, or None."""
    first = estimator if booster_library(estimator) else _steps(estimator)[0]
    return first if booster_library(first) else None


def as_learner(estimator: Any) -> Learner:
    """An unfitted copy of `estimator` that takes a `Table` and predicts a column for every declared class."""
    return clone(estimator) if isinstance(estimator, Learner) else Prepared(estimator)


def takes_weights(estimator: Any) -> bool:
    """Whether `as_learner(estimator).fit` can be given `sample_weight`."""
    return _weight_argument(estimator.estimator if isinstance(estimator, Prepared) else estimator) is not None


def has_only_margins(estimator: Any) -> bool:
    """Like an SVC. Its probabilities of zero and one would rank rows badly, so what holds it passes its margins on."""
    if isinstance(estimator, Learner):
        return hasattr(estimator, "decision_function")
    return hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")


def _selects_in_vain(fitted: Any) -> bool:
    """As a selector of `object` or `bool` columns does, which was written for the data before it became a task."""
    for part in estimators_in(fitted):
        if isinstance(part, ColumnTransformer) and hasattr(part, "transformers_") and part.remainder == "drop":
            taken = {name: columns for name, _, columns in part.transformers_}
            is_idle = any(callable(columns) and not len(taken[name]) for name, _, columns in part.transformers)
            if is_idle and len(taken.get("remainder", ())):
                return True
    return False


def recode_class_weights(estimator: Any, table: Table, present: np.ndarray) -> None:
    """`class_weight` names classes by their labels, but the estimator is about to see positions in `present`."""
    labels = (table.target and table.target.labels) or ()
    codes = {labels[declared]: code for code, declared in enumerate(present)}
    for part in estimators_in(estimator):
        if isinstance(given := getattr(part, "class_weight", None), dict):
            by_label = {label_text(label): weight for label, weight in given.items()}
            if strange := sorted(by_label.keys() - set(labels)):
                raise unknown("class", strange[0], labels, "in class_weight")
            part.set_params(class_weight={code: by_label.get(label, 1.0) for label, code in codes.items()})


def _weight_argument(estimator: Any) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _steps(estimator: Any) -> list[Any]:
    """The estimators that the input passes through, looking inside pipelines and parameter searches."""
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps if step not in (None, "passthrough") for inner in _steps(step)]
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return _steps(estimator.estimator)
    return [estimator]


def _reads_frames(estimator: Any, table: Table) -> bool:
    first = _steps(estimator)[0]
    if isinstance(first, Learner) or any(isinstance(part, ColumnTransformer) for part in estimators_in(first)):
        return True
    if str(getattr(first, "categorical_features", None)) == "from_dtype":
        return bool(table.cardinalities.max(initial=0) <= getattr(first, "max_bins", 255))
    if getattr(first, "categorical_features", None) is not None:  # Names or places, which one-hot columns would change.
        return True
    is_callers_code = isinstance(first, FunctionTransformer) or not type(first).__module__.startswith("sklearn.")
    if table.source and is_callers_code and len(_steps(estimator)) > 1:
        return True
    if getattr(first, "strategy", None) in ("most_frequent", "constant") and len(_steps(estimator)) > 1:
        first = _steps(estimator)[1]  # An imputer that takes labels, so the next step decides.
    return hasattr(first, "transform") and hasattr(first, "__sklearn_tags__") and get_tags(first).input_tags.categorical


def _accepts_gaps(estimator: Any) -> bool:
    for step in _steps(estimator):
        if hasattr(step, "missing_values"):  # An imputer: later steps meet no gap.
            return True
        if not hasattr(step, "__sklearn_tags__") or not get_tags(step).input_tags.allow_nan:
            return False
    return True
