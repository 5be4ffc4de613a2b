"""The filters and pages of a listing, from its `/name/value` pairs."""

import re
from typing import NamedTuple

from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.store.hub.entities import Row
from openmeta.store.hub.listings import FILTERS, NUMBER, Selection, list_entities


class _Codes(NamedTuple):
    """A listing's errors. Those after `cap` apply where it has one."""

    empty: int
    bad_filter: int
    bad_value: int
    offset_alone: int
    cap: int | None = None
    limit_too_high: int = 0
    too_many: int = 0
    unfiltered: int = 0
    bad_study: int = 0


_CODES = {
    "data": _Codes(372, 370, 371, 373),
    "task": _Codes(482, 480, 481, 483),
    "flow": _Codes(500, 501, 502, 503),
    "setup": _Codes(674, 671, 672, 675, 1000, 676, 673, 670),
    "run": _Codes(512, 514, 511, 515, 10_000, 516, 513, 510, 517),
    "evaluation": _Codes(542, 544, 541, 545, 10_000, 546, 543, 540, 555),
    "study": _Codes(599, 596, 597, 598),
    "user": _Codes(542, 544, 541, 545),
}
_DEFAULTS = {"status": "active", "show_errors": "false"}


def listed(call: Call, kind: str, pairs: list[str]) -> list[Row]:
    """Return the entities that a listing asks for."""
    return checked(kind, list_entities(call.store, read_selection(call, kind, pairs)[0]))


def read_selection(call: Call, kind: str, pairs: list[str], *options: str) -> tuple[Selection, dict[str, str]]:
    """Return the page that is asked for, and every pair, since the handler reads those in `options` itself."""
    codes, patterns = _CODES[kind], {name: each.pattern for name, each in FILTERS[kind].items()}
    patterns |= dict.fromkeys(options, ".+") | {"limit": NUMBER, "offset": NUMBER}
    if any(name not in patterns for name in pairs[::2]):
        raise ApiError(codes.bad_filter, f"Legal filter operators: {', '.join(patterns)}")
    given = dict(zip(pairs[::2], pairs[1::2], strict=False))  # A last name without a value counts for nothing.
    if illegal := [name for name, value in given.items() if not re.fullmatch(patterns[name], value)]:
        raise ApiError(codes.bad_value, f"Filters with illegal values: {', '.join(illegal)}")
    if "offset" in given and "limit" not in given:
        raise ApiError(codes.offset_alone)
    if codes.cap and given.keys() <= {*options, *_DEFAULTS}:
        raise ApiError(codes.unfiltered)
    if codes.cap and int(given.get("limit", 0)) > codes.cap:
        raise ApiError(codes.limit_too_high)
    if "study" in given and call.entity("study", given["study"], codes.bad_study).get("type") != "run":
        raise ApiError(codes.bad_study)
    filters = {name: value for name, value in (_DEFAULTS | given).items() if name in FILTERS[kind]}
    limit = int(given.get("limit", codes.cap + 1 if codes.cap else -1))
    return Selection(kind, filters, limit, int(given.get("offset", 0))), given


def checked(kind: str, rows: list[Row]) -> list[Row]:
    """Return a listing's rows, unless there are none or too many."""
    codes = _CODES[kind]
    if not rows or (codes.cap and len(rows) > codes.cap):
        raise ApiError(codes.too_many if rows else codes.empty)
    return rows


def columns(rows: list[Row], *names: str, **renamed: str) -> list[Row]:
    """Return each row with only these columns; `renamed` gives ours for each of OpenML's."""
    wanted = renamed | {name: name for name in names}
    return [{theirs: row[ours] for theirs, ours in wanted.items()} for row in rows]
