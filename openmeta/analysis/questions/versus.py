"""Two flows on every dataset: a scatter, and counts of draws, wins and large wins."""

from __future__ import annotations

import textwrap
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from openmeta.analysis.outcomes import Outcomes
from openmeta.analysis.result import Result
from openmeta.analysis.scope import Scope, counted
from openmeta.analysis.selection import select
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Shapes as well as colours, for print in grey.
_MARKERS = ("D", "^", "o", "v", "s")
_MOST_NAMED = 8


def versus(
    store: Store,
    a: str,
    b: str,
    *,
    win: float | None = None,
    large_win: float | None = None,
    **shared: Any,
) -> Result:
    """Class each dataset as a draw, a win or a large win for `a` or `b`, and plot one's score against the other's."""
    selection = select(Scope(store, **shared), [a, b])
    outcomes = Outcomes(selection, win, large_win)
    large_a, wins_a, draws, wins_b, large_b = outcomes.counts
    return Result(
        title=f"{a} against {b}",
        summary=f"By {outcomes.measure} on {selection.count()}, {a} has {counted(large_a, 'large win')} and "
        f"{counted(wins_a, 'win')}, {b} has {counted(large_b, 'large win')} and {counted(wins_b, 'win')}, and there "
        f"{'is' if draws == 1 else 'are'} {counted(draws, 'draw')}.",
        table=outcomes.table(),
        draw=partial(_draw, outcomes),
        notes=(outcomes.note, *selection.notes),
        run_ids=selection.all_run_ids,
        sql=selection.sql,
    )


def _draw(outcomes: Outcomes, figure: Figure) -> None:
    from openmeta.analysis.style import GREY, OUTCOME_COLOURS, PALE, shortened

    scope = outcomes.selection.scope
    y, x = outcomes.selection.scores.to_numpy().T
    if scope.is_relative:  # On logarithmic axes, a ratio is a band of even width.
        y, x = (np.maximum(np.abs(each), 1e-12) for each in (y, x))
    to_axis, from_axis = (np.log, np.exp) if scope.is_relative else (np.asarray, np.asarray)
    low, high = to_axis([min(x.min(), y.min()), max(x.max(), y.max())])
    margin = 0.05 * (high - low) or 0.05
    ends = np.array([low - margin, high + margin])

    def line(lead: float) -> np.ndarray:
        gap = -np.sign(lead) * np.log1p(-min(abs(lead), 99.9) / 100) if scope.is_relative else lead / 100
        return from_axis(ends + gap)

    figure.set_size_inches(6.4, 7.0)
    scale = "log" if scope.is_relative else "linear"
    axes = figure.add_subplot(xscale=scale, yscale=scale, xlim=tuple(line(0)), ylim=tuple(line(0)), aspect="equal")
    for axis in (axes.xaxis, axes.yaxis) if scope.is_relative else ():
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("{x:g}" if high - low < np.log(10) else "")
    axes.fill_between(line(0), line(-outcomes.win), line(outcomes.win), color=PALE, alpha=0.6, linewidth=0)
    for lead, style in [(0, "-"), (outcomes.large_win, "--"), (-outcomes.large_win, "--")]:
        axes.plot(line(0), line(lead), color=GREY, linewidth=0.7, linestyle=style, zorder=1)
    handles = [
        axes.scatter(
            x[outcomes.codes == code],
            y[outcomes.codes == code],
            s=38 if len(x) < 150 else 22,
            color=colour,
            marker=marker,
            edgecolors="white",
            linewidths=0.4,
        )
        for code, (colour, marker) in enumerate(zip(OUTCOME_COLOURS, _MARKERS, strict=True))
    ]
    _name_extremes(axes, outcomes, x, y)
    a, b = shortened(outcomes.a, 30), shortened(outcomes.b, 30)
    axes.set(xlabel=f"{b}: {outcomes.measure}", ylabel=f"{a}: {outcomes.measure}")
    # Matplotlib's own wrapping reads $x$ as a formula, whatever the settings say.
    axes.set_title(textwrap.fill(f"{a} against {b} on {outcomes.selection.count()}", 64))
    labels = [f"{shortened(label)}: {count}" for label, count in zip(outcomes.labels, outcomes.counts, strict=True)]
    # The legend fills by column: one for each flow, and the draws beneath the first.
    order = (0, 1, 2, 4, 3)
    rule = f"band: within {outcomes.win:g} {scope.unit}; dashes: {outcomes.large_win:g} {scope.unit}"
    figure.legend(
        [handles[i] for i in order], [labels[i] for i in order], loc="outside lower center", ncols=2, title=rule
    )


def _name_extremes(axes: Axes, outcomes: Outcomes, x: np.ndarray, y: np.ndarray) -> None:
    """Name the datasets with the widest gaps, each flow's first, where a name covers no other name and no point."""
    from openmeta.analysis.style import shortened

    across, up = (axes.transScale + axes.transLimits).transform(np.column_stack([x, y])).T
    taken: list[tuple[float, float, float]] = []  # left, right and height, as shares of the axes
    widest = np.argsort(-np.abs(outcomes.gains), kind="stable")[: 3 * _MOST_NAMED].tolist()
    for row in dict.fromkeys([int(outcomes.gains.argmax()), int(outcomes.gains.argmin()), *widest]):
        if len(taken) == _MOST_NAMED or outcomes.labels[outcomes.codes[row]] == "draw":
            continue
        name = shortened(outcomes.selection.tasks["dataset"].iloc[row], 24)
        for side, alignment in [(1, "left"), (-1, "right")]:
            left, right = sorted([across[row] + side * 0.005, across[row] + side * (0.025 + 0.011 * len(name))])
            on_point = ((across > left) & (across < right) & (np.abs(up - up[row]) < 0.016)).any()
            on_name = any(left < end and start < right and abs(level - up[row]) < 0.025 for start, end, level in taken)
            if left > 0 and right < 1 and not on_point and not on_name:
                place = (x[row], y[row])
                axes.annotate(name, place, (side * 5, 0), textcoords="offset points", size=7, ha=alignment, va="center")
                taken.append((left, right, up[row]))
                break
