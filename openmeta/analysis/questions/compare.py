"""Every run on one dataset, by flow and kernel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from openmeta.analysis.result import Result
from openmeta.analysis.runs import Runs, named_runs, run_notes
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.store.sql import among
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BY_FLOW = True
UNUSED = ("pick", "per", "absolute")
_MOST_DRAWN = 120


def compare(store: Store, task: str, *, flows: Sequence[str] = (), **shared: Any) -> Result:
    """Show every run on a task, or on a dataset's task with most runs, in a row for each flow and kernel."""
    scope = _on_one(Scope(store, **shared), task)
    runs = named_runs(scope, flows, defaults=False)
    others = []
    if len(runs.tasks) > 1:
        fullest = runs.frame["task_id"].value_counts().reindex(runs.tasks.index).idxmax()
        others = [
            f"Other tasks on a dataset of this name, with no more runs: {listed(runs.tasks['task'].drop(fullest))}."
        ]
        runs = named_runs(scope.on([fullest]), flows, defaults=False)
    frame = runs.frame.astype({"name": str})
    kernels = frame["setup_id"].map(_kernels(runs))
    is_split = (kernels.groupby(frame["name"]).transform("nunique") > 1) & kernels.notna()
    frame["name"] = frame["name"].mask(is_split, frame["name"] + ", " + kernels.astype(str) + " kernel")
    frame = frame.sort_values(["score", "run_id"], ascending=[not scope.higher_is_better, True])
    groups = frame.groupby("name", sort=False)
    table = groups["score"].agg(runs="size", best="first", median="median", worst="last")
    table["default"] = frame[frame["is_default"] == 1].groupby("name")["score"].median()
    table["best_setup"] = groups["setup_id"].first().map(runs.setups["setup"])
    table = table.reset_index(names="flow")

    dataset, top = runs.tasks["dataset"].iloc[0], table.iloc[0]
    spread = (table["best"] - table["worst"]).abs()
    widest = table.loc[spread.idxmax()]
    summary = (
        f"Of {counted(len(frame), 'run')} on {dataset}, the best {runs.label()} is {top['best']:.4g}, by {top['flow']}"
    )
    if spread.max() > 0:
        summary += f"; settings matter most to {widest['flow']}, from {widest['worst']:.4g} to {widest['best']:.4g}"
    notes = [f"Every result on the task {runs.tasks['task'].iloc[0]} is shown, whatever its settings."]
    notes += [*others, *runs.notes]
    if len(table) > _MOST_DRAWN:
        notes.append(f"The figure has the best {_MOST_DRAWN} of the table's {len(table):,} rows.")
    title = f"Every run on {dataset}"
    draw = partial(_draw, title, runs.label(), table.head(_MOST_DRAWN), frame)
    return Result(title, f"{summary}.", table, draw, (*notes, *run_notes(scope, frame)), runs.run_ids, runs.sql)


def _on_one(scope: Scope, name: str) -> Scope:
    """The scope's tasks that have this name or a dataset of this name; failing those, any task of this name."""
    query = f"SELECT task FROM tasks WHERE ? IN (task, dataset) AND {among('task_id', scope.task_ids)}"
    found = scope.store.sql(query, [name])["task"].tolist()
    return scope.on_named(found or [name])


def _kernels(runs: Runs) -> pd.Series:
    """By setup id. Others' setups have theirs among their parameters."""
    rows = runs.scope.store.sql(
        f"SELECT setup_id, value FROM parameters WHERE {among('setup_id', runs.setups.index)} "
        "AND (name = 'kernel' OR name GLOB '*__kernel') AND type = 'str'"
    )
    return runs.setups["kernel"].astype(object).fillna(rows.groupby("setup_id")["value"].first())


def _draw(title: str, measure: str, table: pd.DataFrame, frame: pd.DataFrame, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, INK, VERMILLION

    charts.start(figure, title, charts.rows_height(len(table)) + 0.3)
    axes = figure.add_subplot(xlabel=measure)
    marks = pd.DataFrame({"row": pd.Index(table["flow"]).get_indexer(frame["name"]), "score": frame["score"]})
    # Marks that would coincide are drawn once, and all as one path, which keeps the file small.
    marks["pixel"] = (marks["score"] / (np.ptp(marks["score"]) or 1) * 600).round()
    marks = marks[marks["row"] >= 0].drop_duplicates(["row", "pixel"])
    ends = marks["row"].to_numpy()[:, None] + [-0.3, 0.3, np.nan]
    axes.plot(marks["score"].repeat(3), ends.ravel(), color=BLUE, linewidth=0.6, alpha=0.7, label="a run")
    axes.plot(table["best"], table.index, "o", color=INK, markersize=3, label="best")
    if table["default"].notna().any():
        style: dict[str, Any] = {"color": VERMILLION, "markerfacecolor": "none", "markersize": 5.5}
        axes.plot(table["default"], table.index, "D", label="default settings", **style)
    charts.name_rows(axes, table["flow"].tolist())
    figure.legend(loc="outside lower center", ncols=3)
