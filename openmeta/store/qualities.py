"""Qualities of datasets, each with its source."""

import logging
from collections.abc import Iterable, Mapping, Sequence

from openmeta.data.task import is_split_by_row
from openmeta.qualities.catalogue import GROUPS, VERSION, compute_qualities
from openmeta.qualities.group import Group
from openmeta.store.database import Database
from openmeta.store.runs import LOCAL
from openmeta.store.tasks import Tasks

logger = logging.getLogger(__name__)

USERS_VERSION = "user"  # marks a quality that the user defined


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

    def delete(self, source: str, name: str) -> None:
        self._database.write("DELETE FROM quality WHERE source = ? AND name = ?", (source, name))

    def compute_missing(self, task_ids: Iterable[int]) -> None:
        """Compute our own qualities for those of the tasks whose data is here and that lack current ones."""
        self.compute_for_datasets(self._with_data(task_ids))

    def compute_groups(self, task_ids: Sequence[int], names: Sequence[str]) -> None:
        """The same, with the named groups of those that are computed on request."""
        self.compute_missing(task_ids)
        if names:
            from openmeta.qualities.on_request import find_groups

            for group in find_groups(names):
                self.compute_for_datasets(self._with_data(task_ids), [group])

    def compute_named(self, task_ids: Sequence[int], text: str) -> None:
        """The same, with the groups that a name or a condition calls for."""
        from openmeta.qualities.on_request import groups_named_in

        self.compute_groups(task_ids, groups_named_in(text))

    def compute_for_datasets(self, dataset_ids: set[int], groups: Sequence[Group] = GROUPS) -> None:
        """Compute groups of qualities for those of the datasets that lack current ones. Their data must be here."""
        # The groups are stored together, so one name stands for all.
        query = "SELECT dataset_id, version FROM quality WHERE source = ? AND name = ?"
        stored = dict(map(tuple, self._database.rows(query, (LOCAL, next(iter(groups[0].definitions))))))
        ruled = self._tasks_with_rules() if groups[0].splits_rows else {}
        versions = {each: f"{VERSION}/{ruled[each][1]}" if each in ruled else str(VERSION) for each in dataset_ids}
        missing = sorted(each for each in dataset_ids if stored.get(each) != versions[each])
        if groups is not GROUPS and missing:
            logger.info("computing the group %s for %d dataset(s)", groups[0].name, len(missing))
        for dataset_id in missing:
            if dataset_id in ruled:
                computed = compute_qualities(self._tasks.load(ruled[dataset_id][0]).dataset, groups)
            else:
                computed = compute_qualities(self._tasks.load_dataset(dataset_id), groups)
            values = {name: quality.value for name, quality in computed.items()}
            reasons = {name: quality.reason for name, quality in computed.items()}
            self.put(dataset_id, LOCAL, values, reasons, versions[dataset_id])

    def _with_data(self, task_ids: Iterable[int]) -> set[int]:
        return {self._tasks.dataset_id(task_id) for task_id in task_ids if self._tasks.has_data(task_id)}

    def _tasks_with_rules(self) -> dict[int, tuple[int, str]]:
        """Return, by dataset, the id and hash of its first task that is split by group or time."""
        query = "SELECT dataset_id, id, hash, procedure FROM task WHERE splits_hash NOT NULL ORDER BY id DESC"
        return {row[0]: (row[1], row[2][:8]) for row in self._database.rows(query) if not is_split_by_row(row[3])}
