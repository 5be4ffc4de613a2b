"""The queue of our runs for one server, and the state of each: queued, uploaded, scored or rejected."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import pandas as pd

from openmeta.store.sql import among
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

_DELETE_ALIASES = "DELETE FROM alias WHERE server = ? AND kind = 'run' AND local_id = ?"


class Entry(NamedTuple):
    run_id: int
    remote_id: int | None
    state: str
    reason: str | None
    tags: list[str]
    attempts: int


class Publications:
    def __init__(self, store: Store, server: str) -> None:
        self._store, self._database, self._server = store, store.database, server

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Admit one publisher at a time. The lock is SQLite's: it is portable, and a kill frees it."""
        path = self._store.folder / f"publishing-{hashlib.sha256(self._server.encode()).hexdigest()[:16]}.lock"
        with self._database.explained(), closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as lock:
            if not _take(lock):
                logger.warning("waiting for another process that publishes from this cache to %s", self._server)
                while not _take(lock):  # In short waits, so that Ctrl-C is heard.
                    pass
            yield

    def add(self, run_ids: Iterable[int], tags: Sequence[str] = ()) -> None:
        """Queue the runs that the server does not have, also those whose upload it refused."""
        with self._store.transaction():
            known = {run_id: entry.tags for run_id, entry in self.entries().items()}
            self._database.write_many(
                "INSERT INTO publication (server, run_id, state, tags) VALUES (?, ?, 'queued', ?) ON CONFLICT "
                "DO UPDATE SET state = 'queued', reason = NULL, tags = excluded.tags WHERE remote_id IS NULL",
                [(self._server, each, json.dumps([*dict.fromkeys([*known.get(each, ()), *tags])])) for each in run_ids],
            )

    def entries(self) -> dict[int, Entry]:
        query = f"SELECT {', '.join(Entry._fields)} FROM publication WHERE server = ? ORDER BY run_id"
        rows = self._database.rows(query, (self._server,))
        return {row[0]: Entry(*row)._replace(tags=json.loads(row["tags"])) for row in rows}

    def table(self, run_ids: Sequence[int] | None = None) -> pd.DataFrame:
        entries = self.entries()
        rows = [entries[each][:4] for each in (entries if run_ids is None else run_ids) if each in entries]
        return pd.DataFrame(rows, columns=Entry._fields[:4]).astype({"remote_id": "Int64"})

    def fingerprint(self, run_id: int) -> str:
        """Return a hash that tells the run from all others, and is the same in every copy of the cache."""
        row = self._database.rows(
            "SELECT setup.key, task.hash, created, cpu_seconds FROM run "
            "JOIN setup ON setup.id = setup_id JOIN task ON task.id = task_id WHERE run.id = ?",
            (run_id,),
        )[0]
        return hashlib.sha256(json.dumps(tuple(row)).encode()).hexdigest()[:32]

    def update(self, run_id: int, **columns: Any) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        values = [json.dumps(value) if name == "tags" else value for name, value in columns.items()]
        statement = f"UPDATE publication SET {changes} WHERE run_id = ? AND server = ?"
        self._database.write(statement, (*values, run_id, self._server))

    def confirm(self, run_id: int, remote_id: int) -> None:
        """Record that the server has the run under this id."""
        with self._store.transaction():
            self._database.write(_DELETE_ALIASES, (self._server, run_id))
            self.update(run_id, state="uploaded", remote_id=remote_id, reason=None)
            self._store.aliases.put(self._server, "run", remote_id, run_id)

    def remove(self, run_id: int) -> None:
        with self._store.transaction():
            self._database.write("DELETE FROM publication WHERE server = ? AND run_id = ?", (self._server, run_id))
            self._database.write(_DELETE_ALIASES, (self._server, run_id))


def count_sent(store: Store, run_ids: Sequence[int]) -> int:
    """Return how many of the runs are on a server, or may be."""
    sent = f"(remote_id NOT NULL OR attempts) AND {among('run_id', run_ids)}"
    return store.value(f"SELECT count(DISTINCT run_id) FROM publication WHERE {sent}")


def _take(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
    return lock.in_transaction
