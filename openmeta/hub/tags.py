"""The routes that tag and untag."""

from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import TAG
from openmeta.hub.call import Call
from openmeta.hub.errors import ApiError
from openmeta.hub.routing import Routes

route = Routes()

_TABLES = {"data": "dataset", "task": "task", "flow": "hub_flow", "setup": "hub_setup", "run": "run"}


@route("POST", "?/tag")
def tag(call: Call, kind: str) -> bytes:
    with call.store.transaction():
        entity_id, name, tagger = _subject(call, kind)
        if not TAG.fullmatch(name):
            raise ApiError(477, f"id={entity_id}; tag={name}")
        if tagger is not None:
            raise ApiError(473, f"id={entity_id}; tag={name}")
        call.add_tags(kind, entity_id, [name])
    return xml.document(f"{kind}_tag", {"id": entity_id, "tag": call.tags(kind, entity_id)})


@route("POST", "?/untag")
def untag(call: Call, kind: str) -> bytes:
    with call.store.transaction():
        entity_id, name, tagger = _subject(call, kind)
        if tagger != call.user():
            raise ApiError(475 if tagger is None else 476)
        call.write("DELETE FROM hub_tag WHERE kind = ? AND id = ? AND tag = ?", kind, entity_id, name)
    return xml.document(f"{kind}_untag", {"id": entity_id, "tag": call.tags(kind, entity_id)})


def _subject(call: Call, kind: str) -> tuple[int, str, int | None]:
    """The entity, the tag, and who put it there, if anybody did."""
    if kind not in _TABLES:
        raise ApiError(100)
    entity_id = call.form_id(f"{kind}_id", 471)
    if not (name := call.form.get("tag")):
        raise ApiError(471)
    call.row(472, f"SELECT 1 FROM {_TABLES[kind]} WHERE id = ?", entity_id)
    return (
        entity_id,
        name,
        call.value("SELECT uploader FROM hub_tag WHERE kind = ? AND id = ? AND tag = ?", kind, entity_id, name),
    )
