"""Work that settings have in common, such as a forest's first trees, kept in memory for the next fit to the same rows.

Whoever reuses work is charged the CPU seconds that it took, so a run's cost does not depend on what ran before it.
"""

import math
import pickle
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_MOST_BYTES = 128 * 2**20
_BYTES_PER_OBJECT = 2000  # beside its arrays


@dataclass
class Savings:
    """The CPU seconds that earlier work once took, each piece counted once."""

    seconds: float = 0.0
    in_memory: float = 0.0  # the part that came from here, and not from the memo
    counted: dict[Hashable, float] = field(default_factory=dict)

    def clock(self) -> float:
        """Return the CPU time of this process, had it done that work too."""
        return time.process_time() + self.seconds


_savings: ContextVar[Savings | None] = ContextVar("savings", default=None)


@contextmanager
def counting_savings() -> Iterator[Savings]:
    savings = Savings()
    token = _savings.set(savings)
    try:
        yield savings
    finally:
        _savings.reset(token)


def current_savings() -> Savings:
    return _savings.get() or Savings()


@dataclass
class _Series:
    source: Iterator[Any]
    items: list[Any] = field(default_factory=list)
    seconds: list[float] = field(default_factory=lambda: [0.0])  # for none of the items, the first, the first two...
    item_bytes: float = 0.0
    bytes: float = 0.0

    def cost(self, count: int) -> float:
        return self.seconds[min(count, len(self.seconds) - 1)]


class _Shelf:
    """The latest series, up to a size. One that is in use is off the shelf, so an error in it is not kept."""

    def __init__(self) -> None:
        self._series: OrderedDict[Hashable, _Series] = OrderedDict()
        self._bytes, self._lock = 0.0, threading.Lock()

    def take(self, key: Hashable) -> _Series | None:
        with self._lock:
            series = self._series.pop(key, None)
            self._bytes -= series.bytes if series else 0
        return series

    def put(self, key: Hashable, series: _Series) -> None:
        with self._lock:
            if series.bytes <= _MOST_BYTES and key not in self._series:
                self._series[key] = series
                self._bytes += series.bytes
            while self._bytes > _MOST_BYTES:
                self._bytes -= self._series.popitem(last=False)[1].bytes


_shelf: ContextVar[_Shelf | None] = ContextVar("shelf", default=None)


@contextmanager
def reusing() -> Iterator[None]:
    """Keep work until this block ends, or the one that encloses it."""
    token = _shelf.set(_shelf.get() or _Shelf())
    try:
        yield
    finally:
        _shelf.reset(token)


def first(count: int, source: Iterator[_Item], key: Hashable, source_bytes: int = 0) -> list[_Item]:
    """Return up to `count` items of a lazy `source`, or of an earlier one under the same key, which None never is.

    Nobody may change the items. `source_bytes` is what the source holds while it waits.
    """
    if key is None or (shelf := _shelf.get()) is None:
        return list(islice(source, count))
    series, savings = shelf.take(key) or _Series(source), current_savings()
    saved = max(series.cost(count) - savings.counted.get(key, 0.0), 0.0)
    savings.seconds += saved
    savings.in_memory += saved
    origin = savings.clock() - series.seconds[-1]
    for item in islice(series.source, max(count - len(series.items), 0)):
        series.items.append(item)
        series.seconds.append(savings.clock() - origin)
    if len(series.seconds) - 1 == len(series.items) < count:  # Finding that there are no more was work too.
        series.seconds.append(savings.clock() - origin)
    savings.counted[key] = max(series.cost(count), savings.counted.get(key, 0.0))
    series.item_bytes = series.item_bytes or _bytes_of(series.items[:1])
    series.bytes = source_bytes + series.item_bytes * max(len(series.items), 1)
    items = series.items[:count]
    shelf.put(key, series)
    return items


def reused(key: Hashable, make: Callable[[], _Item]) -> _Item:
    """Return what `make` gives, or gave earlier under the same key."""
    if key is None:
        return make()
    makers = [make]  # Taken out when it is called, so that the shelf does not keep what it refers to.
    return first(1, (makers.pop()() for _ in range(1)), key)[0]


def _bytes_of(value: Any) -> float:
    arrays: list[pickle.PickleBuffer] = []
    try:
        rest = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    except Exception:  # A user's estimator may hold anything, and is then not kept.
        return math.inf
    return _BYTES_PER_OBJECT + len(rest) + sum(each.raw().nbytes for each in arrays)
