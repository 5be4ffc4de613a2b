"""From what people pass to an estimator (a DataFrame, an array, a list) to a `Table`."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types as dtypes

from openmeta.data.table import Attribute, Table
from openmeta.errors import InputError


def as_table(X: Any, nominal: Collection[int | str] = ()) -> Table:
    """Encode `X`. Categorical, text and boolean columns are nominal, as are those named in `nominal`.

    A categorical keeps its declared order; other labels are sorted.
    """
    if isinstance(X, Table):
        return X
    if _is_numeric_array(X) and not nominal:
        return _checked(X, tuple(Attribute(f"x{position}") for position in range(X.shape[1])))
    frame = _as_frame(X)
    attributes = tuple(
        _describe(str(name), column, position in nominal or name in nominal)
        for position, (name, column) in enumerate(frame.items())
    )
    return conform(frame, attributes)


def conform(X: Any, attributes: tuple[Attribute, ...]) -> Table:
    """Encode `X`, column by column, as an earlier table was. A label that it lacked becomes missing."""
    if isinstance(X, Table):
        if X.attributes is attributes or X.attributes == attributes:
            return X
        X = X.to_frame()
    if _is_numeric_array(X) and not any(attribute.is_nominal for attribute in attributes):
        return _checked(X, attributes)
    frame = _as_frame(X)
    if frame.shape[1] != len(attributes):
        raise InputError(f"X has {frame.shape[1]} columns, but {len(attributes)} were expected")
    values = np.empty(frame.shape, dtype=np.float64)
    for position, (attribute, (_, column)) in enumerate(zip(attributes, frame.items(), strict=True)):
        values[:, position] = _encode(attribute, column)
    return _checked(values, attributes)


def label_text(value: Any) -> str:
    """A nominal value's label. 2 and 2.0 are one label, since a gap turns pandas' integers into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _is_numeric_array(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "fiu"


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    array = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if array.ndim != 2:
        raise InputError(f"X needs rows and columns, but has {array.ndim} dimension(s)")
    return pd.DataFrame(array, columns=[f"x{position}" for position in range(array.shape[1])])


def _describe(name: str, column: pd.Series, is_nominal: bool) -> Attribute:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Attribute(name, tuple(dict.fromkeys(label_text(label) for label in column.cat.categories)))
    if column.dtype.kind in "mMc":
        raise InputError(f"column {name!r} holds {column.dtype} values; make it numeric or nominal, or drop it")
    if column.dtype.kind in "fiu" and not is_nominal:
        return Attribute(name)
    present = column.dropna().tolist()
    are_numbers = all(isinstance(value, Real) and not isinstance(value, bool) for value in present)
    if are_numbers and not is_nominal and not (dtypes.is_string_dtype(column) and column.dtype != object):
        return Attribute(name)
    if are_numbers:
        return Attribute(name, tuple(label_text(value) for value in sorted(set(present))))
    return Attribute(name, tuple(sorted({label_text(value) for value in present})))


def _encode(attribute: Attribute, column: pd.Series) -> np.ndarray:
    if attribute.labels is None:
        try:
            return column.to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            rows = np.flatnonzero(pd.to_numeric(column.map(str), errors="coerce").isna() & column.notna())
            cause = f", but data row {rows[0] + 1} has {column.iloc[rows[0]]!r:.40}" if len(rows) else f": {error}"
            raise InputError(f"column {attribute.name!r} should be numeric{cause}") from None
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, distinct = column.array.codes, column.array.categories
    else:
        codes, distinct = pd.factorize(column.map(label_text, na_action="ignore"))
    positions = {label: position for position, label in enumerate(attribute.labels)}
    # The last entry serves the code -1, which marks a missing value.
    lookup = np.array([positions.get(label_text(label), np.nan) for label in distinct] + [np.nan])
    return lookup[codes]


def _checked(values: np.ndarray, attributes: tuple[Attribute, ...]) -> Table:
    table = Table(values, attributes)
    infinite = np.isinf(table.values)
    if infinite.any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(f"column {attributes[column].name!r} holds infinity in row {row}; use NaN for a missing value")
    return table
