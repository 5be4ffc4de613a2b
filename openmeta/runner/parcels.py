"""Packing quick jobs together, since a Dask task costs about ten milliseconds however little it does."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from weakref import WeakSet

from openmeta.runner.ledger import Job
from openmeta.runner.orders import Order

_SECONDS_PER_PARCEL = 0.5
_MOST_JOBS = 100
_JOBS_REMEMBERED = 20


@dataclass(eq=False)
class Parcel:
    """Jobs on one task, which one process does in turn."""

    jobs: list[Job]
    orders: list[Order]
    seconds: float  # as expected; infinite if nothing is known
    is_open: bool = False


class Packer:
    """Parcels that wait to be sent. It judges a job by its flow's last ones, since a plan's estimate can be far out."""

    def __init__(self) -> None:
        self.waiting: deque[Parcel] = deque()
        # By flow, the seconds that jobs took and those that were planned for them.
        self._times: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=_JOBS_REMEMBERED))
        self._erratic: set[str] = set()
        self._suspects: WeakSet[Job] = WeakSet()

    def add(self, job: Job, order: Order) -> None:
        seconds = self._expected_seconds(job)
        # Work that is shared is dear for its first job alone, and others wait for that one.
        may_share = job.scope is None
        last = self.waiting[-1] if self.waiting else None
        if may_share and last and _takes(last, order, seconds):
            last.jobs.append(job)
            last.orders.append(order)
            last.seconds += seconds
        else:
            self.waiting.append(Parcel([job], [order], seconds, is_open=may_share))

    def record(self, job: Job, seconds: float) -> None:
        self._times[_flow_of(job)].append((seconds, _planned_seconds(job)))

    def take_back(self, parcel: Parcel, was_slow: bool) -> None:
        """Its jobs go out again singly. If it was slow itself, so do all later ones of its flows."""
        if was_slow:
            self._erratic.update(map(_flow_of, parcel.jobs))
        pairs = zip(reversed(parcel.jobs), reversed(parcel.orders), strict=True)
        self.waiting.extendleft(Parcel([job], [order], math.inf) for job, order in pairs)

    def suspect(self, parcel: Parcel) -> None:
        """It was lost with its worker, which one of its jobs may have killed. From now on, each travels alone."""
        self._suspects.update(parcel.jobs)

    def _expected_seconds(self, job: Job) -> float:
        times = self._times[_flow_of(job)]
        if not times or _flow_of(job) in self._erratic or job in self._suspects:
            return math.inf
        taken, planned = map(sum, zip(*times, strict=True))
        return _planned_seconds(job) * taken / planned


def _takes(parcel: Parcel, order: Order, seconds: float) -> bool:
    has_room = len(parcel.jobs) < _MOST_JOBS and parcel.seconds + seconds <= _SECONDS_PER_PARCEL
    return parcel.is_open and has_room and parcel.orders[0].task_hash == order.task_hash


def _flow_of(job: Job) -> str:
    return job.open_cell.cell.flow.setup.flow


def _planned_seconds(job: Job) -> float:
    return job.open_cell.cell.seconds * len(job.positions) / len(job.open_cell.task.splits)
