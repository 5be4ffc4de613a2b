"""Qualities of datasets, each with its source."""

from collections.abc import Iterable, Mapping

from openmeta.store.database import Database
from openmeta.store.runs import LOCAL
from openmeta.store.tasks import Tasks


class Qualities:
    def __init__(self, database: Database, tasks: Tasks) -> None:
        self._database, self._tasks = database, tasks

    def put(
        self,
        dataset_id: int,
        source: str,
        values: Mapping[str, float | None],
        reasons: Mapping[str, str | None] | None = None,
        version: str | None = None,
    ) -> None:
        """`source` is `local`, a server's name or an imported file's. An undefined value is None."""
        rows = [(dataset_id, source, name, value, (reasons or {}).get(name), version) for name, value in values.items()]
        self._database.write_many("INSERT OR REPLACE INTO quality VALUES (?, ?, ?, ?, ?, ?)", rows)

    def compute_missing(self, task_ids: Iterable[int]) -> None:
        """Compute our own qualities for those of the tasks whose data is here and that lack current ones."""
        from openmeta.qualities.catalogue import VERSION, compute_qualities

        query = "SELECT DISTINCT dataset_id FROM quality WHERE source = ? AND version = ?"
        current = set(self._database.column(query, (LOCAL, str(VERSION))))
        with_data = {self._tasks.dataset_id(task_id) for task_id in task_ids if self._tasks.has_data(task_id)}
        for dataset_id in sorted(with_data - current):
            computed = compute_qualities(self._tasks.load_dataset(dataset_id))
            values = {name: quality.value for name, quality in computed.items()}
            reasons = {name: quality.reason for name, quality in computed.items()}
            self.put(dataset_id, LOCAL, values, reasons, str(VERSION))
