"""Which cells a question needs, which of them the database has, and what the rest may cost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from openmeta.flows.resolve import Flow
from openmeta.store.runs import LOCAL, RunQuery
from openmeta.store.store import Store

# The guess for a flow that never ran here, per value in a training set: about what a decision tree needs.
_UNTRIED_RATE = 3e-7
_SECONDS_PER_FOLD = 5e-4
_UNKNOWN_SIZE = (10, 1e6)
_LARGE_TRAINING_SET = 25_000_000  # values, so 200 MB


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    task_id: int
    flow: Flow
    seconds: float  # an estimate
    is_guess: bool  # no run of this flow was there to go by


@dataclass(frozen=True)
class Plan:
    missing: list[Cell]
    stored: list[int]  # the ids of runs, failed ones too


def plan(store: Store, task_ids: Sequence[int], flows: Sequence[Flow], retry_failed: bool = False) -> Plan:
    """Only local runs fill a cell; with `retry_failed`, none that failed or lost its file. Nothing is written."""
    sizes = store.task_sizes()
    rates_by_flow: dict[str, float | None] = {}
    missing, stored = [], []
    for flow in {flow.setup.key: flow for flow in flows}.values():
        setup_id = store.setups.find(flow.setup)
        query = RunQuery(setups=[setup_id] if setup_id else [], origin=LOCAL)
        runs = store.rows(query.select("task_id, run_id, status, cpu_seconds, has_predictions")) if setup_id else []
        done = {
            task_id: run_id
            for task_id, run_id, status, _, had_file in runs
            if not retry_failed or (status == "ok" and (not had_file or store.runs.has_predictions(run_id)))
        }
        if flow.setup.flow not in rates_by_flow:
            rates_by_flow[flow.setup.flow] = _rate(_times_of_flow(store, flow.setup.flow), sizes)
        rate = _rate([(run["task_id"], run["cpu_seconds"]) for run in runs], sizes) or rates_by_flow[flow.setup.flow]
        for task_id in dict.fromkeys(task_ids):
            if task_id in done:
                stored.append(done[task_id])
            else:
                folds, size = sizes.get(task_id, _UNKNOWN_SIZE)
                seconds = folds * _SECONDS_PER_FOLD + size * (rate or _UNTRIED_RATE)
                missing.append(Cell(task_id, flow, seconds, is_guess=rate is None))
    return Plan(missing, stored)


def largest_first(cells: Sequence[Cell]) -> list[Cell]:
    """A task's cells stay together, so that it is loaded once; long work goes first, so that cores end together."""
    totals: dict[int, float] = defaultdict(float)
    for cell in cells:
        totals[cell.task_id] += cell.seconds
    return sorted(cells, key=lambda cell: (-totals[cell.task_id], cell.task_id, -cell.seconds))


def large_tasks(store: Store) -> set[int]:
    return {task_id for task_id, (folds, size) in store.task_sizes().items() if size > folds * _LARGE_TRAINING_SET}


def _times_of_flow(store: Store, flow: str) -> list[tuple[int, float]]:
    query = RunQuery(flows=[flow], origin=LOCAL).select("task_id, cpu_seconds")
    return [(row[0], row[1]) for row in store.rows(f"{query} LIMIT 500")]


def _rate(times: Sequence[tuple[int, float | None]], sizes: dict[int, tuple[int, float]]) -> float | None:
    """Seconds per unit of size, judged by the larger half of the tasks, where fixed costs distort least."""
    known = sorted((sizes[task_id][1], seconds) for task_id, seconds in times if seconds and task_id in sizes)
    return median(seconds / size for size, seconds in known[len(known) // 2 :]) if known else None
