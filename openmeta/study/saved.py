"""A study's run-level results, in two small tables beside its file, from which any cache can restore them."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from openmeta.errors import InputError
from openmeta.flows.resolve import Flow
from openmeta.qualities.catalogue import VERSION as QUALITIES_VERSION
from openmeta.runner.plan import plan
from openmeta.store.aliases import USER
from openmeta.store.files import replacing
from openmeta.store.runs import LOCAL, Run
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.store import Store

_RUN_COLUMNS = (
    *("task", "dataset", "flow", "setup", "protocol", "status", *MEASURE_COLUMNS, "other_measures", "reason"),
    *("flow_version", "versions", "created", "task_hash", "setup_key"),
)
_TASK_COLUMNS = ("task", "dataset", "task_hash", "dataset_hash", "names", "suites", "properties", "qualities")
Row = dict[str, Any]


class SavedResults:
    """Rows of other profiles and suites stay in the tables; a row gives way only to a newer one for its cell."""

    def __init__(self, store: Store, source: Path, home: Path, stem: str) -> None:
        """The tables are written to `home`, and read from `source` as long as there are none in `home`."""
        self._store = store
        self._runs_path, self._tasks_path = home / f"{stem}results.csv.gz", home / f"{stem}tasks.csv.gz"
        folder = home if self._runs_path.exists() else source
        runs = _read(folder / self._runs_path.name, _RUN_COLUMNS)
        self._runs = {(row["task_hash"], row["setup"]): row for row in runs}
        self._tasks = {row["task_hash"]: row for row in _read(folder / self._tasks_path.name, _TASK_COLUMNS)}
        self._is_changed = False

    def restore_task(self, server: str, key: int | str) -> None:
        """Make a task that the cache lacks known, without its data, if the tables have it."""
        with _reading(self._tasks_path):
            if not self._store.aliases.find(server, "task", key):
                for row in self._tasks.values():
                    if [server, str(key)] in json.loads(row["names"]):
                        self._store.aliases.put(server, "task", key, self._restore(row))
                        return

    def restore_suite(self, server: str, key: int | str) -> None:
        with _reading(self._tasks_path):
            rows = [row for row in self._tasks.values() if [server, str(key)] in json.loads(row["suites"])]
            if rows and not self._store.aliases.find(server, "suite", key):
                with self._store.transaction():
                    self._store.tasks.add_suite(key, [self._restore(row) for row in rows], server)

    def restore_runs(self, task_ids: Sequence[int], flows: Sequence[Flow]) -> int:
        """Fill missing cells with rows of the very same data, splits and setup. Returns how many."""
        store = self._store
        hashes = {task_id: store.tasks.hash(task_id) for task_id in task_ids}
        found = [
            (cell, row)
            for cell in plan(store, task_ids, flows).missing
            if (row := self._runs.get((hashes[cell.task_id], cell.flow.setup.expression)))
            and row["setup_key"] == cell.flow.setup.key
        ]
        if found:
            with _reading(self._runs_path), store.transaction():
                for cell, row in found:
                    store.runs.put(_run(row, cell.task_id, store.setups.add(cell.flow.setup), cell.flow.protocol))
        return len(found)

    def note_tasks(self, task_ids: Iterable[int], suite: tuple[str, str] | None = None) -> None:
        store = self._store
        for task_id in task_ids:
            found = store.database.rows(
                "SELECT task.name AS task, dataset.name AS dataset, task.hash AS task_hash, "
                "dataset.hash AS dataset_hash FROM task JOIN dataset ON dataset.id = dataset_id "
                "WHERE task.id = ? AND task.hash NOT NULL",
                (task_id,),
            )
            if not found:
                continue
            earlier = self._tasks.get(found[0]["task_hash"], {})
            qualities = store.database.rows(
                "SELECT name, value FROM quality WHERE dataset_id = ? AND source = ? AND version = ? ORDER BY name",
                (store.tasks.dataset_id(task_id), LOCAL, str(QUALITIES_VERSION)),
            )
            row = dict(found[0]) | {
                "names": _union(earlier.get("names"), store.aliases.of("task", task_id)),
                "suites": _union(earlier.get("suites"), [suite] if suite else []),
                "properties": json.dumps(store.tasks.properties(task_id)),
                "qualities": json.dumps({"version": str(QUALITIES_VERSION), "values": dict(map(tuple, qualities))}),
            }
            self._is_changed |= row != earlier
            self._tasks[row["task_hash"]] = row
            if row["names"] != earlier.get("names"):
                self._take_names(row)

    def note_runs(self, run_ids: Iterable[int]) -> None:
        database = self._store.database
        for run_id in run_ids:
            row = dict(
                database.rows(
                    "SELECT results.*, task.hash AS task_hash, setup.key AS setup_key FROM results "
                    "JOIN task ON task.id = task_id JOIN setup ON setup.id = setup_id WHERE run_id = ?",
                    (run_id,),
                )[0]
            )
            cell = (row["task_hash"], row["setup"])
            earlier = self._runs.get(cell, {})
            if (earlier.get("setup_key"), earlier.get("status")) != (row["setup_key"], row["status"]):
                others = database.rows("SELECT name, value FROM other_measure WHERE run_id = ?", (run_id,))
                row["other_measures"] = json.dumps(dict(map(tuple, others))) if others else None
                # Ten digits keep the table small, and tell apart accuracies on a billion rows.
                row |= {name: f"{row[name]:.10g}" for name in MEASURE_COLUMNS if row[name] is not None}
                self._runs[cell], self._is_changed = row, True

    def write(self) -> None:
        if self._is_changed and self._runs:
            _write(self._tasks_path, _TASK_COLUMNS, sorted(self._tasks.values(), key=lambda row: row["task"]))
            runs = sorted(self._runs.values(), key=lambda row: (row["task"], row["setup"]))
            _write(self._runs_path, _RUN_COLUMNS, runs)
            self._is_changed = False

    def _take_names(self, row: Row) -> None:
        """When a name comes to mean other data, the earlier task keeps its runs, but is no longer the study's."""
        names = json.loads(row["names"])
        with _reading(self._tasks_path):
            for other in self._tasks.values():
                had = [] if other is row else json.loads(other["names"])
                if (left := [name for name in had if name not in names]) != had:
                    other |= {"names": json.dumps(left), "suites": other["suites"] if left else "[]"}

    def _restore(self, row: Row) -> int:
        store = self._store
        with store.transaction():
            task_id = store.tasks.add_hashed(row["task"], row["task_hash"], row["dataset"], row["dataset_hash"])
            store.tasks.set_properties(task_id, json.loads(row["properties"]) | store.tasks.properties(task_id))
            qualities = json.loads(row["qualities"])
            if not store.tasks.has_data(task_id):
                store.qualities.put(
                    store.tasks.dataset_id(task_id), LOCAL, qualities["values"], None, qualities["version"]
                )
        return task_id


