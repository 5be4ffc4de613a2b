"""Bias as a share of error, by flow or by a quality."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from openmeta.analysis.characteristics import bands, characteristic, correlation
from openmeta.analysis.grid import Grid, Holes, grid
from openmeta.analysis.result import Result
from openmeta.analysis.scope import Scope, counted
from openmeta.errors import InputError
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BY_FLOW = True
_METHODS = {"kohavi-wolpert": ("kw", "Kohavi and Wolpert's"), "webb": ("webb", "Webb's")}
_BANDS = 5
_MOST_NAMED = 12


def bias_variance(
    store: Store,
    *,
    flows: Sequence[str] = (),
    method: Literal["kohavi-wolpert", "webb"] = "kohavi-wolpert",
    by: str | None = None,
    holes: Holes = "trim",
    **shared: Any,
) -> Result:
    """Bias as a share of each flow's error; with `by`, along a quality such as NumberOfInstances."""
    scope, (prefix, whose) = Scope(store, **shared), _METHODS[method]
    parts = [f"{prefix}_bias", f"{prefix}_variance"]
    if not store.has_runs(scope.counted.but(measure=parts[0])):
        raise InputError(
            "no run on these tasks has bias and variance, which need repeated splits; `openmeta add FILE --name NAME "
            "--procedure 10x2` makes such a task, and `openmeta run --task NAME --flow j48` a run on it"
        )
    cells = grid(scope, flows, holes, parts)
    bias, variance = (cells.values[part] for part in parts)
    shares = (bias / (bias + variance)).where(bias + variance > 0).dropna(how="all").dropna(how="all", axis=1)
    if shares.empty:
        raise InputError(f"these flows make no error on these tasks; with harder ones, {scope.remedy(['j48'])}")
    notes = (
        f"The decomposition is {whose}, with noise counted as bias. A share is taken on each dataset and then "
        "averaged; a dataset on which a flow makes no error has none.",
        *cells.notes,
    )
    if by is not None:
        return _along(cells, shares, by, notes)
    table = pd.DataFrame({"bias_share": shares.mean(), "bias": bias.mean(), "variance": variance.mean()})
    table = table.assign(error=table["bias"] + table["variance"]).dropna()
    table = table.sort_values("bias_share", ascending=False, kind="stable").reset_index(names="flow")
    most, least = table.iloc[0], table.iloc[-1]
    rest = f" and the smallest for {least['flow']} ({least['bias_share']:.0%})" if len(table) > 1 else ""
    return Result(
        title="Bias as a share of error",
        summary=f"On {cells.count()}, bias is the largest share of the {cells.runs.label('error')} for {most['flow']} "
        f"({most['bias_share']:.0%}){rest}.",
        table=table,
        draw=partial(_draw_bars, f"Bias and variance of the {cells.runs.label('error')} on {cells.count()}", table),
        notes=notes,
        run_ids=cells.runs.run_ids,
        sql=cells.runs.sql,
    )


def _along(cells: Grid, shares: pd.DataFrame, by: str, notes: tuple[str, ...]) -> Result:
    scope = cells.runs.scope
    along = characteristic(scope, cells.tasks.loc[shares.index], by)
    if along.values.nunique() < 2:
        remedy = scope.remedy(shares.columns[:3].tolist())
        raise InputError(f"these runs are on datasets with one value of {by}; on more tasks such as 10x2, {remedy}")
    shares, banded = shares.loc[along.values.index].dropna(how="all", axis=1), bands(along.values, _BANDS)
    means, sizes = shares.groupby(banded).mean(), banded.value_counts(sort=False)
    overall = shares.mean(axis=1).groupby(banded).mean()
    table = means.T.sort_values(means.index[-1], ascending=False).rename(columns=str).reset_index(names="flow")
    count = counted(len(shares), scope.per)
    trend = correlation(along.values, shares.mean(axis=1)).format(by)
    rising = int((means.iloc[-1] > means.iloc[0]).sum())
    labels = [f"{band}\n({size})" for band, size in sizes.items()]
    title = f"Bias as a share of the {cells.runs.label('error')}, by {by}, on {count}"
    return Result(
        title=f"Bias as a share of error, by {by}",
        summary=f"On {count}, the mean share of bias in the {cells.runs.label('error')} {trend}: it is "
        f"{overall.iloc[0]:.0%} at {overall.index[0]} and {overall.iloc[-1]:.0%} at {overall.index[-1]}, and higher "
        f"there for {rising} of {counted(len(table), 'flow')}.",
        table=table.rename_axis(columns=None),
        draw=partial(_draw_lines, title, by, labels, means.reset_index(drop=True)[table["flow"]], overall),
        notes=(along.note, *notes),
        run_ids=cells.runs.run_ids,
        sql=along.joined(cells.runs.sql),
    )


def _draw_bars(title: str, table: pd.DataFrame, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, ORANGE

    charts.start(figure, title, charts.rows_height(len(table)) + 0.3)
    left, right = figure.subplots(1, 2)
    left.bar_label(left.barh(table.index, 100 * table["bias_share"], 0.7, color=BLUE), fmt="%.0f", padding=2, size=7)
    right.barh(table.index, table["bias"], 0.7, color=BLUE, label="bias")
    right.barh(table.index, table["variance"], 0.7, left=table["bias"], color=ORANGE, label="variance")
    left.set(xlabel="bias, per cent of the error", xlim=(0, 108))
    right.set(xlabel="mean error")
    charts.name_rows(left, table["flow"].tolist())
    charts.name_rows(right, [""] * len(table))
    figure.legend(loc="outside lower center", ncols=2)


def _draw_lines(title: str, by: str, labels: list[str], means: pd.DataFrame, all_: pd.Series, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import INK, shortened

    charts.start(figure, title, 5.2)
    axes = figure.add_subplot(xlabel=f"{shortened(by)} (datasets)", ylabel="bias, per cent of the error")
    axes.plot(range(len(all_)), 100 * all_, color=INK, linewidth=2.5, zorder=3, label="mean of all flows")
    charts.named_lines(axes, 100 * means, charts.evenly(means.columns.tolist(), _MOST_NAMED))
    axes.set_xticks(range(len(labels)), labels, size=8)
    figure.legend(loc="outside lower center")
