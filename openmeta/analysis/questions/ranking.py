"""Flows ranked over all datasets, scaled from ZeroR to the best."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from openmeta.analysis.grid import Holes, grid
from openmeta.analysis.result import Result
from openmeta.analysis.runs import column_of, read_runs
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.errors import InputError
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BY_FLOW = True
_MOST_DRAWN = 120


def ranking(
    store: Store, *, flows: Sequence[str] = (), measures: Sequence[str] = (), holes: Holes = "trim", **shared: Any
) -> Result:
    """Scale scores from ZeroR (0) to the dataset's best (1), and average over datasets, then over `measures`."""
    scope = Scope(store, **(shared | {"measure": measures[0]} if measures else shared))
    cells = grid(scope, flows, holes, [scope.known_measure(each) for each in measures], pick_each=True)
    if cells.scores.shape[1] < 2:
        raise InputError(f"only {cells.scores.columns[0]} has results to rank; {scope.remedy(['j48', 'zeror'])}")
    baselines = scope.setups(scope.counted.but(flows=store.setups.flows(learner="zeror")))
    floors = scope.counted.but(
        setups=[each.setup_id for each in baselines], tasks=cells.scores.index.tolist(), suite=None
    )
    zeror = read_runs(scope, floors, list(cells.values))
    scaled, unscaled, without_zeror = {}, set(), set()
    for measure, values in cells.values.items():
        gains = scope.sign(measure) * values
        floor = scope.sign(measure) * zeror.frame.groupby("task_id")[column_of(measure)].median().reindex(gains.index)
        without_zeror.update(floor.index[floor.isna()])
        floor = floor.fillna(gains.min(axis=1))
        span = gains.max(axis=1) - floor
        unscaled.update(span.index[span <= 1e-9 * floor.abs().clip(upper=1)])
        scaled[measure] = gains.sub(floor, axis=0).div(span, axis=0).clip(lower=0)
    kept = cells.scores.index.difference(list(unscaled))
    if kept.empty:
        raise InputError(f"no flow beats ZeroR on any of these tasks; {scope.remedy(['j48', 'random_forest'])}")

    means = pd.DataFrame({f"scaled_{measure}": each.loc[kept].mean() for measure, each in scaled.items()})
    per_dataset = sum(each.loc[kept] for each in scaled.values()) / len(scaled)
    table = pd.DataFrame({"score": per_dataset.mean(), "standard_error": per_dataset.sem()})  # type: ignore[union-attr]
    table = table.join(means) if len(scaled) > 1 else table
    table[f"mean_{scope.measure}"] = scope.typical(cells.scores.loc[kept])
    table = table.sort_values("score", ascending=False, kind="stable").reset_index(names="flow")
    table.insert(0, "rank", table["score"].round(9).rank(method="min", ascending=False).astype(int))

    # Imported tasks without data, such as SAT instances, can have no ZeroR.
    bottom = "ZeroR" if scope.has_datasets or len(zeror.run_ids) else "the worst"
    notes = [f"On each dataset 0 is the score of {bottom} and 1 that of the best flow; a lower score counts as 0."]
    if without_zeror and bottom == "ZeroR":
        notes.append(
            f"On {counted(len(without_zeror), scope.per)} without a run of ZeroR, the worst flow stands in for it; "
            f"{scope.remedy(['zeror'])}."
        )
    if unscaled:
        names = listed(cells.tasks.loc[sorted(unscaled), "dataset"])
        notes.append(f"Left out, as no flow beats {bottom} there: {counted(len(unscaled), scope.per)} ({names}).")
    if len(table) > _MOST_DRAWN:
        notes.append(f"The figure has the best {_MOST_DRAWN} of the table's {len(table):,} rows.")
    measured, count = cells.runs.label(", ".join(scaled)), counted(len(kept), scope.per)
    leaders = ", ".join(f"{row.flow} ({row.score:.3f})" for row in table.head(3).itertuples())
    return Result(
        title=f"A ranking of {counted(len(table), 'flow')}",
        summary=f"By {measured} on {count}, scaled from {bottom} to the best, "
        f"the leaders of {len(table)} are {leaders}.",
        table=table,
        draw=partial(_draw, bottom, f"Flows ranked by {measured} on {count}", table.head(_MOST_DRAWN)),
        notes=(*notes, *cells.notes),
        run_ids=tuple(sorted({*cells.runs.run_ids, *zeror.run_ids})),
        sql=f"{cells.runs.sql}\nUNION\n{zeror.sql}",
    )


def _draw(bottom: str, title: str, table: pd.DataFrame, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import INK

    charts.start(figure, title, charts.rows_height(len(table)) + 0.4)
    axes = figure.add_subplot(xlabel=f"mean score, from {bottom} (0) to each dataset's best (1)")
    for number, column in enumerate(table.columns[table.columns.str.startswith("scaled_")]):
        style: dict[str, Any] = {"color": charts.COLOURS[number % 6], "markerfacecolor": "none", "markersize": 4.5}
        label = column.removeprefix("scaled_").replace("_", " ")
        axes.plot(table[column], table.index, charts.MARKERS[(number + 1) % 7], label=label, **style)
    errors = table["standard_error"].fillna(0)
    axes.errorbar(
        table["score"], table.index, xerr=errors, fmt="o", color=INK, ms=4, lw=0.8, label="mean and its standard error"
    )
    charts.name_rows(axes, table["flow"].tolist())
    figure.legend(loc="outside lower center", ncols=3)
