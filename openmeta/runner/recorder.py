"""Splitting cells into jobs, and storing their results. Only the parent process writes to the database."""

import logging
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from importlib import metadata
from weakref import WeakValueDictionary

import numpy as np

from openmeta._version import __version__
from openmeta.data.predictions import Predictions
from openmeta.data.task import Dataset, Task
from openmeta.learners.identity import estimators_in
from openmeta.measures.scores import score
from openmeta.memo import content_key
from openmeta.runner.messages import Failure
from openmeta.runner.plan import Cell
from openmeta.runner.progress import Progress
from openmeta.runner.trials import member_shares
from openmeta.runner.work import FoldResult, needs_all_splits
from openmeta.store.runs import Run
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

# A quicker fold costs less to redo than to write down.
_CHECKPOINT_SECONDS = 0.25


@dataclass(eq=False)
class OpenCell:
    """A cell that is being run, with the folds that it has so far."""

    cell: Cell
    task: Task
    results: dict[int, FoldResult] = field(default_factory=dict)
    checkpoints: list[str] = field(default_factory=list)
    seconds_spent: float = 0.0
    is_closed: bool = False

    @property
    def checkpoint_prefix(self) -> str:
        # An earlier release split every task's training rows by row, and its folds must not be taken up.
        rule = "" if self.task.rule.is_by_row else f"{self.task.rule.kind}:"
        return f"fold:{self.task.hash}:{rule}{self.cell.flow.setup.key}:"

    @cached_property
    def shares_work(self) -> bool:
        """Whether it holds a filter or tuner, which reuses what others did on the same fold."""
        parts = estimators_in(self.cell.flow.estimator)
        return any(getattr(getattr(part, "properties", None), "family", None) == "meta" for part in parts)


@dataclass(frozen=True, eq=False)
class Job:
    """Some folds of one cell."""

    open_cell: OpenCell
    positions: tuple[int, ...]

    def is_wanted(self) -> bool:
        return not self.open_cell.is_closed

    @cached_property
    def scope(self) -> str | None:
        """The part of the memo that it can use: that of its training rows, or of the dataset if it sees all rows."""
        opened = self.open_cell
        if not opened.shares_work:
            return None
        if needs_all_splits(opened.cell.flow.estimator):
            return memo_scope(opened.task.dataset)
        return memo_scope(opened.task.dataset, opened.task.splits.folds[self.positions[0]].train)


def memo_scope(dataset: Dataset, rows: np.ndarray | None = None) -> str:
    return content_key(dataset.hash, "" if rows is None else rows)[:12]


