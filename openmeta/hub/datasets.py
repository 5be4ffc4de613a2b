"""The routes of datasets. The hub serves a dataset as learners see it."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from openmeta.data.arff import write_arff
from openmeta.data.readers import dataset_from_frame
from openmeta.errors import InputError
from openmeta.exchange.outgoing import word
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.tasks import unused_columns
from openmeta.hub import qualities
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.file_ids import file_id, file_url
from openmeta.hub.listing import listed
from openmeta.store.files import replacing
from openmeta.store.hub import entities
from openmeta.store.hub.datasets import add_dataset, compute_qualities_of

_KEPT_FIELDS = ("description", "licence", "citation", "original_data_url", "paper_url")


def get(call: Call, dataset_id: int) -> bytes:
    row = call.entity("data", dataset_id, 111)
    file, folder = dataset_file(call, row), f"{dataset_id // 10_000:04}/{dataset_id:04}"
    content = {
        "id": dataset_id,
        "name": row["name"],
        "version": row["version"],
        "description": row.get("description", row["name"]),
        "description_version": 1,
        "format": "arff",
        "upload_date": row["created"].replace(" ", "T"),
        "licence": row.get("licence", "Unspecified"),
        "url": file_url(call, "dataset", dataset_id),
        "parquet_url": file and f"{call.address}/datasets/{folder}/dataset_{dataset_id}.pq",
        "file_id": file_id("dataset", dataset_id),
        "default_target_attribute": row["target"],
        "citation": row.get("citation"),
        "tag": call.tags("data", dataset_id),
        "visibility": "public",
        "original_data_url": row.get("original_data_url"),
        "paper_url": row.get("paper_url"),
        "status": row["status"],
        "processing_date": row["created"],
        "error": row.get("error"),
        "md5_checksum": file and _checksum(file, file.stat().st_mtime_ns),
    }
    return xml.document("data_set_description", content)


def features(call: Call, dataset_id: int) -> bytes:
    row = call.entity("data", dataset_id, 271)
    if row["target"] is None or "error" in row:
        raise ApiError(274 if "error" in row else 273)
    dataset = call.store.tasks.load_dataset(dataset_id)
    missing = [*np.isnan(dataset.X.values).sum(axis=0), np.count_nonzero(~dataset.labelled)]
    described = [
        {
            "index": position,
            "name": attribute.name,
            "data_type": "nominal" if attribute.is_nominal else "numeric",
            "nominal_value": list(attribute.labels or ()),
            "is_target": attribute is dataset.target,
            "is_ignore": False,
            "is_row_identifier": False,
            "number_of_missing_values": missing[position],
        }
        for position, attribute in enumerate([*dataset.X.attributes, dataset.target])
    ]
    return xml.document("data_features", {"feature": described})


def listing(call: Call, pairs: list[str]) -> bytes:
    compute_qualities_of(call.store)
    datasets = [
        {
            "did": row["id"],
            "name": row["name"],
            "version": row["version"],
            "uploader": row["uploader"],
            "status": row["status"],
            "format": "arff",
            "file_id": file_id("dataset", row["id"]),
            "quality": qualities.in_listing(call, row["id"]),
        }
        for row in listed(call, "data", pairs)
    ]
    return xml.document("data", {"dataset": datasets})


def upload(call: Call) -> bytes:
    """Store a dataset. Equal tables are one dataset, so a second upload gets the id of the first."""
    description = call.description("data_set_description", 135, 131)
    if "dataset" not in call.files:
        raise ApiError(141, "This hub fetches nothing from other hosts; upload the file itself.")
    if xml.text(description, "format").lower() not in ("arff", "sparse_arff"):
        raise ApiError(133)
    if xml.text(description, "visibility") not in ("", "public"):
        raise ApiError(131, "This hub has no private datasets: whoever may read it would see this one.")
    frame, name = call.table("dataset", 145), xml.text(description, "name")
    unused = [column for column in unused_columns(description) if column in frame]
    try:
        target = xml.text(description, "default_target_attribute") or None
        dataset = dataset_from_frame(frame, target, unused, name, guess_ids=False)
    except InputError as error:
        raise ApiError(143, error) from None
    fault = _processing_error(frame)
    details = {field: xml.text(description, field) or None for field in _KEPT_FIELDS}
    details |= {"status": "in_preparation" if fault else "active", "error": fault}
    with call.store.transaction():
        known = entities.find(call.store, "data", hash=dataset.hash)
        if known and known["status"] == "deactivated" and known["uploader"] != call.user():
            raise ApiError(130, f"Dataset {known['id']} is this very table, and its owner has deactivated it.")
        dataset_id = add_dataset(call.store, dataset)
        if not known or known["status"] != "active":
            entities.record_upload(call.store, "data", dataset_id, call.user(), details, xml.texts(description, "tag"))
    return xml.document("upload_data_set", {"id": dataset_id})


def _processing_error(frame: pd.DataFrame) -> str | None:
    """Return why OpenML would never activate this table: its features must pass `openml.data.features.xsd`."""
    for name, dtype in frame.dtypes.items():
        labels = dtype.categories if isinstance(dtype, pd.CategoricalDtype) else ()
        for element, text, longest in [("name", name, 64), *(("nominal_value", each, 256) for each in labels)]:
            if not (text.isascii() and 1 <= len(text) <= longest):
                rule = f"must be 1 to {longest} characters of Basic Latin"
                return f"Problem validating uploaded description file: the {element} '{text[:300]}' {rule}."
    return None


def dataset_file(call: Call, row: entities.Row | None, suffix: str = "arff") -> Path | None:
    """Return a dataset as an `arff` or a `pq` file, or None if the cache has only results on it."""
    if row is None or row["target"] is None:
        return None

    def make() -> bytes:
        frame = call.store.tasks.load_dataset(row["id"]).to_frame()
        return frame.to_parquet(index=False) if suffix == "pq" else write_arff(frame, word(row["name"], 128))

    return served_file(call, f"{row['hash']}.{suffix}", make)


def served_file(call: Call, name: str, make: Callable[[], bytes]) -> Path:
    """Return a copy of a file of the cache in OpenML's format, made when it is first asked for."""
    path = call.store.folder / "served" / name
    if not path.exists():
        with replacing(path) as aside:
            aside.write_bytes(make())
    return path


@lru_cache(maxsize=4096)
def _checksum(path: Path, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
