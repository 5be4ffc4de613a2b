"""Letting a Dask scheduler see how much work waits, so that an adaptive cluster grows."""

import math
import uuid

from distributed import Client, Future

_SECONDS_EACH = 0.5  # What a scheduler expects of a task that has never run.
_MOST = 5000
_NOWHERE = {"openmeta-backlog": 1}  # A resource that no worker has.


class Backlog:
    """Jobs go only to workers with room, so tasks that can run nowhere stand in for the rest."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.futures: list[Future] = []

    def show(self, seconds: float, has_workers: bool) -> None:
        """A cluster that is not known to adapt is only asked for its first worker."""
        is_adaptive = getattr(self._client.cluster, "_adaptive", None) is not None
        wanted = max(min(math.ceil(seconds / _SECONDS_EACH), _MOST) * is_adaptive, not has_workers)
        if wanted > len(self.futures):
            name, more = f"backlog-{uuid.uuid4().hex}", range(wanted - len(self.futures))
            self.futures += self._client.map(abs, more, key=name, resources=_NOWHERE)
        del self.futures[wanted:]  # Dask forgets a task with its last future.
