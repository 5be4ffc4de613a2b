"""Taking a run: OpenML's checks in OpenML's order, then scoring, which here happens at once."""

import gzip
import json
import uuid
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from openmeta.data.task import Task
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.predictions import Unscorable, read_predictions
from openmeta.exchange.wire.runs import OUR_MARK, SCORE_NAMES, TIME_NAMES, Evaluation, RunDescription, as_measures
from openmeta.exchange.wire.traces import read_trace_file
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.evaluations import MEASURES
from openmeta.hub.file_ids import RUN_FILES, uploaded_file
from openmeta.hub.setups import check_declared, described_run
from openmeta.measures.scores import per_class, score
from openmeta.store.files import replacing
from openmeta.store.hub import entities, registry
from openmeta.store.runs import Run
from openmeta.store.store import Store

_ORIGIN = "upload"


def upload(call: Call) -> bytes:
    description, flow = described_run(call, 201, 202, 205)
    for part, file in call.files.items():
        if "." not in file.name:
            raise ApiError(206, f"The name of the file {part} has no extension.")
    tables = {part: call.table(part, 209) for part in RUN_FILES[1:] if part in call.files}
    check_declared(flow, description, 213)
    if (row := call.entity("task", description.task_id, 204))["splits_hash"] is None:
        raise ApiError(208, "The hub has results on this task, but not its data.")
    task = _task(call.store, description.task_id, row["hash"])
    _check_evaluations(description, task)

    expression = description.setup_string if description.details.startswith(OUR_MARK) else ""
    setup = call.registry.reader(flow.id).setup(description.settings, expression)
    run, kept = _scored(description, task, tables)
    files = {kind: gzip.compress(call.files[kind].content, 3) for kind in RUN_FILES if kind in call.files}
    texts = {"error_message": description.error_message or None, "details": description.details or None}
    texts |= {"setup_string": description.setup_string, "files": json.dumps(list(files))}
    store = call.store
    with store.transaction():
        call.entity("flow", flow.id, 205)
        call.entity("task", description.task_id, 204)
        call.registry.catch_up()
        run_id = store.runs.put(replace(run, setup_id=store.setups.add(setup)))
        setup_id = registry.add_setup(store, flow.id, description.settings)
        registry.register_runs(store, [{"run_id": run_id, "setup_id": setup_id, "uploader": call.user(), **texts}])
        registry.add_evaluations(store, run_id, kept)
        entities.add_tags(store, "run", run_id, call.user(), description.tags)
        for kind, content in files.items():
            with replacing(uploaded_file(call, kind, run_id)) as aside:
                aside.write_bytes(content)
    return xml.document("upload_run", {"run_id": run_id})


@lru_cache(maxsize=4)
def _task(store: Store, task_id: int, _hash: str) -> Task:
    return store.tasks.load(task_id)


def _check_evaluations(description: RunDescription, task: Task) -> None:
    if names := sorted({each.name for each in description.evaluations} - {*MEASURES}):
        raise ApiError(217, f"Measure(s): {', '.join(names)}")
    folds = {(split.repeat, split.fold, split.sample) for split in task.splits}
    if task.splits.procedure == "loo":  # OpenML's record of this procedure has no number of folds.
        folds = {(0, 0, 0)}
    for each in description.evaluations:
        place = (each.repeat, each.fold, each.sample)
        if place != (None, None, None) and (each.repeat, each.fold, each.sample or 0) not in folds:
            raise ApiError(
                216, f"Measure(s): {each.name}({', '.join(str(part) for part in place if part is not None)})"
            )


def _scored(description: RunDescription, task: Task, tables: dict[str, pd.DataFrame]) -> tuple[Run, list[Evaluation]]:
    """Return the run, as yet without its setup, and the evaluations that the cache has no place for."""
    run = Run(description.task_id, 0, _ORIGIN, uuid.uuid4().hex)
    try:
        if "predictions" not in tables:
            raise Unscorable("Required output files not present (e.g., arff predictions).")
        predictions = read_predictions(tables["predictions"], task)
        trace = read_trace_file(tables["trace"]) if "trace" in tables else []
    except Unscorable as error:
        return replace(run, status="failed", reason=str(error)), []
    scores = score(predictions, task.dataset)
    # Whatever the hub computes replaces what was sent.
    sent = [each for each in description.evaluations if each.name not in SCORE_NAMES.values()]
    times, fold_times = as_measures((each for each in sent if each.name in TIME_NAMES.values()), task.dataset.kind)
    folds = {key: values | fold_times.get(key, {}) for key, values in scores.folds.items()}
    kept = [each for each in sent if each.name not in TIME_NAMES.values() or each.fold is None]
    kept = [each for each in kept if each.value is not None or each.array_data]
    kept += [
        Evaluation(SCORE_NAMES[name], None, array_data=f"[{','.join(f'{each:.6g}' for each in np.nan_to_num(values))}]")
        for name, values in (per_class(predictions, task.dataset) if task.dataset.classes else {}).items()
    ]
    return replace(run, measures=scores.pooled | times, folds=folds, predictions=predictions, trace=trace), kept
