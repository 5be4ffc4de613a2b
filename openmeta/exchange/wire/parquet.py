"""A dataset's Parquet file as the table that its ARFF file gives.

OpenML's Parquet files were written by pandas: small whole numbers are bytes, true and false are booleans, and labels
may be numbers or in another order. The list of features says what was declared.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from openmeta.data._parquet import read_parquet
from openmeta.exchange.wire.tasks import Feature
from openmeta.exchange.wire.xml import Malformed


def read_table(body: bytes) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "data.parquet")).write_bytes(body)
        frame = read_parquet(path, "the Parquet file")
    return frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)


def as_declared(stored: pd.DataFrame, features: Sequence[Feature]) -> pd.DataFrame:
    """Return the table with the types that `read_arff` gives. Raises `Malformed` if the features contradict it."""
    names = {name.strip(): name for name in stored}
    features = features or [_feature_of(column) for _, column in stored.items()]
    if len(names) != stored.shape[1] or sorted(names) != sorted(each.name for each in features):
        raise Malformed("the Parquet file has other columns than the dataset")
    frame = pd.DataFrame({names[each.name]: _column(stored[names[each.name]], each) for each in features})
    frame.attrs["relation"] = ""  # Its types are declared, as those of an ARFF file are.
    return frame


def has_declared_order(stored: pd.DataFrame, features: Sequence[Feature]) -> bool:
    """Whether the file's own categories, where it has any, are in the order of the features' labels."""
    declared = {each.name: each.labels for each in features if each.type == "nominal"}
    for name, column in stored.items():
        if name.strip() in declared and isinstance(column.dtype, pd.CategoricalDtype):
            positions = _positions(column.cat.categories, declared[name.strip()])
            if (positions < 0).any() or (np.diff(positions) < 0).any():
                return False
    return True


def _feature_of(column: pd.Series) -> Feature:
    """What a column must have been declared as, where there is no list of features."""
    name = str(column.name).strip()
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == "str":
        return Feature(name, "nominal", tuple(column.cat.categories), False, None)
    if column.dtype == "str" or column.dtype.kind in "fiuM":
        return Feature(name, {"O": "string", "M": "date"}.get(column.dtype.kind, "numeric"), (), False, None)
    raise Malformed(f"the Parquet file has lost the labels of {name!r}, and there is no list of features")


def _column(stored: pd.Series, feature: Feature) -> pd.Series:
    if feature.missing not in (None, stored.isna().sum()):
        raise Malformed(f"the Parquet file has other missing values in {feature.name!r} than the dataset")
    with suppress(TypeError, ValueError):
        if feature.type == "numeric":
            # A float32 stands for the decimal number that it prints as.
            numbers = stored.astype("str") if stored.dtype == np.float32 else stored
            return pd.Series(numbers.to_numpy(dtype=np.float64, na_value=np.nan))
        if feature.type == "string":
            return stored.astype("str")
        if feature.type == "date":
            return pd.to_datetime(stored, errors="coerce", utc=True, format="mixed").dt.tz_localize(None)
        codes, values = pd.factorize(stored)
        if feature.type == "nominal" and ((positions := _positions(values, feature.labels)) >= 0).all():
            labels = pd.Index(feature.labels, dtype="str")
            return pd.Series(pd.Categorical.from_codes(np.append(positions, -1)[codes], labels))
    raise Malformed(f"the Parquet file has values in {feature.name!r} that the dataset does not declare")


def _positions(values: pd.Index, labels: Sequence[str]) -> np.ndarray:
    """Return each value's position among the labels, or -1 if it is none or could be two of them."""
    meanings: dict[object, int] = {}
    for position, label in enumerate(labels):
        readings: list[object] = [label, *([label.lower() == "true"] if label.lower() in ("true", "false") else [])]
        with suppress(ValueError):
            readings.append(float(label))
        for reading in readings:
            meanings[reading] = -1 if reading in meanings else position
    return np.array([meanings.get(value, -1) for value in values], dtype=np.int64)
