"""Bringing a database to this release's format: making a new one, or changing an older one."""

import logging
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from openmeta.errors import OpenMetaError
from openmeta.store import schema

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 120


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """Return the format, 0 for an empty database. One of another program, or of a newer release, is refused."""
    owner, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and (owner != schema.APPLICATION_ID or version < 1):
        raise OpenMetaError(f"{path} is not an openmeta database; choose another cache folder")
    refuse_newer(version, path)
    return version if tables else 0


def refuse_newer(version: int, path: Path) -> None:
    if version > schema.version():
        raise OpenMetaError(
            f"{path} has format {version}, but this openmeta reads up to {schema.version()}; upgrade openmeta"
        )


def bring_up_to_date(connection: sqlite3.Connection, path: Path, is_copy: bool = False) -> None:
    """Create or migrate in one transaction, once however many processes try. Unless it `is_copy`, back it up first."""
    if format_of(connection, path) == 0:
        _prepare(connection)
    # A step may rebuild a table, and dropping the old one must not take its dependants along.
    connection.execute("PRAGMA foreign_keys = OFF")
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        found = format_of(connection, path)  # Another process may have had the lock first.
        if found == schema.version():
            return
        if found == 0:
            for statement in schema.statements():
                connection.execute(statement)
        else:
            if not is_copy:
                _back_up(path, found)
            _migrate(connection, path, found)
        connection.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {schema.version()}")


def drop_all(connection: sqlite3.Connection, kind: str) -> None:
    for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = ?", (kind,)).fetchall():
        connection.execute(f"""DROP {kind} "{name.replace('"', '""')}" """)


def _prepare(connection: sqlite3.Connection) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            # It lets space go back to the disk in short steps, beside a writer, and can be chosen only now.
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # Changing the journal does not wait for another process's lock as other statements do.
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _back_up(path: Path, version: int) -> None:
    from openmeta.store.files import replacing

    backup = path.with_name(f"{path.stem}.format{version}{path.suffix}")
    # A connection cannot be backed up while it holds the write lock, so a second one reads.
    with replacing(backup) as aside, closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(aside)) as copy:
        source.backup(copy)
    logger.warning("bringing %s to format %d; %s keeps it as it was", path, schema.version(), backup.name)


def _migrate(connection: sqlite3.Connection, path: Path, found: int) -> None:
    """Views hold no data, so they are made anew, and a step deals with tables alone."""
    try:
        stored = dict(connection.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'view'"))
        # Rows that another SQL tool left behind are for the doctor, who cannot help unless the cache opens.
        strays = Counter(row[:3:2] for row in connection.execute("PRAGMA foreign_key_check"))
        drop_all(connection, "view")
        for step in schema.MIGRATIONS[found - 1 :]:
            for statement in schema.split(step):
                connection.execute(statement)
        own = [statement for name, statement in stored.items() if name not in schema.views()]  # the user's
        for statement in [*schema.views().values(), *own]:
            connection.execute(statement)
        for table, parent in Counter(row[:3:2] for row in connection.execute("PRAGMA foreign_key_check")) - strays:
            raise sqlite3.IntegrityError(f"a row of {table} refers to no {parent}")
    except sqlite3.DatabaseError as error:
        raise OpenMetaError(f"cannot bring {path} to format {schema.version()} ({error}); it is unchanged") from None
