"""A study's run-level results, in two small tables from which any cache can restore them."""

import csv
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from operator import itemgetter
from pathlib import Path

from openmeta.data.kinds import REGRESSION
from openmeta.errors import InputError
from openmeta.flows.resolve import Flow
from openmeta.qualities.catalogue import VERSION as QUALITIES_VERSION
from openmeta.runner.plan import plan
from openmeta.store.aliases import USER
from openmeta.store.files import replacing
from openmeta.store.outputs import locked
from openmeta.store.runs import LOCAL, RunQuery
from openmeta.store.runs.table import PORTABLE_COLUMNS, Row, as_run, gzipped_csv, portable_rows, read_csv
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.store import Store

_TASK_COLUMNS = ("task", "dataset", "task_hash", "dataset_hash", "names", "suites", "properties", "qualities")


class SavedResults:
    """Reads the tables in `source` and in `home`, and adds to those in `home`.

    Rows of other profiles and suites stay, also of those that run meanwhile. A row gives way only to one for its cell.
    """

    def __init__(self, store: Store, source: Path, home: Path, stem: str) -> None:
        self._store = store
        self._runs_path, self._tasks_path = home / f"{stem}results.csv.gz", home / f"{stem}tasks.csv.gz"
        self._runs: dict[tuple[str, str], tuple[Row, Path]] = {}  # by the task's hash and the setup's key
        self._tasks: dict[str, Row] = {}
        self._new_runs: list[Row] = []
        self._new_tasks: list[Row] = []
        for folder in dict.fromkeys([source, home]):
            path = folder / self._runs_path.name
            for row in _read(path, PORTABLE_COLUMNS):
                cell = row["task_hash"], row["setup_key"]
                if cell not in self._runs or row["status"] == "ok":
                    self._runs[cell] = row, path
            with _reading(path := folder / self._tasks_path.name):
                _add_tasks(self._tasks, _read(path, _TASK_COLUMNS))

    def restore_task(self, server: str, key: int | str) -> None:
        """Make a task that the cache lacks known, without its data, if the tables have it."""
        if not self._store.aliases.find(server, "task", key):
            for row in self._tasks_under("names", server, key)[:1]:
                self._store.aliases.put(server, "task", key, self._restore(row))

    def restore_suite(self, server: str, key: int | str) -> None:
        if not self._store.aliases.find(server, "suite", key) and (rows := self._tasks_under("suites", server, key)):
            with self._store.transaction():
                self._store.tasks.add_suite(key, [self._restore(row) for row in rows], server)

    def restore_runs(self, task_ids: Sequence[int], flows: Sequence[Flow]) -> int:
        """Fill missing cells with rows of the very same data, splits and setup, and return how many."""
        store = self._store
        hashes = {task_id: store.tasks.hash(task_id) or "" for task_id in task_ids}
        found = [
            (cell, *saved)
            for cell in plan(store, task_ids, flows).missing
            if (saved := self._runs.get((hashes[cell.task_id], cell.flow.setup.key)))
        ]
        if found:
            with store.transaction():
                for cell, row, path in found:
                    with _reading(path):
                        run = as_run(row, cell.task_id, store.setups.add(cell.flow.setup), cell.flow.protocol)
                        store.runs.put(run)
        return len(found)

    def note_tasks(self, task_ids: Iterable[int], suite: tuple[str, str] | None = None) -> None:
        """Keep those of the tasks that have a hash for the next `write`, as members of `suite` if it is given."""
        store, rows = self._store, []
        about = (
            "SELECT task, dataset, task_hash, dataset_hash, coalesce(procedure, '') AS procedure FROM tasks "
            "WHERE task_id = ? AND task_hash NOT NULL"
        )
        values = "SELECT name, value FROM qualities WHERE dataset_id = ? AND source = ? AND version = ?"
        for task_id in task_ids:
            for found in store.rows(about, (task_id,)):
                qualities = store.rows(values, (store.tasks.dataset_id(task_id), LOCAL, str(QUALITIES_VERSION)))
                lists = {
                    "names": store.aliases.of("task", task_id),
                    "suites": [suite] if suite else [],
                    "properties": store.tasks.properties(task_id),
                    "qualities": {"version": str(QUALITIES_VERSION), "values": dict(map(tuple, qualities))},
                }
                rows.append(dict(found) | {name: json.dumps(value) for name, value in lists.items()})
        _add_tasks(self._tasks, rows)
        self._new_tasks += rows

    def note_runs(self, run_ids: Iterable[int], measures: Sequence[str] = MEASURE_COLUMNS) -> None:
        """Keep runs for the next `write`, with these of the measures that have a column."""
        left_out = dict.fromkeys({*MEASURE_COLUMNS} - {*measures})
        self._new_runs += (row | left_out for row in portable_rows(self._store, RunQuery(runs=list(run_ids))))

    def write(self) -> None:
        """Merge what was noted into the tables as they are now. A table that would not change is left alone."""
        if not (self._new_runs or (self._new_tasks and self._runs_path.exists())):
            return
        with locked(self._runs_path.parent):
            stored = _read(self._tasks_path, _TASK_COLUMNS)
            tasks = {row["task_hash"]: row for row in stored}
            with _reading(self._tasks_path):
                _add_tasks(tasks, self._new_tasks)
            if list(tasks.values()) != stored:
                _write(self._tasks_path, _TASK_COLUMNS, sorted(tasks.values(), key=itemgetter("task")))
            stored = _read(self._runs_path, PORTABLE_COLUMNS)
            runs = {(row["task_hash"], row["setup"]): row for row in stored}
            for row in self._new_runs:
                earlier = runs.setdefault(cell := (row["task_hash"], row["setup"]), row)
                if earlier["setup_key"] != row["setup_key"] or earlier["status"] not in ("ok", row["status"]):
                    runs[cell] = earlier | row
            if list(runs.values()) != stored:
                _write(self._runs_path, PORTABLE_COLUMNS, sorted(runs.values(), key=itemgetter("task", "setup")))
        self._new_runs, self._new_tasks = [], []

    def _tasks_under(self, column: str, server: str, key: int | str) -> list[Row]:
        return [row for row in self._tasks.values() if [server, str(key)] in json.loads(row[column])]

    def _restore(self, row: Row) -> int:
        store = self._store
        with _reading(self._tasks_path), store.transaction():
            task_id = store.tasks.add_hashed(row["task"], row["task_hash"], row["dataset"], row["dataset_hash"])
            store.tasks.set_properties(task_id, json.loads(row["properties"]) | store.tasks.properties(task_id))
            qualities = json.loads(row["qualities"])
            if not store.tasks.has_data(task_id):
                if procedure := row.get("procedure"):  # Format 1 lacks the column.
                    store.tasks.note_procedure(task_id, procedure)
                if qualities["values"].get("NumberOfClasses") == 0:
                    store.tasks.set_kind(task_id, REGRESSION)
                store.qualities.put(
                    store.tasks.dataset_id(task_id), LOCAL, qualities["values"], None, qualities["version"]
                )
        return task_id


