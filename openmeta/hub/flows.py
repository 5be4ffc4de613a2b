"""The routes of flows."""

from dataclasses import replace

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import DEEPEST, FlowDescription, read_flow
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.listing import columns, listed
from openmeta.store.hub.registry import is_within

MOST_PARTS = 1000


def get(call: Call, flow_id: int) -> bytes:
    def with_tags(flow: FlowDescription) -> FlowDescription:
        components = {name: with_tags(each) for name, each in flow.components.items()}
        return replace(flow, components=components, tags=tuple(call.tags("flow", flow.id)))

    call.entity("flow", flow_id, 181)
    return xml.document("flow", with_tags(call.registry.flow(flow_id)).content())


def listing(call: Call, pairs: list[str]) -> bytes:
    names = ("id", "full_name", "name", "version", "external_version", "uploader")
    return xml.document("flows", {"flow": columns(listed(call, "flow", pairs), *names)})


def exists(call: Call) -> bytes:
    flow_id = call.registry.find_flow(call.form.get("name", ""), call.form.get("external_version", ""))
    return xml.document("flow_exists", {"exists": flow_id is not None, "id": flow_id or -1})


def upload(call: Call) -> bytes:
    try:
        flow = read_flow(call.description("flow", 161, 163))
    except xml.Malformed as error:
        raise ApiError(163, error) from None
    with call.store.transaction():
        if known := call.registry.find_flow(flow.name, flow.external_version):
            raise ApiError(171, f"implementation_id:{known}")
        flow_id = call.registry.add_flow(flow, call.user())
        # Known components bring their own, so a short upload could otherwise stand for an enormous tree.
        if not is_within(call.store, flow_id, MOST_PARTS, DEEPEST):
            raise ApiError(163, f"The flow is a part of itself, or has over {MOST_PARTS:,} parts or {DEEPEST} levels.")
        return xml.document("upload_flow", {"id": flow_id})
