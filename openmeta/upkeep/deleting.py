"""Deleting runs, with all that belongs to them."""

import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from openmeta.errors import InputError
from openmeta.exchange.listing import chunks
from openmeta.lookup.filters import run_query, why_none
from openmeta.store import files, listings
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store
from openmeta.upkeep.turns import in_turns

logger = logging.getLogger(__name__)

_RUNS_AT_ONCE = 200
AMONG = "IN (SELECT value FROM json_each(?))"


def delete_runs(
    store: Store, server: str, *, dry_run: bool = False, confirm: Callable[[str], bool] | None = None, **filters: Any
) -> pd.DataFrame:
    """Their rows of `results`. Only the runs that were described go, and none that a study has added since."""
    chosen = run_query(store, server, filters)
    if filters.get("tasks") is not None and filters.get("suite") is not None:
        raise InputError("--task with --suite could mean the tasks of either or of both; delete by one at a time")
    if chosen == RunQuery():
        raise InputError(
            "name the runs to delete, with --run, --task, --suite, --where, --flow, --origin, --status or --protocol"
        )
    if not dry_run:
        store.database.require_writable()
    last_id = store.database.value("SELECT coalesce(max(id), 0) FROM run")
    run_ids = store.run_ids(chosen)
    table = listings.results(store, run_ids)
    if not run_ids:
        logger.warning("%s", why_none(store, chosen))
    elif dry_run:
        logger.info("%s", _describe(store, table))
    elif confirm and not confirm(_describe(store, table)):
        raise InputError("nothing was deleted")
    else:
        paths: list[Path] = []
        in_turns(store, chunks(run_ids, _RUNS_AT_ONCE), lambda some: paths.extend(_delete_rows(store, some)))
        # Files go once their rows have, so a kill in between leaves orphans, and no run without its file.
        in_turns(store, chunks(paths, 10 * _RUNS_AT_ONCE), partial(_delete_files, store, last_id))
        logger.info("deleted %s run(s)", f"{len(run_ids):,}")
    return table


def _describe(store: Store, table: pd.DataFrame) -> str:
    origins = ", ".join(f"{count:,} from {origin}" for origin, count in table["origin"].value_counts().items())
    text = (
        f"{len(table):,} run(s) to delete, of {table['setup_id'].nunique():,} setup(s) on "
        f"{table['task_id'].nunique():,} task(s): {origins}."
    )
    query = f"SELECT count(DISTINCT run_id) FROM publication WHERE (remote_id NOT NULL OR attempts) AND run_id {AMONG}"
    if published := store.database.value(query, [json.dumps(table["run_id"].tolist())]):
        text += f" {published:,} are published and stay on their server, where running and publishing them again would "
        text += "put a second copy; `openmeta unpublish` can remove them only now."
    return text


def _delete_rows(store: Store, run_ids: Sequence[int]) -> list[Path]:
    """Returns their files."""
    database, ids = store.database, [json.dumps(list(run_ids))]
    paths = []
    for file in database.column(f"SELECT predictions FROM run WHERE predictions NOT NULL AND id {AMONG}", ids):
        with suppress(files.DamagedFile):
            paths.append(files.predictions_path(store.folder, file))
    database.write(f"DELETE FROM run WHERE id {AMONG}", ids)
    database.write(f"DELETE FROM alias WHERE kind = 'run' AND local_id {AMONG}", ids)
    database.write(f"DELETE FROM hub_tag WHERE kind = 'run' AND id {AMONG}", ids)
    return paths


def _delete_files(store: Store, last_id: int, paths: Sequence[Path]) -> None:
    """A cell that was run again meanwhile has its file under the same name."""
    newer = store.database.column("SELECT predictions FROM run WHERE id > ? AND predictions NOT NULL", (last_id,))
    for path in set(paths) - {store.folder / file for file in newer}:
        path.unlink(missing_ok=True)