def named_by(client_name: str, key: int | str) -> str:
    """Return who gave a task or suite this name: the server if it is a number, or else the user."""
    return client_name if str(key).isdecimal() else USER


def _add_tasks(tasks: dict[str, Row], rows: Iterable[Row]) -> None:
    """Add rows to those by hash. A task keeps its names, suites and qualities, and an empty cell replaces none."""
    owners = {name: key for key, row in tasks.items() for name in _pairs(row["names"])}
    for row in rows:
        earlier = tasks.get(key := row["task_hash"], row)
        # When a name comes to mean other data, the earlier task keeps its runs, but is no longer the study's.
        for name in _pairs(row["names"]):
            if (owner := owners.get(name)) is not None and owner != key:
                left = sorted(_pairs(tasks[owner]["names"]) - {name})
                tasks[owner] = tasks[owner] | {"names": json.dumps(left)} | ({} if left else {"suites": "[]"})
            owners[name] = key
        merged = {each: sorted(_pairs(earlier[each]) | _pairs(row[each])) for each in ("names", "suites")}
        old, new = json.loads(earlier["qualities"]), json.loads(row["qualities"])
        known = old["values"] if old["version"] == new["version"] else {}
        new["values"] = dict(sorted((known | new["values"]).items()))
        row = {name: value for name, value in row.items() if value or name not in earlier}
        tasks[key] = earlier | row | {name: json.dumps(value) for name, value in (merged | {"qualities": new}).items()}


def _pairs(text: str) -> set[tuple[str, str]]:
    return {(server, key) for server, key in json.loads(text)}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, zlib.error, csv.Error, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({error}); restore it, or move it away to compute its runs again"
        ) from None


def _read(path: Path, columns: Sequence[str]) -> list[Row]:
    with _reading(path):
        return read_csv(path, [each for each in columns if each not in MEASURE_COLUMNS]) if path.exists() else []


def _write(path: Path, columns: Sequence[str], rows: Sequence[Row]) -> None:
    """Columns that the user or a later release added stay."""
    with replacing(path) as aside:
        aside.write_bytes(gzipped_csv(list(dict.fromkeys(chain(columns, *rows))), rows))
