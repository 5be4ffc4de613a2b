"""A task's hardest rows by the predictions of others' runs, with nothing fitted."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from openmeta.analysis.hard_rows import draw_hardness
from openmeta.analysis.result import Result
from openmeta.analysis.scope import counted
from openmeta.analysis.tables import id_ranges
from openmeta.data.predictions import Predictions
from openmeta.data.task import Dataset
from openmeta.errors import InputError, unknown
from openmeta.lookup.flows import flow_names, readings
from openmeta.store.instances import put_instances
from openmeta.store.runs import COUNTED, RunQuery
from openmeta.store.sql import literal
from openmeta.store.store import Store


def pulled_hardness(store: Store, task_id: int, members: Sequence[str] = ()) -> Result:
    """Every tested row, hardest first. `members` name flows or setups; without them, all sound runs judge."""
    run_ids = _judges(store, task_id, members)
    task = store.tasks.load(task_id)
    dataset = task.dataset
    dataset.require_classes("instance hardness")
    votes = np.zeros((len(dataset), len(dataset.classes)))
    for predictions in filter(None, map(store.runs.predictions, run_ids)):
        votes += _vote(predictions, votes.shape)
    hardness = _hardness(dataset, votes)
    named, folds = f"runs {id_ranges(run_ids)}", len({split.fold for split in task.splits})
    dataset_id = put_instances(store, dataset, named, folds, hardness)
    order = hardness.sort_values(["hardness", "instead_share"], ascending=False).index
    table = pd.concat([hardness, dataset.X.to_frame().loc[hardness.index]], axis=1).loc[order]
    table.insert(0, "row", order, allow_duplicates=True)
    hard = (hardness["hardness"] > 0.5).sum()
    return Result(
        title=f"The hardest rows of {dataset.name}",
        summary=f"Of {counted(len(table), 'tested row')} in {dataset.name}, {hard:,} ({hard / len(table):.1%}) are "
        f"missed by most of {counted(len(run_ids), 'pulled run')}. Mean hardness is {hardness['hardness'].mean():.3f}.",
        table=table.reset_index(drop=True),
        draw=partial(draw_hardness, dataset.name, hardness, len(run_ids)),
        notes=(
            "Hardness is the share of the audited runs, one per setup, that miss a row's label on the task's folds; "
            "instead is their commonest wrong answer. Rows are numbered from 0.",
        ),
        run_ids=tuple(run_ids),
        sql=f"SELECT * FROM instances WHERE dataset_id = {dataset_id} AND members = {literal(named)} "
        f"AND folds = {folds} ORDER BY hardness DESC, instead_share DESC, row",
    )


def _judges(store: Store, task_id: int, members: Sequence[str]) -> list[int]:
    sound = COUNTED.but(tasks=[task_id], is_local=False, audit="sound")

    def first_runs(query: RunQuery) -> list[int]:
        return store.column(f"{query.select('min(run_id)')} GROUP BY setup_id")

    if not store.has_runs(sound):
        name = store.tasks.name(task_id)
        raise InputError(f"task {name} has no audited, pulled run; `openmeta pull runs --predictions` brings some")
    run_ids = [] if members else first_runs(sound)
    for name in flow_names(members):
        if not (found := next(filter(None, (first_runs(each.narrow(sound)) for each in readings(store, name))), None)):
            known = [*store.distinct(sound, "flow"), *store.distinct(sound, "setup")]
            raise unknown("flow", name, known, "among the task's audited runs")
        run_ids += found
    return sorted(set(run_ids))


def _vote(predictions: Predictions, shape: tuple[int, ...]) -> np.ndarray:
    """A run's one vote on each row, shared among its repeats. Of a learning curve, the last sample counts."""
    last = pd.Series(predictions.sample).groupby([predictions.repeat, predictions.fold]).transform("max").to_numpy()
    counts, kept = np.zeros(shape), (predictions.sample == last) & (predictions.predicted >= 0)
    np.add.at(counts, (predictions.row[kept], predictions.predicted[kept]), 1)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def _hardness(dataset: Dataset, votes: np.ndarray) -> pd.DataFrame:
    rows = np.flatnonzero((dataset.y >= 0) & votes.any(axis=1))
    wrong, totals = votes[rows], votes[rows].sum(axis=1)
    wrong[np.arange(len(rows)), dataset.y[rows]] = 0
    classes = np.array(dataset.classes, dtype=object)
    columns = {
        "label": classes[dataset.y[rows]],
        "hardness": wrong.sum(axis=1) / totals,
        "instead": pd.array(np.where(wrong.any(axis=1), classes[wrong.argmax(axis=1)], None), dtype="str"),
        "instead_share": wrong.max(axis=1) / totals,
    }
    return pd.DataFrame(columns, index=pd.Index(rows, name="row"))
