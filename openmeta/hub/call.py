"""One request to the API, as its handler sees it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import pandas as pd

from openmeta.data.arff import read_arff
from openmeta.errors import InputError
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import TAG
from openmeta.exchange.wire.schemas import validate
from openmeta.hub.errors import ApiError
from openmeta.hub.registry import OWNER, Registry, timestamp
from openmeta.store.store import Store

DESCRIPTION_BYTES = 8 * 2**20
# For what was in the cache and never uploaded; clients expect a date.
_NO_DATE = "1970-01-01 00:00:00"
_TAB_IN_HEADER = re.compile(rb"""(?im)^@(relation|attribute)( +('[^'\n]*'|"[^"\n]*"|[^\s'"]+))? *\t""")


class File(NamedTuple):
    name: str
    content: bytes


class Upload(NamedTuple):
    uploader: int
    created: str
    details: dict[str, Any]


class Plain(NamedTuple):
    """A reply that is not XML."""

    content: bytes | Path
    status: int = 200


@dataclass(frozen=True)
class Call:
    store: Store
    registry: Registry
    address: str  # the hub's, as the client wrote it
    user_name: str | None
    form: Mapping[str, str]
    files: Mapping[str, File]

    def rows(self, query: str, *arguments: object) -> list[Any]:
        return self.store.database.rows(query, arguments)

    def value(self, query: str, *arguments: object) -> Any:
        return self.store.database.value(query, arguments)

    def write(self, statement: str, *arguments: object) -> int:
        return self.store.database.write(statement, arguments)

    def row(self, missing: int, query: str, *arguments: object) -> Any:
        """The first row; if there is none, the error with the code `missing`."""
        if rows := self.rows(query, *arguments):
            return rows[0]
        raise ApiError(missing)

    def user(self) -> int:
        with self.store.transaction():
            known = self.value("SELECT id FROM hub_user WHERE name = ?", self.user_name)
            return known or self.write("INSERT INTO hub_user (name) VALUES (?)", self.user_name)

    def form_id(self, name: str, code: int) -> int:
        if not xml.is_id(self.form.get(name)):
            raise ApiError(code)
        return int(self.form[name])

    def description(self, root: str, absent: int, invalid: int) -> Element:
        """The uploaded description, if OpenML's schema allows it."""
        if "description" not in self.files:
            raise ApiError(absent)
        if len(content := self.files["description"].content) > DESCRIPTION_BYTES:
            raise ApiError(invalid, f"A description may have {DESCRIPTION_BYTES:,} bytes at most.")
        try:
            element = xml.parse(content)
            validate(element, root)
        except xml.Malformed as error:
            raise ApiError(invalid, error) from None
        if not all(TAG.fullmatch(tag.text or "") for tag in element.iter("tag")):
            raise ApiError(477)
        return element

    def table(self, part: str, invalid: int) -> pd.DataFrame:
        """An uploaded ARFF file. OpenML's parser takes neither a compressed one nor tabs in its header."""
        content = self.files[part].content
        if content.startswith(b"\x1f\x8b") or _TAB_IN_HEADER.search(content):
            raise ApiError(invalid, f"{part}: the file must be plain text, with spaces and not tabs in its header")
        try:
            return read_arff(content, part)
        except InputError as error:
            raise ApiError(invalid, error) from None

    def upload_of(self, kind: str, entity_id: int) -> Upload:
        rows = self.rows("SELECT uploader, created, details FROM hub_upload WHERE kind = ? AND id = ?", kind, entity_id)
        return Upload(rows[0][0], rows[0][1], json.loads(rows[0][2])) if rows else Upload(OWNER, _NO_DATE, {})

    def record_upload(self, kind: str, entity_id: int, tags: Sequence[str] = (), **details: object) -> None:
        """Called again, it replaces the details."""
        self.write(
            "INSERT INTO hub_upload VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET details = excluded.details",
            *(kind, entity_id, self.user(), timestamp(), json.dumps(details)),
        )
        self.add_tags(kind, entity_id, tags)

    def set_status(self, kind: str, entity_id: int, status: str) -> bytes:
        """Record the status, and return the reply."""
        self.record_upload(kind, entity_id, **self.upload_of(kind, entity_id).details | {"status": status})
        return xml.document(f"{kind}_status_update", {"id": entity_id, "status": status})

    def require_owner(self, kind: str, entity_id: int, code: int) -> None:
        if self.upload_of(kind, entity_id).uploader != self.user():
            raise ApiError(code)

    def tags(self, kind: str, entity_id: int) -> list[str]:
        return [row[0] for row in self.rows("SELECT tag FROM hub_tag WHERE kind = ? AND id = ?", kind, entity_id)]

    def add_tags(self, kind: str, entity_id: int, tags: Sequence[str]) -> None:
        for tag in tags:
            self.write("INSERT OR IGNORE INTO hub_tag VALUES (?, ?, ?, ?)", kind, entity_id, tag, self.user())

    def delete(self, kind: str, table: str, entity_id: int) -> bytes:
        """Remove an entity and all that is said of it, and return the reply."""
        self.write(f"DELETE FROM {table} WHERE id = ?", entity_id)
        self.write("DELETE FROM alias WHERE kind = ? AND local_id = ?", table, entity_id)
        for notes in ("hub_upload", "hub_tag"):
            self.write(f"DELETE FROM {notes} WHERE kind = ? AND id = ?", kind, entity_id)
        return xml.document(f"{kind}_delete", {"id": entity_id})
