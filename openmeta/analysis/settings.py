"""One flow's runs beside their parameters, and its score along one of them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from openmeta.analysis.grid import without_holes
from openmeta.analysis.picking import picked
from openmeta.analysis.runs import Runs, named_runs, run_notes
from openmeta.analysis.scope import Scope, counted, listed
from openmeta.errors import InputError, unknown
from openmeta.lookup.flows import setup_of
from openmeta.store.runs.query import PARAMETER_VALUE

_SEEDS = ("random_state", "seed", "openml.seed")
_MOST_VALUES = 40
_BINS = 12


@dataclass(frozen=True, eq=False)
class Settings:
    """`values` has a row per setup id and a column per parameter; NaN where a setup lacks one."""

    flow: str
    runs: Runs
    values: pd.DataFrame

    def find(self, name: str) -> str:
        """The parameter of that name, or the only one that ends in it, as `svc__gamma` does in `gamma`."""
        return _find(self.flow, name, list(self.values))

    def short(self, name: str) -> str:
        """Without its component, where no other parameter could be meant."""
        last = name.rpartition("__")[2]
        return last if sum(each.rpartition("__")[2] == last for each in self.values) == 1 else name

    def varied(self) -> list[str]:
        """The parameters with several values, seeds apart."""
        names = [name for name in self.values if name.rpartition("__")[2] not in _SEEDS]
        return [name for name in names if self.values[name].nunique() > 1]

    def remedy(self, parameter: str | None = None) -> str:
        """Advice with a command that sweeps the parameter, or the flow's first."""
        return _sweep_remedy(self.runs.scope, self.flow, parameter)


def read_settings(scope: Scope, flow: str, fixed: Sequence[str], parameter: str | None = None) -> Settings:
    """`fixed` are conditions such as `kernel=rbf`. `parameter` is the one that the question is about."""
    try:
        runs = named_runs(scope, [flow], defaults=False)
    except InputError as error:  # A run at the defaults would not be enough.
        if (remedy := scope.remedy([flow])) not in str(error):
            raise
        raise InputError(str(error).replace(remedy, _sweep_remedy(scope, flow, parameter))) from None
    rows = scope.store.sql(
        f"SELECT setup_id, name, {PARAMETER_VALUE} AS value FROM parameters "
        "WHERE setup_id IN (SELECT value FROM json_each(?))",
        [json.dumps(runs.frame["setup_id"].unique().tolist())],
    )
    if rows.empty:
        raise InputError(f"the parameters of these runs of {flow} are unknown; {scope.remedy([flow])}")
    values = rows.astype({"value": object}).pivot(index="setup_id", columns="name", values="value").infer_objects()
    settings = Settings(flow, runs, values)
    for condition in [fixed] if isinstance(fixed, str) else fixed:
        settings = _held(settings, condition)
    return replace(settings, runs=settings.runs.per_dataset())


def _held(settings: Settings, condition: str) -> Settings:
    word, has_value, text = (part.strip() for part in condition.partition("="))
    if not has_value:
        raise InputError(f"write a fixed parameter as NAME=VALUE, such as kernel=rbf, not as {condition!r}")
    name, runs = settings.find(word), settings.runs
    column, number = settings.values[name], pd.to_numeric(text, errors="coerce")
    is_met = column.astype(str).str.lower() == text.lower() if pd.isna(number) else column == number
    if not is_met.any():
        raise unknown("value", text, map(shown, column.dropna().unique()), f"of {name} among the runs")
    value = column[is_met].iloc[0]
    runs = replace(
        runs,
        query=runs.query.but(parameters=[*runs.query.parameters, (name, value)]),
        frame=runs.frame[runs.frame["setup_id"].isin(column.index[column == value])],
        notes=(*runs.notes, f"Only runs with {name}={shown(value)} count."),
    )
    return Settings(settings.flow, runs, settings.values[column == value])


