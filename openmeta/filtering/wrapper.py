"""What filters and the tuner share: an estimator inside, seeded inner folds, and the two protocols."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from openmeta.data.kinds import CLASSIFICATION
from openmeta.data.split_rules import Fold
from openmeta.data.table import Table
from openmeta.data.task import Task
from openmeta.errors import InputError
from openmeta.filtering.objective import Objective
from openmeta.filtering.trial import Trial
from openmeta.fit_cache import Model, Sample
from openmeta.learners._base import Properties, UnweightedLearner, kinds_of
from openmeta.learners._options import Choice, Integer, Option
from openmeta.learners.prepared import Prepared, has_only_margins
from openmeta.measures.catalogue import Measure, find_measure
from openmeta.memo import remembering
from openmeta.reuse import reusing

FOLDS = Integer(2, 1000)
PROTOCOL = Choice(("standard", "optimistic"))
RANDOM_STATE = Integer(0, 2**32 - 1, also=(None,))


@dataclass(frozen=True)
class _Measure(Option):
    def _allows(self, value: Any) -> bool:
        return isinstance(value, str) or callable(value)

    def _describe(self) -> str:
        return "the name of a measure, one of scikit-learn's scorers"


@dataclass(frozen=True)
class _Label(Option):
    def _allows(self, value: Any) -> bool:
        return isinstance(value, str | Integral)

    def _describe(self) -> str:
        return "the label of a class"


OBJECTIVE = {"measure": _Measure(also=(None,)), "positive": _Label(also=(None,))}


class Wrapper(UnweightedLearner):
    """Fits `estimator` after some work on the training rows. A subclass writes `_prepare`."""

    properties = Properties("meta", randomised=True)
    estimator: Any
    random_state: int | None

    def _prepare(self, sample: Sample, seed: int) -> Model:
        raise NotImplementedError

    @property
    def estimator_(self) -> Any:
        """The fitted estimator inside, for inspection: it saw classes as numbers, and perhaps one-hot columns."""
        fitted = self.model_.fitted()
        return fitted.estimator_ if isinstance(fitted, Prepared) and fitted.estimator_ is not None else fitted

    @available_if(lambda self: has_only_margins(self.estimator))
    def decision_function(self, X: Any) -> np.ndarray:
        """The margins of a classifier that has no probabilities."""
        check_is_fitted(self)
        return np.asarray(self.model_.fitted().decision_function(self._encode(X, fitting=False)))

    def searches(self) -> list[tuple["Wrapper", list[Trial]]]:
        """Whoever made a choice in the last fit, from the outside in, with what they weighed."""
        inner = self.estimator_ if isinstance(self.estimator, Wrapper) and hasattr(self, "model_") else None
        own = [(self, self.trials_)] if hasattr(self, "trials_") else []
        return [*own, *(inner.searches() if isinstance(inner, Wrapper) else [])]

    def _fit(self, table: Table, y: np.ndarray, weights: np.ndarray) -> None:
        with remembering(), reusing():
            self.model_ = self._prepare(Sample(table, y), self._seed())

    def _predict_output(self, table: Table) -> np.ndarray:
        return self.model_.predict_output(table)

    def _seed(self) -> int:
        return int(np.random.default_rng().integers(2**32) if self.random_state is None else self.random_state)


class ChoosingWrapper(Wrapper):
    """A wrapper that chooses by a measure, and under `protocol="optimistic"` does so with the test labels in view."""

    opt_ins: ClassVar[tuple[str, ...]] = ("measure", "positive")
    protocol: str
    measure: Any  # None is accuracy, or for regression the root mean squared error
    positive: str | int | None

    def check_options(self) -> None:
        super().check_options()
        if (measure := self._measure()) is None:
            return
        if measure.needs in ("repeats", "nothing"):
            raise InputError(f"{measure.name} is no score of one set of predictions, so nothing can be chosen by it")
        if not self.kinds or self.kinds[0] not in measure.kinds:
            learns = (self.kinds or kinds_of(self.estimator))[0]
            raise InputError(f"{measure.name} is a measure for {measure.kinds[0]}, but this flow does {learns}")

    def settle(self) -> None:
        """Give the measure its one spelling, so that a choice by accuracy is the setup that it always was."""
        if isinstance(self.measure, str) and (measure := self._measure()):
            self.measure, self.positive = measure.name.partition("[")[0], measure.positive
            if self.measure == "accuracy" and kinds_of(self.estimator) == (CLASSIFICATION,):
                self.measure = None

    def _measure(self) -> Measure | None:
        if self.measure is None and self.positive is not None:
            raise InputError("positive names a class for a measure; give one, as in measure=f_measure")
        return None if self.measure is None else find_measure(self.measure, self.positive)

    def _objective(self, sample: Sample, folds: list[Fold]) -> Objective:
        return Objective(self._measure(), sample, folds)

    def _predict_folds(self, sample: Sample, folds: list[Fold], tests: list[Table], seed: int) -> list[np.ndarray]:
        """Return the output for each of `tests`. `sample` has every labelled row, and `folds` are the task's."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Any:  # type: ignore[override]
        """Learn from a DataFrame or an array. Categorical, text and boolean columns are nominal."""
        if self.protocol == "optimistic":
            raise InputError(
                f"{type(self).__name__} with protocol=optimistic looks at test labels, so it cannot be fitted or "
                "nested in another flow; run it on a task, or call predict_task"
            )
        return super().fit(X, y)

    def predict_task(self, task: Task) -> list[np.ndarray]:
        """Under the optimistic protocol, the output for each split's test rows. It overstates the score."""
        self.check_options()
        if self.protocol != "optimistic":
            raise InputError("predict_task lets test labels influence the model, so it needs protocol=optimistic")
        dataset = task.dataset
        labelled = dataset.labelled
        position = np.cumsum(labelled) - 1
        folds = [
            (position[split.train[labelled[split.train]]], position[split.test[labelled[split.test]]])
            for split in task.splits
        ]
        tests = [dataset.X.take(split.test) for split in task.splits]
        with remembering(), reusing():
            return self._predict_folds(Sample(dataset.X, dataset.y).take(labelled), folds, tests, self._seed())
