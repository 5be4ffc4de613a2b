"""Uploading flows, datasets and tasks. Each is looked for first, so a repeat makes no second copy."""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from openmeta.data.arff import write_arff
from openmeta.data.splits import make_splits
from openmeta.data.task import Dataset
from openmeta.errors import InputError, ServerError
from openmeta.exchange.client import Client
from openmeta.exchange.failures import Refusal, Uncertain
from openmeta.exchange.fetch import fetch_description, fetch_splits, fetch_task
from openmeta.exchange.identity import confirm_server, storing_ids
from openmeta.exchange.listing import every_row
from openmeta.exchange.outgoing import word
from openmeta.exchange.pull import remote_id_of
from openmeta.exchange.remote_flows import fetch_flow
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription
from openmeta.exchange.wire.schemas import validate
from openmeta.exchange.wire.spelling import LONGEST_LABEL, LONGEST_NAME, respelled, respellings
from openmeta.exchange.wire.tasks import PROCEDURES
from openmeta.store.store import Store

logger = logging.getLogger(__name__)
_FLOW_EXISTS, _TASK_EXISTS, _DATA_NOT_ACTIVE = 171, 614, 623
_MOST_SPELLINGS_SHOWN = 8


class Held(NamedTuple):
    """Why a task is not on the server, and the state that this gives its runs."""

    state: str
    reason: str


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
    flow_id = find_or_create(
        client,
        lambda: client.ask("flow/exists", "flow_exists", existing_id, data=identity),
        lambda: client.upload("flow", "upload_flow", "id", files),
        _FLOW_EXISTS,
    )
    return fetch_flow(client, flow_id)


def why_not_publishable(store: Store, task_id: int, respell: bool = False) -> str | None:
    """Return the rule of the server's that a task breaks. It is asked before anything is sent."""
    task = store.tasks.load(task_id)
    procedure, offered = task.splits.procedure, PROCEDURES[task.dataset.kind]
    if task.splits.rule is not None:
        return (
            f"its folds go by {task.rule.kind}, but a server draws its own at random and takes no file of splits; "
            "share the cache, or serve it as a hub"
        )
    if procedure not in offered or make_splits(task.dataset, procedure).hash != task.splits.hash:
        return f"a server draws its own folds, by one of {', '.join(offered)}, and these ({procedure}) are others"
    if task.dataset.X.unencoded:
        return "it keeps dates or text, which a pull would drop; add the data without --keep, and publish that task"
    if unlabelled := np.count_nonzero(~task.dataset.labelled):
        return (
            f"{unlabelled} of its rows have no label, and a server would put them into the folds, unlike us; "
            "add the data without those rows, and publish that task"
        )
    if not respell and (changes := respellings(task.dataset)):
        shown = ", ".join(f"{ours[:80]!r} as {theirs[:80]!r}" for ours, theirs in changes[:_MOST_SPELLINGS_SHOWN])
        more = f" and {len(changes) - _MOST_SPELLINGS_SHOWN} more" * (len(changes) > _MOST_SPELLINGS_SHOWN)
        return (
            f"OpenML takes only ASCII, up to {LONGEST_NAME} characters in a name and {LONGEST_LABEL} in a label, "
            f"and in a target's name only letters, digits and _-.,(); --respell uploads {shown}{more}"
        )
    return None


def tasks_to_upload(store: Store, client: Client, task_ids: Iterable[int], respell: bool) -> dict[int, str]:
    """Return the names of those tasks that the server lacks, and raise if it would not take one. Makes no request."""
    found = {each: store.tasks.name(each) for each in task_ids if remote_id_of(store, client, "task", each) is None}
    for task_id, name in found.items():
        if reason := why_not_publishable(store, task_id, respell):
            raise InputError(f"cannot publish the task {name}: {reason}")
    return found


