"""One score per flow and task, chosen by stated rules. Every analysis starts here."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from openmeta.analysis.scope import Scope, Subject, counted
from openmeta.errors import InputError

_PICK_NOTES = {
    "default": "Each flow is taken at its default settings, unless its name gives others; of several such runs on a "
    "task, the median one counts.",
    "median": "Of a flow's runs on a task, whatever their settings, the median one counts.",
    "best": "Of a flow's runs on a task, whatever their settings, the best one counts. It is chosen by its test score, "
    "which flatters a flow that has many runs.",
}
_CANDIDATES = """\
    SELECT {name} AS name, run_id, task_id, task, dataset_id, dataset, setup, origin, protocol, flow_version,
        CASE WHEN {stated} THEN coalesce(is_default, 0) ELSE is_default END AS is_default, {measure} AS score
    FROM results
    WHERE {condition}"""
# A local run is superseded by a later one of another revision. Known defaults go before unknown settings.
_QUERY = """WITH candidates AS (
{candidates}
), marked AS (
    SELECT *, max(is_default) OVER (PARTITION BY name, task_id) AS surest,
        first_value(flow_version) OVER (PARTITION BY setup, task_id, origin ORDER BY run_id DESC) AS latest
    FROM candidates WHERE {place}
), ranked AS (
    SELECT *, row_number() OVER (cell ORDER BY score {direction}, run_id) AS place, count(*) OVER cell AS runs,
        min(setup) OVER cell != max(setup) OVER cell AS setups_differ
    FROM marked WHERE (origin != 'local' OR flow_version = latest){surest}
    WINDOW cell AS (PARTITION BY name, task_id)
)
SELECT name, dataset, task, score, setup, origin, protocol, is_default, runs, setups_differ, run_id, task_id, dataset_id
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
    subjects = tuple(scope.subject(name) for name in names) or (_everything(scope),)
    runs = scope.store.sql(_query(scope, subjects))
    if scope.pick == "default":
        _check_defaults(scope, names, subjects, runs)
    if runs.empty:
        raise InputError(f"no run on these tasks has the measure {scope.measure}; {scope.remedy(['j48', 'oner'])}")

    tasks = runs.drop_duplicates("task_id").set_index("task_id")[["task", "dataset", "dataset_id"]]
    columns = list(names) or sorted(set(runs["name"]))
    scores, run_ids = (
        runs.pivot(index="task_id", columns="name", values=values).reindex(index=tasks.index, columns=columns)
        for values in ("score", "run_id")
    )
    notes = [subject.note for subject in subjects if subject.note] + [_PICK_NOTES[scope.pick]]
    is_kept = scores.notna().all(axis=1) | holes
    if not is_kept.any():
        have = ", ".join(f"{name} on {counted(count, 'task')}" for name, count in scores.count().items())
        fewest = str(scores.count().idxmin())
        raise InputError(f"no task has results of all these flows ({have}); {scope.remedy([fewest])}")
    notes += _hole_notes(scope, subjects, scores, holes)
    kept = tasks[is_kept]
    if scope.per == "dataset":
        kept = _one_per_dataset(scope, kept, scores.count(axis=1))
        if dropped := int(is_kept.sum()) - len(kept):
            notes.append(
                f"One task stands for each dataset, which leaves out {counted(dropped, 'task')}: the one with most "
                "results, then 10-fold cross-validation before other procedures, then the lowest id or name."
            )
    runs = runs[runs["task_id"].isin(kept.index)]
    notes += _run_notes(scope, runs)
    is_optimistic = bool((runs["protocol"] == "optimistic").any())
    return Selection(
        scope, subjects, kept, scores.loc[kept.index], run_ids.loc[kept.index], len(tasks), is_optimistic, tuple(notes)
    )


def _everything(scope: Scope) -> Subject:
    if scope.pick != "default":
        return Subject("flow", "TRUE")
    # Where settings are unknown, each setup stands for itself; the many setups of a sweep are no default.
    unknown = (
        "is_default IS NULL AND NOT EXISTS (SELECT 1 FROM parameters WHERE parameters.setup_id = results.setup_id)"
    )
    return Subject("CASE WHEN is_default THEN flow ELSE setup END", f"(is_default OR {unknown})")


def _query(scope: Scope, subjects: Iterable[Subject], task_ids: Iterable[int] | None = None) -> str:
    by_default = scope.pick == "default"
    candidates = [
        _CANDIDATES.format(
            name=subject.name,
            stated=subject.stated,
            measure=scope.measure,
            condition=f"{subject.runs} AND {scope.usable}"
            + (f"\n        AND (is_default IS NOT 0 OR {subject.stated})" if by_default else ""),
        )
        for subject in subjects
    ]
    return _QUERY.format(
        candidates="\n    UNION ALL\n".join(candidates),
        place=scope.place(task_ids),
        direction="DESC" if scope.higher_is_better else "ASC",
        surest=" AND is_default IS surest" if by_default else "",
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


def _one_per_dataset(scope: Scope, tasks: pd.DataFrame, results: pd.Series) -> pd.DataFrame:
    ten_fold = scope.store.sql("SELECT task_id FROM tasks WHERE procedure = '1x10'")
    ranks = tasks.assign(
        fewer=-results,
        other_procedure=~tasks.index.isin(ten_fold["task_id"]),
        number=pd.to_numeric(tasks["task"].where(tasks["task"].str.isdecimal()), errors="coerce"),
    )
    first = ranks.sort_values(["fewer", "other_procedure", "number", "task"]).drop_duplicates("dataset_id")
    return tasks[tasks.index.isin(first.index)]


def _run_notes(scope: Scope, runs: pd.DataFrame) -> list[str]:
    origins = ", ".join(f"{count:,} from {origin}" for origin, count in runs["origin"].value_counts().items())
    notes = [f"Flows are compared only within a task. Runs used: {origins}."]
    if scope.pick == "default" and len(unknown := runs.loc[runs["is_default"].isna(), "setup"].unique()):
        shown = ", ".join(unknown[:4]) + (f" and {len(unknown) - 4} more" if len(unknown) > 4 else "")
        notes.append(f"Taken for defaults, though the source does not say that they are: {shown}.")
    if optimistic := int((runs["protocol"] == "optimistic").sum()):
        notes.append(f"Optimistic, since test labels influenced the model: {counted(optimistic, 'run')}.")
    return notes
