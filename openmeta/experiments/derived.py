"""Tasks made from others: with fewer rows, or split by another procedure."""

from dataclasses import replace

import numpy as np

from openmeta.data.split_rules import strata
from openmeta.data.splits import make_splits, restricted
from openmeta.data.task import Task
from openmeta.store.store import Store


def derived_name(name: str, procedure: str | None, max_rows: int | None) -> str:
    return "/".join([name, *([f"max{max_rows}"] if max_rows else []), *([procedure] if procedure else [])])


def derive(store: Store, task_id: int, procedure: str | None, max_rows: int | None) -> int:
    """Return the task with at most `max_rows` rows and split by `procedure`, which is itself if nothing would change.

    Its rule for splitting holds in both cases. A cut-down dataset stays in its original's `group`.
    """
    task = store.tasks.load(task_id)
    is_resplit = procedure not in (None, task.splits.procedure)
    if max_rows and np.count_nonzero(task.dataset.labelled) > max_rows:
        rows = stratified_sample(task.dataset.y, max_rows)
        dataset = replace(task.dataset.take(rows), name=f"{task.dataset.name}/max{max_rows}")
        if is_resplit or task.rule.is_by_row:
            task = Task(dataset, make_splits(dataset, procedure or task.splits.procedure))
        else:
            task = Task(dataset, restricted(task, rows))
    elif procedure and is_resplit:
        task = Task(task.dataset, make_splits(task.dataset, procedure))
    with store.transaction():
        derived = store.tasks.add(task, derived_name(store.tasks.name(task_id), procedure, max_rows))
        if derived != task_id:
            group = {"group": store.tasks.dataset_name(task_id)}
            store.tasks.set_properties(derived, group | store.tasks.properties(task_id))
    return derived


def stratified_sample(y: np.ndarray, size: int) -> np.ndarray:
    """Return `size` labelled rows, in file order, with the classes in their shares; always the same ones."""
    # RandomState's stream is frozen, and task hashes depend on it.
    shuffled = np.random.RandomState(1).permutation(np.flatnonzero(~np.isnan(y) & (strata(y) >= 0)))
    by_class = shuffled[np.argsort(strata(y)[shuffled], kind="stable")]
    return np.sort(by_class[((np.arange(size) + 0.5) * len(by_class) / size).astype(int)])
