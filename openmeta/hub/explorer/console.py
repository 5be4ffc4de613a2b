"""The SQL console."""

from openmeta.errors import InputError
from openmeta.hub.explorer.visit import Download, Page, Visit

_COUNTED = "status = 'ok' AND protocol = 'standard' AND audit IS NOT 'failed' AND accuracy IS NOT NULL"
EXAMPLES = {
    "Which setups have the best mean accuracy?": f"""\
WITH scores AS (
    SELECT setup_id, setup, task_id, avg(accuracy) AS accuracy
    FROM results
    WHERE {_COUNTED}
    GROUP BY setup_id, task_id
),
-- Means compare only over the same tasks: here, those of the setup that has most.
shared AS (
    SELECT task_id FROM scores
    WHERE setup_id = (SELECT setup_id FROM scores GROUP BY setup_id ORDER BY count(*) DESC LIMIT 1)
)
SELECT setup, count(*) AS tasks, avg(accuracy) AS mean_accuracy
FROM scores JOIN shared USING (task_id)
GROUP BY setup_id
HAVING tasks = (SELECT count(*) FROM shared)
ORDER BY mean_accuracy DESC""",
    "Which flows win most often at their defaults?": f"""\
WITH ranked AS (
    SELECT flow, flow_version, rank() OVER (PARTITION BY task_id ORDER BY avg(accuracy) DESC) AS place
    FROM results
    WHERE {_COUNTED}
        AND is_default IS NOT 0
    GROUP BY flow, flow_version, task_id
)
SELECT flow, flow_version, sum(place = 1) AS wins, count(*) AS tasks, avg(place) AS mean_rank
FROM ranked
GROUP BY flow, flow_version
ORDER BY wins DESC""",
    "Where does the choice of learner matter most?": f"""\
SELECT task, dataset, min(accuracy) AS worst, max(accuracy) AS best,
    max(accuracy) - min(accuracy) AS spread
FROM results
WHERE {_COUNTED}
GROUP BY task_id
ORDER BY spread DESC""",
    "How does accuracy go with the number of classes?": f"""\
SELECT classes, count(*) AS datasets, avg(accuracy) AS mean_accuracy
FROM (
    SELECT max(value) AS classes, avg(accuracy) AS accuracy
    FROM results JOIN qualities USING (dataset_id)
    WHERE {_COUNTED}
        AND name = 'NumberOfClasses'
    GROUP BY dataset_id
)
GROUP BY classes
ORDER BY classes""",
    "Which parameters have been varied?": """\
SELECT flow, name, count(DISTINCT value) AS "values", min(value) AS lowest, max(value) AS highest
FROM parameters
GROUP BY flow, name
HAVING "values" > 1
ORDER BY "values" DESC""",
    "Why did runs fail?": """\
SELECT flow, reason, count(*) AS runs
FROM results
WHERE status = 'failed'
GROUP BY flow, reason
ORDER BY runs DESC""",
}


def console(visit: Visit) -> Page | Download:
    query, table_form, answer, problem = visit.text("q").strip(), visit.table_form(), None, None
    try:
        answer = visit.queries.ask({"query": query, **table_form}) if query else None
    except InputError as error:
        problem = str(error)
    if answer and table_form["format"] == "csv":
        return Download("query", answer)
    values = {"query": query, "answer": answer, "problem": problem, "examples": EXAMPLES}
    return Page("console", values | {"views": visit.store.views()}, 400 if problem else 200)
