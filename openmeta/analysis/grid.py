"""A table of flows by datasets without holes, made by a stated rule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from openmeta.analysis.picking import PICK_NOTES, picked
from openmeta.analysis.runs import Runs, column_of, named_runs, run_notes
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.errors import InputError

Holes = Literal["trim", "datasets", "worst"]
_RULES = {
    "trim": "the flow or dataset with the largest share of holes is left out, until no hole remains",
    "datasets": "a dataset on which any flow lacks a result is left out",
    "worst": "a hole takes the worst value of any flow on its dataset",
}


@dataclass(frozen=True, eq=False)
class Grid:
    """`values` has a table per measure, with a row per task id and a column per flow."""

    runs: Runs
    values: dict[str, pd.DataFrame]
    notes: tuple[str, ...]
    chosen: pd.DataFrame  # the rows of `runs.frame` that were picked, one for each cell that is no hole

    @property
    def scores(self) -> pd.DataFrame:
        return self.values[self.runs.scope.measure]

    @property
    def tasks(self) -> pd.DataFrame:
        return self.runs.tasks.loc[self.scores.index]

    def count(self) -> str:
        return counted(len(self.scores), self.runs.scope.per)


def grid(
    scope: Scope, flows: Sequence[str], holes: Holes, measures: Sequence[str] = (), *, pick_each: bool = False
) -> Grid:
    """The further `measures` are those of the run picked by the scope's own, or with `pick_each` are picked anew."""
    measures = list(dict.fromkeys([scope.measure, *measures]))
    runs = named_runs(scope, flows, measures, defaults=scope.pick == "default")
    candidates = runs.frame
    for measure in measures:
        if (is_lacking := candidates[column_of(measure)].isna()).all():
            names = list(runs.frame["name"].unique()[:3])
            raise InputError(f"no run of these flows has {measure} beside {scope.measure}; {scope.remedy(names)}")
        candidates = candidates[~is_lacking] if is_lacking.any() else candidates
    chosen = picked(scope, candidates)
    runs = runs.per_dataset(chosen["task_id"].value_counts())
    values: dict[str, pd.DataFrame] = {}
    for measure in measures:
        cells = picked(scope, candidates, column_of(measure), measure) if pick_each and values else chosen
        table = cells.astype({"name": str}).pivot(index="task_id", columns="name", values=column_of(measure))
        values[measure] = table.reindex(runs.tasks.index).dropna(how="all").dropna(how="all", axis=1)

    has_result = values[scope.measure].notna()
    kept = without_holes(has_result) if holes == "trim" else has_result[has_result.all(axis=1) | (holes == "worst")]
    if kept.empty:
        fewest = has_result.sum().sort_values(kind="stable")
        have = listed(f"{name} on {counted(count, 'task')}" for name, count in fewest.items())
        raise InputError(f"no task has results of all these flows ({have}); {scope.remedy([str(fewest.index[0])])}")
    for measure, table in values.items():
        worst = table.min(axis=1) if scope.sign(measure) > 0 else table.max(axis=1)
        values[measure] = table.where(has_result, worst, axis=0).loc[kept.index, kept.columns]
    chosen = chosen[chosen["task_id"].isin(kept.index) & chosen["name"].isin(kept.columns)]
    notes = [*runs.notes, PICK_NOTES[scope.pick], _hole_note(runs, has_result, kept, holes)]
    return Grid(runs, values, (*notes, *run_notes(scope, chosen, scope.pick == "default")), chosen)


def without_holes(has_result: pd.DataFrame) -> pd.DataFrame:
    """Return a large block without holes. A tie costs a row, and so does any hole of the last two columns."""
    is_hole = ~has_result.to_numpy()
    rows, columns = np.ones(len(is_hole), bool), np.ones(is_hole.shape[1], bool)
    in_row, in_column = is_hole.sum(axis=1), is_hole.sum(axis=0)
    while (in_row * rows).any():
        row, column = (in_row * rows).argmax(), (in_column * columns).argmax()
        if columns.sum() > 2 and in_column[column] * columns.sum() > in_row[row] * rows.sum():
            columns[column] = False
            in_row -= is_hole[:, column]
        else:
            rows[row] = False
            in_column -= is_hole[row]
    return has_result.loc[rows, columns]


def _hole_note(runs: Runs, has_result: pd.DataFrame, kept: pd.DataFrame, holes: Holes) -> str:
    scope, empty = runs.scope, int((~has_result).sum().sum())
    if not empty:
        return f"Each of the {counted(has_result.shape[1], 'flow')} compared has a result on every dataset."
    failed_holes = sum(
        name in has_result and task in has_result.index and not has_result.at[task, name]
        for task, name in runs.failed_cells()
    )
    note = (
        f"Holes: {empty:,} of {has_result.size:,} cells ({failed_holes:,} where the flow failed, "
        f"{empty - failed_holes:,} not run or without this measure). By --holes {holes}, {_RULES[holes]}."
    )
    if len(flows := has_result.columns.difference(kept.columns)):
        note += f" Left out: {counted(len(flows), 'flow')} ({listed(flows, 12)})."
    if len(tasks := has_result.index.difference(kept.index)):
        note += f" Left out: {counted(len(tasks), scope.per)} ({listed(runs.tasks.loc[tasks, 'dataset'])})."
    return note
