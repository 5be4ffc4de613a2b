"""The pages on tasks, flows and runs."""

from starlette.exceptions import HTTPException

from openmeta.analysis.catalogue import ANALYSES
from openmeta.analysis.scope import Scope
from openmeta.hub.explorer import limits
from openmeta.hub.explorer.visit import Page, Visit
from openmeta.measures.catalogue import MEASURES
from openmeta.store import listings
from openmeta.store.schema import MEASURE_COLUMNS

_MOST_WORDS = 8


def home(visit: Visit) -> Page:
    counts = visit.rows(
        "SELECT (SELECT count(*) FROM task) AS tasks, (SELECT count(DISTINCT flow) FROM learners) AS flows, "
        "(SELECT count(*) FROM run) AS runs"
    )[0]
    latest = visit.rows("SELECT * FROM results ORDER BY run_id DESC LIMIT 8")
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
    suites = visit.store.database.column("SELECT DISTINCT suite FROM suites ORDER BY 1")
    return Page("tasks", {"listing": listing._replace(rows=rows), "suites": suites})


def task(visit: Visit) -> Page:
    """The leaderboard. Optimistic runs are listed on request, and even then take nobody's place."""
    row = visit.named_row("task", "SELECT * FROM tasks WHERE task_id = ?")
    measures = _measures_on(visit, row["task_id"])
    scope = Scope(visit.store, measure=visit.text("measure", next(iter(measures), "accuracy")), optimistic=True)
    order = f"score {'DESC' if scope.higher_is_better else 'ASC'}"
    scored = f"""SELECT run_id, flow, setup, origin, protocol, cpu_seconds, {scope.score} AS score
        FROM results WHERE task_id = :task AND {scope.usable}"""
    arguments = {"task": row["task_id"]} | {each: visit.text(each) == "true" for each in ("optimistic", "best")}
    listing = visit.listing(
        f"""SELECT *, rank() OVER (PARTITION BY protocol ORDER BY {order}) AS place FROM (
            SELECT *, row_number() OVER (PARTITION BY flow, protocol ORDER BY {order}, run_id) AS in_flow
            FROM ({scored})
        ) WHERE (:optimistic OR protocol = 'standard') AND (NOT :best OR in_flow = 1)""",
        f"{order}, run_id",
        arguments,
    )
    others = visit.store.database.rows(
        "SELECT total(protocol = 'optimistic') AS optimistic, "
        f"(SELECT count(*) FROM run WHERE task_id = :task) - count(*) AS unscored FROM ({scored})",
        arguments,
    )[0]
    values = {
        "task": row,
        "listing": listing,
        "scope": scope,
        "description": MEASURES[scope.measure].description if scope.measure in MEASURES else "",
        "measures": list(dict.fromkeys([*measures, scope.measure])),
        "others": others,
        "qualities": visit.rows(
            f"SELECT * FROM qualities WHERE dataset_id = ? ORDER BY name, source LIMIT {limits.SHOWN_ROWS}",
            row["dataset_id"],
        ),
        "properties": visit.rows("SELECT name, value FROM properties WHERE task_id = ? LIMIT 50", row["task_id"]),
    }
    return Page("task", values)


def _measures_on(visit: Visit, task_id: int) -> list[str]:
    counts = ", ".join(f"count({each}) AS {each}" for each in MEASURES if each in MEASURE_COLUMNS)
    scored = dict(visit.rows(f"SELECT {counts} FROM run WHERE task_id = ? AND status = 'ok'", task_id)[0])
    others = visit.rows(
        "SELECT DISTINCT name FROM other_measure JOIN run ON run.id = run_id WHERE task_id = ? ORDER BY 1 LIMIT 100",
        task_id,
    )
    return [name for name, count in scored.items() if count] + [name for (name,) in others]


def flows(visit: Visit) -> Page:
    found, words = _search(visit, "flow", "learner")
    listing = visit.listing(
        "SELECT flow, min(learner) AS learner, min(family) AS family, count(DISTINCT learners.setup_id) AS setups, "
        "count(DISTINCT task_id) AS tasks, count(run.id) AS runs "
        f"FROM learners LEFT JOIN run USING (setup_id) WHERE {found} GROUP BY flow",
        "flow COLLATE NOCASE, flow",
        words,
    )
    return Page("flows", {"listing": listing})


def flow(visit: Visit) -> Page:
    """Its name is no part of the path, since it may hold any character."""
    found, words = _search(visit, "setup")
    name = visit.text("name")
    if not (about := visit.rows("SELECT * FROM learners WHERE flow = ? LIMIT 1", name)):
        raise HTTPException(404, "This hub has no such flow.")
    listing = visit.listing(
        "SELECT setup_id, setup, is_default, flow_version, protocol, count(DISTINCT task_id) AS tasks, "
        "count(*) AS runs, total(status = 'failed') AS failed "
        f"FROM results WHERE flow = :name AND {found} GROUP BY setup_id, protocol",
        "is_default IS 1 DESC, runs DESC, setup_id, protocol",
        words | {"name": name},
    )
    return Page("flow", {"flow": about[0], "listing": listing})


def runs(visit: Visit) -> Page:
    found, words = _search(visit, "task", "dataset", "flow", "setup", "origin", "status", "protocol")
    given = {"task_id": visit.number("task_id"), "setup_id": visit.number("setup_id"), "flow": visit.text("flow")}
    only = {column: value for column, value in given.items() if value not in (None, "")}
    condition = " AND ".join([found, *(f"{column} = :{column}" for column in only)])
    listing = visit.listing(f"SELECT * FROM results WHERE {condition}", "run_id DESC", words | only)
    return Page("runs", {"listing": listing, "only": only})


def run(visit: Visit) -> Page:
    row = visit.named_row("run", "SELECT * FROM results WHERE run_id = ?")
    run_id = row["run_id"]
    others = visit.rows("SELECT measure, value FROM other_results WHERE run_id = ? LIMIT 200", run_id)
    values = {
        "run": row,
        "measures": [each for each in dict(row).items() if each[0] in MEASURE_COLUMNS and each[1] is not None] + others,
        "parameters": visit.rows(
            f"SELECT * FROM parameters WHERE setup_id = ? ORDER BY name LIMIT {limits.SHOWN_ROWS}", row["setup_id"]
        ),
        "folds": visit.listing("SELECT * FROM fold_results WHERE run_id = :id", "repeat, fold, sample", {"id": run_id}),
    }
    return Page("run", values)


def _search(visit: Visit, *columns: str) -> tuple[str, dict[str, object]]:
    """The condition that each word of the search is in one of the columns, and its arguments."""
    words = {f"word{place}": word for place, word in enumerate(visit.text("q").split(maxsplit=_MOST_WORDS - 1))}
    text = " || ' ' || ".join(columns)
    return " AND ".join(f"instr(lower({text}), lower(:{name}))" for name in words) or "TRUE", dict(words)
