"""Workers on a Dask cluster.

Each batch of jobs is pinned to a worker with room for it. The scheduler thus never holds more than two per core, a
worker is vetted before it gets any, and a dataset goes to it once.
"""

import asyncio
import logging
import math
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, Self

import dask
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.versions import VersionMismatchWarning

from openmeta.data.task import Task
from openmeta.errors import InputError, ServerError
from openmeta.runner.backlog import Backlog
from openmeta.runner.batches import Batch, Batcher
from openmeta.runner.cluster_workers import ClusterWorkers, DaskWorker
from openmeta.runner.dispatch import Inbox
from openmeta.runner.messages import FoldDone, JobEnded, MemoEntries, Message, Request, WorkerError
from openmeta.runner.recorder import Job
from openmeta.runner.work import reason_for

logger = logging.getLogger(__name__)

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_CHECKS = 1.0
# After this, a job that proves slow no longer holds up those in its batch or behind it.
_OVERDUE_SECONDS = 15.0
_TASKS_KEPT = 4
_LOST = JobEnded(lost="its Dask worker was lost")
_TROUBLE = (OSError, ClosedClientError, CancelledError, asyncio.CancelledError)
_Arrival = tuple[str, list[list[Message]]]  # a batch's key, and messages for each of its jobs


@dataclass(frozen=True)
class _Sent:
    batch: Batch
    member: DaskWorker
    future: Future | None  # None if its data could not be sent
    time: float


