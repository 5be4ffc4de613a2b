"""The SQL console."""

from openmeta.errors import InputError
from openmeta.hub.explorer.visit import Download, Page, Visit

EXAMPLES = {
    "Which setups have the best mean accuracy?": """\
SELECT setup, count(DISTINCT task_id) AS tasks, avg(accuracy) AS mean_accuracy
FROM results
WHERE status = 'ok' AND protocol = 'standard'
GROUP BY setup
ORDER BY tasks DESC, mean_accuracy DESC""",
    "Which flows win most often?": """\
WITH ranked AS (
    SELECT flow, rank() OVER (PARTITION BY task_id ORDER BY max(accuracy) DESC) AS place
    FROM results
    WHERE status = 'ok' AND protocol = 'standard' AND accuracy IS NOT NULL
    GROUP BY flow, task_id
)
SELECT flow, sum(place = 1) AS wins, count(*) AS tasks, avg(place) AS mean_rank
FROM ranked
GROUP BY flow
ORDER BY wins DESC""",
    "Where does the choice of learner matter most?": """\
SELECT task, dataset, min(accuracy) AS worst, max(accuracy) AS best,
    max(accuracy) - min(accuracy) AS spread
FROM results
WHERE status = 'ok' AND protocol = 'standard'
GROUP BY task_id
ORDER BY spread DESC""",
    "How does accuracy go with the number of classes?": """\
SELECT value AS classes, count(DISTINCT dataset_id) AS datasets, avg(accuracy) AS mean_accuracy
FROM results JOIN qualities USING (dataset_id)
WHERE name = 'NumberOfClasses' AND status = 'ok' AND protocol = 'standard'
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
        answer = visit.queries.ask(query=query, **table_form) if query else None
    except InputError as error:
        problem = str(error)
    if answer and table_form["format"] == "csv":
        return Download("query", answer)
    values = {"query": query, "answer": answer, "problem": problem, "examples": EXAMPLES}
    return Page("console", values | {"views": visit.store.views()}, 400 if problem else 200)
