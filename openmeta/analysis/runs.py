"""All the runs of many flows at once, for analyses that look at more than a few scores per task."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from openmeta.analysis.scope import Scope, among, listed, literals, measure_sql
from openmeta.analysis.selection import everything, one_per_dataset, setup_labels, task_labels
from openmeta.errors import InputError


@dataclass(frozen=True, eq=False)
class Runs:
    """`frame` has a row per run: its ids, `origin`, `protocol`, `is_default`, `score` and each measure."""

    scope: Scope
    condition: str
    measures: tuple[str, ...]
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()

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
    def sql(self) -> str:
        measures = ", ".join(dict.fromkeys(map(measure_sql, [self.scope.measure, *self.measures])))
        return f"SELECT run_id, dataset, task, flow, setup, {measures}\nFROM results\nWHERE {self.condition}"

    def label(self, measure: str | None = None) -> str:
        """A measure as sentences and axes name it, so that none hides optimistic runs."""
        is_optimistic = self.scope.optimistic and (self.frame["protocol"] == "optimistic").any()
        return (measure or self.scope.measure).replace("_", " ") + (" (with optimistic runs)" if is_optimistic else "")

    def per_dataset(self, results: pd.Series | None = None) -> Runs:
        """Those on the one task that stands for each dataset. `results` by task decide; by default, the runs do."""
        results = self.frame["task_id"].value_counts() if results is None else results
        tasks, notes = one_per_dataset(self.scope, self.tasks, results)
        if not notes:
            return self
        return replace(
            self,
            condition=f"{self.condition}\n    AND {among('task_id', sorted(tasks.index))}",
            frame=self.frame[self.frame["task_id"].isin(tasks.index)],
            notes=(*self.notes, *notes),
        )


def read_runs(scope: Scope, condition: str, measures: Sequence[str] = ()) -> Runs:
    """The results in the scope that meet a condition on the view `results`; there may be none."""
    condition = f"{condition}\n    AND {scope.usable}\n    AND {scope.place()}"
    more = [each for each in dict.fromkeys(measures) if each != scope.measure]
    columns = [(name, name, "i8") for name in ("run_id", "task_id", "setup_id")]
    columns += [("is_default", "is_default", "f8"), ("origin", "origin", "O"), ("score", scope.score, "f8")]
    columns += [("optimistic", "protocol = 'optimistic'", "?")]
    columns += [(column_of(each), measure_sql(each), "f8") for each in more]
    query = f"SELECT {', '.join(sql for _, sql, _ in columns)} FROM results WHERE {condition}"
    # Straight into arrays, and without names: half a million tuples would take most of the time and memory.
    with scope.store.database.explained():
        cursor = scope.store.database.connection().cursor()
        cursor.row_factory = None
        rows = np.fromiter(cursor.execute(query), [(name, kind) for name, _, kind in columns])
    frame = pd.DataFrame({name: rows[name] for name, _, kind in columns if kind not in "O?"})
    frame["origin"] = pd.Categorical.from_codes(*pd.factorize(rows["origin"]))
    frame["protocol"] = pd.Categorical.from_codes(rows["optimistic"].astype(np.int8), ["standard", "optimistic"])
    frame[column_of(scope.measure)] = frame["score"]
    return Runs(scope, condition, tuple(measures), frame)


def column_of(measure: str) -> str:
    """Where `Runs.frame` has a measure, which may be called anything."""
    return f"measure {measure}"


def named_runs(scope: Scope, flows: Sequence[str], measures: Sequence[str] = (), *, defaults: bool) -> Runs:
    """Runs with a column `name`: each of `flows` that they answer to, or without those their flow.

    With `defaults`, only runs at default or unknown settings, or at the settings that a name spells out.
    """
    names = list(dict.fromkeys([flows] if isinstance(flows, str) else flows))
    runs = _of_names(scope, names, measures, defaults) if names else _of_all(scope, measures, defaults)
    if runs.frame.empty:
        has_others = defaults and scope.distinct("status", f"{scope.usable} AND {scope.place()}", limit=1)
        what = "is at default settings; give --pick best or median, or" if has_others else f"has {scope.measure};"
        raise InputError(f"no run on these tasks {what} {scope.remedy(names[:6] or ['j48', 'oner'])}")
    return runs


def _of_all(scope: Scope, measures: Sequence[str], defaults: bool) -> Runs:
    runs = read_runs(scope, everything(scope).runs if defaults else "TRUE", measures)
    frame, setups = runs.frame, runs.setups
    names = setups["flow"]
    if defaults:
        names = names.where(setups.index.isin(frame.loc[frame["is_default"] == 1, "setup_id"]), setups["setup"])
    frame["name"] = names.astype("category").reindex(frame["setup_id"]).array
    return runs


def _of_names(scope: Scope, names: list[str], measures: Sequence[str], defaults: bool) -> Runs:
    words = literals(names)
    stored = scope.store.sql(
        f"SELECT setup_id, flow, setup FROM learners WHERE flow IN ({words}) OR setup IN ({words})"
    )
    members = pd.concat(
        [
            pd.DataFrame({"setup_id": stored["setup_id"], "name": stored[by], "stated": by == "setup"})
            for by in ("setup", "flow")
        ]
    )
    members = members[members["name"].isin(names)].drop_duplicates(["setup_id", "name"])
    as_written = f"flow IN ({words}){' AND is_default IS NOT 0' * defaults} OR setup IN ({words})"
    unstored = [name for name in names if name not in set(members["name"].unique())]
    runs = _with_readings(scope, unstored, members, as_written, measures, defaults)
    if runs.frame.empty:  # Stored, but not for these tasks: another reading may serve, or else say why none does.
        runs = _with_readings(scope, names, members[:0], "FALSE", measures, defaults)
    found = set(runs.frame["name"].unique())
    if absent := [name for name in names if name not in found]:
        settings = " at default settings" * defaults
        return replace(runs, notes=(*runs.notes, f"Without a result{settings} on these tasks: {listed(absent)}."))
    return runs


def _with_readings(
    scope: Scope, names: list[str], members: pd.DataFrame, condition: str, measures: Sequence[str], defaults: bool
) -> Runs:
    """`members` are the setups of the names that `condition` finds; `names` are read as `Scope.subject` does."""
    parts, conditions = [members], [condition]
    notes: list[str] = []
    for name in names:
        subject = scope.subject(name)
        query = f"SELECT DISTINCT setup_id, {subject.stated} AS stated FROM results WHERE {subject.runs}"
        parts.append(scope.store.sql(query).assign(name=name))
        conditions.append(subject.runs + f" AND (is_default IS NOT 0 OR {subject.stated})" * defaults)
        notes += filter(None, [subject.note])
    runs = read_runs(scope, f"({' OR '.join(conditions)})", measures)
    members = pd.concat(parts).astype({"name": "category", "stated": bool, "setup_id": np.int64})
    frame = runs.frame.merge(members, on="setup_id")
    if defaults:
        frame = frame[frame["stated"] | (frame["is_default"] != 0)]
        frame["is_default"] = frame["is_default"].mask(frame["stated"] & frame["is_default"].isna(), 0)
    return replace(runs, frame=frame, notes=tuple(notes))
