"""One worker process, and the limits on it. One that crashes or passes a limit costs one cell and is replaced."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

from openmeta.runner.child import DIED, Child
from openmeta.runner.messages import Failure, JobEnded, JobStarted, Message, Request, WorkerError

_SECONDS_BETWEEN_CHECKS = 0.05
# Work that nobody waits for may still end sooner than a new process starts.
_GRACE_SECONDS = 2.0
# Hang-up, kill and terminate, as a batch system sends them when its time is up: not the learner's own doing.
_SIGNALS_FROM_OUTSIDE = (1, 9, 15)


def usable_cores() -> tuple[int, ...]:
    if sys.platform == "linux":
        return tuple(sorted(os.sched_getaffinity(0)))
    return tuple(range(os.cpu_count() or 1))


class WorkerProcess:
    """A worker process. One thread at a time sends it requests; any thread may close it."""

    def __init__(self) -> None:
        self._is_closed = False
        self._lock = threading.Lock()
        self._task_hash: str | None = None
        self._start()

    def do(self, request: Request, task: Any, is_wanted: Callable[[], bool]) -> Iterator[Message]:
        """Run a job and yield its messages. `task`, or its pickle, is sent only when it changes."""
        lost = yield from self._run(request, task, is_wanted)
        yield JobEnded(lost)

    def _run(self, request: Request, task: Any, is_wanted: Callable[[], bool]) -> Generator[Message, None, str | None]:
        """Yield the worker's messages, and return how the job was lost, if it was."""
        with self._lock:
            if self._is_closed:
                return None
            if not self._child.is_running:
                self._child.stop()
                self._start()
        was_used = self._task_hash is not None
        self._send((request, None if self._task_hash == request.task_hash else task))
        self._task_hash = request.task_hash
        started: float | None = None  # not while it loads and compiles
        last_wanted = time.monotonic()
        while True:
            message = self._child.receive(_SECONDS_BETWEEN_CHECKS)
            now = time.monotonic()
            if isinstance(message, JobEnded):
                return None
            if message is DIED:
                return (yield from self._cause_of_death(has_started=started is not None))
            if isinstance(message, JobStarted):
                started = now
            elif message is not None:
                yield message
            last_wanted = now if is_wanted() else last_wanted
            failure = None if started is None else self._exceeded(request, now - started)
            if failure or now - last_wanted > _GRACE_SECONDS:
                self._child.stop()
                # The memory may be what earlier work left behind, so only a new process can fail a cell for it.
                if was_used and failure and failure.is_of_memory:
                    return (yield from self._run(request, task, is_wanted))
                yield from filter(None, [failure])
                return None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._child.stop()

    def _start(self) -> None:
        self._child, self._task_hash = Child("openmeta.runner.worker", read=pickle.load), None
        self._send(sys.path)

    def _send(self, content: Any) -> None:
        self._child.send(lambda pipe: pickle.dump(content, pipe, pickle.HIGHEST_PROTOCOL))

    def _exceeded(self, request: Request, seconds: float) -> Failure | None:
        mebibytes = 0.0 if request.limits.mebibytes is None else self._child.mebibytes()
        return request.limits.exceeded(request.seconds_spent + seconds, mebibytes)

    def _cause_of_death(self, has_started: bool) -> Generator[Message, None, str | None]:
        status = self._child.process.wait()
        if -status in _SIGNALS_FROM_OUTSIDE:
            return f"its worker process was killed (signal {-status}), perhaps for lack of memory"
        if not has_started and status >= 0:
            yield WorkerError(f"a worker process ended with status {status} before its work; see its error output")
        else:
            yield Failure(f"the worker process died ({f'signal {-status}' if status < 0 else f'status {status}'})")
        return None
