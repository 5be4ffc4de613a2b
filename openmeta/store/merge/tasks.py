"""Another cache's datasets, tasks and suites into ours. A hash says what is the same; failing that, a name does."""

import logging
from sqlite3 import Row

from openmeta.store import files
from openmeta.store.aliases import USER
from openmeta.store.batches import in_transactions
from openmeta.store.merge.clashes import Clashes
from openmeta.store.merge.other_cache import Alias, OtherCache
from openmeta.store.store import Store

logger = logging.getLogger(__name__)


class TaskMerger:
    """`task_ids` and `dataset_ids` lead from their ids to ours."""

    def __init__(self, store: Store, other: OtherCache, label: str) -> None:
        self._store, self._tasks, self._other, self._label = store, store.tasks, other, label
        self.task_ids: dict[int, int] = {}
        self.dataset_ids: dict[int, int] = {}
        self.new = 0
        self._suite_clashes = Clashes("the suite %s has other tasks here", label)

    def merge(self) -> None:
        # Rows with a hash go first, since they can fold stubs of ours together, whose ids are then gone.
        for table, act in (("dataset", self._dataset), ("task", self._task)):
            in_transactions(
                self._store, self._other.database.rows(f"SELECT * FROM {table} ORDER BY hash IS NULL, id"), act
            )
        for their_id in self._other.database.column("SELECT id FROM task WHERE splits_hash NOT NULL"):
            self._data(their_id)
        # In the order that they were made, which has a name before those derived from it.
        in_transactions(self._store, self._other.database.rows("SELECT id, name FROM suite ORDER BY id"), self._suite)

    def _dataset(self, row: Row) -> None:
        database, aliases = self._store.database, self._other.aliases("dataset")[row["id"]]
        if row["hash"] is None and not aliases:
            return  # It is no more than a name for its task's data.
        found = database.value("SELECT id FROM dataset WHERE hash = ?", (row["hash"],))
        for server, key, _ in aliases:
            named = self._store.aliases.find(server, "dataset", key)
            if row["hash"] is None:
                found = found or named
            elif database.value("SELECT hash IS NULL FROM dataset WHERE id = ?", (named,)) and named is not None:
                if found:
                    self._tasks.merge_datasets(named, into=found)
                else:
                    found = named
                    database.write(
                        "UPDATE dataset SET name = ?, hash = ? WHERE id = ?", (row["name"], row["hash"], named)
                    )
        found = found or database.write("INSERT INTO dataset (name, hash) VALUES (?, ?)", (row["name"], row["hash"]))
        self._store.aliases.add_free("dataset", found, aliases)
        self.dataset_ids[row["id"]] = found

    def _task(self, row: Row) -> None:
        aliases = self._other.aliases("task")[row["id"]]
        if row["hash"] is None:
            named = (self._named("task", alias) for alias in aliases or [(USER, row["name"], None)])
            task_id = next(filter(None, named), None) or self._insert(row, row["name"], self._label)
        else:
            task_id = self._hashed_task(row, aliases)
        own = self._tasks.dataset_id(task_id)
        shared = self.dataset_ids.setdefault(row["dataset_id"], own)
        if shared != own and self._is_placeholder(own):
            self._tasks.merge_datasets(own, into=shared)
            self.dataset_ids = {theirs: shared if ours == own else ours for theirs, ours in self.dataset_ids.items()}
        unclaimed = [each for each in aliases if self._named("task", each) in (None, task_id)]
        self._store.aliases.add_free("task", task_id, unclaimed)
        self.task_ids[row["id"]] = task_id

    def _hashed_task(self, row: Row, aliases: list[Alias]) -> int:
        query = "SELECT name, hash FROM dataset WHERE id = ?"
        dataset = self._other.database.rows(query, (row["dataset_id"],))[0]
        hashes = (row["hash"], dataset["name"], dataset["hash"])
        clashes = []
        for alias in aliases:
            if named := self._named("task", alias):
                if self._tasks.hash(named) is None:
                    self._tasks.identify(named, *hashes, self._is_placeholder(self._tasks.dataset_id(named)))
                elif self._tasks.hash(named) != row["hash"]:
                    clashes.append(alias[1])
        task_id = self._store.database.value("SELECT id FROM task WHERE hash = ?", (row["hash"],))
        if task_id is None:
            mark = row["hash"][:8]
            task_id = self._insert(row, f"{row['name']}@{mark}" if row["name"] in clashes else row["name"], mark)
            self._tasks.identify(task_id, *hashes)
        for name in clashes:
            logger.warning("the task %s has other data or folds here; theirs is %s", name, self._tasks.name(task_id))
        return task_id

    def _insert(self, row: Row, name: str, qualifier: str) -> int:
        dataset_id = self.dataset_ids.get(row["dataset_id"])
        if dataset_id is None:
            dataset_name = self._other.database.value("SELECT name FROM dataset WHERE id = ?", (row["dataset_id"],))
            dataset_id = self._store.database.write("INSERT INTO dataset (name) VALUES (?)", (dataset_name,))
        self.new += 1
        return self._tasks.insert(name, qualifier, dataset_id)

    def _is_placeholder(self, dataset_id: int) -> bool:
        is_unseen = self._store.database.value("SELECT hash IS NULL FROM dataset WHERE id = ?", (dataset_id,))
        return bool(is_unseen) and not self._store.aliases.of("dataset", dataset_id)

    def _named(self, kind: str, alias: Alias) -> int | None:
        """What one of their names means here."""
        server, key, _ = alias
        found = self._store.aliases.find(server, kind, key)
        if found is None and server == USER:
            return self._store.database.value(f"SELECT id FROM {kind} WHERE name = ?", (key,))
        return found

    def _data(self, their_id: int) -> None:
        """It also replaces a damaged copy of ours."""
        task_id = self.task_ids[their_id]
        try:
            if self._tasks.has_data(task_id):
                self._tasks.load(task_id)
                return
        except files.DamagedFile as error:
            logger.warning("%s; taking theirs", error)
        try:
            self._tasks.attach(task_id, self._other.task(their_id))
        except files.DamagedFile as error:
            logger.warning("the task %s comes without its data: %s", self._tasks.name(task_id), error)

    def _suite(self, row: Row) -> None:
        """Under one name, a suite may have grown. If each has a task that the other lacks, they are two suites."""
        database, query = self._store.database, "SELECT task_id FROM suite_task WHERE suite_id = ? ORDER BY rowid"
        members = [self.task_ids[each] for each in self._other.database.column(query, (row["id"],))]

        def aliases(name: str) -> list[Alias]:
            return (name == row["name"] and self._other.aliases("suite")[row["id"]]) or [(USER, name, None)]

        def find(name: str) -> int | None:
            return next(filter(None, (self._named("suite", each) for each in aliases(name))), None)

        def is_same(name: str) -> bool | None:
            ours = set(database.column(query, (find(name),)))
            return (ours.issubset(members) or ours.issuperset(members)) if ours else None

        name = self._suite_clashes.kept_as(row["name"], database.column("SELECT name FROM suite"), is_same)
        free = self._tasks.free_name("suite", name, self._label)
        suite_id = find(name) or database.write("INSERT INTO suite (name) VALUES (?)", (free,))
        database.write_many("INSERT OR IGNORE INTO suite_task VALUES (?, ?)", [(suite_id, each) for each in members])
        self._store.aliases.add_free("suite", suite_id, aliases(name))
