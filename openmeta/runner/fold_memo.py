"""The memo as a worker sees it: one fold's entries, which come with the job, so that it needs no database."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from openmeta.memo import remembering
from openmeta.store.disks import DiskError

# Also the most work that a crash can make anyone do again.
_SECONDS_BETWEEN_REPORTS = 0.5


class _ReportingMemo:
    def __init__(self, known: dict[str, bytes], report: Callable[[dict[str, bytes]], None]) -> None:
        self._known, self._report = known, report
        self._new: dict[str, bytes] = {}
        self._last_report = time.monotonic()

    def get(self, key: str) -> bytes | None:
        return self._known.get(key)

    def put(self, key: str, value: bytes) -> None:
        self._known[key] = self._new[key] = value
        if time.monotonic() - self._last_report > _SECONDS_BETWEEN_REPORTS:
            with suppress(DiskError):  # It would pass for a failure of the estimator that is at work.
                self.flush()

    def flush(self) -> None:
        new, self._new, self._last_report = self._new, {}, time.monotonic()
        if new:
            self._report(new)


@contextmanager
def fold_memo(known: dict[str, bytes], report: Callable[[dict[str, bytes]], None]) -> Iterator[None]:
    """Within this block estimators find `known`, and what they add is reported in batches."""
    memo = _ReportingMemo(known, report)
    try:
        with remembering(memo):
            yield
    finally:
        memo.flush()
