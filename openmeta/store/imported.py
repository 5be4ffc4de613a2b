"""What importing tables needs of the database, beside storing runs."""

from collections.abc import Collection

from openmeta.data.kinds import TASK_KINDS
from openmeta.store.aliases import USER
from openmeta.store.sql import among
from openmeta.store.store import Store


def foreign_instances(store: Store, origin: str) -> set[int]:
    """Return the tasks that are only a name, and belong to an ASlib scenario other than this origin's."""
    query = (
        "SELECT task_id FROM property JOIN task ON task.id = task_id "
        "WHERE property.name IN ('scenario', 'cv_fold') AND hash IS NULL "
        "EXCEPT SELECT local_id FROM alias WHERE kind = 'task' AND server != ? "
        "EXCEPT SELECT task_id FROM run WHERE origin = ? "
        "EXCEPT SELECT task_id FROM property WHERE name = 'scenario' AND value = ?"
    )
    return set(store.column(query, (USER, origin, origin)))


def set_kind(store: Store, task_id: int, kind: str) -> None:
    """Record that a task without data is for classification or regression."""
    if kind in TASK_KINDS and store.tasks.hash(task_id) is None:
        store.tasks.set_kind(task_id, kind)


def withdraw_qualities(store: Store, origin: str, version: str, dataset_ids: Collection[int]) -> None:
    """Delete the qualities that one file gave before, unless it now describes other datasets altogether."""
    of_file = "FROM quality WHERE source = ? AND version = ?"
    if store.value(f"SELECT 1 {of_file} AND {among('dataset_id', dataset_ids)}", (origin, version)):
        store.database.write(f"DELETE {of_file}", (origin, version))


def drop_unused_tasks(store: Store, task_ids: Collection[int]) -> None:
    """Delete those of the tasks that are only a name, with neither runs nor qualities."""
    unused = store.column(
        f"SELECT id FROM task WHERE {among('id', task_ids)} AND hash IS NULL EXCEPT SELECT task_id FROM run "
        "EXCEPT SELECT task.id FROM task JOIN quality USING (dataset_id) "
        "EXCEPT SELECT local_id FROM alias WHERE kind = 'task' AND server != ?",
        (USER,),
    )
    store.database.write(f"DELETE FROM task WHERE {among('id', unused)}")
    store.database.write(f"DELETE FROM alias WHERE kind = 'task' AND {among('local_id', unused)}")
