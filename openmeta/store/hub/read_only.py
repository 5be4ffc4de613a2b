"""A cache as visitors get it: opened read-only, whatever the code that uses it tries."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from openmeta.errors import InputError
from openmeta.store.database import Database
from openmeta.store.qualities import Qualities
from openmeta.store.read_only import read_only
from openmeta.store.store import Store
from openmeta.store.tasks import Tasks

_STEPS_BETWEEN_CHECKS = 100_000
# By database and dataset. A dataset's data never changes, and its id is never given out again.
_computed: dict[tuple[Path, int], dict[tuple[Any, ...], tuple[Any, ...]]] = {}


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


class _UnstoredQualities(Qualities):
    """Missing qualities go into a temporary copy of their table, which hides the real one from this connection."""

    def __init__(self, database: Database, tasks: Tasks) -> None:
        super().__init__(database, tasks)
        self.unstored: set[int] = set()  # the datasets whose qualities were asked for, and are not in the cache

    def compute_missing(self, task_ids: Iterable[int]) -> None:
        task_ids = list(task_ids)
        for dataset_id in {self._tasks.dataset_id(task_id) for task_id in task_ids}:
            self._add(dataset_id)
        super().compute_missing(task_ids)

    def put(
        self,
        dataset_id: int,
        source: str,
        values: Mapping[str, float | None],
        reasons: Mapping[str, str | None] | None = None,
        version: str | None = None,
    ) -> None:
        known = _computed.setdefault((self._database.path, dataset_id), {})
        known |= {(source, name, version): (value, (reasons or {}).get(name)) for name, value in values.items()}
        self._add(dataset_id)

    def _add(self, dataset_id: int) -> None:
        stored = self._database.rows(
            "SELECT source, name, version FROM main.quality WHERE dataset_id = ?", [dataset_id]
        )
        known = _computed.get((self._database.path, dataset_id), {})
        if not (lacking := known.keys() - set(map(tuple, stored))):
            return
        connection = self._database.connection()
        if not self.unstored:
            view = self._database.value("SELECT sql FROM sqlite_schema WHERE name = 'qualities'")
            connection.execute("CREATE TEMP TABLE quality AS SELECT * FROM main.quality")
            connection.execute("CREATE UNIQUE INDEX temp.quality_key ON quality (dataset_id, source, name)")
            connection.execute(view.replace("CREATE VIEW", "CREATE TEMP VIEW", 1))
        connection.executemany(
            "REPLACE INTO temp.quality (dataset_id, source, name, version, value, reason) VALUES (?, ?, ?, ?, ?, ?)",
            [(dataset_id, *key, *known[key]) for key in lacking],
        )
        self.unstored.add(dataset_id)


class ReadOnlyStore(Store):
    """A store that refuses every write. It serves one request, in one thread."""

    _database_class = _ReadOnlyDatabase
    qualities: _UnstoredQualities

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        self.qualities = _UnstoredQualities(self.database, self.tasks)

    def bounded_table(
        self, query: str, fetch: Callable[[Iterable[Any]], list[Any]], value_bytes: int, heap_bytes: int
    ) -> pd.DataFrame:
        """Return those rows of a visitor's query that `fetch` takes. The limit on the heap holds for the process."""
        connection = self.database.connection()
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, value_bytes)
        connection.execute(f"PRAGMA hard_heap_limit = {heap_bytes}")
        # Some builds of SQLite have this function, which reveals and accepts addresses in memory.
        for arguments in (1, 2):
            connection.create_function("fts3_tokenizer", arguments, lambda *_: None)
        return read_only(self.database, query, fetch=fetch, whole_numbers=True)

    @contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """Raise `TimeoutError` from a query once this thread has used so much processor time."""
        deadline = time.thread_time() + seconds
        self.database.connection().set_progress_handler(lambda: time.thread_time() > deadline, _STEPS_BETWEEN_CHECKS)
        try:
            yield
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_INTERRUPT":
                raise
            raise TimeoutError from None
