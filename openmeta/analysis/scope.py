"""The options that all analyses share, as a query for runs, and advice on how to get runs that are missing."""

from __future__ import annotations

import inspect
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from openmeta.errors import InputError, unknown
from openmeta.lookup.filters import stored_origin
from openmeta.lookup.flows import is_in_this_folder, readings, setup_of
from openmeta.measures.catalogue import (
    CLASSIFICATION,
    DEFAULT_MEASURES,
    MEASURES,
    REGRESSION,
    Measure,
    find_measure,
    is_measure,
)
from openmeta.store.rescoring import rescore
from openmeta.store.runs import COUNTED, LOCAL, RunQuery
from openmeta.store.runs.query import measure_sql
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.sql import among
from openmeta.store.store import Store

Pick = Literal["default", "best", "median", "optimistic"]
StandIns = Mapping[int, int]  # by the id of a pulled run, the setup of ours whose cell it fills
_MOST_TASKS_NAMED = 12
_SMALLEST_ERROR = 1e-12


def listed(names: Iterable[object], most: int = 6) -> str:
    """Such as `a, b and 3 more`."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class MeasureName(str):
    """A measure's name with its definition, which for a scorer no name can give."""

    definition: Measure

    @classmethod
    def of(cls, definition: Measure) -> MeasureName:
        name = cls(definition.name)
        name.definition = definition
        return name


_TIME = re.compile(r"time|seconds|^par\d", re.IGNORECASE)
# Stands for rmse where only regression tasks have runs.
_DEFAULT_MEASURE = MeasureName.of(MEASURES["accuracy"])


class SetupRow(NamedTuple):
    setup_id: int
    flow: str
    flow_version: str
    setup: str
    is_default: int | None


