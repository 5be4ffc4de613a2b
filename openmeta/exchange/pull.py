"""Tasks and suites from a server into the cache. What is there already costs no request."""

import logging
import time
from collections.abc import Sequence

from openmeta.data.task import Dataset, Task
from openmeta.errors import InputError
from openmeta.exchange.client import Client
from openmeta.exchange.fetch import (
    fetch_dataset,
    fetch_description,
    fetch_qualities,
    fetch_splits,
    fetch_study,
    fetch_task,
)
from openmeta.exchange.identity import confirm_server, storing_ids
from openmeta.exchange.listing import in_parallel
from openmeta.exchange.wire import tasks as wire
from openmeta.exchange.wire.xml import is_id
from openmeta.store.aliases import SET_ASIDE
from openmeta.store.files import DamagedFile
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

_MOST_TASKS_NAMED = 3
_SECONDS_BETWEEN_NOTES = 10


def pull_tasks(store: Store, client: Client, ids: Sequence[int], data: bool = True) -> list[int]:
    """Our ids for the server's tasks. Without `data`, the dataset and the splits wait until a run needs them.

    All are looked up before any is stored; then each is stored whole or not at all.
    """
    ids = remote_ids("task", ids)
    confirm_server(store, client)
    descriptions = _describe_missing(store, client, ids, data)
    for description in descriptions:
        _require_classification(client, description)
    _pull_all(store, client, descriptions, data)
    return _local_ids(store, client, ids)


def pull_suite(store: Store, client: Client, suite: int | str, data: bool = True, refresh: bool = False) -> list[int]:
    """Our ids for the tasks of a suite, given by id or alias. `refresh` asks whether it has gained any."""
    confirm_server(store, client)
    ids, study = store.aliases.details(client.name, "suite", suite).get("tasks"), None
    if ids is None or refresh:
        study = fetch_study(client, suite)
        ids = study.task_ids
    descriptions = _describe_missing(store, client, ids, data)
    others = {each.id: each for each in descriptions if each.type not in wire.TASK_TYPES.values()}
    if others and len(others) == len(ids):
        _require_classification(client, descriptions[0])
    if others:
        logger.warning("suite %s: left out %d task(s) that are not classification", suite, len(others))
    ids = [each for each in ids if each not in others]
    _pull_all(store, client, [each for each in descriptions if each.id not in others], data)
    if study is not None:
        record_suite(store, client, suite, study._replace(task_ids=ids))
    return _local_ids(store, client, ids)


def ensure_data(store: Store, client: Client, task_id: int) -> int:
    """Fetch a task's data if the cache lacks it or its copy is damaged. Returns the task's id from now on."""
    problem = f"the data of task {store.tasks.name(task_id)} is not in the cache"
    if store.tasks.has_data(task_id):
        try:
            store.tasks.load(task_id)
            return task_id
        except DamagedFile as error:
            problem = str(error)
    remote_id = remote_id_of(store, client, "task", task_id)
    if remote_id is None:
        servers = [server for server, key in store.aliases.of("task", task_id) if server and is_id(key)]
        if servers and SET_ASIDE in servers[0]:
            raise InputError(f"{problem}; it came from the hub {servers[0]}, to which `openmeta switch-hub` leads back")
        raise InputError(f"{problem}; " + (f"fetch it with --server {servers[0]}" if servers else "add its file again"))
    if store.tasks.has_data(task_id):
        logger.warning("%s; fetching it again", problem)
    confirm_server(store, client)
    description = fetch_task(client, remote_id)
    _require_classification(client, description)
    return _pull(store, client, description, data=True)


def remote_ids(kind: str, ids: Sequence[int | str]) -> list[int]:
    for each in ids:
        if not is_id(each):
            raise InputError(f"a server's {kind} goes by its id, a whole number, not by {each!r}")
    return [int(each) for each in ids]


def remote_id_of(store: Store, client: Client, kind: str, local_id: int) -> int | None:
    keys = (key for server, key in store.aliases.of(kind, local_id) if server == client.name and is_id(key))
    return next(map(int, keys), None)


