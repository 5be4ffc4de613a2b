"""The one value that says which runs are meant. Every command, analysis and page builds one."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.sql import among, literal, literals

LOCAL = "local"
Audit = Literal["sound", "failed", "not failed"]

PARAMETER_VALUE = "CASE type WHEN 'bool' THEN iif(value, 'true', 'false') ELSE coalesce(value, 'none') END"
_FAILED_AUDITS = "SELECT run_id FROM audits WHERE finding != 'sound'"
_AUDITS = {
    "sound": "run_id IN (SELECT run_id FROM audits WHERE finding = 'sound')",
    "failed": f"run_id IN ({_FAILED_AUDITS})",
    "not failed": f"run_id NOT IN ({_FAILED_AUDITS})",
}


@dataclass(frozen=True, kw_only=True)
class RunQuery:
    """A run must meet every field that is not None. An empty collection is a condition too, which no run meets.

    `suite` adds its tasks to `tasks`, and `setups` add to the setups of `flows`. All names are as stored:
    `openmeta.lookup` resolves what a user writes.
    """

    runs: Collection[int] | None = None
    tasks: Collection[int] | None = None
    suite: str | None = None
    flows: Collection[str] | None = None
    setups: Collection[int] | None = None
    # These two narrow `flows`, or all flows if neither those nor `setups` are given.
    defaults_only: bool = False  # leave out settings that are known not to be the defaults
    without_versions: Collection[tuple[str, str]] = ()  # pairs of a flow and a version
    parameters: Collection[tuple[str, str | float]] = ()  # names, and values as `PARAMETER_VALUE` has them
    kind: str | None = None  # of the task
    origin: str | None = None
    is_local: bool | None = None
    protocol: str | None = None
    status: str | None = None
    audit: Audit | None = None
    measure: str | None = None  # one that the run must have

    def but(self, **changes: Any) -> Self:
        """Return the query with some fields replaced."""
        return replace(self, **changes)

    @property
    def condition(self) -> str:
        """SQL on the view `results`, with no parameters."""
        equal = {"kind": self.kind, "origin": self.origin, "protocol": self.protocol, "status": self.status}
        parts = [
            None if self.runs is None else among("run_id", self.runs),
            self._on_setups(),
            *(f"setup_id IN ({_with_parameter(*pair)})" for pair in self.parameters),
            self._on_tasks(),
            *(f"{column} = {literal(value)}" for column, value in equal.items() if value is not None),
            None if self.is_local is None else f"origin {'=' if self.is_local else '!='} '{LOCAL}'",
            self.measure and f"{measure_sql(self.measure)} IS NOT NULL",
            self.audit and _AUDITS[self.audit],
        ]
        return "\n    AND ".join(filter(None, parts)) or "TRUE"

    def select(self, columns: str = "*") -> str:
        """Return the statement that reads these columns of `results`."""
        return f"SELECT {columns}\nFROM results\nWHERE {self.condition}"

    def select_setups(self, columns: str, among_ids: Collection[int] | None = None) -> str:
        """Return the statement that reads the view `learners` for the setups with such runs.

        With `among_ids`, it reads those of them that the query names, whether they have runs or not.
        """
        rest = self.but(flows=None, setups=None, defaults_only=False, without_versions=())
        has_runs = f"EXISTS ({rest.select('1')} AND results.setup_id = learners.setup_id)"
        narrowed = has_runs if among_ids is None else among("setup_id", among_ids)
        return f"SELECT {columns} FROM learners WHERE {self._on_setups() or 'TRUE'} AND {narrowed} ORDER BY setup_id"

    def _on_tasks(self) -> str | None:
        return _either(
            None if self.tasks is None else among("task_id", self.tasks),
            None
            if self.suite is None
            else f"task_id IN (SELECT task_id FROM suites WHERE suite = {literal(self.suite)})",
        )

    def _on_setups(self) -> str | None:
        pairs = ", ".join(f"({literals(pair)})" for pair in self.without_versions)
        of_flows = [
            None if self.flows is None else f"flow IN ({literals(self.flows)})",
            "is_default IS NOT 0" if self.defaults_only else None,
            pairs and f"(flow, flow_version) NOT IN (VALUES {pairs})",
        ]
        of_setups = None if self.setups is None else among("setup_id", self.setups)
        if of_setups and not self.flows:
            return of_setups
        either = _either(" AND ".join(filter(None, of_flows)), of_setups if self.setups else None)
        # SQLite would test an OR across two tables on every run.
        return f"setup_id IN (SELECT setup_id FROM learners WHERE {either})" if self.setups else either


# The runs that count as results, unless the user asks for others.
COUNTED = RunQuery(status="ok", protocol="standard", audit="not failed")


def measure_sql(measure: str) -> str:
    """Return a measure as an expression on the view `results`."""
    if measure in MEASURE_COLUMNS:
        return measure
    return f"(SELECT value FROM other_results AS o WHERE o.run_id = results.run_id AND o.measure = {literal(measure)})"


def _with_parameter(name: str, value: str | float) -> str:
    written = literal(value) if isinstance(value, str) else str(value).replace("inf", "9e999")
    return f"SELECT setup_id FROM parameters WHERE name = {literal(name)} AND {PARAMETER_VALUE} = {written}"


def _either(first: str | None, second: str | None) -> str | None:
    return f"({first} OR {second})" if first and second else first or second
