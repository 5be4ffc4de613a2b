"""Long jobs in short transactions, so that other processes can write in between."""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

from openmeta.store.store import Store

T = TypeVar("T")

_BATCH_SECONDS = 1.0
_PAUSE_SECONDS = 0.12  # A waiting writer looks at the lock every 0.1 s.


def chunks(items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def in_transactions(store: Store, items: Iterable[T], act: Callable[[T], object]) -> None:
    """Call `act` on each item. What it does for one item is kept whole, or not at all."""
    remaining = iter(items)
    for number, first in enumerate(remaining):
        if number:
            time.sleep(_PAUSE_SECONDS)
        with store.transaction():
            deadline = time.monotonic() + _BATCH_SECONDS
            for item in chain([first], remaining):
                act(item)
                if time.monotonic() > deadline:
                    break
