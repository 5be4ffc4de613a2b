"""The files, which lie outside the API's path and whose errors are plain text."""

import gzip

from openmeta.data.arff import write_arff
from openmeta.data.splits import splits_to_frame
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.predictions import write_predictions
from openmeta.exchange.wire.runs import RunDescription
from openmeta.hub import datasets, runs
from openmeta.hub.call import Call, Plain
from openmeta.hub.file_ids import file_of, uploaded_file
from openmeta.hub.setups import settings_of
from openmeta.store.hub.entities import find

_NO_FILE = Plain(b"The hub has no such file.", 404)


def file(call: Call, number: int, name: list[str]) -> Plain:
    kind, owner_id = file_of(number)
    if kind == "dataset":
        path = datasets.dataset_file(call, find(call.store, "data", id=owner_id))
        return _NO_FILE if path is None else Plain(path)
    if (row := find(call.store, "run", id=owner_id)) is None or kind not in runs.files_of(row):
        return _NO_FILE
    if row["files"]:
        return Plain(gzip.decompress(uploaded_file(call, kind, owner_id).read_bytes()))
    if kind == "predictions" and (predictions := call.store.runs.predictions(owner_id)) is not None:
        return Plain(write_predictions(predictions, call.store.tasks.load(row["task_id"])))
    description = RunDescription(row["task_id"], row["flow_id"], settings_of(row["settings"]))
    return Plain(xml.document("run", description.content()))


def parquet(call: Call, folder: int, dataset_id: int, name: str) -> Plain:
    path = datasets.dataset_file(call, find(call.store, "data", id=dataset_id), "pq")
    return _NO_FILE if path is None else Plain(path)


def splits(call: Call, task_id: int, name: list[str]) -> Plain:
    if (row := find(call.store, "task", id=task_id)) is None or row["splits_hash"] is None:
        return Plain(b"The hub has no splits for this task.", 412)

    def make() -> bytes:
        return write_arff(splits_to_frame(call.store.tasks.load(task_id).splits), "splits")

    return Plain(datasets.served_file(call, f"{row['splits_hash']}.arff", make))
