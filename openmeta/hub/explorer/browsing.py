"""The pages on tasks, flows and runs."""

from typing import Any

from starlette.exceptions import HTTPException

from openmeta.analysis.catalogue import ANALYSES
from openmeta.analysis.scope import Scope
from openmeta.exchange.wire.xml import is_id
from openmeta.hub.explorer import limits
from openmeta.hub.explorer.visit import Page, Visit
from openmeta.lookup.versions import choose_versions, dropped_versions
from openmeta.measures.catalogue import DEFAULT_MEASURES, MEASURES
from openmeta.store import listings
from openmeta.store.hub import overview
from openmeta.store.runs import COUNTED, RunQuery
from openmeta.store.schema import MEASURE_COLUMNS

_MOST_WORDS = 8
_SIBLINGS = """SELECT task_id, task, (SELECT count(*) FROM results WHERE task_id = tasks.task_id) AS runs FROM tasks
WHERE task_id != ?1 AND dataset = (SELECT dataset FROM tasks WHERE task_id = ?1) ORDER BY task"""


def home(visit: Visit) -> Page:
    counts = visit.store.rows(overview.COUNTS)[0]
    latest = visit.store.rows(f"{RunQuery().select()} ORDER BY run_id DESC LIMIT 8")
    return Page("home", {"counts": counts, "latest": latest, "analyses": ANALYSES})


def tasks(visit: Visit) -> Page:
    found, words = _search(visit, "task", "dataset")
    suite = visit.text("suite")
    in_suite = "task_id IN (SELECT task_id FROM suites WHERE suite = :suite)" if suite else "TRUE"
    listing = visit.listing(
        f"SELECT task_id, task FROM tasks WHERE {found} AND {in_suite}",
        "dataset COLLATE NOCASE, task_id",
        words | {"suite": suite},
    )
    table = listings.tasks(visit.store, [row["task_id"] for row in listing.rows])
    details = table.set_index("task").astype(object).where(lambda cells: cells.notna(), None).to_dict("index")
    rows = [dict(row) | details[row["task"]] for row in listing.rows if row["task"] in details]
    suites = visit.store.column("SELECT DISTINCT suite FROM suites ORDER BY 1")
    return Page("tasks", {"listing": listing._replace(rows=rows), "suites": suites})


def task(visit: Visit) -> Page:
    """Show the leaderboard. Optimistic runs are listed on request, and even then take nobody's place."""
    store, row = visit.store, visit.named_row("task", "SELECT * FROM tasks WHERE task_id = ?")
    every = RunQuery(tasks=[row["task_id"]])
    measures = _measures_in(visit, COUNTED.but(tasks=every.tasks, protocol=None))
    usual = next((each for each in [*DEFAULT_MEASURES.values(), *measures] if each in measures), "accuracy")
    scope = Scope(store, measure=visit.text("measure", usual), optimistic=True)
    counted = scope.counted.but(tasks=every.tasks)
    # Older code of our own gives way. The versions of others' flows stand side by side.
    counted = counted.but(without_versions=dropped_versions(choose_versions(store, counted.but(is_local=True))))
    order = f"score {'DESC' if scope.higher_is_better else 'ASC'}"
    scored = counted.select(f"run_id, flow, flow_version, setup, origin, protocol, cpu_seconds, {scope.score} AS score")
    arguments = {each: visit.text(each) == "true" for each in ("optimistic", "best")}
    listing = visit.listing(
        f"""SELECT *, rank() OVER (PARTITION BY protocol ORDER BY {order}) AS place FROM (
            SELECT *, row_number() OVER (PARTITION BY flow, flow_version, protocol ORDER BY {order}, run_id) AS in_flow
            FROM ({scored})
        ) WHERE (:optimistic OR protocol = 'standard') AND (NOT :best OR in_flow = 1)""",
        f"{order}, run_id",
        arguments,
    )
    optimistic, on_board, stored = (
        store.value(each.select("count(*)")) for each in (counted.but(protocol="optimistic"), counted, every)
    )
    qualities = "SELECT * FROM qualities WHERE dataset_id = ? ORDER BY name, source"
    values = {
        "task": row,
        "siblings": _shown(visit, _SIBLINGS, row["task_id"]),
        "listing": listing,
        "scope": scope,
        "description": MEASURES[scope.measure].description if scope.measure in MEASURES else "",
        "measures": list(dict.fromkeys([*measures, scope.measure])),
        "others": {"optimistic": optimistic, "unscored": stored - on_board},
        "qualities": _shown(visit, qualities, row["dataset_id"]),
        "properties": list(store.tasks.properties(row["task_id"]).items()),
    }
    return Page("task", values)


