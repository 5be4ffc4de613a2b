"""Another cache's runs into ours. No result of ours gives way, but to the same result with more to it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from openmeta.data.predictions import Predictions
from openmeta.data.task import Task
from openmeta.measures.scores import agree
from openmeta.store import files
from openmeta.store.batches import chunks, in_transactions
from openmeta.store.merge.other_cache import OtherCache
from openmeta.store.runs import LOCAL, Run
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.soundness import why_unfit
from openmeta.store.store import Store

_SCORES = [name for name in MEASURE_COLUMNS if not name.endswith("_seconds")]
_CHECKED = ("accuracy", "rmse")
_RUNS_AT_ONCE = 200


class RunMerger:
    """`run_ids` lead from their ids to ours, for the runs that are the same in both."""

    def __init__(
        self, store: Store, other: OtherCache, task_ids: Mapping[int, int], setup_ids: Mapping[int, int], origin: str
    ) -> None:
        """`origin` is the one that their local runs get."""
        self._store, self._database, self._other = store, store.database, other
        self._task_ids, self._setup_ids, self._origin = task_ids, setup_ids, origin
        self._files = dict(
            map(tuple, other.database.rows("SELECT id, predictions FROM run WHERE predictions NOT NULL"))
        )
        self._published = set(other.database.column("SELECT DISTINCT run_id FROM publication"))
        self._task = lru_cache(maxsize=1)(self._load_task)
        self.run_ids: dict[int, int] = {}
        self.counts: Counter[str] = Counter()  # new, new own, known, completed, differing, differing own
        self.complaints: dict[str, list[str]] = {"left out": [], "taken without predictions": []}

    def merge(self) -> None:
        in_transactions(self._store, self._their_runs(), lambda pair: self._merge_run(*pair))

    def _their_runs(self) -> Iterator[tuple[int, Run]]:
        for task_id in self._task_ids:
            ids = self._other.database.column("SELECT id FROM run WHERE task_id = ? ORDER BY id", (task_id,))
            for some in chunks(ids, _RUNS_AT_ONCE):
                yield from sorted(self._other.runs.load_many(some, with_parts=True).items())

    def _merge_run(self, their_id: int, theirs: Run) -> None:
        was_local, runs = theirs.origin == LOCAL, self._store.runs
        theirs = replace(
            theirs,
            task_id=self._task_ids[theirs.task_id],
            setup_id=self._setup_ids[theirs.setup_id],
            # The others are merged by name, since a user's measure may mean something else here.
            measures={name: value for name, value in theirs.measures.items() if name in MEASURE_COLUMNS},
        )
        if was_local:
            theirs = replace(theirs, origin=self._origin, origin_key="")
        our_id = runs.find(theirs.identity) or self._twin(theirs, their_id) or 0
        ours = runs.load_many([our_id], with_parts=True).get(our_id)
        action = "new" if ours is None else self._action(our_id, ours, their_id, theirs)
        if action in ("known", "differing"):
            self.counts[action] += 1
            self.counts["differing own"] += action == "differing" and theirs.origin == LOCAL
            if ours is not None and action == "known" and ours.status == "ok":
                self.run_ids[their_id] = our_id
            return
        is_needed = their_id in self._files and not (action == "complete" and runs.has_predictions(our_id))
        theirs = replace(theirs, predictions=self._predictions(their_id) if is_needed else None)
        if flaw := self._flaw(theirs):
            self.complaints["left out"].append(f"their run {their_id}: {flaw}")
            return

        changes = self._database.connection().total_changes
        if ours is None:
            our_id = runs.put(theirs)
        elif new := theirs if action == "replace" else _lacking(ours, theirs):
            runs.update(our_id, new)
        self.run_ids[their_id] = our_id
        if theirs.origin == LOCAL:
            self._publications(their_id, our_id)
        elif not was_local:
            # Without the details, what did not arrive is asked of the server again.
            is_short = is_needed and theirs.predictions is None
            aliases = [
                (*each[:2], None if is_short else each[2]) for each in self._other.aliases("run").get(their_id, ())
            ]
            self._store.aliases.add_free("run", our_id, aliases)
        is_changed = self._database.connection().total_changes > changes
        self.counts["new" if action == "new" else "completed" if is_changed else "known"] += 1
        self.counts["new own"] += theirs.origin == LOCAL and (ours is None or ours.origin != LOCAL)

    def _twin(self, theirs: Run, their_id: int) -> int | None:
        """The same run under another origin: one side merged it with `--origin`, or pulled what the other published."""
        if theirs.origin_key == "":  # It was a local run once.
            making = {
                name: getattr(theirs, name) for name in ("task_id", "setup_id", "origin_key", "created", "status")
            }
            making |= {name: theirs.measures.get(name) for name in ("cpu_seconds", *_CHECKED)}
            query = f"SELECT id FROM run WHERE {' AND '.join(f'{name} IS ?' for name in making)}"
            if found := self._database.value(query, list(making.values())):
                return found
        for server, key, _ in self._other.aliases("run").get(their_id, ()):
            named = (self._store.aliases.find(server, "run", key), theirs.task_id)
            if found := self._database.value("SELECT id FROM run WHERE id = ? AND task_id = ?", named):
                return found
        return None

    def _action(self, our_id: int, ours: Run, their_id: int, theirs: Run) -> str:
        """`replace` or `complete` ours, or leave it, since it is `known` or `differing`."""
        if theirs.status != "ok":
            return "known"
        shared = (name for name in _SCORES if name in ours.measures and name in theirs.measures)
        if not all(agree(ours.measures[name], theirs.measures[name]) for name in shared):
            return "differing"
        if ours.identity != theirs.identity:
            return "replace" if theirs.origin == LOCAL != ours.origin else "known"
        # A run that a study restored has only rounded scores, so the original takes its place.
        is_restored = ours.origin == LOCAL and self._store.runs.predictions_path(our_id) is None
        return "replace" if ours.status != "ok" or (is_restored and their_id in self._files) else "complete"

    def _flaw(self, run: Run) -> str | None:
        task = None if run.predictions is None else self._task(run.task_id)
        if run.predictions is None or task is None:
            return None
        return why_unfit(run.predictions, task, {name: run.measures.get(name) for name in _CHECKED})

    def _publications(self, their_id: int, run_id: int) -> None:
        """Theirs counts unless we have begun an upload of our own, or their id on the server is another run here."""
        if their_id not in self._published:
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

    def _predictions(self, their_id: int) -> Predictions | None:
        try:
            return self._other.predictions(self._files[their_id])
        except files.DamagedFile as error:
            self.complaints["taken without predictions"].append(f"their run {their_id}: {error}")
            return None

    def _load_task(self, task_id: int) -> Task | None:
        try:
            return self._store.tasks.load(task_id) if self._store.tasks.has_data(task_id) else None
        except files.DamagedFile:
            return None


def _lacking(ours: Run, theirs: Run) -> Run | None:
    """Return our run with only what theirs adds to it, or None if that is nothing."""
    parts: dict[str, Any] = {
        name: type(getattr(ours, name))() if getattr(ours, name) else getattr(theirs, name)
        for name in ("folds", "trials", "trace", "audit")
    }
    parts["measures"] = {name: value for name, value in theirs.measures.items() if name not in ours.measures}
    if theirs.predictions is None and not any(parts.values()):
        return None
    return replace(ours, predictions=theirs.predictions, **parts)
