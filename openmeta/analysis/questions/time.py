"""Mean score against CPU time, with the Pareto front."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from openmeta.analysis.grid import Holes, grid
from openmeta.analysis.result import Result
from openmeta.analysis.scope import Scope
from openmeta.analysis.tables import format_table
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BY_FLOW = True
_SHORTEST_SECONDS = 1e-4


def time(store: Store, *, flows: Sequence[str] = (), holes: Holes = "trim", **shared: Any) -> Result:
    """Plot each flow's mean score against its CPU time, and find those that no faster flow equals."""
    scope = Scope(store, **shared)
    cells = grid(scope, flows, holes, ["cpu_seconds"])
    seconds, score = cells.values["cpu_seconds"], f"mean_{scope.measure}"
    typical = np.exp(np.log(seconds.clip(lower=_SHORTEST_SECONDS)).mean())
    table = pd.DataFrame(
        {score: scope.typical(cells.scores), "typical_seconds": typical, "total_seconds": seconds.sum()}
    )
    table = table.sort_values(["typical_seconds", score], ascending=[True, not scope.higher_is_better])
    gains = (scope.sign(scope.measure) * table[score]).round(9)
    table["on_front"] = gains > gains.cummax().shift(fill_value=-np.inf)
    table = table.reset_index(names="flow")

    front = table[table["on_front"]]
    ends = [f"{row['flow']} ({row[score]:.4g} in {row['typical_seconds']:.3g} s)" for _, row in front.iterrows()]
    reach = f"from {ends[0]} to {ends[-1]}" if len(ends) > 1 else ends[0]
    notes = (
        f"Typical seconds are the geometric mean over datasets, with {_SHORTEST_SECONDS:g} as the least. They leave "
        "out any search for a flow's best settings. Times from different machines do not compare.",
        "A flow is on the Pareto front if no flow that is as fast scores as well.",
    )
    title = f"Mean {cells.runs.label()} against CPU time"
    return Result(
        title=title,
        summary=f"By {cells.runs.label()} and CPU time on {cells.count()}, the Pareto front has {len(front)} of "
        f"{len(table)} flows: {reach}.",
        table=table,
        text=format_table(front.drop(columns="on_front")),
        draw=partial(_draw, f"{title} on {cells.count()}", f"mean {cells.runs.label()}", table, score),
        notes=(*notes, *cells.notes),
        run_ids=cells.runs.run_ids,
        sql=cells.runs.sql,
    )


def _draw(title: str, label: str, table: pd.DataFrame, score: str, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, GREY

    charts.start(figure, title, 6.0)
    axes = figure.add_subplot(xlabel="CPU seconds per run (geometric mean)", ylabel=label)
    front, rest = table[table["on_front"]], table[~table["on_front"]]
    axes.step(front["typical_seconds"], front[score], where="post", color=BLUE, linewidth=2, alpha=0.2)
    axes.plot(front["typical_seconds"], front[score], "D", color=BLUE, markersize=4.5, label="Pareto front")
    axes.plot(rest["typical_seconds"], rest[score], "o", color=GREY, markersize=4, label="other flows")
    charts.scale_to(axes.xaxis, table["typical_seconds"])
    axes.margins(0.14, 0.07)
    axes.grid(True, linewidth=0.5)
    figure.legend(loc="outside lower center", ncols=2)
    ordered = pd.concat([front[::-1], rest])
    charts.name_points(axes, ordered["typical_seconds"], ordered[score], ordered["flow"].tolist(), most=60)
