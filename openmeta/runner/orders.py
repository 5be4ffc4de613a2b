"""What passes between the parent and a worker. It imports nothing heavy, since Dask's own processes read it too."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """Per cell: seconds on the clock over all its folds, and a worker's resident memory in MiB."""

    seconds: float | None = None
    mebibytes: float | None = None

    def passed(self, seconds: float, mebibytes: float = 0.0) -> "Failure | None":
        if self.seconds is not None and seconds > self.seconds:
            return Failure(f"timeout: it took more than {self.seconds:g} s")
        if self.mebibytes is not None and mebibytes > self.mebibytes:
            return Failure(f"memory: it took more than {self.mebibytes:g} MiB", is_of_memory=True)
        return None


@dataclass(frozen=True)
class Order:
    """All that a worker needs for some folds of one cell, but for the task itself."""

    task_hash: str
    estimator: bytes
    positions: tuple[int, ...]
    memo: dict[str, bytes]  # what earlier filters and tuners worked out on the same rows
    limits: Limits
    seconds_spent: float  # on the cell's other folds


@dataclass(frozen=True)
class Learnt:
    """New entries for the memo."""

    entries: dict[str, bytes]


@dataclass(frozen=True)
class Folded:
    """A finished fold, and the seconds that it took by the clock."""

    result: bytes
    seconds: float


@dataclass(frozen=True)
class Failure:
    """The cell's fault: it becomes a failed run."""

    reason: str
    is_of_memory: bool = False


@dataclass(frozen=True)
class Broken:
    """The worker's fault, which the next cell would meet as well: it ends the command."""

    reason: str


@dataclass(frozen=True)
class Ended:
    """The last word on an order. One that was lost with its worker goes out again."""

    lost: str | None = None  # how


Message = Learnt | Folded | Failure | Broken | Ended