@dataclass
class Scope:
    """The options that all analyses share. Making one checks them."""

    store: Store
    stand_ins: StandIns | None = None
    picked_on_test: set[str] = field(default_factory=set)  # the measures by whose test scores runs were picked
    _: KW_ONLY
    suite: str | None = None
    tasks: Sequence[str] = ()
    origin: str | None = None
    where: str | None = None
    measure: str = _DEFAULT_MEASURE
    positive: str | None = None
    lower_is_better: bool = False
    absolute: bool = False
    pick: Pick = "default"
    per: Literal["dataset", "task"] = "dataset"
    optimistic: bool = False
    failed_audits: bool = False
    versions: Literal["one", "all"] = "one"
    task_ids: list[int] = field(init=False)

    def __post_init__(self) -> None:
        for option, known in {"pick": get_args(Pick), "per": ("dataset", "task"), "versions": ("one", "all")}.items():
            if getattr(self, option) not in known:
                raise unknown("value", getattr(self, option), known, f"for {option}")
        self.tasks = [str(each) for each in ([self.tasks] if isinstance(self.tasks, str | int) else self.tasks)]
        self.task_ids = self.store.tasks.select(self.tasks, self.suite, self.where)
        if not self.task_ids and self.where:
            raise InputError(f"no task meets the condition {self.where!r}")
        if not self.task_ids:
            raise InputError("the cache has no task; `openmeta pull suite ID`, `add FILE` or `import PATH` brings some")
        if self.origin is not None:
            given, self.origin = self.origin, stored_origin(self.store, self.origin)
            if not self.store.has_runs(RunQuery(origin=self.origin)):
                raise unknown("origin", given, self.store.distinct(RunQuery(), "origin"), "among the runs")
        self._given_measure = self.measure
        if self.measure is _DEFAULT_MEASURE and self._kinds == [REGRESSION]:
            self.measure = DEFAULT_MEASURES[REGRESSION]
        self.measure = self.known_measure(self.measure)

    def on(self, task_ids: Iterable[int]) -> Scope:
        """The same options on other tasks."""
        return self.on_named([self.store.tasks.name(each) for each in sorted(task_ids)])

    def on_named(self, names: Sequence[str]) -> Scope:
        """The same by name. A measure that was not given is chosen anew, by the kind of these tasks."""
        return replace(self, tasks=names, suite=None, where=None, measure=self._given_measure)

    def known_measure(self, name: str) -> str:
        """Return the name under which a measure is stored, having computed it for runs that lack it."""
        name = name if isinstance(name, str) else MeasureName.of(find_measure(name))
        is_stored = name in MEASURE_COLUMNS or self.store.value("SELECT 1 FROM other_results WHERE measure = ?", [name])
        try:
            if is_stored and not is_measure(name) and self.store.runs.direction(name):
                return name  # The user's own goes before a scorer of that name.
            measure = find_measure(getattr(name, "definition", name), self.positive)
        except InputError:
            if self.positive is not None:
                raise
            if is_stored:
                return name
            raise unknown("measure", name, [*MEASURES, *self.other_measures(RunQuery())]) from None
        if self._kinds == [REGRESSION]:
            measure.require(REGRESSION, "every task here with runs")
        rescore(self.store, self.place, measure)
        return MeasureName.of(measure)

    @cached_property
    def _kinds(self) -> list[str]:
        """The kinds of the tasks that have runs."""
        if not self.store.value("SELECT 1 FROM tasks WHERE kind = ?", [REGRESSION]):
            return [CLASSIFICATION]
        return [kind for kind in DEFAULT_MEASURES if self.store.has_runs(self.place.but(kind=kind))]

    def other_measures(self, query: RunQuery) -> list[str]:
        """Return the measures without a column of their own that a query's runs have."""
        runs = query.select("run_id")
        return self.store.column(f"SELECT DISTINCT measure FROM other_results WHERE run_id IN ({runs}) ORDER BY 1")

    @property
    def higher_is_better(self) -> bool:
        return self.sign(self.measure) > 0

    def definition(self, measure: str | None = None) -> Measure:
        """Return what is known of a measure, by default of the scope's own."""
        name = measure or self.measure
        if known := getattr(name, "definition", None) or MEASURES.get(name):
            return known
        is_loss = self.lower_is_better or name.endswith("_seconds") or self.store.runs.direction(name) == -1
        found = Measure(name, None, not is_loss, "", tuple(DEFAULT_MEASURES))
        is_time = is_loss and _TIME.search(name)
        return replace(found, is_relative=True, margins=MEASURES["cpu_seconds"].margins) if is_time else found

    def sign(self, measure: str) -> int:
        """Return 1 where higher is better, and -1 for a loss."""
        return self.definition(measure).sign

    @property
    def is_relative(self) -> bool:
        """Whether two scores are compared by their ratio, since their scale differs from dataset to dataset."""
        return self.definition().is_relative and not self.absolute

    @property
    def unit(self) -> str:
        return "per cent" if self.is_relative else "points"

    @property
    def unit_note(self) -> str:
        if self.is_relative:
            return f"Differences in {self.measure} are ratios, in per cent on a log scale; --absolute gives points."
        return f"A point is 0.01 of {self.measure}."

    def points(self, scores: Any) -> Any:
        """Return scores on a scale where higher is better, and a difference is in `unit` on every dataset."""
        if self.is_relative:  # An error, or a scorer's negated error, is best at zero.
            return -100 * np.log(np.maximum(abs(scores), _SMALLEST_ERROR))
        return 100 * self.sign(self.measure) * scores

    def typical(self, scores: pd.DataFrame) -> pd.Series:
        """Return each column's mean over datasets: the geometric one for errors in a target's own units."""
        if self.is_relative and REGRESSION in self._kinds:
            return -self.sign(self.measure) * np.exp(-self.points(scores).mean() / 100)
        return scores.mean()

    @property
    def measure_notes(self) -> list[str]:
        is_known = isinstance(self.measure, MeasureName) or self.store.runs.direction(self.measure)
        if is_known or not self.higher_is_better:
            return []
        return [f"A higher {self.measure} is taken to be better; --lower-is-better reverses that."]

    @property
    def score(self) -> str:
        """The measure as SQL on the view `results`."""
        return measure_sql(self.measure)

    def label(self, runs: pd.DataFrame, measure: str | None = None) -> str:
        """Return a measure as sentences and axes name it, so that none hides what is optimistic."""
        marks = ["with optimistic runs"] * bool(self.optimistic and (runs["protocol"] == "optimistic").any())
        marks += ["optimistic: picked by test score"] * bool(self.picked_on_test)
        return (measure or self.measure).replace("_", " ") + (f" ({'; '.join(marks)})" if marks else "")

    @property
    def notes(self) -> list[str]:
        """What the options let in or kept out."""
        notes = self.measure_notes
        for kind in set(self._kinds) - set(self.definition().kinds):
            notes.append(f"The {kind} tasks have no {self.measure}; --measure {DEFAULT_MEASURES[kind]} asks of them.")
        if self.is_relative and REGRESSION in self._kinds:
            notes.append(f"A mean of {self.measure} over datasets is geometric.")
        if self.picked_on_test:
            reason = "" if self.pick == "optimistic" else " where no folds are stored"
            notes.append(f"Optimistic: the best run is picked by its test score{reason}, which flatters many runs.")
        if failed := len(self.store.run_ids(self.counted.but(audit="failed"))):
            fate = "Let in, though" if self.failed_audits else "Left out, as"
            notes.append(f"{fate} the audit failed: {counted(failed, 'run')}.")
        return notes + ["All versions of a flow are pooled."] * (self.versions == "all")

    @cached_property
    def place(self) -> RunQuery:
        """Every run on the tasks and from the origin. A suite goes by its name, since ids differ between caches."""
        anywhere = RunQuery(origin=self.origin)
        if self.suite is None and not self.tasks and not self.where:
            return anywhere
        members = self.store.column("SELECT task_id FROM suites WHERE suite = ?", [str(self.suite)])
        is_suite = set(members) == set(self.task_ids)
        return anywhere.but(suite=str(self.suite)) if is_suite else anywhere.but(tasks=self.task_ids)

    @property
    def counted(self) -> RunQuery:
        """Those of them that are results."""
        return self.place.but(
            status=COUNTED.status,
            protocol=None if self.optimistic else COUNTED.protocol,
            audit=COUNTED.audit if self._has_failed_audits and not self.failed_audits else None,
            measure=self.measure,
        )

    @cached_property
    def _has_failed_audits(self) -> bool:
        """Without any, the condition would only cost a tenth of the time on a large cache."""
        return self.store.has_runs(RunQuery(audit="failed"))

    def setups(self, query: RunQuery) -> list[SetupRow]:
        """Return the setups that have runs in a query."""
        rows = self.store.rows(query.select_setups(", ".join(SetupRow._fields)))
        return list(dict.fromkeys([*map(SetupRow._make, rows), *self.stand_in_setups(query)]))

    def stand_in_setups(self, query: RunQuery) -> list[SetupRow]:
        """Return the setups of ours that a query names and that pulled runs stand in for."""
        statement = self.stand_ins and query.select_setups(", ".join(SetupRow._fields), set(self.stand_ins.values()))
        return list(map(SetupRow._make, self.store.rows(statement))) if statement else []

    def remedy(self, names: Sequence[str]) -> str:
        """Advice with the command that would supply runs of these flows."""
        if not self.has_datasets:
            return "the tasks' data is unknown, so more results can only come by `openmeta import`"
        words, rest = self._task_words()
        words += [word for name in names for word in ("--flow", name)]
        if self.runs_here(names):
            return f"`openmeta run {shlex.join(words)}` computes what is missing{rest}"
        return f"`openmeta pull runs {shlex.join(words)}` fetches what others have shared{rest}"

    @cached_property
    def has_datasets(self) -> bool:
        """Whether a learner could run on any of the tasks: it has data, or a server's id to pull it by."""
        tasks = self.store.rows(f"SELECT task, has_data FROM tasks WHERE {among('task_id', self.task_ids)}")
        return not tasks or any(has_data or task.partition("@")[0].isdigit() for task, has_data in tasks)

    def runs_here(self, names: Sequence[str]) -> bool:
        """Whether missing runs of these flows are to be computed, and not pulled."""

        def runs(name: str) -> bool:
            with suppress(InputError):  # `weka.J48` could run, but would then not be Weka's.
                if is_in_this_folder(name) or (not name.startswith("weka.") and setup_of(name)):
                    return True
            return any(self.store.has_runs(each.narrow(RunQuery(origin=LOCAL))) for each in readings(self.store, name))

        return self.origin in (None, LOCAL) and all(map(runs, names))

    def require(self, fewest: int, purpose: str, flows: Sequence[str]) -> None:
        """Refuse tasks on too few datasets, since no run on them would help."""
        counted_by = "task_id" if self.per == "task" else "dataset_id"
        query = f"SELECT count(DISTINCT {counted_by}) FROM tasks WHERE "
        count, in_cache = (self.store.value(query + each) for each in (among("task_id", self.task_ids), "TRUE"))
        if count >= fewest:
            return
        lack = f"{purpose} needs {fewest} or more {self.per}s, but"
        if in_cache >= fewest:
            raise InputError(f"{lack} --task, --suite and --where leave {count} of the cache's {in_cache:,}")
        names = list(flows or self.store.distinct(COUNTED.but(defaults_only=True), "setup", limit=3))
        names = names if len(names) > 1 else list(dict.fromkeys([*names, "j48", "oner"]))[:2]
        more = [f"T{number + 1}" for number in range(fewest - count)]
        command = f"openmeta {'run' if self.runs_here(names) else 'pull runs'}"
        words = shlex.join([*self._task_words()[0], "--task", *more, "--flow", *names])
        raise InputError(
            f"{lack} has {count}; `{command} {words}` brings enough, where each T is an OpenML task's id"
            + (" or a name from `openmeta add FILE`" if self.runs_here(names) else "")
        )

    def _task_words(self) -> tuple[list[str], str]:
        """The options that name these tasks, or else some of them, and in that case a remark to say so."""
        on_tasks = among("task_id", self.task_ids)
        whole = f"SELECT suite FROM suites GROUP BY suite HAVING min({on_tasks}) AND count(*) = {len(self.task_ids)}"
        if self.suite is not None and not self.tasks and not self.where:
            return ["--suite", str(self.suite)], ""
        if len(self.task_ids) > _MOST_TASKS_NAMED and len(suites := self.store.sql(whole)["suite"]):
            return ["--suite", suites.iloc[0]], ""
        query = f"SELECT task FROM tasks WHERE {on_tasks} ORDER BY has_data DESC, task_id LIMIT {_MOST_TASKS_NAMED}"
        words = [word for task in self.store.sql(query)["task"] for word in ("--task", task)]
        is_cut = len(self.task_ids) > _MOST_TASKS_NAMED
        return words, f" on {_MOST_TASKS_NAMED} of the {len(self.task_ids):,} tasks" if is_cut else ""


SHARED_OPTIONS = {
    name: option
    for name, option in inspect.signature(Scope, eval_str=True).parameters.items()
    if option.kind is option.KEYWORD_ONLY
}
