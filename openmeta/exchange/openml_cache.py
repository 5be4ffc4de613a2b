"""Tasks and datasets from a cache folder of openml-python. Its pickles are never opened."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element

from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.errors import InputError, ServerError
from openmeta.exchange import fetch
from openmeta.exchange.client import Client
from openmeta.exchange.failures import Refusal, WrongChecksum
from openmeta.exchange.identity import confirm_server
from openmeta.exchange.pull import pull_tasks
from openmeta.exchange.settings import openml_cache_folder
from openmeta.exchange.wire import tasks as wire
from openmeta.exchange.wire import xml
from openmeta.store import servers
from openmeta.store.aliases import USER, server_name
from openmeta.store.store import Store

T = TypeVar("T")
logger = logging.getLogger(__name__)

# By kind of request: the file, and the server's code for having none yet.
_FILES = {
    "task": ("tasks/{}/task.xml", 0),
    "data": ("datasets/{}/description.xml", 0),
    "data/features": ("datasets/{}/features.xml", fetch.FEATURES_ABSENT),
    "data/qualities": ("datasets/{}/qualities.xml", fetch.QUALITIES_PENDING),
}


class _Folder(Client):
    """A client that answers from the folder, and makes no request."""

    def __init__(self, client: Client, folder: Path) -> None:
        super().__init__(client.address)
        self.folder, self.checks_md5 = folder, client.checks_md5
        self._files: dict[str, Path] = {}  # by their addresses in the descriptions that were read

    def identify(self) -> None:
        return None

    def ids(self, kind: str) -> list[int]:
        return sorted(int(each.name) for each in self.folder.glob(f"{kind}/*") if xml.is_id(each.name))

    def get(self, path: str, root: str, read: Callable[[Element], T]) -> T:
        kind, _, key = path.rpartition("/")
        file = self.folder / _FILES[kind][0].format(key)
        try:
            found = read(xml.parse(_read(file, _FILES[kind][1])))
        except xml.Malformed as error:
            raise InputError(f"{file}: {error}") from None
        if isinstance(found, wire.TaskDescription):
            self._files[found.splits_url] = file.with_name("datasplits.arff")
        elif isinstance(found, wire.DatasetDescription):
            self._files[found.url] = file.with_name("dataset.arff")
            self._files[found.parquet_url] = next(file.parent.glob("dataset*.pq"), file.with_name(f"dataset_{key}.pq"))
        return found

    def download(self, url: str, what: str, read: Callable[[bytes], T], md5: str = "") -> T:
        body = _read(self._files[url])
        if md5 and self.checks_md5:
            # It is written as text, so on Windows with other line ends.
            spellings = (body, body.replace(b"\r\n", b"\n"))
            if all(hashlib.md5(each, usedforsecurity=False).hexdigest() != md5 for each in spellings):
                raise WrongChecksum(f"{self._files[url]} lacks the checksum in its description")
        return read(body)

    def download_parquet(self, url: str, what: str) -> bytes:
        return _read(self._files[url])


def pull_openml_cache(store: Store, client: Client, folder: str | Path | None = None) -> list[int]:
    """Store the folder's tasks under the server's ids, and return our ids.

    A dataset that has no task there gets one under its name, with the folds that the server would draw. What the
    folder has only in part is left out, with a note: openml-python fetches data and splits only when they are used.
    """
    source = _Folder(client, _server_folder(client, Path(folder or openml_cache_folder()).expanduser()))
    confirm_server(store, source)
    ids_before, used, task_ids = len(store.aliases.ids(client.name, "task")), set(), []
    try:
        for remote_id in source.ids("tasks"):
            try:
                task_ids += pull_tasks(store, source, [remote_id])
                used.add(fetch.fetch_task(source, remote_id).dataset_id)
            except (ServerError, InputError) as error:
                logger.warning("left out task %d: %s", remote_id, error)
    finally:
        if len(store.aliases.ids(client.name, "task")) > ids_before:
            servers.bind(store, client.name, None)  # The folder does not say which hub it was filled from.
    for remote_id in (each for each in source.ids("datasets") if each not in used):
        try:
            task_ids.append(_add_dataset(store, source, remote_id))
        except (ServerError, InputError) as error:
            logger.warning("left out dataset %d: %s", remote_id, error)
    if not task_ids:
        raise InputError(f"{source.folder} has no whole task or dataset")
    return list(dict.fromkeys(task_ids))


def _add_dataset(store: Store, source: _Folder, remote_id: int) -> int:
    described = fetch.fetch_description(source, remote_id)
    if not described.default_target:
        raise InputError("it names no target; `openmeta add` takes its file with --target")
    dataset = fetch.fetch_dataset(
        source, described, fetch.fetch_features(source, remote_id), described.default_target, None
    )
    task = Task(dataset, make_splits(dataset))
    taken = store.aliases.find(USER, "task", described.name)
    is_free = not described.name.isdigit() and (taken is None or store.tasks.hash(taken) == task.hash)
    return store.tasks.add(task, described.name if is_free else f"{described.name}-{remote_id}")


def _server_folder(client: Client, folder: Path) -> Path:
    """Return the part of the cache that holds this server's ids, such as `org/openml/www`."""
    parts = tuple(reversed(urlsplit(client.address).netloc.split(".")))
    for start in range(len(parts) + 1):
        found = folder.joinpath(*parts[start:]).absolute()
        if found.parts[-len(parts) :] == parts and found.is_dir():
            return found
    # A copy under another name shows its server in its links.
    if file := next(folder.glob("datasets/*/description.xml"), None):
        host = urlsplit(xml.text(xml.parse(_read(file)), "url")).netloc
        if server_name(host) == client.name.partition("/")[0]:
            return folder
        raise InputError(f"{folder} was filled from {host[:80]}, and not from {client.name}; name that with --server")
    raise InputError(f"{folder} is no cache of openml-python with anything of {client.name}: it lacks {Path(*parts)}")


def _read(file: Path, code: int = 0) -> bytes:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        raise Refusal(f"{file} was never downloaded", code) from None
