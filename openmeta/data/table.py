"""The one encoded table that every learner reads."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from openmeta.data.kinds import CLASSIFICATION, REGRESSION
from openmeta.data.sorting import sorted_rows
from openmeta.data.split_rules import BY_ROW, SplitRule
from openmeta.reuse import reused

_CELLS_COPIED_AT_ONCE = 2**22
_MOST_CELLS_WITH_KEY = 2**20


@dataclass(frozen=True)
class Attribute:
    """A column: numeric, or nominal with its labels in declared order."""

    name: str
    labels: tuple[str, ...] | None = None

    @property
    def is_nominal(self) -> bool:
        return self.labels is not None

    @property
    def task_kind(self) -> str:
        """The kind of a task with this target."""
        return CLASSIFICATION if self.is_nominal else REGRESSION


@dataclass(frozen=True, eq=False)
class Source:
    """Some rows of a DataFrame, for an estimator that wants its columns as they were."""

    whole: pd.DataFrame
    rows: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Source:
        return cls(frame, np.arange(len(frame)))

    def frame(self) -> pd.DataFrame:
        return self.whole.iloc[self.rows]

    def take(self, rows: np.ndarray) -> Source:
        return Source(self.whole, self.rows[rows])


@dataclass(frozen=True, eq=False)
class Table:
    """Predictors as one float64 matrix: a nominal value is its label's position, a missing one is NaN.

    With a nominal `target`, the `y` that goes with the table holds positions in `target.labels`, and a learner
    knows of every declared class, also those that its training rows lack. With a numeric one, `y` is float64.
    Nobody writes to the arrays. Whatever splits the rows, to choose or to validate, asks `rule`.
    """

    values: np.ndarray
    attributes: tuple[Attribute, ...]
    target: Attribute | None = None
    source: Source | None = None  # the caller's own DataFrame
    rule: SplitRule = BY_ROW
    unencoded: Source | None = None  # columns of dates and text, which only some flows read
    key: ClassVar[Hashable] = None  # set by `take`; under it, work on these rows is reused

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", kernel_array(self.values, np.float64))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @cached_property
    def cardinalities(self) -> np.ndarray:
        """int32 per attribute: its number of declared labels (1 at least), or 0 if it is numeric."""
        counts = [0 if each.labels is None else max(len(each.labels), 1) for each in self.attributes]
        return np.array(counts, dtype=np.int32)

    @cached_property
    def columns(self) -> np.ndarray:
        """`values` transposed and contiguous: `columns[attribute, row]`."""
        return np.ascontiguousarray(self.values.T)

    @cached_property
    def order(self) -> np.ndarray:
        """int32 `order[attribute]`: rows by rising value, missing last, equal values in no stated order.

        Nominal attributes are not sorted; their lines list the rows in turn.
        """
        return reused(self.key and (self.key, "order"), self._sorted_rows)

    def _sorted_rows(self) -> np.ndarray:
        return sorted_rows(self.columns, (self.cardinalities == 0).nonzero()[0])

    def take(self, rows: np.ndarray, key: Hashable = None) -> Table:
        """The rows at these positions, or under this mask, in that order. A `key` stands for just this table."""
        source, unencoded = self.source and self.source.take(rows), self.unencoded and self.unencoded.take(rows)
        if not (source or unencoded) and len(rows) * len(self.attributes) > _CELLS_COPIED_AT_ONCE:
            return _TakenRows(self, rows)
        values = self.values[rows] if np.asarray(rows).dtype == bool else self.values.take(rows, axis=0)
        taken = Table(values, self.attributes, self.target, source, self.rule.take(rows), unencoded)
        vars(taken).update(cardinalities=self.cardinalities, key=key if values.size <= _MOST_CELLS_WITH_KEY else None)
        return taken

    def select(self, columns: Sequence[int]) -> Table:
        """The attributes at these positions."""
        attributes = tuple(self.attributes[i] for i in columns)
        source = self.source and Source(columns_named(self.source.whole, attributes), self.source.rows)
        return Table(self.values[:, list(columns)], attributes, self.target, source, self.rule, self.unencoded)

    def with_rule(self, rule: SplitRule) -> Table:
        """Return the same rows, to be split by another rule."""
        return Table(self.values, self.attributes, self.target, self.source, rule, self.unencoded)

    def with_target(self, target: Attribute | None) -> Table:
        return Table(self.values, self.attributes, target, self.source, self.rule, self.unencoded)

    def to_frame(self) -> pd.DataFrame:
        """Numeric attributes as float64, nominal ones as categoricals in declared order."""
        columns = {
            attribute.name: decode(attribute, self.values[:, position])
            for position, attribute in enumerate(self.attributes)
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self)))


class _TakenRows(Table):
    """Many rows of another table. They are copied when they are read, and only in the layout that is asked for."""

    _source: np.ndarray
    _rows: np.ndarray

    def __init__(self, table: Table, rows: np.ndarray) -> None:
        positions = np.arange(len(table))[rows]
        self.__dict__.update(attributes=table.attributes, target=table.target, _source=table.values, _rows=positions)
        self.__dict__["rule"] = table.rule.take(positions)

    def __len__(self) -> int:
        return len(self._rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """The rows that were not taken stay behind."""
        return Table, (self.values, self.attributes, self.target, None, self.rule)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), len(self.attributes)

    @cached_property
    def values(self) -> np.ndarray:
        return self._source[self._rows]

    @cached_property
    def columns(self) -> np.ndarray:
        columns = np.empty(self.shape[::-1])
        step = max(_CELLS_COPIED_AT_ONCE // 16 // len(columns), 1)
        for start in range(0, len(self), step):
            columns[:, start : start + step] = self._source[self._rows[start : start + step]].T
        return columns


def kernel_array(array: Any, dtype: type) -> np.ndarray:
    """Return it contiguous and writable. For another layout, numba would compile each kernel again."""
    result: np.ndarray = np.asarray(array, dtype, order="C")
    return result if result.flags.writeable else result.copy()


def columns_named(frame: pd.DataFrame, attributes: Sequence[Attribute]) -> pd.DataFrame:
    """Return the columns that these attributes were made from."""
    return frame.loc[:, frame.columns.map(str).isin([each.name for each in attributes])]


def decode(attribute: Attribute, values: np.ndarray) -> np.ndarray | pd.Categorical:
    """One encoded column as pandas holds it."""
    if attribute.labels is None:
        return values
    codes = np.where(np.isnan(values), -1, values).astype(np.int32)
    return pd.Categorical.from_codes(codes, categories=pd.Index(attribute.labels, dtype="str"))
