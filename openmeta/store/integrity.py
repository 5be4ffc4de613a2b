"""Checking the database, and the files against it; and repairing what can be, with no network.

Checks take no lock. A repair takes the write lock and checks again, since a study may have been there meanwhile.
"""

import shlex
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.errors import InputError, OpenMetaError
from openmeta.store import files, schema
from openmeta.store.aliases import ALIASED_TABLES
from openmeta.store.runs import LOCAL
from openmeta.store.soundness import why_unfit
from openmeta.store.space import disk_use, free_space, set_aside
from openmeta.store.store import Store


@dataclass(frozen=True, eq=False)
class Checkup:
    """`problems` has a row for each: the `problem`, whether it `is_repaired`, and the `remedy`, applied or advised."""

    problems: pd.DataFrame
    disk_use: pd.DataFrame


class _Problem(NamedTuple):
    problem: str
    is_repaired: bool
    remedy: str


def check_cache(store: Store, dry_run: bool, free: bool, recompute: Callable[[int], bool]) -> Checkup:
    """Check and repair a cache. `recompute` runs a local run again, and returns whether it did."""
    if not store.database.path.exists():
        raise InputError(f"{store.folder} is no cache, as it has no {store.database.path.name}; give --cache DIR")
    if dry_run and free:
        raise InputError("--dry-run changes nothing, so it does not go with --free")
    if free:
        store.database.require_writable()
    checks = _Checks(store, not (dry_run or store.database.is_read_only), recompute)
    problems = [*checks.check_pages(), *checks.check_views(), *checks.check_references(), *checks.check_files()]
    _refuse_emptied(store)
    if free:
        free_space(store)
    return Checkup(pd.DataFrame(problems, columns=_Problem._fields).astype({"is_repaired": bool}), disk_use(store))


def _refuse_emptied(store: Store) -> None:
    """No command deletes a dataset, and no run is stored without one. Every file would pass for an orphan."""
    has_predictions = any(store.folder.glob("predictions/*/*.parquet"))
    if has_predictions and not store.database.value("SELECT 1 FROM dataset LIMIT 1"):
        raise OpenMetaError(
            f"{store.database.path} is empty, but the cache has files of predictions, so its content was lost; "
            "restore a copy, or delete the folder"
        )


