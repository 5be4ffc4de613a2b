"""The routes of tasks and their procedures."""

import json
from dataclasses import replace

import numpy as np

from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.errors import InputError
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.tasks import CLASSIFICATION, LEARNING_CURVE, PROCEDURES, TASK_TYPES, procedure_of
from openmeta.hub import datasets, filters, qualities
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.routing import Routes

route = Routes()

TYPE = f"CASE WHEN procedure LIKE 'curve%' THEN {LEARNING_CURVE} ELSE {CLASSIFICATION} END"
_SELECT = (
    f"SELECT task.id, dataset_id, dataset.name, target, procedure, {datasets.STATUS} AS status "
    "FROM task JOIN dataset ON dataset.id = dataset_id"
)
_REQUIRED_INPUTS = ("source_data", "estimation_procedure", "target_feature")
_PREDICTION_COLUMNS = {
    "repeat": "integer",
    "fold": "integer",
    "row_id": "integer",
    "confidence.classname": "numeric",
    "prediction": "string",
}


@route("GET", "task/#")
def get(call: Call, task_id: int) -> bytes:
    row = call.row(151, f"{_SELECT} WHERE task.id = ?", task_id)
    procedure = procedure_of(row["procedure"] or "")
    task_type, is_curve = TASK_TYPES[procedure.task_type], procedure.task_type == LEARNING_CURVE
    parameters: dict[str, object] = {"number_repeats": procedure.repeats, "number_folds": procedure.folds}
    if is_curve:
        parameters["number_samples"] = None
    else:
        parameters |= {"percentage": procedure.percentage, "stratified_sampling": procedure.type == "crossvalidation"}
    estimation = {
        "id": procedure.id,
        "type": procedure.type,
        "data_splits_url": f"{call.address}/api_splits/get/{task_id}/Task_{task_id}_splits.arff",
        "parameter": [{"@name": name, "#": value} for name, value in parameters.items()],
    }
    measure = call.upload_of("task", task_id).details.get("measure", "")
    inputs = [
        {"@name": "source_data", "data_set": {"data_set_id": row["dataset_id"], "target_feature": row["target"] or ""}},
        {"@name": "estimation_procedure", "estimation_procedure": estimation},
        *([] if is_curve else [{"@name": "cost_matrix", "cost_matrix": ""}]),
        {"@name": "evaluation_measures", "evaluation_measures": {"evaluation_measure": measure}},
    ]
    columns = _PREDICTION_COLUMNS | ({"sample": "integer"} if is_curve else {})
    features = [{"@name": name, "@type": kind} for name, kind in columns.items()]
    content = {
        "task_id": task_id,
        "task_name": f"Task {task_id}: {row['name']} ({task_type})",
        "task_type_id": procedure.task_type,
        "task_type": task_type,
        "input": inputs,
        "output": {"@name": "predictions", "predictions": {"format": "ARFF", "feature": features}},
        "tag": call.tags("task", task_id),
    }
    return xml.document("task", content)


@route("GET", "task/list/*")
def listing(call: Call, segments: list[str]) -> bytes:
    allowed = {
        "type": filters.among(TYPE),
        "tag": filters.tagged("task", "task.id"),
        "data_tag": filters.tagged("data", "dataset_id"),
        "status": datasets.STATUS_FILTER,
        "task_id": filters.among("task.id"),
        "data_id": filters.among("dataset_id"),
        "data_name": filters.where("dataset.name = ? COLLATE NOCASE"),
        **qualities.size_filters("dataset_id"),
    }
    query = filters.Listing(["status", "active", *segments], filters.Codes(482, 480, 481, 483), allowed)
    qualities.compute_missing(call)
    tasks = []
    for row in query.rows(call, _SELECT, "task.id"):
        procedure = procedure_of(row["procedure"] or "")
        inputs = {
            "estimation_procedure": procedure.id,
            "evaluation_measures": call.upload_of("task", row["id"]).details.get("measure"),
            "source_data": row["dataset_id"],
            "target_feature": row["target"],
        }
        tasks.append(
            {
                "task_id": row["id"],
                "task_type_id": procedure.task_type,
                "task_type": TASK_TYPES[procedure.task_type],
                "did": row["dataset_id"],
                "name": row["name"],
                "status": row["status"],
                "format": "arff",
                "input": [{"@name": name, "#": value} for name, value in inputs.items() if value],
                "quality": qualities.listed(call, row["dataset_id"]),
            }
        )
    return xml.document("tasks", {"task": tasks})


