"""What the cache holds, as tables for people."""

import json
from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from openmeta.data.table import decode
from openmeta.data.task import Dataset
from openmeta.errors import InputError
from openmeta.store.store import Store

_AMONG = "IN (SELECT value FROM json_each(?))"
_COUNT = (
    "(SELECT CAST(value AS INTEGER) FROM quality WHERE dataset_id = tasks.dataset_id AND name = '{}' "
    "ORDER BY source != 'local' LIMIT 1)"
)


def tasks(store: Store, task_ids: Iterable[int]) -> pd.DataFrame:
    counts = {"rows": "NumberOfInstances", "attributes": "NumberOfFeatures", "classes": "NumberOfClasses"}
    columns = ", ".join(f"{_COUNT.format(quality)} AS {name}" for name, quality in counts.items())
    return store.table(
        f"SELECT task, dataset, target, kind, procedure, {columns}, has_data, "
        "(SELECT count(*) FROM run WHERE task_id = tasks.task_id) AS runs FROM tasks "
        "JOIN (SELECT value, min(key) AS place FROM json_each(?) GROUP BY value) ON value = task_id ORDER BY place",
        _ids(task_ids),
    )


def suites(store: Store) -> pd.DataFrame:
    return store.table("SELECT suite, count(*) AS tasks FROM suites GROUP BY suite")


def results_by_flow(store: Store, run_ids: Iterable[int]) -> pd.DataFrame:
    return store.table(
        "SELECT flow, count(*) AS runs, count(DISTINCT task_id) AS tasks, count(DISTINCT setup_id) AS setups, "
        "sum(status = 'failed') AS failed, sum(status = 'unscored') AS unscored "
        f"FROM results WHERE run_id {_AMONG} GROUP BY flow ORDER BY runs DESC, flow",
        _ids(run_ids),
    )


def predictions(store: Store, run_id: int, dataset: Dataset | None = None) -> pd.DataFrame:
    """`dataset` is the run's, for a caller who has loaded it already."""
    task_id = store.runs.load(run_id).task_id
    stored = store.runs.predictions(run_id)
    if stored is None:
        raise InputError(f"run {run_id} came without predictions: it failed, or was pulled, imported or restored")
    dataset = store.tasks.load(task_id).dataset if dataset is None else dataset
    columns = {name: getattr(stored, name) for name in ("repeat", "fold", "sample", "row")}
    for name, values in {"label": dataset.y[stored.row], "prediction": stored.predicted}.items():
        columns[name] = decode(dataset.target, values)
    confidences = zip(dataset.classes, stored.probabilities.T, strict=True)
    return pd.DataFrame(columns | {f"confidence.{label}": column for label, column in confidences})


def predictions_of_runs(store: Store, run_ids: Iterable[int]) -> pd.DataFrame:
    """Return the predictions of several runs, one below the other, after `run_id`, `task` and `setup`."""
    run_ids = list(dict.fromkeys(run_ids))
    if not run_ids:
        raise InputError("no run was given; pass run ids, or rows of `results`")
    dataset_of = lru_cache(1)(lambda task_id: store.tasks.load(task_id).dataset)
    parts = []
    for run_id in run_ids:
        run = store.runs.load(run_id)
        [(task, setup, is_stored)] = store.rows(
            "SELECT task, setup, has_predictions FROM results WHERE run_id = ?", [run_id]
        )
        part = predictions(store, run_id, dataset_of(run.task_id) if is_stored else None)
        parts.append(pd.DataFrame({"run_id": run_id, "task": task, "setup": setup}, part.index).join(part))
    return pd.concat(parts, ignore_index=True)


def _ids(ids: Iterable[int]) -> list[str]:
    return [json.dumps([int(each) for each in ids])]
