"""A worker process. It reads requests from standard input, answers on standard output, and has no database.

The pickles here pass between the processes of one command; none is kept in the cache or comes from a server.
"""

import os
import pickle
import sys
import threading
import time
from queue import SimpleQueue
from typing import IO, Any

from openmeta.data.task import Task
from openmeta.errors import OpenMetaError
from openmeta.learners.isolation import isolated
from openmeta.reuse import reusing
from openmeta.runner.fold_memo import fold_memo
from openmeta.runner.messages import Failure, FoldDone, JobEnded, JobStarted, MemoEntries, Message, Request, WorkerError
from openmeta.runner.serialisation import unpack_estimator
from openmeta.runner.warmup import warm_up
from openmeta.runner.work import work


class _Channel:
    """The pipes to the parent."""

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "wb")
        self.requests: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, args=(os.fdopen(os.dup(0), "rb"),), daemon=True).start()
        # What a learner prints or reads must not get among the messages.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def send(self, message: Message | JobStarted) -> None:
        try:
            pickle.dump(message, self._out, pickle.HIGHEST_PROTOCOL)
            self._out.flush()
        except OSError:
            os._exit(0)

    def _listen(self, source: IO[bytes]) -> None:
        try:
            while True:
                self.requests.put(pickle.load(source))
        finally:
            os._exit(0)  # The parent has gone, or is done with us.


def main() -> None:
    channel = _Channel()
    with isolated(), reusing():
        _serve(channel)


def _serve(channel: _Channel) -> None:
    sys.path[:] = channel.requests.get()
    task: Any = None  # The first request brings one, and a later one only if it changes.
    while True:
        request, new_task = channel.requests.get()
        task = pickle.loads(new_task) if isinstance(new_task, bytes) else new_task or task
        _handle(request, task, channel)
        channel.send(JobEnded())


def _handle(request: Request, task: Task, channel: _Channel) -> None:
    try:
        estimator = unpack_estimator(request.estimator)
    except OpenMetaError as error:
        channel.send(WorkerError(str(error)))
        return
    warm_up(estimator)
    channel.send(JobStarted())
    with fold_memo(request.memo, lambda entries: channel.send(MemoEntries(entries))):
        started = time.monotonic()
        for outcome in work(task, estimator, request.positions):
            seconds, started = time.monotonic() - started, time.monotonic()
            channel.send(outcome if isinstance(outcome, Failure) else FoldDone(outcome.to_bytes(), seconds))


if __name__ == "__main__":
    main()
