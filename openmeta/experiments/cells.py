"""Getting cells: each is found in the database or run, and its task is pulled when that is needed."""

import logging
from collections.abc import Callable, Sequence

import pandas as pd

from openmeta.errors import InputError
from openmeta.exchange.client import Client
from openmeta.exchange.identity import confirm_server
from openmeta.exchange.pull import catch_up, ensure_available, pull_suite, pull_tasks
from openmeta.flows.resolve import Flow
from openmeta.learners.identity import estimators_in
from openmeta.measures.catalogue import Measure
from openmeta.runner.plan import Cell, plan
from openmeta.runner.run import RunOptions, describe_cost, run_cells
from openmeta.store.aliases import USER
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

Designs = Sequence[tuple[Sequence[int], Sequence[Flow]]]  # each is tasks by flows


def find_tasks(
    store: Store,
    client: Client,
    tasks: Sequence[int | str],
    suite: int | str | None,
    where: str | None,
    data: bool = True,
    are_typed: bool = True,
) -> list[int]:
    """A number is the id on the client's server, and is pulled if it is new; anything else is a name in the cache."""
    names = list(dict.fromkeys(map(str, tasks)))
    for name in names:
        if not name.isdecimal():
            store.tasks.find(name)  # A slip of the pen is found before anything is fetched.
    named = [("task", name) for name in names] + ([] if suite is None else [("suite", str(suite))])
    if any(store.aliases.find(client.name, kind, key) for kind, key in named):
        confirm_server(store, client)
    # With a condition, the qualities come first and decide whose data is needed.
    data = data and not where
    if suite is not None and str(suite).isdecimal() and not _is_known(store, client, "suite", suite):
        pull_suite(store, client, int(suite), data=data)
    numbers = [int(name) for name in names if name.isdecimal()]
    if new := [each for each in numbers if not _is_known(store, client, "task", each)]:
        pull_tasks(store, client, new, data, len(new) < len(names) or suite is not None, are_typed)
    catch_up(store, client, store.tasks.select(names, suite, server=client.name))
    if where:
        store.qualities.compute_named(store.tasks.select(names, suite, server=client.name), where)
    task_ids = store.tasks.select(names, suite, where, client.name)
    if not task_ids:
        raise InputError(f"no task meets the condition {where!r}" if where else f"the suite {suite} has no tasks")
    return task_ids


def check_suited(store: Store, designs: Designs, measure: Measure | None = None) -> None:
    """Raise `InputError` if a flow, or the measure, does not suit one of its tasks."""
    for task_ids, flows in designs:
        examples = {store.tasks.kind(task_id): task_id for task_id in reversed(task_ids)}
        for kind, task_id in examples.items():
            task = f"task {store.tasks.name(task_id)}"
            try:
                for flow in flows:
                    flow.require(kind, task)
                if measure is not None:
                    measure.require(kind, task)
            except InputError as error:
                other = next((each for each in examples if each != kind), None)
                way_on = f", or keep to the other tasks with --where \"kind = '{other}'\"" if other else ""
                raise InputError(f"{error}{way_on}") from None


def warm_started(store: Store, designs: Designs, keep: bool = True) -> list[tuple[list[int], tuple[Flow, ...]]]:
    """The designs with each `warm_start=true` replaced by the settings for its task, as far as the data is known."""
    found = [(list(task_ids), tuple(flow for flow in flows if not _is_open(flow))) for task_ids, flows in designs]
    if waiting := [(task_ids, flow) for task_ids, flows in designs for flow in flows if _is_open(flow)]:
        from openmeta.advice.warm_start import WarmStarts  # It imports ConfigSpace, which is slow.

        store.qualities.compute_missing(task_id for task_ids, _ in waiting for task_id in task_ids)
        starts = WarmStarts(store, keep)
        found += [([task_id], (starts.resolved(task_id, flow),)) for task_ids, flow in waiting for task_id in task_ids]
    return found


def complete(
    store: Store,
    client: Client,
    designs: Designs,
    options: RunOptions,
    on_run: Callable[[int], None] | None = None,
) -> list[int]:
    """Run what is missing of each design, and return the runs of all their cells. Tasks that fail to come have none."""
    check_suited(store, designs)
    designs = warm_started(store, designs)
    needed = [cell.task_id for cell in missing_cells(store, designs, options.retry_failed)]
    # A task whose data arrives may turn out to be one that has the runs already.
    merged = ensure_available(store, client, needed, has_others=bool(stored_runs(store, designs)))
    missing = {*needed} - merged.keys()
    designs = [([merged.get(task_id, task_id) for task_id in task_ids], flows) for task_ids, flows in designs]
    store.qualities.compute_missing(merged.values())
    designs = warm_started(store, designs)
    cells = [cell for cell in missing_cells(store, designs, options.retry_failed) if cell.task_id not in missing]
    new = run_cells(store, cells, options, on_run)
    run_ids = stored_runs(store, designs)
    if earlier := store.run_ids(RunQuery(runs={*run_ids} - {*new}, status="failed")):
        logger.warning("%d cell(s) failed earlier, and count as done; --retry-failed tries them again", len(earlier))
    return run_ids


def missing_cells(store: Store, designs: Designs, retry_failed: bool = False) -> list[Cell]:
    cells = (cell for task_ids, flows in designs for cell in plan(store, task_ids, flows, retry_failed).missing)
    return list({(cell.task_id, cell.flow.setup.key): cell for cell in cells}.values())


def stored_runs(store: Store, designs: Designs) -> list[int]:
    return list(dict.fromkeys(run_id for task_ids, flows in designs for run_id in plan(store, task_ids, flows).stored))


def preview(store: Store, designs: Designs, retry_failed: bool) -> pd.DataFrame:
    """The missing cells with their estimated times."""
    check_suited(store, designs)
    cells = missing_cells(store, warm_started(store, designs, keep=False), retry_failed)
    logger.info("missing: %s", describe_cost(cells) if cells else "nothing")
    names = {task_id: store.tasks.name(task_id) for task_id in {cell.task_id for cell in cells}}
    rows = [(names[cell.task_id], cell.flow.setup.flow, cell.flow.setup.expression, cell.seconds) for cell in cells]
    return pd.DataFrame(rows, columns=["task", "flow", "setup", "estimated_seconds"])


def _is_open(flow: Flow) -> bool:
    """Return whether it has a tuner that waits for the settings to start from."""
    return any(
        hasattr(part, "space") and part.warm_start is True
        for part in estimators_in(flow.estimator)
        if hasattr(part, "warm_start")
    )


def _is_known(store: Store, client: Client, kind: str, key: int | str) -> bool:
    return any(store.aliases.find(server, kind, key) for server in (client.name, USER))
