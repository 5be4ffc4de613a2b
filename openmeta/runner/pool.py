"""Worker processes on this machine. One that crashes or passes a limit costs one cell and is replaced.

They are plain subprocesses: `multiprocessing` would run the user's script again in each, and neither it nor
joblib can stop one worker inside compiled code and keep the others.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self

import cloudpickle
import psutil

from openmeta.data.task import Task
from openmeta.errors import InputError, OpenMetaError
from openmeta.flows.resolve import Flow
from openmeta.learners.identity import estimators_in
from openmeta.runner.ledger import Job, Ledger
from openmeta.runner.work import Failure, reason_for

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_SECONDS_BETWEEN_CHECKS = 0.05
_LOOK_AHEAD = 32


@dataclass(frozen=True)
class Limits:
    """Per cell: seconds on the clock over all its folds, and a worker's resident memory in MiB."""

    seconds: float | None = None
    mebibytes: float | None = None


class _Worker:
    def __init__(self, messages: "SimpleQueue[tuple[_Worker, str, Any]]") -> None:
        environment = os.environ | dict.fromkeys(_ONE_THREAD, "1")
        search_path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment["PYTHONPATH"] = os.pathsep.join(search_path)
        # In a group of its own, it does not get the Ctrl-C that the parent deals with.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "openmeta.runner.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.task: Task | None = None
        self.job: Job | None = None
        self.since: float | None = None  # when its job's clock was last read; None while it loads
        threading.Thread(target=self._listen, args=(messages,), daemon=True).start()
        self.send(sys.path)

    def send(self, order: Any) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):  # Its death comes as a message.
            pickle.dump(order, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()

    def stop(self) -> None:
        assert self.process.stdin is not None
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()

    def mebibytes(self) -> float:
        try:
            return psutil.Process(self.process.pid).memory_info().rss / 2**20
        except psutil.Error:
            return 0.0

    def _listen(self, messages: "SimpleQueue[tuple[_Worker, str, Any]]") -> None:
        assert self.process.stdout is not None
        with self.process.stdout as source, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                kind, content = pickle.load(source)
                messages.put((self, kind, content))
        messages.put((self, "died", None))


class Pool:
    def __init__(self, size: int, ledger: Ledger, limits: Limits) -> None:
        self._ledger, self._limits = ledger, limits
        self._messages: SimpleQueue[tuple[_Worker, str, Any]] = SimpleQueue()
        self._packed: dict[Flow, bytes] = {}
        self._workers = [_Worker(self._messages) for _ in range(size)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()

    def run(self, jobs: Iterator[Job], deadline: float | None) -> None:
        """Until the jobs are done, or the monotonic clock passes `deadline`."""
        waiting: list[Job] = []
        while deadline is None or time.monotonic() < deadline:
            for worker in self._workers:
                if worker.job is None and (job := self._next(jobs, waiting)):
                    self._assign(worker, job)
            if all(worker.job is None for worker in self._workers):
                return
            with suppress(Empty):
                self._handle(*self._messages.get(timeout=_SECONDS_BETWEEN_CHECKS))
            for worker in list(self._workers):
                self._enforce_limits(worker)

    def _next(self, jobs: Iterator[Job], waiting: list[Job]) -> Job | None:
        """Two jobs that share work on a fold never run at once, or both would do it."""
        running = [worker.job for worker in self._workers if worker.job and worker.job.open_cell.shares_work]
        waiting[:] = [job for job in waiting if not job.open_cell.is_closed]
        position = 0
        while position < _LOOK_AHEAD:
            waiting.extend(islice(jobs, position + 1 - len(waiting)) if position >= len(waiting) else ())
            if position >= len(waiting):
                break
            job = waiting[position]
            if not (job.open_cell.shares_work and any(_overlap(job, other) for other in running)):
                return waiting.pop(position)
            position += 1
        return None

    def _assign(self, worker: _Worker, job: Job) -> None:
        task, flow = job.open_cell.task, job.open_cell.cell.flow
        if flow not in self._packed:
            self._packed[flow] = _pack(flow)
        worker.job, worker.since = job, None
        worker.send((None if worker.task is task else task, self._packed[flow], job.positions))
        worker.task = task

    def _handle(self, worker: _Worker, kind: str, content: Any) -> None:
        if worker not in self._workers:
            return
        memo = self._ledger.store.memo
        if kind == "get":
            worker.send(memo.get(content))
        elif kind == "put":
            memo.put(*content)
        elif kind == "started":
            worker.since = time.monotonic()
        elif kind == "outcome" and worker.job:
            self._ledger.take(worker.job.open_cell, content)
        elif kind == "idle":
            worker.job = worker.since = None
        elif kind == "died":
            status = worker.process.wait()
            if worker.since is None and status >= 0:
                raise OpenMetaError(f"a worker process ended with status {status} before its work; try --jobs 1")
            ending = f"signal {-status}" if status < 0 else f"status {status}"
            self._replace(worker, f"the worker process died ({ending})")

    def _enforce_limits(self, worker: _Worker) -> None:
        if worker.job is None or worker.since is None:
            return
        opened, now, limits = worker.job.open_cell, time.monotonic(), self._limits
        opened.seconds_spent += now - worker.since
        worker.since = now
        if limits.seconds is not None and opened.seconds_spent > limits.seconds:
            self._replace(worker, f"timeout: it took more than {limits.seconds:g} s")
        elif limits.mebibytes is not None and worker.mebibytes() > limits.mebibytes:
            self._replace(worker, f"memory: it took more than {limits.mebibytes:g} MiB")

    def _replace(self, worker: _Worker, reason: str) -> None:
        worker.stop()
        self._workers[self._workers.index(worker)] = _Worker(self._messages)
        if worker.job:
            self._ledger.take(worker.job.open_cell, Failure(reason))


def _overlap(job: Job, other: Job) -> bool:
    same_task = job.open_cell.cell.task_id == other.open_cell.cell.task_id
    return same_task and not set(job.positions).isdisjoint(other.positions)


def _pack(flow: Flow) -> bytes:
    """Classes that a worker could not import, such as a script's or a notebook's, travel with their code."""
    names = {type(part).__module__ for part in estimators_in(flow.estimator)} - {"__main__"}
    local = [sys.modules[name] for name in names if name in sys.modules and not _is_on_path(name)]
    for module in local:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(flow.estimator))
    except Exception as error:
        raise InputError(f"{flow.setup.flow} cannot be sent to a worker ({reason_for(error)}); use one job") from None
    finally:
        for module in local:
            cloudpickle.unregister_pickle_by_value(module)


def _is_on_path(module: str) -> bool:
    package = module.partition(".")[0]
    return package == "openmeta" or PathFinder.find_spec(package) is not None
