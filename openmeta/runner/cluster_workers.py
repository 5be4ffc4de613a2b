"""Which of a Dask cluster's workers have other software than the command, and so must get no work."""

import logging
import platform
from typing import Any

from distributed import Client

from openmeta.errors import OpenMetaError
from openmeta.runner.remote import software

logger = logging.getLogger(__name__)

# As long as a Dask scheduler, by default, bears with a silent worker.
_LONGEST_SILENCE = 300.0


class ClusterWorkers:
    def __init__(self, client: Client, libraries: list[str]) -> None:
        self.software = software(libraries)
        self.threads: dict[str, int] = {}  # of each worker that is not refused, by its address
        self.has_refused = False
        self._client, self._libraries = client, libraries
        # By address and scratch folder, which is new with each start. None is for a worker that has passed.
        self._refusals: dict[tuple[str, str], str | None] = {}
        self._is_waiting = False

    def refresh(self) -> None:
        """Look at the workers that came, and forget those that went."""
        workers = self._client.sync(self._client.scheduler.identity, callback_timeout=_LONGEST_SILENCE)["workers"]
        keys = {address: (address, worker["local_directory"]) for address, worker in workers.items()}
        new = self._faults([address for address, key in keys.items() if key not in self._refusals])
        for address, fault in new.items():
            name = workers[address]["name"]
            called = address if name == address else f"{name} ({address})"
            self._refusals[keys[address]] = fault and f"the Dask worker {called} is refused: {fault}"
        refused = {address: reason for address, key in keys.items() if (reason := self._refusals.get(key))}
        if workers and len(refused) == len(workers):
            others = f"; {len(workers) - 1} more are refused too" if len(workers) > 1 else ""
            raise OpenMetaError(f"{next(iter(refused.values()))}{others}")
        for address in new.keys() & refused.keys():
            logger.warning("%s", refused[address])
        for address in self.threads.keys() - workers.keys():
            logger.warning("the Dask worker %s has gone; its work goes to the others", address)
        if not workers and not self._is_waiting:
            logger.warning("the Dask cluster has no worker; waiting for one")
        self.threads = {address: each["nthreads"] for address, each in workers.items() if address not in refused}
        self.has_refused, self._is_waiting = bool(refused), not workers

    def _faults(self, addresses: list[str]) -> dict[str, str | None]:
        """Return what is wrong with each of these workers that answers."""
        libraries = self._libraries

        # Nested, it travels with its code, and so can answer where openmeta is of another version or absent.
        def introduce() -> dict[str, str | None]:
            found: dict[str, str | None] = {}
            try:
                from openmeta._version import __version__

                found["openmeta"] = __version__
                from openmeta.runner.remote import software
            except ImportError:
                return found
            return dict(software(libraries))

        # Another Python may crash on our bytecode, so it is first asked by a function that it has itself.
        pythons = self._ask(platform.python_version_tuple, addresses)
        found = {address: {"Python": ".".join(each[:2])} for address, each in pythons.items()}
        alike = [address for address, each in found.items() if self.software[0] in each.items()]
        answers = self._ask(introduce, alike)
        return {
            address: self._fault(own, answers.get(address, {}))
            for address, own in found.items()
            if address in answers or address not in alike
        }

    def _ask(self, question: Any, addresses: list[str]) -> dict[str, Any]:
        """A worker that cannot be reached has gone, or is asked again next time."""
        answers = self._client.run(question, workers=addresses, on_error="return") if addresses else {}
        return {address: answer for address, answer in answers.items() if not isinstance(answer, OSError)}

    def _fault(self, python: dict[str, str], answer: dict[str, str | None] | Exception) -> str | None:
        release = dict(self.software)["openmeta"]
        if isinstance(answer, Exception):
            return f"it cannot run openmeta {release} ({type(answer).__name__}: {answer})"
        for name, ours in self.software:
            if (theirs := (answer | python).get(name)) == ours:
                continue
            if name == "code":
                return f"its openmeta {release} has other code than this command's; install the same checkout on both"
            return f"it has {f'{name} {theirs}' if theirs else f'no {name}'}, and this command has {name} {ours}"
        return None
