"""How filters and tuners reuse work without knowing of a database: they get and put bytes by content key."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

import numpy as np


class Memo(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


class MemoryMemo:
    """A memo that lasts as long as the object does."""

    def __init__(self) -> None:
        self._values: dict[str, bytes] = {}

    def get(self, key: str) -> bytes | None:
        return self._values.get(key)

    def put(self, key: str, value: bytes) -> None:
        self._values[key] = value


_current: ContextVar[Memo | None] = ContextVar("memo", default=None)


@contextmanager
def remembering(memo: Memo | None = None) -> Iterator[Memo]:
    """Within this block, estimators share `memo`; without one, the enclosing block's, or else a new one.

    The memo is no parameter of theirs, so that cloning, nesting and a setup's identity are untouched by it.
    """
    chosen = memo or _current.get() or MemoryMemo()
    token = _current.set(chosen)
    try:
        yield chosen
    finally:
        _current.reset(token)


def content_key(*parts: str | np.ndarray) -> str:
    digest = hashlib.sha256()
    for part in parts:
        array = np.frombuffer(part.encode(), np.uint8) if isinstance(part, str) else np.ascontiguousarray(part)
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:40]


def pack(*arrays: np.ndarray) -> bytes:
    """Arrays of numbers or text as bytes, with no pickle."""
    buffer = io.BytesIO()
    for array in arrays:
        np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def unpack(packed: bytes) -> list[np.ndarray]:
    buffer = io.BytesIO(packed)
    arrays = []
    while buffer.tell() < len(packed):
        arrays.append(np.load(buffer, allow_pickle=False))
    return arrays
