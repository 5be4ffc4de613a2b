"""The hub's flows and setups, told apart by OpenML's rules."""

import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache

from openmeta.exchange.incoming import FlowReader
from openmeta.exchange.outgoing import as_own_flow
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription, Setting, read_flow
from openmeta.store.store import Store

OWNER = 1  # the user behind whatever was not uploaded
_UNREGISTERED = "FROM run WHERE id > (SELECT coalesce(max(run_id), 0) FROM hub_run)"


class Registry:
    def __init__(self, store: Store) -> None:
        self._store, self._database = store, store.database
        # Keyed by a flow's stored text too: an id that a failed upload drew is given out again.
        self._described = lru_cache(maxsize=1024)(self._describe)
        self._readers = lru_cache(maxsize=256)(lambda *stored: FlowReader(self._described(*stored)))

    def find_flow(self, name: str, external_version: str) -> int | None:
        query = "SELECT id FROM hub_flow WHERE name = ? AND external_version = ?"
        return self._database.value(query, (name, external_version))

    def flow(self, flow_id: int) -> FlowDescription | None:
        """Without its tags."""
        stored = self._stored(flow_id)
        return stored and self._described(*stored)

    def reader(self, flow_id: int) -> FlowReader:
        return self._readers(*self._stored(flow_id) or ())

    def add_flow(self, flow: FlowDescription, uploader: int) -> int:
        """The flow's id. It, and each component, is stored if it is new."""
        with self._store.transaction() as connection:
            if known := self.find_flow(flow.name, flow.external_version):
                return known
            version = self._database.value(
                "SELECT coalesce(max(version), 0) + 1 FROM hub_flow WHERE name = ?", (flow.name,)
            )
            now = timestamp()
            bare = replace(flow, id=0, components={}, tags=(), version=str(version), uploader=str(uploader))
            description = xml.document("flow", replace(bare, upload_date=now.replace(" ", "T")).content())
            flow_id = self._database.write(
                "INSERT INTO hub_flow VALUES (NULL, ?, ?, ?, ?)",
                (flow.name, flow.external_version, version, description),
            )
            connection.execute("INSERT INTO hub_upload VALUES ('flow', ?, ?, ?, '{}')", (flow_id, uploader, now))
            components = {name: self.add_flow(each, uploader) for name, each in flow.components.items()}
            connection.executemany(
                "INSERT INTO hub_component VALUES (?, ?, ?)", [(flow_id, *each) for each in components.items()]
            )
            tags = [(flow_id, tag, uploader) for tag in flow.tags]
            connection.executemany("INSERT OR IGNORE INTO hub_tag VALUES ('flow', ?, ?, ?)", tags)
            return flow_id

    def find_setup(self, flow_id: int, settings: Iterable[Setting]) -> int | None:
        query = "SELECT id FROM hub_setup WHERE flow_id = ? AND settings = ?"
        return self._database.value(query, (flow_id, _canonical(settings)))

    def add_setup(self, flow_id: int, settings: Iterable[Setting]) -> int:
        with self._store.transaction():
            return self.find_setup(flow_id, settings) or self._database.write(
                "INSERT INTO hub_setup VALUES (NULL, ?, ?)", (flow_id, _canonical(settings))
            )

    def catch_up(self) -> None:
        """Give a flow and a setup to the runs that entered the cache by another way than an upload."""
        served: dict[int, int] = {}
        while self._database.value(f"SELECT 1 {_UNREGISTERED} LIMIT 1"):
            with self._store.transaction() as connection:  # In parts, so that other writers get their turn.
                for run_id, setup_id in self._database.rows(
                    f"SELECT id, setup_id {_UNREGISTERED} ORDER BY id LIMIT 2000"
                ):
                    if setup_id not in served:
                        served[setup_id] = self._register(setup_id)
                    row = (run_id, served[setup_id], OWNER)
                    connection.execute("INSERT INTO hub_run (run_id, setup_id, uploader) VALUES (?, ?, ?)", row)

    def _register(self, setup_id: int) -> int:
        outgoing = as_own_flow(self._store.setups.load(setup_id))
        flow_id = self.add_flow(outgoing.flow, OWNER)
        # An upload may have taken the name for a flow with other parameters; those are then left out.
        parts = dict(self.reader(flow_id).flow.walk())
        return self.add_setup(
            flow_id,
            [
                Setting(parts[prefix].id, name, value)
                for (prefix, name), value in outgoing.values.items()
                if prefix in parts and name in parts[prefix].parameters
            ],
        )

    def _stored(self, flow_id: int) -> tuple[int, bytes] | None:
        description = self._database.value("SELECT description FROM hub_flow WHERE id = ?", (flow_id,))
        return None if description is None else (flow_id, description)

    def _describe(self, flow_id: int, description: bytes) -> FlowDescription:
        query = "SELECT identifier, component_id FROM hub_component WHERE flow_id = ? ORDER BY rowid"
        components = {name: flow for name, part in self._database.rows(query, (flow_id,)) if (flow := self.flow(part))}
        return replace(read_flow(xml.parse(description)), id=flow_id, components=components)


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")


def _canonical(settings: Iterable[Setting]) -> str:
    return json.dumps(sorted(set(settings)))
