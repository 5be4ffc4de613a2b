"""Making sure that a server's ids are used only with the hub that gave them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from openmeta.data.task import Task
from openmeta.errors import InputError, ServerError
from openmeta.exchange import listing
from openmeta.exchange.client import NO_IDENTITY, Client
from openmeta.exchange.failures import OtherHub, Refusal
from openmeta.exchange.fetch import (
    fetch_dataset,
    fetch_description,
    fetch_features,
    fetch_splits,
    fetch_study,
    fetch_task,
)
from openmeta.exchange.wire.runs import OUR_MARK, SCORE_NAMES, read_run_list
from openmeta.exchange.wire.spelling import respelled
from openmeta.store import servers
from openmeta.store.batches import chunks
from openmeta.store.disks import DiskError
from openmeta.store.publications import Publications
from openmeta.store.pulled import known_runs
from openmeta.store.runs import LOCAL
from openmeta.store.store import Store

logger = logging.getLogger(__name__)


def confirm_server(store: Store, client: Client) -> None:
    """Raise `OtherHub` if a hub answers that did not give the cache its ids. A server that is down passes.

    Ids that have no identity yet are compared with what the hub holds, once.
    """
    if client.is_public or not servers.has_ids(store, client.name):
        client.identity = None
        return
    known, answering = servers.identity(store, client.name), client.identify()
    if known is None and answering not in (None, NO_IDENTITY):
        client.identity = answering
        evidence = _first_difference(store, client, client.name)
        if evidence is None:
            with suppress(DiskError):  # A read-only cache is checked each time.
                servers.bind(store, client.name, answering)
            return
        client.identity = NO_IDENTITY
        raise OtherHub(client.name, evidence)
    client.identity = known or NO_IDENTITY
    if answering not in (None, client.identity):
        raise OtherHub(client.name, "it names no identity" if answering == NO_IDENTITY else "")


@contextmanager
def storing_ids(store: Store, client: Client) -> Iterator[None]:
    """A transaction that stores a server's ids, together with the identity of the hub that gave them."""
    with store.transaction():
        hub = None if client.identity == NO_IDENTITY else client.identity
        if not servers.has_ids(store, client.name):
            servers.bind(store, client.name, hub)
        elif hub and servers.identity(store, client.name) not in (None, hub):  # Another process has switched.
            raise OtherHub(client.name)
        yield


def switch_hub(store: Store, client: Client, same: bool = False) -> str:
    """Go on with the hub that answers now, and return a sentence on what was done.

    The earlier hub's ids are set aside, and those that this one gave before come back. With `same`, the user vouches
    that it is the earlier hub, and the ids stay.
    """
    name = client.name
    if client.is_public:
        raise InputError(f"{name} is no hub; name one with --server")
    if (answering := client.identify()) is None:
        raise ServerError(f"cannot reach {name} to ask which hub it is")
    client.identity, hub = answering, None if answering == NO_IDENTITY else answering

    def is_answering(each: str) -> bool:
        known = servers.identity(store, each)
        return known == hub if known else _first_difference(store, client, each) is None

    names = servers.names_at(store, name)
    own = name if same else next(filter(is_answering, names), None)
    notes = []
    with store.transaction():
        if name in names and own != name:
            notes.append(f"the earlier hub's tasks, runs and queue stay, under {servers.set_aside(store, name)}")
        if own not in (None, name):
            servers.rename(store, own, name)
            notes.append(f"what was kept under {own} is back")
        servers.bind(store, name, hub)
    return "; ".join([f"{name} now means the hub that answers there", *notes])


def _first_difference(store: Store, client: Client, server: str) -> str | None:
    """Return an id that the cache has under the name `server` and that means something else to the client's hub."""
    logger.info("checking that %s is the hub that this cache's ids came from", client.name)
    tasks = {int(key): task_id for key, task_id in store.aliases.ids(server, "task").items() if key.isdecimal()}
    runs, publications = known_runs(store, server), Publications(store, server)
    is_any_run_there = False
    for part in chunks(sorted(runs), listing.IDS_PER_REQUEST):
        scores = listing.scores(client, SCORE_NAMES["accuracy"], part)
        for run in listing.page(client, "run", {"run": part, "show_errors": "true"}, read_run_list):
            if run.id not in runs:
                continue
            is_any_run_there, ours = True, store.runs.load(run_id := runs[run.id].run_id)
            if ours.origin == LOCAL:
                is_same = run.details == OUR_MARK + publications.fingerprint(run_id)
            else:
                accuracy = scores[run.id].value if run.id in scores else None
                is_same = run.uploaded == ours.created and ours.measures.get("accuracy") in (None, accuracy)
            if not is_same or tasks.get(run.task_id) != ours.task_id:
                return f"its run {run.id} is another"
    if runs and not is_any_run_there:
        return f"it has no run {min(runs)}"
    try:
        for key in store.aliases.ids(server, "suite"):
            if not {*store.aliases.details(server, "suite", key).get("tasks", ())} <= {
                *fetch_study(client, key).task_ids
            }:
                return f"its suite {key} has other tasks"
        for remote_id, task_id in tasks.items():
            if not _is_same_task(store, client, remote_id, task_id, store.aliases.details(server, "task", remote_id)):
                return f"its task {remote_id} has other data or folds"
    except Refusal as refusal:
        if not refusal.code:
            raise
        return str(refusal)
    return None


def _is_same_task(store: Store, client: Client, remote_id: int, task_id: int, noted: dict[str, Any]) -> bool:
    task = fetch_task(client, remote_id)
    source = fetch_description(client, task.dataset_id)
    if store.tasks.hash(task_id) is None:
        return store.tasks.dataset_name(task_id) in (source.name, f"task {remote_id}")
    dataset = fetch_dataset(client, source, fetch_features(client, source.id), task.target, task.kind)
    if noted.get("respelled"):
        return dataset.hash == respelled(store.tasks.load(task_id).dataset).hash
    return Task(dataset, fetch_splits(client, task, dataset)).hash == store.tasks.hash(task_id)
