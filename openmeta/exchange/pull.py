"""Tasks and suites from a server into the cache. What is there already is not fetched again.

A task that the server fails to give does not stop the others. It is stored without data and with the reason, and is
listed in the client's `missing_tasks`.
"""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

from openmeta.data.task import Dataset, Task
from openmeta.errors import InputError, OpenMetaError, ServerError
from openmeta.exchange import fetch
from openmeta.exchange.client import Client
from openmeta.exchange.failures import KeyRefused, OtherHub, Refusal, Unreachable
from openmeta.exchange.identity import confirm_server, storing_ids
from openmeta.exchange.listing import in_parallel
from openmeta.exchange.wire import tasks as wire
from openmeta.exchange.wire.spelling import respelled
from openmeta.exchange.wire.xml import is_id
from openmeta.store import pulled
from openmeta.store.aliases import SET_ASIDE
from openmeta.store.disks import DiskError
from openmeta.store.files import DamagedFile
from openmeta.store.store import Store

T = TypeVar("T")
logger = logging.getLogger(__name__)

_MOST_TASKS_NAMED = 3
_SECONDS_BETWEEN_NOTES = 10
_UNKNOWN_TASK = 151


class _Failures(dict[int, OpenMetaError]):
    """Why tasks could not be had, by the server's ids."""

    def attempt(self, remote_id: int, step: Callable[[], T]) -> T | None:
        """Return what the step gives, or None if it fails. A server that is down is not asked again."""
        if down := next((each for each in list(self.values()) if isinstance(each, Unreachable)), None):
            self[remote_id] = down
            return None
        try:
            return step()
        except (OtherHub, KeyRefused, DiskError):
            raise
        except (ServerError, InputError) as error:
            self[remote_id] = error
            return None

    def record(self, store: Store, client: Client, has_rest: bool) -> None:
        """Note them in the cache; but if there is nothing to go on with, raise, and store nothing."""
        if not self:
            return
        if not has_rest:
            raise self[min(self)]
        reasons = {remote_id: str(error) for remote_id, error in sorted(self.items())}
        with storing_ids(store, client):
            for remote_id, reason in reasons.items():
                pulled.note_problem(store, client.name, remote_id, reason)
        client.missing_tasks |= reasons
        logger.warning("%s; going on with the rest", pulled.describe_missing(reasons))


def pull_tasks(
    store: Store,
    client: Client,
    ids: Sequence[int],
    data: bool = True,
    has_others: bool = False,
    are_typed: bool = True,
) -> list[int]:
    """Return our ids for the server's tasks. Without `data`, the dataset and the splits wait until a run needs them.

    An id of another kind of task stops all before any is stored. So does an unknown one, if they `are_typed`.
    `has_others` says that the caller has something to go on with even if all of these fail.
    """
    ids, failures = remote_ids("task", ids), _Failures()
    confirm_server(store, client)
    descriptions = _describe_new(store, client, ids, data, failures)
    for error in failures.values():
        if are_typed and isinstance(error, Refusal) and error.code == _UNKNOWN_TASK:
            raise error
    for description in descriptions:
        _require_supervised(client, description)
    mend_tasks(store, client, _local_ids(store, client, ids))
    _pull_all(store, client, descriptions, data, failures)
    failures.record(store, client, has_others or len(failures) < len({*ids}))
    return _local_ids(store, client, ids)


def pull_suite(store: Store, client: Client, suite: int | str, data: bool = True, refresh: bool = False) -> list[int]:
    """Return our ids for the tasks of a suite, given by id or alias. `refresh` asks whether it has gained any."""
    confirm_server(store, client)
    ids, study, failures = store.aliases.details(client.name, "suite", suite).get("tasks"), None, _Failures()
    if ids is None or refresh:
        study = fetch.fetch_study(client, suite)
        ids = study.task_ids
    descriptions = _describe_new(store, client, ids, data, failures)
    others = {each.id for each in descriptions if each.type not in wire.TASK_TYPES.values()}
    if others and len(others) == len(ids):
        _require_supervised(client, descriptions[0])
    if others:
        logger.warning(
            "suite %s: left out %d task(s) that are neither classification nor regression", suite, len(others)
        )
    ids = [each for each in ids if each not in others]
    mend_tasks(store, client, _local_ids(store, client, ids))
    _pull_all(store, client, [each for each in descriptions if each.id not in others], data, failures)
    failures.record(store, client, len(failures) < len({*ids}))
    if study is not None:
        record_suite(store, client, suite, study._replace(task_ids=ids))
    return _local_ids(store, client, ids)


