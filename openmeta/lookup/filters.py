"""The filters of `publish`, `export` and `delete`, as a query for runs."""

from collections.abc import Iterable, Mapping
from inspect import signature
from typing import Any

import pandas as pd

from openmeta.errors import InputError, unknown
from openmeta.flows.listing import as_list
from openmeta.lookup.flows import FlowMatch, flow_names, readings, setup_of
from openmeta.store.aliases import server_name
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store

_WORDS = {
    "status": ("ok", "failed", "unscored"),
    "protocol": ("standard", "optimistic"),
    "audit": ("sound", "failed"),
}


def run_query(store: Store, server: str, filters: Mapping[str, Any]) -> RunQuery:
    """Return the query for the keywords of `filtered`. Numbers of tasks and suites are ids on `server`."""
    known = list(signature(filtered).parameters)[2:]
    for name in filters.keys() - known:
        raise unknown("filter", name, known)
    for name in ("where", "origin", *_WORDS):
        if not isinstance(value := filters.get(name), str | None):
            raise InputError(f"{name} takes one text, not {value!r:.80}")
        if name in _WORDS and value not in (None, *_WORDS[name]):
            raise unknown(name, str(value), _WORDS[name])
    return filtered(store, server, **filters)


def filtered(
    store: Store,
    server: str,
    *,
    runs: pd.DataFrame | Iterable[int] | None = None,
    tasks: Iterable[Any] | None = None,
    suite: int | str | None = None,
    where: str | None = None,
    flows: Iterable[Any] | None = None,
    origin: str | None = None,
    status: str | None = None,
    protocol: str | None = None,
    audit: Any = None,
) -> RunQuery:
    """A run must meet all that is given, but a suite adds its tasks to `tasks`. No run meets an empty list."""
    # An unset shell variable must not widen what is deleted.
    if where is not None and not where.strip():
        raise InputError("the condition of --where is empty")
    query = RunQuery(status=status, protocol=protocol, audit=audit)
    if runs is not None:
        query = query.but(runs=tuple(map(int, as_list(runs["run_id"] if isinstance(runs, pd.DataFrame) else runs))))
    names = None if tasks is None else task_names(tasks)
    if names or suite is not None or (names is None and where):
        query = query.but(tasks=tuple(store.tasks.select(names or (), suite, where, server)))
    elif names is not None:
        query = query.but(tasks=())
    if flows is not None:
        matches = [_match(store, name) for name in flow_names(flows)]
        whole, setups = ([each for match in matches for each in getattr(match, part)] for part in ("flows", "setups"))
        query = query.but(flows=tuple(whole), setups=tuple(setups))
    return query if origin is None else query.but(origin=stored_origin(store, origin))


def task_names(tasks: Any) -> list[Any]:
    """Return a list of ids and names. An openml-python task stands for its id."""
    return [getattr(task, "task_id", task) for task in as_list(tasks)]


def stored_origin(store: Store, origin: str) -> str:
    """Return the origin as it is stored: a server may be given by its address."""
    return origin if store.has_runs(RunQuery(origin=origin)) else server_name(origin)


def why_none(store: Store, query: RunQuery) -> str:
    """Return the message for a query that no run meets."""
    origins = store.distinct(RunQuery(), "origin")
    if query.origin is None or not origins or query.origin in origins:
        return "no run meets the filter"
    return f"no run meets the filter: {unknown('origin', query.origin, origins)}"


def _match(store: Store, name: Any) -> FlowMatch:
    if not isinstance(name, str):
        raise InputError(f"{name!r:.80} is neither a flow expression nor a scikit-learn estimator")
    if found := next(readings(store, name), None):
        return found
    try:
        if not name.startswith("weka.") and setup_of(name):
            return FlowMatch()  # It could be run, and has not been.
    except InputError:
        pass
    raise unknown("flow", name, store.setups.flows(), "in the cache")
