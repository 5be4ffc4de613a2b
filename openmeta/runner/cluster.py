"""Workers on a Dask cluster. Batches of jobs go to its scheduler, which places them and replaces what is lost."""

import asyncio
import logging
import pickle
import time
import uuid
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import dask
from dask.base import tokenize
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.versions import VersionMismatchWarning

from openmeta.data.task import Task
from openmeta.errors import InputError, ServerError
from openmeta.runner.batches import Batch, Batcher
from openmeta.runner.cluster_workers import ClusterWorkers
from openmeta.runner.dispatch import Inbox
from openmeta.runner.messages import FoldDone, JobEnded, MemoEntries, Message, Request, WorkerError
from openmeta.runner.recorder import Job
from openmeta.runner.remote import serve
from openmeta.runner.work import reason_for

logger = logging.getLogger(__name__)

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_CHECKS = 1.0
# After this, a batch that has proved slow gives back the jobs that it has not begun.
_OVERDUE_SECONDS = 5.0
# An adaptive cluster grows by the work that its scheduler sees, so that must be more than its workers soon finish.
_BATCHES_PER_THREAD = 16
_TASKS_KEPT = 4
_LOST = JobEnded(lost="its Dask worker was lost")
_TROUBLE = (OSError, ClosedClientError, CancelledError, asyncio.CancelledError)
# A batch's number, and messages for each job that was begun; or what went wrong; or an event with entries for the memo.
_Arrival = tuple[int, list[list[Message]] | BaseException | dict[str, Any]]


@dataclass
class _Sent:
    batch: Batch
    future: Future
    allowed: list[str] | None  # the workers, if some were refused
    reporter: str | None = None  # the worker that has sent entries for the memo


