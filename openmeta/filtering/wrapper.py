"""What filters and the tuner share: a classifier inside, seeded inner folds, and the two protocols."""

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from openmeta.data.split_rules import Fold
from openmeta.data.table import Table
from openmeta.data.task import Task
from openmeta.errors import InputError
from openmeta.filtering.trial import Trial
from openmeta.fit_cache import Model, Sample
from openmeta.learners._base import Properties, UnweightedLearner
from openmeta.learners._options import Choice, Integer
from openmeta.learners.prepared import Prepared, has_only_margins
from openmeta.memo import remembering

FOLDS = Integer(2, 1000)
PROTOCOL = Choice(("standard", "optimistic"))
RANDOM_STATE = Integer(0, 2**32 - 1, also=(None,))


class Wrapper(UnweightedLearner):
    """Fits `estimator` after some work on the training rows. A subclass writes `_prepare`."""

    properties = Properties("meta", randomised=True)
    estimator: Any
    random_state: int | None

    def _prepare(self, sample: Sample, seed: int) -> Model:
        raise NotImplementedError

    @property
    def estimator_(self) -> Any:
        """The fitted classifier inside, for inspection: it saw classes as numbers, and perhaps one-hot columns."""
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
        with remembering():
            self.model_ = self._prepare(Sample(table, y), self._seed())

    def _predict_proba(self, table: Table) -> np.ndarray:
        return self.model_.predict_proba(table)

    def _seed(self) -> int:
        return int(np.random.default_rng().integers(2**32) if self.random_state is None else self.random_state)


class ChoosingWrapper(Wrapper):
    """A wrapper that chooses by accuracy, and under `protocol="optimistic"` does so with the test labels in view."""

    protocol: str

    def _predict_folds(self, sample: Sample, folds: list[Fold], tests: list[Table], seed: int) -> list[np.ndarray]:
        """Probabilities for each of `tests`. `sample` has every labelled row, and `folds` are the task's."""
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
        """Under the optimistic protocol, the probabilities of each split's test rows. They overstate accuracy."""
        self.check_options()
        if self.protocol != "optimistic":
            raise InputError("predict_task lets test labels influence the model, so it needs protocol=optimistic")
        dataset = task.dataset
        labelled = dataset.y >= 0
        position = np.cumsum(labelled) - 1
        folds = [
            (position[split.train[labelled[split.train]]], position[split.test[labelled[split.test]]])
            for split in task.splits
        ]
        tests = [dataset.X.take(split.test) for split in task.splits]
        with remembering():
            return self._predict_folds(Sample(dataset.X, dataset.y).take(labelled), folds, tests, self._seed())
