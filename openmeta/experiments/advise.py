"""Advice on one dataset: a short list with reasons, and on request the tries that follow from it."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from openmeta.advice import reasons
from openmeta.advice.candidates import Candidates
from openmeta.advice.features import PROBES, all_features, probe
from openmeta.advice.filter_or_tune import Gains
from openmeta.advice.knowledge import SHIPPED, Knowledge, describe
from openmeta.advice.outlook import INTERVAL, Outlook, fitted_advisor
from openmeta.analysis.result import Result
from openmeta.analysis.scope import counted, listed
from openmeta.analysis.tables import format_table
from openmeta.data.splits import make_splits
from openmeta.data.task import Dataset, Task
from openmeta.errors import InputError
from openmeta.exchange.client import Client
from openmeta.experiments import cells
from openmeta.experiments.sources import dataset_from
from openmeta.flows.resolve import Flow, resolve
from openmeta.runner.progress import duration
from openmeta.runner.run import RunOptions
from openmeta.store.aliases import USER
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_LISTED = 5
_LEAST_ROWS = 10
_SECONDS_WORTH_TELLING = 5
_MARGIN = 10  # A try that is expected to take more than this part of the time left runs where it can be stopped.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Advice(Result):
    """`flow` is the expression to use: the first pick that can run here, or the winner of the tries.

    `treatment` is filtering, tuning, both, neither or None. `nearest` has the most similar known datasets.
    """

    flow: str
    treatment: str | None
    nearest: pd.DataFrame
    is_unlike: bool


def advise(
    store: Store,
    client: Client,
    source: int | str | Path | pd.DataFrame,
    target: str | None,
    name: str | None,
    ignore: Sequence[str],
    tries: int | None,
    budget: float | None,
) -> Advice:
    """Return what to try on a dataset. Without `tries` or `budget`, a file leaves no trace in the cache."""
    if tries is not None and not (isinstance(tries, Integral) and tries > 0):
        raise InputError(f"the number of tries must be a whole number above zero, not {tries}")
    deadline = time.monotonic() + (RunOptions(budget=budget).budget or math.inf)
    dataset, task_id = dataset_from(store, client, source, target, name, ignore)
    _check(dataset)
    row, everything = describe(dataset), Knowledge.of(store)
    knowledge = everything.apart_from(row)
    known = Candidates.among(knowledge)
    probes = probe(dataset).to_frame(row.index[0]).T
    outlook = Outlook(known, fitted_advisor(known), all_features(row, probes), probes)
    treatment, on_treatments = Gains.of(knowledge).advice(row, probes, outlook.oddity is not None)
    flows = _runnable(known)

    table = _expectations(outlook, _short_list(outlook, flows), flows)
    first, flow = table["setup"][0], table["setup"][table["setup"].isin(flows)].iloc[0]
    summary = f"Try {first} first: {_expected(table.iloc[0])}. The rest follow in the order in which to try them."
    if outlook.oddity:
        summary += " The dataset is unlike anything known, so these figures are guesses; --try measures them."
    tried: dict[str, int] = {}
    if tries is not None or budget is not None:
        tried = _try(store, client, task_id or _add(store, dataset), outlook, flows, tries or len(flows), deadline)
        if tried:
            table, flow, summary = _outcome(store, _expectations(outlook, list(tried), flows), tried)
            summary += _better_probe(probes.iloc[0].drop(list(tried), errors="ignore"), table["accuracy"].max())
        else:
            summary = f"The budget allowed no try to finish. {summary}"
    nearest = reasons.nearest(outlook, first)
    title = f"What to try on {dataset.name}"
    run_ids = tuple(sorted({*known.runs["run_id"].dropna().astype(int).tolist(), *tried.values()}))
    return Advice(
        title=title,
        summary=summary,
        table=table,
        text=f"Filter or tune? {on_treatments}\n\nWhy? {reasons.rule(outlook, first)}\n\n{format_table(nearest)}",
        draw=partial(_draw, title, table),
        notes=tuple(_notes(everything, knowledge, known, probes.iloc[0])),
        run_ids=run_ids,
        sql=RunQuery(runs=run_ids).select("run_id, task, setup, origin, accuracy, cpu_seconds"),
        flow=flow,
        treatment=treatment,
        nearest=nearest,
        is_unlike=outlook.oddity is not None,
    )


def _check(dataset: Dataset) -> None:
    dataset.require_classes("advice")
    labels = dataset.y[dataset.labelled]
    if len(classes := np.unique(labels)) == 1:
        raise InputError(
            f"{dataset.name}: the target {dataset.target.name!r} is {dataset.classes[classes[0]]!r} in every row, so "
            "there is nothing to learn and every learner would be right; name another column with --target"
        )
    if len(labels) < _LEAST_ROWS:
        raise InputError(
            f"{dataset.name} has {len(labels)} labelled rows; comparing learners takes {_LEAST_ROWS} at least"
        )


def _runnable(known: Candidates) -> dict[str, Flow]:
    """Return the known setups that can run here. One that never ran here may import nothing but scikit-learn."""
    flows, ran_here = {}, known.ran_here
    for setup in known.scores.columns[~known.scores.columns.str.startswith("weka.")]:
        try:
            flow = resolve(setup, None if setup in ran_here else ["sklearn"])
        except InputError:
            continue
        if flow.protocol == "standard":
            flows[setup] = flow
    if not flows:
        raise InputError("none of the setups with results on other datasets can run here")
    return flows


def _short_list(outlook: Outlook, flows: dict[str, Flow]) -> list[str]:
    """Return the setups to try, in order. At least one of them can run here."""
    planned: dict[str, float] = {}
    while len(planned) < _LISTED and (rest := [each for each in outlook.known.scores if each not in planned]):
        needs_ours = len(planned) == _LISTED - 1 and not flows.keys() & planned.keys()
        planned[outlook.next_try(planned, list(flows) if needs_ours else rest)] = math.nan
    return list(planned)


def _expectations(outlook: Outlook, setups: list[str], flows: dict[str, Flow]) -> pd.DataFrame:
    rows = [
        (rank, setup, *outlook.accuracy(setup), outlook.seconds(setup), outlook.known.scores[setup].count())
        for rank, setup in enumerate(setups, 1)
    ]
    columns = ["rank", "setup", "expected_accuracy", "low", "high", "expected_seconds", "known_on"]
    table = pd.DataFrame(rows, columns=columns)
    return table if flows.keys() >= set(setups) else table.assign(runs_here=table["setup"].isin(flows))


def _expected(row: pd.Series) -> str:
    if np.isnan(row["expected_accuracy"]):
        return "no probe tells what accuracy to expect"
    return f"expect an accuracy of {row['expected_accuracy']:.1%} ({row['low']:.1%} to {row['high']:.1%})"


def _add(store: Store, dataset: Dataset) -> int:
    """Store a file as a task. One that has changed since the last time gets a name of its own."""
    task, name = Task(dataset, make_splits(dataset)), dataset.name
    taken = store.aliases.find(USER, "task", name)
    if not name.strip() or name.isdigit() or (taken and store.tasks.hash(taken) != task.hash):
        name = f"{name}-{task.hash[:8]}"
    return store.tasks.add(task, name)


def _try(
    store: Store, client: Client, task_id: int, outlook: Outlook, flows: dict[str, Flow], count: int, deadline: float
) -> dict[str, int]:
    """Try setups one by one, and return the run of each. One that is stored counts as a try, and costs no time."""
    stored = {setup for setup, flow in flows.items() if cells.stored_runs(store, [([task_id], [flow])])}
    seconds = {setup: 0 if setup in stored else np.nan_to_num(outlook.seconds(setup)) for setup in flows}
    runs: dict[str, int] = {}
    accuracies: dict[str, float] = {}
    while len(runs) < count:
        left = deadline - time.monotonic()
        fitting = [setup for setup in flows if setup in stored or seconds[setup] < left]
        if not (allowed := [setup for setup in fitting if setup not in runs]):
            break
        setup = outlook.next_try(accuracies, allowed)
        wait = f", about {duration(seconds[setup])}" if seconds[setup] > _SECONDS_WORTH_TELLING else ""
        logger.info("try %d: %s%s", len(runs) + 1, setup, wait)
        options = RunOptions(budget=left if _MARGIN * seconds[setup] > left > 0 else None)
        if not (done := cells.complete(store, client, [([task_id], [flows[setup]])], options)):
            break
        runs[setup], result = done[0], store.results(RunQuery(runs=done)).iloc[0]
        if result["status"] == "ok":
            accuracies[setup] = result["accuracy"]
    return runs


def _outcome(store: Store, table: pd.DataFrame, tried: dict[str, int]) -> tuple[pd.DataFrame, str, str]:
    run_ids = list(tried.values())
    results = store.results(RunQuery(runs=run_ids)).set_index("run_id").loc[run_ids].reset_index()
    if not (results["status"] == "ok").any():
        raise InputError(
            f"all {len(tried)} tries failed; the first, {results['setup'][0]}, with {results['reason'][0]}"
        )
    winner = results["accuracy"].astype(float).idxmax()
    table = table.join(results[["run_id", "status", "accuracy", "cpu_seconds"]]).assign(selected=table.index == winner)
    flow, accuracy = table["setup"][winner], results["accuracy"][winner]
    caveat = ": that score chose it, so expect a little less on new data" if len(tried) > 1 else ""
    count = "1 try" if len(tried) == 1 else f"{len(tried)} tries"
    return (
        table,
        flow,
        f"Of {count} on the task {results['task'][0]}, {flow} is best, with {accuracy:.1%} (selected){caveat}.",
    )


def _better_probe(untried: pd.Series, best: float) -> str:
    if not untried.max() > best:
        return ""
    return (
        f" The quick probe {untried.idxmax()} had {untried.max():.1%}, but was not among the tries; "
        "run it on the task before you choose."
    )


def _notes(everything: Knowledge, knowledge: Knowledge, known: Candidates, probes: pd.Series) -> list[str]:
    own = known.runs[known.runs["origin"] != SHIPPED]
    extent = f"{len(known.scores.columns)} setups on {len(known.scores)} datasets"
    if len(own):
        origins = ", ".join(f"{count:,} from {origin}" for origin, count in own["origin"].value_counts().items())
        source = f"Knowledge: {extent}. Runs: {origins}, and {len(known.runs) - len(own):,} shipped with openmeta."
    else:
        source = (
            f"The database has no runs on other datasets to learn from, so this rests on the table shipped with "
            f"openmeta: {extent}. A setup joins them once it has run beside two others on five datasets."
        )
    held_out = everything.runs["dataset"][~everything.runs["dataset"].isin(knowledge.datasets.index)].unique()
    names = sorted(set(everything.datasets.loc[held_out, "name"]))
    measured = ", ".join(f"{name} {probes[name]:.1%}" for name in PROBES if not np.isnan(probes[name])) or "all failed"
    return [
        source,
        *(
            [f"Held out, as this dataset or a variant: {counted(len(names), 'dataset')} ({listed(names)})."]
            * bool(names)
        ),
        f"Quick probes on this dataset: {measured}. Expected accuracies start from the best of them; low to high is "
        f"an {INTERVAL:.0%} interval for the score on these rows, from which new data can differ by more, if they are "
        "few. Seconds are CPU time for ten folds, at the pace of the known runs.",
    ]


def _draw(title: str, table: pd.DataFrame, figure: Figure) -> None:
    from openmeta.analysis import charts
    from openmeta.analysis.style import BLUE, VERMILLION

    charts.start(figure, title, charts.rows_height(len(table)))
    axes = figure.add_subplot(xlabel="accuracy")
    axes.hlines(table.index, table["low"], table["high"], color=BLUE)
    axes.plot(table["expected_accuracy"], table.index, "o", color=BLUE, label=f"expected, with {INTERVAL:.0%} interval")
    if "accuracy" in table:
        axes.plot(table["accuracy"].astype(float), table.index, "D", color=VERMILLION, label="measured")
    charts.name_rows(axes, table["setup"].tolist())
    figure.legend(loc="outside lower center", ncols=2)
