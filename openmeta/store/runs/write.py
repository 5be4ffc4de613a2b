"""Storing, loading and deleting runs. Every change to a run goes through `Runs`."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from pandas import isna

from openmeta.data.predictions import Predictions
from openmeta.errors import InputError
from openmeta.store import files
from openmeta.store.database import Database
from openmeta.store.runs.query import LOCAL
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.sql import among

Measures = Mapping[str, float]
FoldKey = tuple[int, int, int]  # repeat, fold, sample
Identity = tuple[int, int, str, str]  # task, setup, origin, origin key

_PLAIN = ("task_id", "setup_id", "origin", "origin_key", "status", "reason", "protocol", "created", "source")
_TRIAL_COLUMNS = (
    *("repeat", "fold", "sample", "chooser", "search", "number", "parameters"),
    *("score", "folds", "status", "reason", "seconds", "selected", "measure"),
)
_KEEP_KNOWN = ", ".join(f"{name} = coalesce(excluded.{name}, {name})" for name in MEASURE_COLUMNS)
_PUT_FOLD = (
    f"INSERT INTO fold VALUES (?, ?, ?, ?{', ?' * len(MEASURE_COLUMNS)}) ON CONFLICT DO UPDATE SET {_KEEP_KNOWN}"
)


@dataclass(frozen=True, eq=False)
class Run:
    """A setup's result on a task. Measures go by their column names in the `results` view."""

    task_id: int
    setup_id: int
    origin: str = LOCAL
    origin_key: str = ""  # tells one origin's runs of a cell apart: a server's run id, a table's repetition
    status: str = "ok"  # or `failed`; a pulled run may be `unscored`
    reason: str | None = None
    protocol: str = "standard"
    measures: Measures = field(default_factory=dict)
    folds: Mapping[FoldKey, Measures] = field(default_factory=dict)
    predictions: Predictions | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    created: str | None = None  # UTC, as `2020-01-31 12:00:00`; now if None
    source: str | None = None  # the file that an imported run came from
    trials: Sequence[Mapping[str, Any]] = ()  # with the columns of the view `trials`, from `repeat` on
    trace: Sequence[Sequence[Any]] = ()  # repeat, fold, iteration, parameters as JSON, score, selected
    audit: Mapping[str, str] = field(default_factory=dict)  # the detail of each finding

    @property
    def identity(self) -> Identity:
        return self.task_id, self.setup_id, self.origin, self.origin_key


