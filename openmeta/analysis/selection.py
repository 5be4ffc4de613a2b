"""One score per flow and task, for a few named flows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from openmeta.analysis.picking import PICK_NOTES, picked
from openmeta.analysis.runs import Runs, named_runs, one_per_dataset, run_notes
from openmeta.analysis.scope import Scope, counted
from openmeta.errors import InputError
from openmeta.store.runs import RunQuery


@dataclass(frozen=True, eq=False)
class Selection:
    """`tasks` (task, dataset, dataset_id), `scores` and `run_ids` (a column per name) share an index of task ids."""

    scope: Scope
    tasks: pd.DataFrame
    scores: pd.DataFrame
    run_ids: pd.DataFrame
    label: str  # the measure, as sentences and axes name it
    notes: tuple[str, ...]

    def keep(self, task_ids: Sequence[int]) -> Selection:
        return replace(
            self, tasks=self.tasks.loc[task_ids], scores=self.scores.loc[task_ids], run_ids=self.run_ids.loc[task_ids]
        )

    @property
    def sql(self) -> str:
        """A query whose rows are exactly the chosen runs."""
        columns = f"run_id, dataset, task, setup, origin, protocol, {self.scope.score} AS score, task_id, dataset_id"
        return RunQuery(runs=self.all_run_ids).select(columns)

    @property
    def all_run_ids(self) -> tuple[int, ...]:
        return tuple(sorted({int(each) for each in self.run_ids.stack().dropna()}))

    def count(self) -> str:
        """Such as `96 datasets`."""
        return counted(len(self.tasks), self.scope.per)


def select(scope: Scope, names: Sequence[str], *, holes: bool = False) -> Selection:
    """Return the scores of the named flows, or without names of all. Unless `holes`, only tasks that have them all."""
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{repeated[0]} is named twice; name different flows")
    runs = named_runs(scope, names, defaults=scope.pick == "default", strict=True)
    chosen = picked(scope, runs.frame).astype({"name": str})
    if scope.pick == "default":
        _refuse_unclear_defaults(runs, chosen)
    tasks, columns = runs.tasks, list(map(str, names)) or sorted(set(chosen["name"]))
    scores, run_ids = (
        chosen.pivot(index="task_id", columns="name", values=values).reindex(index=tasks.index, columns=columns)
        for values in ("score", "run_id")
    )
    is_kept = scores.notna().all(axis=1) | holes
    if not is_kept.any():
        have = ", ".join(f"{name} on {counted(count, 'task')}" for name, count in scores.count().items())
        fewest = str(scores.count().idxmin())
        raise InputError(
            " ".join([f"no task has results of all these flows ({have}); {scope.remedy([fewest])}", *runs.notes])
        )
    kept, dataset_notes = one_per_dataset(scope, tasks[is_kept], scores.count(axis=1))
    chosen = chosen[chosen["task_id"].isin(kept.index)]
    notes = [*runs.notes, PICK_NOTES[scope.pick], *_hole_notes(runs, scores, holes), *dataset_notes]
    notes += run_notes(scope, chosen, scope.pick == "default")
    return Selection(scope, kept, scores.loc[kept.index], run_ids.loc[kept.index], scope.label(chosen), tuple(notes))


def _refuse_unclear_defaults(runs: Runs, chosen: pd.DataFrame) -> None:
    for unclear in chosen[chosen["is_default"].isna() & chosen["setups_differ"]].head(1).itertuples():
        own = runs.frame[(runs.frame["name"] == unclear.name) & (runs.frame["task_id"] == unclear.task_id)]
        setups = sorted(set(runs.setups.loc[own["setup_id"], "setup"]))[:5]
        examples = f", or name one of {', '.join(setups)}" if max(map(len, setups)) < 60 else ""
        raise InputError(
            f"none of the setups of {unclear.name} is known as its default; give --pick best or median{examples}"
        )


def _hole_notes(runs: Runs, scores: pd.DataFrame, holes: bool) -> list[str]:
    scope, empty = runs.scope, int(scores.isna().sum().sum())
    if holes:
        return [f"{empty:,} of {scores.size:,} cells have no result and are empty."] if empty else []
    notes, failures = [], runs.failed_cells() if empty else set()
    for name in scores:
        if len(lacking := scores.index[scores[name].isna()]):
            failed = sum((task_id, name) in failures for task_id in lacking)
            notes.append(
                f"Left out, as {name} has no result there: {counted(len(lacking), 'task')} "
                f"({failed} where it failed, {len(lacking) - failed} not run or without this measure)."
            )
    if (scope.suite is not None or scope.tasks) and (untouched := len(scope.task_ids) - len(scores)):
        notes.append(f"Left out, as none of the flows has a result there: {counted(untouched, 'task')}.")
    return notes
