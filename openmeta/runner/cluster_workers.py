"""Which of a Dask cluster's workers may work for us, and on how many cores."""

import logging
import platform
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

from distributed import Client

from openmeta._version import __version__
from openmeta.errors import OpenMetaError
from openmeta.runner.code_digest import code_digest

logger = logging.getLogger(__name__)

# A batch's way to a worker and back takes tens of milliseconds, so the next one waits there behind quick work. Not
# behind slow work, or it could wait while another worker has nothing to do.
_QUICK_SECONDS = 3.0
# Dask pauses a worker that is short of memory, often briefly. A job that is pinned to it waits for as long.
_LONGEST_PAUSE = 30.0
# As long as a Dask scheduler, by default, bears with a silent worker.
_LONGEST_SILENCE = 300.0
_PYTHON = ".".join(platform.python_version_tuple()[:2])


@dataclass(eq=False)
class DaskWorker:
    """A worker that has been taken in, and the batches that it has."""

    address: str
    threads: int
    machine: str
    cores: int
    tasks: set[str]  # the hashes of those that it holds
    folder: str = ""  # new with each start, while the address may be the same
    paused_since: float | None = None  # or retiring
    slots: int = 0
    batches: dict[str, float] = field(default_factory=dict)  # their expected seconds by key, oldest first

    @property
    def has_room(self) -> bool:
        if self.paused_since is not None:
            return False
        quick = sum(seconds < _QUICK_SECONDS for seconds in islice(self.batches.values(), self.slots))
        return len(self.batches) < self.slots + quick


class ClusterWorkers:
    def __init__(self, client: Client, libraries: dict[str, str]) -> None:
        self.members: dict[str, DaskWorker] = {}
        self._client, self._libraries = client, libraries
        self._refusals: dict[tuple[str, str], str] = {}  # by address and folder
        self._is_waiting = False

    def refresh(self) -> None:
        """Take in the workers that came, and forget those that went."""
        workers = self._client.sync(self._client.scheduler.identity, callback_timeout=_LONGEST_SILENCE)["workers"]
        members = {address: each for address, each in self.members.items() if _stays(each, workers.get(address))}
        has_changed, self.members = len(members) != len(self.members), members
        new = {
            address: worker
            for address, worker in workers.items()
            if worker["status"] == "running" and address not in members and not self._refusal(address, worker)
        }
        refusals = self._inspect(new) if new else []
        if workers and all(reasons := [self._refusal(*each) for each in workers.items()]):
            others = f"; {len(workers) - 1} more are refused too" if len(workers) > 1 else ""
            raise OpenMetaError(f"{reasons[0]}{others}")
        for refusal in refusals:
            logger.warning("%s", refusal)
        if has_changed or new:
            self._share_cores()
        if not self.members and not self._is_waiting:
            logger.warning("the Dask cluster has no worker; waiting for one")
        self._is_waiting = not self.members

    def drop(self, member: DaskWorker) -> None:
        """Drop a worker that did not answer. It is taken in again if it passes a new inspection."""
        del self.members[member.address]
        self._share_cores()
        self.refresh()

    def _refusal(self, address: str, worker: dict[str, Any]) -> str | None:
        return self._refusals.get((address, worker["local_directory"]))

    def _inspect(self, workers: dict[str, dict[str, Any]]) -> list[str]:
        """Take in the new workers whose versions match ours, and return the reasons for refusing the others."""
        libraries = list(self._libraries)

        # Nested, it travels with its code, and so can answer where openmeta is of another version or absent.
        def introduce(dask_worker: Any) -> dict[str, Any]:
            about: dict[str, Any] = {"versions": {}}
            try:
                from openmeta._version import __version__ as version

                about["versions"]["openmeta"] = version
                from openmeta.runner.remote import describe
            except ImportError:
                return about
            return about | describe(dask_worker, libraries)

        # Another Python may crash on our bytecode, so it is first asked by a function that it has itself.
        answers = self._client.run(platform.python_version_tuple, workers=list(workers), on_error="return")
        pythons = {address: ".".join(each[:2]) for address, each in answers.items() if not isinstance(each, Exception)}
        answers |= {address: {"versions": {}} for address in pythons}
        if alike := [address for address, python in pythons.items() if python == _PYTHON]:
            answers |= self._client.run(introduce, workers=alike, on_error="return")
        refusals, code = [], code_digest()
        for address, about in answers.items():
            if isinstance(about, OSError):  # It has gone, or is asked again next time.
                continue
            name, threads, folder = (workers[address][key] for key in ("name", "nthreads", "local_directory"))
            if fault := self._fault(about, pythons.get(address), code):
                called = address if name == address else f"{name} ({address})"
                self._refusals[address, folder] = f"the Dask worker {called} is refused: {fault}"
                refusals.append(self._refusals[address, folder])
            else:
                tasks = set(about["tasks"])
                self.members[address] = DaskWorker(address, threads, about["machine"], about["cores"], tasks, folder)
        return refusals

    def _fault(self, about: dict[str, Any] | Exception, python: str | None, code: str) -> str | None:
        if isinstance(about, Exception):
            return f"it cannot run openmeta {__version__} ({type(about).__name__}: {about})"
        versions = about["versions"] | {"Python": python}
        for name, version in {"Python": _PYTHON, "openmeta": __version__, **self._libraries}.items():
            if (theirs := versions.get(name)) != version:
                return f"it has {f'{name} {theirs}' if theirs else f'no {name}'}, and this command has {name} {version}"
        if about.get("code") != code:
            return f"its openmeta {__version__} has other code than this command's; install the same checkout on both"
        return None

    def _share_cores(self) -> None:
        """Deal out each machine's cores to its workers, which may have more threads in all."""
        machines: dict[str, list[DaskWorker]] = defaultdict(list)
        for member in self.members.values():
            member.slots = 0
            machines[member.machine].append(member)
        for members in machines.values():
            wanted = min(members[0].cores, sum(member.threads for member in members))
            for member in islice((each for turn in count() for each in members if turn < each.threads), wanted):
                member.slots += 1


def _stays(member: DaskWorker, worker: dict[str, Any] | None) -> bool:
    """Return whether the scheduler still has this worker, and note since when it is paused."""
    if worker is None or worker["local_directory"] != member.folder:
        return False
    now = time.monotonic()
    member.paused_since = None if worker["status"] == "running" else member.paused_since or now
    if member.paused_since is not None and now - member.paused_since > _LONGEST_PAUSE:
        logger.warning("the Dask worker %s stays %s, and counts as gone", member.address, worker["status"])
        return False
    return True
