"""The runs that an analysis may look at, and what a flow's name means among them."""

from __future__ import annotations

import inspect
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

from openmeta.analysis import revisions
from openmeta.errors import InputError, unknown
from openmeta.flows.names import SHORT_NAMES
from openmeta.measures.catalogue import MEASURES, measure_name
from openmeta.store.aliases import server_name
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.store import Store

Pick = Literal["default", "best", "median"]
_MOST_TASKS_NAMED = 12
# Of a cell's local runs, that under the version which is here counts, or else the latest. A merge adds old runs last.
_SUPERSEDED = """SELECT run_id FROM (
        SELECT run_id, flow_version,
            first_value(flow_version) OVER (
                PARTITION BY setup, task_id ORDER BY flow_version IN ({present}) DESC, created DESC, run_id DESC
            ) AS current
        FROM results WHERE origin = 'local' AND status = 'ok' AND flow IN ({flows})
    ) WHERE flow_version != current"""


def literal(text: str) -> str:
    """Text as SQL has it, so that a result's query runs as it is printed."""
    return "'" + text.replace("'", "''") + "'"


def literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def listed(names: Iterable[object], most: int = 6) -> str:
    """Such as `a, b and 3 more`."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def among(column: str, ids: Iterable[int]) -> str:
    return f"{column} IN ({', '.join(str(int(each)) for each in ids)})"


def measure_sql(measure: str) -> str:
    if measure in MEASURE_COLUMNS:
        return measure
    return f"(SELECT value FROM other_results AS o WHERE o.run_id = results.run_id AND o.measure = {literal(measure)})"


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
    lower_is_better: bool = False
    pick: Pick = "default"
    per: Literal["dataset", "task"] = "dataset"
    optimistic: bool = False
    task_ids: list[int] = field(init=False)

    def __post_init__(self) -> None:
        for option, value, known in [("pick", self.pick, get_args(Pick)), ("per", self.per, ("dataset", "task"))]:
            if value not in known:
                raise unknown("value", value, known, f"for {option}")
        self.measure = self.known_measure(self.measure)
        self.tasks = [str(each) for each in ([self.tasks] if isinstance(self.tasks, str | int) else self.tasks)]
        self.task_ids = self.store.tasks.select(self.tasks, self.suite, self.where)
        if not self.task_ids and self.where:
            raise InputError(f"no task meets the condition {self.where!r}")
        if not self.task_ids:
            raise InputError("the cache has no task; `openmeta pull suite ID`, `add FILE` or `import PATH` brings some")
        if self.origin is not None:
            spellings = (self.origin, server_name(self.origin))
            found = next((each for each in spellings if self._has_runs(f"origin = {literal(each)}")), None)
            if found is None:
                raise unknown("origin", self.origin, self.distinct("origin", "TRUE"), "among the runs")
            self.origin = found

    def on(self, task_ids: Iterable[int]) -> Scope:
        """The same options on other tasks."""
        return replace(self, tasks=[self.store.tasks.name(each) for each in sorted(task_ids)], suite=None, where=None)

    def known_measure(self, name: str) -> str:
        """Our name for a measure, or that of one in the view `other_results`."""
        with suppress(InputError):
            return measure_name(name)
        stored = "SELECT 1 FROM other_results WHERE measure = ? LIMIT 1"
        if name in MEASURE_COLUMNS or not self.store.sql(stored, [name]).empty:
            return name
        others = self.store.sql("SELECT DISTINCT measure FROM other_results")["measure"]
        raise unknown("measure", name, [*MEASURES, *others])

    @property
    def higher_is_better(self) -> bool:
        return self.sign(self.measure) > 0

    def sign(self, measure: str) -> int:
        """1 where higher is better, and -1 for a loss."""
        if measure in MEASURES:
            return 1 if MEASURES[measure].higher_is_better else -1
        if self.lower_is_better or measure in ("fit_seconds", "predict_seconds"):
            return -1
        return self.store.runs.direction(measure) or 1

    @property
    def measure_notes(self) -> list[str]:
        if self.measure in MEASURES or not self.higher_is_better or self.store.runs.direction(self.measure):
            return []
        return [f"A higher {self.measure} is taken to be better; --lower-is-better reverses that."]

    @property
    def score(self) -> str:
        """The measure as SQL on the view `results`."""
        return measure_sql(self.measure)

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
        return f"status = 'ok'{protocol} AND {self.score} IS NOT NULL{self._current}"

    @cached_property
    def _rivals(self) -> list[revisions.Rival]:
        return revisions.rivals(self.store)

    @cached_property
    def _present(self) -> list[revisions.Rival]:
        return revisions.present(self._rivals)

    @cached_property
    def _current(self) -> str:
        flows = literals(dict.fromkeys(each.flow for each in self._rivals))
        superseded = _SUPERSEDED.format(flows=flows, present=literals(each.version for each in self._present))
        return f" AND run_id NOT IN ({superseded})" if flows else ""

    def version_notes(self, setup_ids: Iterable[int]) -> list[str]:
        """Of the setups of the local runs that count."""
        used = self.store.database.rows(
            "SELECT flow.name, count(*) FROM setup JOIN flow ON flow.id = flow_id "
            f"WHERE {among('setup.id', setup_ids)} GROUP BY flow.name, expression"
        )
        rivals = {flow for flow, _ in used} & {each.flow for each in self._rivals}
        present = rivals & {each.flow for each in self._present}
        flows = {
            "Run under several versions, of which the one that is here now counts: {}.": present,
            "Run under several versions, of which the last counts: {}. An analysis that names such a flow takes the "
            "version that is here now, if it has runs.": rivals - present,
            "Not of one version on all tasks, which running it on all would mend: {}.": {
                flow for flow, versions in used if versions > 1
            },
        }
        return [note.format(listed(sorted(names))) for note, names in flows.items() if names]

    def distinct(self, column: str, condition: str, limit: int = -1) -> list[str]:
        query = f"SELECT DISTINCT {column} FROM results WHERE {condition} ORDER BY 1 LIMIT {limit}"
        return self.store.sql(query).iloc[:, 0].tolist()

    def subject(self, name: str) -> Subject:
        """The first reading of a name that has results: as written, as our expression, as an algorithm."""
        readings = [Subject(literal(name), f"{literal(name)} IN (flow, setup)", f"setup = {literal(name)}")]
        readings += self._by_flow_id(name)
        if found := next(filter(self._has_results, readings), None):
            return found
        tried = len(readings)
        try:
            ours, complaint = _normalised(name), None
        except InputError as error:
            ours, complaint = None, error
        if ours is not None:
            is_setup, note = _is_setup(ours), f"{name} is read as {ours}." if ours != name else None
            runs = is_setup if "=" in name else f"{literal(ours)} IN (flow, setup)"
            readings.append(Subject(literal(name), runs, is_setup, note))
            if "=" not in name and "(" not in ours:
                others = f"learner = {literal(ours)} AND origin != 'local'"
                flows = ", ".join(self.distinct("flow", f"{others} AND {self.usable} AND {self.place()}"))
                readings.append(Subject(literal(name), others, note=f"{name} is answered by the runs of {flows}."))
        if found := next(filter(self._has_results, readings[tried:]), None):
            return found
        raise self._why_none(name, " OR ".join(f"({reading.runs})" for reading in readings), complaint)

    def _by_flow_id(self, name: str) -> list[Subject]:
        """`flow-6969` is what an export calls the flow that a server has under that id."""
        pulled = self.store.database.rows(
            "SELECT flow.name, flow.version, server FROM alias JOIN flow ON flow.id = local_id "
            "WHERE kind = 'flow' AND 'flow-' || key = ? ORDER BY server",
            [name],
        )
        return [
            Subject(
                literal(name),
                f"flow = {literal(flow)} AND flow_version = {literal(version)} AND origin = {literal(server)}",
                note=f"{name} is {flow} of {server}.",
            )
            for flow, version, server in pulled
        ]

    def _has_results(self, subject: Subject) -> bool:
        return self._has_runs(f"{subject.runs} AND {self.usable} AND {self.place()}")

    def _has_runs(self, condition: str) -> bool:
        return not self.store.sql(f"SELECT 1 FROM results WHERE {condition} LIMIT 1").empty

    def _why_none(self, name: str, runs: str, complaint: InputError | None) -> InputError:
        here = f"({runs}) AND {self.place()}"
        if self.distinct("protocol", f"{here} AND status = 'ok' AND {self.score} IS NOT NULL"):
            return InputError(
                f"every run of {name} is optimistic: test labels influenced it; --optimistic admits them, "
                "in an analysis that has this option"
            )
        if self.distinct("status", f"{here} AND status = 'ok'"):
            counts = ", ".join(f"count({each}) AS {each}" for each in MEASURE_COLUMNS)
            known = self.store.sql(f"SELECT {counts} FROM results WHERE {here}").iloc[0]
            others = self.store.sql(
                f"SELECT DISTINCT measure FROM other_results WHERE run_id IN (SELECT run_id FROM results WHERE {here})"
            )
            choices = listed([*known.index[known > 0], *others["measure"]]) or "none"
            return InputError(f"no run of {name} has the measure {self.measure}; for --measure they have {choices}")
        if reasons := self.distinct("coalesce(reason, status)", here, limit=1):
            return InputError(f"no run of {name} on these tasks has a result: {' '.join(reasons[0].split())}")
        if complaint is None or _is_in_this_folder(name) or self.distinct("flow", runs, limit=1):
            origin = "" if self.origin is None else f" from {self.origin}"
            return InputError(f"{name} has no run{origin} on these tasks; {self.remedy([name])}")
        if "(" in name:
            return complaint
        error = unknown("flow", name, [*SHORT_NAMES, *self.distinct("flow", "TRUE")])
        return InputError(f"{error} (`openmeta pull runs --flow {shlex.quote(name)}` fetches a flow of OpenML's)")

    def remedy(self, names: Sequence[str]) -> str:
        """Advice with the command that would supply runs of these flows."""
        words, rest = self._task_words()
        words += [word for name in names for word in ("--flow", name)]
        if self.runs_here(names):
            return f"`openmeta run {shlex.join(words)}` computes what is missing{rest}"
        return f"`openmeta pull runs {shlex.join(words)}` fetches what others have shared{rest}"

    def runs_here(self, names: Sequence[str]) -> bool:
        """Whether missing runs of these flows are to be computed, and not pulled."""

        def is_own(name: str) -> bool:
            flow = name.partition("(")[0]
            return _is_in_this_folder(name) or self._has_runs(
                f"origin = 'local' AND ({literal(name)} IN (flow, setup) OR flow = {literal(flow)})"
            )

        return self.origin in (None, "local") and all(_is_ours(name) or is_own(name) for name in names)

    def require(self, fewest: int, purpose: str, flows: Sequence[str]) -> None:
        """Refuse tasks on too few datasets, since no run on them would help."""
        counted_by = "task_id" if self.per == "task" else "dataset_id"
        query = f"SELECT count(DISTINCT {counted_by}) FROM tasks WHERE "
        count, in_cache = (self.store.database.value(query + each) for each in (self._on_tasks, "TRUE"))
        if count >= fewest:
            return
        lack = f"{purpose} needs {fewest} or more {self.per}s, but"
        if in_cache >= fewest:
            raise InputError(f"{lack} --task, --suite and --where leave {count} of the cache's {in_cache:,}")
        names = list(flows or self.distinct("setup", "status = 'ok' AND is_default", limit=3))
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


def _is_setup(expression: str) -> str:
    """A warm start is stored with the settings that it came to, which differ from task to task."""
    if "warm_start=true" not in expression:
        return f"setup = {literal(expression)}"
    pattern = re.sub(r"[*?[]", r"[\g<0>]", expression).replace("warm_start=true", "warm_start=[[]{*}]")
    return f"(setup = {literal(expression)} OR setup GLOB {literal(pattern)})"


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


def _is_in_this_folder(name: str) -> bool:
    """Whether it names a module of the user's, which is not imported to learn more."""
    places = (place for package in revisions.packages_in(name) for place in (f"{package}.py", f"{package}/__init__.py"))
    return any(map(os.path.isfile, places))
