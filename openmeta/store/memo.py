"""Finished pieces of work, kept by a key that covers all that went into them."""

from collections.abc import Iterable

from openmeta.store.database import Database


class StoredMemo:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key: str) -> bytes | None:
        return self._database.value("SELECT value FROM memo WHERE key = ?", (key,))

    def put(self, key: str, value: bytes) -> None:
        self._database.write("INSERT OR REPLACE INTO memo VALUES (?, ?)", (key, value))

    def starting_with(self, prefix: str) -> dict[str, bytes]:
        rows = self._database.rows("SELECT key, value FROM memo WHERE key >= ? AND key < ?", (prefix, prefix + "\x7f"))
        return {row["key"]: row["value"] for row in rows}

    def forget(self, keys: Iterable[str]) -> None:
        self._database.write_many("DELETE FROM memo WHERE key = ?", [(key,) for key in keys])
