"""The members of a hub's studies. Every suite is a study, and a study of runs is also the suite of their tasks."""

from collections.abc import Sequence

from openmeta.store.aliases import USER
from openmeta.store.hub.entities import SELECT, Row, read_rows
from openmeta.store.sql import among
from openmeta.store.store import Store


def find_study(store: Store, alias: str) -> int | None:
    return store.aliases.find(USER, "suite", alias) or store.value("SELECT id FROM suite WHERE name = ?", (alias,))


def add_study(store: Store, alias: str) -> int:
    """Store an empty study, and return its id. Without an alias it is named by that id."""
    number = store.value("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'suite'")
    return store.tasks.add_suite(alias or f"study #{number}", [])


def members(store: Store, study_id: int, kind: str) -> list[Row]:
    """Return a study's runs by id, or its tasks in the order in which they came."""
    table, order = ("hub_study_run", "id") if kind == "run" else ("suite_task", "member.rowid")
    query = f"SELECT * FROM {table} AS member JOIN ({SELECT[kind]}) ON id = member.{kind}_id WHERE suite_id = ?"
    return read_rows(store, f"{query} ORDER BY {order}", study_id)


def attach(store: Store, study_id: int, task_id: int, run_id: int | None = None) -> None:
    store.database.write("INSERT OR IGNORE INTO suite_task VALUES (?, ?)", (study_id, task_id))
    if run_id:
        store.database.write("INSERT OR IGNORE INTO hub_study_run VALUES (?, ?)", (study_id, run_id))


def detach(store: Store, study_id: int, kind: str, ids: Sequence[int]) -> None:
    """Take runs or tasks out of a study. A task leaves with its last run."""
    leaving = among("task_id", ids)
    if kind == "run":
        store.database.write(f"DELETE FROM hub_study_run WHERE suite_id = ? AND {among('run_id', ids)}", (study_id,))
        leaving = "task_id NOT IN (SELECT task_id FROM hub_study_run JOIN run ON id = run_id WHERE suite_id = :study)"
    store.database.write(f"DELETE FROM suite_task WHERE suite_id = :study AND {leaving}", {"study": study_id})


def studies_with(store: Store, run_id: int) -> list[int]:
    return store.column("SELECT suite_id FROM hub_study_run WHERE run_id = ?", (run_id,))
