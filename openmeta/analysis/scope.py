"""The runs that an analysis may look at, and what a flow's name means among them."""

from __future__ import annotations

import inspect
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Literal, get_args

from openmeta.errors import InputError, unknown
from openmeta.flows.names import SHORT_NAMES
from openmeta.measures.catalogue import MEASURES, measure_name
from openmeta.store.aliases import server_name
from openmeta.store.store import Store

Pick = Literal["default", "best", "median"]


def literal(text: str) -> str:
    """Text as SQL has it, so that a result's query runs as it is printed."""
    return "'" + text.replace("'", "''") + "'"


def among(column: str, ids: Iterable[int]) -> str:
    return f"{column} IN ({', '.join(str(int(each)) for each in ids)})"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@dataclass(frozen=True)
class Subject:
    """The runs that answer to a name, as SQL on the view `results`."""

    name: str  # an expression: a literal, or a column if there is a name for each of its values
    runs: str  # a condition
    stated: str = "FALSE"  # a condition: the name spells out the settings of these runs
    note: str | None = None


@dataclass
class Scope:
    """The options that all analyses share. Making one checks them."""

    store: Store
    _: KW_ONLY
    suite: str | None = None
    tasks: Sequence[str] = ()
    origin: str | None = None
    where: str | None = None
    measure: str = "accuracy"
    pick: Pick = "default"
    per: Literal["dataset", "task"] = "dataset"
    optimistic: bool = False
    task_ids: list[int] = field(init=False)

    def __post_init__(self) -> None:
        for option, value, known in [("pick", self.pick, get_args(Pick)), ("per", self.per, ("dataset", "task"))]:
            if value not in known:
                raise unknown("value", value, known, f"for {option}")
        self.measure = measure_name(self.measure)
        self.tasks = [str(each) for each in ([self.tasks] if isinstance(self.tasks, str | int) else self.tasks)]
        self.task_ids = self.store.tasks.select(self.tasks, self.suite, self.where)
        if not self.task_ids and self.where:
            raise InputError(f"no task meets the condition {self.where!r}")
        if not self.task_ids:
            raise InputError("the cache has no task; `openmeta pull suite ID`, `add FILE` or `import PATH` brings some")
        if self.origin is not None:
            origins = self.distinct("origin", "TRUE")
            spellings = [each for each in (self.origin, server_name(self.origin)) if each in origins]
            if not spellings:
                raise unknown("origin", self.origin, origins, "among the runs")
            self.origin = spellings[0]

    @property
    def higher_is_better(self) -> bool:
        return MEASURES[self.measure].higher_is_better

    def place(self, task_ids: Iterable[int] | None = None) -> str:
        """The condition on tasks and origin."""
        tasks = self._on_tasks if task_ids is None else among("task_id", task_ids)
        return tasks if self.origin is None else f"{tasks} AND origin = {literal(self.origin)}"

    @cached_property
    def _on_tasks(self) -> str:
        """By the suite's name where that says the same, since ids differ from cache to cache."""
        if self.suite is None and not self.tasks and not self.where:
            return "TRUE"
        members = f"SELECT task_id FROM suites WHERE suite = {literal(str(self.suite))}"
        is_suite = set(self.store.sql(members)["task_id"]) == set(self.task_ids)
        return f"task_id IN ({members})" if is_suite else among("task_id", self.task_ids)

    @property
    def usable(self) -> str:
        """The condition that a run is a result."""
        protocol = "" if self.optimistic else " AND protocol = 'standard'"
        return f"status = 'ok'{protocol} AND {self.measure} IS NOT NULL"

    def distinct(self, column: str, condition: str, limit: int = -1) -> list[str]:
        query = f"SELECT DISTINCT {column} FROM results WHERE {condition} ORDER BY 1 LIMIT {limit}"
        return self.store.sql(query).iloc[:, 0].tolist()

    def subject(self, name: str) -> Subject:
        """The first reading of a name that has results: as written, as our expression, as an algorithm."""
        readings = [Subject(literal(name), f"{literal(name)} IN (flow, setup)", f"setup = {literal(name)}")]
        if self._has_results(readings[0]):
            return readings[0]
        try:
            ours, complaint = _normalised(name), None
        except InputError as error:
            ours, complaint = None, error
        if ours is not None:
            is_setup, note = f"setup = {literal(ours)}", f"{name} is read as {ours}." if ours != name else None
            runs = is_setup if "=" in name else f"{literal(ours)} IN (flow, setup)"
            readings.append(Subject(literal(name), runs, is_setup, note))
            if "=" not in name and "(" not in ours:
                others = f"learner = {literal(ours)} AND origin != 'local'"
                flows = ", ".join(self.distinct("flow", f"{others} AND {self.usable} AND {self.place()}"))
                readings.append(Subject(literal(name), others, note=f"{name} is answered by the runs of {flows}."))
        for reading in readings[1:]:
            if self._has_results(reading):
                return reading
        raise self._why_none(name, " OR ".join(f"({reading.runs})" for reading in readings), complaint)

    def _has_results(self, subject: Subject) -> bool:
        query = f"SELECT 1 FROM results WHERE {subject.runs} AND {self.usable} AND {self.place()} LIMIT 1"
        return not self.store.sql(query).empty

    def _why_none(self, name: str, runs: str, complaint: InputError | None) -> InputError:
        here = f"({runs}) AND {self.place()}"
        if self.distinct("protocol", f"{here} AND status = 'ok' AND {self.measure} IS NOT NULL"):
            return InputError(f"every run of {name} is optimistic: test labels influenced it; --optimistic admits them")
        if self.distinct("status", f"{here} AND status = 'ok'"):
            counts = ", ".join(f"count({each}) AS {each}" for each in MEASURES)
            known = self.store.sql(f"SELECT {counts} FROM results WHERE {here}").iloc[0]
            choices = ", ".join(known.index[known > 0][:6]) or "none that analyses know"
            return InputError(f"no run of {name} has the measure {self.measure}; for --measure they have {choices}")
        if reasons := self.distinct("coalesce(reason, status)", here, limit=1):
            return InputError(f"no run of {name} on these tasks has a result: {' '.join(reasons[0].split())}")
        if complaint is None or self.distinct("flow", runs, limit=1):
            origin = "" if self.origin is None else f" from {self.origin}"
            return InputError(f"{name} has no run{origin} on these tasks; {self.remedy([name])}")
        if "(" in name:
            return complaint
        error = unknown("flow", name, [*SHORT_NAMES, *self.distinct("flow", "TRUE")])
        return InputError(f"{error} (`openmeta pull runs --flow {shlex.quote(name)}` fetches a flow of OpenML's)")

    def remedy(self, names: Sequence[str]) -> str:
        """Advice with the command that would supply runs of these flows."""
        if self.suite is not None or self.tasks:
            words = [] if self.suite is None else ["--suite", str(self.suite)]
            words += [word for task in self.tasks for word in ("--task", task)]
        else:
            tasks = self.store.sql("SELECT task FROM tasks ORDER BY has_data DESC, task_id LIMIT 6")["task"]
            words = ["--suite", "SUITE"] if len(tasks) > 5 else [word for task in tasks for word in ("--task", task)]
        words += [word for name in names for word in ("--flow", name)]
        if self.origin in (None, "local") and all(_is_ours(name) for name in names):
            return f"`openmeta run {shlex.join(words)}` computes what is missing"
        return f"`openmeta pull runs {shlex.join(words)}` fetches what others have shared"


SHARED_OPTIONS = {
    name: option
    for name, option in inspect.signature(Scope, eval_str=True).parameters.items()
    if option.kind is option.KEYWORD_ONLY
}


def _normalised(name: str) -> str:
    # Imported late: a name that is stored as written needs no scikit-learn.
    from openmeta.flows.resolve import resolve

    return resolve(name, packages=["sklearn"]).setup.expression


def _is_ours(name: str) -> bool:
    """Whether the user means a flow that runs here. `weka.J48` could, but would then not be Weka's."""
    try:
        return bool(_normalised(name)) and not name.startswith("weka.")
    except InputError:
        return False