@route("POST", "task")
def upload(call: Call) -> bytes:
    description = call.description("task_inputs", 611, 613)
    inputs = {each.get("name", ""): (each.text or "").strip() for each in description.findall("input")}
    if len(inputs) < len(description.findall("input")):
        raise ApiError(617)
    if others := inputs.keys() - {*_REQUIRED_INPUTS, "evaluation_measures"}:
        raise ApiError(616, json.dumps(sorted(others)))
    if not all(name in inputs for name in _REQUIRED_INPUTS):
        raise ApiError(618, f"required: {', '.join(_REQUIRED_INPUTS)}")
    task = _draw(call, xml.text(description, "task_type_id"), inputs)
    with call.store.transaction():
        if known := call.value("SELECT id FROM task WHERE hash = ? AND splits_hash IS NOT NULL", task.hash):
            raise ApiError(614, f"matched id(s): [{known}]")
        names = (task.dataset.name, f"{task.dataset.name}-{task.splits.procedure}", f"{task.dataset.name}-{task.hash}")
        free = next(name for name in names if not name.isdigit() and not call.store.aliases.find("", "task", name))
        task_id = call.store.tasks.add(task, free)
        call.record_upload(
            "task", task_id, xml.texts(description, "tag"), measure=inputs.get("evaluation_measures", "")
        )
    return xml.document("upload_task", {"id": task_id})


def _draw(call: Call, task_type: str, inputs: dict[str, str]) -> Task:
    by_id = {(str(each.task_type), str(each.id)): name for name, each in PROCEDURES.items()}
    if (procedure := by_id.get((task_type, inputs["estimation_procedure"]))) is None:
        raise ApiError(622, "problematic input: [estimation_procedure]; estimationprocedure/list gives the hub's")
    dataset_id = int(inputs["source_data"]) if xml.is_id(inputs["source_data"]) else 0
    query = f"SELECT target, {datasets.STATUS} FROM dataset WHERE id = ? AND target IS NOT NULL"
    target, status = call.row(622, query, dataset_id)
    if status != "active":
        raise ApiError(623)
    if inputs["target_feature"] != target:
        raise ApiError(622, f"problematic input: [target_feature], acceptable inputs: [{target}]")
    dataset = call.store.tasks.load_dataset(dataset_id)
    # OpenML's engine splits unlabelled rows too, as if they were one more class.
    labelled = replace(dataset, y=np.where(dataset.y < 0, len(dataset.classes), dataset.y))
    try:
        return Task(dataset, make_splits(labelled, procedure))
    except InputError as error:
        raise ApiError(622, error) from None


@route("DELETE", "task/#")
def delete(call: Call, task_id: int) -> bytes:
    with call.store.transaction():
        call.row(452, "SELECT 1 FROM task WHERE id = ?", task_id)
        call.require_owner("task", task_id, 453)
        if call.value("SELECT 1 FROM run WHERE task_id = ?", task_id):
            raise ApiError(454)
        return call.delete("task", "task", task_id)


@route("GET", "estimationprocedure/list")
def procedures(call: Call) -> bytes:
    listed = [
        {
            "id": each.id,
            "ttid": each.task_type,
            "name": each.name,
            "type": each.type,
            "repeats": each.repeats,
            "folds": each.folds,
            "percentage": each.percentage,
            "stratified_sampling": each.type == "crossvalidation",
        }
        for each in PROCEDURES.values()
    ]
    return xml.document("estimationprocedures", {"estimationprocedure": listed})


@route("GET", "tasktype/list")
def task_types(call: Call) -> bytes:
    listed = [{"id": each, "name": name, "description": name, "creator": "OpenML"} for each, name in TASK_TYPES.items()]
    return xml.document("task_types", {"task_type": listed})
