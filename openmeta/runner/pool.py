"""Worker processes on this machine."""

import threading
from collections.abc import Iterator
from queue import SimpleQueue
from typing import Self

from openmeta.runner.dispatch import Inbox
from openmeta.runner.messages import JobEnded, Message, Request, WorkerError
from openmeta.runner.process import WorkerProcess
from openmeta.runner.recorder import Job
from openmeta.runner.work import reason_for


class Pool:
    def __init__(self, size: int) -> None:
        self._inbox: Inbox[tuple[Job, Message]] = Inbox()
        self._requests: SimpleQueue[tuple[Job, Request] | None] = SimpleQueue()
        self._processes = [WorkerProcess() for _ in range(size)]
        self._idle = size
        for process in self._processes:
            threading.Thread(target=self._serve, args=(process,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            self._requests.put(None)
            process.close()

    def has_room(self) -> bool:
        return self._idle > 0

    def start(self, job: Job, request: Request) -> None:
        self._idle -= 1
        self._requests.put((job, request))

    def messages(self) -> Iterator[tuple[Job, Message]]:
        for job, message in self._inbox.drain():
            self._idle += isinstance(message, JobEnded)
            yield job, WorkerError(f"{message.reason}; try --jobs 1") if isinstance(message, WorkerError) else message

    def _serve(self, process: WorkerProcess) -> None:
        for job, request in iter(self._requests.get, None):
            try:
                for message in process.do(request, job.open_cell.task, job.is_wanted):
                    self._inbox.put((job, message))
            except Exception as error:  # Or the parent would wait for ever.
                self._inbox.put((job, WorkerError(f"a worker process could not be used ({reason_for(error)})")))