class _Checks:
    def __init__(self, store: Store, may_repair: bool, recompute: Callable[[int], bool]) -> None:
        self._store, self._database, self._may_repair = store, store.database, may_repair
        self._recompute = recompute

    def check_pages(self) -> Iterator[_Problem]:
        """A damaged database is no measure for the files, so nothing more is checked."""
        damage = self._damage()
        if damage and self._may_repair:
            with suppress(OpenMetaError, sqlite3.DatabaseError), self._store.transaction() as connection:
                connection.execute("REINDEX")
                if self._damage():
                    raise OpenMetaError("more than an index is damaged")
            if not self._damage():
                yield _Problem(f"the database was damaged ({damage})", True, "its indexes are rebuilt")
                return
        if damage:
            raise OpenMetaError(
                f"{self._database.path} is damaged ({damage}), and nothing was changed; restore a copy, or save what "
                "is left with the `.recover` command of sqlite3"
            )

    def check_views(self) -> Iterator[_Problem]:
        present = self._database.column("SELECT name FROM sqlite_schema")
        for name, statement in schema.views().items():
            if name in present:
                continue
            problem = f"the view {name} is gone"
            if self._may_repair:
                self._database.write(statement)
                yield _Problem(problem, True, "it is made again")
            else:
                yield _untouched(problem)

    def check_references(self) -> Iterator[_Problem]:
        """Other SQL tools delete rows without those that depend on them."""
        broken = {(row[0], row[2], row[3]) for row in self._database.rows("PRAGMA foreign_key_check")}
        for table, parent, number in sorted(broken):
            query = 'SELECT "from", on_delete FROM pragma_foreign_key_list(?) WHERE id = ?'
            column, on_delete = self._database.rows(query, (table, number))[0]
            if on_delete == "CASCADE":
                yield from self._strays(table, f"{column} NOT IN (SELECT id FROM {parent})", parent)
            else:
                yield _Problem(f"rows of the table {table} refer to a {parent} that is gone", False, "restore a copy")
        for kind in ALIASED_TABLES:
            yield from self._strays("alias", f"kind = '{kind}' AND local_id NOT IN (SELECT id FROM {kind})", kind)

    def check_files(self) -> Iterator[_Problem]:
        for task_id in self._database.column("SELECT id FROM task ORDER BY id"):
            task = self._load(task_id)
            if isinstance(task, str):
                yield self._repair_task(task_id, f"task {self._store.tasks.name(task_id)}: {task}")
                task = self._load(task_id)
            data = task if isinstance(task, Task) else None
            query = "SELECT id FROM run WHERE task_id = ? AND predictions NOT NULL ORDER BY id"
            for run_id in self._database.column(query, (task_id,)):
                if flaw := self._flaw(run_id, data):
                    yield self._repair_run(run_id, data, f"run {run_id}: {flaw}")

    def _damage(self) -> str | None:
        try:
            found = self._database.connection().execute("PRAGMA integrity_check(1)").fetchone()[0]
        except sqlite3.DatabaseError as error:
            if not error.sqlite_errorname.startswith("SQLITE_CORRUPT"):
                with self._database.explained():
                    raise
            found = str(error)
        return None if found == "ok" else found.splitlines()[-1]

    def _strays(self, table: str, condition: str, parent: str) -> Iterator[_Problem]:
        if count := self._database.value(f"SELECT count(*) FROM {table} WHERE {condition}"):
            if self._may_repair:
                self._database.write(f"DELETE FROM {table} WHERE {condition}")
            problem = f"{count:,} row(s) of the table {table} belong to a {parent} that is gone"
            yield _Problem(problem, True, "they are deleted") if self._may_repair else _untouched(problem)

    def _load(self, task_id: int) -> Task | str | None:
        """The task, or what is wrong with its files, or None if the cache is not meant to have any."""
        try:
            return self._store.tasks.load(task_id) if self._store.tasks.has_data(task_id) else None
        except files.DamagedFile as error:
            return str(error)

    def _repair_task(self, task_id: int, problem: str) -> _Problem:
        if not self._may_repair:
            return _untouched(problem)
        with self._store.transaction():
            if not isinstance(self._load(task_id), str) or self._split_again(task_id):
                return _Problem(problem, True, "its splits are drawn again, the same as before")
            servers = [server for server, key in self._store.aliases.of("task", task_id) if server and key.isdigit()]
            if not servers:
                return _Problem(problem, False, "add its file again, or import a cache that has it")
            self._database.write("UPDATE task SET splits_hash = NULL WHERE id = ?", (task_id,))
        return _Problem(problem, True, f"the next pull or run fetches its data from {servers[0]}")

    def _split_again(self, task_id: int) -> bool:
        tasks = self._store.tasks
        procedure = self._database.value("SELECT procedure FROM task WHERE id = ?", (task_id,))
        try:
            dataset = tasks.load_dataset(tasks.dataset_id(task_id))
            task = Task(dataset, make_splits(dataset, procedure))
        except (files.DamagedFile, InputError):
            return False
        return task.hash == tasks.hash(task_id) and bool(tasks.attach(task_id, task))

    def _flaw(self, run_id: int, task: Task | None) -> str | None:
        try:
            predictions = self._store.runs.read_predictions(run_id)
        except files.DamagedFile as error:
            return str(error)
        if predictions is None or task is None:
            return None
        run = self._database.rows("SELECT * FROM run WHERE id = ?", (run_id,))
        # Runs often tie in accuracy. Other measures are surely by our definitions only in a local run.
        names = (
            ("accuracy", "kappa", "mean_absolute_error") if run and run[0]["origin"] == LOCAL else ("accuracy", "rmse")
        )
        return why_unfit(predictions, task, {name: row[name] for row in run for name in names})

    def _repair_run(self, run_id: int, task: Task | None, problem: str) -> _Problem:
        if not self._may_repair:
            return _untouched(problem)
        with self._store.transaction():
            if not self._flaw(run_id, task):
                return _Problem(problem, True, "another process has replaced it")
            origin, file = self._database.rows("SELECT origin, predictions FROM run WHERE id = ?", (run_id,))[0]
            # It may be another run's only copy, or the stored score may be what is wrong.
            with suppress(files.DamagedFile, FileNotFoundError):
                set_aside(files.predictions_path(self._store.folder, file))
            if origin != LOCAL:
                self._store.runs.forget_predictions(run_id)
                return _Problem(problem, True, "it keeps its scores; pull or import its predictions again")
        if task is not None and self._recompute(run_id) and not self._flaw(run_id, task):
            return _Problem(problem, True, "it is computed again")
        names = self._database.rows("SELECT task, setup FROM results WHERE run_id = ?", (run_id,))[0]
        command = shlex.join(["openmeta", "run", "--task", names[0], "--flow", names[1], "--retry-failed"])
        return _Problem(problem, False, f"`{command}` computes it again, and `openmeta delete --run {run_id}` drops it")


def _untouched(problem: str) -> _Problem:
    return _Problem(problem, False, "`openmeta doctor` tries to repair it, where it may write")
