"""Work in threads that the caller can stop waiting for. Boosters and linear algebra run without Python's lock."""

import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from threadpoolctl import ThreadpoolController


class Workers:
    """At most `jobs` pieces of work at a time, each known by a key."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self.running: list[Any] = []
        self._ended: SimpleQueue[tuple[Any, Any]] = SimpleQueue()
        self._openmp = ThreadpoolController().select(user_api="openmp")

    @property
    def has_room(self) -> bool:
        return len(self.running) < self.jobs

    def start(self, key: Any, work: Callable[[], Any]) -> None:
        def run() -> None:
            self._openmp.limit(limits=1)  # That limit is each thread's own.
            try:
                self._ended.put((key, work()))
            except Exception as error:  # A learner may fail in any way.
                self._ended.put((key, error))

        self.running.append(key)
        Thread(target=copy_context().run, args=(run,), daemon=True).start()

    def wait(self, until: float) -> tuple[Any, Any] | None:
        """Return the key of the next piece to end, and its result or its exception; or None at that time."""
        with suppress(Empty):
            key, result = self._ended.get(timeout=max(until - time.monotonic(), 0))
            self.running.remove(key)
            return key, result
        return None
