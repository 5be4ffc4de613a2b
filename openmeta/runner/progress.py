"""How far a run has come: a bar on a terminal, a line now and then in a log."""

import logging
import time
from importlib.util import find_spec
from typing import Self

from rich import progress as bars
from rich.console import Console

logger = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 30


class Progress:
    """Counts in estimated seconds, so that a few large cells among many small ones do not mislead."""

    def __init__(self, cells: int, estimate: float) -> None:
        self._cells, self._estimate = cells, estimate
        self._cells_done, self._done = 0, 0.0
        self._started = self._last_line = time.monotonic()
        console = progress_console()
        self._bar = bars.Progress(
            bars.BarColumn(),
            bars.TextColumn("{task.description}"),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not (console.is_terminal or console.is_jupyter),
        )
        self._line = self._bar.add_task(self._describe(), total=estimate)

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, seconds: float, cells: int = 0) -> None:
        self._done += seconds
        self._cells_done += cells
        if not self._bar.disable:
            self._bar.update(self._line, completed=self._done, description=self._describe())
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            logger.info("%s", self._describe())

    def _describe(self) -> str:
        text = f"{self._cells_done:,} of {self._cells:,} cells"
        if not self._done:
            return text
        left = (time.monotonic() - self._started) * max(self._estimate - self._done, 0) / self._done
        return f"{text}, about {duration(left)} left"


def progress_console() -> Console:
    """A notebook can show a bar only with ipywidgets. Without them, it counts as a log."""
    return Console(stderr=True, force_jupyter=None if find_spec("ipywidgets") else False)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
