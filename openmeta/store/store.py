"""A cache folder: the experiment database and the files that it refers to."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import pandas as pd

from openmeta.store.aliases import Aliases
from openmeta.store.database import Arguments, Database
from openmeta.store.memo import StoredMemo
from openmeta.store.qualities import Qualities
from openmeta.store.read_only import read_only
from openmeta.store.runs import Runs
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

    def transaction(self) -> AbstractContextManager[Any]:
        """Everything stored within it is kept together, or not at all."""
        return self.database.transaction()

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
