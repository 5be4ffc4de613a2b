"""The dataset behind whatever a user names: a task, a file or a DataFrame."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from openmeta.data.readers import read_dataset
from openmeta.data.task import Dataset
from openmeta.errors import InputError
from openmeta.exchange.client import Client
from openmeta.exchange.pull import ensure_data
from openmeta.experiments.cells import find_tasks
from openmeta.store.aliases import USER
from openmeta.store.store import Store


def dataset_from(
    store: Store,
    client: Client,
    source: int | str | Path | pd.DataFrame,
    target: str | None,
    name: str | None,
    ignore: Sequence[str],
    **roles: Any,
) -> tuple[Dataset, int | None]:
    """Return the dataset, and the id of its task if a task is named. No file becomes one. `roles` are as for `add`."""
    reading = {"target": target, "ignore": ignore, **roles}
    if (task_id := _named_task(store, client, source, reading)) is not None:
        return store.tasks.load(task_id).dataset, task_id
    if isinstance(source, pd.DataFrame):
        return read_dataset(source, target, ignore, name or "data", **roles), None
    return read_dataset(str(source), target, ignore, name or None, **roles), None


def _named_task(
    store: Store, client: Client, source: int | str | Path | pd.DataFrame, reading: dict[str, Any]
) -> int | None:
    """Return the named task, with its data. None if there is such a file, or the name has a suffix and no task."""
    if isinstance(source, Path | pd.DataFrame):
        return None
    source = str(getattr(source, "task_id", source))
    if Path(source).is_file() or (Path(source).suffix and not store.aliases.find(USER, "task", source)):
        return None
    for option in (name for name, value in reading.items() if value):
        raise InputError(f"the task {source} has its target and attributes already; --{option} is for files")
    (task_id,) = find_tasks(store, client, [source], None, None)
    return ensure_data(store, client, task_id)
