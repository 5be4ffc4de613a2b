"""A Python process that answers on its standard output, and can be measured and stopped at any moment.

It is a plain subprocess: `multiprocessing` would run the user's script again in it, and neither that nor joblib nor
Dask can stop one piece of work inside compiled code and keep the others.
"""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

import psutil

from openmeta.learners._threads import THREAD_VARIABLES

DIED = object()
_SECONDS_BETWEEN_CHILD_SEARCHES = 1.0  # Finding children reads every process of the machine.
# Dask's nanny sets the second for its worker, and with it glibc gives back and faults in every array anew.
_WITHHELD = ("OPENMETA_API_KEY", "MALLOC_TRIM_THRESHOLD_")


class Child:
    """Runs one of our modules in one thread. `read` takes one reply from its output, and raises where that ends."""

    def __init__(self, module: str, *arguments: str, read: Callable[[IO[bytes]], Any]) -> None:
        environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
        environment |= dict.fromkeys((*THREAD_VARIABLES, "NUMBA_NUM_THREADS"), "1")
        search_path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment["PYTHONPATH"] = os.pathsep.join(search_path)
        # In a group of its own, it does not get the Ctrl-C that the parent deals with.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._family: list[psutil.Process] = []
        self._family_since = -math.inf
        self._replies: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=_listen, args=(self.process.stdout, read, self._replies), daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def send(self, write: Callable[[IO[bytes]], object]) -> None:
        assert self.process.stdin is not None
        with suppress(OSError, ValueError):  # Its death comes as a reply.
            write(self.process.stdin)
            self.process.stdin.flush()

    def receive(self, seconds: float) -> Any:
        """Return its next reply, `DIED`, or None if nothing comes in time."""
        try:
            return self._replies.get(timeout=seconds)
        except Empty:
            return None

    def mebibytes(self) -> float:
        """Return the resident memory of it and its descendants. On Windows it is only the launcher of the real one."""
        with suppress(psutil.Error):
            if time.monotonic() - self._family_since > _SECONDS_BETWEEN_CHILD_SEARCHES:
                own = psutil.Process(self.process.pid)
                self._family, self._family_since = [own, *own.children(recursive=True)], time.monotonic()
            return float(sum(each.memory_info().rss for each in self._family if each.is_running()) / 2**20)
        return 0.0

    def stop(self) -> None:
        assert self.process.stdin is not None
        if sys.platform != "win32" and self.process.returncode is None:
            with suppress(OSError):  # With any processes that it has started.
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        with suppress(OSError, ValueError):
            self.process.stdin.close()


def _listen(source: IO[bytes], read: Callable[[IO[bytes]], Any], replies: "SimpleQueue[Any]") -> None:
    with source, suppress(Exception):
        while True:
            replies.put(read(source))
    replies.put(DIED)
