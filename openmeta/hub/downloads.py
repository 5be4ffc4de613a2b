"""The files, which lie outside the API's path and whose errors are plain text."""

import gzip

from openmeta.data.arff import write_arff
from openmeta.data.splits import splits_to_frame
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.predictions import write_predictions
from openmeta.exchange.wire.runs import RunDescription
from openmeta.hub import datasets, runs
from openmeta.hub.call import Call, Plain
from openmeta.hub.errors import ApiError
from openmeta.hub.file_ids import file_of, uploaded_file
from openmeta.hub.routing import Routes
from openmeta.hub.setups import settings_of

route = Routes()

_NO_FILE = Plain(b"The hub has no such file.", 404)


@route("GET", "data/download/#/*")
@route("GET", "data/v1/download/#/*")
def file(call: Call, number: int, _name: list[str]) -> Plain:
    kind, owner_id = file_of(number)
    if kind == "dataset":
        path = datasets.dataset_file(call, owner_id)
        return _NO_FILE if path is None else Plain(path)
    try:
        row = runs.served_run(call, owner_id, 236)
    except ApiError:
        return _NO_FILE
    if kind not in runs.files_of(row):
        return _NO_FILE
    if row["files"]:
        return Plain(gzip.decompress(uploaded_file(call, kind, owner_id).read_bytes()))
    if kind == "predictions" and (predictions := call.store.runs.predictions(owner_id)) is not None:
        return Plain(write_predictions(predictions, call.store.tasks.load(row["task_id"])))
    return Plain(
        xml.document("run", RunDescription(row["task_id"], row["flow_id"], settings_of(row["settings"])).content())
    )


@route("GET", "datasets/#/#/?")
def parquet(call: Call, _folder: int, dataset_id: int, _name: str) -> Plain:
    path = datasets.dataset_file(call, dataset_id, "pq")
    return _NO_FILE if path is None else Plain(path)


@route("GET", "api_splits/get/#/*")
def splits(call: Call, task_id: int, _name: list[str]) -> Plain:
    splits_hash = call.value("SELECT splits_hash FROM task WHERE id = ?", task_id)
    if splits_hash is None:
        return Plain(b"The hub has no splits for this task.", 412)
    return Plain(
        datasets.served_file(
            call,
            f"{splits_hash}.arff",
            lambda: write_arff(splits_to_frame(call.store.tasks.load(task_id).splits), "splits"),
        )
    )
