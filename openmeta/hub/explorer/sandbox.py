"""A process for what visitors write. Only a process can be stopped inside compiled code, and take its memory along."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from openmeta.errors import InputError, OpenMetaError
from openmeta.runner.child import DIED, Child

_SECONDS_BETWEEN_CHECKS = 0.02
_SECONDS_TO_START = 120
_WORKER = "openmeta.hub.explorer.worker"


class Sandbox:
    """Answers one order at a time, of one `kind`: query or analysis. It starts on demand, and again after a stop."""

    def __init__(self, kind: str, folder: Path, seconds: float, mebibytes: int) -> None:
        self._kind, self._folder, self._seconds, self._mebibytes = kind, folder, seconds, mebibytes
        self._child: Child | None = None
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
            child = self._child
            if child is None or not child.is_running:
                self._report("starting")
                self._stop()
                # JSON, since a pickle from it would run here whatever a visitor had got in.
                child = self._child = Child(
                    _WORKER, self._kind, str(self._folder), read=lambda pipe: json.loads(pipe.readline())
                )
                self._reply(child, _SECONDS_TO_START)
            self._report("reading the runs")
            child.send(lambda pipe: pipe.write(json.dumps(order).encode() + b"\n"))
            return self._reply(child, self._seconds)
        except BaseException:
            self._stop()
            raise

    def _reply(self, child: Child, seconds: float) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        advice = f"`openmeta {'sql' if self._kind == 'query' else 'analyze'}` has no such limit"
        while True:
            if (reply := child.receive(_SECONDS_BETWEEN_CHECKS)) is DIED:
                raise OpenMetaError(
                    f"the process for a visitor's {self._kind} ended with status {child.process.wait()}"
                )
            if reply is not None:
                if "progress" not in reply:
                    return dict(reply)
                self._report(reply["progress"])
            if self._is_closed or not self._is_wanted():
                raise InputError(f"the {self._kind} was cancelled")
            if time.monotonic() > deadline:
                raise InputError(f"the {self._kind} was stopped after {seconds:g} seconds; {advice}")
            if child.mebibytes() > self._mebibytes:
                raise InputError(f"the {self._kind} was stopped at {self._mebibytes:,} MiB of memory; {advice}")

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.stop()
