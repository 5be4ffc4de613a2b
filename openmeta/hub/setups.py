"""The routes of setups, and reading one from a run's description."""

import json
from typing import Any

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription, Setting
from openmeta.exchange.wire.runs import RunDescription, read_run
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.listing import listed
from openmeta.store.hub.registry import find_setup

_PARAMETERS_PER_FLOW = 100_000  # A parameter's id is made from its flow's and its position.


def get(call: Call, setup_id: int) -> bytes:
    (setup,) = _setups(call, [call.entity("setup", setup_id, 281)], is_listing=False)
    return xml.document("setup_parameters", setup)


def listing(call: Call, pairs: list[str]) -> bytes:
    return xml.document("setups", {"setup": _setups(call, listed(call, "setup", pairs))})


def exists(call: Call) -> bytes:
    run, flow = described_run(call, 581, 582, 584)
    check_declared(flow, run, 586)
    setup_id = find_setup(call.store, run.flow_id, run.settings)
    return xml.document("setup_exists", {"exists": setup_id is not None, "id": setup_id or -1})


def described_run(call: Call, absent: int, invalid: int, unknown_flow: int) -> tuple[RunDescription, FlowDescription]:
    """Return the uploaded description, and the flow that it names."""
    try:
        run = read_run(call.description("run", absent, invalid))
    except xml.Malformed as error:
        raise ApiError(invalid, error) from None
    return run, call.registry.flow(call.entity("flow", run.flow_id, unknown_flow)["id"])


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
        for _, part in call.registry.flow(flow_id).walk()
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
