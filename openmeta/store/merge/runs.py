"""Another cache's runs into ours. No result of ours gives way, but to the same result with more to it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from openmeta.data.predictions import Predictions
from openmeta.data.task import Task
from openmeta.measures.scores import agree
from openmeta.store import files
from openmeta.store.batches import in_transactions
from openmeta.store.merge.other_cache import OtherCache
from openmeta.store.runs import LOCAL
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.soundness import why_unfit
from openmeta.store.store import Store

Row = dict[str, Any]

_IDENTITY = ("task_id", "setup_id", "origin", "origin_key")
_MAKING = ("task_id", "setup_id", "origin_key", "created", "status", "cpu_seconds", "accuracy")
_PARTS = ("fold", "trial", "trace", "audit")
_SCORES = [name for name in MEASURE_COLUMNS if not name.endswith("_seconds")]


def copy_rows(store: Store, table: str, key: str, their_id: int, our_id: int) -> None:
    """The rows that belong to one of theirs, but for those that we have. Their database is attached as `theirs`."""
    columns = store.database.column("SELECT name FROM pragma_table_info(?, 'main') WHERE name != ?", (table, key))
    names = ", ".join(columns)
    store.database.write(
        f"INSERT OR IGNORE INTO main.{table} ({key}, {names}) SELECT ?, {names} FROM theirs.{table} WHERE {key} = ?",
        (our_id, their_id),
    )


class RunMerger:
    """`run_ids` lead from their ids to ours, for the runs that are the same in both."""

    def __init__(
        self, store: Store, other: OtherCache, task_ids: Mapping[int, int], setup_ids: Mapping[int, int], origin: str
    ) -> None:
        """`origin` is the one that their local runs get."""
        self._store, self._database, self._other = store, store.database, other
        self._task_ids, self._setup_ids, self._origin = task_ids, setup_ids, origin
        self._having = {
            table: set(other.database.column(f"SELECT DISTINCT run_id FROM {table}"))
            for table in (*_PARTS, "publication")
        }
        self._task = lru_cache(maxsize=1)(self._load_task)
        self.run_ids: dict[int, int] = {}
        self.counts: Counter[str] = Counter()  # new, new own, known, completed, differing, differing own
        self.complaints: dict[str, list[str]] = {"left out": [], "taken without predictions": []}

    def merge(self) -> None:
        in_transactions(self._store, self._their_runs(), self._run)

    def _their_runs(self) -> Iterator[Row]:
        for task_id in self._task_ids:
            yield from map(
                dict, self._other.database.rows("SELECT * FROM run WHERE task_id = ? ORDER BY id", (task_id,))
            )

    def _run(self, theirs: Row) -> None:
        their_id, was_local = theirs.pop("id"), theirs["origin"] == LOCAL
        theirs |= {"task_id": self._task_ids[theirs["task_id"]], "setup_id": self._setup_ids[theirs["setup_id"]]}
        if was_local:
            theirs |= {"origin": self._origin, "origin_key": ""}
        ours = self._find(theirs) or self._twin(theirs, their_id)
        action = "new" if ours is None else self._action(ours, theirs)
        if action in ("known", "differing"):
            self.counts[action] += 1
            self.counts["differing own"] += action == "differing" and theirs["origin"] == LOCAL
            if ours is not None and action == "known" and ours["status"] == "ok":
                self.run_ids[their_id] = ours["id"]
            return
        is_needed = action != "complete" or (ours is not None and not self._has_predictions(ours))
        predictions = self._predictions(theirs, their_id) if is_needed else None
        task = None if predictions is None else self._task(theirs["task_id"])
        claimed = {"accuracy": theirs["accuracy"]}
        if predictions is not None and task is not None and (flaw := why_unfit(predictions, task, claimed)):
            self.complaints["left out"].append(f"their run {their_id}: {flaw}")
            return
        is_short = is_needed and predictions is None and theirs["predictions"] is not None
        if action == "replace" and predictions is None and ours is not None and self._has_predictions(ours):
            with suppress(files.DamagedFile):
                predictions = self._store.runs.read_predictions(ours["id"])
        theirs["predictions"] = None

        changes = self._database.connection().total_changes
        run_id = self.run_ids[their_id] = self._write(action, ours, theirs)
        if predictions is not None:
            self._store.runs.update(run_id, replace(self._store.runs.load(run_id), predictions=predictions))
        for table in (each for each in _PARTS if their_id in self._having[each]):
            if action == "replace":
                self._database.write(f"DELETE FROM {table} WHERE run_id = ?", (run_id,))
            if not self._database.value(f"SELECT 1 FROM {table} WHERE run_id = ? LIMIT 1", (run_id,)):
                copy_rows(self._store, table, "run_id", their_id, run_id)
        if theirs["origin"] == LOCAL:
            self._publications(their_id, run_id)
        elif not was_local:
            # Without the details, what did not arrive is asked of the server again.
            aliases = [
                (*each[:2], None if is_short else each[2]) for each in self._other.aliases("run").get(their_id, ())
            ]
            self._store.aliases.add_free("run", run_id, aliases)
        is_changed = predictions is not None or self._database.connection().total_changes > changes
        self.counts["new" if action == "new" else "completed" if is_changed else "known"] += 1
        self.counts["new own"] += theirs["origin"] == LOCAL and (ours is None or ours["origin"] != LOCAL)

    def _find(self, run: Row) -> Row | None:
        query = f"SELECT * FROM run WHERE ({', '.join(_IDENTITY)}) = (?, ?, ?, ?)"
        return next(map(dict, self._database.rows(query, [run[name] for name in _IDENTITY])), None)

    def _twin(self, theirs: Row, their_id: int) -> Row | None:
        """The same run under another origin: one side merged it with `--origin`, or pulled what the other published."""
        if theirs["origin_key"] == "":  # It was a local run once.
            query = f"SELECT * FROM run WHERE {' AND '.join(f'{name} IS ?' for name in _MAKING)}"
            if rows := self._database.rows(query, [theirs[name] for name in _MAKING]):
                return dict(rows[0])
        for server, key, _ in self._other.aliases("run").get(their_id, ()):
            named = (self._store.aliases.find(server, "run", key), theirs["task_id"])
            if rows := self._database.rows("SELECT * FROM run WHERE id = ? AND task_id = ?", named):
                return dict(rows[0])
        return None

    def _action(self, ours: Row, theirs: Row) -> str:
        """`replace` or `complete` ours, or leave it, since it is `known` or `differing`."""
        if theirs["status"] != "ok":
            return "known"
        shared = (name for name in _SCORES if ours[name] is not None and theirs[name] is not None)
        if not all(agree(ours[name], theirs[name]) for name in shared):
            return "differing"
        if any(ours[name] != theirs[name] for name in _IDENTITY):
            return "replace" if theirs["origin"] == LOCAL != ours["origin"] else "known"
        # A run that a study restored has only rounded scores, so the original takes its place.
        is_restored = ours["origin"] == LOCAL and ours["predictions"] is None and theirs["predictions"] is not None
        return "replace" if ours["status"] != "ok" or is_restored else "complete"

    def _write(self, action: str, ours: Row | None, theirs: Row) -> int:
        if ours is None:
            given = {name: value for name, value in theirs.items() if value is not None}
            statement = f"INSERT INTO run ({', '.join(given)}) VALUES ({', '.join('?' * len(given))})"
            return self._database.write(statement, list(given.values()))
        if action == "complete":
            lacking = [name for name in MEASURE_COLUMNS if ours[name] is None] + ["predictions"]
            theirs = {name: theirs[name] for name in lacking if theirs[name] is not None}
        else:
            theirs = theirs | {name: ours[name] for name in MEASURE_COLUMNS if theirs[name] is None}
        if changed := {name: value for name, value in theirs.items() if value != ours[name]}:
            settings = ", ".join(f"{name} = ?" for name in changed)
            self._database.write(f"UPDATE run SET {settings} WHERE id = ?", (*changed.values(), ours["id"]))
        return ours["id"]

    def _publications(self, their_id: int, run_id: int) -> None:
        """Theirs counts unless we have begun an upload of our own, or their id on the server is another run here."""
        if their_id not in self._having["publication"]:
            return
        for row in self._other.database.rows("SELECT * FROM publication WHERE run_id = ?", (their_id,)):
            server, remote_id = row["server"], row["remote_id"]
            query = "SELECT remote_id NOT NULL OR attempts FROM publication WHERE run_id = ? AND server = ?"
            is_begun = self._database.value(query, (run_id, server))
            is_taken = self._store.aliases.find(server, "run", remote_id) not in (None, run_id)
            if not is_taken and (is_begun is None or (not is_begun and remote_id is not None)):
                self._database.write("DELETE FROM publication WHERE run_id = ? AND server = ?", (run_id, server))
                self._database.insert_many("publication", [dict(row) | {"run_id": run_id}])
                if remote_id is not None:
                    self._store.aliases.put(server, "run", remote_id, run_id)

    def _has_predictions(self, ours: Row) -> bool:
        return ours["predictions"] is not None and (self._store.folder / ours["predictions"]).exists()

    def _predictions(self, theirs: Row, their_id: int) -> Predictions | None:
        try:
            return None if theirs["predictions"] is None else self._other.predictions(theirs["predictions"])
        except files.DamagedFile as error:
            self.complaints["taken without predictions"].append(f"their run {their_id}: {error}")
            return None

    def _load_task(self, task_id: int) -> Task | None:
        try:
            return self._store.tasks.load(task_id) if self._store.tasks.has_data(task_id) else None
        except files.DamagedFile:
            return None
