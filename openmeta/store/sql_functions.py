"""Aggregate functions that SQLite lacks: `median` and `stddev`."""

import math
import sqlite3
import statistics
from array import array


class _Numbers:
    """Collects a group's numbers. NULL is skipped, and so is text, which `avg` would count as 0."""

    def __init__(self) -> None:
        self.values = array("d")

    def step(self, value: object) -> None:
        if isinstance(value, int | float):
            self.values.append(value)


class _Median(_Numbers):
    def finalize(self) -> float | None:
        return statistics.median(self.values) if self.values else None


class _StandardDeviation(_Numbers):
    def finalize(self) -> float | None:
        """Return the sample's standard deviation, as PostgreSQL's `stddev` and pandas do."""
        is_defined = len(self.values) > 1 and all(map(math.isfinite, self.values))
        return statistics.stdev(self.values) if is_defined else None


def add_functions(connection: sqlite3.Connection) -> None:
    """Make the functions available on a connection. No view may use them, or other SQL tools could not read it."""
    for name, aggregate in {"median": _Median, "stddev": _StandardDeviation}.items():
        connection.create_aggregate(name, 1, aggregate)  # type: ignore[arg-type]
