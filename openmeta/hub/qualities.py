"""The routes of qualities, and what the listings of datasets and tasks show of them and filter by."""

import re
from typing import Any

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.tasks import read_qualities
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.filters import Filter
from openmeta.hub.routing import Routes
from openmeta.qualities.catalogue import DEFINITIONS, VERSION, compute_qualities
from openmeta.store.runs import LOCAL

route = Routes()

_ENGINE = "engine "  # With its id, the source of uploaded qualities.
_LISTED = (
    "MajorityClassSize MaxNominalAttDistinctValues MinorityClassSize NumberOfClasses NumberOfFeatures "
    "NumberOfInstances NumberOfInstancesWithMissingValues NumberOfMissingValues NumberOfNumericFeatures "
    "NumberOfSymbolicFeatures"
)


@route("GET", "data/qualities/#")
def get(call: Call, dataset_id: int) -> bytes:
    call.row(361, "SELECT 1 FROM dataset WHERE id = ?", dataset_id)
    if error := call.upload_of("data", dataset_id).details.get("error"):
        raise ApiError(364, error)
    compute_missing(call, dataset_id)
    return _qualities_reply(_qualities(call, dataset_id))


@route("GET", "data/qualities/#/#")
def get_uploaded(call: Call, dataset_id: int, engine_id: int) -> bytes:
    call.row(361, "SELECT 1 FROM dataset WHERE id = ?", dataset_id)
    return _qualities_reply(_uploaded_qualities(call, dataset_id, engine_id))


@route("POST", "data/qualities")
def upload(call: Call) -> bytes:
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
        call.store.qualities.put(dataset_id, f"{_ENGINE}{engine_id}", values)
    return xml.document("data_qualities_upload", {"did": dataset_id})


@route("GET", "data/qualities/list")
def list_names(call: Call) -> bytes:
    names = {*DEFINITIONS, *(row[0] for row in call.rows("SELECT DISTINCT name FROM quality"))}
    return xml.document("data_qualities_list", {"quality": sorted(names)})


def size_filters(column: str) -> dict[str, Filter]:
    """The filters on a dataset's counts, which take `n` or `low..high`."""

    def between(quality: str) -> Filter:
        def condition(value: str) -> tuple[str, list[object]] | None:
            if not (match := re.fullmatch(r"([0-9]{1,18})(?:\.\.([0-9]{1,18}))?", value)):
                return None
            query = (
                f"{column} IN (SELECT dataset_id FROM quality AS one WHERE name = ? AND value BETWEEN ? AND ? "
                f"AND source = {_served_source('one.dataset_id')})"
            )
            return query, [quality, int(match[1]), int(match[2] or match[1])]

        return condition

    names = ("Instances", "Features", "Classes", "Missing_Values")
    return {f"number_{name.lower()}": between(f"NumberOf{name.replace('_', '')}") for name in names}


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


def listed(call: Call, dataset_id: int) -> list[dict[str, Any]]:
    values = _qualities(call, dataset_id)
    return [{"@name": name, "#": values[name]} for name in _LISTED.split() if values.get(name) is not None]


def _qualities(call: Call, dataset_id: int) -> dict[str, float | None]:
    query = f"SELECT name, value FROM quality WHERE dataset_id = ? AND source = {_served_source('?')}"
    return dict(map(tuple, call.rows(query, dataset_id, dataset_id)))


def _uploaded_qualities(call: Call, dataset_id: int, engine_id: int) -> dict[str, float | None]:
    query = "SELECT name, value FROM quality WHERE dataset_id = ? AND source = ?"
    return dict(map(tuple, call.rows(query, dataset_id, f"{_ENGINE}{engine_id}")))


def _qualities_reply(values: dict[str, float | None]) -> bytes:
    if not values:
        raise ApiError(362)
    entries = [{"name": name, "value": "" if value is None else value} for name, value in values.items()]
    return xml.document("data_qualities", {"quality": entries})


def _served_source(dataset_id: str) -> str:
    """The one source of a dataset's qualities: ours, or else pulled or imported ones, or else uploaded ones."""
    return (
        f"(SELECT source FROM quality WHERE dataset_id = {dataset_id} "
        f"ORDER BY source != '{LOCAL}', source GLOB '{_ENGINE}*', source LIMIT 1)"
    )
