"""How well selectors choose a flow for datasets that are left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from openmeta.advice.knowledge import stored_groups
from openmeta.advice.scoring import MOST_TRIES, Fold, find_selector, folds_of, score_selectors
from openmeta.analysis.meta_data import groups_of, with_qualities
from openmeta.analysis.result import Result
from openmeta.analysis.scope import SHARED_OPTIONS, Scope, counted, listed
from openmeta.analysis.selection import Selection, select
from openmeta.errors import InputError
from openmeta.measures.catalogue import REGRESSION
from openmeta.store.runs import RunQuery
from openmeta.store.sql import among, literals
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SELECTORS = ("forest", "portfolio")
_LEAST_GROUPS = 3
_MOST_LEFT_OUT_SINGLY = 100
_TRIES_TOLD = (1, 3, 5)


def selection(
    store: Store,
    *,
    selectors: Sequence[str] = _SELECTORS,
    flows: Sequence[str] = (),
    qualities: Sequence[str] = (),
    landmarkers: bool = False,
    folds: int | None = None,
    seeds: int = 3,
    failed: float | None = None,
    **shared: Any,
) -> Result:
    """Score selectors on datasets that are left out: the regret after 1 to 5 tries, and the share of the gap closed
    between the single best flow and the best of each dataset.

    A selector is forest, portfolio or one of scikit-learn's regressors; the first is compared with the rest.
    Without `folds`, an ASlib scenario's own count, or else one dataset with its variants is left out at a time.
    `failed` is the score of a failed run, by default the worst of any run.
    """
    scope = _counting_failures(Scope(store, **shared), failed)
    selection = select(scope, flows, holes=True)
    has_choice = selection.scores.count(axis=1) > 1
    selection = selection.keep(has_choice.index[has_choice].tolist())
    _require_groups(scope, flows, np.array(groups_of(store, selection.tasks)))
    scores, (described, meta) = selection.scores, with_qualities(selection, qualities, landmarkers)
    values = meta.qualities.set_axis(described.tasks.index).reindex(scores.index).to_numpy(float)
    groups, numbers, fold_note = _groups_and_folds(selection, folds)
    _require_groups(scope, flows, groups)
    sign = scope.sign(scope.measure)
    # Errors in the targets' own units cannot be averaged over datasets, but their ratios to each dataset's best can.
    is_scaled = scope.is_relative and scope.definition().kinds == (REGRESSION,)
    gains = -scores.abs().div(scores.abs().min(axis=1).clip(lower=1e-12), axis=0) if is_scaled else sign * scores
    sign = -1 if is_scaled else sign
    parts = list(folds_of(values, gains.to_numpy(float), groups, numbers))
    measure = selection.label + " over the best" * is_scaled
    result = _compared(selectors, parts, seeds, measure, sign, f"{selection.count()} and {len(scores.columns)} flows")
    notes = [fold_note, *result.notes, *_notes_on_gaps(selection), *meta.notes]
    if not has_choice.all():
        notes.append(f"Left out, as only one flow has a result there: {counted(int((~has_choice).sum()), 'task')}.")
    return replace(
        result,
        summary=" ".join([result.summary, *scope.measure_notes]),  # A wrong direction makes nonsense of all else.
        notes=tuple(note for note in notes if note not in scope.measure_notes),
        run_ids=selection.all_run_ids,
        sql=selection.sql,
    )


def _compared(names: Sequence[str], folds: Sequence[Fold], seeds: int, measure: str, sign: int, extent: str) -> Result:
    """The result, without its runs. `extent` says what they hold."""
    if seeds < 1 or not names:
        raise InputError("scoring needs one selector and one seed at least")
    table, single = score_selectors({name: find_selector(name) for name in names}, folds, seeds)
    best = table["score"][0] + table["regret"][0]
    table["score"] *= sign
    told = table[table["tries"].isin(_TRIES_TOLD)]
    summary = f"On {extent}, the single best has a mean {measure} of {sign * single:.4g}"
    if table["gap_closed"].isna().all():
        summary += ", and is the best on every dataset, so there is no gap to close."
    else:
        shares = [f"{_share(row, 'gap_closed')} with {row['tries']}" for _, row in told[: len(_TRIES_TOLD)].iterrows()]
        summary += (
            f" and the best of each dataset {sign * best:.4g}. The share of that gap which {names[0]} closes is "
            f"{', '.join(shares[:-1])} and {shares[-1]} tries."
        )
    leads = [
        f"Its lead over {name} is {_share(rows.iloc[0], 'lead')} with 1 try and {_share(rows.iloc[1], 'lead')} with 3."
        for name, rows in told.dropna(subset="lead").groupby("selector", sort=False)
    ]
    notes = (
        f"Figures are means over {counted(seeds, 'seed')}. Intervals are for 95%, from resampling datasets with their "
        "variants; those of a lead are paired. They leave out the variation from one training set to another.",
        "All that a selector learns or chooses, and the single best, come from the training folds. Regret is the "
        f"distance in {measure} from the best of the tries to the dataset's best, both by their test scores.",
    )
    title = f"Choosing by {measure} for datasets that were left out"
    return Result(title, " ".join([summary, *leads]), table, partial(_draw, title, measure, table), notes, (), "")


def _share(row: pd.Series, name: str) -> str:
    return f"{row[name]:.0%} ({row[f'{name}_low']:.0%} to {row[f'{name}_high']:.0%})"


@dataclass(kw_only=True)
class _ScopeWithFailures(Scope):
    """A failed run is a result too, so it counts among repetitions, and a task that nothing solved stays in."""

    penalty: float
    origins: Sequence[str]  # those that have the measure

    @property
    def score(self) -> str:
        penalty = f"iif(origin IN ({literals(self.origins)}), {self.penalty!r}, NULL)"
        return f"CASE status WHEN 'failed' THEN {penalty} WHEN 'ok' THEN {super().score} END"

    @property
    def counted(self) -> RunQuery:
        return super().counted.but(status=None, measure=None)


def _counting_failures(scope: Scope, penalty: float | None) -> Scope:
    if penalty is not None and not np.isfinite(penalty):
        raise InputError(f"the score of a failed run must be a finite number, not {penalty}")
    ends = f"origin, min({scope.score}) AS low, max({scope.score}) AS high"
    ranges = scope.store.sql(f"{scope.counted.select(ends)} GROUP BY origin")
    if ranges.empty:
        if choices := listed(scope.other_measures(scope.place)):
            raise InputError(
                f"no run on these tasks has the measure {scope.measure}; for --measure they have {choices}"
            )
        return scope
    sign = scope.sign(scope.measure)
    worst, best = (ranges["low"].min(), ranges["high"].max())[::sign]
    if penalty is not None and sign * penalty >= sign * best > sign * worst:
        hint = "; if a lower one is better, give --lower-is-better" if scope.measure_notes else ""
        raise InputError(
            f"--failed {penalty:g} would make a failure as good as the best {scope.measure} of any run{hint}"
        )
    if not scope.store.has_runs(scope.place.but(status="failed")):
        return scope
    options = {name: getattr(scope, name) for name in SHARED_OPTIONS}
    penalty = float(worst if penalty is None else penalty)
    return _ScopeWithFailures(
        scope.store, scope.stand_ins, **options, penalty=penalty, origins=ranges["origin"].tolist()
    )


def _notes_on_gaps(selection: Selection) -> list[str]:
    scope, notes = selection.scope, []
    if isinstance(scope, _ScopeWithFailures):
        failures = scope.store.run_ids(RunQuery(runs=selection.all_run_ids, status="failed"))
        notes.append(
            f"A failed run scores {scope.penalty:g}, also among repetitions, which makes that the score of "
            f"{counted(len(failures), 'cell')}; --failed gives another."
        )
    if selection.scores.isna().any().any():
        notes.append("A flow that never ran on a dataset cannot be chosen for it; in training, its score is estimated.")
    return notes


def _require_groups(scope: Scope, flows: Sequence[str], groups: np.ndarray) -> None:
    if len(set(groups)) < _LEAST_GROUPS:
        raise InputError(
            f"scoring a selector needs {_LEAST_GROUPS} unrelated datasets with results of two flows or more, but there "
            f"are {len(set(groups))}; {scope.remedy(list(flows[:6]) or ['j48', 'oner'])}"
        )


def _groups_and_folds(selection: Selection, folds: int | None) -> tuple[np.ndarray, np.ndarray, str]:
    """A group and a fold for each task, and a note. A scenario with folds is taken as its authors gave it."""
    store, tasks = selection.scope.store, selection.tasks
    groups = stored_groups(store, tasks["dataset_id"].tolist())
    query = f"SELECT task_id, value FROM properties WHERE name = 'cv_fold' AND {among('task_id', tasks.index)}"
    own = store.sql(query).set_index("task_id")["value"].reindex(tasks.index)
    if folds is None and own.notna().all() and own.nunique() > 1:
        note = f"The {own.nunique()} folds are the scenario's own: the task property cv_fold."
        if parted := int((own.groupby(groups).transform("nunique") > 1).sum()):
            note += f" They part {parted} tasks from what look like their variants; --folds keeps those together."
        return np.array(groups_of(store, tasks)), own.to_numpy(), note
    count = len(set(groups))
    if folds is None and count <= _MOST_LEFT_OUT_SINGLY:
        return groups, groups, f"One dataset is left out at a time, with its variants: {count} folds."
    if folds is not None and folds < 2:
        raise InputError(f"there must be two folds at least, not {folds}")
    folds = min(folds or 10, count)
    numbers = np.random.default_rng(1).permutation(count)[groups] % folds
    return groups, numbers, f"There are {folds} seeded folds, and variants of a dataset share one."


def _draw(title: str, measure: str, table: pd.DataFrame, figure: Figure) -> None:
    from matplotlib.ticker import PercentFormatter

    from openmeta.analysis import charts
    from openmeta.analysis.style import GREY, shortened

    charts.start(figure, title, 4.0)
    left, right = figure.subplots(1, 2)
    by_selector = list(table.groupby("selector", sort=False))
    for axes, column, label in ((left, "gap_closed", "gap closed"), (right, "regret", f"mean regret in {measure}")):
        for number, (name, rows) in enumerate(by_selector):
            x = rows["tries"] + 0.08 * (number - (len(by_selector) - 1) / 2)
            colour, marker = charts.COLOURS[number % len(charts.COLOURS)], charts.MARKERS[number % len(charts.MARKERS)]
            axes.plot(x, rows[column], color=colour, marker=marker, markersize=4, label=shortened(str(name)))
            axes.vlines(x, rows[f"{column}_low"], rows[f"{column}_high"], color=colour, linewidth=1, alpha=0.6)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel="tries", ylabel=label, xticks=range(1, MOST_TRIES + 1))
        axes.grid(True, axis="y", linewidth=0.5)
    left.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=3)
