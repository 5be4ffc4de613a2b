"""Running the cells that are missing, here or in worker processes."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from openmeta.errors import InputError, needing_extra
from openmeta.learners.isolation import isolated
from openmeta.reuse import reusing
from openmeta.runner.compiling import compile_all
from openmeta.runner.dispatch import dispatch
from openmeta.runner.fold_memo import fold_memo
from openmeta.runner.messages import Limits
from openmeta.runner.plan import Cell, large_tasks, largest_first
from openmeta.runner.pool import Pool
from openmeta.runner.process import usable_cores
from openmeta.runner.progress import Progress, duration
from openmeta.runner.recorder import Job, Recorder
from openmeta.runner.serialisation import libraries_of
from openmeta.runner.work import needs_all_splits, work
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

# About what it takes to start a worker, so less work than this is done sooner without any.
_WORTH_WORKERS_SECONDS = 3.0
_ADDRESS = re.compile(r"((tcp|tls)://)?[^/\s]+:\d{1,5}")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    jobs: int | None = None  # None: every core, if there is enough to do
    timeout: float | None = None  # seconds per cell
    memory: float | None = None  # MiB per worker
    budget: float | None = None  # seconds in all; the cheapest cells go first
    retry_failed: bool = False
    scheduler: Any = None  # of a Dask cluster: its address, or a client or cluster object

    def __post_init__(self) -> None:
        for name in ("jobs", "timeout", "memory", "budget"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise InputError(f"{name} must be above zero, not {value}")
        if self.scheduler is not None and self.jobs is not None:
            raise InputError("give jobs or a scheduler, not both: a Dask cluster's workers say how many cores it has")
        if isinstance(self.scheduler, str) and not _ADDRESS.fullmatch(self.scheduler):
            raise InputError(f"{self.scheduler!r} is not a Dask scheduler's address; give one as tcp://HOST:PORT")


def run_cells(
    store: Store, cells: Sequence[Cell], options: RunOptions, on_run: Callable[[int], None] | None = None
) -> list[int]:
    """Commit each cell as it finishes, and return the ids of the runs. An interrupt loses only quick folds."""
    if not cells:
        return []
    store.require_writable()
    logger.info("running %s", describe_cost(cells))
    deadline = None if options.budget is None else time.monotonic() + options.budget
    ordered = largest_first(cells) if deadline is None else sorted(cells, key=lambda cell: cell.seconds)
    limits = Limits(options.timeout, options.memory)
    flows = dict.fromkeys(cell.flow for cell in cells)
    if options.scheduler is None:
        compile_all([flow.estimator for flow in flows], options.jobs or len(usable_cores()))
    with Progress(len(cells), sum(cell.seconds for cell in cells)) as progress:
        recorder = Recorder(store, progress, on_run)
        if options.scheduler is None:
            _run_on_this_machine(recorder, ordered, options.jobs, limits, deadline)
        else:
            with needing_extra("dask", "a cluster"):
                from openmeta.runner.cluster import Cluster  # Dask takes a second to import.

            with Cluster(options.scheduler, libraries_of(flows)) as cluster:
                dispatch(recorder.jobs(ordered, max(cluster.cores, 1)), cluster, recorder, limits, deadline)
    if left := len(cells) - len(recorder.run_ids):
        logger.warning(
            "the budget is spent, and %d cell(s) are still missing; the same command goes on from here", left
        )
    return recorder.run_ids


def describe_cost(cells: Sequence[Cell]) -> str:
    guesses = len({cell.flow.setup.flow for cell in cells if cell.is_guess})
    doubt = f" (a guess: {guesses} of the flows never ran here)" if guesses else ""
    return f"{len(cells):,} cell(s), about {duration(sum(cell.seconds for cell in cells))} of CPU time{doubt}"


def _run_on_this_machine(
    recorder: Recorder, cells: Sequence[Cell], cores_asked: int | None, limits: Limits, deadline: float | None
) -> None:
    cores = cores_asked or len(usable_cores())
    if cores_asked is None and cores > 1 and (large := large_tasks(recorder.store) & {cell.task_id for cell in cells}):
        logger.info("%d large task(s) get one job, since each worker would copy the data; --jobs overrides", len(large))
        _run_on_this_machine(recorder, [cell for cell in cells if cell.task_id in large], 1, limits, deadline)
        cells = [cell for cell in cells if cell.task_id not in large]
    jobs: Iterator[Job] | None = recorder.jobs(cells, cores)
    # Only another process can be stopped in the middle of a fold.
    if jobs and limits == Limits() and deadline is None:
        if cores == 1:
            jobs = _run_here(recorder, cells, jobs, math.inf)
        elif cores_asked is None and sum(cell.seconds for cell in cells) < _WORTH_WORKERS_SECONDS:
            jobs = _run_here(recorder, cells, jobs, _WORTH_WORKERS_SECONDS)
    if jobs:
        with Pool(min(cores, 10 * len(cells))) as pool:
            dispatch(jobs, pool, recorder, limits, deadline)


def _run_here(recorder: Recorder, cells: Sequence[Cell], jobs: Iterator[Job], patience: float) -> Iterator[Job] | None:
    """Work in this process, and return the jobs that are left if they outlast `patience` seconds."""
    started = time.monotonic()
    with isolated([flow.estimator for flow in dict.fromkeys(cell.flow for cell in cells)]), reusing():
        for job in jobs:
            opened = job.open_cell
            estimator = opened.cell.flow.estimator
            may_be_long = opened.shares_work and not needs_all_splits(estimator)
            if patience < math.inf and (may_be_long or time.monotonic() - started > patience):
                return chain([job], jobs)
            with fold_memo(recorder.memo_of(job), partial(recorder.save_memo, job)):
                for outcome in work(opened.task, estimator, job.positions):
                    recorder.record(opened, outcome)
    return None
