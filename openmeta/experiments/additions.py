"""Qualities on request, and a user's own qualities and measures, written as plain functions."""

import json
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from openmeta.errors import InputError
from openmeta.measures.catalogue import is_measure
from openmeta.qualities.catalogue import DEFINITIONS
from openmeta.qualities.group import Quality
from openmeta.runner.work import reason_for
from openmeta.store import listings
from openmeta.store.qualities import USERS_VERSION
from openmeta.store.runs import LOCAL, RunQuery
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.store import Store

logger = logging.getLogger(__name__)
_AMONG = "IN (SELECT value FROM json_each(?))"


def qualities_table(store: Store, task_ids: Sequence[int], groups: Sequence[str]) -> pd.DataFrame:
    """A row per task, with the named groups' qualities, or else with all of ours that it has."""
    from openmeta.qualities.on_request import find_groups

    names = [name for group in find_groups(groups) for name in group.definitions]
    store.qualities.compute_groups(task_ids, groups)
    rows = store.sql(
        f"SELECT task, name, value FROM qualities JOIN tasks USING (dataset_id) WHERE source = ? AND task_id {_AMONG}",
        [LOCAL, json.dumps(list(task_ids))],
    )
    table = rows.pivot(index="task", columns="name", values="value")
    table = table[[name for name in names or table.columns if name in table]].rename_axis(columns=None)
    if table.empty:
        raise _no_data()
    if lacking := len(task_ids) - len(table):
        logger.warning("left out %d task(s) whose data is not in the cache", lacking)
    return table.reset_index()


def add_quality(store: Store, name: str, function: Callable[..., Any], task_ids: Sequence[int]) -> pd.DataFrame:
    from openmeta.qualities.on_request import groups_named_in

    _check(name, function, is_taken=lambda: name in DEFINITIONS or bool(groups_named_in(name)))
    dataset_ids = dict.fromkeys(store.tasks.dataset_id(each) for each in task_ids if store.tasks.has_data(each))
    if not dataset_ids:
        raise _no_data()

    def arguments(dataset_id: int) -> tuple[pd.DataFrame, pd.Series]:
        dataset = store.tasks.load_dataset(dataset_id)
        frame = dataset.to_frame()[dataset.labelled]
        return frame.iloc[:, :-1], frame.iloc[:, -1]

    outcomes = _outcomes(name, "dataset", function, {each: partial(arguments, each) for each in dataset_ids})
    with store.transaction():
        store.qualities.delete(LOCAL, name)
        for dataset_id, outcome in outcomes.items():
            store.qualities.put(dataset_id, LOCAL, {name: outcome.value}, {name: outcome.reason}, USERS_VERSION)
    return store.sql("SELECT dataset, value, reason FROM qualities WHERE source = ? AND name = ?", [LOCAL, name])


def add_measure(
    store: Store, name: str, function: Callable[..., Any], higher_is_better: bool, task_ids: Sequence[int]
) -> pd.DataFrame:
    def is_taken() -> bool:
        is_stored = store.value("SELECT 1 FROM other_results WHERE measure = ?", (name,))
        return is_measure(name) or name in MEASURE_COLUMNS or (bool(is_stored) and store.runs.direction(name) is None)

    _check(name, function, is_taken)
    query = RunQuery(tasks=task_ids).select("run_id, task_id, has_predictions")
    runs = store.rows(f"{query} AND status != 'failed' ORDER BY task_id")
    usable = {run_id: task_id for run_id, task_id, file in runs if file and store.tasks.has_data(task_id)}
    if not usable:
        raise InputError("no run on these tasks has predictions; run some, or pull runs with --predictions")
    if lacking := len(runs) - len(usable):
        logger.warning("%s run(s) came without predictions, and get no %s", f"{lacking:,}", name)
    load = lru_cache(maxsize=1)(lambda task_id: store.tasks.load_dataset(store.tasks.dataset_id(task_id)))

    def arguments(run_id: int) -> tuple[pd.DataFrame]:
        lines = listings.predictions(store, run_id, load(usable[run_id]))
        is_last = lines["sample"] == lines.groupby(["repeat", "fold"])["sample"].transform("max")
        return (lines[is_last & lines["label"].notna()].reset_index(drop=True),)

    outcomes = _outcomes(name, "run", function, {each: partial(arguments, each) for each in usable})
    values = {run_id: outcome.value for run_id, outcome in outcomes.items() if outcome.value is not None}
    store.runs.replace_measure(name, values, higher_is_better)
    return store.sql("SELECT * FROM other_results WHERE measure = ? ORDER BY run_id", [name])


def _check(name: str, function: Any, is_taken: Callable[[], bool]) -> None:
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(f"a name must be letters, digits and underscores, not {name!r}")
    if not callable(function):
        raise InputError(f"{name} needs a function, not {function!r:.60}")
    if is_taken():
        raise InputError(f"the name {name} is taken; choose another")


def _outcomes(
    name: str, noun: str, function: Callable[..., Any], arguments: Mapping[int, Callable[[], tuple[Any, ...]]]
) -> dict[int, Quality]:
    """A value or a reason for each key. A function that gives no value at all is a mistake, and nothing is stored."""
    outcomes, last_error = {}, None
    for key, load in arguments.items():
        given = load()
        try:
            value = function(*given)
            if np.ndim(value):
                raise TypeError("the function must return one number")
            number = math.nan if value is None else float(value)
            outcomes[key] = Quality(number) if math.isfinite(number) else Quality(None, f"the function gave {value}")
        except Exception as error:
            outcomes[key], last_error = Quality(None, reason_for(error)), error
    reasons = [outcome.reason for outcome in outcomes.values() if outcome.value is None]
    if len(reasons) == len(outcomes):
        raise InputError(f"{name} has no value for any {noun}: {reasons[-1]}") from last_error
    if reasons:
        logger.warning("%s has no value for %d %s(s): %s", name, len(reasons), noun, reasons[0])
    return outcomes


def _no_data() -> InputError:
    return InputError("none of these tasks has its data in the cache; `openmeta pull task ID` or `add FILE` brings it")
