"""The queue of runs for one server, and the state of each: queued, uploaded, scored or rejected."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import pandas as pd

from openmeta.errors import InputError
from openmeta.exchange import listing
from openmeta.exchange.audit import TOLERANCE
from openmeta.exchange.client import Client, Refusal
from openmeta.exchange.pull import fetch_run
from openmeta.exchange.wire.runs import OUR_MARK, SCORE_NAMES, TAG, ListedRun
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

_UNKNOWN_RUN, _NO_SUCH_RUN_TO_DELETE = 236, 392
_DELETE_ALIASES = "DELETE FROM alias WHERE server = ? AND kind = 'run' AND local_id = ?"


class Entry(NamedTuple):
    run_id: int
    state: str
    remote_id: int | None
    reason: str | None
    tags: list[str]
    attempts: int


class Outbox:
    def __init__(self, store: Store, client: Client) -> None:
        self._store, self._database, self._client = store, store.database, client

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One publisher at a time, per cache and server. The lock is SQLite's: it is portable, and a kill frees it."""
        name = hashlib.sha256(self._client.name.encode()).hexdigest()[:16]
        path = self._store.folder / f"publishing-{name}.lock"
        with self._database.explained(), closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as lock:
            if not _take(lock):
                logger.warning("waiting for another process that publishes from this cache to %s", self._client.name)
                while not _take(lock):  # In short waits, so that Ctrl-C is heard.
                    pass
            yield

    def add(self, run_ids: Iterable[int], tags: Sequence[str] = ()) -> None:
        """Queue the runs that the server does not have, also those whose upload it refused."""
        check_tags(tags)
        with self._store.transaction():
            known = self.entries()
            for run_id in run_ids:
                entry = known.get(run_id)
                merged = json.dumps(list(dict.fromkeys([*(entry.tags if entry else ()), *tags])))
                if entry is None or entry.remote_id is None:
                    self._database.write(
                        "INSERT INTO publication (server, run_id, state, tags) VALUES (?, ?, 'queued', ?) "
                        "ON CONFLICT DO UPDATE SET state = 'queued', reason = NULL, tags = excluded.tags",
                        (self._client.name, run_id, merged),
                    )

    def entries(self) -> dict[int, Entry]:
        rows = self._database.rows(
            "SELECT run_id, state, remote_id, reason, tags, attempts FROM publication WHERE server = ? ORDER BY run_id",
            (self._client.name,),
        )
        return {row[0]: Entry(*row)._replace(tags=json.loads(row["tags"])) for row in rows}

    def table(self, run_ids: Sequence[int] | None = None) -> pd.DataFrame:
        entries = self.entries()
        chosen = [entries[each] for each in (entries if run_ids is None else run_ids) if each in entries]
        rows = [(each.run_id, each.remote_id, each.state, each.reason) for each in chosen]
        return pd.DataFrame(rows, columns=["run_id", "remote_id", "state", "reason"]).astype({"remote_id": "Int64"})

    def token(self, run_id: int) -> str:
        """What the upload carries in `run_details`. It is the same in every copy of the cache."""
        row = self._database.rows(
            "SELECT setup.key, task.hash, created, cpu_seconds FROM run "
            "JOIN setup ON setup.id = setup_id JOIN task ON task.id = task_id WHERE run.id = ?",
            (run_id,),
        )[0]
        return OUR_MARK + hashlib.sha256(json.dumps(tuple(row)).encode()).hexdigest()[:32]

    def update(self, run_id: int, **columns: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        self._database.write(
            f"UPDATE publication SET {changes} WHERE run_id = ? AND server = ?",
            (*columns.values(), run_id, self._client.name),
        )

    def confirm(self, run_id: int, remote_id: int) -> None:
        with self._store.transaction() as connection:
            connection.execute(_DELETE_ALIASES, (self._client.name, run_id))
            self.update(run_id, state="uploaded", remote_id=remote_id, reason=None)
            self._store.aliases.put(self._client.name, "run", remote_id, run_id)

    def adopt(self, listed: Iterable[ListedRun]) -> None:
        """Recognise our own runs in a listing, though no reply ever confirmed their upload."""
        if marked := {run.details: run.id for run in sorted(listed, reverse=True) if run.details.startswith(OUR_MARK)}:
            for entry in self.entries().values():
                if entry.remote_id is None and (remote_id := marked.get(self.token(entry.run_id))):
                    self.confirm(entry.run_id, remote_id)

    def refresh(self) -> None:
        """Ask how the uploaded runs have fared, and compare the server's accuracy with ours."""
        pending = {each.remote_id or 0: each.run_id for each in self.entries().values() if each.state == "uploaded"}
        for remote_id, score in listing.scores(self._client, SCORE_NAMES["accuracy"], list(pending)).items():
            if (run_id := pending.pop(remote_id, None)) is not None:
                ours = self._database.value("SELECT accuracy FROM run WHERE id = ?", (run_id,))
                agrees = score.value is not None and ours is not None and abs(score.value - ours) <= TOLERANCE
                reason = None if agrees else f"the server's accuracy is {score.value}, but ours is {ours}"
                self.update(run_id, state="scored", server_accuracy=score.value, reason=reason)
        for remote_id in sorted(pending.keys() - listing.waiting(self._client, list(pending))):
            try:
                if error := fetch_run(self._client, remote_id).error:
                    self.update(pending[remote_id], state="rejected", reason=" ".join(error.split())[:300])
            except Refusal as refusal:
                if refusal.code != _UNKNOWN_RUN:
                    raise
                self._forget(pending[remote_id])

    def withdraw(self, run_ids: Sequence[int]) -> None:
        """Take runs out of the queue, and delete from the server those that were uploaded."""
        entries = self.entries()
        if absent := [run_id for run_id in run_ids if run_id not in entries]:
            raise InputError(f"run {absent[0]} was not published to {self._client.name} from this cache")
        for entry in (entries[run_id] for run_id in run_ids):
            if entry.remote_id is not None:
                self.delete_remote(entry.remote_id)
            elif entry.attempts:
                raise InputError(
                    f"run {entry.run_id} may have reached {self._client.name}; publish it first to find out"
                )
            self._forget(entry.run_id)

    def delete_remote(self, remote_id: int) -> None:
        try:
            self._client.delete("run", remote_id)
        except Refusal as refusal:
            if refusal.code != _NO_SUCH_RUN_TO_DELETE:
                raise

    def _forget(self, run_id: int) -> None:
        with self._store.transaction() as connection:
            row = (self._client.name, run_id)
            connection.execute("DELETE FROM publication WHERE server = ? AND run_id = ?", row)
            connection.execute(_DELETE_ALIASES, row)


def _take(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise
    return lock.in_transaction


def check_tags(tags: Iterable[str]) -> None:
    for tag in tags:
        if not TAG.fullmatch(tag):
            raise InputError(f"the tag {tag!r} must be 1 to 64 letters, digits, `_`, `-` or `.`")
