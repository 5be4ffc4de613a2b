"""Runs: their measures, folds and predictions."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from openmeta.data.predictions import Predictions
from openmeta.errors import InputError
from openmeta.store import files
from openmeta.store.database import Database
from openmeta.store.runs.query import LOCAL
from openmeta.store.schema import MEASURE_COLUMNS

Measures = Mapping[str, float]
FoldKey = tuple[int, int, int]  # repeat, fold, sample

_PLAIN = ("task_id", "setup_id", "origin", "origin_key", "status", "reason", "protocol", "created")
_COLUMNS = ", ".join(MEASURE_COLUMNS)
_PLACES = ", ".join("?" * len(MEASURE_COLUMNS))
_KEEP_KNOWN = ", ".join(f"{name} = coalesce(excluded.{name}, {name})" for name in MEASURE_COLUMNS)
_FIND_RUN = "SELECT id FROM run WHERE task_id = ? AND setup_id = ? AND origin = ? AND origin_key = ?"
_PUT_RUN = (
    "INSERT INTO run (task_id, setup_id, origin, origin_key, protocol, status, reason, created, versions, predictions, "
    f"{_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {_PLACES})"
)
_UPDATE_RUN = (
    "UPDATE run SET status = ?, reason = ?, versions = coalesce(?, versions), predictions = coalesce(?, predictions), "
    f"{', '.join(f'{name} = coalesce(?, {name})' for name in MEASURE_COLUMNS)} WHERE id = ?"
)
_PUT_FOLD = f"INSERT INTO fold VALUES (?, ?, ?, ?, {_PLACES}) ON CONFLICT DO UPDATE SET {_KEEP_KNOWN}"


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


class Runs:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def put(self, run: Run) -> int:
        """Store a run, and return its id. A run that is there already gains what it lacked and keeps the rest.

        Of two processes that computed one cell, the first to succeed counts: its run may be published by now.
        """
        identity = _identity(run)
        versions = json.dumps(run.versions) if run.versions else None
        measures = [run.measures.get(name) for name in MEASURE_COLUMNS]
        with self._database.transaction() as connection:
            run_id = self._database.value(_FIND_RUN, identity)
            if run_id is not None and run.origin == LOCAL and self._stands(run_id, run):
                return run_id
            file = None if run.predictions is None else self.write_predictions(identity, run.predictions)
            if run_id is None:
                row = (
                    *identity,
                    run.protocol,
                    run.status,
                    run.reason,
                    run.created or _now(),
                    versions,
                    file,
                    *measures,
                )
                run_id = connection.execute(_PUT_RUN, row).lastrowid
            else:
                connection.execute(_UPDATE_RUN, (run.status, run.reason, versions, file, *measures, run_id))
            connection.executemany(
                _PUT_FOLD, [(run_id, *key, *map(fold.get, MEASURE_COLUMNS)) for key, fold in run.folds.items()]
            )
            others = [(run_id, *pair) for pair in run.measures.items() if pair[0] not in MEASURE_COLUMNS]
            connection.executemany("INSERT OR IGNORE INTO other_measure VALUES (?, ?, ?)", others)
        return run_id

    def write_predictions(self, identity: tuple[int, int, str, str], predictions: Predictions) -> str:
        """The path for the row with this task, setup, origin and key. Call it in the transaction that stores that."""
        name = hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        file = f"predictions/{name[:2]}/{name}.parquet"
        files.write_predictions(self._folder / file, predictions)
        return file

    def _stands(self, run_id: int, rival: Run) -> bool:
        status, file = self._database.rows("SELECT status, predictions FROM run WHERE id = ?", (run_id,))[0]
        return status == "ok" and (rival.status != "ok" or (file is not None and (self._folder / file).exists()))

    def put_many(self, runs: Sequence[Run]) -> list[int]:
        """The same for each, and far faster for new runs that have nothing but pooled measures."""
        now, columns = _now(), set(MEASURE_COLUMNS)
        with self._database.transaction() as connection:
            bare: dict[tuple[int, int, str, str], Run] = {}
            for run in runs:
                is_bare = not (run.folds or run.versions) and run.predictions is None and run.measures.keys() <= columns
                if is_bare and connection.execute(_FIND_RUN, identity := _identity(run)).fetchone() is None:
                    bare.setdefault(identity, run)
            last = self._database.value("SELECT coalesce(max(id), 0) FROM run")
            self._database.insert_many(
                "run",
                (
                    {name: value for name in _PLAIN if (value := getattr(run, name)) is not None}
                    | {"created": run.created or now, **run.measures}
                    for run in bare.values()
                ),
            )
            new_ids = self._database.column("SELECT id FROM run WHERE id > ? ORDER BY id", (last,))
            inserted = dict(zip(bare.values(), new_ids, strict=True))
            return [inserted.get(run) or self.put(run) for run in runs]

    def load(self, run_id: int) -> Run:
        """The run with its measures and folds; `predictions` reads the rest."""
        rows = self._database.rows("SELECT * FROM run WHERE id = ?", (run_id,))
        if not rows:
            raise InputError(f"there is no run {run_id} in the cache; `openmeta list runs` shows those there are")
        row = rows[0]
        others = self._database.rows("SELECT name, value FROM other_measure WHERE run_id = ?", (run_id,))
        folds = self._database.rows("SELECT * FROM fold WHERE run_id = ? ORDER BY repeat, fold, sample", (run_id,))
        return Run(
            **{name: row[name] for name in _PLAIN},
            measures=_measures(dict(row)) | {other["name"]: other["value"] for other in others},
            folds={(fold["repeat"], fold["fold"], fold["sample"]): _measures(dict(fold)) for fold in folds},
            versions=json.loads(row["versions"] or "{}"),
        )

    def replace_measure(self, name: str, values: Mapping[int, float], higher_is_better: bool) -> None:
        """Give runs, by id, a measure of the user's own, in place of all that had its name."""
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM other_measure WHERE name = ?", (name,))
            rows = [(run_id, name, value) for run_id, value in values.items()]
            connection.executemany("INSERT INTO other_measure VALUES (?, ?, ?)", rows)
            self.set_direction(name, higher_is_better)

    def set_direction(self, measure: str, higher_is_better: bool) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "REPLACE INTO measure (name, sign) VALUES (?, ?)", (measure, 1 if higher_is_better else -1)
            )

    def direction(self, measure: str) -> int | None:
        """1 where higher is better and -1 for a loss, if the user or an imported scenario has said so."""
        return self._database.value("SELECT sign FROM measure WHERE name = ?", (measure,))

    def predictions(self, run_id: int) -> Predictions | None:
        """None for a run that came without them."""
        try:
            return self.read_predictions(run_id)
        except files.DamagedFile as error:
            origin, file = self._database.rows("SELECT origin, predictions FROM run WHERE id = ?", (run_id,))[0]
            is_to_run = origin == LOCAL and not (self._folder / file).exists()
            advice = f"`run --retry-failed` computes run {run_id} again" if is_to_run else "try `openmeta doctor`"
            raise files.DamagedFile(f"{error}; {advice}") from None

    def read_predictions(self, run_id: int) -> Predictions | None:
        """The same, with no advice in the error."""
        file = self._database.value("SELECT predictions FROM run WHERE id = ?", (run_id,))
        return None if file is None else files.read_predictions(files.predictions_path(self._folder, file))


def _identity(run: Run) -> tuple[int, int, str, str]:
    return run.task_id, run.setup_id, run.origin, run.origin_key


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")


def _measures(row: Mapping[str, float | None]) -> dict[str, float]:
    return {name: value for name in MEASURE_COLUMNS if (value := row[name]) is not None}
