"""The runs that an analysis reads. Every analysis gets its runs here."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from openmeta.analysis.names import Members, all_members, members_of, version_note
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.errors import InputError
from openmeta.lookup.versions import choose_versions, dropped_versions
from openmeta.store.runs import LOCAL, RunQuery
from openmeta.store.runs.query import measure_sql
from openmeta.store.sql import among


@dataclass(frozen=True, eq=False)
class Runs:
    """`frame` has a row per run: its ids, `origin`, `protocol`, `is_default`, `score` and each measure."""

    scope: Scope
    query: RunQuery
    measures: tuple[str, ...]
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    members: Members | None = None  # with these, `frame` has a `name` too

    @cached_property
    def tasks(self) -> pd.DataFrame:
        return task_labels(self.scope, self.frame["task_id"].unique())

    @cached_property
    def setups(self) -> pd.DataFrame:
        return setup_labels(self.scope, self.frame["setup_id"].unique())

    @property
    def run_ids(self) -> tuple[int, ...]:
        return tuple(np.sort(self.frame["run_id"].unique()).tolist())

    @property
    def exact_query(self) -> RunQuery:
        """A run that stands in for one of ours is stored under another setup, so only its id finds it."""
        return RunQuery(runs=self.run_ids) if self.scope.stand_ins else self.query

    @property
    def sql(self) -> str:
        measures = ", ".join(dict.fromkeys(map(measure_sql, [self.scope.measure, *self.measures])))
        return self.exact_query.select(f"run_id, dataset, task, flow, setup, {measures}")

    def label(self, measure: str | None = None) -> str:
        """Return a measure as sentences and axes name it."""
        return self.scope.label(self.frame, measure)

    def per_dataset(self, results: pd.Series | None = None) -> Runs:
        """Keep the one task that stands for each dataset. `results` by task decide; by default, the runs do."""
        results = self.frame["task_id"].value_counts() if results is None else results
        tasks, notes = one_per_dataset(self.scope, self.tasks, results)
        if not notes:
            return self
        return replace(
            self,
            query=self.query.but(tasks=sorted(tasks.index), suite=None),
            frame=self.frame[self.frame["task_id"].isin(tasks.index)],
            notes=(*self.notes, *notes),
        )

    def failed_cells(self) -> set[tuple[int, str]]:
        """Return the task ids and names where a run failed."""
        assert self.members is not None
        query = self.query.but(status="failed", measure=None).select("DISTINCT task_id, setup_id")
        failures = self.scope.store.sql(query).astype(np.int64).merge(self.members.frame, on="setup_id")
        return set(zip(failures["task_id"], failures["name"], strict=True))


def read_runs(scope: Scope, query: RunQuery, measures: Sequence[str] = ()) -> Runs:
    """Read the runs of a query that narrows `scope.counted`; there may be none."""
    frame = _read(scope, query, measures)
    if scope.stand_ins:
        setups = {each.setup_id: each for each in scope.stand_in_setups(query)}
        pulled = _read(scope, scope.counted.but(runs=scope.stand_ins, tasks=query.tasks, suite=query.suite), measures)
        pulled["setup_id"] = pulled["run_id"].map(scope.stand_ins)
        pulled = pulled[pulled["setup_id"].isin(setups)]
        pulled["is_default"] = pulled["setup_id"].map(lambda each: setups[each].is_default).astype(float)
        # A filled cell holds that run alone, and not also a second upload or an outdated local run.
        labels = setup_labels(scope, {*setups, *frame["setup_id"].unique()})["setup"]
        cells = [pd.MultiIndex.from_arrays([each["task_id"], each["setup_id"].map(labels)]) for each in (frame, pulled)]
        frame = pd.concat([frame[~cells[0].isin(cells[1])], pulled], ignore_index=True)
    return Runs(scope, query, tuple(measures), frame)


def current_runs(scope: Scope, query: RunQuery, names: Sequence[str] = ()) -> Runs:
    """The same, with one version of each flow. `names` are those by which the user asked for them."""
    choices = choose_versions(scope.store, query, names) if scope.versions == "one" else []
    if dropped := dropped_versions(choices):
        kept = [each.setup_id for each in scope.setups(query) if (each.flow, each.flow_version) not in dropped]
        query = query.but(flows=None, setups=kept)
    return replace(read_runs(scope, query), notes=tuple(map(version_note, choices)))


def _read(scope: Scope, query: RunQuery, measures: Sequence[str]) -> pd.DataFrame:
    more = [each for each in dict.fromkeys(measures) if each != scope.measure]
    columns = [(name, name, "i8") for name in ("run_id", "task_id", "setup_id")]
    # Each value that is fetched costs, so the usual origin is no text, and a protocol that is known is not asked for.
    columns += [("is_default", "is_default", "f8"), ("origin", f"nullif(origin, '{LOCAL}')", "O")]
    columns += [("score", scope.score, "f8"), *[("optimistic", "protocol = 'optimistic'", "?")] * (not query.protocol)]
    columns += [(column_of(each), measure_sql(each), "f8") for each in more]
    statement = query.select(", ".join(sql for _, sql, _ in columns))
    rows = scope.store.arrays(statement, [(name, kind) for name, _, kind in columns])
    if (is_unscored := np.isnan(rows["score"])).any():
        rows = rows[~is_unscored]
    frame = pd.DataFrame({name: rows[name] for name, _, kind in columns if kind not in "O?"})
    codes, origins = pd.factorize(rows["origin"])
    frame["origin"] = pd.Categorical.from_codes(codes + 1, [LOCAL, *origins]).remove_unused_categories()
    are_optimistic = np.full(len(rows), query.protocol == "optimistic") if query.protocol else rows["optimistic"]
    frame["protocol"] = pd.Categorical.from_codes(are_optimistic.astype(np.int8), ["standard", "optimistic"])
    frame[column_of(scope.measure)] = frame["score"]
    return frame


def column_of(measure: str) -> str:
    """Return the column of `Runs.frame` for a measure, which may be called anything."""
    return f"measure {measure}"


def named_runs(
    scope: Scope, flows: Sequence[str], measures: Sequence[str] = (), *, defaults: bool, strict: bool = False
) -> Runs:
    """Read runs with a column `name`: each of `flows` that they answer to, or without those their flow.

    With `defaults`, only runs at default or unknown settings, or at the settings that a name spells out. If `strict`,
    every name must have some.
    """
    names = list(dict.fromkeys([flows] if isinstance(flows, str) else flows))
    members = members_of(scope, names, defaults, strict) if names else all_members(scope, defaults)
    runs = read_runs(scope, members.query, measures)
    by_setup = members.frame.astype({"name": "category", "stated": bool, "setup_id": np.int64}).set_index("setup_id")
    frame = runs.frame.join(by_setup, on="setup_id", how="inner").reset_index(drop=True)
    if defaults:
        frame = frame[frame["stated"] | (frame["is_default"] != 0)]
        frame["is_default"] = frame["is_default"].mask(frame["stated"] & frame["is_default"].isna(), 0)
    found = set(frame["name"].unique())
    absent = [name for name in names if name not in found]
    if absent and strict:
        raise InputError(
            f"{absent[0]} has runs on these tasks, but none at its default settings; "
            f"give --pick best or median, or {scope.remedy(absent[:1])}"
        )
    if absent and frame.empty:  # Another reading may serve, or else say why none does.
        return named_runs(scope, names, measures, defaults=defaults, strict=True)
    if frame.empty:
        has_others = defaults and scope.store.has_runs(scope.counted)
        what = "is at default settings; give --pick best or median, or" if has_others else f"has {scope.measure};"
        raise InputError(f"no run on these tasks {what} {scope.remedy(['j48', 'oner'])}")
    lack = [f"Without a result{' at default settings' * defaults} on these tasks: {listed(absent)}."] * bool(absent)
    return replace(runs, frame=frame, notes=(*members.notes, *lack), members=members)


def task_labels(scope: Scope, task_ids: Iterable[int]) -> pd.DataFrame:
    """Return `task`, `dataset` and `dataset_id` by task id, in alphabetical order."""
    query = f"SELECT task_id, task, dataset, dataset_id FROM tasks WHERE {among('task_id', task_ids)}"
    return scope.store.sql(f"{query} ORDER BY dataset, task").set_index("task_id")


def setup_labels(scope: Scope, setup_ids: Iterable[int]) -> pd.DataFrame:
    """Return rows of the view `learners`, by setup id."""
    query = "SELECT setup_id, flow, setup, kernel FROM learners WHERE setup_id IN (SELECT value FROM json_each(?))"
    return scope.store.sql(query, [json.dumps([int(each) for each in setup_ids])]).set_index("setup_id")


def one_per_dataset(scope: Scope, tasks: pd.DataFrame, results: pd.Series) -> tuple[pd.DataFrame, list[str]]:
    """Return the tasks that stand for their datasets, given how many results each has, and a note on the rest."""
    if scope.per == "task" or tasks["dataset_id"].is_unique:
        return tasks, []
    ranks = tasks.assign(
        fewer=-results,
        other_procedure=~tasks.index.isin(scope.store.column("SELECT task_id FROM tasks WHERE procedure = '1x10'")),
        number=pd.to_numeric(tasks["task"].where(tasks["task"].str.isdecimal()), errors="coerce"),
    )
    first = ranks.sort_values(["fewer", "other_procedure", "number", "task"]).drop_duplicates("dataset_id")
    return tasks[tasks.index.isin(first.index)], [
        f"One task stands for each dataset, which leaves out {counted(len(tasks) - len(first), 'task')}: the one with "
        "most results, then 10-fold cross-validation before other procedures, then the lowest id or name."
    ]


def run_notes(scope: Scope, runs: pd.DataFrame, as_defaults: bool = False) -> list[str]:
    """Return what a reader must know of the runs that were used."""
    origins = ", ".join(f"{count:,} from {origin}" for origin, count in runs["origin"].value_counts().items() if count)
    notes = [f"Flows are compared only within a task. Runs used: {origins}.", *scope.notes]
    if as_defaults and len(unknown := runs.loc[runs["is_default"].isna(), "setup_id"].unique()):
        shown = listed(setup_labels(scope, unknown)["setup"], 4)
        notes.append(f"Taken for defaults, though the source does not say that they are: {shown}.")
    if optimistic := int((runs["protocol"] == "optimistic").sum()):
        notes.append(f"Optimistic, since test labels influenced the model: {counted(optimistic, 'run')}.")
    return notes
