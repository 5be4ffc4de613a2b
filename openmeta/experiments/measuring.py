"""The measure that `run` is asked to show."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from openmeta.errors import InputError, unknown
from openmeta.measures.catalogue import Measure, find_measure
from openmeta.store.rescoring import rescore
from openmeta.store.runs import RunQuery
from openmeta.store.runs.query import measure_sql
from openmeta.store.store import Store


def wanted_measure(measure: Any, positive: Any) -> Measure | None:
    if measure is None and positive is not None:
        raise InputError("--positive needs the measure to score that class by, such as --measure f_measure")
    return None if measure is None else find_measure(measure, positive)


def check_positive(store: Store, task_ids: Sequence[int], measure: Measure | None) -> None:
    """Raise `InputError` if one of the tasks lacks the measure's positive class."""
    if measure is None or measure.positive is None:
        return
    for task_id in filter(store.tasks.has_data, task_ids):
        classes = store.tasks.load_dataset(store.tasks.dataset_id(task_id)).classes
        if measure.positive not in classes:
            raise unknown("class", measure.positive, classes, f"in task {store.tasks.name(task_id)}")


def results_with(store: Store, run_ids: Sequence[int], measure: Measure | None) -> pd.DataFrame:
    """Return the runs' rows of `results`, with a column for the measure. `attrs["measure"]` names it."""
    query = RunQuery(runs=run_ids)
    if measure is None:
        return store.results(query)
    rescore(store, query, measure)
    results = store.results(query)
    if measure.name not in results:
        values = dict(map(tuple, store.rows(query.select(f"run_id, {measure_sql(measure.name)}"))))
        results[measure.name] = results["run_id"].map(values).astype(float)
    results.attrs["measure"] = measure.name
    return results