def named_by(client_name: str, key: int | str) -> str:
    """Who gave a task or suite this name: the server if it is a number, or else the user."""
    return client_name if str(key).isdecimal() else USER


def _run(row: Row, task_id: int, setup_id: int, protocol: str) -> Run:
    measures = {name: float(row[name]) for name in MEASURE_COLUMNS if row[name]}
    return Run(
        task_id,
        setup_id,
        status=row["status"],
        reason=row["reason"] or None,
        protocol=protocol,
        measures=measures | json.loads(row["other_measures"] or "{}"),
        versions=json.loads(row["versions"] or "{}"),
        created=row["created"],
    )


def _union(earlier: str | None, pairs: Iterable[tuple[str, str]]) -> str:
    return json.dumps(sorted({*map(tuple, json.loads(earlier or "[]")), *pairs}))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, zlib.error, csv.Error, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it, or delete it to compute its runs again") from None


def _read(path: Path, columns: Sequence[str]) -> list[Row]:
    if not path.exists():
        return []
    with _reading(path), gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return [
            {
                column: _unguarded(row.get(column, "") if column in MEASURE_COLUMNS else row[column])
                for column in columns
            }
            for row in csv.DictReader(file)
        ]


def _write(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        writer.writerow(row[name] if name in MEASURE_COLUMNS else _guarded(row[name]) for name in columns)
    with replacing(path) as aside:
        aside.write_bytes(gzip.compress(text.getvalue().encode(), mtime=0))


def _guarded(text: str | None) -> str | None:
    """An apostrophe keeps a spreadsheet from taking a name for a formula."""
    return f"'{text}" if text and text[0] in "=+-@\t\r'" else text


def _unguarded(text: str | None) -> str:
    if text is None:
        raise ValueError("a row is cut short")
    return text.removeprefix("'")
