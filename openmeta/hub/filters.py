"""The filters and pages of a listing, from `/name/value` pairs to SQL."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from openmeta.exchange.wire.xml import is_id
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.registry import OWNER

# From a filter's value to a condition and its arguments; None if the value is not allowed.
Filter = Callable[[str], tuple[str, list[object]] | None]


class Codes(NamedTuple):
    """A listing's errors. The last three apply where it has a `cap`."""

    empty: int
    bad_filter: int
    bad_value: int
    offset_alone: int
    cap: int | None = None
    limit_too_high: int = 0
    too_many: int = 0
    unfiltered: int = 0


def among(column: str) -> Filter:
    def condition(value: str) -> tuple[str, list[object]] | None:
        if not all(map(is_id, ids := value.split(","))):
            return None
        return f"{column} IN (SELECT value FROM json_each(?))", [json.dumps(list(map(int, ids)))]

    return condition


def where(condition: str, pattern: str = ".+") -> Filter:
    """`condition` has one place for the value."""
    return lambda value: (condition, [value]) if re.fullmatch(pattern, value) else None


def option(pattern: str = ".+") -> Filter:
    """A pair that the handler reads itself."""
    return lambda value: ("1", []) if re.fullmatch(pattern, value) else None


def tagged(kind: str, column: str) -> Filter:
    return where(f"{column} IN (SELECT id FROM hub_tag WHERE kind = '{kind}' AND tag = ?)")


def uploader_of(kind: str, column: str) -> str:
    return f"coalesce((SELECT uploader FROM hub_upload WHERE kind = '{kind}' AND hub_upload.id = {column}), {OWNER})"


class Listing:
    def __init__(self, segments: list[str], codes: Codes, filters: Mapping[str, Filter]) -> None:
        self._codes = codes
        names = segments[::2]
        if any(name not in (*filters, "limit", "offset") for name in names):
            raise ApiError(codes.bad_filter, f"Legal filter operators: {', '.join(filters)}, limit, offset")
        # A last name without a value counts for nothing.
        self.options = dict(zip(names, segments[1::2], strict=False))
        self.conditions, self.arguments = ["1"], []
        for name, value in self.options.items():
            found = filters.get(name, option("[0-9]{1,18}"))(value)
            if found is None:
                raise ApiError(codes.bad_value, f"Filters with illegal values: {name}")
            self.conditions.append(found[0])
            self.arguments += found[1]
        self._limit = int(self.options["limit"]) if "limit" in self.options else None
        if self._limit is None and "offset" in self.options:
            raise ApiError(codes.offset_alone)
        if codes.cap and self._limit is None and set(self.conditions) == {"1"}:
            raise ApiError(codes.unfiltered)
        if codes.cap and (self._limit or 0) > codes.cap:
            raise ApiError(codes.limit_too_high)

    def condition(self) -> str:
        return " AND ".join(self.conditions)

    def rows(self, call: Call, select: str, order: str) -> list[Any]:
        cap = self._codes.cap
        limit = self._limit if self._limit is not None else cap + 1 if cap else -1
        query = f"{select} WHERE {self.condition()} ORDER BY {order} LIMIT ? OFFSET ?"
        rows = call.rows(query, *self.arguments, limit, int(self.options.get("offset", 0)))
        if not rows:
            raise ApiError(self._codes.empty)
        if cap and len(rows) > cap:
            raise ApiError(self._codes.too_many)
        return rows
