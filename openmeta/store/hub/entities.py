"""The things that a hub serves, each kind as one query. Kinds have OpenML's names: `data`, `task`, `flow`, ..."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from openmeta.store.runs import RunQuery
from openmeta.store.store import Store

Row = dict[str, Any]

OWNER = 1  # the user behind whatever was not uploaded
SERVED = RunQuery(protocol="standard")  # Optimistic runs would corrupt the leaderboards of whoever pulls them.

_TABLES = {"data": "dataset", "task": "task", "flow": "hub_flow", "study": "suite"}
# By a kind and what may use it, the rows that do.
_USES = {
    ("data", "task"): "task WHERE dataset_id = ?",
    ("task", "run"): "run WHERE task_id = ?",
    ("flow", "run"): "hub_setup JOIN hub_run ON setup_id = id WHERE flow_id = ?",
    ("flow", "flow"): "hub_component WHERE component_id = ?",
}


def _with_upload(kind: str, select: str) -> str:
    """Clients expect an uploader and a date also for what was in the cache all along."""
    return f"""SELECT entity.*, coalesce(uploader, {OWNER}) AS uploader, details,
        coalesce(created, '1970-01-01 00:00:00') AS created,
        coalesce(json_extract(details, '$.status'), 'active') AS status
    FROM ({select}) AS entity LEFT JOIN hub_upload ON (hub_upload.kind, hub_upload.id) = ('{kind}', entity.id)"""


def select_runs(query: RunQuery) -> str:
    """Return the statement for a query's runs. One that failed its audit is served as rejected, with no scores."""
    return f"""SELECT run_id AS id, task_id, task_type, procedure, dataset_id, dataset AS data_name, created,
        hub_run.setup_id, flow_id, full_name AS flow_name, settings, setup_string, uploader, files, has_predictions,
        hub_run.details AS run_details, status = 'failed' OR audit IS 'failed' AS is_rejected,
        iif(audit IS 'failed', 'This run failed its audit.', reason) AS error,
        iif(files IS NULL AND status = 'failed', coalesce(reason, 'failed'), error_message) AS error_message,
        coalesce(procedure NOT LIKE 'curve%' AND procedure != 'loo', TRUE) AS serves_folds
    FROM ({query.select()}) JOIN hub_run USING (run_id) JOIN hub_setup ON hub_setup.id = hub_run.setup_id
    JOIN ({_FLOWS}) AS flow ON flow.id = flow_id
    JOIN (SELECT id, procedure, {_TASK_TYPE} FROM task) AS task ON task.id = task_id"""


# OpenML's numbers for regression, a learning curve and classification.
_TASK_TYPE = "iif(task.kind = 'regression', 2, iif(procedure LIKE 'curve%', 3, 1)) AS task_type"
_FLOWS = "SELECT *, name || '(' || version || ')' AS full_name FROM hub_flow"
_VERSION = "SELECT count(*) FROM dataset AS earlier WHERE earlier.name = dataset.name AND earlier.id <= dataset.id"
_DATASETS = _with_upload("data", f"SELECT *, ({_VERSION}) AS version FROM dataset")
_TASKS = f"""SELECT task.*, {_TASK_TYPE}, data.name AS data_name, target, status AS data_status
    FROM task JOIN ({_DATASETS}) AS data ON data.id = dataset_id"""
SELECT = {
    "data": _DATASETS,
    "task": _with_upload("task", _TASKS),
    "flow": _with_upload("flow", _FLOWS),
    "setup": "SELECT * FROM hub_setup",
    "run": select_runs(SERVED),
    "study": _with_upload("study", "SELECT id, name AS alias FROM suite"),
    "user": "SELECT id, name AS username FROM hub_user",
}


def read_rows(store: Store, statement: str, *arguments: object) -> list[Row]:
    """Return a statement's rows, each with the details of its upload among its columns."""
    rows = map(dict, store.rows(statement, arguments))
    return [json.loads(row["details"]) | row if row.get("details") else row for row in rows]


def find(store: Store, kind: str, **columns: object) -> Row | None:
    """Return the entity whose columns have these values."""
    condition = " AND ".join(f"{name} = ?" for name in columns)
    return next(iter(read_rows(store, f"SELECT * FROM ({SELECT[kind]}) WHERE {condition}", *columns.values())), None)


def user_id(store: Store, name: str | None) -> int:
    """Return a user's id. The user is stored if new."""
    with store.transaction():
        known = store.value("SELECT id FROM hub_user WHERE name = ?", (name,))
        return known or store.database.write("INSERT INTO hub_user (name) VALUES (?)", (name,))


def record_upload(
    store: Store, kind: str, entity_id: int, user: int, details: Mapping[str, object], tags: Iterable[str] = ()
) -> None:
    """Record who uploaded an entity. Called again, it changes only the given details, and None removes one."""
    store.database.write(
        "INSERT INTO hub_upload VALUES (?, ?, ?, ?, json_patch('{}', ?)) "
        "ON CONFLICT DO UPDATE SET details = json_patch(details, ?)",
        (kind, entity_id, user, datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S"), *[json.dumps(details)] * 2),
    )
    add_tags(store, kind, entity_id, user, tags)


def tags(store: Store, kind: str, entity_id: int) -> dict[str, int]:
    """Return an entity's tags, each with the user who gave it."""
    return dict(
        map(tuple, store.rows("SELECT tag, uploader FROM hub_tag WHERE kind = ? AND id = ?", (kind, entity_id)))
    )


def add_tags(store: Store, kind: str, entity_id: int, user: int, names: Iterable[str]) -> None:
    rows = [(kind, entity_id, name, user) for name in names]
    store.database.write_many("INSERT OR IGNORE INTO hub_tag VALUES (?, ?, ?, ?)", rows)


def remove_tag(store: Store, kind: str, entity_id: int, name: str) -> None:
    store.database.write("DELETE FROM hub_tag WHERE kind = ? AND id = ? AND tag = ?", (kind, entity_id, name))


def is_used(store: Store, kind: str, entity_id: int, by: str) -> bool:
    return bool(store.value(f"SELECT 1 FROM {_USES[kind, by]} LIMIT 1", (entity_id,)))


def delete(store: Store, kind: str, entity_id: int) -> None:
    """Delete a dataset, task, flow or study, and all that is said of it."""
    with store.transaction() as connection:
        connection.execute(f"DELETE FROM {_TABLES[kind]} WHERE id = ?", (entity_id,))
        connection.execute("DELETE FROM alias WHERE kind = ? AND local_id = ?", (_TABLES[kind], entity_id))
        for notes in ("hub_upload", "hub_tag"):
            connection.execute(f"DELETE FROM {notes} WHERE kind = ? AND id = ?", (kind, entity_id))