def catch_up(store: Store, client: Client, task_ids: Sequence[int]) -> None:
    """Before cached tasks are used: mend them, and ask again for the descriptions that could not be had."""
    known = pulled.task_details(store, client.name, task_ids)
    ids = [key for key, (_, noted) in known.items() if noted.keys() == {"problem"} and key not in client.missing_tasks]
    failures = _Failures()
    if ids:
        confirm_server(store, client)
    mend_tasks(store, client, task_ids)
    _pull_all(store, client, _describe_new(store, client, ids, False, failures), False, failures)
    failures.record(store, client, len(failures) < len(task_ids))


def ensure_data(store: Store, client: Client, task_id: int) -> int:
    """Fetch a task's data if the cache lacks it or its copy is damaged. Returns the task's id from now on."""
    remote_id = _to_fetch(store, client, task_id)
    return task_id if remote_id is None else _pull_again(store, client, remote_id)


def task_on_server(store: Store, client: Client, task_id: int) -> Task:
    """Return a task with its names and labels as the server has them."""
    task = store.tasks.load(task_id := ensure_data(store, client, task_id))
    noted = store.aliases.details(client.name, "task", remote_id_of(store, client, "task", task_id) or 0)
    return Task(respelled(task.dataset), task.splits) if noted.get("respelled") else task


def ensure_available(store: Store, client: Client, needed: Sequence[int], has_others: bool = True) -> dict[int, int]:
    """Do `ensure_data` for the `needed` tasks, and return the ids from now on of those that the server gave.

    If it gave none, that is an error, unless the caller `has_others` to go on with.
    """
    failures, found = _Failures(), {}
    for task_id in dict.fromkeys(needed):
        if (remote_id := _to_fetch(store, client, task_id)) is None:
            found[task_id] = task_id
        elif remote_id in client.missing_tasks:
            continue
        elif new_id := failures.attempt(remote_id, partial(_pull_again, store, client, remote_id)):
            found[task_id] = new_id
    failures.record(store, client, has_others or bool(found))
    return found


def mend_tasks(store: Store, client: Client, task_ids: Iterable[int]) -> None:
    """Drop the row ids and ignored columns of tasks that were stored without the server's list of features."""

    def mend(remote_id: int, task_id: int, details: dict[str, Any]) -> None:
        features = fetch.fetch_features(client, details["dataset"])
        source = fetch.fetch_description(client, details["dataset"])
        task = store.tasks.load(task_id)
        unused = fetch.unused_among([each.name for each in task.dataset.X.attributes], source, features)
        with suppress(DiskError) if not unused else nullcontext(), storing_ids(store, client):
            if unused:
                detail = f"the data had {', '.join(map(repr, unused))}, which {client.name} says to leave out"
                mended = Task(fetch.without_columns(task.dataset, unused), task.splits)
                task_id = pulled.replace_task(store, client.name, remote_id, mended, {"ignored columns": detail})
                logger.warning("mended task %d: %s; our earlier runs on it stay, but count nowhere", remote_id, detail)
            store.aliases.put(client.name, "task", remote_id, task_id, details | {"checked": bool(features)})

    unchecked = {
        remote_id: (task_id, details)
        for remote_id, (task_id, details) in pulled.task_details(store, client.name, task_ids).items()
        if "procedure" in details and not details.get("checked") and store.tasks.has_data(task_id)
        if remote_id not in client.checked_tasks
    }
    if unchecked:
        confirm_server(store, client)
    failures = _Failures()
    for remote_id, (task_id, details) in unchecked.items():
        client.checked_tasks.add(remote_id)
        failures.attempt(remote_id, partial(mend, remote_id, task_id, details))
    if failures:
        message = "%d cached task(s) have yet to be checked for columns to ignore, which the next pull does: %s"
        logger.warning(message, len(failures), next(iter(failures.values())))


def remote_ids(kind: str, ids: Sequence[int | str]) -> list[int]:
    for each in ids:
        if not is_id(each):
            raise InputError(f"a server's {kind} goes by its id, a whole number, not by {each!r}")
    return [int(each) for each in ids]


def remote_id_of(store: Store, client: Client, kind: str, local_id: int) -> int | None:
    keys = (key for server, key in store.aliases.of(kind, local_id) if server == client.name and is_id(key))
    return next(map(int, keys), None)


def record_suite(store: Store, client: Client, name: int | str, study: wire.StudyDescription) -> None:
    """Store a suite under its id and its alias. Its tasks are made without data if they are new."""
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


def _to_fetch(store: Store, client: Client, task_id: int) -> int | None:
    """Return the server's id of a task whose data is absent or damaged, and None for a task that is whole."""
    problem = f"the data of task {store.tasks.name(task_id)} is not in the cache"
    if store.tasks.has_data(task_id):
        try:
            store.tasks.load(task_id)
            return None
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
    return remote_id


