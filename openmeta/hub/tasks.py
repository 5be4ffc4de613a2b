"""The routes of tasks and their procedures."""

import json
from dataclasses import replace

import numpy as np

from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.errors import InputError
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.tasks import (
    CLASSIFICATION,
    LEARNING_CURVE,
    LISTED_PROCEDURES,
    REGRESSION,
    TASK_TYPES,
    kind_of,
    procedure_of,
)
from openmeta.hub import qualities
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.listing import listed
from openmeta.store.hub import entities
from openmeta.store.hub.datasets import compute_qualities_of

_REQUIRED_INPUTS = ("source_data", "estimation_procedure", "target_feature")
_PREDICTION_COLUMNS = {
    "repeat": "integer",
    "fold": "integer",
    "row_id": "integer",
    "confidence.classname": "numeric",
    "prediction": "string",
}


def get(call: Call, task_id: int) -> bytes:
    row = call.entity("task", task_id, 151)
    if call.store.tasks.keeps_unencoded(task_id):
        raise ApiError(151, "It keeps dates or text, which a pull would drop, so it is not served.")
    procedure = procedure_of(row["procedure"] or "", row["kind"])
    task_type, is_curve = TASK_TYPES[procedure.task_type], procedure.task_type == LEARNING_CURVE
    parameters: dict[str, object] = {"number_repeats": procedure.repeats, "number_folds": procedure.folds}
    if is_curve:
        parameters["number_samples"] = None
    else:
        parameters["percentage"] = procedure.percentage
    if procedure.task_type == CLASSIFICATION:
        parameters["stratified_sampling"] = procedure.is_stratified
    estimation = {
        "id": procedure.id,
        "type": procedure.type,
        "data_splits_url": f"{call.address}/api_splits/get/{task_id}/Task_{task_id}_splits.arff",
        "parameter": [{"@name": name, "#": value} for name, value in parameters.items()],
    }
    measure = row.get("measure", "")
    inputs = [
        {"@name": "source_data", "data_set": {"data_set_id": row["dataset_id"], "target_feature": row["target"] or ""}},
        {"@name": "estimation_procedure", "estimation_procedure": estimation},
        *([{"@name": "cost_matrix", "cost_matrix": ""}] if procedure.task_type == CLASSIFICATION else []),
        {"@name": "evaluation_measures", "evaluation_measures": {"evaluation_measure": measure}},
    ]
    columns = _PREDICTION_COLUMNS | ({"sample": "integer"} if is_curve else {})
    if procedure.task_type == REGRESSION:
        del columns["confidence.classname"]
    features = [{"@name": name, "@type": kind} for name, kind in columns.items()]
    content = {
        "task_id": task_id,
        "task_name": f"Task {task_id}: {row['data_name']} ({task_type})",
        "task_type_id": procedure.task_type,
        "task_type": task_type,
        "input": inputs,
        "output": {"@name": "predictions", "predictions": {"format": "ARFF", "feature": features}},
        "tag": call.tags("task", task_id),
    }
    return xml.document("task", content)


def listing(call: Call, pairs: list[str]) -> bytes:
    compute_qualities_of(call.store)
    tasks = []
    for row in listed(call, "task", pairs):
        procedure = procedure_of(row["procedure"] or "", row["kind"])
        inputs = {
            "estimation_procedure": procedure.id,
            "evaluation_measures": row.get("measure"),
            "source_data": row["dataset_id"],
            "target_feature": row["target"],
        }
        tasks.append(
            {
                "task_id": row["id"],
                "task_type_id": procedure.task_type,
                "task_type": TASK_TYPES[procedure.task_type],
                "did": row["dataset_id"],
                "name": row["data_name"],
                "status": row["data_status"],
                "format": "arff",
                "input": [{"@name": name, "#": value} for name, value in inputs.items() if value],
                "quality": qualities.in_listing(call, row["dataset_id"]),
            }
        )
    return xml.document("tasks", {"task": tasks})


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
        if known := entities.find(call.store, "task", hash=task.hash, splits_hash=task.splits.hash):
            raise ApiError(614, f"matched id(s): [{known['id']}]")
        names = (task.dataset.name, f"{task.dataset.name}-{task.splits.procedure}", f"{task.dataset.name}-{task.hash}")
        free = next(name for name in names if not name.isdigit() and not call.store.aliases.find("", "task", name))
        task_id = call.store.tasks.add(task, free)
        details = {"measure": inputs.get("evaluation_measures", "")}
        entities.record_upload(call.store, "task", task_id, call.user(), details, xml.texts(description, "tag"))
    return xml.document("upload_task", {"id": task_id})


def _draw(call: Call, task_type: str, inputs: dict[str, str]) -> Task:
    by_id = {(str(each.task_type), str(each.id)): name for name, each in LISTED_PROCEDURES}
    if (procedure := by_id.get((task_type, inputs["estimation_procedure"]))) is None:
        raise ApiError(622, "problematic input: [estimation_procedure]; estimationprocedure/list gives the hub's")
    row = call.entity("data", inputs["source_data"], 622)
    if row["status"] != "active":
        raise ApiError(623)
    if inputs["target_feature"] != row["target"]:
        raise ApiError(622, f"problematic input: [target_feature], acceptable inputs: [{row['target'] or ''}]")
    dataset = call.store.tasks.load_dataset(row["id"])
    if dataset.kind != kind_of(int(task_type)):
        raise ApiError(622, f"problematic input: [target_feature]; its type does not suit {kind_of(int(task_type))}")
    # OpenML's engine splits unlabelled rows too, as if they were one more class.
    labelled = replace(dataset, y=np.where(dataset.labelled, dataset.y, len(dataset.classes)))
    try:
        return Task(dataset, make_splits(labelled, procedure))
    except InputError as error:
        raise ApiError(622, error) from None


def procedures(call: Call) -> bytes:
    entries = [
        {
            "id": each.id,
            "ttid": each.task_type,
            "name": each.name,
            "type": each.type,
            "repeats": each.repeats,
            "folds": each.folds,
            "percentage": each.percentage,
            "stratified_sampling": each.is_stratified,
        }
        for _, each in LISTED_PROCEDURES
    ]
    return xml.document("estimationprocedures", {"estimationprocedure": entries})


def task_types(call: Call) -> bytes:
    entries = [
        {"id": each, "name": name, "description": name, "creator": "OpenML"} for each, name in TASK_TYPES.items()
    ]
    return xml.document("task_types", {"task_type": entries})
