"""One request to the API, as its handler sees it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import pandas as pd

from openmeta.data.arff import read_arff
from openmeta.errors import InputError
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import TAG
from openmeta.exchange.wire.schemas import validate
from openmeta.hub.errors import ApiError
from openmeta.hub.registry import Registry
from openmeta.store.hub import entities
from openmeta.store.store import Store

DESCRIPTION_BYTES = 8 * 2**20
_TAB_IN_HEADER = re.compile(rb"""(?im)^@(relation|attribute)( +('[^'\n]*'|"[^"\n]*"|[^\s'"]+))? *\t""")


class File(NamedTuple):
    name: str
    content: bytes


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

    def user(self) -> int:
        return entities.user_id(self.store, self.user_name)

    def entity(self, kind: str, entity_id: int | str | None, missing: int, not_owned: int = 0) -> entities.Row:
        """Return an entity, or raise the code `missing`. With the code `not_owned`, it must be the caller's upload."""
        if not xml.is_id(entity_id) or (row := entities.find(self.store, kind, id=int(str(entity_id)))) is None:
            raise ApiError(missing)
        if not_owned and row["uploader"] != self.user():
            raise ApiError(not_owned)
        return row

    def tags(self, kind: str, entity_id: int) -> list[str]:
        return list(entities.tags(self.store, kind, entity_id))

    def description(self, root: str, absent: int, invalid: int) -> Element:
        """Return the uploaded description, if OpenML's schema allows it."""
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
        """Return an uploaded ARFF file. OpenML's parser takes neither a compressed one nor tabs in its header."""
        content = self.files[part].content
        if content.startswith(b"\x1f\x8b") or _TAB_IN_HEADER.search(content):
            raise ApiError(invalid, f"{part}: the file must be plain text, with spaces and not tabs in its header")
        try:
            return read_arff(content, part)
        except InputError as error:
            raise ApiError(invalid, error) from None
