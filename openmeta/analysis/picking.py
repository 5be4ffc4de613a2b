"""The one run that counts, of a flow's runs on a task."""

from __future__ import annotations

import json

import numpy as np
import pandas as pd

from openmeta.analysis.scope import Scope
from openmeta.store.schema import MEASURE_COLUMNS

PICK_NOTES = {
    "default": "Each flow is taken at its default settings, unless its name gives others; of several such runs on a "
    "task, the median one counts.",
    "median": "Of a flow's runs on a task, whatever their settings, the median one counts.",
    "best": "Of a flow's runs on a task, whatever their settings, the best one counts. Where their folds are stored, "
    "each fold scores the run that is best on the other folds.",
    "optimistic": "Of a flow's runs on a task, whatever their settings, the best one counts.",
}
_FOLD_COLUMNS = [*((name, "i8") for name in ("run_id", "repeat", "fold", "sample")), ("value", "f8"), ("rows", "f8")]


def picked(scope: Scope, runs: pd.DataFrame, column: str = "score", measure: str | None = None) -> pd.DataFrame:
    """Return a row for each `name` and `task_id`, judged by a column of `measure` without gaps."""
    measure, is_best = measure or scope.measure, scope.pick in ("best", "optimistic")
    names, distinct = pd.factorize(runs["name"])
    tasks, found = pd.factorize(runs["task_id"])
    cells = tasks * len(distinct) + names
    rows = np.arange(len(runs))
    if scope.pick == "default":  # Known defaults go before unknown settings.
        sureness = runs["is_default"].astype(float).fillna(-1)
        rows = np.flatnonzero(sureness == sureness.groupby(cells).transform("max"))
    losses = -scope.sign(measure) * runs[column].to_numpy(float)
    if is_best:  # Spares most of the sorting.
        least = np.full(len(found) * len(distinct), np.inf)
        np.minimum.at(least, cells, losses)
        rows = np.flatnonzero(losses == least[cells])
    rows = rows[np.lexsort((runs["run_id"].to_numpy()[rows], losses[rows], cells[rows]))]
    _, starts, sizes = np.unique(cells[rows], return_index=True, return_counts=True)
    setups = runs["setup_id"].iloc[rows].groupby(cells[rows])
    rows = rows[starts if is_best else starts + sizes // 2]
    chosen = runs.iloc[rows].assign(setups_differ=(setups.min() != setups.max()).to_numpy())
    if not is_best or measure.endswith("_seconds"):
        return chosen
    is_contested = np.bincount(cells)[cells] > 1
    contested = pd.DataFrame({"cell": cells, "run_id": runs["run_id"].to_numpy(), "loss": losses})[is_contested]
    held_out = pd.Series(_held_out_losses(scope, contested, measure), dtype=float).reindex(cells[rows]).to_numpy()
    scores = np.where(np.isnan(held_out), chosen[column], -scope.sign(measure) * held_out)
    same = [column, *(["score", f"measure {measure}"] if measure == scope.measure else [])]
    on_test = is_contested[rows] & np.isnan(held_out)
    if on_test.any():
        scope.picked_on_test.add(measure)
    return chosen.assign(**{name: scores for name in same if name in chosen})


def _held_out_losses(scope: Scope, runs: pd.DataFrame, measure: str) -> dict[int, float]:
    """Return the loss of choosing honestly, for each cell whose runs all have the measure on their folds."""
    store, losses = scope.store, {}
    if scope.pick != "best" or measure not in MEASURE_COLUMNS or not store.value("SELECT 1 FROM fold_results LIMIT 1"):
        return {}
    query = (
        f"SELECT run_id, repeat, fold, sample, {measure}, coalesce(number_of_instances, 1) FROM fold_results "
        "WHERE run_id IN (SELECT value FROM json_each(?)) ORDER BY run_id, repeat, fold, sample"
    )
    for cell, own in runs.sort_values("run_id").groupby("cell"):
        folds = store.arrays(query, _FOLD_COLUMNS, [json.dumps(own["run_id"].tolist())])
        places = np.column_stack([folds[name] for name in ("run_id", "repeat", "fold")])
        folds = folds[np.r_[(places[1:] != places[:-1]).any(axis=1), True][: len(folds)]]  # a curve's last samples
        if len(folds) and not len(folds) % len(own):
            table = folds.reshape(len(own), -1)
            keys = table[["repeat", "fold"]]
            if (table["run_id"] == own[["run_id"]].to_numpy()).all() and (keys == keys[0]).all():
                by_fold = -scope.sign(measure) * table["value"]
                losses[cell] = held_out_loss(own["loss"].to_numpy(), by_fold, table["repeat"][0], table["rows"][0])
    return losses


def held_out_loss(pooled: np.ndarray, by_fold: np.ndarray, repeats: np.ndarray, sizes: np.ndarray) -> float:
    """Return the mean loss, over folds, of the run that is best on the other folds. NaN if there are no others.

    `by_fold` has a row per run. Only folds of the same repeat choose, since those of another hold the same rows. A
    fold's loss is shifted by its run's gap between `pooled` and the mean over folds, which is zero for accuracy, so
    that a measure such as F1 stays comparable with that of a flow that has one run.
    """
    is_known = ~np.isnan(by_fold).any(axis=0)
    by_fold, repeats, sizes = by_fold[:, is_known], repeats[is_known], sizes[is_known]
    if not len(repeats) or (np.unique(repeats, return_counts=True)[1] < 2).any():
        return np.nan
    is_chosen = best_on_other_folds(by_fold, repeats, sizes)
    shifted = by_fold + (pooled - np.average(by_fold, axis=1, weights=sizes))[:, None]
    return float(np.average(np.average(shifted, axis=0, weights=is_chosen), weights=sizes))


def best_on_other_folds(by_fold: np.ndarray, repeats: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return, for each run and fold, whether the run has the least loss on the other folds of that repeat."""
    weighted = by_fold * sizes
    totals = pd.DataFrame(weighted.T).groupby(repeats).transform("sum").to_numpy().T
    on_others = (totals - weighted).round(9)
    # Equally good runs share a fold, or the order of the runs would decide.
    return on_others == on_others.min(axis=0)
