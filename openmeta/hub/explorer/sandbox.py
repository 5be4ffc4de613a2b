"""A process for what visitors write. Only a process can be stopped inside compiled code, and take its memory along."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import psutil
from starlette.exceptions import HTTPException

from openmeta.errors import InputError, OpenMetaError

_SECONDS_BETWEEN_CHECKS = 0.02
_SECONDS_TO_START = 120


class Sandbox:
    """Answers one order at a time, of one `kind`: query or analysis. It starts on demand, and again after a stop."""

    def __init__(self, kind: str, folder: Path, seconds: float, mebibytes: int) -> None:
        self._kind, self._folder, self._seconds, self._mebibytes = kind, folder, seconds, mebibytes
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: SimpleQueue[bytes] = SimpleQueue()
        self._pid = 0  # As the worker tells it: in a virtual environment on Windows, the process is only its launcher.
        self._is_closed = False

    def ask(
        self, order: dict[str, Any], is_wanted: Callable[[], bool], report: Callable[[str], None]
    ) -> dict[str, Any]:
        """Return the answer, and meanwhile `report` the progress. The work stops once it is no longer wanted."""
        self._is_wanted, self._report = is_wanted, report
        if not is_wanted():
            raise InputError(f"the {self._kind} was cancelled")
        reply = self._exchange(order)
        if "refusal" in reply:
            raise InputError(reply["refusal"])
        if "failure" in reply:
            raise OpenMetaError(f"a visitor's {self._kind} failed: {reply['failure']}")
        return reply

    def close(self) -> None:
        self._is_closed = True
        self._stop()

    def _exchange(self, order: dict[str, Any]) -> dict[str, Any]:
        if self._is_closed:
            raise HTTPException(503, "The hub is shutting down.")
        try:
            process = self._process
            if process is None or process.poll() is not None:
                self._report("starting")
                process = self._start()
                self._pid = self._reply(process, _SECONDS_TO_START)["pid"]
            self._report("reading the runs")
            assert process.stdin is not None
            with suppress(OSError):  # Its death comes as an empty reply.
                process.stdin.write(json.dumps(order).encode() + b"\n")
                process.stdin.flush()
            return self._reply(process, self._seconds)
        except BaseException:
            self._stop()
            raise

    def _reply(self, process: subprocess.Popen[bytes], seconds: float) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        advice = f"`openmeta {'sql' if self._kind == 'query' else 'analyze'}` has no such limit"
        while True:
            with suppress(Empty):
                if not (line := self._replies.get(timeout=_SECONDS_BETWEEN_CHECKS)).endswith(b"\n"):
                    raise OpenMetaError(f"the process for a visitor's {self._kind} ended with status {process.wait()}")
                if "progress" not in (reply := json.loads(line)):
                    return reply
                self._report(reply["progress"])
            if self._is_closed or not self._is_wanted():
                raise InputError(f"the {self._kind} was cancelled")
            if time.monotonic() > deadline:
                raise InputError(f"the {self._kind} was stopped after {seconds:g} seconds; {advice}")
            with suppress(psutil.Error):
                if psutil.Process(self._pid).memory_info().rss > self._mebibytes * 2**20:
                    raise InputError(f"the {self._kind} was stopped at {self._mebibytes:,} MiB of memory; {advice}")

    def _start(self) -> subprocess.Popen[bytes]:
        self._stop()
        environment = {name: value for name, value in os.environ.items() if name != "OPENMETA_API_KEY"}
        search_path = [str(Path(__file__).parents[3]), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment.update(PYTHONPATH=os.pathsep.join(search_path), OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "openmeta.hub.explorer.worker", self._kind, str(self._folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the hub, which then stops it.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._pid = self._process.pid
        self._replies = SimpleQueue()
        threading.Thread(target=_forward, args=(self._process, self._replies), daemon=True).start()
        return self._process

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None and process.stdin is not None:
            process.kill()
            process.wait()
            with suppress(OSError):
                process.stdin.close()


def _forward(process: subprocess.Popen[bytes], replies: SimpleQueue[bytes]) -> None:
    assert process.stdout is not None
    with process.stdout as lines:
        for line in lines:
            replies.put(line)
    replies.put(b"")
