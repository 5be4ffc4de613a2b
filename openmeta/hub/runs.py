"""The routes that read and delete runs. Optimistic runs are not served: they would corrupt leaderboards."""

import json
from typing import Any

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import SCORE_NAMES, TIME_NAMES, Evaluation, as_evaluations
from openmeta.exchange.wire.tasks import TASK_TYPES
from openmeta.hub import filters, tasks
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.file_ids import RUN_FILES, file_id, file_url, uploaded_file
from openmeta.hub.routing import Routes
from openmeta.hub.setups import settings_of

route = Routes()

RUNS = (
    "hub_run JOIN run ON run.id = hub_run.run_id AND protocol = 'standard' "
    "JOIN hub_setup ON hub_setup.id = hub_run.setup_id JOIN hub_flow ON hub_flow.id = hub_setup.flow_id "
    "JOIN task ON task.id = run.task_id JOIN dataset ON dataset.id = task.dataset_id"
)
FLOW_NAME = "hub_flow.name || '(' || hub_flow.version || ')'"
FILTERS = {
    "task": filters.among("run.task_id"),
    "setup": filters.among("hub_run.setup_id"),
    "flow": filters.among("hub_setup.flow_id"),
    "uploader": filters.among("hub_run.uploader"),
    "run": filters.among("run.id"),
    "tag": filters.tagged("run", "run.id"),
    "study": filters.where("run.id IN (SELECT run_id FROM hub_study_run WHERE suite_id = ?)", "[0-9]{1,18}"),
}
# The server keeps per-fold values of neither.
WITH_FOLDS = "coalesce(procedure, '') NOT LIKE 'curve%' AND coalesce(procedure, '') != 'loo'"
_ERROR_MESSAGE = "CASE WHEN files IS NULL AND status = 'failed' THEN coalesce(reason, 'failed') ELSE error_message END"


def served_run(call: Call, run_id: int, missing: int) -> Any:
    call.registry.catch_up()
    query = (
        f"SELECT hub_run.*, flow_id, settings, {FLOW_NAME} AS flow_name, task_id, {tasks.TYPE} AS task_type, "
        f"dataset_id, dataset.name AS data_name, predictions, {WITH_FOLDS} AS with_folds, {_ERROR_MESSAGE} AS failure "
        f"FROM {RUNS} WHERE run.id = ?"
    )
    return call.row(missing, query, run_id)


def files_of(row: Any) -> list[str]:
    return json.loads(row["files"]) if row["files"] else RUN_FILES[: 2 if row["predictions"] else 1]


def check_study(call: Call, listing: filters.Listing, code: int) -> None:
    if (
        "study" in listing.options
        and call.upload_of("study", int(listing.options["study"])).details.get("type") != "run"
    ):
        raise ApiError(code)


def drop_tasks_without_runs(call: Call, study_id: int) -> None:
    """A study of runs is also the suite of their tasks, so a task leaves with its last run."""
    call.write(
        "DELETE FROM suite_task WHERE suite_id = ? AND task_id NOT IN "
        "(SELECT task_id FROM hub_study_run JOIN run ON run.id = run_id WHERE suite_id = ?)",
        study_id,
        study_id,
    )


@route("GET", "run/#")
def get(call: Call, run_id: int) -> bytes:
    row = served_run(call, run_id, 236)
    run = call.store.runs.load(run_id)
    files = [
        {"did": -1, "file_id": file_id(kind, run_id), "name": kind, "url": file_url(call, kind, run_id)}
        for kind in files_of(row)
    ]
    kept = [Evaluation(*each[1:]) for each in call.rows("SELECT * FROM hub_evaluation WHERE run_id = ?", run_id)]
    arrays = {each.name: each.array_data for each in kept if each.value is None}
    evaluations = [
        each._replace(array_data=arrays.get(each.name))
        for each in as_evaluations(run.measures)
        if each.name not in TIME_NAMES.values()
    ]
    evaluations += [each for each in kept if each.name not in SCORE_NAMES.values() and each.fold is None]
    if row["with_folds"]:
        evaluations += [each for key, fold in run.folds.items() for each in as_evaluations(fold, *key[:2])]
        evaluations += [each for each in kept if each.fold is not None]
    source = {"did": row["dataset_id"], "name": row["data_name"], "url": file_url(call, "dataset", row["dataset_id"])}
    content = {
        "run_id": run_id,
        "uploader": row["uploader"],
        "uploader_name": call.value("SELECT name FROM hub_user WHERE id = ?", row["uploader"]),
        "task_id": row["task_id"],
        "task_type": TASK_TYPES[row["task_type"]],
        "task_evaluation_measure": call.upload_of("task", row["task_id"]).details.get("measure") or None,
        "flow_id": row["flow_id"],
        "flow_name": row["flow_name"],
        "setup_id": row["setup_id"],
        "error": None if run.status == "unscored" else run.reason or "",
        "error_message": row["failure"],
        "run_details": row["details"],
        "setup_string": row["setup_string"] or "",
        "parameter_setting": [
            {"name": name, "value": value, "component": part} for part, name, value in settings_of(row["settings"])
        ],
        "tag": call.tags("run", run_id),
        "input_data": {"dataset": source},
        "output_data": {"file": files, "evaluation": [each.content() for each in evaluations if run.status == "ok"]},
    }
    return xml.document("run", content)


@route("GET", "run/list/*")
def listing(call: Call, segments: list[str]) -> bytes:
    allowed = FILTERS | {"task_type": filters.among(tasks.TYPE), "show_errors": filters.option("true|false")}
    query = filters.Listing(segments, filters.Codes(512, 514, 511, 515, 10_000, 516, 513, 510), allowed)
    check_study(call, query, 517)
    if query.options.get("show_errors") != "true":
        query.conditions.append("status != 'failed'")
    select = (
        f"SELECT run_id, task_id, {tasks.TYPE} AS task_type_id, hub_run.setup_id, flow_id, uploader, "
        f"created AS upload_time, coalesce({_ERROR_MESSAGE}, '') AS error_message, "
        f"coalesce(details, '') AS run_details FROM {RUNS}"
    )
    call.registry.catch_up()
    return xml.document("runs", {"run": [dict(row) for row in query.rows(call, select, "run.id")]})


@route("GET", "run/trace/#")
def trace(call: Call, run_id: int) -> bytes:
    served_run(call, run_id, 571)
    query = (
        "SELECT repeat, fold, iteration, parameters AS setup_string, coalesce(score, 'NaN') AS evaluation, "
        "CASE WHEN selected THEN 'true' ELSE 'false' END AS selected FROM trace WHERE run_id = ?"
    )
    if not (rows := call.rows(query, run_id)):
        raise ApiError(572)
    return xml.document("trace", {"run_id": run_id, "trace_iteration": [dict(row) for row in rows]})


@route("DELETE", "run/#")
def delete(call: Call, run_id: int) -> bytes:
    with call.store.transaction():
        row = served_run(call, run_id, 392)
        if row["uploader"] != call.user():
            raise ApiError(393)
        studies = call.rows("SELECT suite_id FROM hub_study_run WHERE run_id = ?", run_id)
        reply = call.delete("run", "run", run_id)
        for (study_id,) in studies:
            drop_tasks_without_runs(call, study_id)
    for kind in files_of(row):
        uploaded_file(call, kind, run_id).unlink(missing_ok=True)
    if row["predictions"]:
        (call.store.folder / row["predictions"]).unlink(missing_ok=True)
    return reply
