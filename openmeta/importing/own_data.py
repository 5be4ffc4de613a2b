"""The user's own data as tasks: one file, or many that an index lists."""

import logging
import os
import re
from collections.abc import Sequence, Sized
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from openmeta.data.columns import listed
from openmeta.data.kinds import TASK_KINDS
from openmeta.data.readers import Source, is_frame, read_dataset
from openmeta.data.splits import make_splits, read_folds, splits_from_folds
from openmeta.data.task import Task
from openmeta.errors import InputError, unknown
from openmeta.flows.setup import Scalar
from openmeta.importing.result_table import ResultTable
from openmeta.store.store import Store

logger = logging.getLogger(__name__)
_OPTIONS = ("file", "target", "name", "ignore", "folds", "group_column", "time_column", "keep")


def read_task(
    source: Source,
    target: str | None = None,
    name: str | None = None,
    ignore: Sequence[str] = (),
    folds: str | Path | Sequence[int] | None = None,
    procedure: str | None = None,
    kind: str | None = None,
    **roles: Any,
) -> Task:
    """Return the task for a table. The `roles` are `group`, `time` and `keep`, as in `dataset_from_frame`."""
    if folds is not None and procedure is not None:
        raise InputError("give either your own folds or a procedure, not both")
    if not (isinstance(source, str | os.PathLike) or is_frame(source)):
        raise InputError(f"the data must be a file or a DataFrame with the classes in it, not {type(source).__name__}")
    if pd.api.types.is_list_like(target):
        raise InputError("the target is the name of a column; put the classes into the table, as in X.assign(y=y)")
    if is_frame(source) and not name:
        raise InputError("a DataFrame has no file to be named after; give it a name")
    dataset = read_dataset(source, target, ignore, name, kind, **roles)
    if folds is None:
        return Task(dataset, make_splits(dataset, procedure or "1x10"))
    if isinstance(folds, str | Path):
        return Task(dataset, read_folds(folds, dataset))
    if not isinstance(folds, Sized) or any(isinstance(each, tuple) for each in folds):
        raise InputError("folds must hold one fold number per row, not a splitter or its pairs of rows")
    return Task(dataset, splits_from_folds(dataset, np.asarray(folds)))


def add_tasks(store: Store, tasks: Sequence[tuple[Task, dict[str, Scalar]]], suite: str | None) -> list[int]:
    """Store tasks under their datasets' names, with their properties: all of them, or none."""
    if suite is not None and not str(suite).strip():
        raise InputError("a suite's name cannot be empty")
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
    """Return a task per row, with its properties. Paths are relative to the index."""
    index = ResultTable(path, verbatim=_OPTIONS)
    options = [index.texts(index.take(role)) for role in _OPTIONS]
    if "file" not in index.detected:
        raise InputError(f"the index {path} needs a column named 'file', but has {listed(list(index.frame))}")
    tasks = []
    rows = zip(*options, index.properties(), strict=True)
    for number, (file, target, name, ignored, folds, group, time, kept, properties) in enumerate(rows, 1):
        kind = str(properties.get("kind")).lower()
        try:
            if not file:
                raise InputError("it names no file")
            if kind not in TASK_KINDS and get_close_matches(kind, TASK_KINDS, cutoff=0.8):
                raise unknown("kind", kind, TASK_KINDS)
            task = read_task(
                path.parent / file,
                target or None,
                name or None,
                _names(ignored),
                folds=path.parent / folds if folds else None,
                procedure=None if folds else procedure,
                kind=kind if kind in TASK_KINDS else None,
                group=group or None,
                time=time or None,
                keep=_names(kept),
            )
        except InputError as error:
            raise InputError(f"{path}, entry {number}: {error}") from None
        tasks.append((task, properties))
    return tasks


def _names(cell: str) -> list[str]:
    return [name for name in re.split(r"\s*[;,]\s*", cell) if name]
