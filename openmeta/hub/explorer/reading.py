"""A cache as visitors get it: opened read-only, whatever the code that uses it tries."""

import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from openmeta.errors import InputError
from openmeta.store.database import Database
from openmeta.store.memo import StoredMemo
from openmeta.store.qualities import Qualities
from openmeta.store.store import Store
from openmeta.store.tasks import Tasks

# By database and dataset. A dataset's data never changes, and its id is never given out again.
_computed: dict[tuple[Path, int], list[tuple[Any, ...]]] = {}


class _ReadOnlyDatabase(Database):
    def transaction(self) -> NoReturn:
        raise InputError("this would store something, and the explorer only reads; use `openmeta analyze`")

    def _address(self) -> str:
        address = super()._address()
        return address if "?" in address else f"{address}?mode=ro"

    def _open(self, in_memory: bool) -> sqlite3.Connection:
        connection = super()._open(in_memory)
        connection.execute("PRAGMA temp_store = MEMORY")  # A large sort must not fill the disk.
        return connection


class _UnstoredMemo(StoredMemo):
    def put(self, key: str, value: bytes) -> None:
        pass


class _UnstoredQualities(Qualities):
    """Missing qualities go into a temporary copy of their table, which hides the real one from this connection."""

    def __init__(self, database: Database, tasks: Tasks) -> None:
        super().__init__(database, tasks)
        self.unstored: set[int] = set()  # the datasets whose qualities were asked for, and are not in the cache

    def compute_missing(self, task_ids: Iterable[int]) -> None:
        task_ids, connection = list(task_ids), self._database.connection()
        if not self._database.value("SELECT 1 FROM sqlite_temp_schema"):
            view = self._database.value("SELECT sql FROM sqlite_schema WHERE name = 'qualities'")
            connection.execute("CREATE TEMP TABLE quality AS SELECT * FROM main.quality")
            connection.execute("CREATE UNIQUE INDEX temp.quality_key ON quality (dataset_id, source, name)")
            connection.execute(view.replace("CREATE VIEW", "CREATE TEMP VIEW", 1))
        for dataset_id in {self._tasks.dataset_id(task_id) for task_id in task_ids}:
            self._add(dataset_id)
        super().compute_missing(task_ids)

    def compute_groups(self, task_ids: Iterable[int], names: Iterable[str]) -> None:
        """A request trains no learners: of those groups it sees only what the cache has."""
        self.compute_missing(task_ids)

    def put(
        self,
        dataset_id: int,
        source: str,
        values: Mapping[str, float | None],
        reasons: Mapping[str, str | None] | None = None,
        version: str | None = None,
    ) -> None:
        _computed[self._database.path, dataset_id] = [
            (dataset_id, source, name, value, (reasons or {}).get(name), version) for name, value in values.items()
        ]
        self._add(dataset_id)

    def _add(self, dataset_id: int) -> None:
        rows = _computed.get((self._database.path, dataset_id), [])
        is_stored = "SELECT 1 FROM main.quality WHERE dataset_id = ? AND source = ? AND version = ?"
        if rows and not self._database.value(is_stored, (dataset_id, rows[0][1], rows[0][-1])):
            self._database.connection().executemany("REPLACE INTO temp.quality VALUES (?, ?, ?, ?, ?, ?)", rows)
            self.unstored.add(dataset_id)


class ReadOnlyStore(Store):
    """For one request, in one thread."""

    _database_class = _ReadOnlyDatabase
    qualities: _UnstoredQualities

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        self.qualities = _UnstoredQualities(self.database, self.tasks)
        self.memo = _UnstoredMemo(self.database)
