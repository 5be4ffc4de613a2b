"""Datasets by methods for a paper: mean and deviation over folds, the best in bold, ranks and wins."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from openmeta.analysis import paired_tests
from openmeta.analysis.fold_scores import FoldScores, fold_scores
from openmeta.analysis.grid import Grid, Holes, grid
from openmeta.analysis.names import display_names
from openmeta.analysis.paper_table import MISSING, OPTIMISTIC, UNTESTED, Cell, PaperTable, Row, number_cells
from openmeta.analysis.result import Result
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.errors import InputError
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BY_FLOW = True
_MOST_FLOWS, _MOST_DRAWN, _MOST_DECIMALS = 50, 120, 12
_ACRONYMS = re.compile(r"\b(auc|cpu|kw|mae|mcc|rmse)\b")
_LABELS = ("dataset", "task", "flow", "method")
_NUMBERS = ("mean", "std", "folds", "rank", "p", "is_best", "is_bold", "is_optimistic")


def table(
    store: Store,
    *,
    flows: Sequence[str] = (),
    names: Sequence[str] = (),
    alpha: float = 0.05,
    decimals: int | None = None,
    percent: bool = False,
    caption: str = "",
    bare: bool = False,
    holes: Holes = "trim",
    **shared: Any,
) -> Result:
    """Tabulate datasets by flows. Bold are the best and those not worse by the corrected resampled t-test.

    `names` are display names of flows or datasets, as in `j48=C4.5`, or one for each of `flows` in order.
    `bare` leaves out LaTeX's float and caption. CSV and JSON have a row of plain numbers for each cell.
    """
    paired_tests.check_level(alpha)
    if decimals is not None and not 0 <= decimals <= _MOST_DECIMALS:
        raise InputError(f"decimals must lie between 0 and {_MOST_DECIMALS}, not at {decimals}")
    scope = Scope(store, **shared)
    cells = grid(scope, flows, holes)
    if cells.scores.shape[1] > _MOST_FLOWS:
        raise InputError(f"{cells.scores.shape[1]:,} flows do not fit a table; name up to {_MOST_FLOWS} with --flow")
    shown = display_names(store, names, flows, list(cells.scores))
    rows = [_row(cells, scores, alpha) for scores in fold_scores(cells)]
    numbers = pd.concat(rows).reset_index(names="flow")
    ranks = numbers.groupby("flow")["rank"].mean().sort_values(kind="stable")
    order = [name for name in dict.fromkeys(flows or ranks.index) if name in ranks]
    methods, datasets = [shown.get(name, name) for name in order], _row_names(cells.tasks, shown)
    rows = [row.loc[order].assign(method=methods) for row in rows]
    numbers = pd.concat(rows).reset_index(names="flow")

    by_flow = numbers.groupby("flow")[["is_best", "is_optimistic"]].sum().loc[order].assign(rank=ranks)
    label = cells.runs.label() + " in per cent" * percent
    factor = 100 if percent else 1
    body = number_cells([_marked(row, factor, numbers["p"].notna().any()) for row in rows], decimals)
    legend = _legend(cells, numbers, label, alpha)
    paper = PaperTable(methods, list(zip(datasets, body, strict=True)), _foot(by_flow), caption, legend, label, bare)
    leaders = ranks.index[ranks == ranks.iloc[0]]
    outcome = (
        f"{shown.get(leaders[0], leaders[0])} has the best average rank, {ranks.iloc[0]:.2f}, and is best on "
        f"{by_flow.at[leaders[0], 'is_best']}"
        if len(leaders) == 1
        else f"{listed(shown.get(each, each) for each in leaders)} share the best average rank, {ranks.iloc[0]:.2f}"
    )
    title = f"Rank on each dataset by {cells.runs.label()}"
    return Result(
        title=f"{counted(len(order), 'flow')} on {cells.count()}",
        summary=f"By {cells.runs.label()} on {cells.count()}, {outcome}.",
        table=numbers[[*_LABELS, *_NUMBERS]],
        draw=partial(_draw, title, datasets, methods, rows),
        notes=(*_notes(numbers, datasets), *cells.notes),
        run_ids=cells.runs.run_ids,
        sql=cells.runs.sql,
        typeset=paper.typeset,
    )


def _row(cells: Grid, scores: FoldScores, alpha: float) -> pd.DataFrame:
    """Return one task's numbers, with a row per flow."""
    scope, task_id, folds = scores.scope, scores.task_id, scores.folds
    row = pd.DataFrame({"mean": cells.scores.loc[task_id]})
    has_result = row.index.isin(cells.chosen.loc[cells.chosen["task_id"] == task_id, "name"])
    # A mean over folds is not the score of the pooled predictions, so one row never holds both.
    is_by_fold = folds.shape[1] == has_result.sum() and bool(folds.notna().all(axis=None))
    if not is_by_fold and scope.measure.endswith("_seconds"):
        folds = folds[[]]  # A run's time is the sum over its folds, beside which their deviation means nothing.
    row = row.assign(mean=(folds.mean() if is_by_fold else row["mean"]), std=folds.std(), folds=folds.count())
    row["mean"] = row["mean"].where(has_result)
    gains = scope.sign(scope.measure) * row["mean"]
    row["rank"] = paired_tests.ranks(gains.fillna(gains.min()).to_frame().T).iloc[0]
    row["is_best"] = has_result & (row["rank"] == row["rank"].min())
    row["p"] = np.nan
    for name in folds.columns.difference(row.index[row["is_best"]]):
        # Of several that are best, each is a reference, so that the order of the columns decides nothing.
        tests = [
            paired_tests.corrected_t_test(both[best], both[name], scores.test_ratio or 0).p
            for best in row.index[row["is_best"]]
            if (both := scores.paired(best, name)) is not None
        ]
        row.at[name, "p"] = min(tests, default=np.nan)
    return row.assign(
        **cells.tasks.loc[task_id, ["dataset", "task"]],
        folds=row["folds"].fillna(0).astype(int),
        is_bold=row["is_best"] | (row["p"] >= alpha),
        is_optimistic=row.index.isin(scores.optimistic),
        is_by_fold=is_by_fold,
    )


