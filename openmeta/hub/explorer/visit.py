"""One request for a page, as its handler sees it, and what the handler gives back."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException

from openmeta.errors import InputError
from openmeta.hub.explorer import limits
from openmeta.hub.explorer.sandbox import Sandbox
from openmeta.store.store import Store


class Page(NamedTuple):
    template: str
    values: dict[str, Any]
    status: int = 200


class Download(NamedTuple):
    """A sandbox's answer as CSV."""

    stem: str
    answer: dict[str, Any]


class Listing(NamedTuple):
    rows: list[Any]
    total: int
    page: int
    pages: int


@dataclass(frozen=True)
class Visit:
    store: Store
    queries: Sandbox
    analyses: Sandbox
    path: str
    name: str  # the variable part of the path
    given: QueryParams
    # Links repeat only what a handler has read, so a key that somebody put into an address goes no further.
    _read: dict[str, str] = field(default_factory=dict)

    def text(self, name: str, default: str = "") -> str:
        value = "\n".join(self.given.getlist(name)).replace("\r\n", "\n")
        if len(value) > limits.TEXT_CHARACTERS:
            raise InputError(f"{name} may have {limits.TEXT_CHARACTERS:,} characters at most, not {len(value):,}")
        if value and value != default:
            self._read[name] = value
        return value or default

    def number(self, name: str) -> int | None:
        value = self.text(name)
        if value and not _is_number(value):
            raise InputError(f"{name} must be a whole number, not {value!r}")
        return int(value) if value else None

    def link(self, **changes: object) -> str:
        """This page's address, with some of its values changed."""
        return link(self.path, **self._read | changes)

    def rows(self, query: str, *arguments: object) -> list[Any]:
        return self.store.database.rows(query, arguments)

    def named_row(self, kind: str, query: str) -> Any:
        """The row whose id is in the path."""
        if _is_number(self.name) and (rows := self.rows(query, int(self.name))):
            return rows[0]
        raise HTTPException(404, f"This hub has no such {kind}.")

    def listing(self, query: str, order: str, arguments: Mapping[str, object]) -> Listing:
        """The page of a query's rows that was asked for, or the nearest that exists."""
        total = self.store.database.value(f"SELECT count(*) FROM ({query})", arguments)
        pages = max(math.ceil(total / limits.PAGE_ROWS), 1)
        page = min(self.number("page") or 1, pages)
        window = f"LIMIT {limits.PAGE_ROWS} OFFSET {(page - 1) * limits.PAGE_ROWS}"
        return Listing(self.store.database.rows(f"{query} ORDER BY {order} {window}", arguments), total, page, pages)

    def table_form(self) -> dict[str, Any]:
        """How a sandbox is to give its table."""
        if self.given.get("download") == "csv":
            return {"format": "csv", "rows": limits.CSV_ROWS}
        return {"format": "html", "rows": limits.SHOWN_ROWS}


def link(path: str, /, **values: object) -> str:
    query = urlencode({name: value for name, value in values.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,18}", text))
