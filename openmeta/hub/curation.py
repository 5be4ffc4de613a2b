"""The routes that work alike for several kinds of entity: tagging, changing a status and deleting."""

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import TAG
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.store.hub import entities, studies

# For each kind: the codes for an unknown id and for another's upload, and those for what still uses it.
_DELETE_CODES: dict[str, tuple[int, int, dict[str, int]]] = {
    "data": (352, 353, {"task": 354}),
    "task": (452, 453, {"run": 454}),
    "flow": (322, 323, {"run": 324, "flow": 328}),
    "run": (392, 393, {}),
    "study": (592, 594, {}),
}
# The codes for a status that cannot be set, for an unknown id and for another's upload.
_STATUS_CODES = {"data": (691, 692, 693), "study": (1051, 1052, 1053)}


def change_tag(call: Call, kind: str, action: str) -> bytes:
    if kind not in ("data", "task", "flow", "setup", "run") or action not in ("tag", "untag"):
        raise ApiError(100)
    if not (name := call.form.get("tag")) or not xml.is_id(call.form.get(f"{kind}_id")):
        raise ApiError(471)
    with call.store.transaction():
        entity_id = call.entity(kind, call.form[f"{kind}_id"], 472)["id"]
        taggers = {tag.lower(): user for tag, user in entities.tags(call.store, kind, entity_id).items()}
        if action == "tag":
            if not TAG.fullmatch(name) or name.lower() in taggers:
                raise ApiError(473 if TAG.fullmatch(name) else 477, f"id={entity_id}; tag={name}")
            entities.add_tags(call.store, kind, entity_id, call.user(), [name])
        elif taggers.get(name.lower()) == call.user():
            entities.remove_tag(call.store, kind, entity_id, name)
        else:
            raise ApiError(476 if name.lower() in taggers else 475)
    return xml.document(f"{kind}_{action}", {"id": entity_id, "tag": call.tags(kind, entity_id)})


def set_status(call: Call, kind: str) -> bytes:
    if kind not in _STATUS_CODES:
        raise ApiError(100)
    illegal, missing, not_owned = _STATUS_CODES[kind]
    if (status := call.form.get("status")) not in ("active", "deactivated"):
        raise ApiError(illegal)
    with call.store.transaction():
        row = call.entity(kind, call.form.get(f"{kind}_id"), missing, not_owned)
        if status == "active" and "error" in row:
            raise ApiError(696)
        if kind == "data" and status == row["status"]:
            raise ApiError(694)
        entities.record_upload(call.store, kind, row["id"], call.user(), {"status": status})
    return xml.document(f"{kind}_status_update", {"id": row["id"], "status": status})


def delete(call: Call, kind: str, entity_id: int) -> bytes:
    if kind not in _DELETE_CODES:
        raise ApiError(100)
    store, (missing, not_owned, uses) = call.store, _DELETE_CODES[kind]
    with store.transaction():
        call.registry.catch_up()  # A run that came just now may use a flow.
        row = call.entity(kind, entity_id, missing, not_owned)
        for user, code in uses.items():
            if entities.is_used(store, kind, entity_id, by=user):
                raise ApiError(code)
        if kind == "study" and row["type"] != "run" and row["status"] != "in_preparation":
            raise ApiError(595)
        if kind == "run":
            for study_id in studies.studies_with(store, entity_id):
                studies.detach(store, study_id, "run", [entity_id])
            store.runs.delete([entity_id])
        else:
            entities.delete(store, kind, entity_id)
    for pattern in ("datasets/{}.parquet", "served/{}.arff", "served/{}.pq") if kind == "data" else ():
        (store.folder / pattern.format(row["hash"])).unlink(missing_ok=True)
    return xml.document(f"{kind}_delete", {"id": entity_id})
