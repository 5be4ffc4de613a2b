"""What the columns of a frame are, where nothing declares it: numbers, labels, free text, dates or row ids."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from pandas.api import types as dtypes

from openmeta.data import limits
from openmeta.data.encoding import label_text
from openmeta.errors import InputError

_FEW_LABELS = 20
_ROWS_TO_TELL_A_COUNTER = 20
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|idx|unnamed(: 0|_1)|row[\W_]?(id|no|number)?|no\.?|nr\.?|#)|.*[a-z]I[dD]"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})(?:(?:T|,? )\d\d?:\d\d.*)?"
)


def is_declared(frame: pd.DataFrame) -> bool:
    """Whether the frame came from ARFF, whose header leaves nothing to guess."""
    return "relation" in frame.attrs


def typed_column(column: pd.Series, keep_text: bool, place: str) -> pd.Series:
    """The column as float64, a categorical of text labels, `str` or datetimes."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return as_nominal(column, place)
    kind = dtypes.infer_dtype(column, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "empty"):
        if column.dtype == np.float64:
            return column
        return pd.Series(column.to_numpy(dtype=np.float64, na_value=np.nan), index=column.index, name=column.name)
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(column).dt.total_seconds()
    if kind in ("datetime64", "datetime", "date"):
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us")
    if kind == "period":
        return column.astype("str")
    if kind == "boolean":
        return as_nominal(column, place)
    text = (column if kind == "string" else column.map(_decoded_label, na_action="ignore")).astype("str")
    distinct, present = text.nunique(), text.count()
    repeats = distinct < present and distinct <= max(_FEW_LABELS, present / 2)
    return as_nominal(text, place) if repeats and not keep_text and not are_dates(text) else text


def are_dates(text: pd.Series) -> bool:
    """Whether text is dates in any usual spelling. They are not parsed, since 01/02/2024 could be either."""
    return bool(text.count()) and bool(text.dropna().str.fullmatch(_DATE, case=False).all())


def as_nominal(column: pd.Series, place: str) -> pd.Series:
    """A categorical with text labels: in the order that it has, or else sorted."""
    values = pd.Categorical(column)
    limits.check(len(values.categories), limits.NOMINAL_VALUES, "nominal values", f"{place}, column {column.name!r}")
    labels = pd.Index([_decoded_label(label) for label in values.categories], dtype="str")
    if not labels.is_unique:
        raise InputError(f"{place}: column {column.name!r} has two categories {labels[labels.duplicated()][0]!r}")
    return pd.Series(pd.Categorical.from_codes(values.codes, labels), index=column.index, name=column.name)


def is_row_id(column: pd.Series) -> bool:
    """Integers, all different, that are named as an id is, or that count the rows from 0 or 1.

    Floats never are, so a dataset's own frame, which holds every number as a float, loses nothing.
    """
    if column.dtype.kind not in "iu":
        return False
    present = column.dropna()
    if _ID_NAME.fullmatch(str(column.name)):
        return present.is_unique and 2 * len(present) > len(column)
    numbers = present.to_numpy()
    return len(numbers) >= _ROWS_TO_TELL_A_COUNTER and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _decoded_label(value: object) -> str:
    """SciPy's ARFF reader gives labels as bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else label_text(value)
