"""Somebody else's cache, read without changing a byte of it and without believing its schema or its paths."""

import json
import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from openmeta.data import limits
from openmeta.data.predictions import Predictions
from openmeta.data.task import Task
from openmeta.errors import InputError
from openmeta.flows.expression import packages_in
from openmeta.flows.setup import is_ours
from openmeta.store import disks, files, migration
from openmeta.store.database import Database, file_uri
from openmeta.store.runs.write import Runs
from openmeta.store.setups import Setups
from openmeta.store.soundness import is_in_bounds
from openmeta.store.store import DATABASE_NAME

Alias = tuple[str, str, str | None]  # server, key, details

_STORAGE = {"INTEGER": "'integer'", "REAL": "'real'", "TEXT": "'text'", "": "'integer', 'real', 'text'"}
_JSON_COLUMNS = {"details": dict, "versions": dict, "parameters": dict, "tags": list}
_LISTS_IN_DETAILS = {"asked": str, "tasks": int}
_HASH = "[0-9a-f]" * 32
# What no release writes, each as the rows that show it.
_IMPOSSIBLE = {
    "a dataset with a malformed hash": f"dataset WHERE hash NOT GLOB '{_HASH}'",
    "a task with a malformed hash": f"task WHERE hash NOT GLOB '{_HASH}'",
    "a task with a hash on a dataset without": "task JOIN dataset ON dataset.id = dataset_id "
    "WHERE task.hash NOT NULL AND dataset.hash IS NULL",
    "splits of a task without a hash or a procedure": "task WHERE splits_hash NOT NULL AND hash || procedure IS NULL",
    "a local run on unknown data": "run JOIN task ON task.id = task_id WHERE origin = 'local' AND hash IS NULL",
    "a run of unknown status": "run WHERE status NOT IN ('ok', 'failed', 'unscored')",
    "an id that is no number": "alias WHERE kind IN ('run', 'flow') AND CAST(CAST(key AS INTEGER) AS TEXT) != key",
}


def folder_of(path: Path) -> Path | None:
    """The cache that `path` names, as its folder or its database."""
    folder = path.parent if path.name == DATABASE_NAME else path
    return folder if (folder / DATABASE_NAME).is_file() else None


class OtherCache:
    """`database` is a checked copy, in this release's format."""

    def __init__(self, folder: Path, database: Database) -> None:
        self.folder, self.database, self.setups = folder, database, Setups(database)
        self.runs = Runs(database, folder)
        self.aliases = cache(self._aliases)

    def task(self, task_id: int) -> Task:
        name, dataset_hash, procedure, splits_hash, task_hash = self.database.rows(
            "SELECT dataset.name, dataset.hash, procedure, splits_hash, task.hash FROM task "
            "JOIN dataset ON dataset.id = dataset_id WHERE task.id = ?",
            (task_id,),
        )[0]
        path = self._plain(files.data_path(self.folder, "datasets", dataset_hash))
        splits = files.read_splits(self._plain(files.data_path(self.folder, "splits", splits_hash)), procedure)
        task = Task(files.read_dataset(path, name), splits)
        if task.hash != task_hash or not is_in_bounds(task):
            raise files.DamagedFile(f"{path} and its splits are not the task that the database describes")
        return task

    def predictions(self, file: str) -> Predictions:
        return files.read_predictions(self._plain(files.predictions_path(self.folder, file)))

    def may_run_its_own_code(self) -> bool:
        """Building a local run's flow again, as the advisor does, imports the modules that it names."""
        expressions = self.database.column("SELECT DISTINCT setup FROM results WHERE origin = 'local'")
        names = (name for _, _, names in os.walk(self.folder) for name in names)
        return any(map(_outside_packages, expressions)) and any(name.endswith(tuple(all_suffixes())) for name in names)

    def _aliases(self, kind: str) -> dict[int, list[Alias]]:
        """By the id of the row that they name."""
        found = defaultdict(list)
        for row_id, *alias in self.database.rows(
            "SELECT local_id, server, key, details FROM alias WHERE kind = ?", [kind]
        ):
            found[row_id].append((alias[0], alias[1], alias[2]))
        return found

    def _plain(self, path: Path) -> Path:
        """A link could lead to a file of ours, a pipe never ends, and a small file can unpack to any size."""
        if not (path.is_file() and path.resolve().is_relative_to(self.folder)):
            raise files.DamagedFile(f"{path} is missing, or no plain file within its cache")
        try:
            metadata = pq.read_metadata(path)
        except (OSError, pa.ArrowException, ValueError):
            raise files.DamagedFile(f"{path} is damaged, or may not be read") from None
        groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
        values = sum(group.column(number).num_values for group in groups for number in range(group.num_columns))
        if max(values, metadata.num_rows * metadata.num_columns) > limits.CELLS:
            raise files.DamagedFile(f"{path} has more than the limit of {limits.CELLS:,} values")
        return path


@contextmanager
def opened(folder: Path) -> Iterator[OtherCache]:
    """All that is wrong with its database shows here, before anything is merged."""
    folder = folder.resolve()
    source = folder / DATABASE_NAME
    with tempfile.TemporaryDirectory(prefix="openmeta-") as scratch:
        raw, clean = Path(scratch, "raw.db"), Path(scratch, "clean.db")
        with closing(Database(clean)) as database:
            try:
                _copy(source, raw)
                _rewrite(source, raw, clean)
                raw.unlink()
                other = OtherCache(folder, database)
                _check_values(other)
            except (sqlite3.Error, ArithmeticError, KeyError, RecursionError, TypeError, ValueError) as error:
                if getattr(error, "sqlite_errorname", "") == "SQLITE_FULL":
                    raise disks.full(Path(scratch).parent) from None
                raise InputError(f"cannot import {source}: {error!s:.200}; nothing was merged") from None
            yield other


