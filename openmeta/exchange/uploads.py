"""Uploading flows, datasets, tasks and studies. Each is looked for first, so a repeat makes no second copy."""

import hashlib
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from openmeta.data.arff import write_arff
from openmeta.data.splits import make_splits
from openmeta.data.task import Dataset
from openmeta.errors import InputError, ServerError
from openmeta.exchange.client import Client, Refusal, Uncertain
from openmeta.exchange.fetch import fetch_splits, fetch_study, fetch_task
from openmeta.exchange.identity import confirm_server, storing_ids
from openmeta.exchange.listing import chunks, every_row
from openmeta.exchange.outgoing import ascii_text, word
from openmeta.exchange.pull import remote_id_of
from openmeta.exchange.remote_flows import fetch_flow
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription
from openmeta.exchange.wire.schemas import validate
from openmeta.exchange.wire.tasks import PROCEDURES, read_dataset_description
from openmeta.store.store import Store

logger = logging.getLogger(__name__)
_FLOW_EXISTS, _TASK_EXISTS, _DATA_NOT_ACTIVE, _UNKNOWN_STUDY, _ALIAS_TAKEN = 171, 614, 623, 601, 1038


def checked(root: str, content: Mapping[str, Any]) -> bytes:
    """A description that the server's schema allows."""
    document = xml.document(root, content)
    try:
        validate(xml.parse(document), root)
    except xml.Malformed as error:
        raise xml.Malformed(f"OpenML cannot take this {root}: {error}") from None
    return document


def existing_id(reply: Element) -> int | None:
    """The answer of `flow/exists` or `setup/exists`."""
    return xml.identifier(reply, "id") if xml.text(reply, "exists") == "true" else None


def publish_flow(client: Client, flow: FlowDescription) -> FlowDescription:
    """The server's copy, with its ids."""
    files = {"description": ("description.xml", checked("flow", flow.content()))}
    identity = {"name": flow.name, "external_version": flow.external_version}
    flow_id = _find_or_create(
        client,
        lambda: client.ask("flow/exists", "flow_exists", existing_id, data=identity),
        lambda: client.upload("flow", "upload_flow", "id", files),
        _FLOW_EXISTS,
    )
    return fetch_flow(client, flow_id)


def why_not_publishable(store: Store, task_id: int) -> str | None:
    """A server draws a task's splits itself, by one of its own procedures."""
    task = store.tasks.load(task_id)
    procedure = task.splits.procedure
    if procedure not in PROCEDURES or make_splits(task.dataset, procedure).hash != task.splits.hash:
        return f"a server draws its own folds, by one of {', '.join(PROCEDURES)}, and these ({procedure}) are others"
    if word(target := task.dataset.target.name) != target:
        return f"OpenML allows only letters, digits and _-.,() in a target's name, unlike {target!r}"
    return None


def publish_task(store: Store, client: Client, task_id: int) -> str | None:
    """Upload a task and its data. Returns why it must wait, if the server has yet to process the data."""
    task, local_id = store.tasks.load(task_id), store.tasks.dataset_id(task_id)
    dataset_id = remote_id_of(store, client, "dataset", local_id) or _publish_dataset(client, task.dataset)
    with storing_ids(store, client):
        store.aliases.put(client.name, "dataset", dataset_id, local_id)
    procedure = PROCEDURES[task.splits.procedure]
    inputs = {
        "source_data": dataset_id,
        "estimation_procedure": procedure.id,
        "target_feature": task.dataset.target.name,
    }
    content = {
        "task_type_id": procedure.task_type,
        "input": [{"@name": key, "#": value} for key, value in inputs.items()],
    }
    files = {"description": ("description.xml", checked("task_inputs", content))}
    try:
        remote_id = _find_or_create(
            client, lambda: None, lambda: client.upload("task", "upload_task", "id", files), _TASK_EXISTS
        )
    except Refusal as refusal:
        if refusal.code != _DATA_NOT_ACTIVE:
            raise
        name = store.tasks.name(task_id)
        reason = f"{client.name} has not yet activated dataset {dataset_id}; publish again later with --dataset {name}"
        logger.warning("%s", reason)
        return reason
    if fetch_splits(client, fetch_task(client, remote_id), task.dataset).hash != task.splits.hash:
        raise ServerError(
            f"{client.name} drew other folds for its task {remote_id} than ours; pull that task and run on it"
        )
    store.aliases.put(client.name, "task", remote_id, task_id, {"dataset": dataset_id})
    logger.info("on %s, %s is task %d of dataset %d", client.name, store.tasks.name(task_id), remote_id, dataset_id)
    return None


