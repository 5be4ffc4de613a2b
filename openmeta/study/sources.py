"""The dataset behind whatever a user names: a task, a file or a DataFrame."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from openmeta.data.readers import read_dataset
from openmeta.data.task import Dataset
from openmeta.errors import InputError
from openmeta.exchange.client import Client
from openmeta.exchange.pull import ensure_data
from openmeta.store.aliases import USER
from openmeta.store.store import Store
from openmeta.study.cells import find_tasks


def dataset_from(
    store: Store,
    client: Client,
    source: int | str | Path | pd.DataFrame,
    target: str | None,
    name: str | None,
    ignore: Sequence[str],
) -> Dataset:
    """A name is a file's if there is such a file, or if it has a suffix and no task has it. No file becomes a task."""
    if not isinstance(source, Path | pd.DataFrame):
        source = str(getattr(source, "task_id", source))
        if not Path(source).is_file() and (not Path(source).suffix or store.aliases.find(USER, "task", source)):
            if target or ignore:
                raise InputError(f"the task {source} has its target and attributes already; --target is for files")
            (task_id,) = find_tasks(store, client, [source], None, None)
            return store.tasks.load(ensure_data(store, client, task_id)).dataset
    return read_dataset(source, target, ignore, name or ("data" if isinstance(source, pd.DataFrame) else None))
