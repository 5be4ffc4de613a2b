"""One request for a page, as its handler sees it, and what the handler gives back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException

from openmeta.errors import InputError
from openmeta.exchange.wire.xml import is_id
from openmeta.hub.explorer import limits
from openmeta.hub.explorer.jobs import Jobs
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
    queries: Jobs
    analyses: Jobs
    path: str
    name: str  # the variable part of the path
    given: QueryParams
    is_browser: bool
    # Links repeat only what a handler has read, so a key that somebody put into an address goes no further.
    _read: dict[str, str] = field(default_factory=dict)

    def text(self, name: str, default: str = "") -> str:
        value = "\n".join(self.given.getlist(name)).replace("\r\n", "\n")
        if len(value) > limits.TEXT_CHARACTERS:
            raise InputError(f"{name} may have {limits.TEXT_CHARACTERS:,} characters at most, not {len(value):,}")
        if "\0" in value:
            raise InputError(f"{name} has a null character")
        if value and value != default:
            self._read[name] = value
        return value or default

    def number(self, name: str) -> int | None:
        value = self.text(name)
        if value and not is_id(value):
            raise InputError(f"{name} must be a whole number, not {value!r}")
        return int(value) if value else None

    def link(self, **changes: object) -> str:
        """Return this page's address, with some of its values changed."""
        return link(self.path, **self._read | changes)

    def named_row(self, kind: str, query: str) -> Any:
        """Return the row whose id is in the path."""
        if is_id(self.name) and (rows := self.store.rows(query, [int(self.name)])):
            return rows[0]
        raise HTTPException(404, f"This hub has no such {kind}.")

    def listing(self, query: str, order: str, arguments: Mapping[str, object]) -> Listing:
        """Return the page of a query's rows that was asked for, or the nearest that exists."""
        total = self.store.value(f"SELECT count(*) FROM ({query})", arguments)
        pages = max(math.ceil(total / limits.PAGE_ROWS), 1)
        page = min(self.number("page") or 1, pages)
        window = f"LIMIT {limits.PAGE_ROWS} OFFSET {(page - 1) * limits.PAGE_ROWS}"
        return Listing(self.store.rows(f"{query} ORDER BY {order} {window}", arguments), total, page, pages)

    def table_form(self) -> dict[str, Any]:
        """Return the format and the most rows of a sandbox's table."""
        if self.given.get("download") == "csv":
            return {"format": "csv", "rows": limits.CSV_ROWS}
        return {"format": "html", "rows": limits.SHOWN_ROWS}


def link(path: str, /, **values: object) -> str:
    query = urlencode({name: value for name, value in values.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path