def _pull_again(store: Store, client: Client, remote_id: int) -> int:
    confirm_server(store, client)
    return _pull(store, client, fetch.fetch_task(client, remote_id), data=True)


def _describe_new(
    store: Store, client: Client, ids: Sequence[int], data: bool, failures: _Failures
) -> list[wire.TaskDescription]:
    def is_cached(remote_id: int) -> bool:
        task_id = store.aliases.find(client.name, "task", remote_id)
        described = not data and "dataset" in store.aliases.details(client.name, "task", remote_id)
        return task_id is not None and (described or store.tasks.has_data(task_id))

    new = [each for each in dict.fromkeys(ids) if not is_cached(each)]
    found = in_parallel(lambda each: failures.attempt(each, partial(fetch.fetch_task, client, each)), new)
    return [each for each in found if each]


def _require_supervised(client: Client, task: wire.TaskDescription) -> None:
    if task.type not in wire.TASK_TYPES.values():
        raise InputError(
            f"task {task.id} on {client.name} is {task.type.lower()!r}; openmeta does classification and regression"
        )


def _pull_all(
    store: Store, client: Client, tasks: Sequence[wire.TaskDescription], data: bool, failures: _Failures
) -> None:
    are_many, last_note = len(tasks) > _MOST_TASKS_NAMED, time.monotonic()
    if are_many:
        logger.info("pulling %d tasks from %s", len(tasks), client.name)
    for done, task in enumerate(tasks):
        if are_many and time.monotonic() - last_note > _SECONDS_BETWEEN_NOTES:
            logger.info("pulled %d of %d tasks", done, len(tasks))
            last_note = time.monotonic()
        failures.attempt(
            task.id, partial(_pull, store, client, task, data, logging.DEBUG if are_many else logging.INFO)
        )


def _pull(store: Store, client: Client, task: wire.TaskDescription, data: bool, level: int = logging.INFO) -> int:
    """Store a task whole, or not at all."""
    _require_supervised(client, task)
    source = fetch.fetch_description(client, task.dataset_id)
    logger.log(level, "pulling task %d (%s) from %s", task.id, source.name, client.name)
    if source.status == "deactivated":
        logger.warning("%s: %s has deactivated this dataset, often for a flaw in it", source.name, client.name)
    # The server's qualities describe the default target only.
    is_default = source.default_target in ("", task.target)
    qualities = fetch.fetch_qualities(client, source.id) if is_default else {}
    details = store.aliases.details(client.name, "task", task.id) | {"dataset": source.id, "procedure": task.procedure}
    whole = None
    if data:
        features = fetch.fetch_features(client, source.id)
        query = "SELECT dataset_hash FROM tasks WHERE task_id = ? AND task_hash NOT NULL"
        known_hash = store.value(query, (store.aliases.find(client.name, "task", task.id),))
        dataset = _cached_dataset(store, client, source, features, task.target, known_hash)
        if dataset is None or dataset.kind != task.kind:
            dataset = fetch.fetch_dataset(client, source, features, task.target, task.kind, known_hash)
        whole = Task(dataset, fetch.fetch_splits(client, task, dataset))
        details = {"dataset": source.id, "procedure": task.procedure, "checked": bool(features)}
    with storing_ids(store, client):
        task_id = store.tasks.stub(client.name, task.id, source.id if is_default else None, source.name)
        if whole is not None:
            task_id = store.tasks.attach(task_id, whole, is_default)
        store.tasks.set_kind(task_id, task.kind)
        store.aliases.put(client.name, "task", task.id, task_id, details)
        store.qualities.put(store.tasks.dataset_id(task_id), client.name, qualities)
    if data:
        client.checked_tasks.add(task.id)
        client.missing_tasks.pop(task.id, None)
    return task_id


def _cached_dataset(
    store: Store,
    client: Client,
    source: wire.DatasetDescription,
    features: fetch.Features,
    target: str,
    known_hash: str | None,
) -> Dataset | None:
    """Return the dataset as another task has it, if that is what a download would give."""
    dataset_id = store.aliases.find(client.name, "dataset", source.id)
    has_target = store.value("SELECT 1 FROM tasks WHERE dataset_id = ? AND target = ?", (dataset_id, target))
    if not has_target or store.aliases.details(client.name, "dataset", source.id).get("respelled"):
        return None
    try:
        dataset = store.tasks.load_dataset(dataset_id or 0)
    except DamagedFile:
        return None
    columns = [each.name for each in dataset.X.attributes]
    may_lack_texts = any(each.type == "string" and each.name not in (*columns, target) for each in features)
    is_current = known_hash in (None, dataset.hash) and not may_lack_texts
    return dataset if is_current and not fetch.unused_among(columns, source, features) else None
