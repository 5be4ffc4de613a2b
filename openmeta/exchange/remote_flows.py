"""A server's flows, fetched once and kept in the cache."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from openmeta.errors import unknown
from openmeta.exchange.client import Client
from openmeta.exchange.incoming import names_of
from openmeta.exchange.listing import every_row
from openmeta.exchange.outgoing import rebuild
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription, read_flow
from openmeta.store.pulled import flow_id_of
from openmeta.store.store import Store


def fetch_flow(client: Client, flow_id: int) -> FlowDescription:
    return client.get(f"flow/{flow_id}", "flow", read_flow)


def cached_flow(store: Store, server: str, flow_id: int) -> FlowDescription | None:
    description = store.aliases.details(server, "flow", flow_id).get("description")
    return None if description is None else read_flow(xml.parse(description.encode()))


def flow_of(store: Store, setup_id: int) -> FlowDescription | None:
    """A server's description of the flow of a pulled setup."""
    aliases = store.aliases.of("flow", flow_id_of(store, setup_id))
    return next((cached_flow(store, server, int(key)) for server, key in aliases), None)


def keep_flow(store: Store, server: str, flow: FlowDescription, setup_id: int) -> None:
    """`setup_id` is any of our setups of that flow."""
    details = {"description": xml.document("flow", flow.content()).decode()}
    store.aliases.put(server, "flow", flow.id, flow_id_of(store, setup_id), details)


def find_flows(client: Client, wanted: Sequence[int | str]) -> list[int]:
    """The ids of flows given by id, by name (every version), or by name and version, as in `weka.J48(1)`.

    The server cannot filter by name, so its whole list is read.
    """
    ids = [int(each) for each in wanted if xml.is_id(each)]
    names = [str(each) for each in wanted if not xml.is_id(each)]
    if names:
        known: dict[str, list[int]] = {}
        spellings = set()
        for flow_id, name, version in every_row(client, "flow", {}, read_flow_list):
            spellings |= names_of(name)
            for each in (*names_of(name), f"{name}({version})"):
                known.setdefault(_folded(each), []).append(flow_id)
        for name in names:
            found = next((known[each] for each in _readings(name) if each in known), None)
            if found is None:
                raise unknown("flow", name, sorted(spellings), f"on {client.name}")
            ids += found
    return sorted(set(ids))


def _readings(name: str) -> Iterable[str]:
    """As written, then as the flow of an expression: `IBk(K=5)` is a setup of `knn`."""
    yield _folded(name)
    if not name.startswith("weka.") and (flow := rebuild(name)):
        yield _folded(flow.setup.flow)


def _folded(name: str) -> str:
    return name.replace(" ", "").lower()


def read_flow_list(element: Element) -> list[tuple[int, str, str]]:
    return [(xml.identifier(each, "id"), xml.text(each, "name"), xml.text(each, "version")) for each in element]
