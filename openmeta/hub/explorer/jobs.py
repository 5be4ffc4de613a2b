"""Visitors' questions as jobs in a few sandboxes, so that a long one can be watched and stopped, and blocks nobody."""

import json
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from queue import LifoQueue
from typing import Any

from starlette.exceptions import HTTPException

from openmeta.hub.explorer import limits
from openmeta.hub.explorer.sandbox import Sandbox

_BUSY = "The hub is busy with others' questions. Try again in a moment."
_SECONDS_TO_RETURN = 30  # A job that nobody has asked after for so long is stopped, or its answer dropped.


@dataclass
class Job:
    progress: str = "waiting for its turn"
    started: float = field(default_factory=time.monotonic)
    wanted_until: float = field(default_factory=lambda: time.monotonic() + _SECONDS_TO_RETURN)
    reply: Future[dict[str, Any]] = field(init=False)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def is_wanted(self) -> bool:
        return time.monotonic() < self.wanted_until

    def report(self, progress: str) -> None:
        self.progress = progress


class Unfinished(Exception):
    """The job goes on, and the same question will find it."""

    def __init__(self, job: Job) -> None:
        self.job = job


class Jobs:
    """The questions of one `kind`: query or analysis. Equal questions share a job."""

    def __init__(self, kind: str, folder: Path, seconds: float, mebibytes: int) -> None:
        self._sandboxes = [Sandbox(kind, folder, seconds, mebibytes) for _ in range(limits.PROCESSES)]
        self._idle: LifoQueue[Sandbox] = LifoQueue()  # The last one used has started already.
        for each in self._sandboxes:
            self._idle.put(each)
        self._threads, self._most = ThreadPoolExecutor(limits.PROCESSES), limits.PROCESSES + limits.WAITING_REQUESTS
        self._lock, self._places = threading.Lock(), threading.Semaphore(self._most)
        self._jobs: dict[str, Job] = {}

    def ask(self, order: dict[str, Any], patience: float = float("inf")) -> dict[str, Any]:
        """Return the answer, or raise `Unfinished` after `patience` seconds."""
        if not self._places.acquire(blocking=False):
            raise HTTPException(503, _BUSY)
        try:
            key, until = json.dumps(order), time.monotonic() + patience
            job = self._job(key, order)
            while not wait([job.reply], min(patience, 1)).done:
                if job.is_wanted():
                    job.wanted_until = time.monotonic() + _SECONDS_TO_RETURN
                if time.monotonic() >= until:
                    raise Unfinished(job)
            with self._lock:
                self._jobs = {each: other for each, other in self._jobs.items() if other is not job}
            return job.reply.result()
        finally:
            self._places.release()

    def cancel(self, order: dict[str, Any]) -> None:
        with self._lock:
            if job := self._jobs.pop(json.dumps(order), None):
                job.wanted_until = 0

    def close(self) -> None:
        for each in self._sandboxes:
            each.close()
        self._threads.shutdown()

    def _job(self, key: str, order: dict[str, Any]) -> Job:
        with self._lock:
            self._jobs = {each: job for each, job in self._jobs.items() if job.is_wanted()}
            if key not in self._jobs:
                if sum(not job.reply.done() for job in self._jobs.values()) >= self._most:
                    raise HTTPException(503, _BUSY)
                job = self._jobs[key] = Job()
                job.reply = self._threads.submit(self._answer, order, job)
            return self._jobs[key]

    def _answer(self, order: dict[str, Any], job: Job) -> dict[str, Any]:
        sandbox = self._idle.get()
        try:
            return sandbox.ask(order, job.is_wanted, job.report)
        finally:
            self._idle.put(sandbox)
