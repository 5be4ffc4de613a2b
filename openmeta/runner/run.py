"""Running the cells that are missing, here or in worker processes."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from threadpoolctl import threadpool_limits

from openmeta.errors import InputError
from openmeta.memo import remembering
from openmeta.runner.ledger import Job, Ledger
from openmeta.runner.plan import Cell, largest_first
from openmeta.runner.pool import Limits, Pool
from openmeta.runner.progress import Progress, duration
from openmeta.runner.warmup import warm_up
from openmeta.runner.work import needs_all_splits, work
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

# About what it takes to start a worker, so less work than this is done sooner without any.
_WORTH_WORKERS_SECONDS = 3.0


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    jobs: int | None = None  # None: every core, if there is enough to do
    timeout: float | None = None  # seconds per cell
    memory: float | None = None  # MiB per worker
    budget: float | None = None  # seconds in all; the cheapest cells go first
    retry_failed: bool = False

    def __post_init__(self) -> None:
        for name in ("jobs", "timeout", "memory", "budget"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise InputError(f"{name} must be above zero, not {value}")


def run_cells(
    store: Store, cells: Sequence[Cell], options: RunOptions, on_run: Callable[[int], None] | None = None
) -> list[int]:
    """Commit each cell as it finishes, and return the ids of the runs. An interrupt loses only quick folds."""
    if not cells:
        return []
    cores = options.jobs or _cores()
    limits = Limits(options.timeout, options.memory)
    estimate = sum(cell.seconds for cell in cells)
    logger.info("running %s", describe_cost(cells))
    for flow in dict.fromkeys(cell.flow for cell in cells):
        warm_up(flow.estimator)
    deadline = None if options.budget is None else time.monotonic() + options.budget
    ordered = largest_first(cells) if deadline is None else sorted(cells, key=lambda cell: cell.seconds)
    with Progress(len(cells), estimate) as progress:
        ledger = Ledger(store, progress, on_run)
        jobs: Iterator[Job] | None = ledger.jobs(ordered, split_above=min(1.0, estimate / (8 * cores)))
        # Only another process can be stopped in the middle of a fold.
        if jobs and limits == Limits() and deadline is None:
            if cores == 1:
                jobs = _run_here(ledger, jobs, math.inf)
            elif options.jobs is None and estimate < _WORTH_WORKERS_SECONDS:
                jobs = _run_here(ledger, jobs, _WORTH_WORKERS_SECONDS)
        if jobs:
            with Pool(min(cores, 10 * len(cells)), ledger, limits) as pool:
                pool.run(jobs, deadline)
    if left := len(cells) - len(ledger.run_ids):
        logger.warning(
            "the budget is spent, and %d cell(s) are still missing; the same command goes on from here", left
        )
    return ledger.run_ids


def describe_cost(cells: Sequence[Cell]) -> str:
    guesses = len({cell.flow.setup.flow for cell in cells if cell.is_guess})
    doubt = f" (a guess: {guesses} of the flows never ran here)" if guesses else ""
    return f"{len(cells):,} cell(s), about {duration(sum(cell.seconds for cell in cells))} of CPU time{doubt}"


def _run_here(ledger: Ledger, jobs: Iterator[Job], patience: float) -> Iterator[Job] | None:
    """Work in this process, and return the jobs that are left if they outlast `patience` seconds."""
    started = time.monotonic()
    with threadpool_limits(1), remembering(ledger.store.memo):
        for job in jobs:
            opened = job.open_cell
            estimator = opened.cell.flow.estimator
            may_be_long = opened.shares_work and not needs_all_splits(estimator)
            if patience < math.inf and (may_be_long or time.monotonic() - started > patience):
                return chain([job], jobs)
            for outcome in work(opened.task, estimator, job.positions):
                ledger.take(opened, outcome)
    return None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
