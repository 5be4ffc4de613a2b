"""The work itself: a pure function of data, rows and estimator. It writes nothing."""

import json
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from openmeta.data.task import Split, Task
from openmeta.errors import OpenMetaError
from openmeta.fit_cache import counting_savings
from openmeta.learners.prepared import as_learner
from openmeta.memo import pack, unpack
from openmeta.runner.messages import Failure
from openmeta.runner.trials import trials_of


@dataclass(frozen=True, eq=False)
class FoldResult:
    position: int  # among the task's splits
    probabilities: np.ndarray
    fit_seconds: float
    predict_seconds: float
    trials: list[dict[str, Any]] = field(default_factory=list)  # what a search tried, as plain JSON values
    warnings: Sequence[str] = ()

    def to_bytes(self) -> bytes:
        details = json.dumps([self.position, self.fit_seconds, self.predict_seconds, self.trials, self.warnings])
        return pack(self.probabilities, np.frombuffer(details.encode(), np.uint8))

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        probabilities, details = unpack(packed)
        position, *rest = json.loads(details.tobytes())
        return cls(position, probabilities, *rest)


def work(task: Task, estimator: Any, positions: Sequence[int]) -> Iterator[FoldResult | Failure]:
    """A result for each of the folds, as it is ready. A failure ends them."""
    try:
        if needs_all_splits(estimator):
            yield from _whole_task(task, estimator)
        else:
            for position in positions:
                yield _fold(task, estimator, position)
    except (Exception, SystemExit) as error:
        yield Failure(reason_for(error))


def needs_all_splits(estimator: Any) -> bool:
    """An optimistic protocol looks at every test fold, so it is no matter of one fold."""
    return getattr(estimator, "protocol", None) == "optimistic" and hasattr(estimator, "predict_task")


def reason_for(error: BaseException) -> str:
    message = " ".join(str(error).split())[:400]
    return message if isinstance(error, OpenMetaError) else f"{type(error).__name__}: {message}"


def _fold(task: Task, estimator: Any, position: int) -> FoldResult:
    dataset, split = task.dataset, task.splits.folds[position]
    rows = split.train[dataset.y[split.train] >= 0]
    X, y = dataset.X.take(rows), dataset.y[rows]
    learner = as_learner(estimator)
    with warnings.catch_warnings(record=True) as caught, counting_savings() as saved:
        started = time.process_time()
        learner.fit(X, y)
        fitted = time.process_time()
        del X  # Fitting is the peak of memory, so the test rows are copied only now.
        unseen = dataset.X.take(split.test)
        resumed = time.process_time()
        probabilities = learner.predict_proba(unseen)
        ended = time.process_time()
    said = tuple({str(each.message).strip().partition("\n")[0] for each in caught})
    # Work that the memo answered counts as well, or a flow's cost would depend on what ran before it.
    seconds = fitted - started + saved.seconds, ended - resumed
    trials = trials_of(learner, task.splits, position)
    return FoldResult(position, _checked(probabilities, task, split), *seconds, trials, said)


def _whole_task(task: Task, estimator: Any) -> Iterator[FoldResult]:
    learner, started = as_learner(estimator), time.process_time()
    with counting_savings() as saved:
        per_split = learner.predict_task(task)
    share = (time.process_time() - started + saved.seconds) / len(task.splits)
    trials = trials_of(learner, task.splits, None)
    for position, (split, probabilities) in enumerate(zip(task.splits, per_split, strict=True)):
        yield FoldResult(position, _checked(probabilities, task, split), share, 0.0, [] if position else trials)


def _checked(probabilities: np.ndarray, task: Task, split: Split) -> np.ndarray:
    if probabilities.shape != (len(split.test), len(task.dataset.classes)):
        raise OpenMetaError(f"the probabilities of fold {split.fold} have the shape {probabilities.shape}")
    if not np.isfinite(probabilities).all():
        raise OpenMetaError(f"the probabilities of fold {split.fold} hold NaN or infinity")
    return probabilities
