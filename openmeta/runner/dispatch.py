"""Sending jobs to workers, here or on a cluster, and passing their results to the recorder."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import Generic, Protocol, TypeVar
from weakref import WeakKeyDictionary

from openmeta.errors import OpenMetaError
from openmeta.runner.messages import Failure, FoldDone, JobEnded, Limits, MemoEntries, Message, Request, WorkerError
from openmeta.runner.recorder import Job, OpenCell, Recorder
from openmeta.runner.serialisation import pack_estimator
from openmeta.runner.work import FoldResult

_Item = TypeVar("_Item")
_SECONDS_OF_WAITING = 0.1
_MOST_WAITING = 20_000
_MOST_LOSSES = 4


class Workers(Protocol):
    def has_room(self) -> bool: ...

    def start(self, job: Job, request: Request) -> None: ...

    def messages(self) -> Iterator[tuple[Job, Message]]:
        """Yield the messages that have come, after a short wait for the first. `JobEnded` is the last of each job."""


class Inbox(Generic[_Item]):
    """A queue from any thread to the one that writes to the database."""

    def __init__(self) -> None:
        self._items: SimpleQueue[_Item] = SimpleQueue()

    def put(self, item: _Item) -> None:
        self._items.put(item)

    def drain(self) -> list[_Item]:
        items = []
        with suppress(Empty):
            items.append(self._items.get(timeout=_SECONDS_OF_WAITING))
            items += [self._items.get_nowait() for _ in range(self._items.qsize())]
        return items


class _JobQueue:
    """Hands out jobs in order. Two that share work never run at once, or both would do it."""

    def __init__(self, jobs: Iterator[Job]) -> None:
        self._jobs = jobs
        self._ready: deque[Job] = deque()
        self._behind: dict[str, deque[Job]] = {}  # by the scope of a job that is out or ready
        self._waiting = self._out = 0
        self._has_more = True

    @property
    def is_finished(self) -> bool:
        return not (self._has_more or self._out or self._ready)

    def take(self) -> Job | None:
        while job := self._ready.popleft() if self._ready else self._next_free():
            if job.is_wanted():
                self._out += 1
                return job
            self._free_scope(job)
        return None

    def give_back(self, job: Job, is_done: bool) -> None:
        self._out -= 1
        if is_done:
            self._free_scope(job)
        else:
            self._ready.appendleft(job)

    def _next_free(self) -> Job | None:
        while self._has_more and self._waiting < _MOST_WAITING:
            job = next(self._jobs, None)
            if job is None:
                self._has_more = False
            elif job.scope is None:
                return job
            elif job.scope in self._behind:
                self._behind[job.scope].append(job)
                self._waiting += 1
            else:
                self._behind[job.scope] = deque()
                return job
        return None

    def _free_scope(self, job: Job) -> None:
        if job.scope is None:
            return
        if self._behind[job.scope]:
            self._ready.append(self._behind[job.scope].popleft())
            self._waiting -= 1
        else:
            del self._behind[job.scope]


def dispatch(jobs: Iterator[Job], workers: Workers, recorder: Recorder, limits: Limits, deadline: float | None) -> None:
    """Send jobs as workers have room, until all are done or the monotonic clock passes `deadline`."""
    queue = _JobQueue(jobs)
    losses: WeakKeyDictionary[Job, int] = WeakKeyDictionary()  # A job holds its dataset.
    packed = lru_cache(maxsize=1024)(pack_estimator)

    def fill() -> None:
        while workers.has_room() and (job := queue.take()):
            opened = job.open_cell
            estimator, memo = packed(opened.cell.flow), recorder.memo_of(job)
            positions = tuple(each for each in job.positions if each not in opened.results)  # It may be a second try.
            workers.start(job, Request(opened.task.hash, estimator, positions, memo, limits, opened.seconds_spent))

    def end(job: Job, ended: JobEnded) -> None:
        queue.give_back(job, is_done=not ended.lost)
        if ended.lost:
            losses[job] = losses.get(job, 0) + 1
            if losses[job] == _MOST_LOSSES:
                recorder.record(job.open_cell, Failure(f"{ended.lost}, in each of {_MOST_LOSSES} tries"))

    fill()
    while not queue.is_finished and (deadline is None or time.monotonic() < deadline):
        folds: list[tuple[OpenCell, FoldDone]] = []
        try:
            for job, message in workers.messages():
                if isinstance(message, WorkerError):
                    raise OpenMetaError(message.reason)
                if isinstance(message, MemoEntries):
                    recorder.save_memo(job, message.entries)
                elif isinstance(message, FoldDone):
                    folds.append((job.open_cell, message))
                elif isinstance(message, Failure):
                    recorder.record(job.open_cell, message)
                else:
                    end(job, message)
            fill()  # Workers go on while the parent scores and stores.
        finally:  # What has finished is kept, also if the command ends here.
            for opened, folded in folds:
                result = FoldResult.from_bytes(folded.result)
                if result.position not in opened.results:
                    opened.seconds_spent += folded.seconds
                    recorder.record(opened, limits.exceeded(opened.seconds_spent) or result)