def _sweep_remedy(scope: Scope, flow: str, parameter: str | None) -> str:
    from openmeta.flows.designs import suggested_sweep

    if not scope.runs_here([flow]):
        return scope.remedy([flow])
    if sweep := suggested_sweep(flow, parameter and _path(flow, parameter)):
        return scope.remedy(sweep)
    name = parameter or "PARAMETER"
    if "(" in flow:
        return f"{scope.remedy([flow])}, given once for each of two or more values of {name}"
    return f"{scope.remedy([f'{flow}({name}={value})' for value in 'AB'])}, with values of yours for A and B"


def _path(flow: str, parameter: str) -> str:
    """The parameter as `Settings.find` will read it, once there are runs."""
    try:
        known = setup_of(flow).parameters
    except InputError:
        return parameter
    return _find(flow, parameter, list(known))


def _find(flow: str, name: str, known: Sequence[str]) -> str:
    if name in known:
        return name
    found = [each for each in known if each.lower().rpartition("__")[2] == name.lower()]
    if len(found) > 1:
        raise InputError(f"{flow} has several parameters called {name}; name one of {listed(found)}")
    if not found:
        raise unknown("parameter", name, [*known, *(each.rpartition("__")[2] for each in known)], f"of {flow}")
    return found[0]


def shown(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1e4 else str(value).removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Curves:
    """`scores` has a row per task id and a column per value of the parameter, in order; NaN marks a hole."""

    runs: Runs
    parameter: str
    scores: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def is_numeric(self) -> bool:
        return self.scores.columns.dtype.kind in "fi"

    @property
    def shortfalls(self) -> pd.DataFrame:
        """How far each score is behind its dataset's best, in the scope's unit."""
        gains = self.runs.scope.points(self.scores)
        return gains.rsub(gains.max(axis=1), axis=0).round(7)

    def comparable(self, task_ids: pd.Index | None = None) -> pd.DataFrame:
        """Return the shortfalls of a block without holes, so that every value is judged on the same datasets."""
        behind = self.shortfalls if task_ids is None else self.shortfalls.loc[task_ids].dropna(how="all", axis=1)
        block = without_holes(behind.notna())
        return (
            behind.loc[block.index, block.columns]
            if len(block)
            else behind.iloc[[behind.count(axis=1).argmax()]].dropna(axis=1)
        )

    @property
    def best(self) -> pd.Series:
        """Of equally good values the middle one; none where all are equal."""
        behind = self.shortfalls
        is_best = behind[behind.max(axis=1) > 0] == 0
        middle = is_best.cumsum(axis=1).ge(is_best.sum(axis=1) / 2, axis=0)
        return pd.Series(self.scores.columns[middle.to_numpy().argmax(axis=1)], middle.index)


def curves(settings: Settings, parameter: str) -> Curves:
    """The score on each dataset by the parameter's value, with the others held if the runs allow that."""
    name, runs = settings.find(parameter), settings.runs
    scope, short = runs.scope, settings.short(name)
    frame = runs.frame.assign(value=runs.frame["setup_id"].map(settings.values[name])).dropna(subset="value")
    notes = list(runs.notes)
    held = _one_at_a_time(settings, name, frame) if scope.pick == "default" else None
    if held is None:
        which = "best" if scope.pick in ("best", "optimistic") else "median"
        notes.append(f"The other parameters vary: of a dataset's runs at one value of {short}, the {which} counts.")
    else:
        frame = frame[frame["setup_id"].isin(held)]
        others = settings.values.loc[held[0], [each for each in settings.varied() if each != name]].dropna()
        at = ", ".join(f"{settings.short(str(each))}={shown(value)}" for each, value in others.items())
        notes.append(f"Only {short} varies{f', with {at}' if at else ''}. Of several seeds the median counts.")
    frame["name"] = _levels(frame["value"], short, notes)
    chosen = picked(scope, frame.dropna(subset="name").assign(is_default=0))
    scores = chosen.pivot(index="task_id", columns="name", values="score").reindex(runs.tasks.index)
    if lacking := int((scores.count(axis=1) < 2).sum()):
        notes.append(f"Left out, for fewer than two values of {short}: {counted(lacking, scope.per)}.")
    scores = scores[scores.count(axis=1) > 1].dropna(how="all", axis=1).rename_axis(columns=None)
    if scores.empty:
        raise InputError(f"no task has runs of {settings.flow} at two values of {short}; {settings.remedy(name)}")
    is_flat = scores.max(axis=1) - scores.min(axis=1) < 1e-9
    if is_flat.any() and not is_flat.all():
        names = listed(runs.tasks.loc[scores.index[is_flat], "dataset"])
        notes.append(f"Left out, as every value scores the same there: {counted(is_flat.sum(), scope.per)} ({names}).")
        scores = scores[~is_flat].dropna(how="all", axis=1)
    found = Curves(runs, short, scores, ())
    if holes := int(scores.isna().sum().sum()):
        datasets, values = found.comparable().shape
        notes.append(
            f"Holes: {holes:,} of {scores.size:,} cells are empty. Means and medians are over the "
            f"{counted(datasets, scope.per)} and {counted(values, 'value')} that have none."
        )
    return replace(found, notes=(*notes, *run_notes(scope, frame[frame["task_id"].isin(scores.index)])))


def _one_at_a_time(settings: Settings, name: str, frame: pd.DataFrame) -> pd.Index | None:
    """The setups of the largest sweep in which nothing else changes, unless it is an accident of a random design."""
    others = [each for each in settings.varied() if each != name]
    values = settings.values.loc[frame["setup_id"].unique()]
    if not others or values.empty:
        return values.index if len(values) else None
    sweeps = values.groupby(others, dropna=False, sort=False).ngroup()
    cells = frame.assign(sweep=frame["setup_id"].map(sweeps)).drop_duplicates(["sweep", "task_id", "value"])
    sizes = cells.groupby(["sweep", "task_id"]).size()
    sizes = sizes[sizes >= max(2, min(frame["value"].nunique() // 2, 5))]
    if sizes.empty:
        return None
    totals = sizes.groupby("sweep").sum()
    with_default = totals.index.isin(frame.loc[frame["is_default"] == 1, "setup_id"].map(sweeps))
    largest = (totals + 0.5 * with_default).idxmax()
    is_broad = 2 * len(sizes[largest]) >= (frame.groupby("task_id")["value"].nunique() > 1).sum()
    return sweeps.index[sweeps == largest] if is_broad else None


def _levels(values: pd.Series, name: str, notes: list[str]) -> pd.Series:
    """The values as numbers, binned if there are many, or else as words."""
    numbers = pd.to_numeric(values, errors="coerce").replace([np.inf, -np.inf], np.nan)
    words = values[numbers.isna()].unique()
    if numbers.nunique() <= 2 * len(words):
        words_as_text = values.map(shown)
        common = words_as_text.value_counts().index
        if len(common) > _MOST_VALUES:
            notes.append(f"Only the {_MOST_VALUES} commonest of the {len(common):,} values of {name} are used.")
        return words_as_text.where(words_as_text.isin(common[:_MOST_VALUES]))
    if len(words):
        notes.append(f"Left out, as they have no place on the axis: the values {listed(words)} of {name}.")
    if numbers.nunique() <= _MOST_VALUES:
        return numbers
    notes.append(f"The {numbers.nunique():,} values of {name} are in {_BINS} bins, each shown at its middle value.")
    return numbers.groupby(binned(numbers, _BINS)).transform("quantile", 0.5, interpolation="lower")


def binned(numbers: pd.Series, bins: int) -> pd.Series:
    """Bins with equally many different values, so that a default that most runs share does not swallow the rest."""
    places = numbers.rank(method="dense") - 1
    return np.floor(places * bins / (places.max() + 1))
