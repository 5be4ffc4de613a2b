"""Friedman's and Wilcoxon's tests, with a plot of ranks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from openmeta.analysis import paired_tests
from openmeta.analysis.grid import Holes, grid
from openmeta.analysis.result import Result
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.errors import InputError
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BY_FLOW = True
_FEWEST_DATASETS = 3
_MOST_FLOWS = 200
_TESTS = {"wilcoxon": "Wilcoxon's signed-ranks test with Holm's correction", "nemenyi": "Nemenyi's test"}


def significance(
    store: Store,
    *,
    flows: Sequence[str] = (),
    alpha: float = 0.05,
    test: Literal["wilcoxon", "nemenyi"] = "wilcoxon",
    pairs: bool = False,
    holes: Holes = "trim",
    **shared: Any,
) -> Result:
    """Friedman's test, then a test of each pair. The table has a row per flow, or with `pairs` one per pair."""
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not at {alpha:g}")
    scope = Scope(store, **shared)
    scope.require(_FEWEST_DATASETS, "a test", flows)
    cells = grid(scope, flows, holes)
    datasets, count = cells.scores.shape
    if count < 2 or datasets < _FEWEST_DATASETS:
        remedy = scope.remedy(list(dict.fromkeys([*cells.scores.columns[:3], "j48", "oner"]))[:3])
        raise InputError(
            f"a test needs 2 or more flows on {_FEWEST_DATASETS} or more datasets, but has {count} on {datasets}; "
            f"{remedy}"
        )
    if count > _MOST_FLOWS:
        raise InputError(f"{count:,} flows are too many to test in pairs; name up to {_MOST_FLOWS} with --flow")
    gains = scope.sign(scope.measure) * cells.scores
    ranks = paired_tests.mean_ranks(gains).sort_values(kind="stable")
    tested = paired_tests.pairs(gains[ranks.index])
    distance = paired_tests.critical_difference(count, datasets, alpha)
    statistic, p = paired_tests.friedman(gains) if count > 2 else (np.nan, 0.0)
    tested["better"] = _better(tested, ranks, distance if test == "nemenyi" else None, alpha).where(
        np.full(len(tested), p < alpha)
    )
    differs = np.zeros((count, count), bool)
    differs[np.triu_indices(count, 1)] = tested["better"].notna()

    leader, by_leader = ranks.index[0], tested[tested["flow"] == ranks.index[0]]
    opening = f"By {cells.runs.label()} on {cells.count()}, "
    if count > 2:
        verdict = "differ" if p < alpha else "cannot be told apart"
        opening += f"the {count} flows {verdict} (Friedman, p {'< 1e-300' if p < 1e-300 else f'= {p:.2g}'}); "
    notes = [
        f"Pairs are judged by {_TESTS[test]} at {alpha:g}, two-sided, over all {counted(len(tested), 'pair')}"
        + (f", and only if Friedman's test rejects; its statistic is {statistic:.4g}." if count > 2 else "."),
        "A bar joins neighbours among which no pair differs. Flows that are no neighbours may not differ either: "
        "--pairs lists every pair. In the table of flows, wins, ties, losses and p are against the first.",
        f"Nemenyi's critical difference is {distance:.3g} ranks.",
    ]
    if len(level := by_leader.loc[by_leader["better"].isna(), "other"]):
        notes.append(f"Not significantly different from {leader}: {listed(level, 12)}.")
    rule = f"bars join flows that do not differ by {_TESTS[test]} at {alpha:g}"
    title = f"Mean ranks by {cells.runs.label()} on {cells.count()}; {rule}"
    return Result(
        title=f"Which of {count} flows differ?",
        summary=f"{opening}{leader} has the best mean rank, {ranks.iloc[0]:.2f}, and is significantly better than "
        f"{(by_leader['better'] == leader).sum()} of the other {count - 1} by {_TESTS[test]}.",
        table=tested if pairs else _by_flow(ranks, cells.scores.mean().rename(f"mean_{scope.measure}"), tested),
        draw=partial(_draw, title, ranks, paired_tests.groups(differs), distance if test == "nemenyi" else None),
        notes=(*notes, *cells.notes),
        run_ids=cells.runs.run_ids,
        sql=cells.runs.sql,
    )


def _better(tested: pd.DataFrame, ranks: pd.Series, distance: float | None, alpha: float) -> pd.Series:
    """The better flow of each pair that differs. By Wilcoxon it may be the one with the worse mean rank."""
    if distance is not None:
        return tested["flow"].where(tested["other"].map(ranks) - tested["flow"].map(ranks) > distance)
    return tested["flow"].where(tested["signed_ranks"] > 0, tested["other"]).where(tested["p_holm"] < alpha)


def _by_flow(ranks: pd.Series, means: pd.Series, tested: pd.DataFrame) -> pd.DataFrame:
    decided = tested.dropna(subset="better")
    worse = decided["other"].where(decided["better"] == decided["flow"], decided["flow"])
    table = ranks.to_frame("mean_rank").join(means)
    table["better_than"] = decided["better"].value_counts().reindex(ranks.index, fill_value=0)
    table["worse_than"] = worse.value_counts().reindex(ranks.index, fill_value=0)
    against = tested[tested["flow"] == ranks.index[0]].set_index("other")
    against = against.rename(columns={"wins": "losses", "losses": "wins"})
    return table.join(against[["wins", "ties", "losses", "p", "p_holm"]]).reset_index(names="flow")


def _draw(title: str, ranks: pd.Series, groups: list[tuple[int, int]], distance: float | None, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, INK, VERMILLION

    charts.start(figure, title, charts.rows_height(len(ranks)) + 0.2)
    lanes: list[int] = []  # the last row that each has a bar on
    bars = []
    for first, last in groups:
        lane = next((number for number, end in enumerate(lanes) if end < first), len(lanes))
        lanes[lane : lane + 1] = [last]
        bars.append((lane, first, last))
    axes, side = figure.subplots(1, 2, width_ratios=[30, min(2 + len(lanes), 14)])
    axes.plot(ranks, range(len(ranks)), "o", color=BLUE, markersize=4.5)
    for row, rank in enumerate(ranks):
        axes.annotate(f"{rank:.2f}", (rank, row), (5, 0), textcoords="offset points", size=7, va="center")
    axes.set(xlabel="mean rank (1 is best)", xlim=(1 - 0.03 * len(ranks), 1.08 * len(ranks)))
    if distance is not None:
        reach = (ranks.iloc[0], ranks.iloc[0] + distance)
        axes.axvspan(*reach, color=VERMILLION, alpha=0.12, lw=0, label=f"critical difference: {distance:.2f}")
        figure.legend(loc="outside lower center")
    charts.name_rows(axes, ranks.index.tolist())
    charts.name_rows(side, [""] * len(ranks))
    for lane, first, last in bars:
        side.plot([lane, lane], [first - 0.15, last + 0.15], color=INK, linewidth=2.5, solid_capstyle="butt")
    side.set(xticks=[], xlim=(-1, max(len(lanes), 1)))
    side.spines["bottom"].set_visible(False)
