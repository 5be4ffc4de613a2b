"""Tasks, their datasets and suites. Results may come before the data; equal hashes make one task."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from openmeta.data.task import Dataset, Task
from openmeta.errors import InputError, unknown
from openmeta.flows.setup import Scalar
from openmeta.store import files
from openmeta.store import where as conditions
from openmeta.store.aliases import SET_ASIDE, USER, Aliases
from openmeta.store.database import Database

logger = logging.getLogger(__name__)


class Tasks:
    def __init__(self, database: Database, aliases: Aliases, folder: Path) -> None:
        self._database, self._aliases, self._folder = database, aliases, folder

    def add(self, task: Task, name: str) -> int:
        """Store the user's own task under a name that is free, or that already means this very task."""
        self.check_name(name, task.hash)
        with self._database.transaction():
            self._write_files(task)
            task_id = self.add_hashed(name, task.hash, task.dataset.name, task.dataset.hash)
            return self._describe(task_id, task)

    def check_name(self, name: str, task_hash: str) -> None:
        if not name.strip() or name.isdigit():
            raise InputError(f"a task cannot be named {name!r}, since a number means an OpenML id; give --name")
        if (taken := self._aliases.find(USER, "task", name)) and self.hash(taken) not in (None, task_hash):
            raise InputError(f"the name {name!r} already means a task with other data or folds; give another --name")

    def add_hashed(self, name: str, task_hash: str, dataset_name: str, dataset_hash: str) -> int:
        """The task with this hash, made without data if it is new. It answers to `name` if nothing else does."""
        with self._database.transaction():
            task_id = self._database.value("SELECT id FROM task WHERE hash = ?", (task_hash,))
            named = self._aliases.find(USER, "task", name)
            if named is not None and self.hash(named) is None:
                return self.identify(named, task_hash, dataset_name, dataset_hash)
            if task_id is None:
                dataset_id = self._dataset_by_hash(dataset_name, dataset_hash)
                task_id = self.insert(name, task_hash[:8], dataset_id)
                self._database.write("UPDATE task SET hash = ? WHERE id = ?", (task_hash, task_id))
            if named is None and not name.isdigit():
                self._aliases.put(USER, "task", name, task_id)
            return task_id

    def stub(
        self, server: str, key: int | str, dataset_key: int | str | None = None, dataset_name: str | None = None
    ) -> int:
        """The task that `server` calls `key`, made without data if it is new.

        Until `dataset_key` says which dataset it is on, it has one of its own.
        """
        with self._database.transaction():
            task_id = self._aliases.find(server, "task", key)
            shared = None if dataset_key is None else self.dataset_stub(server, dataset_key, dataset_name)
            if task_id is None:
                name = dataset_name or (f"task {key}" if str(key).isdigit() else str(key))
                dataset_id = shared or self._database.write("INSERT INTO dataset (name) VALUES (?)", (name,))
                task_id = self.insert(str(key), server or "imported", dataset_id)
                self._aliases.put(server, "task", key, task_id)
            elif shared is not None and self.hash(task_id) is None:
                own = self.dataset_id(task_id)
                if own != shared and not self._aliases.of("dataset", own):
                    self.merge_datasets(own, into=shared)
            return task_id

    def dataset_stub(self, server: str, key: int | str, name: str | None = None) -> int:
        """The dataset that `server` calls `key`, made without data if it is new."""
        with self._database.transaction():
            dataset_id = self._aliases.find(server, "dataset", key)
            placeholder = f"dataset {key}" if str(key).isdigit() else str(key)
            if dataset_id is None:
                dataset_id = self._database.write("INSERT INTO dataset (name) VALUES (?)", (name or placeholder,))
                self._aliases.put(server, "dataset", key, dataset_id)
            elif name:
                self._database.write(
                    "UPDATE dataset SET name = ? WHERE id = ? AND name = ?", (name, dataset_id, placeholder)
                )
            return dataset_id

    def attach(self, task_id: int, task: Task, default_target: bool = True) -> int:
        """Give a stub its data. Returns the task's id from now on: another if an equal task was there.

        A server's qualities describe the default target, so a task on another one gets a dataset of its own.
        """
        with self._database.transaction():
            if self.hash(task_id) not in (None, task.hash):
                raise InputError(f"task {self.name(task_id)} now has other data or splits than its stored runs had")
            self._write_files(task)
            task_id = self.identify(task_id, task.hash, task.dataset.name, task.dataset.hash, default_target)
            return self._describe(task_id, task)

    def load(self, task_id: int) -> Task:
        procedure, splits_hash = self._database.rows(
            "SELECT procedure, splits_hash FROM task WHERE id = ?", (task_id,)
        )[0]
        if splits_hash is None:
            raise InputError(f"the data of task {self.name(task_id)} is not in the cache; pull or add it first")
        dataset = self.load_dataset(self.dataset_id(task_id))
        return Task(dataset, files.read_splits(self._path("splits", splits_hash), procedure))

    def load_dataset(self, dataset_id: int) -> Dataset:
        name, dataset_hash = self._database.rows("SELECT name, hash FROM dataset WHERE id = ?", (dataset_id,))[0]
        return files.read_dataset(self._path("datasets", dataset_hash), name)

    def keeps_unencoded(self, task_id: int) -> bool:
        """Return whether a task's data is here and has columns of dates or text."""
        content = self._database.value("SELECT hash FROM dataset WHERE id = ?", (self.dataset_id(task_id),))
        path = self._path("datasets", content) if content else None
        return path is not None and path.exists() and files.has_unencoded(path)

    def has_data(self, task_id: int) -> bool:
        return self._database.value("SELECT splits_hash FROM task WHERE id = ?", (task_id,)) is not None

    def name(self, task_id: int) -> str:
        return self._database.value("SELECT name FROM task WHERE id = ?", (task_id,))

    def hash(self, task_id: int) -> str | None:
        return self._database.value("SELECT hash FROM task WHERE id = ?", (task_id,))

    def kind(self, task_id: int) -> str:
        return self._database.value("SELECT kind FROM task WHERE id = ?", (task_id,))

    def note_procedure(self, task_id: int, procedure: str) -> None:
        """Say how a task was split, unless that is known."""
        self._database.write("UPDATE task SET procedure = coalesce(procedure, ?) WHERE id = ?", (procedure, task_id))

    def set_kind(self, task_id: int, kind: str) -> None:
        self._database.write("UPDATE task SET kind = ?1 WHERE id = ?2 AND kind != ?1", (kind, task_id))

    def dataset_id(self, task_id: int) -> int:
        return self._database.value("SELECT dataset_id FROM task WHERE id = ?", (task_id,))

    def dataset_name(self, task_id: int) -> str:
        return self._database.value("SELECT dataset FROM tasks WHERE task_id = ?", (task_id,))

    def find(self, name: int | str, server: str | None = None) -> int:
        """The task with this name, or with this id on `server`, or else on any server."""
        return self._find("task", str(name), server)

    def properties(self, task_id: int) -> dict[str, Scalar]:
        rows = self._database.rows("SELECT name, value FROM property WHERE task_id = ? ORDER BY name", (task_id,))
        return {row["name"]: row["value"] for row in rows}

    def set_properties(self, task_id: int, properties: Mapping[str, Scalar]) -> None:
        rows = [(task_id, name, value) for name, value in properties.items()]
        self._database.write_many("INSERT OR REPLACE INTO property VALUES (?, ?, ?)", rows)

    def add_suite(self, name: int | str, task_ids: Iterable[int], server: str = USER) -> int:
        """Add tasks to the suite that `server`, or the user, calls `name`; it is made if it is new."""
        with self._database.transaction():
            suite_id = self._aliases.find(server, "suite", name)
            if suite_id is None:
                free = self.free_name("suite", str(name), server or "local")
                suite_id = self._database.write("INSERT INTO suite (name) VALUES (?)", (free,))
                self._aliases.put(server, "suite", name, suite_id)
            rows = [(suite_id, task_id) for task_id in task_ids]
            self._database.write_many("INSERT OR IGNORE INTO suite_task VALUES (?, ?)", rows)
            return suite_id

    def suite(self, name: int | str, server: str | None = None) -> list[int]:
        suite_id = self._find("suite", str(name), server)
        return self._database.column("SELECT task_id FROM suite_task WHERE suite_id = ? ORDER BY rowid", (suite_id,))

    def select(
        self,
        tasks: Sequence[int | str] = (),
        suite: int | str | None = None,
        where: str | None = None,
        server: str | None = None,
    ) -> list[int]:
        """The ids of the named tasks and those of the suite, or of all if neither is given, that meet `where`."""
        chosen = [self.find(name, server) for name in tasks] + ([] if suite is None else self.suite(suite, server))
        if not tasks and suite is None:
            chosen = self._database.column("SELECT id FROM task ORDER BY id")
        return self.meeting(list(dict.fromkeys(chosen)), where)

    def meeting(self, task_ids: list[int], where: str | None) -> list[int]:
        if not where:
            return task_ids
        met = conditions.evaluate(self._database, where)
        if undecided := sum(met[task_id] is None for task_id in task_ids):
            logger.warning("left out %d task(s) that lack a value for the condition %r", undecided, where)
        return [task_id for task_id in task_ids if met[task_id]]

    def _find(self, kind: str, name: str, server: str | None) -> int:
        found = (
            (server and name.isdigit() and self._aliases.find(server, kind, name))
            or self._aliases.find(USER, kind, name)
            or (server and self._aliases.find(server, kind, name))
            or self._database.value(f"SELECT id FROM {kind} WHERE name = ?", (name,))
            or self._database.value(
                "SELECT local_id FROM alias WHERE kind = ? AND key = ? AND NOT instr(server, ?)",
                (kind, name, SET_ASIDE),
            )
        )
        if found:
            return int(found)
        if name.isdigit():
            raise InputError(f"{kind} {name} is not in the cache; `openmeta pull {kind} {name}` fetches it")
        error = unknown(kind, name, self._database.column(f"SELECT name FROM {kind}"), "in the cache")
        raise InputError(f"{error} (`openmeta pull suite NAME` fetches a server's)") if kind == "suite" else error

    def free_name(self, kind: str, name: str, qualifier: str) -> str:
        while self._database.value(f"SELECT 1 FROM {kind} WHERE name = ?", (name,)):
            name = f"{name}@{qualifier}"
        return name

    def rename(self, kind: str, row_id: int, name: str, qualifier: str) -> None:
        """Rename a task or suite. Samples of a task, such as `59/max500`, follow, so that its old name is free."""
        old = self._database.value(f"SELECT name FROM {kind} WHERE id = ?", (row_id,))
        new = self.free_name(kind, name, qualifier)
        self._database.write(f"UPDATE {kind} SET name = ? WHERE id = ?", (new, row_id))
        if kind == "task":
            for table, column, rows in (("task", "name", "TRUE"), ("alias", "key", "(server, kind) = ('', 'task')")):
                self._database.write(
                    f"UPDATE OR IGNORE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column}, :old || '/') = 1 AND {rows}",
                    {"old": old, "new": new},
                )

    def insert(self, name: str, qualifier: str, dataset_id: int) -> int:
        row = (self.free_name("task", name, qualifier), dataset_id)
        return self._database.write("INSERT INTO task (name, dataset_id) VALUES (?, ?)", row)

    def _dataset_by_hash(self, name: str, dataset_hash: str) -> int:
        known = self._database.value("SELECT id FROM dataset WHERE hash = ?", (dataset_hash,))
        return known or self._database.write("INSERT INTO dataset (name, hash) VALUES (?, ?)", (name, dataset_hash))

    def identify(
        self, task_id: int, task_hash: str, dataset_name: str, dataset_hash: str, same_dataset: bool = True
    ) -> int:
        """Record a stub's hashes, and fold it into whatever has them already."""
        own = self.dataset_id(task_id)
        if same_dataset and self._database.value("SELECT hash IS NULL FROM dataset WHERE id = ?", (own,)):
            if equal := self._database.value("SELECT id FROM dataset WHERE hash = ?", (dataset_hash,)):
                self.merge_datasets(own, into=equal)
            else:
                named = (dataset_name, dataset_hash, own)
                self._database.write("UPDATE dataset SET name = ?, hash = ? WHERE id = ?", named)
        equal = self._database.value("SELECT id FROM task WHERE hash = ? AND id != ?", (task_hash, task_id))
        if equal:
            self._merge("task", task_id, equal, ("run", "suite_task", "property"))
            return equal
        row = (task_hash, self._dataset_by_hash(dataset_name, dataset_hash), task_id)
        self._database.write("UPDATE task SET hash = ?, dataset_id = ? WHERE id = ?", row)
        return task_id

    def _describe(self, task_id: int, task: Task) -> int:
        size = sum(len(split.train) for split in task.splits) * (len(task.dataset.X.attributes) + 1)
        self._database.write(
            "UPDATE task SET procedure = coalesce(procedure, ?), splits_hash = ?, folds = ?, size = ? WHERE id = ?",
            (task.splits.procedure, task.splits.hash, len(task.splits), size, task_id),
        )
        self.set_kind(task_id, task.dataset.kind)
        if task.rule.column is not None:
            self._database.write(
                f"UPDATE task SET {task.rule.kind}_column = ? WHERE id = ?", (task.rule.column, task_id)
            )
        self._database.write(
            "UPDATE dataset SET target = ? WHERE id = ?", (task.dataset.target.name, self.dataset_id(task_id))
        )
        return task_id

    def merge_datasets(self, dataset_id: int, into: int) -> None:
        self._merge("dataset", dataset_id, into, ("task", "quality"))

    def _merge(self, kind: str, row_id: int, into: int, dependants: Iterable[str]) -> None:
        for table in dependants:
            self._database.write(f"UPDATE OR IGNORE {table} SET {kind}_id = ? WHERE {kind}_id = ?", (into, row_id))
        if kind == "task":  # One origin ran a setup on both, so both runs stay, told apart by their keys.
            self._database.write(
                "UPDATE run SET task_id = ?, origin_key = origin_key || '@' || id WHERE task_id = ?", (into, row_id)
            )
        self._database.write("UPDATE alias SET local_id = ? WHERE kind = ? AND local_id = ?", (into, kind, row_id))
        self._database.write(f"DELETE FROM {kind} WHERE id = ?", (row_id,))

    def _write_files(self, task: Task) -> None:
        """Under the write lock, so that nobody takes them for orphans before their rows are there."""
        files.write_dataset(self._path("datasets", task.dataset.hash), task.dataset)
        files.write_splits(self._path("splits", task.splits.hash), task.splits)

    def _path(self, kind: str, content_hash: str) -> Path:
        return files.data_path(self._folder, kind, content_hash)
