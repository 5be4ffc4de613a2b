"""A hub's flows and setups, which it tells apart by OpenML's rules, and the runs that they belong to."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from openmeta.store.hub import entities
from openmeta.store.store import Store

Settings = Iterable[tuple[int, str, str]]  # a flow or its component, a parameter's name and its value


def add_flow(store: Store, name: str, external_version: str, description: bytes) -> int:
    """Store a flow as the next version of its name, and return its id."""
    return store.database.write(
        "INSERT INTO hub_flow SELECT NULL, ?, ?, coalesce(max(version), 0) + 1, ? FROM hub_flow WHERE name = ?",
        (name, external_version, description, name),
    )


def add_components(store: Store, flow_id: int, parts: Mapping[str, int]) -> None:
    store.database.write_many(
        "INSERT INTO hub_component VALUES (?, ?, ?)", [(flow_id, *each) for each in parts.items()]
    )


def components(store: Store, flow_id: int) -> dict[str, int]:
    query = "SELECT identifier, component_id FROM hub_component WHERE flow_id = ? ORDER BY rowid"
    return dict(map(tuple, store.rows(query, (flow_id,))))


def is_within(store: Store, flow_id: int, parts: int, levels: int) -> bool:
    """Return whether a flow has so many parts and levels at most. One that is a part of itself has not."""
    query = (
        "WITH RECURSIVE part (id, depth) AS (SELECT ?, 0 UNION ALL SELECT component_id, depth + 1 FROM part "
        "JOIN hub_component ON flow_id = id LIMIT ?) SELECT count(*) <= ? AND max(depth) <= ? FROM part"
    )
    return bool(store.value(query, (flow_id, parts + 1, parts, levels)))


def find_setup(store: Store, flow_id: int, settings: Settings) -> int | None:
    return store.value("SELECT id FROM hub_setup WHERE flow_id = ? AND settings = ?", (flow_id, _canonical(settings)))


def add_setup(store: Store, flow_id: int, settings: Settings) -> int:
    """Return the setup's id. It is stored if it is new."""
    with store.transaction():
        return find_setup(store, flow_id, settings) or store.database.write(
            "INSERT INTO hub_setup VALUES (NULL, ?, ?)", (flow_id, _canonical(settings))
        )


def unregistered_runs(store: Store, limit: int) -> list[Any]:
    """Return the id and the cache's setup of the first runs that have no setup of the hub's yet."""
    latest = "SELECT coalesce(max(run_id), 0) FROM hub_run"
    return store.rows(f"SELECT id, setup_id FROM run WHERE id > ({latest}) ORDER BY id LIMIT ?", (limit,))


def register_runs(store: Store, rows: Iterable[Mapping[str, object]]) -> None:
    """Give runs their setups on the hub. Each row has columns of `hub_run`; one without an uploader is the owner's."""
    store.database.insert_many("hub_run", ({"uploader": entities.OWNER, **row} for row in rows))


def add_evaluations(store: Store, run_id: int, rows: Iterable[Sequence[Any]]) -> None:
    """Keep values that the cache has no column for: name, value, repeat, fold, sample and values per class."""
    statement = "INSERT INTO hub_evaluation VALUES (?, ?, ?, ?, ?, ?, ?)"
    store.database.write_many(statement, [(run_id, *row) for row in rows])


def evaluations(store: Store, run_id: int) -> list[Sequence[Any]]:
    return [row[1:] for row in store.rows("SELECT * FROM hub_evaluation WHERE run_id = ?", (run_id,))]


def _canonical(settings: Settings) -> str:
    return json.dumps(sorted(set(settings)))
