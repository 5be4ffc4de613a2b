"""The routes of studies. Every suite of the cache is one."""

from openmeta.exchange.wire import xml
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.listing import listed
from openmeta.store.hub import studies
from openmeta.store.hub.entities import Row, record_upload

# By the kind of study: each kind of entity that it names, and that id's column among its members.
_NAMED = {
    "task": {"data": "dataset_id", "task": "id"},
    "run": {"data": "dataset_id", "task": "task_id", "flow": "flow_id", "setup": "setup_id", "run": "id"},
}


def listing(call: Call, pairs: list[str]) -> bytes:
    return xml.document("study_list", {"study": [_summary(row) for row in listed(call, "study", pairs)]})


def get(call: Call, name: str) -> bytes:
    row = call.entity("study", name if xml.is_id(name) else studies.find_study(call.store, name), 601)
    content = _summary(row) | {"description": row.get("description", row["alias"]), "visibility": "public"}
    content["creation_date"] = row["created"].replace(" ", "T")
    if members := studies.members(call.store, row["id"], made_of := row.get("type", "task")):
        for kind, column in _NAMED[made_of].items():
            ids = list(dict.fromkeys(member[column] for member in members))
            content[kind if kind == "data" else f"{kind}s"] = {f"{kind}_id": ids}
    return xml.document("study", content)


def upload(call: Call) -> bytes:
    description = call.description("study", 1031, 1032)
    kind, alias, suite = (xml.text(description, name) for name in ("main_entity_type", "alias", "benchmark_suite"))
    if {each.tag for each in description} & {"data", "tasks", "flows", "setups", "runs"} - {f"{kind}s"}:
        raise ApiError(1034)
    details: Row = {name: xml.text(description, name) for name in ("name", "description")}
    details |= {"type": kind, "status": "in_preparation", "suite": int(suite) if xml.is_id(suite) else None}
    with call.store.transaction():
        if studies.find_study(call.store, alias):
            raise ApiError(1038)
        study_id = studies.add_study(call.store, alias)
        record_upload(call.store, "study", study_id, call.user(), details)
        _attach(call, study_id, kind, xml.texts(description, f"{kind}s/{kind}_id"), 1039)
    return xml.document("study_upload", {"id": study_id})


def change_members(call: Call, study_id: int, action: str) -> bytes:
    if action not in ("attach", "detach"):
        raise ApiError(100)
    if "ids" not in call.form:
        raise ApiError(1043)
    if not all(map(xml.is_id, ids := call.form["ids"].split(","))):
        raise ApiError(1044)
    with call.store.transaction():
        kind = call.entity("study", study_id, 1041, 1053)["type"]
        if action == "attach":
            _attach(call, study_id, kind, ids, 1045)
        else:
            studies.detach(call.store, study_id, kind, list(map(int, ids)))
        count = len(studies.members(call.store, study_id, kind))
    return xml.document(f"study_{action}", {"id": study_id, "main_entity_type": kind, "linked_entities": count})


def _summary(row: Row) -> Row:
    return {
        "id": row["id"],
        "alias": row["alias"],
        "main_entity_type": row.get("type", "task"),
        "benchmark_suite": row.get("suite"),
        "name": row.get("name", row["alias"]),
        "status": row["status"],
        "creation_date": row["created"],
        "creator": row["uploader"],
    }


def _attach(call: Call, study_id: int, kind: str, ids: list[str], unknown: int) -> None:
    for each in ids:
        member = call.entity(kind, each, unknown)
        studies.attach(call.store, study_id, member[_NAMED[kind]["task"]], member["id"] if kind == "run" else None)
