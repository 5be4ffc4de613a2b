"""What is known of other datasets: the accuracies of the standard runs in a cache and in the shipped table."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from openmeta.advice import variants
from openmeta.data.task import Dataset
from openmeta.errors import InputError
from openmeta.exchange.equivalents import equivalent
from openmeta.flows.names import short_name
from openmeta.flows.resolve import resolve
from openmeta.lookup.versions import choose_versions, dropped_versions
from openmeta.qualities.catalogue import compute_qualities
from openmeta.store.files import replacing
from openmeta.store.runs import COUNTED, LOCAL
from openmeta.store.store import Store

TABLE = Path(__file__).with_name("table")
_COUNTS = [
    *("NumberOfInstances", "NumberOfFeatures", "NumberOfNumericFeatures", "NumberOfMissingValues"),
    *("NumberOfClasses", "MajorityClassSize"),
]
_QUALITIES = list(dict.fromkeys([*_COUNTS, *variants.QUALITIES]))
_KEY_LENGTH = 12
_DATASET_KEY = f"coalesce(substr(dataset_hash, 1, {_KEY_LENGTH}), 'id ' || dataset_id)"
_TASKS = f"""SELECT task_id, dataset_id, coalesce(substr(task_hash, 1, {_KEY_LENGTH}), 'id ' || task_id) AS task,
    {_DATASET_KEY} AS dataset, dataset AS name FROM tasks"""
_LEAST_TASKS_TO_TRANSLATE = 3


@dataclass(frozen=True, eq=False)
class Knowledge:
    """`runs` has a row per cell: task, dataset, setup and accuracy.

    `datasets` has a row per dataset key: its name, all `names` that it or its group goes by, and qualities.
    """

    runs: pd.DataFrame
    datasets: pd.DataFrame

    @classmethod
    def of(cls, store: Store) -> Knowledge:
        """The database's and the shipped. A cell that both have counts once."""
        own, shipped = cls.stored(store), cls.shipped()
        runs = pd.concat([shipped.runs, own.runs], ignore_index=True).drop_duplicates(["task", "setup"], keep="last")
        return cls(runs, _joined(own.datasets, shipped.datasets))

    @classmethod
    @cache
    def shipped(cls) -> Knowledge:
        runs = pd.read_csv(TABLE / "runs.csv.gz", dtype={"task": str, "dataset": str})
        datasets = pd.read_csv(TABLE / "datasets.csv.gz", dtype={"dataset": str}).set_index("dataset")
        datasets["names"] = datasets["names"].map(json.loads)
        return cls(runs, datasets)

    @classmethod
    def stored(cls, store: Store) -> Knowledge:
        query = COUNTED.but(measure="accuracy")
        query = query.but(without_versions=dropped_versions(choose_versions(store, query)))
        columns = "task_id, setup, accuracy, setup_id"
        # Our latest run of a cell comes last.
        runs = store.sql(f"{query.select(columns)} AND accuracy BETWEEN 0 AND 1 ORDER BY origin = '{LOCAL}', run_id")
        tasks = store.sql(_TASKS).set_index("task_id")[["task", "dataset"]]
        runs = runs.astype({"task_id": int, "accuracy": float})
        runs = tasks.loc[runs.pop("task_id")].reset_index(drop=True).join(runs)
        runs["setup"] = runs.pop("setup_id").map(_under_our_names(store)).astype(object).fillna(runs["setup"])
        runs = runs.astype({"task": str, "dataset": str, "setup": str})
        return cls(runs.drop_duplicates(["task", "setup"], keep="last"), _stored_datasets(store))

    @cached_property
    def groups(self) -> pd.Series:
        return variants.variant_groups(self.datasets)

    def apart_from(self, target: pd.DataFrame) -> Knowledge:
        """Without the dataset that this one row describes, and without its variants."""
        together = Knowledge(self.runs, _joined(target, self.datasets))
        others = together.datasets[~together.groups.isin(together.groups[target.index])]
        return Knowledge(self.runs[self.runs["dataset"].isin(others.index)], others)

    def write(self, folder: Path) -> None:
        """As the shipped table. The same knowledge gives the same bytes."""
        runs = self.runs.sort_values(["dataset", "task", "setup"])
        datasets = self.datasets.assign(names=self.datasets["names"].map(json.dumps)).sort_index().reset_index()
        for name, table, digits in (("runs", runs, "%.5f"), ("datasets", datasets, "%.8g")):
            with replacing(folder / f"{name}.csv.gz") as aside:
                text = table.to_csv(index=False, float_format=digits, lineterminator="\n")
                aside.write_bytes(gzip.compress(text.encode(), mtime=0))


