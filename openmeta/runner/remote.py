"""What runs inside a Dask worker: it passes each request on to a worker process of ours.

Only another process can be stopped at a limit, and a learner that crashes there does not take the Dask worker along.
"""

import pickle
import platform
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import metadata
from typing import Any

from distributed import WorkerPlugin, get_worker

from openmeta._version import __version__
from openmeta.runner.code_digest import code_digest
from openmeta.runner.messages import JobEnded, MemoEntries, Message, Request, WorkerError
from openmeta.runner.process import WorkerProcess

_SECONDS_BETWEEN_STREAMS = 5.0
_PLUGIN = "openmeta"

Software = tuple[tuple[str, str | None], ...]  # the release of each part, and a digest of our code


class _Processes(WorkerPlugin):
    """Our idle processes in a Dask worker. They outlast a command, since starting one takes seconds."""

    def __init__(self) -> None:
        self._idle: deque[tuple[Software, WorkerProcess]] = deque()

    @contextmanager
    def borrow(self, code: Software) -> Iterator[WorkerProcess]:
        process = self._take(code)
        try:
            yield process
        except BaseException:
            process.close()  # Or the next request would get this one's answers.
            raise
        self._idle.append((code, process))

    def teardown(self, worker: Any) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    def _take(self, code: Software) -> WorkerProcess:
        with suppress(IndexError):
            while (idle := self._idle.pop())[0] != code:
                idle[1].close()
            return idle[1]
        return WorkerProcess()


def software(libraries: Iterable[str]) -> Software:
    """Return what must be the same on a worker as in the command, beginning with what matters most."""
    found: dict[str, str | None] = {"Python": ".".join(platform.python_version_tuple()[:2]), "openmeta": __version__}
    for name in libraries:
        found[name] = None
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return (*found.items(), ("code", code_digest()))


@lru_cache(maxsize=16)
def _has(wanted: Software, command: str) -> bool:
    return software(name for name, _ in wanted[2:-1]) == wanted


def serve(requests: list[Request], wanted: Software, topic: str, patience: float, packed_task: bytes) -> bytes:
    """Return the messages for each request that was begun within `patience` seconds; for none, with other software.

    Those for the memo also go out as events meanwhile, so that a long search is kept.
    """
    worker: Any = get_worker()
    key, deadline = worker.get_current_task(), time.monotonic() + patience
    if not _has(wanted, topic):
        return pickle.dumps([])

    def is_wanted() -> bool:
        return getattr(worker.state.tasks.get(key), "state", "cancelled") != "cancelled"

    def answer(request: Request, process: WorkerProcess) -> list[Message]:
        messages: list[Message] = []
        entries: dict[str, bytes] = {}
        last_stream = time.monotonic()
        for message in process.do(request, bytes(packed_task), is_wanted):
            if isinstance(message, WorkerError):
                messages.append(WorkerError(f"on the Dask worker {worker.name}, {message.reason}"))
            elif not isinstance(message, MemoEntries):
                messages.append(message)
            else:
                entries |= message.entries
                if time.monotonic() - last_stream > _SECONDS_BETWEEN_STREAMS:
                    worker.log_event(topic, {"batch": key[1], "entries": entries, "worker": worker.address})
                    entries, last_stream = {}, time.monotonic()
        if not is_wanted():  # Dask may yet hand this result to whoever asks for the batch again.
            messages[-1] = JobEnded(lost="Dask cancelled it")
        return [MemoEntries(entries), *messages] if entries else messages

    answers: list[list[Message]] = []
    with worker.plugins.setdefault(_PLUGIN, _Processes()).borrow((*wanted[:2], wanted[-1])) as process:
        for request in requests:
            answers.append(answer(request, process))
            if time.monotonic() > deadline or not is_wanted():
                break
    return pickle.dumps(answers)
