"""The routes of flows."""

from dataclasses import replace

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import DEEPEST, FlowDescription, read_flow
from openmeta.hub import filters
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.routing import Routes

route = Routes()

MOST_PARTS = 1000


@route("GET", "flow/#")
def get_flow(call: Call, flow_id: int) -> bytes:
    def with_tags(flow: FlowDescription) -> FlowDescription:
        components = {name: with_tags(each) for name, each in flow.components.items()}
        return replace(flow, components=components, tags=tuple(call.tags("flow", flow.id)))

    call.registry.catch_up()
    if (flow := call.registry.flow(flow_id)) is None:
        raise ApiError(181)
    return xml.document("flow", with_tags(flow).content())


@route("GET", "flow/list/*")
def list_flows(call: Call, segments: list[str]) -> bytes:
    uploader = filters.uploader_of("flow", "hub_flow.id")
    allowed = {"uploader": filters.among(uploader), "tag": filters.tagged("flow", "id")}
    query = filters.Listing(segments, filters.Codes(500, 501, 502, 503), allowed)
    select = (
        "SELECT id, name || '(' || version || ')' AS full_name, name, version, external_version, "
        f"{uploader} AS uploader FROM hub_flow"
    )
    call.registry.catch_up()
    return xml.document("flows", {"flow": [dict(row) for row in query.rows(call, select, "id")]})


@route("POST", "flow/exists")
def flow_exists(call: Call) -> bytes:
    call.registry.catch_up()
    flow_id = call.registry.find_flow(call.form.get("name", ""), call.form.get("external_version", ""))
    return xml.document("flow_exists", {"exists": flow_id is not None, "id": flow_id or -1})


@route("POST", "flow")
def upload_flow(call: Call) -> bytes:
    try:
        flow = read_flow(call.description("flow", 161, 163))
    except xml.Malformed as error:
        raise ApiError(163, error) from None
    with call.store.transaction():
        if known := call.registry.find_flow(flow.name, flow.external_version):
            raise ApiError(171, f"implementation_id:{known}")
        flow_id = call.registry.add_flow(flow, call.user())
        if not _is_small(call, flow_id):
            raise ApiError(163, f"The flow is a part of itself, or has over {MOST_PARTS:,} parts or {DEEPEST} levels.")
        return xml.document("upload_flow", {"id": flow_id})


def _is_small(call: Call, flow_id: int) -> bool:
    """Known components bring their own, so a short upload could otherwise stand for an enormous tree."""
    query = (
        "WITH RECURSIVE part (id, depth) AS (SELECT ?, 0 UNION ALL SELECT component_id, depth + 1 FROM part "
        "JOIN hub_component ON flow_id = id LIMIT ?) SELECT count(*) <= ? AND max(depth) <= ? FROM part"
    )
    return bool(call.value(query, flow_id, MOST_PARTS + 1, MOST_PARTS, DEEPEST))


@route("DELETE", "flow/#")
def delete_flow(call: Call, flow_id: int) -> bytes:
    with call.store.transaction():
        call.registry.catch_up()
        call.row(322, "SELECT 1 FROM hub_flow WHERE id = ?", flow_id)
        call.require_owner("flow", flow_id, 323)
        if call.value("SELECT 1 FROM hub_setup JOIN hub_run ON setup_id = id WHERE flow_id = ?", flow_id):
            raise ApiError(324)
        if call.value("SELECT 1 FROM hub_component WHERE component_id = ?", flow_id):
            raise ApiError(328)
        return call.delete("flow", "hub_flow", flow_id)
