"""The messages between the parent and a worker. Dask's own processes read it too, so it imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """Per cell: seconds on the clock over all its folds, and a worker's resident memory in MiB."""

    seconds: float | None = None
    mebibytes: float | None = None

    def exceeded(self, seconds: float, mebibytes: float = 0.0) -> "Failure | None":
        """Return the failure for the first limit that is exceeded, if any."""
        if self.seconds is not None and seconds > self.seconds:
            return Failure(f"timeout: it took more than {self.seconds:g} s")
        if self.mebibytes is not None and mebibytes > self.mebibytes:
            return Failure(f"memory: it took more than {self.mebibytes:g} MiB", is_of_memory=True)
        return None


@dataclass(frozen=True)
class Request:
    """All that a worker needs for some folds of one cell, but for the task itself."""

    task_hash: str
    estimator: bytes
    positions: tuple[int, ...]
    memo: dict[str, bytes]  # what earlier filters and tuners worked out on the same rows
    limits: Limits
    seconds_spent: float  # on the cell's other folds


@dataclass(frozen=True)
class JobStarted:
    """The worker has loaded and compiled what the job needs, so its limits count from now."""


@dataclass(frozen=True)
class MemoEntries:
    """New entries for the memo."""

    entries: dict[str, bytes]


@dataclass(frozen=True)
class FoldDone:
    """A finished fold, and the seconds that it took by the clock."""

    result: bytes
    seconds: float


@dataclass(frozen=True)
class Failure:
    """An error of the cell itself, which becomes a failed run."""

    reason: str
    is_of_memory: bool = False


@dataclass(frozen=True)
class WorkerError:
    """An error of the worker, which the next cell would meet as well. It ends the command."""

    reason: str


@dataclass(frozen=True)
class JobEnded:
    """The last message about a job. A job that was lost with its worker is sent again."""

    lost: str | None = None  # how it was lost


Message = MemoEntries | FoldDone | Failure | WorkerError | JobEnded