class _Call:
    """Unpickling it calls `serve`, so the scheduler needs no openmeta, and another Python gets none of our bytecode."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return serve, (*self._arguments, pickle.PickleBuffer(b""))  # It stands for the buffer that `loads` is given.


class Cluster:
    def __init__(self, scheduler: Any, libraries: list[str]) -> None:
        """`scheduler` is an address, or a Dask client or cluster. Workers need our releases of `libraries`."""
        self._scheduler, self._libraries = scheduler, libraries
        self._topic, self._numbers = f"openmeta-{uuid.uuid4().hex}", count()
        self._inbox: Inbox[_Arrival] = Inbox()
        self._batcher = Batcher()
        self._sent: dict[int, _Sent] = {}
        self._tasks: dict[str, Future] = {}  # by hash, the latest last
        self._last_check = time.monotonic()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # A dataset, or a request with a large memo, is no mistake.
            stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
            self._client = self._scheduler if isinstance(self._scheduler, Client) else _connect(self._scheduler, stack)
            if self._client.asynchronous or self._client.status != "running":
                raise InputError("the Dask client must be open, and not asynchronous")
            self._address = self._client.scheduler.address
            self._workers = ClusterWorkers(self._client, self._libraries)
            with self._explained():
                self._workers.refresh()
                self._client.subscribe_topic(self._topic, lambda event: self._inbox.put((event[1]["batch"], event[1])))
            stack.callback(self._cancel_all)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def cores(self) -> int:
        return sum(self._workers.threads.values())

    def has_room(self) -> bool:
        return len(self._sent) < _BATCHES_PER_THREAD * max(self.cores, 1)

    def start(self, job: Job, request: Request) -> None:
        self._batcher.add(job, request)
        self._send_batches(keep=1)  # The last may still fill.

    def messages(self) -> Iterator[tuple[Job, Message]]:
        self._send_batches()
        for number, arrival in self._inbox.drain():
            if number in self._sent:
                yield from self._read(number, arrival)
        if time.monotonic() - self._last_check > _SECONDS_BETWEEN_CHECKS:
            yield from self._check()

    def _send_batches(self, keep: int = 0) -> None:
        while len(self._batcher.waiting) > keep and self.has_room():
            with self._explained():
                self._send(self._batcher.waiting.popleft())

    def _send(self, batch: Batch) -> None:
        number, data = next(self._numbers), self._data(batch.jobs[0].open_cell.task)
        call = _Call(batch.requests, self._workers.software, self._topic, _OVERDUE_SECONDS)
        packed, allowed = pickle.dumps(call, 5, buffer_callback=lambda _: False), self._allowed()
        # Dask queues the keys of one name if they are many and need few others, and so gives no worker too much.
        key = f"openmeta_job-{tokenize(data.key)}", number
        future = self._client.submit(pickle.loads, packed, buffers=[data], key=key, priority=-number, workers=allowed)
        self._sent[number] = _Sent(batch, future, allowed)
        asyncio.run_coroutine_threadsafe(self._collect(number, future), _loop_of(self._client))

    def _allowed(self) -> list[str] | None:
        return list(self._workers.threads) if self._workers.has_refused else None

    def _data(self, task: Task) -> Future:
        """Return the task's pickle on the cluster. Unlike scattered data, it needs no worker yet and outlives one."""
        future = self._tasks.pop(task.hash, None)
        if future is None or future.status in ("error", "cancelled"):
            packed = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
            future = self._client.submit(bytes, packed, key=(f"openmeta_data-{uuid.uuid4().hex}", 0))
        self._tasks[task.hash] = future
        if len(self._tasks) > _TASKS_KEPT:
            del self._tasks[next(iter(self._tasks))]
        return future

    async def _collect(self, number: int, future: Future) -> None:
        try:
            self._inbox.put((number, pickle.loads(await future)))
        except (Exception, asyncio.CancelledError) as error:
            self._inbox.put((number, error))

    def _read(self, number: int, arrival: Any) -> Iterator[tuple[Job, Message]]:
        sent = self._sent[number]
        if isinstance(arrival, dict):  # A job that shares work has its batch to itself.
            sent.reporter = arrival["worker"]
            yield sent.batch.jobs[0], MemoEntries(arrival["entries"])
        elif isinstance(arrival, BaseException) or not arrival:
            yield from self._failed(number, arrival or None)
        else:
            del self._sent[number]
            if len(arrival) < len(sent.batch.jobs):
                self._batcher.take_back(sent.batch, len(arrival))
            for job, messages in zip(sent.batch.jobs, arrival, strict=False):
                if seconds := sum(message.seconds for message in messages if isinstance(message, FoldDone)):
                    self._batcher.record(job, seconds)
                yield from ((job, message) for message in messages)

    def _failed(self, number: int, error: BaseException | None) -> Iterator[tuple[Job, Message]]:
        """Deal with a batch that a worker turned down, or that ended in an error. A learner's errors are messages."""
        sent = self._sent[number]
        with self._explained():
            self._workers.refresh()
        if error is None or sent.allowed != self._allowed():  # It came to a worker before that was refused.
            yield from self._end(number, JobEnded(lost="a Dask worker with other software turned it down"))
        elif sent.future.status == "error" and not isinstance(error, KilledWorker):  # It would meet every cell in turn.
            yield from self._end(number, WorkerError(f"a Dask worker could not be used ({reason_for(error)})"))
        else:
            self._batcher.suspect(sent.batch)
            yield from self._end(number, _LOST)

    def _check(self) -> Iterator[tuple[Job, Message]]:
        """End the batches that nobody waits for, and those that Dask could not or should not simply run again."""
        with self._explained():
            self._workers.refresh()
        self._last_check, present = time.monotonic(), self._workers.threads.keys()
        for number, sent in list(self._sent.items()):
            if not any(job.is_wanted() for job in sent.batch.jobs):
                yield from self._end(number, JobEnded())
            # A search goes on from what it has reported only as a new request.
            elif sent.reporter not in (None, *present) or (sent.allowed and not present & sent.allowed):
                yield from self._end(number, _LOST)

    def _end(self, number: int, message: Message) -> Iterator[tuple[Job, Message]]:
        self._cancel([sent := self._sent.pop(number)])
        return ((job, message) for job in sent.batch.jobs)

    def _cancel(self, batches: Iterable[_Sent]) -> None:
        futures = [sent.future for sent in batches if not sent.future.done()]
        if futures and self._client.status == "running":
            with suppress(*_TROUBLE):
                self._client.cancel(futures)

    def _cancel_all(self) -> None:
        self._cancel(self._sent.values())
        self._sent.clear()
        self._tasks.clear()
        if self._client.status == "running":
            with suppress(*_TROUBLE):
                self._client.unsubscribe_topic(self._topic)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        gone = ServerError(
            f"lost the Dask scheduler at {self._address}; what had finished is kept, "
            "and the same command goes on from there"
        )
        if self._client.status != "running":
            raise gone
        try:
            yield
        except _TROUBLE:
            raise gone from None


def _connect(scheduler: Any, stack: ExitStack) -> Client:
    """A client of our own, which says nothing: its trouble reaches the user as our one line."""
    for noise in map(logging.getLogger, ("distributed", "distributed.client", "tornado.application")):
        stack.callback(noise.setLevel, noise.level)
        noise.setLevel(logging.CRITICAL + 1)
    stack.enter_context(dask.config.set({"distributed.comm.timeouts.connect": _SECONDS_TO_CONNECT}))
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"{scheduler!r} is no Dask scheduler ({error}); give one as tcp://HOST:PORT") from None
    except RuntimeError as error:
        raise InputError(f"the Dask cluster cannot be used: {error}") from None
    except OSError:
        raise ServerError(f"no Dask scheduler answers at {scheduler}; start one with `dask scheduler`") from None
    if isinstance(scheduler, str):  # A cluster object lends its own loop, which outlasts us.
        _loop_of(client).set_exception_handler(lambda *_: None)
    stack.callback(_close, client)
    return client


def _loop_of(client: Any) -> asyncio.AbstractEventLoop:
    return client.loop.asyncio_loop


def _close(client: Client) -> None:
    with suppress(*_TROUBLE):
        client.close(timeout=_SECONDS_TO_CONNECT)
