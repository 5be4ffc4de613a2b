"""Qualities beside scores: the data that meta-learning learns from."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from openmeta.analysis.scope import SHARED_OPTIONS, Scope, counted
from openmeta.analysis.selection import Selection, select
from openmeta.errors import InputError, unknown
from openmeta.qualities.catalogue import DEFINITIONS, is_landmarker
from openmeta.store.runs import LOCAL
from openmeta.store.sql import among, literal
from openmeta.store.store import Store

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class MetaDataset:
    """`qualities` and `scores` have the same rows, labelled by dataset and task; NaN marks a gap in either.

    Rows with equal `groups` are variants of one problem, and belong in the same fold.
    """

    qualities: pd.DataFrame
    scores: pd.DataFrame
    groups: pd.Series
    notes: tuple[str, ...]
    run_ids: tuple[int, ...]
    sql: str


def meta_dataset(
    store: Store,
    *flows: str,
    qualities: Sequence[str] = (),
    landmarkers: bool = False,
    **shared: Any,
) -> MetaDataset:
    """The scores of the named flows, or of all, on the tasks that have qualities, and those qualities.

    The `shared` options are those of every analysis, such as `suite` and `measure`.
    """
    for option in shared.keys() - SHARED_OPTIONS:
        raise unknown("option", option, [*SHARED_OPTIONS, "qualities", "landmarkers"], "of the meta-dataset")
    scope = Scope(store, **shared)
    return with_qualities(select(scope, flows, holes=True), qualities, landmarkers)[1]


def with_qualities(selection: Selection, sources: Sequence[str], landmarkers: bool) -> tuple[Selection, MetaDataset]:
    """The part of a selection that has qualities, and the same as a meta-dataset.

    Of several `sources`, the first that has a value gives it. With none, one source is chosen.
    """
    store, all_datasets = selection.scope.store, selection.tasks["dataset_id"]
    coverage = _coverage(store, selection.tasks)
    sources = _checked_sources([sources] if isinstance(sources, str) else list(sources), coverage)
    if LOCAL in sources:
        _log.info("Computing any qualities that are missing")
        store.qualities.compute_groups(selection.tasks.index.tolist(), ["landmarkers"] if landmarkers else [])
    listed = ", ".join(map(literal, sources))
    rows = store.sql(
        "SELECT dataset_id, name, value, source FROM qualities "
        f"WHERE source IN ({listed}) AND value IS NOT NULL AND {among('dataset_id', all_datasets.unique())}"
    )
    withheld = [] if landmarkers else [name for name in rows["name"].unique() if is_landmarker(name)]
    rows = rows[~rows["name"].isin(withheld)]
    if rows.empty:
        raise InputError(f"the only qualities from {', '.join(sources)} are landmarkers; --landmarkers admits them")
    rows = rows.sort_values("source", key=lambda column: column.map(sources.index))
    values = rows.drop_duplicates(["dataset_id", "name"]).pivot(index="dataset_id", columns="name", values="value")

    kept = selection.keep(all_datasets.index[all_datasets.isin(values.index)].tolist())
    others = ", ".join(f"{source} for {count}" for source, count in coverage.items() if source not in sources)
    notes = [
        f"Qualities: {values.shape[1]} from {' and then '.join(sources)}, for {len(kept.tasks)} of {selection.count()}"
        + (f", without {counted(len(withheld), 'landmarker')}." if withheld else ".")
        + (f" Not mixed in: {others}." if others else "")
    ]
    labels = pd.MultiIndex.from_frame(kept.tasks[["dataset", "task"]])
    return kept, MetaDataset(
        qualities=values.loc[kept.tasks["dataset_id"]].set_axis(labels).rename_axis(columns=None),
        scores=kept.scores.set_axis(labels).rename_axis(columns=None),
        groups=pd.Series(groups_of(store, kept.tasks), index=labels, name="group"),
        notes=(*selection.notes, *notes),
        run_ids=kept.all_run_ids,
        sql=f"WITH picked AS (\n{kept.sql}\n)\n"
        "SELECT picked.*, qualities.name AS quality, qualities.value, qualities.source\n"
        f"FROM picked JOIN qualities USING (dataset_id) WHERE source IN ({listed})",
    )


def _coverage(store: Store, tasks: pd.DataFrame) -> dict[str, int]:
    """How many of the tasks each source describes, or for ours could describe. The one to prefer comes first."""
    rows = store.sql(
        f"""SELECT source, count(*) AS tasks FROM (
            SELECT source, task_id, max(known) AS known FROM (
                SELECT source, task_id, count(value) AS known FROM tasks JOIN qualities USING (dataset_id)
                GROUP BY source, task_id HAVING known
                UNION ALL SELECT 'local', task_id, {len(DEFINITIONS)} FROM tasks WHERE has_data
            ) WHERE {among("task_id", tasks.index)} GROUP BY source, task_id
        ) GROUP BY source ORDER BY count(*) DESC, source != 'local', sum(known) DESC, source"""
    )
    return dict(zip(rows["source"], rows["tasks"].tolist(), strict=True))


def _checked_sources(sources: list[str], coverage: dict[str, int]) -> list[str]:
    if not coverage:
        raise InputError(
            "none of these tasks has qualities or data in the cache; `openmeta pull task ID --no-data` fetches a "
            "server's, and `openmeta import` reads a table of them (for a table by dataset, import the scores with "
            "--task-map)"
        )
    for source in sources:
        if source not in coverage:
            raise unknown("source of qualities", source, coverage, "for these tasks")
    return sources or [next(iter(coverage))]


def groups_of(store: Store, tasks: pd.DataFrame) -> list[int]:
    """A number per task, equal for tasks on one dataset and for datasets with one value of the property `group`."""
    rows = store.sql(
        "SELECT dataset_id, value FROM properties JOIN tasks USING (task_id) "
        "WHERE name = 'group' AND value != '' ORDER BY task_id DESC"
    )
    named = dict(zip(rows["dataset_id"], rows["value"], strict=True))
    groups = set(named.values())  # A sample has its original's name for a group, if the original has none.
    originals = zip(tasks["dataset_id"], tasks["dataset"], strict=True)
    named = {dataset_id: name for dataset_id, name in originals if name in groups} | named
    keys = [f"group {named[each]}" if each in named else f"dataset {each}" for each in tasks["dataset_id"]]
    return pd.factorize(pd.Series(keys))[0].tolist()
