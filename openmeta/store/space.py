"""What takes up the cache's space, and giving back what nothing needs."""

import os
import re
import secrets
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd

from openmeta.store.batches import in_transactions
from openmeta.store.store import Store

_FOLDERS = ("datasets", "splits", "predictions", "uploads")
_PARTS = ("database", "memo", "unused pages", *_FOLDERS, "served", "backups", "orphans", "other")
_UNFINISHED = re.compile(r"\.[0-9a-f]{32}\.part")
_HASHED = re.compile(r"[0-9a-f]{32}\.parquet")
_SET_ASIDE = re.compile(r"[0-9a-f]{32}\.[0-9a-f]{8}\.damaged")
_UPLOAD = re.compile(r"(\d+)-\w+\.\w+\.gz")
_AT_ONCE = 2000


def set_aside(path: Path) -> None:
    """Make an orphan of a file, under a name of its own."""
    path.rename(path.with_suffix(f".{secrets.token_hex(4)}.damaged"))


def disk_use(store: Store) -> pd.DataFrame:
    """A row per part. The memo and the unused pages lie within the database's file, and are not counted twice."""
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    for part, path in _files(store):
        with suppress(FileNotFoundError):
            sizes[part] += path.lstat().st_size
            counts[part] += 1
    value = store.database.value
    sizes["memo"] = value("SELECT coalesce(sum(length(value) + length(key)), 0) FROM memo")
    sizes["unused pages"] = value("PRAGMA freelist_count") * value("PRAGMA page_size")
    sizes["database"] -= sizes["memo"] + sizes["unused pages"]
    rows = [(part, counts[part], sizes[part]) for part in _PARTS if counts[part] or sizes[part]]
    return pd.DataFrame([*rows, ("total", counts.total(), sizes.total())], columns=["part", "files", "bytes"])


def free_space(store: Store) -> None:
    """Delete orphans and the memo, and shrink the database. No result is touched."""
    database = store.database
    suspects = [path for part, path in _files(store) if part == "orphans"]
    # Every file is written under the write lock, with its row. So one that has no row now is nobody's.
    with store.transaction():
        for path in filter(_orphan_test(store), suspects):
            path.unlink(missing_ok=True)
    some = f"DELETE FROM memo WHERE rowid IN (SELECT rowid FROM memo LIMIT {_AT_ONCE})"
    in_transactions(
        store, range(0, database.value("SELECT count(*) FROM memo"), _AT_ONCE), lambda _: database.write(some)
    )
    # Python takes one step of a statement that returns nothing, and a step frees one page.
    in_transactions(
        store, range(database.value("PRAGMA freelist_count")), lambda _: database.rows("PRAGMA incremental_vacuum(1)")
    )
    # On a connection that never waits, since writers would have to wait with it.
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(database.path, timeout=0)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _files(store: Store) -> Iterator[tuple[str, Path]]:
    """Each with its part. Links to folders are not followed, since other caches may share what they lead to."""
    is_orphan = _orphan_test(store)
    for folder, _, names in os.walk(store.folder):
        for path in (Path(folder, name) for name in names):
            top = path.relative_to(store.folder).parts[0]
            if is_orphan(path):
                yield "orphans", path
            elif top.startswith(store.database.path.name):
                yield "database", path
            elif re.fullmatch(r"openmeta\.format\d+\.db", top):
                yield "backups", path
            else:
                yield top if top in (*_FOLDERS, "served") else "other", path


def _orphan_test(store: Store) -> Callable[[Path], bool]:
    """Only a file with a name that openmeta gives can be an orphan."""
    column = store.database.column
    needed = {
        *column("SELECT 'datasets/' || hash || '.parquet' FROM dataset"),
        *column("SELECT 'splits/' || splits_hash || '.parquet' FROM task"),
        *column("SELECT predictions FROM run WHERE predictions NOT NULL"),
    }
    uploaded = set(column("SELECT run_id FROM hub_run WHERE files NOT NULL"))

    def is_orphan(path: Path) -> bool:
        relative = path.relative_to(store.folder)
        top = relative.parts[0]
        if _UNFINISHED.fullmatch(path.name):
            return top in (*_FOLDERS, path.name)
        if _SET_ASIDE.fullmatch(path.name):
            return top == "predictions"
        if top == "uploads":
            return (match := _UPLOAD.fullmatch(path.name)) is not None and int(match[1]) not in uploaded
        return top in _FOLDERS and bool(_HASHED.fullmatch(path.name)) and relative.as_posix() not in needed

    return is_orphan