def _is_untested(numbers: pd.DataFrame) -> pd.Series:
    return numbers["mean"].notna() & numbers["p"].isna() & ~numbers["is_best"]


def _marked(row: pd.DataFrame, factor: int, has_tests: bool) -> pd.DataFrame:
    marks = zip(row["is_optimistic"], _is_untested(row) & has_tests, strict=True)
    return row.assign(
        mean=factor * row["mean"],
        std=factor * row["std"],
        marks=[OPTIMISTIC * is_optimistic + UNTESTED * is_untested for is_optimistic, is_untested in marks],
    )


def _foot(by_flow: pd.DataFrame) -> list[Row]:
    marks = [OPTIMISTIC if count else "" for count in by_flow["is_optimistic"]]

    def cells(values: pd.Series, best: float, form: str) -> list[Cell]:
        return [Cell(format(each, form), is_bold=each == best, marks=m) for each, m in zip(values, marks, strict=True)]

    ranks, wins = by_flow["rank"], by_flow["is_best"]
    return [("Average rank", cells(ranks, ranks.min(), ".2f")), ("Wins", cells(wins, wins.max(), "d"))]


def _row_names(tasks: pd.DataFrame, shown: dict[str, str]) -> list[str]:
    """Return each row's dataset, with its task where two rows would read the same."""
    is_shared = tasks["dataset"].duplicated(keep=False)
    return [
        shown.get(task) or shown.get(dataset, dataset) + f" ({task})" * (shared and task != dataset)
        for task, dataset, shared in zip(tasks["task"], tasks["dataset"], is_shared, strict=True)
    ]