def _measures_in(visit: Visit, query: RunQuery) -> list[str]:
    counts = ", ".join(f"count({each}) AS {each}" for each in MEASURES if each in MEASURE_COLUMNS)
    scored = dict(visit.store.rows(query.select(counts))[0])
    return [name for name, count in scored.items() if count] + Scope(visit.store).other_measures(query)


def flows(visit: Visit) -> Page:
    found, words = _search(visit, "flow", "learner")
    query = f"SELECT * FROM ({overview.FLOW_VERSIONS}) WHERE {found}"
    return Page("flows", {"listing": visit.listing(query, "flow COLLATE NOCASE, flow, flow_version", words)})


def flow(visit: Visit) -> Page:
    """Show a flow's setups, each with its version. The name is no part of the path, since it may hold any character."""
    found, words = _search(visit, "setup")
    name, version = visit.text("name"), visit.text("version")
    query = _of_flow(visit, name, version)
    if not (about := visit.store.rows(f"SELECT * FROM learners WHERE {query.condition} LIMIT 1")):
        raise HTTPException(404, "This hub has no such flow.")
    columns = """setup_id, setup, is_default, flow_version, protocol, count(DISTINCT task_id) AS tasks,
        count(*) AS runs, total(status = 'failed' OR audit IS 'failed') AS failed"""
    order = "is_default IS 1 DESC, runs DESC, setup_id, protocol"
    listing = visit.listing(f"{query.select(columns)} AND {found} GROUP BY setup_id, protocol", order, words)
    return Page("flow", {"flow": about[0], "flow_version": version, "listing": listing})


def runs(visit: Visit) -> Page:
    found, words = _search(visit, "task", "dataset", "flow", "setup", "origin", "status", "protocol")
    task_id, setup_id, name = visit.number("task_id"), visit.number("setup_id"), visit.text("flow")
    given = {"task_id": task_id, "setup_id": setup_id, "flow": name, "version": name and visit.text("version")}
    by_ids = RunQuery(tasks=[task_id] if task_id else None, setups=[setup_id] if setup_id else None)
    by_flow = _of_flow(visit, name, visit.text("version")) if name else RunQuery()
    words["id"] = int(number) if is_id(number := visit.text("q").strip().removeprefix("#")) else 0
    query = f"{by_ids.select()} AND {by_flow.condition} AND ({found}{' OR run_id = :id' * bool(words['id'])})"
    listing = visit.listing(query, "run_id = :id DESC, " * bool(words["id"]) + "run_id DESC", words)
    return Page("runs", {"listing": listing, "only": {column: value for column, value in given.items() if value}})


def run(visit: Visit) -> Page:
    row = visit.named_row("run", "SELECT * FROM results WHERE run_id = ?")
    run_id = row["run_id"]
    values = {
        "run": row,
        "measures": list(visit.store.runs.load(run_id).measures.items()),
        "findings": _shown(visit, "SELECT finding, detail FROM audits WHERE run_id = ?", run_id),
        "parameters": _shown(visit, "SELECT * FROM parameters WHERE setup_id = ? ORDER BY name", row["setup_id"]),
        "folds": visit.listing("SELECT * FROM fold_results WHERE run_id = :id", "repeat, fold, sample", {"id": run_id}),
    }
    return Page("run", values)


def _of_flow(visit: Visit, name: str, version: str) -> RunQuery:
    """Return the query for a flow's runs: of one version, or of all if that is empty."""
    others = [pair for pair in visit.store.setups.versions() if version and pair[0] == name and pair[1] != version]
    return RunQuery(flows=[name], without_versions=others)


def _shown(visit: Visit, query: str, entity_id: int) -> list[Any]:
    return visit.store.rows(f"{query} LIMIT {limits.SHOWN_ROWS}", [entity_id])


def _search(visit: Visit, *columns: str) -> tuple[str, dict[str, object]]:
    """Return the condition that each word of the search is in one of the columns, and its arguments."""
    words = {f"word{place}": word for place, word in enumerate(visit.text("q").split(maxsplit=_MOST_WORDS - 1))}
    text = " || ' ' || ".join(columns)
    return " AND ".join(f"instr(lower({text}), lower(:{name}))" for name in words) or "TRUE", dict(words)
