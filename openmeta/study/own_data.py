"""The user's own data as tasks: one file, or many that an index lists."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from openmeta.data.encoding import label_text
from openmeta.data.readers import read_dataset, read_frame
from openmeta.data.splits import make_splits, read_folds, splits_from_folds
from openmeta.data.task import Task
from openmeta.errors import InputError, unknown
from openmeta.flows.setup import Scalar
from openmeta.store.store import Store

logger = logging.getLogger(__name__)


def read_task(
    source: str | Path | pd.DataFrame,
    target: str | None = None,
    name: str | None = None,
    ignore: Sequence[str] = (),
    folds: str | Path | Sequence[int] | None = None,
    procedure: str | None = None,
) -> Task:
    if folds is not None and procedure is not None:
        raise InputError("give either your own folds or a procedure, not both")
    if isinstance(source, pd.DataFrame) and not name:
        raise InputError("a DataFrame has no file to be named after; give it a name")
    dataset = read_dataset(source, target, ignore, name)
    if folds is None:
        return Task(dataset, make_splits(dataset, procedure or "1x10"))
    if isinstance(folds, str | Path):
        return Task(dataset, read_folds(folds, dataset))
    return Task(dataset, splits_from_folds(dataset, np.asarray(folds)))


def add_tasks(store: Store, tasks: Sequence[tuple[Task, dict[str, Scalar]]], suite: str | None) -> list[int]:
    """Store tasks under their datasets' names, with their properties: all of them, or none."""
    hashes: dict[str, str] = {}
    for task, _ in tasks:
        store.tasks.check_name(task.dataset.name, task.hash)
        if hashes.setdefault(task.dataset.name, task.hash) != task.hash:
            raise InputError(f"two different datasets are named {task.dataset.name!r}")
    with store.transaction():
        task_ids = [store.tasks.add(task, task.dataset.name) for task, _ in tasks]
        for task_id, (task, properties) in zip(task_ids, tasks, strict=True):
            store.tasks.set_properties(task_id, properties)
            if (known_as := store.tasks.name(task_id)) != task.dataset.name:
                logger.warning(
                    "%s has the data and folds of task %s, so they are one task", task.dataset.name, known_as
                )
        if suite is not None:
            store.tasks.add_suite(suite, task_ids)
    store.qualities.compute_missing(task_ids)
    return task_ids


def read_index(path: Path, procedure: str | None) -> list[tuple[Task, dict[str, Scalar]]]:
    """A task per row. Paths are relative to the index, and columns that say nothing of reading are properties."""
    index = read_frame(path)
    if "file" not in index:
        raise unknown("column", "file", index.columns, f"in the index {path}")
    tasks = []
    for number, (_, cells) in enumerate(index.astype(object).iterrows(), 1):
        row = {str(column): _plain(value) for column, value in cells.items() if not pd.isna(value)}
        file, target, name, ignored, folds = (
            label_text(row.pop(column)) if column in row else None
            for column in ("file", "target", "name", "ignore_attributes", "folds")
        )
        try:
            if file is None:
                raise InputError("it names no file")
            ignore = [column for column in re.split(r"\s*[;,]\s*", ignored or "") if column]
            own_folds = path.parent / folds if folds else None
            task = read_task(path.parent / file, target, name, ignore, own_folds, None if folds else procedure)
        except InputError as error:
            raise InputError(f"{path}, entry {number}: {error}") from None
        tasks.append((task, row))
    if not tasks:
        raise InputError(f"the index {path} lists no file")
    return tasks


def _plain(value: Any) -> Scalar:
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return str(value)
