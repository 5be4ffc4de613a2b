"""The routes of studies. Every suite of the cache is one; a study of runs is also the suite of their tasks."""

import json
from typing import Any

from openmeta.exchange.wire import xml
from openmeta.hub import filters
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.registry import OWNER
from openmeta.hub.routing import Routes
from openmeta.hub.runs import RUNS, drop_tasks_without_runs
from openmeta.store.aliases import USER

route = Routes()

_DETAILS = {"type": "'task'", "status": "'active'", "name": "suite.name", "description": "suite.name", "suite": "NULL"}
_STUDIES = (
    "SELECT * FROM (SELECT suite.id, suite.name AS alias, "
    + "".join(f"coalesce(json_extract(details, '$.{name}'), {plain}) AS {name}, " for name, plain in _DETAILS.items())
    + f"coalesce(uploader, {OWNER}) AS creator FROM suite "
    + "LEFT JOIN hub_upload ON (kind, hub_upload.id) = ('study', suite.id))"
)


@route("GET", "study/list/*")
def listing(call: Call, segments: list[str]) -> bytes:
    allowed = {
        "main_entity_type": filters.where("type = ?", "run|task"),
        "uploader": filters.among("creator"),
        "status": filters.where("? IN ('all', status)", "all|active|in_preparation|deactivated"),
        "benchmark_suite": filters.among("suite"),
    }
    query = filters.Listing(["status", "active", *segments], filters.Codes(599, 596, 597, 598), allowed)
    return xml.document("study_list", {"study": [_summary(call, row) for row in query.rows(call, _STUDIES, "id")]})


@route("GET", "study/?")
def get(call: Call, name: str) -> bytes:
    by_alias = call.store.aliases.find(USER, "suite", name) or call.value("SELECT id FROM suite WHERE name = ?", name)
    row = _study(call, int(name) if xml.is_id(name) else by_alias, 601)
    content = _summary(call, row) | {"description": row["description"], "visibility": "public"}
    content["creation_date"] = content["creation_date"].replace(" ", "T")
    members = {"data": "dataset_id", "task": "task_id"}
    source = "suite_task JOIN task ON task.id = task_id WHERE suite_id = ? ORDER BY suite_task.rowid"
    if row["type"] == "run":
        members |= {"flow": "flow_id", "setup": "hub_run.setup_id", "run": "run.id"}
        source = f"{RUNS} JOIN hub_study_run USING (run_id) WHERE suite_id = ? ORDER BY run.id"
    rows = call.rows(f"SELECT {', '.join(members.values())} FROM {source}", row["id"])
    for kind, ids in zip(members, zip(*rows, strict=True), strict=False):
        content[kind if kind == "data" else f"{kind}s"] = {f"{kind}_id": list(dict.fromkeys(ids))}
    return xml.document("study", content)


@route("POST", "study")
def upload(call: Call) -> bytes:
    description = call.description("study", 1031, 1032)
    kind, alias, suite = (xml.text(description, name) for name in ("main_entity_type", "alias", "benchmark_suite"))
    if any(
        description.find(other) is not None for other in {"data", "tasks", "flows", "setups", "runs"} - {f"{kind}s"}
    ):
        raise ApiError(1034)
    with call.store.transaction():
        if call.store.aliases.find(USER, "suite", alias) or call.value("SELECT 1 FROM suite WHERE name = ?", alias):
            raise ApiError(1038)
        number = call.value("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'suite'")
        study_id = call.store.tasks.add_suite(alias or f"study #{number}", [])
        texts = {name: xml.text(description, name) for name in ("name", "description")}
        call.record_upload(
            "study",
            study_id,
            type=kind,
            status="in_preparation",
            suite=int(suite) if xml.is_id(suite) else None,
            **texts,
        )
        _attach(call, study_id, kind, xml.texts(description, f"{kind}s/{kind}_id"), 1039)
    return xml.document("study_upload", {"id": study_id})


@route("POST", "study/#/?")
def change_members(call: Call, study_id: int, action: str) -> bytes:
    if action not in ("attach", "detach"):
        raise ApiError(100)
    if "ids" not in call.form:
        raise ApiError(1043)
    if not all(map(xml.is_id, ids := call.form["ids"].split(","))):
        raise ApiError(1044)
    with call.store.transaction():
        kind = _study(call, study_id, 1041)["type"]
        call.require_owner("study", study_id, 1053)
        table = "hub_study_run" if kind == "run" else "suite_task"
        if action == "attach":
            _attach(call, study_id, kind, ids, 1045)
        else:
            statement = f"DELETE FROM {table} WHERE suite_id = ? AND {kind}_id IN (SELECT value FROM json_each(?))"
            call.write(statement, study_id, json.dumps(list(map(int, ids))))
            if kind == "run":
                drop_tasks_without_runs(call, study_id)
        count = call.value(f"SELECT count(*) FROM {table} WHERE suite_id = ?", study_id)
    return xml.document(f"study_{action}", {"id": study_id, "main_entity_type": kind, "linked_entities": count})


@route("POST", "study/status/update")
def set_status(call: Call) -> bytes:
    study_id, status = call.form_id("study_id", 1052), call.form.get("status")
    if status not in ("active", "deactivated"):
        raise ApiError(1051)
    with call.store.transaction():
        _study(call, study_id, 1052)
        call.require_owner("study", study_id, 1053)
        return call.set_status("study", study_id, status)


@route("DELETE", "study/#")
def delete(call: Call, study_id: int) -> bytes:
    with call.store.transaction():
        row = _study(call, study_id, 592)
        call.require_owner("study", study_id, 594)
        if row["type"] != "run" and row["status"] != "in_preparation":
            raise ApiError(595)
        return call.delete("study", "suite", study_id)


def _study(call: Call, study_id: int | None, missing: int) -> Any:
    return call.row(missing, f"{_STUDIES} WHERE id = ?", study_id)


def _summary(call: Call, row: Any) -> dict[str, Any]:
    return {
        "id": row["id"],
        "alias": row["alias"],
        "main_entity_type": row["type"],
        "benchmark_suite": row["suite"],
        "name": row["name"],
        "status": row["status"],
        "creation_date": call.upload_of("study", row["id"]).created,
        "creator": row["creator"],
    }


def _attach(call: Call, study_id: int, kind: str, ids: list[str], unknown: int) -> None:
    call.registry.catch_up()
    query = f"SELECT task_id FROM {RUNS} WHERE run.id = ?" if kind == "run" else "SELECT id FROM task WHERE id = ?"
    for each in ids:
        task_id = call.row(unknown, query, int(each) if xml.is_id(each) else 0)[0]
        call.write("INSERT OR IGNORE INTO suite_task VALUES (?, ?)", study_id, task_id)
        if kind == "run":
            call.write("INSERT OR IGNORE INTO hub_study_run VALUES (?, ?)", study_id, int(each))
