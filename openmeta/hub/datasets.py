"""The routes of datasets and their qualities. The hub serves a dataset as learners see it."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from openmeta.data.arff import write_arff
from openmeta.data.readers import dataset_from_frame
from openmeta.errors import InputError
from openmeta.exchange.outgoing import word
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.tasks import read_qualities, unused_columns
from openmeta.hub import filters
from openmeta.hub.call import Call, Routes
from openmeta.hub.errors import ApiError
from openmeta.hub.file_ids import file_id, file_url
from openmeta.qualities.catalogue import DEFINITIONS, VERSION, compute_qualities
from openmeta.store.files import replacing, write_dataset
from openmeta.store.runs import LOCAL

route = Routes()

STATUS = (
    "coalesce((SELECT json_extract(details, '$.status') FROM hub_upload "
    "WHERE kind = 'data' AND hub_upload.id = dataset.id), 'active')"
)
STATUS_FILTER = filters.where(f"? IN ('all', {STATUS})", "all|active|in_preparation|deactivated")
_VERSION = "(SELECT count(*) FROM dataset AS earlier WHERE earlier.name = dataset.name AND earlier.id <= dataset.id)"
_SELECT = f"SELECT *, {_VERSION} AS version, {STATUS} AS status FROM dataset"
_KEPT_FIELDS = ("description", "licence", "citation", "original_data_url", "paper_url")
_LISTED_QUALITIES = (
    "MajorityClassSize MaxNominalAttDistinctValues MinorityClassSize NumberOfClasses NumberOfFeatures "
    "NumberOfInstances NumberOfInstancesWithMissingValues NumberOfMissingValues NumberOfNumericFeatures "
    "NumberOfSymbolicFeatures"
)


@route("GET", "data/#")
def get(call: Call, dataset_id: int) -> bytes:
    row, upload = call.row(111, f"{_SELECT} WHERE id = ?", dataset_id), call.upload_of("data", dataset_id)
    file = dataset_file(call, dataset_id)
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
        "file_id": file_id("dataset", dataset_id),
        "default_target_attribute": row["target"],
        "citation": upload.details.get("citation"),
        "tag": call.tags("data", dataset_id),
        "visibility": "public",
        "original_data_url": upload.details.get("original_data_url"),
        "paper_url": upload.details.get("paper_url"),
        "status": row["status"],
        "processing_date": upload.created,
        "md5_checksum": file and _checksum(file, file.stat().st_mtime_ns),
    }
    return xml.document("data_set_description", content)


@route("GET", "data/features/#")
def features(call: Call, dataset_id: int) -> bytes:
    if call.row(271, "SELECT target FROM dataset WHERE id = ?", dataset_id)[0] is None:
        raise ApiError(273)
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


@route("GET", "data/qualities/#")
def qualities(call: Call, dataset_id: int) -> bytes:
    call.row(361, "SELECT 1 FROM dataset WHERE id = ?", dataset_id)
    compute_missing(call, dataset_id)
    return _qualities_reply(_qualities(call, dataset_id))


@route("GET", "data/qualities/#/#")
def engines_qualities(call: Call, dataset_id: int, engine_id: int) -> bytes:
    call.row(361, "SELECT 1 FROM dataset WHERE id = ?", dataset_id)
    return _qualities_reply(_uploaded_qualities(call, dataset_id, engine_id))


@route("POST", "data/qualities")
def upload_qualities(call: Call) -> bytes:
    """Each engine is a source of its own, and a value that it has given stays."""
    description = call.description("data_qualities", 382, 383)
    ids = [xml.text(description, name) for name in ("did", "evaluation_engine_id")]
    if not all(map(xml.is_id, ids)):
        raise ApiError(381)
    dataset_id, engine_id = map(int, ids)
    values, sent = read_qualities(description), description.findall("quality")
    if len(values) < len(sent) or any(each.attrib or xml.text(each, "feature_index") for each in sent):
        raise ApiError(383, "This hub takes one value per quality, of the whole dataset.")
    with call.store.transaction():
        call.row(381, "SELECT 1 FROM dataset WHERE id = ?", dataset_id)
        known = _uploaded_qualities(call, dataset_id, engine_id)
        if changed := [name for name, value in values.items() if known.get(name, value) != value]:
            raise ApiError(386, ", ".join(changed))
        if values.keys() <= known.keys():
            raise ApiError(388)
        call.store.qualities.put(dataset_id, f"{filters.ENGINE}{engine_id}", values)
    return xml.document("data_qualities_upload", {"did": dataset_id})


@route("GET", "data/qualities/list")
def quality_names(call: Call) -> bytes:
    names = {*DEFINITIONS, *(row[0] for row in call.rows("SELECT DISTINCT name FROM quality"))}
    return xml.document("data_qualities_list", {"quality": sorted(names)})


@route("GET", "data/list/*")
def listing(call: Call, segments: list[str]) -> bytes:
    allowed = {
        "tag": filters.tagged("data", "id"),
        "status": STATUS_FILTER,
        "data_id": filters.among("id"),
        "data_name": filters.where("name = ? COLLATE NOCASE"),
        "data_version": filters.among(_VERSION),
        "uploader": filters.among(filters.uploader_of("data", "dataset.id")),
        **filters.sizes("id"),
    }
    query = filters.Listing(["status", "active", *segments], filters.Codes(372, 370, 371, 373), allowed)
    compute_missing(call)
    datasets = [
        {
            "did": row["id"],
            "name": row["name"],
            "version": row["version"],
            "uploader": call.upload_of("data", row["id"]).uploader,
            "status": row["status"],
            "format": "arff",
            "file_id": file_id("dataset", row["id"]),
            "quality": listed_qualities(call, row["id"]),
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
        if dataset_id is None:
            dataset_id = call.write("INSERT INTO dataset (name, hash) VALUES (?, ?)", name, dataset.hash)
            kept = {field: value for field in _KEPT_FIELDS if (value := xml.text(description, field))}
            call.record_upload("data", dataset_id, xml.texts(description, "tag"), **kept)
        call.write("UPDATE dataset SET target = ? WHERE id = ?", dataset.target.name, dataset_id)
    return xml.document("upload_data_set", {"id": dataset_id})


@route("POST", "data/status/update")
def set_status(call: Call) -> bytes:
    dataset_id, status = call.form_id("data_id", 692), call.form.get("status")
    if status not in ("active", "deactivated"):
        raise ApiError(691)
    with call.store.transaction():
        call.row(692, "SELECT 1 FROM dataset WHERE id = ?", dataset_id)
        call.require_owner("data", dataset_id, 693)
        call.record_upload("data", dataset_id, **call.upload_of("data", dataset_id).details | {"status": status})
    return xml.document("data_status_update", {"id": dataset_id, "status": status})


@route("DELETE", "data/#")
def delete(call: Call, dataset_id: int) -> bytes:
    with call.store.transaction():
        content_hash = call.row(352, "SELECT hash FROM dataset WHERE id = ?", dataset_id)[0]
        call.require_owner("data", dataset_id, 353)
        if call.value("SELECT 1 FROM task WHERE dataset_id = ?", dataset_id):
            raise ApiError(354)
        reply = call.delete("data", "dataset", dataset_id)
    for path in (f"datasets/{content_hash}.parquet", f"served/{content_hash}.arff"):
        (call.store.folder / path).unlink(missing_ok=True)
    return reply


def dataset_file(call: Call, dataset_id: int) -> Path | None:
    """None if the cache has only results on this dataset."""
    rows = call.rows("SELECT name, hash FROM dataset WHERE id = ? AND target IS NOT NULL", dataset_id)
    if not rows:
        return None
    name, content_hash = rows[0]
    return served_file(
        call, content_hash, lambda: write_arff(call.store.tasks.load_dataset(dataset_id).to_frame(), word(name, 128))
    )


def served_file(call: Call, content_hash: str, make: Callable[[], bytes]) -> Path:
    """An ARFF copy of a file of the cache, made when it is first asked for."""
    path = call.store.folder / "served" / f"{content_hash}.arff"
    if not path.exists():
        with replacing(path) as aside:
            aside.write_bytes(make())
    return path


def compute_missing(call: Call, only: int | None = None) -> None:
    """Our qualities for the datasets that lack them, whether or not they have a task."""
    query = (
        "SELECT id FROM dataset WHERE target IS NOT NULL AND id = coalesce(?, id) AND NOT EXISTS "
        "(SELECT 1 FROM quality WHERE dataset_id = id AND source = ? AND version = ?)"
    )
    for (dataset_id,) in call.rows(query, only, LOCAL, str(VERSION)):
        computed = compute_qualities(call.store.tasks.load_dataset(dataset_id))
        values = {name: quality.value for name, quality in computed.items()}
        reasons = {name: quality.reason for name, quality in computed.items()}
        call.store.qualities.put(dataset_id, LOCAL, values, reasons, str(VERSION))


def listed_qualities(call: Call, dataset_id: int) -> list[dict[str, Any]]:
    values = _qualities(call, dataset_id)
    return [{"@name": name, "#": values[name]} for name in _LISTED_QUALITIES.split() if values.get(name) is not None]


def _qualities(call: Call, dataset_id: int) -> dict[str, float | None]:
    query = f"SELECT name, value FROM quality WHERE dataset_id = ? AND source = {filters.served_source('?')}"
    return dict(map(tuple, call.rows(query, dataset_id, dataset_id)))


def _uploaded_qualities(call: Call, dataset_id: int, engine_id: int) -> dict[str, float | None]:
    query = "SELECT name, value FROM quality WHERE dataset_id = ? AND source = ?"
    return dict(map(tuple, call.rows(query, dataset_id, f"{filters.ENGINE}{engine_id}")))


def _qualities_reply(values: dict[str, float | None]) -> bytes:
    if not values:
        raise ApiError(362)
    listed = [{"name": name, "value": "" if value is None else value} for name, value in values.items()]
    return xml.document("data_qualities", {"quality": listed})


@lru_cache(maxsize=4096)
def _checksum(path: Path, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
