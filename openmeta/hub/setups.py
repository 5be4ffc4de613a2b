"""The routes of setups, and reading one from a run's description."""

import json
from typing import Any

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription, Setting
from openmeta.exchange.wire.runs import RunDescription, read_run
from openmeta.hub import filters
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.routing import Routes

route = Routes()

_PARAMETERS_PER_FLOW = 100_000  # A parameter's id is made from its flow's and its position.


@route("GET", "setup/#")
def get_setup(call: Call, setup_id: int) -> bytes:
    call.registry.catch_up()
    (setup,) = _setups(call, [call.row(281, "SELECT * FROM hub_setup WHERE id = ?", setup_id)], is_listing=False)
    return xml.document("setup_parameters", setup)


@route("GET", "setup/list/*")
def list_setups(call: Call, segments: list[str]) -> bytes:
    allowed = {"flow": filters.among("flow_id"), "setup": filters.among("id"), "tag": filters.tagged("setup", "id")}
    query = filters.Listing(segments, filters.Codes(674, 671, 672, 675, 1000, 676, 673, 670), allowed)
    call.registry.catch_up()
    return xml.document("setups", {"setup": _setups(call, query.rows(call, "SELECT * FROM hub_setup", "id"))})


@route("POST", "setup/exists")
def setup_exists(call: Call) -> bytes:
    run, flow = described_run(call, 581, 582, 584)
    check_declared(flow, run, 586)
    setup_id = call.registry.find_setup(run.flow_id, run.settings)
    return xml.document("setup_exists", {"exists": setup_id is not None, "id": setup_id or -1})


def described_run(call: Call, absent: int, invalid: int, unknown_flow: int) -> tuple[RunDescription, FlowDescription]:
    """The uploaded description, and the flow that it names."""
    try:
        run = read_run(call.description("run", absent, invalid))
    except xml.Malformed as error:
        raise ApiError(invalid, error) from None
    call.registry.catch_up()
    if (flow := call.registry.flow(run.flow_id)) is None:
        raise ApiError(unknown_flow)
    return run, flow


def check_declared(flow: FlowDescription, run: RunDescription, code: int) -> None:
    declared = {(part.id, name) for _, part in flow.walk() for name in part.parameters}
    for flow_id, name, _ in run.settings:
        if (flow_id, name) not in declared:
            raise ApiError(code, f"Name: {name}, flow id (component): {flow_id}")


def settings_of(stored: str) -> list[Setting]:
    return [Setting(*each) for each in json.loads(stored)]


def _setups(call: Call, rows: list[Any], is_listing: bool = True) -> list[dict[str, Any]]:
    declared = {
        (part.id, name): xml.written(
            {
                "id": part.id * _PARAMETERS_PER_FLOW + position,
                "flow_id": part.id,
                "flow_name": part.name,
                "full_name": f"{part.name}({part.version})_{name}",
                "parameter_name": name,
                "data_type": parameter.data_type,
                "default_value": parameter.default,
            }
        )
        for flow_id in {row["flow_id"] for row in rows}
        for _, part in call.registry.reader(flow_id).flow.walk()
        for position, (name, parameter) in enumerate(part.parameters.items())
    }
    return [
        {
            "setup_id": row["id"],
            "flow_id": row["flow_id"],
            "parameter": [
                {"#": declared[part, name], "value": value, "name": None if is_listing else name}
                for part, name, value in json.loads(row["settings"])
            ],
        }
        for row in rows
    ]
