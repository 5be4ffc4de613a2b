"""Deleting runs, with all that belongs to them."""

import logging
from collections.abc import Callable
from typing import Any

import pandas as pd

from openmeta.errors import InputError
from openmeta.lookup.filters import run_query, why_none
from openmeta.store.batches import chunks, in_transactions
from openmeta.store.publications import count_sent
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

_RUNS_AT_ONCE = 200
AMONG = "IN (SELECT value FROM json_each(?))"


def delete_runs(
    store: Store, server: str, *, dry_run: bool = False, confirm: Callable[[str], bool] | None = None, **filters: Any
) -> pd.DataFrame:
    """Their rows of `results`. Only the runs that were described go, and none that a study has added since."""
    chosen = run_query(store, server, filters)
    if filters.get("tasks") is not None and filters.get("suite") is not None:
        by_task, by_suite = (run_query(store, server, filters | {other: None}) for other in ("suite", "tasks"))
        if store.run_ids(by_task) != store.run_ids(by_suite):
            raise InputError("--task with --suite could mean the tasks of either or of both; delete by one at a time")
    if chosen == RunQuery():
        raise InputError(
            "name the runs to delete, with --run, --task, --suite, --where, --flow, --origin, --status, --protocol "
            "or --audit"
        )
    if not dry_run:
        store.require_writable()
    run_ids = store.run_ids(chosen)
    table = store.results(RunQuery(runs=run_ids))
    if not run_ids:
        logger.warning("%s", why_none(store, chosen))
    elif dry_run:
        logger.info("%s", _describe(store, table))
    elif confirm and not confirm(_describe(store, table)):
        raise InputError("nothing was deleted")
    else:
        in_transactions(store, chunks(run_ids, _RUNS_AT_ONCE), store.runs.delete)
        logger.info("deleted %s run(s)", f"{len(run_ids):,}")
    return table


def _describe(store: Store, table: pd.DataFrame) -> str:
    origins = ", ".join(f"{count:,} from {origin}" for origin, count in table["origin"].value_counts().items())
    text = (
        f"{len(table):,} run(s) to delete, of {table['setup_id'].nunique():,} setup(s) on "
        f"{table['task_id'].nunique():,} task(s): {origins}."
    )
    if published := count_sent(store, table["run_id"].tolist()):
        text += f" {published:,} are published and stay on their server, where running and publishing them again would "
        text += "put a second copy; `openmeta unpublish` can remove them only now."
    return text
