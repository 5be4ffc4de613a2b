"""An outside baseline for the filters: cleanlab's confident learning."""

from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from openmeta.errors import InputError
from openmeta.filtering.filters import count_per_class
from openmeta.filtering.wrapper import FOLDS, RANDOM_STATE, Wrapper
from openmeta.fit_cache import Candidate, Model, Sample
from openmeta.learners._options import Estimator, Option


class Cleanlab(Wrapper):
    """Drops the rows that `cleanlab.filter.find_label_issues` flags, with its defaults, then fits `estimator`.

    It is given the cross-validated probabilities of `judge`, which is `estimator` itself if None. The package
    cleanlab must be installed. After `fit`: `kept_` per row, `dropped_` per class, and `estimator_`.
    """

    library = "cleanlab"
    slow_imports = ("cleanlab.filter",)
    options: ClassVar[dict[str, Option]] = {
        "estimator": Estimator(),
        "judge": Estimator(also=(None,)),
        "folds": FOLDS,
        "random_state": RANDOM_STATE,
    }

    def __init__(self, estimator: Any, *, judge: Any = None, folds: int = 5, random_state: int | None = 1) -> None:
        self.estimator = estimator
        self.judge = judge
        self.folds = folds
        self.random_state = random_state

    def check_options(self) -> None:
        super().check_options()
        if find_spec("cleanlab") is None:
            raise InputError("the flow cleanlab needs the package of that name: pip install cleanlab")

    def _prepare(self, sample: Sample, seed: int) -> Model:
        from cleanlab.filter import find_label_issues

        present, labels = np.unique(sample.y, return_inverse=True)
        self.kept_ = np.ones(len(labels), dtype=bool)
        if len(present) > 1:
            judge = Candidate(self.estimator if self.judge is None else self.judge)
            probabilities = np.eye(len(present))[labels]  # for the rows that are never held out
            for train, test in sample.folds(self.folds, seed):
                probabilities[test] = judge.output(sample, train, test)[:, present]
            self.kept_ = ~find_label_issues(labels, probabilities.clip(0, 1), n_jobs=1)
        self.dropped_ = count_per_class(self.classes_, sample.y[~self.kept_])
        return Model(self.estimator, sample.take(self.kept_))
