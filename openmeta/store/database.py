"""Connections and transactions on the SQLite file."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from openmeta.errors import OpenMetaError
from openmeta.store import disks, migration, schema
from openmeta.store.sql_functions import add_functions

Arguments = Sequence[Any] | Mapping[str, Any]
_MOST_LOG_BYTES_KEPT = 2**26
_WITHOUT_LOCKS = f"vfs={'win32' if os.name == 'nt' else 'unix'}-none"


def file_uri(path: Path) -> str:
    """SQLite takes no host in an address, so that of a Windows share is written as part of the path."""
    return path.as_uri().replace("file://", "file:////", 1) if path.drive.startswith("\\\\") else path.as_uri()


class Database:
    """One connection per thread. Until the first write there is no file, and reads find empty tables."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        self._connections: list[sqlite3.Connection] = []

    def rows(self, query: str, arguments: Arguments = ()) -> list[sqlite3.Row]:
        with self.explained():
            return self.connection().execute(query, arguments).fetchall()

    def column(self, query: str, arguments: Arguments = ()) -> list[Any]:
        return [row[0] for row in self.rows(query, arguments)]

    def value(self, query: str, arguments: Arguments = ()) -> Any:
        """The first value of the first row, or None."""
        rows = self.rows(query, arguments)
        return rows[0][0] if rows else None

    def write(self, statement: str, arguments: Arguments = ()) -> int:
        """Run one statement, and return the id of the row that it inserted."""
        with self.transaction() as connection:
            return connection.execute(statement, arguments).lastrowid or 0

    def write_many(self, statement: str, rows: Iterable[Arguments]) -> None:
        with self.transaction() as connection:
            connection.executemany(statement, rows)

    def insert_many(self, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """In order. A row names only the columns that it has, since binding a NULL is slow. No name is a user's."""
        with self.transaction() as connection:
            for columns, alike in groupby(rows, key=tuple):
                statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
                connection.executemany(statement, [tuple(row.values()) for row in alike])

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. An inner transaction is part of the outer one."""
        with self.explained():
            connection = self.connection(writing=True)
            if connection.in_transaction:
                yield connection
                return
            self._local.after_commit = actions = list[Callable[[], object]]()
            try:
                connection.execute("BEGIN IMMEDIATE")
                # A newer release may have migrated the file since we opened it.
                migration.refuse_newer(connection.execute("PRAGMA user_version").fetchone()[0], self.path)
                yield connection
                connection.commit()
            except BaseException:
                connection.rollback()
                raise
        for action in actions:
            action()

    def after_commit(self, action: Callable[[], object]) -> None:
        """Call `action` once the open transaction has committed, and never if it is rolled back."""
        self._local.after_commit.append(action)

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """Every query within it sees the database as the first one did, whatever others write meanwhile."""
        with self.explained():
            connection = self.connection()
            connection.execute("BEGIN")
            try:
                yield connection
            finally:
                connection.rollback()

    @property
    def is_read_only(self) -> bool:
        return self.path.exists() and not all(os.access(each, os.W_OK) for each in (self.path, self.path.parent))

    def require_writable(self) -> None:
        """For a job that would otherwise learn it only after a question or long work."""
        if self.is_read_only:
            raise self._read_only()

    def connection(self, writing: bool = False) -> sqlite3.Connection:
        current = getattr(self._local, "connection", None)
        if current is None or (self._local.is_stand_in and (writing or self.path.exists())):
            is_stand_in = not writing and not self.path.exists()
            current = self._open(is_stand_in)
            self._local.connection, self._local.is_stand_in = current, is_stand_in
            self._connections.append(current)
        return current

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()
        self._local = threading.local()

    def _open(self, in_memory: bool) -> sqlite3.Connection:
        address = ":memory:" if in_memory else self._address()
        is_writable = "?" not in address
        if not in_memory and is_writable and Path(f"{self.path}-wal").exists():
            # Closing a writable connection would move the log into a file that we may have to refuse untouched.
            with closing(_connect(f"{address}?mode=ro")) as probe:
                migration.format_of(probe, self.path)
        connection = _connect(address)
        try:
            if migration.format_of(connection, self.path) < schema.version():
                if not is_writable:
                    connection = _temporary_copy(connection)
                migration.bring_up_to_date(connection, self.path, is_copy=not is_writable)
                connection.execute(f"PRAGMA query_only = {not is_writable}")
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = NORMAL")
            # Reading runs by setup visits a page per task for each; the default 2 MB holds under 500 pages.
            connection.execute("PRAGMA cache_size = -16000")
            connection.execute(f"PRAGMA journal_size_limit = {_MOST_LOG_BYTES_KEPT}")
        except BaseException:
            connection.close()
            raise
        return connection

    def _address(self) -> str:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise disks.refusal("make the cache", self.path.parent, error) from None
        path = self.path.resolve()
        disks.warn_if_on_network(path.parent)
        uri = file_uri(path)
        if not self.is_read_only:
            return uri
        # Reading a WAL database needs side files, which cannot be made here.
        if not Path(f"{path}-wal").exists():
            return f"{uri}?immutable=1"
        has_index = Path(f"{path}-shm").exists() or os.access(path.parent, os.W_OK)
        return f"{uri}?mode=ro" + ("" if has_index else f"&{_WITHOUT_LOCKS}")

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Trouble with the file is the user's to mend; a wrong statement is our bug and stays as it is."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
            if (view := str(error).removeprefix("no such table: ").removeprefix("main.")) in schema.views():
                raise OpenMetaError(f"{self.path} has lost the view {view}; `openmeta doctor` restores it") from None
            if kind.startswith(("SQLITE_ERROR", "SQLITE_CONSTRAINT", "SQLITE_AUTH", "SQLITE_INTERRUPT")):
                raise
            raise self._trouble(kind, error) from None

    def _read_only(self) -> OpenMetaError:
        advice = "copy it, or import it into a cache of your own"
        return disks.DiskError(f"the cache {self.path.parent} is read-only; {advice}")

    def _trouble(self, kind: str, error: sqlite3.DatabaseError) -> OpenMetaError:
        folder = self.path.parent
        if kind == "SQLITE_FULL" or (kind.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")) and disks.is_full(folder)):
            return disks.full(folder)
        if kind.startswith("SQLITE_READONLY"):
            return self._read_only()
        advice = "; is the disk full, or a quota spent?" if kind == "SQLITE_IOERR_WRITE" else ""
        return disks.DiskError(f"cannot use the database {self.path}: {error}{advice}")


def _connect(address: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        address, uri=True, timeout=migration.PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
    )
    add_functions(connection)
    if address.endswith(_WITHOUT_LOCKS):  # The log's index is then kept in memory.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


def _temporary_copy(connection: sqlite3.Connection) -> sqlite3.Connection:
    copy = _connect("")
    with closing(connection):
        connection.backup(copy)
    return copy