def _copy(source: Path, copy: Path) -> None:
    """One that is in use is read under SQLite's locks. Any other is copied, as opening it would add side files."""
    log = Path(f"{source}-wal")
    if log.is_file() and Path(f"{source}-shm").is_file():
        address = f"{file_uri(source)}?mode=ro&readonly_shm=1"
        with closing(sqlite3.connect(address, uri=True)) as theirs, closing(sqlite3.connect(copy)) as ours:
            theirs.backup(ours)
        return
    before = source.stat().st_mtime_ns
    shutil.copyfile(source, copy)
    if log.is_file():
        shutil.copyfile(log, f"{copy}-wal")
    if source.stat().st_mtime_ns != before:
        raise ValueError("it changed while it was read, so try again")


def _rewrite(source: Path, raw: Path, clean: Path) -> None:
    """Their rows into our tables, so that our constraints hold, and none of their views or triggers ever runs."""
    with closing(sqlite3.connect(raw, isolation_level=None)) as theirs:
        theirs.execute("PRAGMA trusted_schema = OFF")
        if migration.format_of(theirs, source) == 0:
            raise ValueError("it is empty")
        for kind in ("trigger", "view"):
            migration.drop_all(theirs, kind)
        migration.bring_up_to_date(theirs, source, is_copy=True)
    with closing(sqlite3.connect(clean, isolation_level=None)) as ours:
        migration.bring_up_to_date(ours, clean)
        ours.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA trusted_schema = OFF")
        ours.execute("ATTACH ? AS raw", (str(raw),))
        for table in _merged_tables(ours):
            query = "SELECT name FROM pragma_table_xinfo(?, ?) WHERE NOT hidden ORDER BY name"
            columns = ours.execute(query, (table, "main")).fetchall()
            is_stored = ours.execute("SELECT 1 FROM raw.sqlite_schema WHERE name = ? AND rootpage", (table,)).fetchone()
            if not is_stored or ours.execute(query, (table, "raw")).fetchall() != columns:
                raise ValueError(f"its table {table} is not as openmeta makes it")
            names = ", ".join(name for (name,) in columns)
            ours.execute(f"INSERT INTO main.{table} ({names}) SELECT {names} FROM raw.{table} NOT INDEXED")
        ours.executescript("DETACH raw; PRAGMA journal_mode = WAL")


def _merged_tables(connection: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM main.sqlite_schema WHERE type = 'table'"
    return [name for (name,) in connection.execute(query) if not name.startswith(("sqlite_", "hub_", "memo"))]


def _check_values(other: OtherCache) -> None:
    """SQLite stores anything in any column, and what got into our cache would trouble every later command."""
    connection = other.database.connection()
    if broken := connection.execute("PRAGMA foreign_key_check").fetchone():
        raise ValueError(f"a row of {broken[0]} refers to no {broken[2]}, which `openmeta doctor` may repair there")
    for table in _merged_tables(connection):
        columns = connection.execute("SELECT name, type FROM pragma_table_info(?)", (table,)).fetchall()
        mistyped = " OR ".join(f"typeof({name}) NOT IN ('null', {_STORAGE[kind]})" for name, kind in columns)
        if connection.execute(f"SELECT 1 FROM {table} WHERE {mistyped}").fetchone():
            raise ValueError(f"its table {table} has a value of the wrong type")
        for name in (name for name, kind in columns if kind in ("TEXT", "")):
            # Reading text is what shows that it is UTF-8.
            for (text,) in connection.execute(f"SELECT DISTINCT {name} FROM {table} WHERE typeof({name}) = 'text'"):
                if name in _JSON_COLUMNS and not _is_shaped(text, name):
                    raise ValueError(f"its table {table} has malformed {name}")
    for what, rows in _IMPOSSIBLE.items():
        if connection.execute(f"SELECT 1 FROM {rows}").fetchone():
            raise ValueError(f"it has {what}")
    for setup_id in other.database.column("SELECT id FROM setup"):
        setup = other.setups.load(setup_id)
        # Our own later runs would share its row, and the expression is no part of its key.
        keyed = f"{setup.flow} {setup.parameters} {setup.version}"
        if is_ours(setup) and any(package not in keyed for package in _outside_packages(setup.expression)):
            raise ValueError(f"its setup {setup.expression!r:.80} names a module that is not in its flow")


def _outside_packages(expression: str) -> set[str]:
    return packages_in(expression) - {"sklearn", "numpy", "scipy"}


def _is_shaped(text: str, column: str) -> bool:
    def is_list_of(kind: type, value: Any) -> bool:
        return isinstance(value, list) and all(isinstance(each, kind) for each in value)

    try:
        content = json.loads(text)
    except ValueError:
        return False
    if not isinstance(content, _JSON_COLUMNS[column]):
        return False
    if column == "details" and isinstance(content, dict):
        lists = (is_list_of(kind, content.get(key, [])) for key, kind in _LISTS_IN_DETAILS.items())
        return all(lists) and isinstance(content.get("description", ""), str)
    return column != "tags" or is_list_of(str, content)
