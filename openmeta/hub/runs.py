"""The routes that read runs."""

import json

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import SCORE_NAMES, TIME_NAMES, Evaluation, as_evaluations
from openmeta.exchange.wire.tasks import TASK_TYPES
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.file_ids import RUN_FILES, file_id, file_url
from openmeta.hub.listing import columns, listed
from openmeta.hub.setups import settings_of
from openmeta.store.hub import registry
from openmeta.store.hub.entities import Row


def files_of(row: Row) -> list[str]:
    return json.loads(row["files"]) if row["files"] else RUN_FILES[: 2 if row["has_predictions"] else 1]


def get(call: Call, run_id: int) -> bytes:
    row = call.entity("run", run_id, 236)
    run = call.store.runs.load(run_id)
    files = [
        {"did": -1, "file_id": file_id(kind, run_id), "name": kind, "url": file_url(call, kind, run_id)}
        for kind in files_of(row)
    ]
    kept = [Evaluation(*each) for each in registry.evaluations(call.store, run_id)]
    arrays = {each.name: each.array_data for each in kept if each.value is None}
    evaluations = [
        each._replace(array_data=arrays.get(each.name))
        for each in as_evaluations(run.measures)
        if each.name not in TIME_NAMES.values()
    ]
    evaluations += [each for each in kept if each.name not in SCORE_NAMES.values() and each.fold is None]
    if row["serves_folds"]:  # OpenML gives none for leave-one-out or a learning curve.
        evaluations += [each for key, fold in run.folds.items() for each in as_evaluations(fold, *key[:2])]
        evaluations += [each for each in kept if each.fold is not None]
    source = {"did": row["dataset_id"], "name": row["data_name"], "url": file_url(call, "dataset", row["dataset_id"])}
    is_scored = run.status == "ok" and not row["is_rejected"]
    content = {
        "run_id": run_id,
        "uploader": row["uploader"],
        "uploader_name": call.entity("user", row["uploader"], 236)["username"],
        "task_id": row["task_id"],
        "task_type": TASK_TYPES[row["task_type"]],
        "task_evaluation_measure": call.entity("task", row["task_id"], 236).get("measure") or None,
        "flow_id": row["flow_id"],
        "flow_name": row["flow_name"],
        "setup_id": row["setup_id"],
        "error": row["error"] or "" if is_scored or row["is_rejected"] else None,
        "error_message": row["error_message"],
        "run_details": row["run_details"],
        "setup_string": row["setup_string"] or "",
        "parameter_setting": [
            {"name": name, "value": value, "component": part} for part, name, value in settings_of(row["settings"])
        ],
        "tag": call.tags("run", run_id),
        "input_data": {"dataset": source},
        "output_data": {"file": files, "evaluation": [each.content() for each in evaluations if is_scored]},
    }
    return xml.document("run", content)


def listing(call: Call, pairs: list[str]) -> bytes:
    names = ("task_id", "setup_id", "flow_id", "uploader", "error_message", "run_details")
    rows = columns(listed(call, "run", pairs), *names, run_id="id", task_type_id="task_type", upload_time="created")
    return xml.document("runs", {"run": [{name: value or "" for name, value in row.items()} for row in rows]})


def trace(call: Call, run_id: int) -> bytes:
    call.entity("run", run_id, 571)
    query = (
        "SELECT repeat, fold, iteration, parameters AS setup_string, coalesce(score, 'NaN') AS evaluation, "
        "iif(selected, 'true', 'false') AS selected FROM traces WHERE run_id = ?"
    )
    if not (rows := call.store.rows(query, [run_id])):
        raise ApiError(572)
    return xml.document("trace", {"run_id": run_id, "trace_iteration": [dict(row) for row in rows]})
