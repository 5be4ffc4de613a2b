"""What the explorer shows of a whole cache. These read the table of runs, since the view's joins would take seconds."""

COUNTS = """SELECT (SELECT count(*) FROM task) AS tasks, (SELECT count(DISTINCT flow) FROM learners) AS flows,
    (SELECT count(*) FROM run) AS runs"""
FLOW_VERSIONS = """SELECT flow, flow_version, min(learner) AS learner, min(family) AS family,
    count(DISTINCT learners.setup_id) AS setups, count(DISTINCT task_id) AS tasks, count(run.id) AS runs
FROM learners LEFT JOIN run USING (setup_id) GROUP BY flow, flow_version"""
ORIGINS = "SELECT DISTINCT origin FROM run"
