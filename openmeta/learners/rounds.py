"""Learners that improve round by round, and how their caller ends the rounds: by count, by held-out rows or by time."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from openmeta.data.table import Table

# The numbers of rounds after which a model can be judged, each about a third above the last.
STAGES = tuple(sorted({round(1.35**power) for power in range(48)}))
_PARTS = 5  # Early stopping holds out one row in so many.


@dataclass(frozen=True)
class Control:
    """A caller's say in a fit. With `rounds` or `held_out`, the learner holds out no rows of its own."""

    rounds: int | None = None
    held_out: tuple[Table, np.ndarray] | None = None
    is_over: Callable[[], bool] = lambda: False

    def through(self, transform: Callable[[Table], Table]) -> Self:
        """Return the control for a learner that sees transformed tables."""
        return replace(self, held_out=self.held_out and (transform(self.held_out[0]), self.held_out[1]))


_control: ContextVar[Control | None] = ContextVar("control", default=None)


@contextmanager
def controlled(control: Control | None) -> Iterator[None]:
    token = _control.set(control)
    try:
        yield
    finally:
        _control.reset(token)


def current_control() -> Control | None:
    return _control.get()


class Stopping:
    """Decides after each round whether to go on. `best` is the round with the least loss so far."""

    def __init__(self, control: Control | None, patience: int | None) -> None:
        self._control, self._patience = control or Control(), patience
        self.done, self.best, self._least = 0, 0, math.inf

    def goes_on(self, done: int, loss: float | None = None) -> bool:
        self.done = done
        if loss is not None and loss < self._least:
            self.best, self._least = done, loss
        is_stale = loss is not None and self._patience is not None and done >= self.best + self._patience
        return not (is_stale or done == self._control.rounds or self._control.is_over())


def held_out_rows(table: Table, y: np.ndarray, seed: int) -> np.ndarray:
    """Return the mask of the rows to stop early on: a fifth, by the table's rule."""
    held = table.rule.held_out(y, _PARTS, seed)
    if y.dtype.kind == "f":
        return held & (len(np.unique(y[~held])) > 1)
    # The libraries refuse a class that is only among the held rows. Related rows would leak, so it gets no stopping.
    unseen = held & ~np.isin(y, y[~held])
    return held & ~unseen if table.rule.is_by_row else held & (not unseen.any())


def staged_part(learner: Any) -> Any:
    """Return the learner that works in rounds, looking through encodings around it, or None.

    Fitted, it has `rounds_` and `used_rounds_`, and `use_rounds(count)` makes it predict as it did after so many.
    """
    while getattr(learner, "passes_control", False):
        learner = getattr(learner, "estimator_", learner.estimator)
    return learner if hasattr(learner, "use_rounds") else None
