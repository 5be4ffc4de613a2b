"""The routes of qualities, and what the listings of datasets and tasks show of them."""

from typing import Any

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.tasks import read_qualities
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.qualities.catalogue import DEFINITIONS
from openmeta.store.hub.datasets import ENGINE, compute_qualities_of, qualities

_LISTED = (
    "MajorityClassSize MaxNominalAttDistinctValues MinorityClassSize NumberOfClasses NumberOfFeatures "
    "NumberOfInstances NumberOfInstancesWithMissingValues NumberOfMissingValues NumberOfNumericFeatures "
    "NumberOfSymbolicFeatures"
)


def get(call: Call, dataset_id: int, engine_id: int | None = None) -> bytes:
    if error := call.entity("data", dataset_id, 361).get("error"):
        raise ApiError(364, error)
    compute_qualities_of(call.store, dataset_id)
    if not (values := qualities(call.store, dataset_id, None if engine_id is None else f"{ENGINE}{engine_id}")):
        raise ApiError(362)
    entries = [{"name": name, "value": "" if value is None else value} for name, value in values.items()]
    return xml.document("data_qualities", {"quality": entries})


def upload(call: Call) -> bytes:
    """Store qualities. Each engine is a source of its own, and a value that it has given stays."""
    description = call.description("data_qualities", 382, 383)
    ids = [xml.text(description, name) for name in ("did", "evaluation_engine_id")]
    if not all(map(xml.is_id, ids)):
        raise ApiError(381)
    dataset_id, engine_id = map(int, ids)
    values, sent = read_qualities(description), description.findall("quality")
    if len(values) < len(sent) or any(each.attrib or xml.text(each, "feature_index") for each in sent):
        raise ApiError(383, "This hub takes one value per quality, of the whole dataset.")
    with call.store.transaction():
        call.entity("data", dataset_id, 381)
        known = qualities(call.store, dataset_id, f"{ENGINE}{engine_id}")
        if changed := [name for name, value in values.items() if known.get(name, value) != value]:
            raise ApiError(386, ", ".join(changed))
        if values.keys() <= known.keys():
            raise ApiError(388)
        call.store.qualities.put(dataset_id, f"{ENGINE}{engine_id}", values)
    return xml.document("data_qualities_upload", {"did": dataset_id})


def names(call: Call) -> bytes:
    known = {*DEFINITIONS, *call.store.column("SELECT DISTINCT name FROM qualities")}
    return xml.document("data_qualities_list", {"quality": sorted(known)})


def in_listing(call: Call, dataset_id: int) -> list[dict[str, Any]]:
    values = qualities(call.store, dataset_id)
    return [{"@name": name, "#": values[name]} for name in _LISTED.split() if values.get(name) is not None]
