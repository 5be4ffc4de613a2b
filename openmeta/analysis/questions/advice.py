"""How good `advise` is on what it knows, leaving each dataset out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from openmeta.advice.candidates import Candidates
from openmeta.advice.features import PROBES
from openmeta.advice.filter_or_tune import SEEDS, TREATMENTS, Gains
from openmeta.advice.knowledge import SHIPPED, Knowledge
from openmeta.advice.outlook import INTERVAL, Outlook, fitted_advisor
from openmeta.advice.scoring import Fold
from openmeta.analysis.questions.selection import SELECTORS, compared
from openmeta.analysis.result import Result
from openmeta.errors import InputError
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FOLDS = 100


def advice(
    store: Store,
    *,
    show: Literal["picks", "estimates", "treatments"] = "picks",
    seeds: int = 3,
    shipped_only: bool = False,
) -> Result:
    """Check `advise` on the database and the shipped table, leaving out one dataset and its variants at a time.

    `picks` scores its selector over `seeds`, `estimates` its expected accuracies and times, and `treatments` its
    answer to "filter or tune?". `shipped_only` leaves the database out.
    """
    knowledge = Knowledge.shipped() if shipped_only else Knowledge.of(store)
    if show == "treatments":
        gains = Gains.of(knowledge)
        result, runs = _treatments(gains, knowledge), gains.runs
    else:
        whole = Candidates.among(knowledge)
        pairs = list(_left_out(knowledge, whole))
        result, runs = _picks(pairs, seeds) if show == "picks" else _estimates(pairs), whole.runs
        note = f"There are {len(pairs)} folds; variants share one. Each draws up its own candidates from the rest."
        result = replace(result, notes=(note, *result.notes))
    run_ids = tuple(sorted(runs["run_id"].dropna().astype(int).tolist()))
    source = (
        f"Runs used: {(runs['origin'] == SHIPPED).sum():,} shipped with openmeta, and {len(run_ids):,} in the cache."
    )
    sql = RunQuery(runs=run_ids).select("run_id, task, setup, origin, accuracy, cpu_seconds")
    return replace(result, notes=(*result.notes, source), run_ids=run_ids, sql=sql)


def _left_out(knowledge: Knowledge, whole: Candidates) -> Iterator[tuple[Candidates, Candidates]]:
    """The known datasets and the new ones, with the setups that the known ones suggest."""
    numbers = pd.Series(pd.factorize(whole.groups)[0] % _MOST_FOLDS, whole.groups.index)
    standing = knowledge.runs[knowledge.runs["task"].isin(whole.runs["task"].unique())]
    for keys in numbers.groupby(numbers).groups.values():
        known = Candidates.among(knowledge.without(whole.groups[keys]))
        runs = standing[standing["dataset"].isin(keys) & standing["setup"].isin(known.scores.columns)]
        if len(runs):
            yield known, Candidates.of_runs(knowledge, runs, list(known.scores.columns))


def _picks(pairs: list[tuple[Candidates, Candidates]], seeds: int) -> Result:
    folds = [Fold(*known.arrays, *new.arrays) for known, new in pairs]
    extent = f"{sum(len(fold.scores) for fold in folds)} datasets"
    result = compared(SELECTORS, folds, seeds, "accuracy", 1, extent)
    note = (
        "The advisor and the forest see the four probes' accuracies, as the command does, and the portfolio does not. "
        "Those runs do not count as tries, and a probe that is picked is scored on the folds that showed it."
    )
    return replace(result, notes=(*result.notes, note))


def _estimates(pairs: list[tuple[Candidates, Candidates]]) -> Result:
    rows = []
    for known, new in pairs:
        advisor = fitted_advisor(known)
        for key, scores in new.scores.iterrows():
            outlook = Outlook(known, advisor, new.features.loc[[key]], new.probes.loc[[key]])
            setup = outlook.next_try({}, list(scores.dropna().index))
            times = new.seconds.at[key, setup], outlook.seconds(setup)
            rows.append((new.names[key], setup, scores[setup], *outlook.accuracy(setup), *times, bool(outlook.oddity)))
    columns = ["dataset", "setup", "accuracy", "expected", "low", "high", "seconds", "expected_seconds", "unlike"]
    table = pd.DataFrame(rows, columns=columns).sort_values("dataset", ignore_index=True)
    scored = table[~table["setup"].isin(PROBES)].dropna(subset="expected")
    covered = scored["accuracy"].between(scored["low"] - 1e-9, scored["high"] + 1e-9).mean()
    factors = np.exp(np.abs(np.log(table["expected_seconds"] / table["seconds"].where(table["seconds"] > 0))))
    summary = (
        f"On {len(table)} datasets, the first pick's accuracy lies in its {INTERVAL:.0%} interval on {covered:.0%}, "
        f"and is on average {100 * (scored['accuracy'] - scored['expected']).abs().mean():.1f} points off. "
        f"Its time is off by a factor of {factors.median():.1f} in the median, and of at most "
        f"{factors.quantile(0.9):.1f} on nine in ten. {table['unlike'].sum()} are called unlike anything known."
    )
    title = "Expected against measured, for the first pick on datasets that were left out"
    notes = (
        "The probes here ran on the same folds as the pick. On other folds or a sample, they tell a little less.",
        "The figures on accuracy leave out a pick that is itself a probe, since its result is known.",
    )
    return Result(title, summary, table, partial(_draw_estimates, title, table), notes, (), "")


def _treatments(gains: Gains, knowledge: Knowledge) -> Result:
    if not gains.are_enough:
        raise InputError(gains.evidence())
    table = gains.points.assign(chance_of_filtering=gains.forecasts.mean(axis=0)).rename_axis(columns=None)
    table.insert(0, "dataset", knowledge.datasets["name"])
    means = ", ".join(f"{name} {gains.points[name].mean():+.2f}" for name in TREATMENTS)
    notes = (
        f"A gain is in points of accuracy, and a mean over {', '.join(gains.learners)}. Over all datasets: {means}.",
        f"Filtering is gfilter(L), tuning is tune(L), and both is one within the other. Means are over {SEEDS} seeds.",
        "The commoner answer is taken from all the datasets, which favours it. A tie counts for tuning.",
    )
    title = "Filter or tune: can a dataset's qualities tell?"
    table = table.reset_index(drop=True).sort_values("dataset", ignore_index=True)
    return Result(title, gains.evidence(), table, partial(_draw_treatments, title, table), notes, (), "")


def _draw_estimates(title: str, table: pd.DataFrame, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, GREY

    charts.start(figure, title, 4.2)
    left, right = figure.subplots(1, 2)
    left.vlines(table["accuracy"], table["low"], table["high"], color=BLUE, linewidth=0.8, alpha=0.4)
    left.set(xlabel="measured accuracy", ylabel=f"expected accuracy, with {INTERVAL:.0%} interval")
    right.set(xlabel="measured CPU seconds", ylabel="expected CPU seconds")
    for axes, measured, expected in ((left, "accuracy", "expected"), (right, "seconds", "expected_seconds")):
        ends = [table[measured].min(), table[measured].max()]
        axes.plot(ends, ends, color=GREY, linewidth=0.8)
        axes.plot(table[measured], table[expected], "o", color=BLUE, markersize=3)
    for axis in (right.xaxis, right.yaxis):
        charts.scale_to(axis, table["seconds"].dropna().clip(lower=1e-4))


def _draw_treatments(title: str, table: pd.DataFrame, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, GREY

    charts.start(figure, title, 4.6)
    axes = figure.add_subplot(
        xlabel="forecast chance that filtering gains more, with the dataset left out",
        ylabel="gain of filtering less that of tuning (points)",
    )
    lead = table["filtering"] - table["tuning"]
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.axvline(0.5, color=GREY, linewidth=0.8)
    axes.plot(table["chance_of_filtering"], lead, "o", color=BLUE, markersize=4)
    axes.margins(0.1)
    order = lead.abs().sort_values(ascending=False).index
    charts.name_points(axes, table["chance_of_filtering"][order], lead[order], table["dataset"][order].tolist())
