"""One worker process, and the limits on it. One that crashes or passes a limit costs one cell and is replaced.

It is a plain subprocess: `multiprocessing` would run the user's script again in it, and neither that nor joblib nor
Dask can stop one piece of work inside compiled code and keep the others.
"""

import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

import psutil

from openmeta.learners._threads import THREAD_VARIABLES
from openmeta.runner.messages import Failure, JobEnded, JobStarted, Message, Request, WorkerError

_SECONDS_BETWEEN_CHECKS = 0.05
_SECONDS_BETWEEN_CHILD_SEARCHES = 1.0  # Finding children reads every process of the machine.
# Work that nobody waits for may still end sooner than a new process starts.
_GRACE_SECONDS = 2.0
# Hang-up, kill and terminate, as a batch system sends them when its time is up: not the learner's own doing.
_SIGNALS_FROM_OUTSIDE = (1, 9, 15)
_DIED = object()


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
        """Run a job and yield its messages. `task`, or the path of its pickle, is sent only when it changes."""
        lost = yield from self._run(request, task, is_wanted)
        yield JobEnded(lost)

    def _run(self, request: Request, task: Any, is_wanted: Callable[[], bool]) -> Generator[Message, None, str | None]:
        """Yield the worker's messages, and return how the job was lost, if it was."""
        with self._lock:
            if self._is_closed:
                return None
            if self._process.poll() is not None:
                self._stop()
                self._start()
        was_used = self._task_hash is not None
        self._send((request, None if self._task_hash == request.task_hash else task))
        self._task_hash = request.task_hash
        started: float | None = None  # not while it loads and compiles
        last_wanted = time.monotonic()
        while True:
            message = self._receive()
            now = time.monotonic()
            if isinstance(message, JobEnded):
                return None
            if message is _DIED:
                return (yield from self._cause_of_death(has_started=started is not None))
            if isinstance(message, JobStarted):
                started = now
            elif message is not None:
                yield message
            last_wanted = now if is_wanted() else last_wanted
            failure = None if started is None else self._exceeded(request, now - started)
            if failure or now - last_wanted > _GRACE_SECONDS:
                self._stop()
                # The memory may be what earlier work left behind, so only a new process can fail a cell for it.
                if was_used and failure and failure.is_of_memory:
                    return (yield from self._run(request, task, is_wanted))
                yield from filter(None, [failure])
                return None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._stop()

    def _start(self) -> None:
        environment = os.environ | dict.fromkeys((*THREAD_VARIABLES, "NUMBA_NUM_THREADS"), "1")
        # Dask's nanny sets it for its worker, and with it glibc gives back and faults in every array anew.
        environment.pop("MALLOC_TRIM_THRESHOLD_", None)
        search_path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment["PYTHONPATH"] = os.pathsep.join(search_path)
        # In a group of its own, it does not get the Ctrl-C that the parent deals with.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "openmeta.runner.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._task_hash = None
        self._members: list[psutil.Process] = []
        self._family_since = -math.inf
        self._replies: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=_listen, args=(self._process.stdout, self._replies), daemon=True).start()
        self._send(sys.path)

    def _stop(self) -> None:
        assert self._process.stdin is not None
        if sys.platform != "win32" and self._process.returncode is None:
            with suppress(OSError):  # With any processes that a learner has started.
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        with suppress(OSError, ValueError):
            self._process.stdin.close()

    def _send(self, content: Any) -> None:
        assert self._process.stdin is not None
        with suppress(OSError, ValueError):  # Its death comes as a reply.
            pickle.dump(content, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()

    def _receive(self) -> Any:
        try:
            return self._replies.get(timeout=_SECONDS_BETWEEN_CHECKS)
        except Empty:
            return None

    def _exceeded(self, request: Request, seconds: float) -> Failure | None:
        mebibytes = 0.0
        if request.limits.mebibytes is not None:
            with suppress(psutil.Error):
                mebibytes = sum(each.memory_info().rss for each in self._family()) / 2**20
        return request.limits.exceeded(request.seconds_spent + seconds, mebibytes)

    def _family(self) -> list[psutil.Process]:
        """Return the worker and its descendants: a learner's own, and on Windows the real worker below its launcher."""
        if time.monotonic() - self._family_since > _SECONDS_BETWEEN_CHILD_SEARCHES:
            process = psutil.Process(self._process.pid)
            self._members, self._family_since = [process, *process.children(recursive=True)], time.monotonic()
        return [each for each in self._members if each.is_running()]

    def _cause_of_death(self, has_started: bool) -> Generator[Message, None, str | None]:
        status = self._process.wait()
        if -status in _SIGNALS_FROM_OUTSIDE:
            return f"its worker process was killed (signal {-status}), perhaps for lack of memory"
        if not has_started and status >= 0:
            yield WorkerError(f"a worker process ended with status {status} before its work; see its error output")
        else:
            yield Failure(f"the worker process died ({f'signal {-status}' if status < 0 else f'status {status}'})")
        return None


def _listen(source: IO[bytes], replies: "SimpleQueue[Any]") -> None:
    with source, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(source))
    replies.put(_DIED)
