"""A quality, a score or one flow's gain over another, by a property such as year."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from openmeta.analysis.characteristics import bands, characteristic, correlation
from openmeta.analysis.outcomes import Outcomes
from openmeta.analysis.result import Result
from openmeta.analysis.runs import one_per_dataset, task_labels
from openmeta.analysis.scope import Scope, counted
from openmeta.analysis.selection import select
from openmeta.errors import InputError
from openmeta.store.sql import among
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BANDS = 5
_MOST_GROUPS = 60


def trend(
    store: Store,
    by: str,
    *,
    quality: str | None = None,
    flow: str | None = None,
    over: str | None = None,
    **shared: Any,
) -> Result:
    """Plot a `quality`, a `flow`'s score or its gain `over` another against the property or quality BY."""
    if (quality is None) == (flow is None) or (over is not None and flow is None):
        raise InputError("trend needs either --quality NAME, or --flow A with or without --over B")
    scope = Scope(store, **shared)
    run_ids: tuple[int, ...] = ()
    if quality is not None:
        tasks = task_labels(scope, scope.task_ids)
        # Of a dataset's tasks, one that has the property stands for it.
        has_property = tasks.index.isin(characteristic(scope, tasks, by, numeric=False).values.index)
        tasks, notes = one_per_dataset(scope, tasks, pd.Series(has_property, tasks.index, int))
        shown = characteristic(scope, tasks, quality)
        what, values, notes = quality, shown.values, [shown.note, *notes]
        members = f"SELECT task FROM tasks WHERE {among('task_id', values.index)}"
        sql = f"SELECT task, value AS quality FROM ({shown.sql})\nWHERE task IN ({members})"
    else:
        selection = select(scope, [name for name in (flow, over) if name is not None])
        outcomes = Outcomes(selection, 0, 0) if over else None
        measure = selection.label
        what = f"the gain of {flow} over {over} in {scope.unit} of {measure}" if over else f"the {measure} of {flow}"
        tasks, notes, run_ids, sql = selection.tasks, list(selection.notes), selection.all_run_ids, selection.sql
        values = pd.Series(outcomes.gains, tasks.index) if outcomes else selection.scores.iloc[:, 0]

    along = characteristic(scope, tasks.loc[values.index], by, numeric=False)
    x, y = along.values, values[along.values.index]
    if x.nunique() < 2:
        raise InputError(
            f"a trend needs two or more values of {by}, but these tasks have {x.nunique()}; "
            "`openmeta add --index FILE` adds tasks with their properties"
        )
    groups = bands(x, _BANDS) if along.is_numeric else x
    medians = y.groupby(groups, observed=True).median()
    if along.is_numeric:
        finding = correlation(x, y).format(by)
    else:
        finding, medians = f"is grouped by {by}", medians.sort_values(kind="stable")
    ends = " and ".join(f"{medians.iloc[end]:.4g} for {medians.index[end]}" for end in (0, -1))
    table = tasks.loc[x.index, ["dataset", "task"]]
    column = quality or ("gain" if over else scope.measure)
    table = pd.concat(
        [table, x.rename(by), y.rename(column), groups.map(medians).astype(float).rename("median")], axis=1
    )
    count = counted(len(table), scope.per)
    title = f"{what[0].upper()}{what[1:]}, by {by}"
    label = quality or (f"gain, {scope.unit}" if over else scope.measure.replace("_", " "))
    points = pd.DataFrame({"x": x, "y": y, "group": groups, "dataset": table.iloc[:, 0]})
    return Result(
        title=title,
        summary=f"On {count}, {what} {finding}; its median is {ends}.",
        table=table.loc[x.sort_values(kind="stable").index].reset_index(drop=True),
        draw=partial(_draw if along.is_numeric else _draw_groups, f"{title}, on {count}", by, label, points, medians),
        notes=(along.note, *notes),
        run_ids=run_ids,
        sql=along.joined(sql),
    )


def _draw(title: str, by: str, label: str, points: pd.DataFrame, medians: pd.Series, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, VERMILLION, shortened

    charts.start(figure, title)
    axes = figure.add_subplot(xlabel=shortened(by), ylabel=shortened(label))
    axes.plot(points["x"], points["y"], "o", color=BLUE, alpha=0.55, markeredgewidth=0, label="a dataset")
    spans = points.groupby("group", observed=True)["x"].agg(["min", "max", "median"])
    axes.hlines(medians, spans["min"], spans["max"], color=VERMILLION, linewidth=1)
    axes.plot(spans["median"], medians, "D", color=VERMILLION, markersize=5, label="the median of a band")
    charts.scale_to(axes.xaxis, points["x"])
    charts.scale_to(axes.yaxis, points["y"])
    if (points["x"] % 1 == 0).all() and axes.get_xscale() == "linear":
        axes.locator_params("x", integer=True)
    axes.grid(True, linewidth=0.5)
    figure.legend(loc="outside lower center", ncols=2)
    far = points.loc[(points["y"] - points["y"].median()).abs().sort_values(ascending=False, kind="stable").index]
    charts.name_points(axes, far["x"], far["y"], far["dataset"].tolist(), most=8)


def _draw_groups(title: str, by: str, label: str, points: pd.DataFrame, medians: pd.Series, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, VERMILLION, shortened

    names = charts.evenly(medians.index.tolist()[::-1], _MOST_GROUPS)
    some = f" ({len(names)} of {len(medians)} groups)" if len(names) < len(medians) else ""
    charts.start(figure, title + some, charts.rows_height(len(names)) + 0.3)
    axes = figure.add_subplot(xlabel=shortened(label))
    points = points[points["x"].isin(names)]
    rows = pd.Index(names).get_indexer(points["x"])
    axes.plot(points["y"], rows, "o", color=BLUE, alpha=0.55, markeredgewidth=0, label="a dataset")
    axes.plot(medians[names], range(len(names)), "D", color=VERMILLION, markersize=4, label="median")
    charts.scale_to(axes.xaxis, points["y"])
    charts.name_rows(axes, names)
    figure.legend(loc="outside lower center", ncols=2)
