"""Merging another cache into ours. It goes in short transactions, and doing it again adds only what is missing."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from sqlite3 import Row

from openmeta.errors import InputError
from openmeta.store.aliases import PUBLIC_SERVER
from openmeta.store.batches import chunks, in_transactions
from openmeta.store.merge.clashes import Clashes
from openmeta.store.merge.other_cache import OtherCache, folder_of, opened
from openmeta.store.merge.runs import RunMerger
from openmeta.store.merge.tasks import TaskMerger
from openmeta.store.qualities import USERS_VERSION
from openmeta.store.runs import LOCAL
from openmeta.store.store import DATABASE_NAME, Store

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class MergeSummary:
    """What the other cache held. `str()` of it is the report for the user."""

    tasks: int
    new_tasks: int
    runs: int
    new_runs: int
    new_local_runs: int  # those that only now count as this cache's own
    completed_runs: int  # ours that had failed, or gained predictions, folds or a publication
    differing_runs: int  # ours, with other scores than theirs; ours stay

    def __str__(self) -> str:
        counts = [f"{self.new_runs:,} new", *([f"{self.completed_runs:,} completed"] if self.completed_runs else [])]
        text = f"Merged {self.runs:,} runs ({', '.join(counts)}) on {self.tasks:,} tasks ({self.new_tasks:,} new)."
        if self.new_local_runs:
            text += f" {self.new_local_runs:,} count as this cache's own: they fill cells, and `publish` uploads them."
        return text


def merge_cache(store: Store, path: Path, origin: str | None) -> MergeSummary:
    """With an `origin`, their local runs and qualities come under that name, and not as ours."""
    folder = folder_of(path.expanduser())
    if folder is None:
        raise InputError(f"{path} is no cache, as it has no {DATABASE_NAME}")
    if store.database.path.exists() and store.database.path.samefile(folder / DATABASE_NAME):
        raise InputError(f"{path} is the cache in use; name the one to merge into with --cache")
    if origin is not None:
        is_server = store.database.value("SELECT 1 FROM alias WHERE server = ? LIMIT 1", (origin,))
        if origin in (LOCAL, PUBLIC_SERVER) or is_server or not origin.strip():
            raise InputError(f"merged runs cannot have the origin {origin!r}; give another --origin")
    with opened(folder) as other:
        if origin is None and other.may_run_its_own_code():
            raise InputError(f"{folder} holds Python modules, which its runs could name; remove them, or give --origin")
        with _attached(store, other):
            return _merge(store, other, origin)


def _merge(store: Store, other: OtherCache, origin: str | None) -> MergeSummary:
    label = origin or other.folder.name
    tasks = TaskMerger(store, other, label)
    tasks.merge()
    for table, key, ids in (("property", "task_id", tasks.task_ids), ("instance", "dataset_id", tasks.dataset_ids)):
        _copy_all(store, table, key, ids)
    _merge_qualities(store, other, tasks.dataset_ids, origin or LOCAL, label)
    runs = RunMerger(store, other, tasks.task_ids, _merge_setups(store, other), origin or LOCAL)
    runs.merge()
    _merge_measures(store, other, runs.run_ids, label)
    total = other.database.value("SELECT count(*) FROM run")
    store.qualities.compute_missing(tasks.task_ids.values())
    for fate, complaints in runs.complaints.items():
        if complaints:
            logger.warning("%d run(s) are %s, such as %s", len(complaints), fate, complaints[0])
    if differing := runs.counts["differing"]:
        own = runs.counts["differing own"]
        advice = f"; with --origin NAME, {own} of theirs come beside" if own else ""
        logger.warning("%d run(s) have other scores here, which stay%s", differing, advice)
    counts = (runs.counts[each] for each in ("new", "new own", "completed", "differing"))
    return MergeSummary(len(tasks.task_ids), tasks.new, total, *counts)


@contextmanager
def _attached(store: Store, other: OtherCache) -> Iterator[None]:
    with store.database.explained():
        connection = store.database.connection(writing=True)
        connection.execute("ATTACH ? AS theirs", (str(other.database.path),))
        try:
            yield
        finally:
            connection.execute("DETACH theirs")


def _copy_all(store: Store, table: str, key: str, ids: Mapping[int, int]) -> None:
    owners = [each for each in store.database.column(f"SELECT DISTINCT {key} FROM theirs.{table}") if each in ids]
    names = ", ".join(store.column("SELECT name FROM pragma_table_info(?, 'main') WHERE name != ?", (table, key)))
    copy = f"INSERT OR IGNORE INTO main.{table} ({key}, {names}) SELECT ?, {names} FROM theirs.{table} WHERE {key} = ?"
    in_transactions(store, owners, lambda their_id: store.database.write(copy, (ids[their_id], their_id)))


def _merge_setups(store: Store, other: OtherCache) -> dict[int, int]:
    """A setup's key is worked out again from its parameters."""
    setup_ids: dict[int, int] = {}

    def add_setups(their_ids: Sequence[int]) -> None:
        added = store.setups.add_many([other.setups.load(each) for each in their_ids])
        setup_ids.update(zip(their_ids, added, strict=True))
        for their_id in their_ids:
            if aliases := other.aliases("setup").get(their_id):
                store.aliases.add_free("setup", setup_ids[their_id], aliases)

    def add_flow(flow: Row) -> None:
        flow_id = store.setups.add_flow(flow["name"], flow["version"], flow["learner"])
        store.aliases.add_free("flow", flow_id, other.aliases("flow")[flow["id"]])

    in_transactions(store, other.database.rows("SELECT * FROM flow ORDER BY id"), add_flow)
    in_transactions(store, chunks(other.database.column("SELECT id FROM setup ORDER BY id"), _ROWS_AT_ONCE), add_setups)
    return setup_ids


