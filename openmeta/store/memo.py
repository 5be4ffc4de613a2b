"""Finished pieces of work, kept by a key that covers all that went into them."""

from collections.abc import Iterable, Mapping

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

    def entries(self, scope: str) -> dict[str, bytes]:
        """A scope is a part that one job needs, and can take along."""
        return {key[len(scope) + 1 :]: value for key, value in self.starting_with(f"{scope}:").items()}

    def add(self, scope: str, entries: Mapping[str, bytes]) -> None:
        rows = [(f"{scope}:{key}", value) for key, value in entries.items()]
        self._database.write_many("INSERT OR REPLACE INTO memo VALUES (?, ?)", rows)

    def forget(self, keys: Iterable[str]) -> None:
        self._database.write_many("DELETE FROM memo WHERE key = ?", [(key,) for key in keys])