class Recorder:
    """Makes the jobs of cells, and stores each run as its last fold arrives."""

    def __init__(self, store: Store, progress: Progress, on_run: Callable[[int], None] | None = None) -> None:
        self.store, self._progress, self._on_run = store, progress, on_run
        self.run_ids: list[int] = []
        self._load = lru_cache(maxsize=2)(store.tasks.load)
        self._in_use: WeakValueDictionary[int, Task] = WeakValueDictionary()
        self._warned: set[tuple[str, str]] = set()

    def jobs(self, cells: Sequence[Cell], cores: int) -> Iterator[Job]:
        """Yield jobs as they are asked for. A cell that is long, or a large part of the work, goes out fold by fold."""
        split_above = min(1.0, sum(cell.seconds for cell in cells) / (8 * cores))
        for cell in cells:
            # Under a budget the tasks take turns, and thousands of waiting cells must not each hold a copy.
            task = self._in_use[cell.task_id] = self._in_use.get(cell.task_id) or self._load(cell.task_id)
            opened = OpenCell(cell, task)
            for key, packed in self.store.memo.starting_with(opened.checkpoint_prefix).items():
                opened.checkpoints.append(key)
                self._keep(opened, FoldResult.from_bytes(packed))
            positions = tuple(each for each in range(len(opened.task.splits)) if each not in opened.results)
            if not positions:
                continue
            if not needs_all_splits(cell.flow.estimator) and (cell.seconds > split_above or opened.shares_work):
                yield from (Job(opened, (position,)) for position in positions if not opened.is_closed)
            else:
                yield Job(opened, positions)

    def memo_of(self, job: Job) -> dict[str, bytes]:
        return {} if job.scope is None else self.store.memo.entries(job.scope)

    def save_memo(self, job: Job, entries: dict[str, bytes]) -> None:
        if job.scope is not None:
            self.store.memo.add(job.scope, entries)

    def record(self, opened: OpenCell, outcome: FoldResult | Failure) -> None:
        """Keep a fold's result, and store the run once its cell has all folds or has failed."""
        if opened.is_closed:
            return
        if isinstance(outcome, Failure):
            self._close(opened, outcome)
            return
        flow = opened.cell.flow.setup.flow
        for warning in outcome.warnings:
            if (flow, warning[:40]) not in self._warned:
                self._warned.add((flow, warning[:40]))
                logger.warning("%s warns: %s", flow, warning)
        if outcome.fit_seconds + outcome.predict_seconds >= _CHECKPOINT_SECONDS:
            opened.checkpoints.append(f"{opened.checkpoint_prefix}{outcome.position}")
            self.store.memo.put(opened.checkpoints[-1], outcome.to_bytes())
        self._keep(opened, outcome)

    def _keep(self, opened: OpenCell, result: FoldResult) -> None:
        if result.position not in opened.results:
            opened.results[result.position] = result
            self._progress.advance(opened.cell.seconds / len(opened.task.splits))
        if len(opened.results) == len(opened.task.splits):
            self._close(opened, None)

    def _close(self, opened: OpenCell, failure: Failure | None) -> None:
        cell, store = opened.cell, self.store
        opened.is_closed = True
        outcome = {"status": "failed", "reason": failure.reason} if failure else _scored(opened)
        rule = opened.task.rule
        versions = _versions() | ({} if rule.is_by_row else {"inner_splits": rule.kind})
        with store.transaction():
            setup_id = store.setups.add(cell.flow.setup)
            run_id = store.runs.put(
                Run(cell.task_id, setup_id, protocol=cell.flow.protocol, versions=versions, **outcome)
            )
            if not failure:
                store.memo.forget(opened.checkpoints)
        self.run_ids.append(run_id)
        if failure:
            task = store.tasks.name(cell.task_id)
            logger.warning("%s failed on %s: %s", cell.flow.setup.expression, task, failure.reason)
        self._progress.advance(cell.seconds * (1 - len(opened.results) / len(opened.task.splits)), cells=1)
        if self._on_run:
            self._on_run(run_id)


def _scored(opened: OpenCell) -> dict[str, object]:
    splits = opened.task.splits.folds
    results = [opened.results[position] for position in range(len(splits))]
    keys = [(split.repeat, split.fold, split.sample) for split in splits]
    repeat, fold, sample = np.repeat(np.array(keys, np.int32).T, [len(split.test) for split in splits], axis=1)
    output = np.concatenate([result.output for result in results], dtype=np.float64)
    rows = np.concatenate([split.test for split in splits])
    predictions = Predictions.of(repeat, fold, sample, rows, output)
    scores = score(predictions, opened.task.dataset)
    trials = [trial for result in results for trial in result.trials]
    return {
        "predictions": predictions,
        "measures": scores.pooled | _times(results) | member_shares(trials),
        "trials": trials,
        "folds": {key: scores.folds.get(key, {}) | _times([result]) for key, result in zip(keys, results, strict=True)},
    }


def _times(results: Sequence[FoldResult]) -> dict[str, float]:
    fitting = sum(result.fit_seconds for result in results)
    predicting = sum(result.predict_seconds for result in results)
    return {"cpu_seconds": fitting + predicting, "fit_seconds": fitting, "predict_seconds": predicting}


@cache
def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "numba", "scikit-learn")}
    return {"openmeta": __version__, "python": platform.python_version(), **libraries}
