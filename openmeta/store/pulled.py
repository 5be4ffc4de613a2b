"""What the cache knows of a server's runs, flows and tasks."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from openmeta.data.task import Task
from openmeta.store.aliases import USER
from openmeta.store.runs import LOCAL, RunQuery
from openmeta.store.sql import among
from openmeta.store.store import Store


class KnownRun(NamedTuple):
    run_id: int
    is_own: bool
    status: str
    asked: frozenset[str]  # measures, `folds`, `predictions`, `trace`: what the server may lack is asked for once


def known_runs(store: Store, server: str) -> dict[int, KnownRun]:
    """Return the pulled and published runs by the server's ids."""
    rows = store.rows(
        "SELECT key, run.id, origin = ?, status, details FROM alias JOIN run ON run.id = local_id "
        "WHERE server = ? AND kind = 'run'",
        (LOCAL, server),
    )
    asked = {text: frozenset(json.loads(text or "{}").get("asked", ())) for text in {row[4] for row in rows}}
    return {int(key): KnownRun(run_id, is_own, status, asked[text]) for key, run_id, is_own, status, text in rows}


def flow_id_of(store: Store, setup_id: int) -> int:
    return store.value("SELECT flow_id FROM setup WHERE id = ?", (setup_id,))


def task_details(store: Store, server: str, task_ids: Iterable[int]) -> dict[int, tuple[int, dict[str, Any]]]:
    """Return, by the server's id of each of these tasks that has one, our id and what is noted of it."""
    query = (
        f"SELECT key, local_id, details FROM alias WHERE server = ? AND kind = 'task' AND {among('local_id', task_ids)}"
    )
    rows = store.rows(f"{query} ORDER BY local_id", (server,))
    return {int(key): (task_id, json.loads(text or "{}")) for key, task_id, text in rows if key.isdecimal()}


def note_problem(store: Store, server: str, key: int, problem: str) -> None:
    """Remember why a task could not be pulled, until its data comes. It is made without data if it is new."""
    details = store.aliases.details(server, "task", key) | {"problem": problem}
    store.aliases.put(server, "task", key, store.tasks.stub(server, key), details)


def missing_note(store: Store, task_ids: Iterable[int]) -> str | None:
    """Return a sentence that names those of the tasks that could not be pulled, if there are any."""
    rows = store.rows(
        "SELECT name, json_extract(details, '$.problem') AS problem FROM task JOIN alias ON local_id = task.id "
        f"WHERE alias.kind = 'task' AND {among('task.id', task_ids)} AND splits_hash IS NULL AND problem NOT NULL "
        "ORDER BY task.id"
    )
    return describe_missing(dict(map(tuple, rows))) if rows else None


def describe_missing(problems: Mapping[Any, str]) -> str:
    """Return a sentence on the tasks that could not be pulled. `problems` has the reason for each one's name."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in problems.items():
        by_reason.setdefault(reason, []).append(str(name))
    listed = "; ".join(f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())
    return f"{len(problems)} task(s) are missing, as they could not be pulled: {listed}"


def replace_task(store: Store, server: str, key: int, task: Task, finding: Mapping[str, str]) -> int:
    """Let a server's id mean a mended task, and return our id for it. Call it in a transaction.

    The server's runs move over. The old task stays under another name, with our runs on it and on its samples; those
    get the audit `finding`, and so count nowhere, unless the user added the very same data as their own.
    """
    old, database = store.tasks.find(key, server), store.database
    old_dataset, details = store.tasks.dataset_id(old), store.aliases.details(server, "task", key)
    suites = "suite_id IN (SELECT local_id FROM alias WHERE server = :server AND kind = 'suite')"
    if not any(each == USER for each, _ in store.aliases.of("task", old)):
        store.tasks.rename("task", old, f"{key}@unmended", server)
        family = store.column("SELECT id FROM task WHERE instr(name || '/', ? || '/') = 1", (store.tasks.name(old),))
        for run_id in store.run_ids(RunQuery(tasks=family, is_local=True)):
            store.runs.put_parts(run_id, audit=finding)
        suites = "TRUE"
    store.aliases.remove(server, "task", key)
    new = store.tasks.attach(store.tasks.stub(server, key, dataset_name=task.dataset.name), task)
    store.aliases.put(server, "task", key, new, details)
    ids = {"server": server, "old": old, "new": new, "old_data": old_dataset, "new_data": store.tasks.dataset_id(new)}
    for statement in (
        "UPDATE OR IGNORE run SET task_id = :new WHERE task_id = :old AND origin != 'local'",
        f"UPDATE OR REPLACE suite_task SET task_id = :new WHERE task_id = :old AND {suites}",
        "INSERT OR IGNORE INTO property SELECT :new, name, value FROM property WHERE task_id = :old",
        "UPDATE alias SET local_id = :new_data WHERE (server, kind, local_id) = (:server, 'dataset', :old_data)",
        "UPDATE OR IGNORE quality SET dataset_id = :new_data WHERE dataset_id = :old_data AND source = :server",
    ):
        database.write(statement, ids)
    return new
