"""Batching quick jobs, since a Dask task costs about ten milliseconds however little it does."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from weakref import WeakSet

from openmeta.runner.messages import Request
from openmeta.runner.recorder import Job

_SECONDS_PER_BATCH = 0.5
_MOST_JOBS = 100
_JOBS_REMEMBERED = 20


@dataclass(eq=False)
class Batch:
    """Jobs on one task, which one process does in turn."""

    jobs: list[Job]
    requests: list[Request]
    seconds: float  # as expected; infinite if nothing is known
    is_open: bool = False


class Batcher:
    """Groups jobs into batches. A job is judged by its flow's last ones, since a plan's estimate can be far out."""

    def __init__(self) -> None:
        self.waiting: deque[Batch] = deque()
        # By flow, the seconds that jobs took and those that were planned for them.
        self._times: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=_JOBS_REMEMBERED))
        self._erratic: set[str] = set()
        self._suspects: WeakSet[Job] = WeakSet()

    def add(self, job: Job, request: Request) -> None:
        seconds = self._expected_seconds(job)
        # Work that is shared is dear for its first job alone, and others wait for that one.
        may_share = job.scope is None
        last = self.waiting[-1] if self.waiting else None
        if may_share and last and _takes(last, request, seconds):
            last.jobs.append(job)
            last.requests.append(request)
            last.seconds += seconds
        else:
            self.waiting.append(Batch([job], [request], seconds, is_open=may_share))

    def record(self, job: Job, seconds: float) -> None:
        self._times[_flow_of(job)].append((seconds, _planned_seconds(job)))

    def take_back(self, batch: Batch, done: int) -> None:
        """Queue singly the jobs that it left. It was slow, so later jobs of its flows are not batched either."""
        self._erratic.update(map(_flow_of, batch.jobs[:done]))
        left = [Batch([job], [request], math.inf) for job, request in zip(batch.jobs, batch.requests, strict=True)]
        self.waiting.extendleft(reversed(left[done:]))

    def suspect(self, batch: Batch) -> None:
        """Send the jobs of a lost batch singly from now on, since one of them may have killed its worker."""
        self._suspects.update(batch.jobs)

    def _expected_seconds(self, job: Job) -> float:
        times = self._times[_flow_of(job)]
        if not times or _flow_of(job) in self._erratic or job in self._suspects:
            return math.inf
        taken, planned = map(sum, zip(*times, strict=True))
        return _planned_seconds(job) * taken / planned


def _takes(batch: Batch, request: Request, seconds: float) -> bool:
    has_room = len(batch.jobs) < _MOST_JOBS and batch.seconds + seconds <= _SECONDS_PER_BATCH
    return batch.is_open and has_room and batch.requests[0].task_hash == request.task_hash


def _flow_of(job: Job) -> str:
    return job.open_cell.cell.flow.setup.flow


def _planned_seconds(job: Job) -> float:
    return job.open_cell.cell.seconds * len(job.positions) / len(job.open_cell.task.splits)