def record_suite(store: Store, client: Client, name: int | str, study: wire.StudyDescription) -> None:
    """The suite answers to its id and to its alias. Its tasks are made without data if they are new."""
    keys = list(dict.fromkeys(str(key) for key in (name, study.id, study.alias) if key))
    with storing_ids(store, client):
        known = next((key for key in keys if store.aliases.find(client.name, "suite", key)), name)
        task_ids = [store.tasks.stub(client.name, each) for each in study.task_ids]
        suite_id = store.tasks.add_suite(known, task_ids, client.name)
        for key in keys:
            store.aliases.put(client.name, "suite", key, suite_id, {"tasks": study.task_ids})


def _local_ids(store: Store, client: Client, ids: Sequence[int]) -> list[int]:
    """Looked up last, since storing one task can merge another into it."""
    return [task_id for each in ids if (task_id := store.aliases.find(client.name, "task", each))]


def _describe_missing(store: Store, client: Client, ids: Sequence[int], data: bool) -> list[wire.TaskDescription]:
    def is_cached(remote_id: int) -> bool:
        task_id = store.aliases.find(client.name, "task", remote_id)
        described = not data and bool(store.aliases.details(client.name, "task", remote_id))
        return task_id is not None and (described or store.tasks.has_data(task_id))

    missing = [each for each in dict.fromkeys(ids) if not is_cached(each)]
    return list(in_parallel(lambda each: fetch_task(client, each), missing))


def _require_classification(client: Client, task: wire.TaskDescription) -> None:
    if task.type not in wire.TASK_TYPES.values():
        raise InputError(f"task {task.id} on {client.name} is {task.type.lower()!r}; openmeta does classification only")


def _pull_all(store: Store, client: Client, tasks: Sequence[wire.TaskDescription], data: bool) -> None:
    are_many, last_note = len(tasks) > _MOST_TASKS_NAMED, time.monotonic()
    if are_many:
        logger.info("pulling %d tasks from %s", len(tasks), client.name)
    for done, task in enumerate(tasks):
        if are_many and time.monotonic() - last_note > _SECONDS_BETWEEN_NOTES:
            logger.info("pulled %d of %d tasks", done, len(tasks))
            last_note = time.monotonic()
        _pull(store, client, task, data, logging.DEBUG if are_many else logging.INFO)


def _pull(store: Store, client: Client, task: wire.TaskDescription, data: bool, level: int = logging.INFO) -> int:
    source = fetch_description(client, task.dataset_id)
    logger.log(level, "pulling task %d (%s) from %s", task.id, source.name, client.name)
    if source.status == "deactivated":
        logger.warning("%s: %s has deactivated this dataset, often for a flaw in it", source.name, client.name)
    # The server's qualities describe the default target only.
    is_default = source.default_target in ("", task.target)
    qualities = fetch_qualities(client, source.id) if is_default else {}
    whole = None
    if data:
        dataset = _cached_dataset(store, client, source, task.target) or fetch_dataset(client, source, task.target)
        whole = Task(dataset, fetch_splits(client, task, dataset))
    with storing_ids(store, client):
        task_id = store.tasks.stub(client.name, task.id, source.id if is_default else None, source.name)
        if whole is not None:
            task_id = store.tasks.attach(task_id, whole, is_default)
        store.aliases.put(client.name, "task", task.id, task_id, {"dataset": source.id, "procedure": task.procedure})
        store.qualities.put(store.tasks.dataset_id(task_id), client.name, qualities)
    return task_id


def _cached_dataset(store: Store, client: Client, source: wire.DatasetDescription, target: str) -> Dataset | None:
    dataset_id = store.aliases.find(client.name, "dataset", source.id)
    if not store.value("SELECT 1 FROM tasks WHERE dataset_id = ? AND target = ?", (dataset_id, target)):
        return None
    try:
        return store.tasks.load_dataset(dataset_id or 0)
    except DamagedFile:
        return None