def publish_tasks(store: Store, client: Client, task_ids: Iterable[int]) -> dict[int, Held]:
    """Upload tasks with their data, and return those that the server does not have in the end."""
    pending = {task_id: _publish_dataset(store, client, task_id) for task_id in task_ids}
    held: dict[int, Held] = {}
    deadline = time.monotonic() + client.patience.activation
    for attempt in count():
        for task_id, dataset_id in list(pending.items()):
            if _publish_task(store, client, task_id, dataset_id):
                del pending[task_id]
            elif (source := fetch_description(client, dataset_id)).error or source.status == "deactivated":
                reason = (
                    f"{client.name} cannot use dataset {pending.pop(task_id)}: {source.error or 'it is deactivated'}"
                )
                held[task_id] = Held("rejected", reason)
        if not pending or time.monotonic() >= deadline:
            break
        if attempt == 0:
            logger.info("waiting for %s to activate %d dataset(s)", client.name, len(pending))
        client.pause(min(attempt, 5))
    for task_id, dataset_id in pending.items():
        held[task_id] = Held("queued", f"{client.name} has not yet activated dataset {dataset_id}; publish again later")
    for task_id, (_, reason) in held.items():
        logger.warning("%s: %s", store.tasks.name(task_id), reason)
    return held


def _publish_task(store: Store, client: Client, task_id: int, dataset_id: int) -> bool:
    """Return whether the server has the task now; it takes none on a dataset that is not active."""
    task = store.tasks.load(task_id)
    dataset, procedure = respelled(task.dataset), PROCEDURES[task.dataset.kind][task.splits.procedure]
    inputs = {"source_data": dataset_id, "estimation_procedure": procedure.id, "target_feature": dataset.target.name}
    content = {
        "task_type_id": procedure.task_type,
        "input": [{"@name": key, "#": value} for key, value in inputs.items()],
    }
    files = {"description": ("description.xml", checked("task_inputs", content))}
    try:
        remote_id = find_or_create(
            client, lambda: None, lambda: client.upload("task", "upload_task", "id", files), _TASK_EXISTS
        )
    except Refusal as refusal:
        if refusal.code != _DATA_NOT_ACTIVE:
            raise
        return False
    if fetch_splits(client, fetch_task(client, remote_id), dataset).hash != task.splits.hash:
        raise ServerError(
            f"{client.name} drew other folds for its task {remote_id} than ours; pull that task and run on it"
        )
    details = {"dataset": dataset_id, "respelled": bool(respellings(task.dataset))}
    store.aliases.put(client.name, "task", remote_id, task_id, details)
    logger.info("on %s, %s is task %d of dataset %d", client.name, store.tasks.name(task_id), remote_id, dataset_id)
    return True


def delete_upload(store: Store, client: Client, kind: str, remote_id: int) -> None:
    """Delete one's own dataset, task, flow or study from the server, which refuses if anything there uses it."""
    confirm_server(store, client)
    client.delete({"dataset": "data"}.get(kind, kind), remote_id)
    if store.aliases.find(client.name, kind, remote_id):
        store.aliases.remove(client.name, kind, remote_id)


def _publish_dataset(store: Store, client: Client, task_id: int) -> int:
    dataset = store.tasks.load_dataset(local_id := store.tasks.dataset_id(task_id))
    is_respelled = bool(respellings(dataset))
    # An id from before the respelling would be that of an upload which the server could not process.
    if is_respelled or (remote_id := remote_id_of(store, client, "dataset", local_id)) is None:
        remote_id = _upload_dataset(client, respelled(dataset))
        with storing_ids(store, client):
            store.aliases.put(client.name, "dataset", remote_id, local_id, {"respelled": is_respelled})
    return remote_id


def _upload_dataset(client: Client, dataset: Dataset) -> int:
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
        described = (fetch_description(client, each) for (each,) in namesakes)
        return next((each.id for each in described if each.md5 == checksum), None)

    return find_or_create(client, find, lambda: client.upload("data", "upload_data_set", "id", files))


def find_or_create(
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
