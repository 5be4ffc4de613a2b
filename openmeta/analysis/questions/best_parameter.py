"""A parameter's best value against a quality of the datasets."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from openmeta.analysis.characteristics import characteristic, correlation
from openmeta.analysis.result import Result
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.analysis.settings import curves, read_settings
from openmeta.errors import InputError
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def best_parameter(
    store: Store, flow: str, name: str, *, by: str = "NumberOfFeatures", fixed: Sequence[str] = (), **shared: Any
) -> Result:
    """Plot each dataset's best value of the parameter NAME against the quality or property `by`."""
    scope = Scope(store, **shared)
    settings = read_settings(scope, flow, fixed, name)
    found = curves(settings, name)
    if found.best.empty:
        raise InputError(f"{name} makes no difference to {flow} in these runs; {settings.remedy(settings.find(name))}")
    along = characteristic(scope, found.runs.tasks.loc[found.best.index], by)
    name, x = found.parameter, along.values
    best, tasks = found.best[x.index], found.runs.tasks.loc[x.index]
    if found.is_numeric:
        finding = correlation(x, best).format(by)
    else:
        groups = x.groupby(best).agg(["size", "median"]).sort_values("size", ascending=False, kind="stable")
        finding = "is " + listed(f"{value} on {size} (median {by} {at:g})" for value, size, at in groups.itertuples())
    scores = found.scores.loc[x.index]
    table = pd.concat(
        [
            tasks[["dataset", "task"]],
            x.rename(by),
            best.rename("best_value"),
            (scores.max(axis=1) if scope.higher_is_better else scores.min(axis=1)).rename(scope.measure),
            found.shortfalls.loc[x.index].max(axis=1).rename("points_over_worst"),
        ],
        axis=1,
    )
    notes = ["The best value is chosen by its test score; of equally good values, the middle one is taken."]
    count = counted(len(table), scope.per)
    title = f"The best {name} of {flow}, by {by}"
    points = pd.DataFrame({"x": x, "y": best, "dataset": tasks["dataset"], "effect": table["points_over_worst"]})
    return Result(
        title=title,
        summary=f"By {found.runs.label()} on {count}, the best {name} of {flow} {finding}.",
        table=table.loc[x.sort_values(kind="stable").index].reset_index(drop=True),
        draw=partial(_draw, f"{title} ({found.runs.label()}, {count})", by, f"best {name}", points, found.is_numeric),
        notes=(*notes, along.note, *found.notes),
        run_ids=found.runs.run_ids,
        sql=along.joined(found.runs.sql),
    )


def _draw(title: str, by: str, label: str, points: pd.DataFrame, is_numeric: bool, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, shortened

    charts.start(figure, title)
    axes = figure.add_subplot(xlabel=shortened(by), ylabel=shortened(label))
    if not is_numeric:
        codes, words = pd.factorize(points["y"], sort=True)
        points = points.assign(y=codes)
        charts.name_rows(axes, words.tolist())
    axes.plot(points["x"], points["y"], "o", color=BLUE, alpha=0.55, markeredgewidth=0)
    charts.scale_to(axes.xaxis, points["x"])
    charts.scale_to(axes.yaxis, points["y"])
    axes.grid(True, linewidth=0.5)
    points = points.sort_values("effect", ascending=False, kind="stable")
    charts.name_points(axes, points["x"], points["y"], points["dataset"].tolist(), most=12)
