"""Which runs to export or delete."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from openmeta.errors import InputError, unknown
from openmeta.exchange.outgoing import rebuild
from openmeta.store.aliases import server_name
from openmeta.store.store import Store

AMONG = "IN (SELECT value FROM json_each(?))"
_WORDS = {"status": ("ok", "failed", "unscored"), "protocol": ("standard", "optimistic")}


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """A run must meet all that is given. An empty list is a filter too, which no run meets."""

    runs: Sequence[int] | None = None
    tasks: Sequence[int | str] | None = None
    suite: int | str | None = None
    where: str | None = None
    flows: Sequence[str] | None = None
    origin: str | None = None
    status: str | None = None
    protocol: str | None = None

    @classmethod
    def of(cls, filters: Mapping[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        for name in filters.keys() - known:
            raise unknown("filter", name, known)
        return cls(**filters)

    def __post_init__(self) -> None:
        for name in ("where", "origin", *_WORDS):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"{name} takes one text, not {getattr(self, name)!r:.80}")
        # An unset shell variable must not widen what is deleted.
        if self.where is not None and not self.where.strip():
            raise InputError("the condition of --where is empty")
        for name, known in _WORDS.items():
            if getattr(self, name) not in (None, *known):
                raise unknown(name, getattr(self, name), known)

    @property
    def is_empty(self) -> bool:
        return all(value is None for value in vars(self).values())

    def within(self, store: Store, server: str) -> list[int]:
        """The runs of `run_ids` whose task is both among `tasks` and in the suite, where both are given."""
        if self.tasks is None or self.suite is None:
            return self.run_ids(store, server)
        in_suite = set(RunFilter(suite=self.suite).run_ids(store, server))
        return [each for each in replace(self, suite=None).run_ids(store, server) if each in in_suite]

    def why_none(self, store: Store) -> str:
        origins = store.database.column("SELECT DISTINCT origin FROM run")
        if self.origin is None or not origins or {self.origin, server_name(self.origin)} & set(origins):
            return "no run meets the filter"
        return f"no run meets the filter: {unknown('origin', self.origin, origins)}"

    def run_ids(self, store: Store, server: str) -> list[int]:
        """`server` is the one that a task's or a suite's number refers to. A suite adds to `tasks`, as in `run`."""
        allowed = {
            "run_id": None if self.runs is None else [int(each) for each in self.runs],
            "task_id": self._task_ids(store, server),
            "setup_id": None if self.flows is None else [each for name in self.flows for each in _setups(store, name)],
            "origin": None if self.origin is None else [self.origin, server_name(self.origin)],
            **{name: [value] for name in _WORDS if (value := getattr(self, name))},
        }
        given = {f"{column} {AMONG}": json.dumps(values) for column, values in allowed.items() if values is not None}
        query = f"SELECT run_id FROM results WHERE {' AND '.join(given) or 'TRUE'} ORDER BY run_id"
        return store.database.column(query, list(given.values()))

    def _task_ids(self, store: Store, server: str) -> list[int] | None:
        if self.suite is None and not self.tasks and (self.tasks is not None or self.where is None):
            return None if self.tasks is None else []
        return store.tasks.select(self.tasks or (), self.suite, self.where, server)


def _setups(store: Store, name: str) -> list[int]:
    """Every setup of a flow, or the one that an expression spells out, as `knn(k=5)` and `knn()` do.

    Weka's flows never stand for ours here.
    """
    query = "SELECT setup_id FROM learners WHERE flow = ? OR setup = ?"
    found = store.database.column(query, (name, name)) or store.database.column(query, (None, name.replace("()", "")))
    if not found and not name.startswith("weka.") and (flow := rebuild(name)):
        is_one_setup = "=" in name or "()" in name
        return store.database.column(query, (None if is_one_setup else flow.setup.expression, flow.setup.expression))
    if not found:
        raise unknown("flow", name, store.database.column("SELECT DISTINCT name FROM flow"), "in the cache")
    return found
