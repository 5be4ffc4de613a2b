"""The filters of a hub's listings, under OpenML's names, and the rows that meet them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from openmeta.store.hub.datasets import served_source
from openmeta.store.hub.entities import SELECT, Row, read_rows, select_runs
from openmeta.store.runs import COUNTED
from openmeta.store.sql import among, literal
from openmeta.store.store import Store

NUMBER = "[0-9]{1,18}"


class Filter(NamedTuple):
    pattern: str  # of the values that it takes
    condition: Callable[[str], str]


class Selection(NamedTuple):
    """A page of a listing. Each filter's value has that filter's pattern."""

    kind: str
    filters: Mapping[str, str]
    limit: int = -1
    offset: int = 0

    def statement(self, source: str, order: str = "id") -> str:
        conditions = [FILTERS[self.kind][name].condition(value) for name, value in self.filters.items()]
        condition = " AND ".join(conditions) or "TRUE"
        return f"SELECT * FROM ({source}) WHERE {condition} ORDER BY {order} LIMIT {self.limit} OFFSET {self.offset}"


def _ids(column: str) -> Filter:
    return Filter(f"{NUMBER}(,{NUMBER})*", lambda ids: among(column, map(int, ids.split(","))))


def _text(condition: str, pattern: str = "[^\0]+") -> Filter:
    return Filter(pattern, lambda text: condition.replace("?", literal(text)))


def _tagged(kind: str, column: str = "id") -> Filter:
    return _text(f"{column} IN (SELECT id FROM hub_tag WHERE kind = '{kind}' AND tag = ?)")


def _status(column: str) -> Filter:
    return _text(f"? IN ('all', {column})", "all|active|in_preparation|deactivated")


def _sizes(column: str) -> dict[str, Filter]:
    """Return the filters on a dataset's counts, which take `n` or `low..high`."""

    def between(quality: str) -> Filter:
        def condition(bounds: str) -> str:
            low, _, high = bounds.partition("..")
            return f"""{column} IN (SELECT dataset_id FROM quality AS one WHERE name = '{quality}'
                AND value BETWEEN {int(low)} AND {int(high or low)} AND source = {served_source("one.dataset_id")})"""

        return Filter(rf"{NUMBER}(\.\.{NUMBER})?", condition)

    names = ("Instances", "Features", "Classes", "Missing_Values")
    return {f"number_{name.lower()}": between(f"NumberOf{name.replace('_', '')}") for name in names}


_ON_RUNS = {
    **{name: _ids(f"{name}_id") for name in ("task", "setup", "flow")},
    "uploader": _ids("uploader"),
    "run": _ids("id"),
    "tag": _tagged("run"),
    "study": _text("id IN (SELECT run_id FROM hub_study_run WHERE suite_id = ?)", NUMBER),
}
FILTERS = {
    "data": {
        "tag": _tagged("data"),
        "status": _status("status"),
        "data_id": _ids("id"),
        "data_name": _text("name = ? COLLATE NOCASE"),
        "data_version": _ids("version"),
        "uploader": _ids("uploader"),
        **_sizes("id"),
    },
    "task": {
        "type": _ids("task_type"),
        "tag": _tagged("task"),
        "data_tag": _tagged("data", "dataset_id"),
        "status": _status("data_status"),
        "task_id": _ids("id"),
        "data_id": _ids("dataset_id"),
        "data_name": _text("data_name = ? COLLATE NOCASE"),
        **_sizes("dataset_id"),
    },
    "flow": {"uploader": _ids("uploader"), "tag": _tagged("flow")},
    "setup": {"flow": _ids("flow_id"), "setup": _ids("id"), "tag": _tagged("setup")},
    "run": {
        **_ON_RUNS,
        "task_type": _ids("task_type"),
        "show_errors": _text("(? = 'true' OR NOT is_rejected)", "true|false"),
    },
    "evaluation": _ON_RUNS,
    "study": {
        "main_entity_type": _text("coalesce(json_extract(details, '$.type'), 'task') = ?", "run|task"),
        "uploader": _ids("uploader"),
        "status": _status("status"),
        "benchmark_suite": _ids("json_extract(details, '$.suite')"),
    },
    "user": {"user_id": _ids("id")},
}


def list_entities(store: Store, selection: Selection) -> list[Row]:
    return read_rows(store, selection.statement(SELECT[selection.kind]))


def count_runs(store: Store, selection: Selection) -> int:
    """Return how many runs meet the filters, on all pages."""
    return store.value(f"SELECT count(*) FROM ({selection._replace(limit=-1, offset=0).statement(SELECT['run'])})")


def list_evaluations(
    store: Store, selection: Selection, measures: Mapping[str, str | None], per_fold: bool, descending: bool | None
) -> list[Row]:
    """Return a row for each counted run and each measure that it has. Per fold, its `value` is a JSON list.

    `measures` gives each name's expression on our columns, or None for one that is kept as it was uploaded.
    """
    folds = "(SELECT '[' || group_concat({}) || ']' FROM {})"
    kept = f"hub_evaluation WHERE run_id = run.id AND name = function AND fold IS {'NOT' * per_fold} NULL"
    in_column = folds.format("{}", "fold WHERE run_id = run.id") if per_fold else "run.{}"
    as_sent = folds.format("value", kept) if per_fold else f"(SELECT value FROM {kept})"
    cases = [
        f"WHEN {literal(name)} THEN {in_column.format(ours) if ours else as_sent}" for name, ours in measures.items()
    ]
    names = " UNION ALL ".join(f"SELECT {literal(name)} AS function" for name in measures)
    source = f"""SELECT id, uploader, served.task_id, served.setup_id, flow_id, flow_name, dataset_id, data_name,
        served.created, function,
        CASE function {" ".join(cases)} END AS value, (SELECT array_data FROM {kept}) AS array_data
    FROM ({select_runs(COUNTED)}) AS served JOIN run USING (id) CROSS JOIN ({names})
    WHERE value IS NOT NULL AND {"serves_folds" if per_fold else "TRUE"}"""
    order = {None: "id", False: "value, id", True: "value DESC, id"}[descending]
    return read_rows(store, selection.statement(source, order))
