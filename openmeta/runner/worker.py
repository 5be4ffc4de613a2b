"""A worker process. It reads orders from standard input, answers on standard output, and has no database.

The pickles here pass between the processes of one command; none is kept in the cache or comes from a server.
"""

import os
import pickle
import sys
import threading
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from openmeta.data.task import Task
from openmeta.errors import OpenMetaError
from openmeta.runner.fold_memo import fold_memo
from openmeta.runner.orders import Failure, Order
from openmeta.runner.packing import unpack_estimator
from openmeta.runner.warmup import warm_up
from openmeta.runner.work import work


class _Channel:
    """The line to the parent."""

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "wb")
        self.orders: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, args=(os.fdopen(os.dup(0), "rb"),), daemon=True).start()
        # What a learner prints or reads must not get among the messages.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def send(self, kind: str, content: Any = None) -> None:
        try:
            pickle.dump((kind, content), self._out, pickle.HIGHEST_PROTOCOL)
            self._out.flush()
        except OSError:
            os._exit(0)

    def _listen(self, source: IO[bytes]) -> None:
        try:
            while True:
                self.orders.put(pickle.load(source))
        finally:
            os._exit(0)  # The parent has gone, or is done with us.


def main() -> None:
    channel = _Channel()
    sys.path[:] = channel.orders.get()
    task: Any = None  # The first order brings one, and a later one only if it changes.
    while True:
        order, new_task = channel.orders.get()
        task = new_task or task
        if isinstance(task, Path):
            with task.open("rb") as file:
                task = pickle.load(file)
        _carry_out(order, task, channel)
        channel.send("idle")


def _carry_out(order: Order, task: Task, channel: _Channel) -> None:
    try:
        estimator = unpack_estimator(order.estimator)
    except OpenMetaError as error:
        channel.send("broken", str(error))
        return
    warm_up(estimator)
    channel.send("started")
    with fold_memo(order.memo, partial(channel.send, "learnt")):
        for outcome in work(task, estimator, order.positions):
            if isinstance(outcome, Failure):
                channel.send("failed", outcome.reason)
            else:
                channel.send("fold", outcome.to_bytes())


if __name__ == "__main__":
    main()
