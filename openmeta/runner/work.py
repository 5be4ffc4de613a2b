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
from openmeta.learners.prepared import as_learner
from openmeta.memo import pack, unpack
from openmeta.reuse import counting_savings
from openmeta.runner.messages import Failure
from openmeta.runner.trials import trials_of


@dataclass(frozen=True, eq=False)
class FoldResult:
    position: int  # among the task's splits
    output: np.ndarray  # a line of probabilities, or a value, per test row
    fit_seconds: float
    predict_seconds: float
    trials: list[dict[str, Any]] = field(default_factory=list)  # what a search tried, as plain JSON values
    warnings: Sequence[str] = ()

    def to_bytes(self) -> bytes:
        details = json.dumps([self.position, self.fit_seconds, self.predict_seconds, self.trials, self.warnings])
        return pack(self.output, np.frombuffer(details.encode(), np.uint8))

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        output, details = unpack(packed)
        position, *rest = json.loads(details.tobytes())
        return cls(position, output, *rest)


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
    rows = split.train[dataset.labelled[split.train]]
    key = task.hash, task.rule.kind, position
    X, y = dataset.X.take(rows, (*key, "train")), dataset.y[rows]
    learner = as_learner(estimator)
    with warnings.catch_warnings(record=True) as caught, counting_savings() as saved:
        started = time.process_time()
        learner.fit(X, y)
        fitted, saved_in_fit = time.process_time(), saved.in_memory
        del X  # Fitting is the peak of memory, so the test rows are copied only now.
        unseen = dataset.X.take(split.test, (*key, "test"))
        resumed = time.process_time()
        output = learner.predict_output(unseen)
        ended = time.process_time()
    said = tuple({str(each.message).strip().partition("\n")[0] for each in caught})
    # Reused work counts as well, or a flow's cost would depend on what ran before it.
    saved_in_predict = saved.in_memory - saved_in_fit
    seconds = fitted - started + saved.seconds - saved_in_predict, ended - resumed + saved_in_predict
    trials = trials_of(learner, task.splits, position)
    return FoldResult(position, _checked(output, task, split), *seconds, trials, said)


def _whole_task(task: Task, estimator: Any) -> Iterator[FoldResult]:
    learner, started = as_learner(estimator), time.process_time()
    with counting_savings() as saved:
        per_split = learner.predict_task(task)
    share = (time.process_time() - started + saved.seconds) / len(task.splits)
    trials = trials_of(learner, task.splits, None)
    for position, (split, output) in enumerate(zip(task.splits, per_split, strict=True)):
        yield FoldResult(position, _checked(output, task, split), share, 0.0, [] if position else trials)


def _checked(output: np.ndarray, task: Task, split: Split) -> np.ndarray:
    labels = task.dataset.target.labels
    subject = f"the {'probabilities' if labels else 'predictions'} of fold {split.fold}"
    if output.shape != ((len(split.test), len(labels)) if labels else (len(split.test),)):
        raise OpenMetaError(f"{subject} have the shape {output.shape}")
    if not np.isfinite(output).all():
        raise OpenMetaError(f"{subject} hold NaN or infinity")
    return output
