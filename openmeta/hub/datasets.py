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
from openmeta.hub import filters, qualities
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.file_ids import file_id, file_url
from openmeta.hub.routing import Routes
from openmeta.store.files import replacing, write_dataset

route = Routes()

STATUS = (
    "coalesce((SELECT json_extract(details, '$.status') FROM hub_upload "
    "WHERE kind = 'data' AND hub_upload.id = dataset.id), 'active')"
)
STATUS_FILTER = filters.where(f"? IN ('all', {STATUS})", "all|active|in_preparation|deactivated")
_VERSION = "(SELECT count(*) FROM dataset AS earlier WHERE earlier.name = dataset.name AND earlier.id <= dataset.id)"
_SELECT = f"SELECT *, {_VERSION} AS version, {STATUS} AS status FROM dataset"
_KEPT_FIELDS = ("description", "licence", "citation", "original_data_url", "paper_url")


@route("GET", "data/#")
def get(call: Call, dataset_id: int) -> bytes:
    row, upload = call.row(111, f"{_SELECT} WHERE id = ?", dataset_id), call.upload_of("data", dataset_id)
    file, folder = dataset_file(call, dataset_id), f"{dataset_id // 10_000:04}/{dataset_id:04}"
    content = {
        "id": dataset_id,
        "name": row["name"],
        "version": row["version"],
        "description": upload.details.get("description", row["name"]),
        "description_version": 1,
        "format": "arff",
        "upload_date": upload.created.replace(" ", "T"),
        "licence": upload.details.get("licence", "Unspecified"),
        "url": file_url(call, "dataset", dataset_id),
        "parquet_url": file and f"{call.address}/datasets/{folder}/dataset_{dataset_id}.pq",
        "file_id": file_id("dataset", dataset_id),
        "default_target_attribute": row["target"],
        "citation": upload.details.get("citation"),
        "tag": call.tags("data", dataset_id),
        "visibility": "public",
        "original_data_url": upload.details.get("original_data_url"),
        "paper_url": upload.details.get("paper_url"),
        "status": row["status"],
        "processing_date": upload.created,
        "error": upload.details.get("error"),
        "md5_checksum": file and _checksum(file, file.stat().st_mtime_ns),
    }
    return xml.document("data_set_description", content)


@route("GET", "data/features/#")
def features(call: Call, dataset_id: int) -> bytes:
    if call.row(271, "SELECT target FROM dataset WHERE id = ?", dataset_id)[0] is None:
        raise ApiError(273)
    if "error" in call.upload_of("data", dataset_id).details:
        raise ApiError(274)
    dataset = call.store.tasks.load_dataset(dataset_id)
    missing = [*np.isnan(dataset.X.values).sum(axis=0), np.count_nonzero(dataset.y < 0)]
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


@route("GET", "data/list/*")
def listing(call: Call, segments: list[str]) -> bytes:
    allowed = {
        "tag": filters.tagged("data", "id"),
        "status": STATUS_FILTER,
        "data_id": filters.among("id"),
        "data_name": filters.where("name = ? COLLATE NOCASE"),
        "data_version": filters.among(_VERSION),
        "uploader": filters.among(filters.uploader_of("data", "dataset.id")),
        **qualities.size_filters("id"),
    }
    query = filters.Listing(["status", "active", *segments], filters.Codes(372, 370, 371, 373), allowed)
    qualities.compute_missing(call)
    datasets = [
        {
            "did": row["id"],
            "name": row["name"],
            "version": row["version"],
            "uploader": call.upload_of("data", row["id"]).uploader,
            "status": row["status"],
            "format": "arff",
            "file_id": file_id("dataset", row["id"]),
            "quality": qualities.listed(call, row["id"]),
        }
        for row in query.rows(call, _SELECT, "id")
    ]
    return xml.document("data", {"dataset": datasets})


@route("POST", "data")
def upload(call: Call) -> bytes:
    """Equal tables are one dataset, so a second upload gets the id of the first."""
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
    with call.store.transaction():
        write_dataset(call.store.folder / "datasets" / f"{dataset.hash}.parquet", dataset)
        dataset_id = call.value("SELECT id FROM dataset WHERE hash = ?", dataset.hash)
        status = call.value(f"SELECT {STATUS} FROM dataset WHERE id = ?", dataset_id)
        if status == "deactivated" and call.upload_of("data", dataset_id).uploader != call.user():
            raise ApiError(130, f"Dataset {dataset_id} is this very table, and its owner has deactivated it.")
        if status != "active":
            dataset_id = dataset_id or call.write("INSERT INTO dataset (name, hash) VALUES (?, ?)", name, dataset.hash)
            kept = {field: value for field in _KEPT_FIELDS if (value := xml.text(description, field))}
            if error := _processing_error(frame):
                kept |= {"status": "in_preparation", "error": error}
            call.record_upload("data", dataset_id, xml.texts(description, "tag"), **kept)
        call.write("UPDATE dataset SET target = ? WHERE id = ?", dataset.target.name, dataset_id)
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


@route("POST", "data/status/update")
def set_status(call: Call) -> bytes:
    dataset_id, status = call.form_id("data_id", 692), call.form.get("status")
    if status not in ("active", "deactivated"):
        raise ApiError(691)
    with call.store.transaction():
        (current,) = call.row(692, f"SELECT {STATUS} FROM dataset WHERE id = ?", dataset_id)
        call.require_owner("data", dataset_id, 693)
        if status == "active" and "error" in call.upload_of("data", dataset_id).details:
            raise ApiError(696)
        if status == current:
            raise ApiError(694)
        return call.set_status("data", dataset_id, status)


@route("DELETE", "data/#")
def delete(call: Call, dataset_id: int) -> bytes:
    with call.store.transaction():
        content_hash = call.row(352, "SELECT hash FROM dataset WHERE id = ?", dataset_id)[0]
        call.require_owner("data", dataset_id, 353)
        if call.value("SELECT 1 FROM task WHERE dataset_id = ?", dataset_id):
            raise ApiError(354)
        reply = call.delete("data", "dataset", dataset_id)
    for path in (f"datasets/{content_hash}.parquet", f"served/{content_hash}.arff", f"served/{content_hash}.pq"):
        (call.store.folder / path).unlink(missing_ok=True)
    return reply


def dataset_file(call: Call, dataset_id: int, suffix: str = "arff") -> Path | None:
    """Return the dataset as an `arff` or a `pq` file, or None if the cache has only results on it."""
    rows = call.rows("SELECT name, hash FROM dataset WHERE id = ? AND target IS NOT NULL", dataset_id)
    if not rows:
        return None
    name, content_hash = rows[0]

    def make() -> bytes:
        frame = call.store.tasks.load_dataset(dataset_id).to_frame()
        return frame.to_parquet(index=False) if suffix == "pq" else write_arff(frame, word(name, 128))

    return served_file(call, f"{content_hash}.{suffix}", make)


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