def describe(dataset: Dataset) -> pd.DataFrame:
    """Its one row, as `Knowledge.datasets` would have it."""
    qualities = compute_qualities(dataset)
    row = pd.DataFrame({name: qualities[name].value for name in _QUALITIES}, [dataset.hash[:_KEY_LENGTH]], dtype=float)
    return row.assign(name=dataset.name, names=[_names([dataset.name])])


def key_of(store: Store, dataset_id: int) -> str:
    return store.value(f"SELECT {_DATASET_KEY} FROM tasks WHERE dataset_id = ?", (dataset_id,))


def stored_groups(store: Store, dataset_ids: Iterable[int]) -> np.ndarray:
    """A number per dataset, from 0 in their order, that it shares with its variants."""
    groups = variants.variant_groups(_stored_datasets(store))
    return pd.factorize(groups[[key_of(store, each) for each in dataset_ids]])[0]


def one_task_each(runs: pd.DataFrame) -> pd.DataFrame:
    """Setups are compared only within a task, so a dataset is represented by the one with most of these runs."""
    sizes = runs.groupby(["dataset", "task"]).size().sort_values(ascending=False, kind="stable").reset_index()
    return runs[runs["task"].isin(sizes.drop_duplicates("dataset")["task"])]


def _joined(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The first's values go before the second's, and a dataset keeps its names of both."""
    both = pd.concat([first, second]).groupby(level=0)
    return both.first().assign(names=both["names"].agg(lambda lists: sorted(set().union(*lists))))


def _stored_datasets(store: Store) -> pd.DataFrame:
    """Of others' qualities only the counts are taken, since the rest may be defined differently from ours."""
    names = store.sql(
        f"SELECT tasks.dataset, tasks.name, CAST(value AS TEXT) AS 'group' FROM ({_TASKS}) AS tasks "
        "LEFT JOIN properties ON properties.task_id = tasks.task_id AND properties.name = 'group'"
    )
    values = store.sql(
        f"SELECT tasks.dataset, qualities.name, value FROM qualities JOIN ({_TASKS} GROUP BY dataset_id) AS tasks "
        "USING (dataset_id) "
        "WHERE qualities.name IN (SELECT value FROM json_each(CASE source WHEN ? THEN ? ELSE ? END)) "
        "AND value NOT NULL AND (source = ? OR value >= 0) ORDER BY source != ?, source",
        (LOCAL, json.dumps(_QUALITIES), json.dumps(_COUNTS), LOCAL, LOCAL),
    ).drop_duplicates(["dataset", "name"])
    known = {key: [rows["name"].iloc[0], *rows["group"].dropna()] for key, rows in names.groupby("dataset")}
    table = values.pivot(index="dataset", columns="name", values="value").rename_axis(columns=None)
    table = table.reindex(pd.Index(known, dtype=str, name="dataset"), columns=_QUALITIES).astype(float)
    return table.assign(name=[each[0] for each in known.values()], names=[_names(each) for each in known.values()])


def _names(names: list[str]) -> list[str]:
    """`letter/max1000` is a sample of `letter`."""
    return sorted({re.sub(r"(/max\d+)+$", "", name).casefold() for name in names if name})


def _under_our_names(store: Store) -> dict[int, str]:
    """Our expression for each Weka setup that has one. An import's only setup of a flow is taken for its default."""
    rows = store.rows(
        "SELECT setup_id, flow, count(*) OVER (PARTITION BY flow, origin) = 1 "
        "AND setup_id NOT IN (SELECT setup_id FROM parameters) AND is_default IS NULL "
        "FROM results WHERE flow LIKE 'weka.%' GROUP BY setup_id, origin HAVING count(*) >= ?",
        (_LEAST_TASKS_TO_TRANSLATE,),
    )
    found = {}
    for setup_id, flow, is_alone in rows:
        if is_alone and (name := short_name(flow)):
            found[setup_id] = resolve(name).setup.expression
        else:
            with suppress(InputError):
                found[setup_id] = equivalent(store, setup_id).setup.expression
    return found
