"""A worker process. It reads orders from standard input, answers on standard output, and has no database.

The pickles here pass between two processes of one program; none is stored or comes from elsewhere.
"""

import os
import pickle
import sys
import threading
from queue import SimpleQueue
from typing import IO, Any

from openmeta.memo import remembering
from openmeta.runner.warmup import warm_up
from openmeta.runner.work import Failure, reason_for, work


class _Channel:
    """The line to the parent, which is also the memo: the parent answers from its database."""

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "wb")
        self.orders: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, args=(os.fdopen(os.dup(0), "rb"),), daemon=True).start()
        # What a learner prints or reads must not get among the messages.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def send(self, kind: str, content: Any = None) -> None:
        pickle.dump((kind, content), self._out, pickle.HIGHEST_PROTOCOL)
        self._out.flush()

    def get(self, key: str) -> bytes | None:
        self.send("get", key)
        return self.orders.get()

    def put(self, key: str, value: bytes) -> None:
        self.send("put", (key, value))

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
    with remembering(channel):
        while True:
            new_task, packed, positions = channel.orders.get()
            task = new_task or task
            try:
                estimator = pickle.loads(packed)
            except Exception as error:
                channel.send("outcome", Failure(f"a worker could not rebuild the estimator ({reason_for(error)})"))
            else:
                warm_up(estimator)
                channel.send("started")
                for outcome in work(task, estimator, positions):
                    channel.send("outcome", outcome)
            channel.send("idle")


if __name__ == "__main__":
    main()
