"""What runs inside a Dask worker: it keeps datasets, and passes each request on to a worker process of ours.

Only another process can be stopped at a limit, and a learner that crashes there does not take the Dask worker along.
"""

import os
import pickle
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
from distributed import WorkerPlugin, get_worker

from openmeta._version import __version__
from openmeta.runner.code_digest import code_digest
from openmeta.runner.messages import JobEnded, MemoEntries, Message, Request, WorkerError
from openmeta.runner.process import WorkerProcess, usable_cores

_SECONDS_BETWEEN_STREAMS = 5.0
_PLUGIN = "openmeta"
_LOST = JobEnded(lost="Dask cancelled it")


class _Processes(WorkerPlugin):
    """Our processes in a Dask worker. They outlast a command, since starting one takes seconds."""

    def __init__(self, code: str) -> None:
        self.code = code
        self._changed = threading.Condition()
        self._idle: list[WorkerProcess] = []
        self._busy = 0

    @contextmanager
    def borrow(self, slots: int) -> Iterator[WorkerProcess]:
        with self._changed:
            self._changed.wait_for(lambda: self._busy < slots)
            process = self._idle.pop() if self._idle else WorkerProcess()
            self._busy += 1
        try:
            yield process
        except BaseException:
            process.close()  # Or the next request would get this one's answers.
            raise
        else:
            with self._changed:
                self._idle.append(process)
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    def teardown(self, worker: Any) -> None:
        with self._changed:
            while self._idle:
                self._idle.pop().close()


def _processes_of(worker: Any, code: str | None = None) -> _Processes:
    if code is not None and _PLUGIN in worker.plugins and worker.plugins[_PLUGIN].code != code:
        worker.plugins.pop(_PLUGIN).teardown(worker)
    processes: _Processes = worker.plugins.get(_PLUGIN) or worker.plugins.setdefault(
        _PLUGIN, _Processes(code or code_digest())
    )
    return processes


def describe(worker: Any, libraries: list[str]) -> dict[str, Any]:
    versions = {"openmeta": __version__}
    for name in libraries:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    # Jobs of a batch system share a host but have cores of their own.
    cores = usable_cores()
    return {
        "versions": versions,
        "code": _processes_of(worker, code_digest()).code,
        "machine": f"{platform.node()} {cores}",
        "cores": min(len(cores), psutil.cpu_count() or 1),
        "tasks": [path.stem for path in _folder(worker).glob("*.task")],
    }


def serve(packed_requests: bytes, packed_task: bytes | None, slots: int, topic: str) -> bytes:
    """Each request's messages. Those for the memo also go out as events meanwhile, so that a long search is kept."""
    worker, requests = get_worker(), pickle.loads(packed_requests)
    key = worker.get_current_task()
    try:
        path = _keep(worker, requests[0], packed_task)
    except OSError as error:
        return pickle.dumps([[WorkerError(f"the Dask worker {worker.name} cannot keep a dataset: {error}")]])
    if not path.exists():  # The worker has started anew at its old address, or its scratch folder was cleared.
        return pickle.dumps([[JobEnded(lost="its Dask worker no longer had the dataset")]] * len(requests))

    def is_wanted() -> bool:
        return getattr(worker.state.tasks.get(key), "state", "cancelled") != "cancelled"

    def answer(request: Request, process: WorkerProcess) -> list[Message]:
        messages: list[Message] = []
        entries: dict[str, bytes] = {}
        last_stream = time.monotonic()
        for message in process.do(request, path, is_wanted) if is_wanted() else [_LOST]:
            if isinstance(message, WorkerError):
                messages.append(WorkerError(f"on the Dask worker {worker.name}, {message.reason}"))
            elif not isinstance(message, MemoEntries):
                messages.append(message)
            else:
                entries |= message.entries
                if time.monotonic() - last_stream > _SECONDS_BETWEEN_STREAMS:
                    worker.log_event(topic, {"batch": key, "entries": entries})
                    entries, last_stream = {}, time.monotonic()
        return [MemoEntries(entries), *messages] if entries else messages

    with _processes_of(worker).borrow(slots) as process:
        return pickle.dumps([answer(request, process) for request in requests])


def _folder(worker: Any) -> Path:
    """Dask's own scratch folder, which it removes when the worker ends. There, data costs the worker no memory."""
    return Path(worker.local_directory) / "openmeta"


def _keep(worker: Any, request: Request, packed_task: bytes | None) -> Path:
    path = _folder(worker) / f"{request.task_hash}.task"
    if packed_task is not None and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{threading.get_ident()}")
        partial.write_bytes(packed_task)
        os.replace(partial, path)
    return path
