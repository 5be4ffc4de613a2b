"""The columns of a DataFrame that a learner is fitted to directly: those that `add` would keep."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from openmeta.data.columns import column_kinds, is_declared, plain_column, predictor_positions
from openmeta.data.dates import as_dates
from openmeta.data.table import Source


@dataclass(frozen=True)
class Predictors:
    """The positions of a frame's numeric and nominal columns, and of the dates and text that a flow may read."""

    encoded: list[int]
    dates: list[int]
    texts: list[int]

    @classmethod
    def of(cls, frame: pd.DataFrame, reads_more: bool) -> Self | None:
        """Return None if every column serves as it is. Unless the learner `reads_more`, dropped ones are named."""
        kinds = column_kinds(frame, is_declared(frame), "X")
        if {"numeric", "nominal"}.issuperset(kinds) and not any(dtype.kind == "m" for dtype in frame.dtypes):
            return None
        if not reads_more:
            return cls(predictor_positions(frame, kinds, "X"), [], [])
        wanted = (("numeric", "nominal"), ("date",), ("text",))
        return cls(*([position for position, kind in enumerate(kinds) if kind in each] for each in wanted))

    def split(self, X: Any) -> tuple[pd.DataFrame, Source | None]:
        """Return the columns to encode, and the dates and text."""
        frame = pd.DataFrame(X).reset_index(drop=True)
        encoded = frame.iloc[:, self.encoded]
        for position, dtype in enumerate(encoded.dtypes):
            if dtype.kind == "m":
                encoded.isetitem(position, plain_column(encoded.iloc[:, position]))
        others = [_dates(frame.iloc[:, position]) for position in self.dates]
        others += [frame.iloc[:, position].astype("str") for position in self.texts]
        return encoded, Source.of(pd.concat(others, axis=1)) if others else None


def _dates(column: pd.Series) -> pd.Series:
    return as_dates(plain_column(column), "X") if column.count() else pd.to_datetime(column)
