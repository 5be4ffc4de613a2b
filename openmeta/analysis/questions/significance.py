"""Friedman's and Wilcoxon's tests, with a critical-difference plot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from openmeta.analysis import paired_tests
from openmeta.analysis.grid import Grid, Holes, grid
from openmeta.analysis.names import display_names
from openmeta.analysis.result import Result
from openmeta.analysis.runs import named_runs
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.errors import InputError
from openmeta.measures.catalogue import REGRESSION
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BY_FLOW = True
_FEWEST_DATASETS = 3
_MOST_FLOWS = 200
_TESTS = {
    "wilcoxon": "Wilcoxon's signed-ranks test with Holm's correction",
    "mean-ranks": "the z-test on mean ranks with Holm's correction",
    "nemenyi": "Nemenyi's test",
}


def significance(
    store: Store,
    *,
    flows: Sequence[str] = (),
    names: Sequence[str] = (),
    control: str | None = None,
    alpha: float = 0.05,
    test: Literal["wilcoxon", "mean-ranks", "nemenyi"] = "wilcoxon",
    pairs: bool = False,
    holes: Holes = "trim",
    **shared: Any,
) -> Result:
    """Apply Friedman's test, then test each pair, or with `control` that flow against each of the others.

    The table has a row per flow, or with `pairs` one per pair. `names` are display names, as for `table`.
    """
    paired_tests.check_level(alpha)
    if control is not None and test == "nemenyi":
        raise InputError("Nemenyi's test is for all pairs; with --control, give --test wilcoxon or mean-ranks")
    scope = Scope(store, **shared)
    scope.require(_FEWEST_DATASETS, "a test", flows)
    cells, control = (
        (grid(scope, flows, holes), None) if control is None else _with_control(scope, flows, control, holes)
    )
    _check_size(cells)
    shown = display_names(store, names, flows, list(cells.scores))
    cells = replace(cells, values={scope.measure: cells.scores.rename(columns=shown)})
    if not cells.scores.columns.is_unique:
        raise InputError("two flows have one display name")
    control = control and shown.get(control, control)
    datasets, count = cells.scores.shape
    gains = scope.sign(scope.measure) * cells.scores
    ranks = paired_tests.mean_ranks(gains).sort_values(kind="stable")
    first = ranks.index[0] if control is None else control
    # A regression's errors are in its target's units, and the choice of a unit must not decide a test.
    is_relative = scope.is_relative and store.has_runs(cells.runs.exact_query.but(kind=REGRESSION))
    ordered = (scope.points(cells.scores) if is_relative else gains)[[first, *ranks.index.drop(first)]]
    tested = paired_tests.pairs(ordered, first_only=control is not None)
    gaps = tested["other"].map(ranks) - tested["flow"].map(ranks)
    if test == "mean-ranks":
        tested["p"] = paired_tests.mean_rank_test(gaps.to_numpy(), count, datasets)
        tested["p_holm"] = paired_tests.holm(tested["p"].to_numpy())
    distance = paired_tests.critical_difference(count, datasets, alpha)
    statistic, p = paired_tests.friedman(gains) if count > 2 else (np.nan, 0.0)
    # By Wilcoxon, the better flow of a pair may be the one with the worse mean rank.
    is_ahead = (tested["signed_ranks"] if test == "wilcoxon" else gaps) > 0
    differs = (gaps > distance if test == "nemenyi" else tested["p_holm"] < alpha) & (p < alpha)
    tested["better"] = tested["flow"].where(is_ahead, tested["other"]).where(differs)

    by_first = tested[tested["flow"] == first]
    beaten, level = (by_first["better"] == first).sum(), by_first.loc[by_first["better"].isna(), "other"]
    subject = f"{cells.runs.label()} on {cells.count()}"
    opening = f"By {subject}, "
    if count > 2:
        verdict = "differ" if p < alpha else "cannot be told apart"
        opening += f"the {count} flows {verdict} (Friedman, p {'< 1e-300' if p < 1e-300 else f'= {p:.2g}'}); "
    family = f"all {counted(len(tested), 'pair')}" if control is None else f"the {len(tested)} with {control}"
    notes = [
        f"Pairs are judged by {_TESTS[test]} at {alpha:g}, two-sided, over {family}"
        + (f", and only if Friedman's test rejects; its statistic is {statistic:.4g}." if count > 2 else ".")
    ]
    if is_relative and test == "wilcoxon":
        notes.append(
            f"Wilcoxon's test ranks the ratios of {scope.measure}, since units differ; --absolute ranks differences."
        )
    if control is None:
        title = f"Which of {count} flows differ?"
        outcome = f"has the best mean rank, {ranks.iloc[0]:.2f}, and is significantly better than {beaten}"
        notes += [
            "A bar joins neighbours among which no pair differs. Flows that are no neighbours may not differ either: "
            "--pairs lists every pair. In the table of flows, wins, ties, losses and p are against the first.",
            f"Nemenyi's critical difference is {distance:.3g} ranks.",
        ]
        matrix = np.zeros((count, count), bool)
        matrix[np.triu_indices(count, 1)] = differs
        heading = f"Mean ranks by {subject}; bars join flows that do not differ by {_TESTS[test]} at {alpha:g}"
        draw = partial(_draw, heading, ranks, paired_tests.groups(matrix), distance)
    else:
        title = f"Which flows differ from {control}?"
        outcome = (
            f"has the mean rank {ranks[control]:.2f}, and is significantly better than {beaten} and worse than "
            f"{differs.sum() - beaten}"
        )
        notes.append(f"In the table of flows, wins, ties and losses are each flow's own, against {control}.")
        heading = f"Mean ranks by {subject}; each flow against {control}, by {_TESTS[test]} at {alpha:g}"
        draw = partial(_draw_control, heading, ranks, control, tested.set_index("other"))
    if len(level):
        notes.append(f"Not significantly different from {first}: {listed(level, 12)}.")
    means = scope.typical(cells.scores).rename(f"mean_{scope.measure}")
    return Result(
        title=title,
        summary=f"{opening}{first} {outcome} of the other {count - 1} by {_TESTS[test]}.",
        table=tested if pairs else _by_flow(ranks[ordered.columns], means, tested, control),
        draw=draw,
        notes=(*notes, *cells.notes),
        run_ids=cells.runs.run_ids,
        sql=cells.runs.sql,
    )


def _check_size(cells: Grid) -> None:
    datasets, count = cells.scores.shape
    if count < 2 or datasets < _FEWEST_DATASETS:
        remedy = cells.runs.scope.remedy(list(dict.fromkeys([*cells.scores.columns[:3], "j48", "oner"]))[:3])
        raise InputError(
            f"a test needs 2 or more flows on {_FEWEST_DATASETS} or more datasets, but has {count} on {datasets}; "
            f"{remedy}"
        )
    if count > _MOST_FLOWS:
        raise InputError(f"{count:,} flows are too many to test in pairs; name up to {_MOST_FLOWS} with --flow")


def _with_control(scope: Scope, flows: Sequence[str], control: str, holes: Holes) -> tuple[Grid, str]:
    """Return a grid that holds the control whatever its holes, and the name of the control's column."""
    defaults = scope.pick == "default"
    own = named_runs(scope, [control], defaults=defaults, strict=True).frame
    others = named_runs(scope, flows, defaults=defaults).frame
    runs_of = {name: set(runs) for name, runs in others.groupby("name", observed=True)["run_id"]}
    # The control may be among the flows under another spelling, and must not be tested against itself.
    same = [str(name) for name, runs in runs_of.items() if runs == set(own["run_id"])]
    if control not in runs_of and same:
        control = same[0]
    elif control not in runs_of:
        flows = [control, *(flows or map(str, runs_of))]
    lacking = set(others["task_id"]).difference(own["task_id"]) if holes == "trim" else set()
    cells = grid(scope.on(own["task_id"].unique().tolist()) if lacking else scope, flows, holes)
    if control not in cells.scores:
        raise InputError(f"{control} has no result on the tasks that stand for these datasets; give --per task")
    note = f"Left out, since {control} has no result there: {counted(len(lacking), 'task')}."
    return replace(cells, notes=(note, *cells.notes)) if lacking else cells, control


