"""What servers call our rows. An OpenML id means something only together with its server."""

import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from openmeta.store.database import Database

PUBLIC_SERVER = "openml.org"
USER = ""  # stands in the place of a server for the names that the user gave
SET_ASIDE = "#"  # in the name of a hub that another has replaced at its address: `lab:8000#1`
ALIASED_TABLES = ("dataset", "task", "suite", "flow", "setup", "run")


def server_name(address: str) -> str:
    """One name for each way of writing a server's address: `openml.org`, `127.0.0.1:8000`."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    host = parts.netloc.rpartition("@")[2].lower().removeprefix("www.")
    host = host.removesuffix(":443" if parts.scheme == "https" else ":80")
    folder = parts.path.rstrip("/").removesuffix("/xml").removesuffix("/api/v1")
    return PUBLIC_SERVER if host == f"api.{PUBLIC_SERVER}" else host + folder


class Aliases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, server: str, kind: str, key: int | str) -> int | None:
        """Our id for what `server` calls `key`."""
        return self._database.value(
            "SELECT local_id FROM alias WHERE server = ? AND kind = ? AND key = ?", (server, kind, str(key))
        )

    def details(self, server: str, kind: str, key: int | str) -> dict[str, Any]:
        text = self._database.value(
            "SELECT details FROM alias WHERE server = ? AND kind = ? AND key = ?", (server, kind, str(key))
        )
        return json.loads(text or "{}")

    def ids(self, server: str, kind: str) -> dict[str, int]:
        """Return our id for each of the server's keys."""
        query = "SELECT key, local_id FROM alias WHERE server = ? AND kind = ?"
        return dict(map(tuple, self._database.rows(query, (server, kind))))

    def remove(self, server: str, kind: str, key: int | str) -> None:
        self._database.write("DELETE FROM alias WHERE server = ? AND kind = ? AND key = ?", (server, kind, str(key)))

    def of(self, kind: str, local_id: int) -> list[tuple[str, str]]:
        """Every (server, key) under which a row of ours is known."""
        query = "SELECT server, key FROM alias WHERE kind = ? AND local_id = ? ORDER BY server, length(key), key"
        return [(server, key) for server, key in self._database.rows(query, (kind, local_id))]

    def put(
        self, server: str, kind: str, key: int | str, local_id: int, details: Mapping[str, Any] | None = None
    ) -> None:
        """Without `details`, those stored earlier stay."""
        self.put_many(server, kind, [(key, local_id)], details)

    def add_free(self, kind: str, local_id: int, aliases: Iterable[tuple[str, str, str | None]]) -> None:
        """Those of the (server, key, details as JSON) that mean nothing yet."""
        rows = [(server, kind, key, local_id, details) for server, key, details in aliases]
        self._database.write_many("INSERT OR IGNORE INTO alias VALUES (?, ?, ?, ?, ?)", rows)

    def put_many(
        self, server: str, kind: str, ids: Iterable[tuple[int | str, int]], details: Mapping[str, Any] | None = None
    ) -> None:
        """The same for each pair of the server's key and our id."""
        text = None if details is None else json.dumps(details)
        self._database.write_many(
            "INSERT INTO alias VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET local_id = excluded.local_id, details = coalesce(excluded.details, details)",
            [(server, kind, str(key), local_id, text) for key, local_id in ids],
        )