def _legend(cells: Grid, numbers: pd.DataFrame, label: str, alpha: float) -> str:
    """Return what a reader of the table alone must know."""
    scope, scored = cells.runs.scope, numbers[numbers["mean"].notna()]
    label = _ACRONYMS.sub(lambda word: word[0].upper(), label)
    opening = f"{label[0].upper()}{label[1:]} ({'higher' if scope.higher_is_better else 'lower'} is better)"
    if scored["is_by_fold"].all():
        counts = scored["folds"].unique()
        parts = [f"{opening}: mean ± standard deviation over {counts[0] if len(counts) == 1 else 'the'} folds."]
    elif scored["std"].notna().any():
        parts = [
            f"{opening}: mean ± standard deviation over the folds; in a row where some fold scores are lacking, "
            "the overall score stands for the mean."
        ]
    else:
        parts = [f"{opening}; there are no scores by fold, so nothing is tested."]
    if numbers["p"].notna().any():
        parts.append(f"Bold: the best, and those not significantly worse (corrected resampled t-test at {alpha:g}).")
        parts += [f"{UNTESTED} Not tested, for lack of scores by fold."] * bool(_is_untested(numbers).any())
    else:
        parts.append("Bold: the best.")
    parts += [f"{OPTIMISTIC} Optimistic: test labels influenced it."] * bool(numbers["is_optimistic"].any())
    parts += [f"{MISSING} No result; ranked with the worst of its row."] * (len(scored) < len(numbers))
    is_tied = numbers["is_best"].sum() > len(cells.scores)
    return " ".join([*parts, f"Wins: the rows in which it is the best{'; a tie is a win for each' * bool(is_tied)}."])


def _notes(numbers: pd.DataFrame, datasets: list[str]) -> list[str]:
    notes = []
    if numbers["p"].notna().any():
        notes.append(
            "Each flow is tested against the best of its row, two-sided and with no correction for the number of "
            "tests. Not significantly worse does not mean as good: `analyze corrected-t-test` asks that."
        )
    if len(overall := numbers.loc[~numbers["is_by_fold"], "dataset"].unique()):
        notes.append(
            f"Overall scores are shown for {listed(overall)}: a run there has no scores by fold, has other folds than "
            "the rest, or is of one split or of leave-one-out."
        )
    if len(datasets) > _MOST_DRAWN:
        notes.append(f"The figure has the first {_MOST_DRAWN} of the table's {len(datasets):,} rows.")
    return notes


def _draw(title: str, datasets: list[str], methods: list[str], rows: list[pd.DataFrame], figure: Figure) -> None:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, GREY, INK, PALE, SKY, shortened

    rows, names = rows[:_MOST_DRAWN], [shortened(each, 28) for each in methods]
    kinds = {"best": BLUE, "not significantly worse": SKY, "significantly worse": PALE, "not tested": "white"}
    codes = np.array([np.select([row["is_best"], row["is_bold"], row["p"].notna()], [0, 1, 2], 3) for row in rows])
    is_slanted = max(map(len, names)) * len(names) > 80
    charts.start(figure, title, charts.rows_height(len(rows)) + 0.3 + 0.9 * is_slanted)
    axes = figure.add_subplot()
    colours = ListedColormap(list(kinds.values()))
    axes.pcolormesh(np.arange(len(names)), np.arange(len(rows)), codes, cmap=colours, vmin=0, vmax=3, ec="white", lw=1)
    for number, row in enumerate(rows):
        for column, cell in enumerate(row.to_dict("records")):
            text = MISSING if np.isnan(cell["mean"]) else f"{cell['rank']:g}" + OPTIMISTIC * cell["is_optimistic"]
            colour = "white" if cell["is_best"] else INK
            axes.text(column, number, text, size=7.5, ha="center", va="center", color=colour, in_layout=False)
    axes.set_yticks(range(len(rows)), [shortened(each) for each in datasets[:_MOST_DRAWN]], size=8)
    slant: dict[str, Any] = {"rotation": 40, "ha": "left", "rotation_mode": "anchor"} if is_slanted else {}
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(names)), names, size=8, **slant)
    axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(len(rows) - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    keys = [Patch(fc=colour, ec=GREY, lw=0.5, label=kind) for kind, colour in kinds.items()]
    figure.legend(handles=[keys[code] for code in np.unique(codes)], loc="outside lower center", ncols=4)