def _by_flow(ranks: pd.Series, means: pd.Series, tested: pd.DataFrame, control: str | None) -> pd.DataFrame:
    table = ranks.to_frame("mean_rank").join(means)
    against = tested[tested["flow"] == ranks.index[0]].set_index("other")
    if control is None:
        decided = tested.dropna(subset="better")
        worse = decided["other"].where(decided["better"] == decided["flow"], decided["flow"])
        table["better_than"] = decided["better"].value_counts().reindex(ranks.index, fill_value=0)
        table["worse_than"] = worse.value_counts().reindex(ranks.index, fill_value=0)
    else:
        table["verdict"] = _verdicts(against, control)
    against = against.rename(columns={"wins": "losses", "losses": "wins"})
    return table.join(against[["wins", "ties", "losses", "p", "p_holm"]]).reset_index(names="flow")


def _verdicts(against: pd.DataFrame, control: str) -> pd.Series:
    """Return how each flow stands to the control."""
    words = np.select([against["better"].isna(), against["better"] == control], ["not significant", "worse"], "better")
    return pd.Series([*words.tolist(), "control"], [*against.index, control])


def _draw_control(title: str, ranks: pd.Series, control: str, against: pd.DataFrame, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, GREY, INK, VERMILLION

    charts.start(figure, title, charts.rows_height(len(ranks)) + 0.5)
    axes = figure.add_subplot(xlabel="mean rank (1 is best)", xlim=(1 - 0.03 * len(ranks), 1.15 * len(ranks)))
    axes.axvline(ranks[control], color=INK, linewidth=0.7, linestyle="dashed")
    verdicts = _verdicts(against, control)[ranks.index].to_numpy()
    styles = {"control": (INK, "D"), "better": (BLUE, "<"), "not significant": (GREY, "o"), "worse": (VERMILLION, ">")}
    for verdict, (colour, marker) in styles.items():
        if len(rows := np.flatnonzero(verdicts == verdict)):
            label = f"significantly {verdict}" if verdict in ("better", "worse") else verdict
            axes.plot(ranks.iloc[rows], rows, marker, color=colour, markersize=5.5, label=label)
    for row, (name, rank) in enumerate(ranks.items()):
        text = f"{rank:.2f}" + ("" if name == control else f", corrected p = {against.at[name, 'p_holm']:.2g}")
        ground = {"fc": "white", "lw": 0, "pad": 1}
        axes.annotate(text, (rank, row), (7, 0), textcoords="offset points", size=7, va="center", bbox=ground)
    charts.name_rows(axes, ranks.index.tolist())
    figure.legend(loc="outside lower center", ncols=4)


def _draw(title: str, ranks: pd.Series, groups: list[tuple[int, int]], distance: float, figure: Figure) -> None:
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
    reach, label = (ranks.iloc[0], ranks.iloc[0] + distance), f"Nemenyi's critical difference: {distance:.2f}"
    axes.axvspan(*reach, color=VERMILLION, alpha=0.12, lw=0, label=label)
    figure.legend(loc="outside lower center")
    charts.name_rows(axes, ranks.index.tolist())
    charts.name_rows(side, [""] * len(ranks))
    for lane, first, last in bars:
        side.plot([lane, lane], [first - 0.15, last + 0.15], color=INK, linewidth=2.5, solid_capstyle="butt")
    side.set(xticks=[], xlim=(-1, max(len(lanes), 1)))
    side.spines["bottom"].set_visible(False)
