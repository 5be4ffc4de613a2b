"""Worker processes on this machine."""

import threading
from collections.abc import Iterator
from queue import SimpleQueue
from typing import Self

from openmeta.runner.dispatch import Inbox
from openmeta.runner.ledger import Job
from openmeta.runner.orders import Broken, Ended, Message, Order
from openmeta.runner.process import WorkerProcess
from openmeta.runner.work import reason_for


class Pool:
    def __init__(self, size: int) -> None:
        self._inbox: Inbox[tuple[Job, Message]] = Inbox()
        self._orders: SimpleQueue[tuple[Job, Order] | None] = SimpleQueue()
        self._processes = [WorkerProcess() for _ in range(size)]
        self._idle = size
        for process in self._processes:
            threading.Thread(target=self._serve, args=(process,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            self._orders.put(None)
            process.close()

    def has_room(self) -> bool:
        return self._idle > 0

    def start(self, job: Job, order: Order) -> None:
        self._idle -= 1
        self._orders.put((job, order))

    def messages(self) -> Iterator[tuple[Job, Message]]:
        for job, message in self._inbox.drain():
            self._idle += isinstance(message, Ended)
            yield job, Broken(f"{message.reason}; try --jobs 1") if isinstance(message, Broken) else message

    def _serve(self, process: WorkerProcess) -> None:
        for job, order in iter(self._orders.get, None):
            try:
                for message in process.do(order, job.open_cell.task, job.is_wanted):
                    self._inbox.put((job, message))
            except Exception as error:  # Or the parent would wait for ever.
                self._inbox.put((job, Broken(f"a worker process could not be used ({reason_for(error)})")))