def publish_study(client: Client, alias: str, remote_run_ids: Sequence[int], description: str = "") -> int:
    """Gather uploaded runs in the study with this alias, which is made if it is new. Returns its id."""
    check_alias(alias)
    if not remote_run_ids:
        raise InputError(f"none of the runs is on {client.name}, so there is no study {alias} to publish")
    content = {
        "alias": alias,
        "main_entity_type": "run",
        "name": alias,
        "description": ascii_text(description, 4096) or "Published with openmeta.",
        "runs": {"run_id": list(remote_run_ids)},
    }
    files = {"description": ("description.xml", checked("study", content))}

    def find() -> int | None:
        try:
            return fetch_study(client, alias).id
        except Refusal as refusal:
            if refusal.code != _UNKNOWN_STUDY:
                raise
            return None

    study_id = _find_or_create(client, find, lambda: client.upload("study", "study_upload", "id", files), _ALIAS_TAKEN)
    present = fetch_study(client, study_id).run_ids
    if not {*present} & {*remote_run_ids}:
        raise InputError(f"on {client.name}, {alias} is a study of other runs; choose another --alias")
    for part in chunks(sorted({*remote_run_ids} - {*present}), 1000):
        client.ask(f"study/{study_id}/attach", "study_attach", len, data={"ids": ",".join(map(str, part))})
    return study_id


def check_alias(alias: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,32}", alias) or alias.isdigit():
        raise InputError(f"the study's alias {alias!r} must be 1 to 32 letters, digits, `_`, `-` or `.`, and no number")


def delete_upload(store: Store, client: Client, kind: str, remote_id: int) -> None:
    """Delete one's own dataset, task, flow or study from the server, which refuses if anything there uses it."""
    confirm_server(store, client)
    client.delete({"dataset": "data"}.get(kind, kind), remote_id)
    if store.aliases.find(client.name, kind, remote_id):
        store.aliases.remove(client.name, kind, remote_id)


def _publish_dataset(client: Client, dataset: Dataset) -> int:
    name = word(dataset.name or "dataset", 128)
    arff = write_arff(dataset.to_frame(), name)
    checksum = hashlib.md5(arff, usedforsecurity=False).hexdigest()
    content = {
        "name": name,
        "description": "Published with openmeta.",
        "format": "arff",
        "default_target_attribute": dataset.target.name,
    }
    description = checked("data_set_description", content)
    files = {"description": ("description.xml", description), "dataset": ("dataset.arff", arff)}

    def read_ids(listed: Element) -> list[tuple[int]]:
        return [(xml.identifier(each, "did"),) for each in listed if xml.text(each, "status") != "deactivated"]

    def find() -> int | None:
        namesakes = every_row(client, "data", {"data_name": name, "status": "all"}, read_ids)
        described = (
            client.get(f"data/{each}", "data_set_description", read_dataset_description) for (each,) in namesakes
        )
        return next((each.id for each in described if each.md5 == checksum), None)

    return _find_or_create(client, find, lambda: client.upload("data", "upload_data_set", "id", files))


def _find_or_create(
    client: Client, find: Callable[[], int | None], create: Callable[[], int], exists: int | None = None
) -> int:
    """`exists` is the code with which the server refuses a second copy; its extra text may give the first one's id."""
    attempt = 0
    while True:
        try:
            return find() or create()
        except (Uncertain, Refusal) as error:
            attempt += 1
            if isinstance(error, Refusal) and error.code != exists:
                raise
            if isinstance(error, Refusal) and (match := re.search(r"(?:id:|\[)(\d+)", error.information)):
                return int(match[1])
            if attempt == client.patience.attempts:
                raise
            client.pause(attempt - 1)