class Cluster:
    def __init__(self, scheduler: Any, libraries: dict[str, str], seconds_left: Callable[[], float]) -> None:
        """`scheduler` is an address, or a Dask client or cluster. Workers need the releases `libraries`."""
        self._scheduler, self._libraries, self._seconds_left = scheduler, libraries, seconds_left
        self._topic, self._numbers = f"openmeta-{uuid.uuid4().hex}", count()
        self._inbox: Inbox[_Arrival] = Inbox()
        self._batcher = Batcher()
        self._sent: dict[str, _Sent] = {}
        self._scattered: dict[str, Future] = {}
        self._serve = _entry_point()
        self._last_check = time.monotonic()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # A request with a large memo is no mistake.
            stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
            self._client = self._scheduler if isinstance(self._scheduler, Client) else _connect(self._scheduler, stack)
            if self._client.asynchronous or self._client.status != "running":
                raise InputError("the Dask client must be open, and not asynchronous")
            self._address = self._client.scheduler.address
            self._workers, self._backlog = ClusterWorkers(self._client, self._libraries), Backlog(self._client)
            with self._explained():
                self._workers.refresh()
                self._client.subscribe_topic(self._topic, self._on_memo_event)
            stack.callback(self._cancel_all)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def cores(self) -> int:
        return sum(member.slots for member in self._workers.members.values())

    def has_room(self) -> bool:
        return any(member.has_room for member in self._workers.members.values())

    def start(self, job: Job, request: Request) -> None:
        self._batcher.add(job, request)
        self._send_batches(keep=1)  # The last may still fill.

    def messages(self) -> Iterator[tuple[Job, Message]]:
        self._send_batches()
        yield from self._unpacked(self._inbox.drain())
        if time.monotonic() - self._last_check > _SECONDS_BETWEEN_CHECKS:
            with self._explained():
                endings = self._check_batches()
            yield from self._unpacked(endings)

    def _send_batches(self, keep: int = 0) -> None:
        while len(self._batcher.waiting) > keep and self.has_room():
            self._send(self._batcher.waiting.popleft())

    def _send(self, batch: Batch) -> None:
        task = batch.jobs[0].open_cell.task
        # Of equally busy workers, one that holds the data.
        member = min(
            (member for member in self._workers.members.values() if member.has_room),
            key=lambda member: (len(member.batches) // member.slots, task.hash not in member.tasks),
        )
        key, future = f"{self._topic}-{next(self._numbers)}", None
        with self._explained():
            needs_data = task.hash not in member.tasks
            data = self._data(task, member) if needs_data else None
            if data is not None or not needs_data:
                arguments = (pickle.dumps(batch.requests), data, member.slots, self._topic)
                future = self._client.submit(self._serve, *arguments, key=key, workers=[member.address])
        member.batches[key] = batch.seconds
        self._sent[key] = _Sent(batch, member, future, time.monotonic())
        if future is None:
            self._inbox.put((key, _to_each(batch, _LOST)))
        else:
            asyncio.run_coroutine_threadsafe(self._collect(key, self._sent[key], future), _loop_of(self._client))

    def _unpacked(self, arrivals: list[_Arrival]) -> Iterator[tuple[Job, Message]]:
        for key, answers in arrivals:
            if (sent := self._sent.get(key)) is None:
                continue
            if isinstance(answers[0][-1], JobEnded):
                self._close(key, answers)
            # An event speaks of the first job alone, since one that shares work has its batch to itself.
            for job, messages in zip(sent.batch.jobs, answers, strict=False):
                yield from ((job, message) for message in messages)

    def _close(self, key: str, answers: list[list[Message]]) -> None:
        sent = self._forget(key)
        task_hash = sent.batch.requests[0].task_hash
        for job, messages in zip(sent.batch.jobs, answers, strict=True):
            if seconds := sum(message.seconds for message in messages if isinstance(message, FoldDone)):
                self._batcher.record(job, seconds)
                sent.member.tasks.add(task_hash)
            if isinstance(messages[-1], JobEnded) and messages[-1].lost:  # Perhaps for want of its data.
                sent.member.tasks.discard(task_hash)
                self._batcher.suspect(sent.batch)

    def _forget(self, key: str) -> _Sent:
        sent = self._sent.pop(key)
        del sent.member.batches[key]
        self._cancel([sent])
        return sent

    def _check_batches(self) -> list[_Arrival]:
        """End the batches whose worker has gone, and those that nobody waits for. Take back those that are overdue."""
        self._workers.refresh()
        self._backlog.show(self._seconds_left(), bool(self._workers.members))
        self._last_check = time.monotonic()
        present = set(self._workers.members.values())
        for address in {sent.member.address for sent in self._sent.values() if sent.member not in present}:
            logger.warning("the Dask worker %s has gone; its work goes to the others", address)
        running = {key for member in present for key in islice(member.batches, member.slots)}
        endings = []
        for key, sent in list(self._sent.items()):
            if sent.member not in present:
                endings.append((key, _to_each(sent.batch, _LOST)))
            elif not any(job.is_wanted() for job in sent.batch.jobs):
                endings.append((key, _to_each(sent.batch, JobEnded())))
            elif self._last_check - sent.time > _OVERDUE_SECONDS and sent.future and not sent.future.done():
                sent.member.batches[key] = math.inf
                if key not in running or len(sent.batch.jobs) > 1:
                    self._batcher.take_back(self._forget(key).batch, was_slow=key in running)
        return endings

    def _data(self, task: Task, member: DaskWorker) -> Future | None:
        """Return the task as scattered data, which leaves this process once. None if `member` has just gone."""
        future = self._scattered.pop(task.hash, None)
        if future is None or future.status != "finished":
            packed = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
            try:
                future = self._client.scatter(packed, workers=[member.address], hash=False, direct=False)
            except (OSError, KeyError):
                self._workers.drop(member)  # This raises if it is the scheduler that has gone.
                return None
        self._scattered[task.hash] = future
        if len(self._scattered) > _TASKS_KEPT:
            del self._scattered[next(iter(self._scattered))]
        return future

    async def _collect(self, key: str, sent: _Sent, future: Future) -> None:
        """Await a batch in the client's own loop, since the result of a worker that has just died never comes."""
        try:
            self._inbox.put((key, pickle.loads(await future)))
        except (Exception, asyncio.CancelledError) as error:
            # A learner's errors come as messages, so this one would meet every cell in turn.
            is_broken = future.status == "error" and not isinstance(error, KilledWorker)
            broken = WorkerError(f"the Dask worker {sent.member.address} could not be used ({reason_for(error)})")
            self._inbox.put((key, _to_each(sent.batch, broken if is_broken else _LOST)))

    def _on_memo_event(self, event: tuple[float, dict[str, Any]]) -> None:
        self._inbox.put((event[1]["batch"], [[MemoEntries(event[1]["entries"])]]))

    def _cancel(self, batches: Iterable[_Sent]) -> None:
        futures = [sent.future for sent in batches if sent.future is not None and not sent.future.done()]
        if futures and self._client.status == "running":
            with suppress(*_TROUBLE):
                self._client.cancel(futures)

    def _cancel_all(self) -> None:
        self._cancel(self._sent.values())
        self._sent.clear()
        self._backlog.futures.clear()
        self._scattered.clear()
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


def _to_each(batch: Batch, message: Message) -> list[list[Message]]:
    return [[message] for _ in batch.jobs]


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


def _entry_point() -> Callable[..., bytes]:
    # Nested, it travels with its code, so that the scheduler needs no openmeta.
    def openmeta_job(*arguments: Any) -> bytes:
        from openmeta.runner.remote import serve

        return serve(*arguments)

    return openmeta_job
