"""One score per flow and task, chosen by stated rules. Every analysis starts here."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from openmeta.analysis.scope import Scope, Subject, among, counted, listed
from openmeta.errors import InputError

PICK_NOTES = {
    "default": "Each flow is taken at its default settings, unless its name gives others; of several such runs on a "
    "task, the median one counts.",
    "median": "Of a flow's runs on a task, whatever their settings, the median one counts.",
    "best": "Of a flow's runs on a task, whatever their settings, the best one counts. It is chosen by its test score, "
    "which flatters a flow that has many runs.",
}
_UNION = "\n    UNION ALL\n"
_MOST_TERMS = 400  # SQLite allows 500 in one union.
_CANDIDATES = """\
    SELECT {name} AS name, run_id, task_id, setup_id, origin, protocol,{labels}
        CASE WHEN {stated} THEN coalesce(is_default, 0) ELSE is_default END AS is_default, {measure} AS score
    FROM results
    WHERE {condition}"""
# What `picked` does, for the reader; SQLite's windows are several times slower.
_QUERY = """WITH candidates AS (
{candidates}
), marked AS (
    SELECT *, max(is_default) OVER (PARTITION BY name, task_id) AS surest FROM candidates WHERE {place}
), ranked AS (
    SELECT *, row_number() OVER (cell ORDER BY score {direction}, run_id) AS place, count(*) OVER cell AS runs
    FROM marked{surest}
    WINDOW cell AS (PARTITION BY name, task_id)
)
SELECT name, dataset, task, score, setup, origin, protocol, is_default, runs, run_id, task_id, dataset_id
FROM ranked WHERE place = {pick} ORDER BY dataset, task, name"""


@dataclass(frozen=True, eq=False)
class Selection:
    """`tasks` (task, dataset, dataset_id), `scores` and `run_ids` (a column per name) share an index of task ids."""

    scope: Scope
    subjects: tuple[Subject, ...]
    tasks: pd.DataFrame
    scores: pd.DataFrame
    run_ids: pd.DataFrame
    tasks_found: int  # before any was left out
    is_optimistic: bool
    notes: tuple[str, ...]

    def keep(self, task_ids: Sequence[int]) -> Selection:
        return replace(
            self, tasks=self.tasks.loc[task_ids], scores=self.scores.loc[task_ids], run_ids=self.run_ids.loc[task_ids]
        )

    @property
    def sql(self) -> str:
        """A query whose rows are exactly the chosen runs."""
        is_whole = len(self.tasks) == self.tasks_found
        return _query(self.scope, self.subjects, None if is_whole else sorted(self.tasks.index))

    @property
    def all_run_ids(self) -> tuple[int, ...]:
        return tuple(sorted({int(each) for each in self.run_ids.stack().dropna()}))

    def count(self) -> str:
        """Such as `96 datasets`."""
        return counted(len(self.tasks), self.scope.per)


def select(scope: Scope, names: Sequence[str], *, holes: bool = False) -> Selection:
    """The scores of the named flows, or without names of all. Unless `holes`, only tasks that have them all."""
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{repeated[0]} is named twice; name different flows")
    subjects = tuple(scope.subject(name) for name in names) or (everything(scope),)
    runs = picked(scope, scope.store.sql(f"SELECT * FROM ({_candidates(scope, subjects)}) WHERE {scope.place()}"))
    if scope.pick == "default":
        _check_defaults(scope, names, subjects, runs)
    if runs.empty:
        raise InputError(f"no run on these tasks has the measure {scope.measure}; {scope.remedy(['j48', 'oner'])}")

    tasks = task_labels(scope, runs["task_id"].unique())
    columns = list(names) or sorted(set(runs["name"]))
    scores, run_ids = (
        runs.pivot(index="task_id", columns="name", values=values).reindex(index=tasks.index, columns=columns)
        for values in ("score", "run_id")
    )
    notes = [subject.note for subject in subjects if subject.note] + [PICK_NOTES[scope.pick]]
    is_kept = scores.notna().all(axis=1) | holes
    if not is_kept.any():
        have = ", ".join(f"{name} on {counted(count, 'task')}" for name, count in scores.count().items())
        fewest = str(scores.count().idxmin())
        raise InputError(f"no task has results of all these flows ({have}); {scope.remedy([fewest])}")
    notes += _hole_notes(scope, subjects, scores, holes)
    kept, dataset_notes = one_per_dataset(scope, tasks[is_kept], scores.count(axis=1))
    runs = runs[runs["task_id"].isin(kept.index)]
    notes += dataset_notes + run_notes(scope, runs, scope.pick == "default")
    is_optimistic = bool((runs["protocol"] == "optimistic").any())
    return Selection(
        scope, subjects, kept, scores.loc[kept.index], run_ids.loc[kept.index], len(tasks), is_optimistic, tuple(notes)
    )


def everything(scope: Scope) -> Subject:
    if scope.pick != "default":
        return Subject("flow", "TRUE")
    # Where settings are unknown, each setup stands for itself; the many setups of a sweep are no default.
    unknown = (
        "is_default IS NULL AND NOT EXISTS (SELECT 1 FROM parameters WHERE parameters.setup_id = results.setup_id)"
    )
    return Subject("CASE WHEN is_default THEN flow ELSE setup END", f"(is_default OR {unknown})")


def picked(scope: Scope, runs: pd.DataFrame, column: str = "score", measure: str | None = None) -> pd.DataFrame:
    """The one run that counts for each `name` and `task_id`, judged by a column of `measure` without gaps."""
    names, distinct = pd.factorize(runs["name"])
    tasks, found = pd.factorize(runs["task_id"])
    cells = tasks * len(distinct) + names
    rows = np.arange(len(runs))
    if scope.pick == "default":  # Known defaults go before unknown settings.
        sureness = runs["is_default"].astype(float).fillna(-1)
        rows = np.flatnonzero(sureness == sureness.groupby(cells).transform("max"))
    losses = -scope.sign(measure or scope.measure) * runs[column].to_numpy(float)
    if scope.pick == "best":  # Spares most of the sorting.
        least = np.full(len(found) * len(distinct), np.inf)
        np.minimum.at(least, cells, losses)
        rows = np.flatnonzero(losses == least[cells])
    rows = rows[np.lexsort((runs["run_id"].to_numpy()[rows], losses[rows], cells[rows]))]
    _, starts, sizes = np.unique(cells[rows], return_index=True, return_counts=True)
    setups = runs["setup_id"].iloc[rows].groupby(cells[rows])
    chosen = runs.iloc[rows[starts if scope.pick == "best" else starts + sizes // 2]]
    return chosen.assign(setups_differ=(setups.min() != setups.max()).to_numpy())


def task_labels(scope: Scope, task_ids: Iterable[int]) -> pd.DataFrame:
    """`task`, `dataset` and `dataset_id` by task id, in alphabetical order."""
    query = f"SELECT task_id, task, dataset, dataset_id FROM tasks WHERE {among('task_id', task_ids)}"
    return scope.store.sql(f"{query} ORDER BY dataset, task").set_index("task_id")


def setup_labels(scope: Scope, setup_ids: Iterable[int]) -> pd.DataFrame:
    """Rows of the view `learners`, by setup id."""
    query = "SELECT setup_id, flow, setup, kernel FROM learners WHERE setup_id IN (SELECT value FROM json_each(?))"
    return scope.store.sql(query, [json.dumps([int(each) for each in setup_ids])]).set_index("setup_id")


def _candidates(scope: Scope, subjects: Iterable[Subject], labels: str = "") -> str:
    terms = [
        _CANDIDATES.format(
            name=subject.name,
            labels=labels,
            stated=subject.stated,
            measure=scope.score,
            condition=f"{subject.runs} AND {scope.usable}"
            + (f"\n        AND (is_default IS NOT 0 OR {subject.stated})" if scope.pick == "default" else ""),
        )
        for subject in subjects
    ]
    if len(terms) > _MOST_TERMS:
        parts = (terms[start : start + _MOST_TERMS] for start in range(0, len(terms), _MOST_TERMS))
        terms = [f"    SELECT * FROM (\n{_UNION.join(part)})" for part in parts]
    return _UNION.join(terms)


def _query(scope: Scope, subjects: Iterable[Subject], task_ids: Iterable[int] | None = None) -> str:
    return _QUERY.format(
        candidates=_candidates(scope, subjects, " task, dataset_id, dataset, setup,"),
        place=scope.place(task_ids),
        direction="DESC" if scope.higher_is_better else "ASC",
        surest=" WHERE is_default IS surest" if scope.pick == "default" else "",
        pick="1" if scope.pick == "best" else "runs / 2 + 1",
    )


def _check_defaults(scope: Scope, names: Sequence[str], subjects: Sequence[Subject], runs: pd.DataFrame) -> None:
    for name, subject in zip(names, subjects, strict=False):
        own = runs[runs["name"] == name]
        if own.empty:
            raise InputError(
                f"{name} has runs on these tasks, but none at its default settings; "
                f"give --pick best or median, or {scope.remedy([name])}"
            )
        unclear = own[own["is_default"].isna() & (own["setups_differ"] == 1)]
        if len(unclear):
            setups = scope.distinct("setup", f"{subject.runs} AND {scope.place(unclear['task_id'][:1])}", limit=5)
            examples = f", or name one of {', '.join(setups)}" if max(map(len, setups)) < 60 else ""
            raise InputError(
                f"none of the setups of {name} is known as its default; give --pick best or median{examples}"
            )


def _hole_notes(scope: Scope, subjects: Sequence[Subject], scores: pd.DataFrame, holes: bool) -> list[str]:
    if holes:
        empty = int(scores.isna().sum().sum())
        return [f"{empty:,} of {scores.size:,} cells have no result and are empty."] if empty else []
    notes = []
    for name, subject in zip(scores.columns, subjects, strict=True):
        if len(lacking := scores.index[scores[name].isna()]):
            failed = scope.distinct("task_id", f"{subject.runs} AND status = 'failed' AND {scope.place(lacking)}")
            notes.append(
                f"Left out, as {name} has no result there: {counted(len(lacking), 'task')} "
                f"({len(failed)} where it failed, {len(lacking) - len(failed)} not run or without this measure)."
            )
    if (scope.suite is not None or scope.tasks) and (untouched := len(scope.task_ids) - len(scores)):
        notes.append(f"Left out, as none of the flows has a result there: {counted(untouched, 'task')}.")
    return notes


def one_per_dataset(scope: Scope, tasks: pd.DataFrame, results: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """The tasks that stand for their datasets, given how many results each has, and a note if any is left out."""
    if scope.per == "task" or tasks["dataset_id"].is_unique:
        return tasks, []
    ten_fold = scope.store.sql("SELECT task_id FROM tasks WHERE procedure = '1x10'")
    ranks = tasks.assign(
        fewer=-results,
        other_procedure=~tasks.index.isin(ten_fold["task_id"]),
        number=pd.to_numeric(tasks["task"].where(tasks["task"].str.isdecimal()), errors="coerce"),
    )
    first = ranks.sort_values(["fewer", "other_procedure", "number", "task"]).drop_duplicates("dataset_id")
    return tasks[tasks.index.isin(first.index)], [
        f"One task stands for each dataset, which leaves out {counted(len(tasks) - len(first), 'task')}: the one with "
        "most results, then 10-fold cross-validation before other procedures, then the lowest id or name."
    ]


def run_notes(scope: Scope, runs: pd.DataFrame, as_defaults: bool = False) -> list[str]:
    origins = ", ".join(f"{count:,} from {origin}" for origin, count in runs["origin"].value_counts().items() if count)
    notes = [f"Flows are compared only within a task. Runs used: {origins}.", *scope.measure_notes]
    notes += scope.version_notes(runs.loc[runs["origin"] == "local", "setup_id"].unique())
    if as_defaults and len(unknown := runs.loc[runs["is_default"].isna(), "setup_id"].unique()):
        shown = listed(setup_labels(scope, unknown)["setup"], 4)
        notes.append(f"Taken for defaults, though the source does not say that they are: {shown}.")
    if optimistic := int((runs["protocol"] == "optimistic").sum()):
        notes.append(f"Optimistic, since test labels influenced the model: {counted(optimistic, 'run')}.")
    return notes