class Runs:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def find(self, identity: Identity) -> int | None:
        query = "SELECT id FROM run WHERE task_id = ? AND setup_id = ? AND origin = ? AND origin_key = ?"
        return self._database.value(query, identity)

    def put(self, run: Run) -> int:
        """Store a run, or `update` the one with its identity, and return its id.

        Of two processes that computed one cell, the first to succeed counts: its run may be published by now.
        """
        return self.put_many([run])[0]

    def put_many(self, runs: Iterable[Run]) -> list[int]:
        """Store each run as `put` does, in one transaction."""
        ids, now = [], datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")
        with self._database.transaction() as connection:
            for run in runs:
                run_id = self.find(run.identity)
                if run_id is None:
                    row = {"created": now} | _row(run)
                    statement = f"INSERT INTO run ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
                    run_id = connection.execute(statement, tuple(row.values())).lastrowid or 0
                    self._put_details(run_id, run)
                elif not (run.origin == LOCAL and self._is_final(run_id, run)):
                    self.update(run_id, run)
                ids.append(run_id)
        return ids

    def update(self, run_id: int, run: Run) -> None:
        """Write all that `run` has over a stored run, which keeps the rest and its protocol."""
        row = _row(run) | {"reason": run.reason}
        del row["protocol"]
        with self._database.transaction() as connection:
            settings = ", ".join(f"{name} = ?" for name in row)
            connection.execute(f"UPDATE run SET {settings} WHERE id = ?", (*row.values(), run_id))
            self._put_details(run_id, run)

    def put_parts(
        self,
        run_id: int,
        *,
        trials: Sequence[Mapping[str, Any]] = (),
        trace: Sequence[Sequence[Any]] = (),
        audit: Mapping[str, str] | None = None,
    ) -> None:
        """Replace those of a stored run's trials, trace and audit that are given."""
        parts = {"trial": list(map(_trial_row, trials)), "trace": trace, "audit": list((audit or {}).items())}
        for table, rows in parts.items():
            if rows:
                with self._database.transaction() as connection:
                    connection.execute(f"DELETE FROM {table} WHERE run_id = ?", (run_id,))
                    statement = f"REPLACE INTO {table} VALUES (?{', ?' * len(rows[0])})"
                    connection.executemany(statement, [(run_id, *row) for row in rows])

    def delete(self, run_ids: Iterable[int]) -> None:
        """Delete runs with their parts, aliases, tags and files. It may be part of a caller's transaction.

        The files go once that has committed, so a kill can leave orphans, but no run without its file.
        """
        database, ids = self._database, list(run_ids)
        with database.transaction() as connection:
            paths = []
            for file in database.column(f"SELECT predictions FROM run WHERE {among('id', ids)}"):
                with suppress(files.DamagedFile):
                    paths.append(files.predictions_path(self._folder, file or ""))
            for run_id in database.column(f"SELECT run_id FROM hub_run WHERE {among('run_id', ids)}"):
                paths += self._folder.glob(f"uploads/{run_id // 1000}/{run_id}-*.gz")
            connection.execute(f"DELETE FROM run WHERE {among('id', ids)}")
            connection.execute(f"DELETE FROM alias WHERE kind = 'run' AND {among('local_id', ids)}")
            connection.execute(f"DELETE FROM hub_tag WHERE kind = 'run' AND {among('id', ids)}")
            for path in paths:
                database.after_commit(partial(path.unlink, missing_ok=True))

    def forget_predictions(self, run_id: int) -> None:
        """Drop a run's link to its predictions, and its audit, so that the next pull asks for them again."""
        with self._database.transaction() as connection:
            connection.execute("UPDATE run SET predictions = NULL WHERE id = ?", (run_id,))
            connection.execute("DELETE FROM audit WHERE run_id = ?", (run_id,))
            connection.execute("UPDATE alias SET details = NULL WHERE kind = 'run' AND local_id = ?", (run_id,))

    def load(self, run_id: int) -> Run:
        """Return a run with its measures and folds."""
        if found := self.load_many([run_id]):
            return found[run_id]
        raise InputError(f"there is no run {run_id} in the cache; `openmeta list runs` shows those there are")

    def load_many(self, run_ids: Sequence[int], with_parts: bool = False) -> dict[int, Run]:
        """Return runs by id, `with_parts` also with their trials, traces and audits. `predictions` reads the rest."""
        ids = [json.dumps([int(each) for each in run_ids])]

        def rows_of(table: str, is_wanted: bool = True) -> dict[int, list[Any]]:
            found = defaultdict(list)
            query = f"SELECT * FROM {table} WHERE run_id IN (SELECT value FROM json_each(?))"
            for row in self._database.rows(query, ids) if is_wanted else ():
                found[row["run_id"]].append(row)
            return found

        others, folds = rows_of("other_measure"), rows_of("fold")
        trials, traces, audits = (rows_of(table, with_parts) for table in ("trial", "trace", "audit"))
        return {
            row["id"]: Run(
                **{name: row[name] for name in _PLAIN},
                measures=_measures(row) | {other["name"]: other["value"] for other in others[row["id"]]},
                folds={fold[1:4]: _measures(fold) for fold in folds[row["id"]]},
                versions=json.loads(row["versions"]) if row["versions"] else {},
                trials=[_trial(each) for each in trials[row["id"]]],
                trace=[each[1:] for each in traces[row["id"]]],
                audit={each["finding"]: each["detail"] for each in audits[row["id"]]},
            )
            for row in self._database.rows("SELECT * FROM run WHERE id IN (SELECT value FROM json_each(?))", ids)
        }

    def add_measure(self, name: str, values: Mapping[int, float]) -> None:
        """Give runs, by id, a measure that has no column. A run that has it keeps its value."""
        rows = [(run_id, name, value) for run_id, value in values.items()]
        self._database.write_many("INSERT OR IGNORE INTO other_measure VALUES (?, ?, ?)", rows)

    def replace_measure(self, name: str, values: Mapping[int, float], higher_is_better: bool) -> None:
        """Give runs, by id, a measure of the user's own, in place of all that had its name."""
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM other_measure WHERE name = ?", (name,))
            self.add_measure(name, values)
            self.set_direction(name, higher_is_better)

    def set_direction(self, measure: str, higher_is_better: bool) -> None:
        self._database.write(
            "REPLACE INTO measure (name, sign) VALUES (?, ?)", (measure, 1 if higher_is_better else -1)
        )

    def direction(self, measure: str) -> int | None:
        """Return 1 where higher is better and -1 for a loss, if the user or an imported scenario has said so."""
        return self._database.value("SELECT sign FROM measure WHERE name = ?", (measure,))

    def predictions_path(self, run_id: int) -> Path | None:
        """Return where a run's predictions belong, or None if it came without them."""
        file = self._database.value("SELECT predictions FROM run WHERE id = ?", (run_id,))
        return None if file is None else files.predictions_path(self._folder, file)

    def has_predictions(self, run_id: int) -> bool:
        """Return whether a run's file of predictions is on the disk."""
        with suppress(files.DamagedFile):
            return (path := self.predictions_path(run_id)) is not None and path.exists()
        return False

    def predictions(self, run_id: int) -> Predictions | None:
        """Return a run's predictions, or None if it came without them. An error says what the user can do."""
        try:
            return self.read_predictions(run_id)
        except files.DamagedFile as error:
            is_to_run = self.load(run_id).origin == LOCAL and not self.has_predictions(run_id)
            advice = f"`run --retry-failed` computes run {run_id} again" if is_to_run else "try `openmeta doctor`"
            raise files.DamagedFile(f"{error}; {advice}") from None

    def read_predictions(self, run_id: int) -> Predictions | None:
        """Return the same as `predictions`, with no advice in an error."""
        path = self.predictions_path(run_id)
        return None if path is None else files.read_predictions(path)

    def _is_final(self, run_id: int, rival: Run) -> bool:
        status = self._database.value("SELECT status FROM run WHERE id = ?", (run_id,))
        return status == "ok" and (rival.status != "ok" or self.has_predictions(run_id))

    def _put_details(self, run_id: int, run: Run) -> None:
        if run.predictions is not None:
            # Ids are never used again, so no later run can take the name of a file that is about to be deleted.
            name = hashlib.sha256(f"run {run_id}".encode()).hexdigest()[:32]
            file = f"predictions/{name[:2]}/{name}.parquet"
            files.write_predictions(self._folder / file, run.predictions)
            earlier = self.predictions_path(run_id) if self.has_predictions(run_id) else None
            if earlier and earlier != self._folder / file:  # Format 1 named files otherwise.
                self._database.after_commit(partial(earlier.unlink, missing_ok=True))
            self._database.write("UPDATE run SET predictions = ? WHERE id = ?", (file, run_id))
        if run.folds:
            rows = [(run_id, *key, *map(fold.get, MEASURE_COLUMNS)) for key, fold in run.folds.items()]
            self._database.write_many(_PUT_FOLD, rows)
        for name in run.measures.keys() - MEASURE_COLUMNS:
            self.add_measure(name, {run_id: run.measures[name]})
        if run.trials or run.trace or run.audit:
            self.put_parts(run_id, trials=run.trials, trace=run.trace, audit=run.audit)


def _row(run: Run) -> dict[str, Any]:
    """Return the columns of the table `run` for which a run has a value, since binding a NULL is slow."""
    row = {name: value for name in _PLAIN if (value := getattr(run, name)) is not None}
    row |= {name: value for name, value in run.measures.items() if name in MEASURE_COLUMNS and not isna(value)}
    return row | {"versions": json.dumps(run.versions)} if run.versions else row


def _measures(row: Any) -> dict[str, float]:
    return {name: value for name in MEASURE_COLUMNS if (value := row[name]) is not None}


def _trial_row(trial: Mapping[str, Any]) -> list[Any]:
    values = {"measure": "accuracy", **trial, "parameters": json.dumps(trial["parameters"])}
    return [values[name] for name in _TRIAL_COLUMNS]


def _trial(row: Any) -> dict[str, Any]:
    return {name: row[name] for name in _TRIAL_COLUMNS} | {"parameters": json.loads(row["parameters"])}
