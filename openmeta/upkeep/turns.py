"""Long jobs in short transactions, so that a study beside them gets its turn to write."""

import time
from collections.abc import Callable, Iterable
from itertools import chain
from typing import TypeVar

from openmeta.store.store import Store

T = TypeVar("T")

_TURN_SECONDS = 1.0
_PAUSE_SECONDS = 0.12  # A waiting writer looks at the lock every 0.1 s.


def in_turns(store: Store, items: Iterable[T], act: Callable[[T], object]) -> None:
    """What `act` does for one item is kept whole, or not at all."""
    remaining = iter(items)
    for turn, first in enumerate(remaining):
        if turn:
            time.sleep(_PAUSE_SECONDS)
        with store.transaction():
            deadline = time.monotonic() + _TURN_SECONDS
            for item in chain([first], remaining):
                act(item)
                if time.monotonic() > deadline:
                    break
