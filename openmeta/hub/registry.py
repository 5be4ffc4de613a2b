"""The hub's flows and setups, as OpenML describes them."""

from dataclasses import replace
from functools import cache, lru_cache

from openmeta.exchange.incoming import FlowReader
from openmeta.exchange.outgoing import as_own_flow
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription, Setting, read_flow
from openmeta.store.hub import entities, registry
from openmeta.store.store import Store


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Keyed by all that is stored of a flow: an id that a failed upload drew is given out again.
        self._described = lru_cache(maxsize=1024)(self._describe)
        self._readers = lru_cache(maxsize=256)(lambda *stored: FlowReader(self._described(*stored)))

    def find_flow(self, name: str, external_version: str) -> int | None:
        found = entities.find(self._store, "flow", name=name, external_version=external_version)
        return found["id"] if found else None

    def flow(self, flow_id: int) -> FlowDescription:
        """Return a stored flow, without its tags."""
        return self._described(*self._stored(flow_id))

    def reader(self, flow_id: int) -> FlowReader:
        return self._readers(*self._stored(flow_id))

    def add_flow(self, flow: FlowDescription, uploader: int) -> int:
        """Return the flow's id. It, and each component, is stored if it is new."""
        store = self._store
        with store.transaction():
            if known := self.find_flow(flow.name, flow.external_version):
                return known
            bare = xml.document("flow", replace(flow, id=0, components={}, tags=()).content())
            flow_id = registry.add_flow(store, flow.name, flow.external_version, bare)
            entities.record_upload(store, "flow", flow_id, uploader, {}, flow.tags)
            parts = {name: self.add_flow(each, uploader) for name, each in flow.components.items()}
            registry.add_components(store, flow_id, parts)
            return flow_id

    def catch_up(self) -> None:
        """Give a flow and a setup to the runs that entered the cache by another way than an upload."""
        served = cache(self._register)
        while registry.unregistered_runs(self._store, 1):
            with self._store.transaction():  # In parts, so that other writers get their turn.
                runs = registry.unregistered_runs(self._store, 2000)
                registry.register_runs(self._store, [{"run_id": run, "setup_id": served(setup)} for run, setup in runs])

    def _register(self, setup_id: int) -> int:
        outgoing = as_own_flow(self._store.setups.load(setup_id))
        flow_id = self.add_flow(outgoing.flow, entities.OWNER)
        # An upload may have taken the name for a flow with other parameters; those are then left out.
        parts = dict(self.flow(flow_id).walk())
        settings = [
            Setting(parts[prefix].id, name, value)
            for (prefix, name), value in outgoing.values.items()
            if prefix in parts and name in parts[prefix].parameters
        ]
        return registry.add_setup(self._store, flow_id, settings)

    def _stored(self, flow_id: int) -> list[object]:
        row = entities.find(self._store, "flow", id=flow_id) or {}
        return [row[column] for column in ("id", "description", "version", "uploader", "created")]

    def _describe(self, flow_id: int, description: bytes, version: int, uploader: int, created: str) -> FlowDescription:
        components = {name: self.flow(part) for name, part in registry.components(self._store, flow_id).items()}
        flow = replace(read_flow(xml.parse(description)), id=flow_id, components=components)
        return replace(flow, version=str(version), uploader=str(uploader), upload_date=created.replace(" ", "T"))
