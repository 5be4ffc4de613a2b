"""One parameter's effect on a flow's score, on each dataset."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from openmeta.analysis.characteristics import bands, characteristic
from openmeta.analysis.result import Result
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.analysis.settings import Curves, curves, read_settings, shown
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NAMED = 12
_BANDS = 3
_NEAR_POINTS = 0.5


def parameter(
    store: Store, flow: str, name: str, *, fixed: Sequence[str] = (), by: str | None = None, **shared: Any
) -> Result:
    """Plot the score against the parameter NAME on each dataset; with `by`, in three bands of that quality."""
    scope = Scope(store, **shared)
    found = curves(read_settings(scope, flow, fixed, name), name)
    name, behind, best, tasks = found.parameter, found.shortfalls, found.best, found.runs.tasks.loc[found.scores.index]
    block = found.comparable()
    means, count = block.mean(), counted(len(tasks), scope.per)
    near = means.index[means <= means.min() + _NEAR_POINTS]
    is_range = found.is_numeric and len(near) > 2 and len(means.loc[near[0] : near[-1]]) == len(near)
    as_good = f"{shown(near[0])} to {shown(near[-1])}" if is_range else listed(map(shown, near))
    summary = (
        f"By {found.runs.label()} on {counted(len(block), scope.per)}, {flow} does best "
        f"at {name} = {shown(means.idxmin())}"
        + (f" (within {_NEAR_POINTS} {scope.unit}: {as_good})" if len(near) > 1 else "")
        + f" and worst at {shown(means.idxmax())}, {means.max() - means.min():.3g} {scope.unit} behind"
        + (" on average." if len(tasks) > 1 else ".")
    )
    if best.empty:
        summary = f"By {found.runs.label()} on {count}, {name} makes no difference to {flow}."
    notes = [f"{scope.unit_note} Values are compared by their mean distance from each dataset's best."]
    if found.is_numeric and len(tasks) > 1:
        ends = behind.ffill(axis=1).iloc[:, -1] - behind.bfill(axis=1).iloc[:, 0]
        if len(worse := ends[ends > 1].sort_values(ascending=False)):
            names = listed(f"{tasks.at[task, 'dataset']} ({points:.1f})" for task, points in worse.items())
            notes.append(f"Over 1 worse at the largest value than at the smallest, in {scope.unit}: {names}.")
    columns = [tasks[["dataset", "task"]], best.rename("best_value")]
    banded, sql = None, found.runs.sql
    if by is not None:
        along = characteristic(scope, tasks, by)
        banded, sql = bands(along.values, _BANDS), along.joined(sql)
        columns.append(along.values.rename(by))
        notes += [along.note, _band_note(found, banded, by)]
    labels = pd.Index([f"{name}={shown(value)}" for value in found.scores])
    labels = labels if labels.is_unique else pd.Index([f"{name}={value}" for value in found.scores])
    return Result(
        title=f"The effect of {name} on {flow}",
        summary=summary,
        table=pd.concat([*columns, found.scores.set_axis(labels, axis=1)], axis=1).reset_index(drop=True),
        draw=partial(_draw, f"{flow}: {found.runs.label()} by {name}, on {count}", found, by, banded),
        notes=(*notes, *found.notes),
        run_ids=found.runs.run_ids,
        sql=sql,
    )


def _band_note(found: Curves, banded: pd.Series, by: str) -> str:
    behind = found.shortfalls
    has_scatter = found.is_numeric and behind.shape[1] > 2
    bends = (np.abs(np.diff(row[~np.isnan(row)], 2)) for row in behind.to_numpy(float))
    scatter = pd.Series([each.mean() / 2 if len(each) else np.nan for each in bends], behind.index)
    parts = [
        f"{band}: best at {shown(found.comparable(rows).mean().idxmin())}"
        + (f", scatter {scatter[rows].median():.2f}" if has_scatter else "")
        for band, rows in banded.groupby(banded, observed=True).groups.items()
    ]
    meaning = " Scatter is how many points a score lies from the mean of its two neighbours, on the median dataset."
    return f"By {by}, {'; '.join(parts)}.{meaning if has_scatter else ''}"


def _draw(title: str, found: Curves, by: str | None, banded: pd.Series | None, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import shortened

    charts.start(figure, title)
    places = found.scores.columns if found.is_numeric else pd.RangeIndex(found.scores.shape[1])
    behind = found.shortfalls.set_axis(places, axis=1)
    if banded is None and len(behind) <= _MOST_NAMED:
        panels = [figure.add_subplot(ylabel=found.runs.label())]
        tasks = found.runs.tasks.loc[behind.index]
        names = tasks["dataset"].mask(tasks["dataset"].duplicated(False), tasks["dataset"] + ", task " + tasks["task"])
        charts.named_lines(panels[0], found.scores.set_axis(places, axis=1).set_axis(names).T, names.tolist())
    else:
        parts = {"": behind.index} if banded is None else banded.groupby(banded, observed=True).groups
        panels = list(figure.subplots(1, len(parts), sharey=True, squeeze=False)[0])
        for axes, (band, rows) in zip(panels, parts.items(), strict=True):
            _draw_spread(
                axes,
                behind.loc[rows],
                found.comparable(rows).rename(columns=dict(zip(found.scores, places, strict=True))),
            )
            if by is not None:
                axes.set_title(f"{shortened(by, 30)}\n{band} ({len(rows)})", size=9)
        # A few datasets far below would flatten the rest.
        deepest = max(1.5 * max(behind.loc[rows].quantile(0.75).max() for rows in parts.values()), 1)
        deepest = min(deepest, 1.05 * behind.max(axis=None) or 1)
        panels[0].set(ylabel=f"{found.runs.scope.unit} behind the dataset's best", ylim=(deepest, -0.03 * deepest))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    for axes in panels:
        axes.set_xlabel(shortened(found.parameter))
        if found.is_numeric:
            charts.scale_to(axes.xaxis, places)
        else:
            turn = 90 if len(places) * len(panels) > 6 else 0
            axes.set_xticks(places, [shortened(each, 20) for each in found.scores.columns], rotation=turn)


def _draw_spread(axes: Axes, behind: pd.DataFrame, block: pd.DataFrame) -> None:
    from openmeta.analysis.charts import faint_lines
    from openmeta.analysis.style import BLUE

    faint_lines(axes, behind.dropna(how="all", axis=1).T, "a dataset")
    low, middle, high = block.quantile([0.25, 0.5, 0.75]).to_numpy()
    axes.fill_between(block.columns, low, high, color=BLUE, alpha=0.25, linewidth=0, zorder=2, label="the middle half")
    axes.plot(block.columns, middle, "o-", color=BLUE, markersize=3, linewidth=1.8, label="median")
    axes.grid(True, linewidth=0.5)
