"""Connections and transactions on the SQLite file."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from openmeta.errors import OpenMetaError
from openmeta.store import schema

Arguments = Sequence[Any] | Mapping[str, Any]
_PATIENCE_SECONDS = 120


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
            try:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
                connection.commit()
            except BaseException:
                connection.rollback()
                raise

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
        connection = sqlite3.connect(
            address, uri=True, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            connection.row_factory = sqlite3.Row
            if self._version(connection) == 0:
                _create(connection)
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            connection.close()
            raise
        return connection

    def _address(self) -> str:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OpenMetaError(f"cannot use {self.path.parent} as the cache: {error.strerror}") from None
        address = self.path.resolve().as_uri()
        if os.access(self.path.parent, os.W_OK) or not self.path.exists():
            return address
        # Reading a WAL database needs side files, which cannot be made here.
        return address + ("?mode=ro" if Path(f"{self.path}-wal").exists() else "?immutable=1")

    def _version(self, connection: sqlite3.Connection) -> int:
        owner, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and owner != schema.APPLICATION_ID:
            raise OpenMetaError(f"{self.path} is not an openmeta database; choose another cache folder")
        if version > schema.VERSION:
            raise OpenMetaError(
                f"{self.path} has format {version}, but this openmeta reads up to {schema.VERSION}; upgrade openmeta"
            )
        return version

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Trouble with the file is the user's to mend; a wrong statement is our bug and stays as it is."""
        try:
            yield
        except sqlite3.DatabaseError as error:
            kind = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
            if kind.startswith(("SQLITE_ERROR", "SQLITE_CONSTRAINT", "SQLITE_AUTH", "SQLITE_INTERRUPT")):
                raise
            raise OpenMetaError(f"cannot use the database {self.path}: {error}") from None


def _create(connection: sqlite3.Connection) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # This statement does not wait for another process's lock as the others do.
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    connection.execute("BEGIN IMMEDIATE")
    if connection.execute("PRAGMA user_version").fetchone()[0] == 0:
        for statement in schema.statements():
            connection.execute(statement)
    connection.commit()
