"""What every learner shares: checking and encoding its input, and scikit-learn's conventions."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import RegressorTags, Tags, check_array, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from openmeta.data.encoding import as_table, conform, label_text
from openmeta.data.frames import Predictors
from openmeta.data.kinds import CLASSIFICATION, REGRESSION
from openmeta.data.split_rules import inherited_rule
from openmeta.data.table import Attribute, Source, Table, kernel_array
from openmeta.errors import InputError
from openmeta.learners._options import Option, kind_of

Parts = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Properties:
    """What the `learners` view says of an algorithm. Its base learner and kernel are its parameters
    `estimator` and `kernel`."""

    family: str  # baseline, tree, rules, lazy, bayes, function, ensemble, preprocessing or meta
    randomised: bool = False


class Learner(ClassifierMixin, BaseEstimator):
    """A classifier that takes nominal attributes and missing values as they are.

    A subclass stores its parameters in `__init__`, declares each in `options`, and writes `_fit` and
    `_predict_proba`. One that also regresses says so in `kinds` and writes `_predict_values`; its task decides which
    it does. Raise `revision` whenever its predictions change: stored runs are keyed by it.
    """

    # The catalogue reads these two from the source: each is a plain string, and no subclass takes it over.
    short_name: ClassVar[str]  # in lower case, for flow expressions
    weka_class: ClassVar[str]  # below `weka.classifiers`, if Weka has the method; its names become aliases
    weka_parts: ClassVar[Parts] = {}  # the components of Weka's that are built in here, with the settings they mean
    default_base: ClassVar[type["Learner"]]  # of an ensemble: what None stands for as its `estimator`
    properties: ClassVar[Properties]
    options: ClassVar[dict[str, Option]] = {}
    revision: ClassVar[int] = 1
    opt_ins: ClassVar[tuple[str, ...]] = ()  # parameters that are part of a setup's identity only when they are set
    _is_weak: ClassVar[bool] = False  # scikit-learn's checks then expect no good score

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of task that it can learn."""
        return (CLASSIFICATION,)

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        """Learn from one row or more: `y` is int32 below `len(self.classes_)`, `weights` float64 above 0.

        If `self.regresses_`, `y` is float64 and there are no classes.
        `table.target` names every class, so `table` and `y` can be passed on to another learner's `fit`.
        """
        raise NotImplementedError

    def _predict_proba(self, table: Table) -> np.ndarray:
        """float64, a line per row that sums to one, a column per class."""
        raise NotImplementedError

    def _predict_values(self, table: Table) -> np.ndarray:
        """Return a float64 per row."""
        raise NotImplementedError

    def _predict_output(self, table: Table) -> np.ndarray:
        """A learner that passes on another's answers writes this one in place of the other two."""
        return self._predict_values(table) if self.regresses_ else self._predict_proba(table)

    def _model_text(self) -> str:
        """What `print` shows once it is fitted."""
        return repr(self)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a DataFrame or an array. Categorical, text and boolean columns are nominal."""
        # A fit that fails leaves parts of two models, which must not pass for one: kernels would index out of bounds.
        self.__dict__.pop("attributes_", None)
        self.check_options()
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        table = self._encode(X, fitting=True)
        self.regresses_ = not table.target.is_nominal if table.target else CLASSIFICATION not in self.kinds
        if (kind := REGRESSION if self.regresses_ else CLASSIFICATION) not in self.kinds:
            raise InputError(f"{type(getattr(self, 'estimator', None) or self).__name__} does not do {kind}")
        table, codes = _encode_values(table, y) if self.regresses_ else self._encode_classes(table, y)
        if len(codes) != len(table):
            raise InputError(f"X has {len(table)} rows, but y has {len(codes)}")
        if not len(table):
            raise InputError("there are no rows to learn from")
        weights = _check_weights(sample_weight, len(table))
        if sample_weight is not None and not weights.all():
            kept = weights > 0
            table, codes, weights = table.take(kept), codes[kept], weights[kept]
        self.attributes_, self.target_ = table.attributes, table.target
        try:
            self._fit(table, codes, weights)
        except BaseException:
            del self.attributes_
            raise
        return self

    def predict_output(self, X: Any) -> np.ndarray:
        """Return each row's probabilities, or for regression its predicted value."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        table = self._encode(X, fitting=False)
        return (
            self._predict_output(table) if len(table) else np.empty(0 if self.regresses_ else (0, len(self.classes_)))
        )

    @available_if(lambda self: not getattr(self, "regresses_", CLASSIFICATION not in self.kinds))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        return self.predict_output(X)

    def predict(self, X: Any) -> np.ndarray:
        """The first class of highest probability, which is the one that OpenML scores; for regression, the value."""
        output = self.predict_output(X)
        return output if self.regresses_ else self.classes_[output.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or for regression R²."""
        if getattr(self, "regresses_", False):
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        return float(super().score(X, y, sample_weight))

    def check_options(self) -> None:
        """Raise `InputError` for a parameter value that is not allowed. Extend it for combinations."""
        for name, option in self.options.items():
            option.check(getattr(self, name), f"{name} of {type(self).__name__}")
        if isinstance(inner := getattr(self, "estimator", None), Learner):
            inner.check_options()

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn would read the signature anew for every clone, which is most of what a clone costs."""
        return list(super()._get_param_names())

    def __str__(self) -> str:
        return self._model_text() if self.__sklearn_is_fitted__() else repr(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "attributes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.classifier_tags.poor_score = self._is_weak
        if self.kinds == (REGRESSION,):
            tags.estimator_type, tags.classifier_tags, tags.regressor_tags = "regressor", None, RegressorTags()
        return tags

    def _class_label(self, position: int | np.integer) -> str:
        assert self.target_ is not None and self.target_.labels is not None
        return self.target_.labels[position]

    def _conclusion(self, position: int | np.integer) -> str:
        """Of a rule, such as "play = yes"."""
        assert self.target_ is not None
        return f"{self.target_.name} = {self._class_label(position)}"

    def _encode(self, X: Any, fitting: bool) -> Table:
        if isinstance(X, Table):
            if fitting:
                self.n_features_in_, self.predictors_ = len(X.attributes), None
                self.__dict__.pop("feature_names_in_", None)
            return X if fitting else conform(X, self.attributes_)
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if not isinstance(X, pd.DataFrame):
            # Left to NumPy, a list that mixes numbers and labels would become all text.
            dtype = object if isinstance(X, list | tuple) else None
            X = check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=fitting, skip_check_array=True)
        source = Source.of(X.copy(deep=False)) if isinstance(X, pd.DataFrame) and _holds_an_outsider(self) else None
        if fitting:
            reads_more = source is not None or _reads_unencoded(self)
            self.predictors_ = Predictors.of(X, reads_more) if isinstance(X, pd.DataFrame) else None
        X, unencoded = self.predictors_.split(X) if self.predictors_ else (X, None)
        table = as_table(X) if fitting else conform(X, self.attributes_)
        return Table(table.values, table.attributes, source=source, unencoded=unencoded)

    def _encode_classes(self, table: Table, y: Any) -> tuple[Table, np.ndarray]:
        if table.target is not None:
            self.classes_ = np.arange(len(table.target.labels or ()))
            codes = np.asarray(y)
            # Kernels index by these codes without bounds checks.
            if codes.ndim != 1 or (len(codes) and not _are_positions(codes, len(self.classes_))):
                raise InputError(f"y must hold positions among the classes of {table.target.name!r}")
            return table, kernel_array(codes, np.int32)
        name = getattr(y, "name", None) or "class"
        rule = inherited_rule(y) if table.rule.is_by_row else table.rule
        y = column_or_1d(y, warn=True)
        if pd.isna(y).any():
            raise InputError(f"y holds NaN or None in row {pd.isna(y).argmax()}; drop the rows without a label")
        if y.dtype.kind == "f" and np.isinf(y).any():
            raise InputError(f"y holds infinity in row {np.isinf(y).argmax()}")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        target = Attribute(str(name), tuple(label_text(label) for label in self.classes_))
        return Table(table.values, table.attributes, target, table.source, rule, table.unencoded), codes.astype(
            np.int32
        )


class UnweightedLearner(Learner):
    """A learner whose method has no notion of instance weights; `_fit` gets ones."""

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Learn from a DataFrame or an array. Categorical, text and boolean columns are nominal."""
        return super().fit(X, y)


def kinds_of(estimator: Any) -> tuple[str, ...]:
    """Return the kinds of task that any estimator can learn."""
    if isinstance(estimator, Learner):
        return estimator.kinds
    return (REGRESSION,) if kind_of(estimator) == "regressor" else (CLASSIFICATION,)


def _are_positions(codes: np.ndarray, count: int) -> bool:
    # For a few hundred rows, `min` and `max` would take several times as long.
    return codes.dtype.kind in "iu" and codes[codes.argmin()] >= 0 and codes[codes.argmax()] < count


def _encode_values(table: Table, y: Any) -> tuple[Table, np.ndarray]:
    if table.target is None:
        rule = inherited_rule(y) if table.rule.is_by_row else table.rule
        table = table.with_target(Attribute(str(getattr(y, "name", None) or "target"))).with_rule(rule)
    values = check_array(y, ensure_2d=False, dtype=np.float64, ensure_min_samples=0, input_name="y")
    return table, kernel_array(column_or_1d(values, warn=True), np.float64)


def _reads_unencoded(learner: Any) -> bool:
    inner = getattr(learner, "estimator", None)
    return getattr(learner, "reads_unencoded", False) or (inner is not None and _reads_unencoded(inner))


def _holds_an_outsider(value: Any) -> bool:
    if isinstance(value, Learner):
        value = list(value.get_params(deep=False).values())
    return any(map(_holds_an_outsider, value)) if isinstance(value, list | tuple) else hasattr(value, "get_params")


def _check_weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    weights = kernel_array(sample_weight, np.float64)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but X has {rows} rows")
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise InputError("sample_weight must be finite and not negative")
    if not weights.any():
        raise InputError("every sample weight is zero; at least one must be non-zero")
    return weights
