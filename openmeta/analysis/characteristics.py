"""One quality or property of each task, and how scores go with it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from openmeta.analysis.scope import Scope, counted
from openmeta.errors import InputError, unknown
from openmeta.store.sql import among, literal

_ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Characteristic:
    """`values` are by task id, for the tasks that have one. `sql` gives `task_id` and `value`."""

    name: str
    values: pd.Series
    note: str
    sql: str

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "fi"

    def joined(self, runs_sql: str) -> str:
        """A query on runs, with this value beside each."""
        return f"SELECT runs.*, value FROM (\n{runs_sql}\n) AS runs LEFT JOIN ({self.sql}) USING (task)"


def characteristic(scope: Scope, tasks: pd.DataFrame, name: str, *, numeric: bool = True) -> Characteristic:
    """The property of that name, or else the quality from the one source that has it for most of the tasks."""
    store, on_tasks = scope.store, among("task_id", tasks.index)
    sql, source = f"SELECT task, value FROM properties WHERE name = {literal(name)}", "the tasks' properties"
    rows = store.sql(f"SELECT task_id, value FROM properties WHERE name = ? AND value != '' AND {on_tasks}", [name])
    if rows.empty:
        query = (
            "SELECT task_id, value, source FROM qualities JOIN tasks USING (dataset_id) "
            f"WHERE name = ? AND value IS NOT NULL AND {on_tasks} ORDER BY source != 'local', source"
        )
        rows = store.sql(query, [name])
        if any(map(store.tasks.has_data, tasks.index.difference(rows["task_id"]).tolist())):
            store.qualities.compute_named(tasks.index.tolist(), name)
            rows = store.sql(query, [name])
        if rows.empty:
            raise _not_found(scope, name, on_tasks)
        source = str(rows["source"].value_counts(sort=False).idxmax())
        rows = rows[rows["source"] == source]
        sql = (
            "SELECT task, value FROM qualities JOIN tasks USING (dataset_id) "
            f"WHERE name = {literal(name)} AND source = {literal(source)}"
        )
    values = rows.set_index("task_id")["value"].reindex(tasks.index).dropna()
    numbers = pd.to_numeric(values, errors="coerce")
    if numeric and numbers.isna().any():
        raise InputError(f"{name} must be a number here, but has values such as {values[numbers.isna()].iloc[0]!r}")
    values = values.astype(str) if numbers.isna().any() else numbers[np.isfinite(numbers)].astype(float)
    lacking = len(tasks) - len(values)
    note = f"{name} is from {source}" + (
        f"; left out for lack of it: {counted(lacking, scope.per)}." if lacking else "."
    )
    return Characteristic(name, values, note, sql)


def _not_found(scope: Scope, name: str, on_tasks: str) -> InputError:
    known = scope.store.sql(
        f"SELECT name FROM properties WHERE {on_tasks} UNION "
        f"SELECT name FROM qualities JOIN tasks USING (dataset_id) WHERE value IS NOT NULL AND {on_tasks}"
    )["name"]
    return InputError(
        f"{unknown('quality or property', name, known, 'of these tasks')} (`openmeta pull task ID --no-data` fetches "
        "a server's qualities, and `openmeta add --index FILE` makes properties of its columns)"
    )


def correlation(x: pd.Series, y: pd.Series) -> str:
    """How `y` goes with `x`, as a verb phrase that awaits the name of `x`: `rises with {}`, and the evidence."""
    from scipy.stats import spearmanr

    if len(x) < 3 or x.nunique() < 2 or y.nunique() < 2:
        return "has too few different values to show a trend with {}"
    rho, p = spearmanr(x, y)
    verb = "shows no clear trend with" if not p < _ALPHA else "rises with" if rho > 0 else "falls with"
    return f"{verb} {{}} (Spearman's rho {rho:.2f}, p = {p:.2g})"


def bands(values: pd.Series, most: int) -> pd.Series:
    """Each value's band, such as `150 to 898`: ordered, and of about equal size. Equal values share one."""
    if values.nunique() <= most:
        numbers = values.rank(method="dense")
    else:
        numbers = np.floor((values.rank(method="min") - 1) * most / len(values))
    ends = values.groupby(numbers).agg(["min", "max"])
    labels = [
        _number(low) if low == high else f"{_number(low)} to {_number(high)}" for low, high in ends.to_numpy().tolist()
    ]
    return pd.Series(pd.Categorical.from_codes(ends.index.get_indexer(numbers), labels, ordered=True), values.index)


def _number(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() else f"{value:.10g}" if abs(value) >= 1e4 else f"{value:.6g}"
