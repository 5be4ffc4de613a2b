"""Read-only SQL, for users and analyses."""

import re
import sqlite3
import threading
from collections.abc import Callable
from typing import Any

import pandas as pd

from openmeta.errors import InputError, unknown
from openmeta.store.database import Arguments, Database

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}

# SQLite asks for the first whenever it sets up a function such as json_each, and never lets a statement do it.
_HARMLESS = {(sqlite3.SQLITE_UPDATE, "sqlite_master"), (sqlite3.SQLITE_PRAGMA, "table_info")}
_STEPS_BETWEEN_SIGNALS = 100_000


def read_only(
    database: Database,
    query: str,
    arguments: Arguments = (),
    fetch: Callable[[sqlite3.Cursor], list[Any]] = sqlite3.Cursor.fetchall,
    whole_numbers: bool = False,
) -> pd.DataFrame:
    """The rows of one SELECT statement. Whatever would write, attach a file or set a pragma is refused.

    With `whole_numbers`, a column of integers and NULLs is `Int64`, and not floats with NaN.
    """
    refused = []

    def authorise(action: int, subject: str | None, *_: str | None) -> int:
        if action in _READING or (action, subject) in _HARMLESS:
            return sqlite3.SQLITE_OK
        refused.append(action)
        return sqlite3.SQLITE_DENY

    with database.explained():
        connection = database.connection()
        connection.set_authorizer(authorise)
        # Python sees Ctrl-C only while Python code runs. What it raises there ends the query.
        if gets_signals := threading.current_thread() is threading.main_thread():
            connection.set_progress_handler(lambda: False, _STEPS_BETWEEN_SIGNALS)
        try:
            cursor = connection.cursor()
            cursor.row_factory = None
            rows = fetch(cursor.execute(query, arguments))
        except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
            failure = error
        else:
            if cursor.description is None:
                raise InputError("the query is empty")
            frame = pd.DataFrame.from_records(rows, columns=[column[0] for column in cursor.description])
            return _with_integers(frame, rows) if whole_numbers else frame
        finally:
            connection.set_authorizer(None)
            if gets_signals:
                connection.set_progress_handler(None, 0)
    if gets_signals and getattr(failure, "sqlite_errorname", "") == "SQLITE_INTERRUPT":
        raise KeyboardInterrupt
    if refused or "because it is a view" in str(failure):
        raise InputError("SQL is read-only here: only SELECT statements run")
    if missing := re.fullmatch(r"no such (table|column): (.+)", str(failure)):
        raise _missing(missing[1], missing[2], query, views(database))
    raise InputError(f"cannot run the query: {failure}")


def _missing(kind: str, name: str, query: str, known: dict[str, list[str]]) -> InputError:
    """Hints keep to the views that the query reads, unless the very name is in another."""
    if kind == "table":
        return unknown(kind, name, known, "in the query")
    column, words = name.rpartition(".")[2], set(re.findall(r"\w+", query.lower()))
    if holders := [view for view, columns in known.items() if column.lower() in columns]:
        return InputError(f"the query cannot see the column {name!r} there; it is in {', '.join(holders)}")
    read = [view for view in known if view in words] or known
    return unknown(kind, column, [each for view in read for each in known[view]], "in the query")


def _with_integers(frame: pd.DataFrame, rows: list[Any]) -> pd.DataFrame:
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "f" and not any(isinstance(row[position], float) for row in rows):
            frame.isetitem(position, pd.array([row[position] for row in rows], dtype="Int64"))
    return frame


def views(database: Database) -> dict[str, list[str]]:
    """The public views, with their columns."""
    names = database.column("SELECT name FROM sqlite_schema WHERE type = 'view' ORDER BY rowid")
    return {name: database.column("SELECT name FROM pragma_table_info(?)", (name,)) for name in names}
