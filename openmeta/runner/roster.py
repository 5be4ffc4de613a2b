"""Which of a Dask cluster's workers may work for us, and on how many cores."""

import logging
import platform
from collections import defaultdict, deque
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

from distributed import Client

from openmeta._version import __version__
from openmeta.errors import OpenMetaError

logger = logging.getLogger(__name__)

# A job's way to a worker and back takes milliseconds, so quick jobs queue there. Slow ones must not, or one could
# wait behind another while a second worker has nothing to do.
_SECONDS_QUEUED = 0.2
_MOST_QUEUED = 8


@dataclass(eq=False)
class Member:
    address: str
    threads: int
    machine: str
    cores: int
    tasks: set[str]  # the hashes of those that it holds
    slots: int = 0
    jobs: int = 0
    recent_seconds: deque[float] = field(default_factory=lambda: deque(maxlen=4))

    @property
    def has_room(self) -> bool:
        slowest = max(self.recent_seconds, default=_SECONDS_QUEUED * 2)
        return self.jobs < self.slots * (1 + min(int(_SECONDS_QUEUED / max(slowest, 1e-6)), _MOST_QUEUED))


class Roster:
    def __init__(self, client: Client, libraries: dict[str, str]) -> None:
        self.members: dict[str, Member] = {}
        self._client, self._libraries = client, libraries
        self._refusals: dict[str, str] = {}
        self._is_waiting = False

    def refresh(self) -> None:
        """Take in the workers that came, and forget those that went."""
        threads = self._client.nthreads()
        members = {address: member for address, member in self.members.items() if address in threads}
        has_changed, self.members = len(members) != len(self.members), members
        new = [address for address in threads if address not in members and address not in self._refusals]
        refusals = self._greet(new, threads) if new else []
        if threads and threads.keys() <= self._refusals.keys():
            others = f"; {len(threads) - 1} more are refused too" if len(threads) > 1 else ""
            raise OpenMetaError(f"{self._refusals[next(iter(threads))]}{others}")
        for refusal in refusals:
            logger.warning("%s", refusal)
        if has_changed or new:
            self._share_cores()
        if not self.members and not self._is_waiting:
            logger.warning("the Dask cluster has no worker; waiting for one")
        self._is_waiting = not self.members

    def _greet(self, addresses: list[str], threads: dict[str, int]) -> list[str]:
        """Returns the reasons for refusing any."""
        libraries = list(self._libraries)

        # Nested, it travels with its code, and so can answer where openmeta is of another version or absent.
        def introduce(dask_worker: Any) -> dict[str, Any]:
            about: dict[str, Any] = {"name": str(dask_worker.name), "versions": {}}
            try:
                from openmeta import __version__ as version

                about["versions"]["openmeta"] = version
                from openmeta.runner.remote import describe
            except ImportError:
                return about
            return about | describe(dask_worker, libraries)

        refusals = []
        for address, about in self._client.run(introduce, workers=addresses, on_error="return").items():
            if isinstance(about, OSError):  # It has gone, or is asked again next time.
                continue
            if fault := self._fault(about):
                name = about["name"] if isinstance(about, dict) else address
                called = address if name == address else f"{name} ({address})"
                self._refusals[address] = f"the Dask worker {called} is refused: {fault}"
                refusals.append(self._refusals[address])
            else:
                tasks = set(about["tasks"])
                self.members[address] = Member(address, threads[address], about["machine"], about["cores"], tasks)
        return refusals

    def _fault(self, about: dict[str, Any] | Exception) -> str | None:
        if isinstance(about, Exception):
            return f"it cannot run openmeta {__version__} ({type(about).__name__}: {about})"
        ours = {"openmeta": __version__, "Python": ".".join(platform.python_version_tuple()[:2]), **self._libraries}
        for name, version in ours.items():
            if (theirs := about["versions"].get(name)) != version:
                return f"it has {f'{name} {theirs}' if theirs else f'no {name}'}, and this command has {name} {version}"
        return None

    def _share_cores(self) -> None:
        """Workers on one machine may have more threads in all than it has cores; they get the cores in turn."""
        machines: dict[str, list[Member]] = defaultdict(list)
        for member in self.members.values():
            member.slots = 0
            machines[member.machine].append(member)
        for members in machines.values():
            wanted = min(members[0].cores, sum(member.threads for member in members))
            for member in islice((each for turn in count() for each in members if turn < each.threads), wanted):
                member.slots += 1
