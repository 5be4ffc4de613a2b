"""Giving stored runs a measure that they lack, from their predictions. No learner runs again."""

import logging
from dataclasses import replace

from openmeta.errors import InputError
from openmeta.measures.catalogue import Measure
from openmeta.store.runs import RunQuery
from openmeta.store.runs.query import measure_sql
from openmeta.store.sql import literals
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

# Runs of format 1 were stored without these.
_ADDED_LATER = ("average_precision", "mcc", "brier_score")
_WORTH_TELLING = 200


def rescore(store: Store, query: RunQuery, measure: Measure) -> None:
    """Store the measure for those of a query's runs that have predictions and lack it.

    A task that it cannot score, for lack of the positive class say, gets no value. If none can be, that is an error.
    """
    if (measure.scorer is None and measure.name not in _ADDED_LATER) or store.database.is_read_only:
        return
    suited = f"{query.but(status='ok', measure=None).select('task_id, run_id')} AND kind IN ({literals(measure.kinds)})"
    by_task: dict[int, list[int]] = {}
    for task_id, run_id in store.rows(f"{suited} AND has_predictions AND {measure_sql(measure.name)} IS NULL"):
        by_task.setdefault(task_id, []).append(run_id)
    if (count := sum(map(len, by_task.values()))) > _WORTH_TELLING:
        logger.info("computing %s from the predictions of %s runs", measure.name, f"{count:,}")
    refusal = None
    for task_id in filter(store.tasks.has_data, by_task):
        try:
            _rescore_task(store, task_id, by_task[task_id], measure)
        except InputError as error:
            refusal = error
    if refusal and not store.has_runs(query.but(measure=measure.name)):
        raise refusal


def _rescore_task(store: Store, task_id: int, run_ids: list[int], measure: Measure) -> None:
    from openmeta.measures.scores import score

    dataset = store.tasks.load_dataset(store.tasks.dataset_id(task_id))
    names = {measure.name} if measure.scorer else set(_ADDED_LATER)

    def wanted(values: dict[str, float]) -> dict[str, float]:
        return {name: values[name] for name in names & values.keys()}

    for run_id in filter(store.runs.has_predictions, run_ids):
        if predictions := store.runs.predictions(run_id):
            scores = score(predictions, dataset, measure)
            folds = {} if measure.scorer else {key: wanted(each) for key, each in scores.folds.items()}
            store.runs.update(run_id, replace(store.runs.load(run_id), measures=wanted(scores.pooled), folds=folds))
