"""The scores, fold by fold, of the runs in a grid."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from openmeta.analysis.grid import Grid
from openmeta.analysis.picking import best_on_other_folds
from openmeta.analysis.scope import Scope
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.sql import among

_FOLD = ["repeat", "fold"]
_KEYS = ["run_id", *_FOLD, "sample"]
_COLUMNS = [*((name, "i8") for name in _KEYS), ("value", "f8"), ("rows", "f8")]


@dataclass(frozen=True, eq=False)
class FoldScores:
    """One task's scores. `folds` has a row per repeat and fold, and a column per flow that has two or more of them."""

    scope: Scope
    task_id: int
    folds: pd.DataFrame
    optimistic: frozenset[str]  # the flows whose score test labels influenced

    def paired(self, a: str, b: str) -> pd.DataFrame | None:
        """Return the folds on which both flows have a score, or None if they allow no test."""
        if a not in self.folds or b not in self.folds:
            return None
        both = self.folds[list(dict.fromkeys([a, b]))].dropna()
        return both if len(both) > 1 and self.test_ratio is not None else None

    @cached_property
    def test_ratio(self) -> float | None:
        """The mean number of test rows over the mean number of training rows, or None if it is unknown."""
        store = self.scope.store
        query = "SELECT coalesce(procedure, ''), time_column, has_data FROM tasks WHERE task_id = ?"
        [(procedure, time_column, has_data)] = store.rows(query, [self.task_id])
        if time_column is None and (folds := re.fullmatch(r"(?:curve)?(?:\d+x)?([2-9]|[1-9]\d+)", procedure)):
            return 1 / (int(folds[1]) - 1)
        if has_data:
            splits = {(each.repeat, each.fold): each for each in store.tasks.load(self.task_id).splits}.values()
            return sum(len(each.test) for each in splits) / sum(len(each.train) for each in splits)
        if held_out := re.fullmatch(r"holdout([1-9]\d?)", procedure):
            return int(held_out[1]) / (100 - int(held_out[1]))
        # Folds that came without a description are taken for cross-validation.
        count = self.folds.index.get_level_values("fold").nunique()
        return 1 / (count - 1) if count > 1 and time_column is None else None


def fold_scores(cells: Grid) -> Iterator[FoldScores]:
    """Yield the fold scores of each task of a grid, in its order."""
    scope = cells.runs.scope
    picks_by_score = scope.pick in ("best", "optimistic") and not scope.measure.endswith("_seconds")
    chosen = cells.chosen.astype({"name": str}).set_index(["task_id", "name"])
    rivals = (cells.runs.frame if picks_by_score else cells.chosen).astype({"name": str})
    by_task = rivals[rivals["name"].isin(cells.scores.columns)].groupby("task_id")
    for task_id in cells.scores.index:
        runs = by_task.get_group(task_id)
        values, sizes = _read(scope, task_id, runs["run_id"].tolist())
        columns, optimistic = {}, set()
        for name, own in runs.groupby("name"):
            scores = _held_out(scope, values.reindex(columns=own["run_id"]), sizes) if len(own) > 1 else None
            if scores is None:
                run = chosen.loc[task_id, name]
                scores = values.get(run["run_id"])
                is_picked = len(own) > 1 and scope.measure in scope.picked_on_test
                is_optimistic = is_picked or run["protocol"] == "optimistic"
            else:
                is_optimistic = (own["protocol"] == "optimistic").any()
            if scores is not None and scores.count() > 1:
                columns[str(name)] = scores
            if is_optimistic:
                optimistic.add(str(name))
        yield FoldScores(scope, task_id, pd.DataFrame(columns, values.index).dropna(how="all"), frozenset(optimistic))


def _read(scope: Scope, task_id: int, run_ids: list[int]) -> tuple[pd.DataFrame, pd.Series]:
    """Return the measure with a row per fold and a column per run, and the number of test rows in each fold."""
    measure = scope.measure if scope.measure in MEASURE_COLUMNS else "NULL"
    query = (
        f"SELECT run_id, repeat, fold, sample, {measure}, coalesce(number_of_instances, 1) FROM fold_results "
        "WHERE run_id IN (SELECT value FROM json_each(?)) ORDER BY sample"
    )
    rows = pd.DataFrame(scope.store.arrays(query, _COLUMNS, [json.dumps(run_ids)]))
    if scope.store.value("SELECT procedure FROM tasks WHERE task_id = ?", [task_id]) == "loo":
        rows = rows[:0]  # On one row a measure is undefined or another one: the rmse is then the absolute error.
    elif scope.definition().scorer is not None:
        scored = _from_predictions(scope, task_id, run_ids)
        rows["value"] = np.array([scored.get(key, np.nan) for key in map(tuple, rows[_KEYS].to_numpy())], float)
    rows = rows.drop_duplicates(["run_id", *_FOLD], keep="last")  # a learning curve's largest samples
    rows = rows[np.isfinite(rows["value"])]
    return rows.pivot(index=_FOLD, columns="run_id", values="value"), rows.groupby(_FOLD)["rows"].max()


def _from_predictions(scope: Scope, task_id: int, run_ids: list[int]) -> dict[tuple[int, ...], float]:
    """Return a scorer's values by run, repeat, fold and sample. The store keeps only its overall value."""
    from openmeta.measures.scores import score

    store = scope.store
    run_ids = store.column(f"SELECT run_id FROM results WHERE has_predictions AND {among('run_id', run_ids)}")
    if not run_ids:
        return {}
    dataset = store.tasks.load(task_id).dataset
    return {
        (run_id, *key): values.get(scope.measure, np.nan)
        for run_id in run_ids
        if (predictions := store.runs.predictions(run_id)) is not None
        for key, values in score(predictions, dataset, scope.definition()).folds.items()
    }


def _held_out(scope: Scope, values: pd.DataFrame, sizes: pd.Series) -> pd.Series | None:
    """Return each fold's score of the run that is best on the other folds, or None where that cannot be had."""
    if scope.measure in scope.picked_on_test and (scope.measure not in MEASURE_COLUMNS or values.isna().any(axis=None)):
        return None  # The overall score, which may be shown in their place, was picked on the test rows.
    values = values.dropna()
    repeats = values.index.get_level_values("repeat")
    if scope.pick != "best" or values.empty or repeats.value_counts().min() < 2:
        return None
    by_run = values.to_numpy().T
    losses = -scope.sign(scope.measure) * by_run
    is_chosen = best_on_other_folds(losses, repeats.to_numpy(), sizes[values.index].to_numpy())
    return pd.Series(np.average(by_run, axis=0, weights=is_chosen), values.index)
