"""The columns of a DataFrame that a learner is fitted to directly: those that `add` would keep."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from openmeta.data.cells import spelled_numbers
from openmeta.data.columns import column_kinds, is_declared, plain_column, predictor_positions
from openmeta.data.dates import as_dates, date_format
from openmeta.data.table import Source


@dataclass(frozen=True)
class Predictors:
    """The positions of a frame's numeric and nominal columns, and of the dates and text that a flow may read."""

    encoded: list[int]
    numbers: list[int]  # those of them that are durations, or numbers held as text
    dates: dict[int, str | None]  # with their formats
    texts: list[int]

    @classmethod
    def of(cls, frame: pd.DataFrame, reads_more: bool) -> Self | None:
        """Return None if every column serves as it is. Unless the learner `reads_more`, dropped ones are named."""
        kinds = column_kinds(frame, is_declared(frame), "X")

        def places(*wanted: str) -> list[int]:
            return [position for position, kind in enumerate(kinds) if kind in wanted]

        dtypes = frame.dtypes.tolist()
        numbers = [each for each in places("numeric") if dtypes[each].kind not in "fiu"]
        if len(places("numeric", "nominal")) == len(kinds) and not numbers:
            return None
        if not reads_more:
            return cls(predictor_positions(frame, kinds, "X"), numbers, {}, [])
        formats = {each: date_format(plain_column(frame.iloc[:, each]), "X") for each in places("date")}
        return cls(places("numeric", "nominal"), numbers, formats, places("text"))

    def split(self, X: Any) -> tuple[pd.DataFrame, Source | None]:
        """Return the columns to encode, and the dates and text."""
        frame = pd.DataFrame(X).reset_index(drop=True)
        for position in self.numbers:
            frame.isetitem(position, as_numbers(frame.iloc[:, position]))
        others = [_dates(frame.iloc[:, position], usual) for position, usual in self.dates.items()]
        others += [frame.iloc[:, position].astype("str") for position in self.texts]
        return frame.iloc[:, self.encoded], Source.of(pd.concat(others, axis=1)) if others else None


def as_numbers(column: pd.Series) -> pd.Series:
    """Return a column that was numeric in training as numbers, or as it is if it spells none."""
    column = plain_column(column)
    numbers = spelled_numbers(column, may_be_codes=True) if column.dtype == "str" else None
    return column if numbers is None else numbers


def _dates(column: pd.Series, usual: str | None) -> pd.Series:
    return as_dates(plain_column(column), "X", usual) if column.count() else pd.to_datetime(column)