def _merge_qualities(store: Store, other: OtherCache, ids: Mapping[int, int], own_source: str, label: str) -> None:
    database, clashes = store.database, Clashes("the quality %s has other values here", label)
    columns = "dataset_id, value, reason"
    query = f"SELECT {columns} FROM quality WHERE source = ? AND name = ?"
    values = "SELECT dataset_id, value FROM quality WHERE source = ? AND name = ?"
    own = "SELECT DISTINCT source, name FROM quality WHERE version IS ? ORDER BY name, source"
    for their_source, name in other.database.rows(own, [USERS_VERSION]):
        source = own_source if their_source == LOCAL else their_source
        rows = [(ids[each], *rest) for each, *rest in other.database.rows(query, (their_source, name)) if each in ids]
        kept_as = clashes.kept_as(
            name,
            [each for _, each in database.rows(own, [USERS_VERSION])],
            partial(_agrees, {row[0]: row[1] for row in rows}, store, values, source),
        )
        database.write_many(
            f"INSERT OR IGNORE INTO quality ({columns}, source, name, version) VALUES (?, ?, ?, ?, ?, ?)",
            [(*row, source, kept_as, USERS_VERSION) for row in rows],
        )
        other.database.write("DELETE FROM quality WHERE source = ? AND name = ?", (their_source, name))
    other.database.write("UPDATE OR REPLACE quality SET source = ? WHERE source = ?", (own_source, LOCAL))
    _copy_all(store, "quality", "dataset_id", ids)


def _merge_measures(store: Store, other: OtherCache, ids: Mapping[int, int], label: str) -> None:
    """Two users may give one name to different functions, which shows in its direction or on a run that both have."""
    query = "SELECT run_id, value FROM other_measure WHERE name = ?"
    names = "SELECT name, sign FROM (SELECT DISTINCT name FROM other_measure) LEFT JOIN measure USING (name) ORDER BY 1"
    clashes = Clashes("the measure %s means something else here", label)

    def is_same(theirs: Mapping[int, float], sign: int, name: str) -> bool | None:
        return store.runs.direction(name) in (None, sign) and _agrees(theirs, store, query, name)

    for name, sign in other.database.rows(names):
        theirs = {ids[each]: value for each, value in other.database.rows(query, (name,)) if each in ids}
        kept_as = name
        if sign:
            ours = store.database.column("SELECT name FROM measure")
            kept_as = clashes.kept_as(name, ours, partial(is_same, theirs, sign))
            store.database.write("INSERT OR IGNORE INTO measure (name, sign) VALUES (?, ?)", (kept_as, sign))
        rows = [(run_id, kept_as, value) for run_id, value in theirs.items()]
        insert = partial(store.database.write_many, "INSERT OR IGNORE INTO other_measure VALUES (?, ?, ?)")
        in_transactions(store, chunks(rows, _ROWS_AT_ONCE), insert)


def _agrees(theirs: Mapping[int, float | None], store: Store, query: str, *arguments: str) -> bool | None:
    """With the ids and values that the query finds here. None if no id has a value on both sides."""
    pairs = ((value, theirs.get(key)) for key, value in store.database.rows(query, arguments))
    gaps = [abs(one - other) / max(abs(one), 1) for one, other in pairs if one is not None and other is not None]
    return not any(gap > 1e-9 for gap in gaps) if gaps else None
