CREATE VIEW results AS
SELECT run.id AS run_id, task.name AS task, dataset.name AS dataset, flow.name AS flow, setup.expression AS setup,
    run.setup_id, flow.learner, run.origin, run.protocol, run.status, {measure_names},
    run.reason, setup.is_default, flow.version AS flow_version, run.task_id, task.dataset_id, run.created, run.versions,
    CASE WHEN setup.expression GLOB '*tune(*, seconds=*' OR '(' || flow.name || ')' GLOB '*[( ]auto[),]*' THEN 0
        WHEN run.origin = 'local' THEN 1 END AS is_reproducible,
    task.kind, run.predictions IS NOT NULL AS has_predictions,
    (SELECT iif(min(finding = 'sound'), 'sound', 'failed') FROM audit WHERE run_id = run.id GROUP BY run_id) AS audit
FROM run
JOIN task ON task.id = run.task_id
JOIN dataset ON dataset.id = task.dataset_id
JOIN setup ON setup.id = run.setup_id
JOIN flow ON flow.id = setup.flow_id;

CREATE VIEW fold_results AS
SELECT results.run_id, task, dataset, flow, setup, setup_id, origin, protocol,
    fold.repeat, fold.fold, fold.sample, {fold_measure_names}
FROM fold JOIN results USING (run_id);

CREATE VIEW other_results AS
SELECT results.run_id, task, dataset, flow, setup, setup_id, origin, protocol,
    other_measure.name AS measure, other_measure.value
FROM other_measure JOIN results USING (run_id);

CREATE VIEW parameters AS
SELECT parameter.setup_id, flow.name AS flow, setup.expression AS setup, parameter.name, parameter.value, parameter.type
FROM parameter
JOIN setup ON setup.id = parameter.setup_id
JOIN flow ON flow.id = setup.flow_id;

CREATE VIEW learners AS
SELECT setup.id AS setup_id, flow.learner, flow.name AS flow, setup.expression AS setup,
    setup.family, setup.base_learner, setup.kernel, setup.randomised,
    flow.version AS flow_version, setup.is_default, setup.key AS setup_key
FROM setup JOIN flow ON flow.id = setup.flow_id;

CREATE VIEW qualities AS
SELECT dataset.name AS dataset, quality.name, quality.value, quality.source, quality.reason, quality.version,
    quality.dataset_id
FROM quality JOIN dataset ON dataset.id = quality.dataset_id;

CREATE VIEW tasks AS
SELECT task.name AS task, dataset.name AS dataset, dataset.target, task.procedure,
    task.splits_hash IS NOT NULL AS has_data, task.id AS task_id, task.dataset_id,
    task.kind, task.group_column, task.time_column, task.hash AS task_hash, dataset.hash AS dataset_hash
FROM task JOIN dataset ON dataset.id = task.dataset_id;

CREATE VIEW suites AS
SELECT suite.name AS suite, task.name AS task, suite_task.task_id
FROM suite_task
JOIN suite ON suite.id = suite_task.suite_id
JOIN task ON task.id = suite_task.task_id;

CREATE VIEW properties AS
SELECT task.name AS task, property.name, property.value, property.task_id
FROM property JOIN task ON task.id = property.task_id;
