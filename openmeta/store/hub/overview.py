"""What the explorer shows of a whole cache. These read the table of runs, since the view's joins would take seconds."""

COUNTS = """SELECT (SELECT count(*) FROM task) AS tasks, (SELECT count(DISTINCT flow) FROM learners) AS flows,
    (SELECT count(*) FROM run) AS runs"""
FLOW_VERSIONS = """SELECT flow, flow_version, min(learner) AS learner, min(family) AS family,
    count(DISTINCT learners.setup_id) AS setups, count(DISTINCT task_id) AS tasks, count(run.id) AS runs
FROM learners LEFT JOIN run USING (setup_id) GROUP BY flow, flow_version"""
ORIGINS = "SELECT DISTINCT origin FROM run"
# Examples with which the explorer's forms start.
COMMONEST_FLOWS = """SELECT flow FROM run JOIN learners USING (setup_id)
WHERE is_default IS NOT 0 AND status = 'ok' AND protocol = 'standard' AND learner IS NOT 'zeror'
GROUP BY flow ORDER BY count(DISTINCT task_id) DESC, flow LIMIT 2"""
FULLEST_TASK = """SELECT task FROM tasks
WHERE task_id = (SELECT task_id FROM run GROUP BY task_id ORDER BY count(*) DESC LIMIT 1)"""
MOST_VARIED = """SELECT flow, name FROM parameters
WHERE ?1 IN ('', flow) AND name NOT GLOB '*random_state' AND name NOT GLOB '*seed'
GROUP BY flow, name HAVING count(DISTINCT value) > 1 ORDER BY count(DISTINCT value) DESC, count(*) DESC LIMIT 1"""
