"""A cache folder: the experiment database and the files that it refers to."""

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from openmeta.store.aliases import Aliases
from openmeta.store.database import Arguments, Database
from openmeta.store.memo import StoredMemo
from openmeta.store.qualities import Qualities
from openmeta.store.read_only import read_only, views
from openmeta.store.runs import RunQuery, Runs
from openmeta.store.setups import Setups
from openmeta.store.tasks import Tasks

DATABASE_NAME = "openmeta.db"


class Store:
    """Threads and processes may share one: readers never wait, and writers take turns.

    A file is whole before any row refers to it, and nothing is made on disk until something is stored.
    """

    _database_class = Database

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.database = self._database_class(self.folder / DATABASE_NAME)
        self.aliases = Aliases(self.database)
        self.tasks = Tasks(self.database, self.aliases, self.folder)
        self.qualities = Qualities(self.database, self.tasks)
        self.setups = Setups(self.database)
        self.runs = Runs(self.database, self.folder)
        self.memo = StoredMemo(self.database)

    def sql(self, query: str, arguments: Arguments = ()) -> pd.DataFrame:
        """The rows of a read-only query. Pass a list of ids as JSON: `IN (SELECT value FROM json_each(?))`."""
        return read_only(self.database, query, arguments)

    def table(self, query: str, arguments: Arguments = ()) -> pd.DataFrame:
        """The same for people: whole numbers stay whole beside a NULL."""
        return read_only(self.database, query, arguments, whole_numbers=True)

    def views(self) -> dict[str, list[str]]:
        """Return the public views, with their columns."""
        return views(self.database)

    def rows(self, query: str, arguments: Arguments = ()) -> list[sqlite3.Row]:
        """Return the rows of one of our own queries on the views, without the cost of a DataFrame."""
        return self.database.rows(query, arguments)

    def column(self, query: str, arguments: Arguments = ()) -> list[Any]:
        return self.database.column(query, arguments)

    def value(self, query: str, arguments: Arguments = ()) -> Any:
        return self.database.value(query, arguments)

    def arrays(self, query: str, dtype: list[tuple[str, str]], arguments: Arguments = ()) -> np.ndarray:
        """Return the rows as one structured array: half a million tuples would take most of the time and memory."""
        with self.database.explained():
            cursor = self.database.connection().cursor()
            cursor.row_factory = None
            return np.fromiter(cursor.execute(query, arguments), dtype)

    def results(self, query: RunQuery) -> pd.DataFrame:
        """Return the rows of the view `results` that a query means."""
        return self.table(f"{query.select()} ORDER BY task_id, setup, run_id")

    def run_ids(self, query: RunQuery) -> list[int]:
        return self.column(f"{query.select('run_id')} ORDER BY run_id")

    def has_runs(self, query: RunQuery) -> bool:
        return bool(self.value(f"{query.select('1')} LIMIT 1"))

    def distinct(self, query: RunQuery, column: str, limit: int = -1) -> list[Any]:
        """Return the values that a column of `results` has among a query's runs, in order."""
        return self.column(f"{query.select(f'DISTINCT {column}')} ORDER BY 1 LIMIT {limit}")

    def task_sizes(self) -> dict[int, tuple[int, float]]:
        """Return the number of folds of each task with data, and the values in all their training sets."""
        return {row[0]: (row[1], row[2]) for row in self.rows("SELECT id, folds, size FROM task WHERE size NOT NULL")}

    def require_writable(self) -> None:
        self.database.require_writable()

    def transaction(self) -> AbstractContextManager[Any]:
        """Everything stored within it is kept together, or not at all."""
        return self.database.transaction()

    def snapshot(self) -> AbstractContextManager[Any]:
        """Every query within it sees the database as the first one did."""
        return self.database.snapshot()

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
