"""From a file or a DataFrame to a typed frame, and from there to a dataset."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from openmeta.data import limits
from openmeta.data._column_types import are_dates, as_nominal, is_declared, is_row_id, typed_column
from openmeta.data._parquet import read_parquet
from openmeta.data._text import byte_blocks, opened, within_memory
from openmeta.data.arff import read_arff
from openmeta.data.delimited import read_delimited
from openmeta.data.encoding import as_table
from openmeta.data.table import Attribute, Table
from openmeta.data.task import Dataset
from openmeta.errors import InputError, unknown

_log = logging.getLogger(__name__)

_TARGET_NAMES = ("class", "target", "label")
_MOST_NUMBERED_CLASSES = 30
_SUFFIXES = re.compile(r"(\.(arff|csv|tsv|tab|txt|data|dat|parquet|pq))?(\.gz)?$", re.IGNORECASE)
_ARFF_START = re.compile(rb"(?:\s|%.*+)*+@relation\b", re.IGNORECASE)
_OTHER_FORMATS = {b"PK\x03\x04": "a zip archive or a workbook", b"\xd0\xcf\x11\xe0": "an Excel workbook"}


def read_frame(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    """Read ARFF, CSV, TSV, Parquet or a DataFrame, telling the format by content.

    Each column comes out as float64, a categorical of text labels, `str` (free text) or datetimes.
    """
    place = _place(source)
    with within_memory(place):
        frame = _with_text_names(_load(source), place)
        return _typed(frame, [name for name, dtype in frame.dtypes.items() if dtype != np.float64], place)


def read_dataset(
    source: str | Path | pd.DataFrame, target: str | None = None, ignore: Sequence[str] = (), name: str | None = None
) -> Dataset:
    """Read a classification dataset. It is named after its file, unless a `name` is given."""
    if name is None:
        name = "" if isinstance(source, pd.DataFrame) else _SUFFIXES.sub("", Path(source).name)
    with within_memory(_place(source)):
        return dataset_from_frame(_load(source), target, ignore, name)


def left_out_columns(source: str | Path | pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """The columns of `source` that the dataset read from it lacks, such as ids and names."""
    frame = _with_text_names(_load(source), _place(source))
    return frame.drop(columns=[each.name for each in (*dataset.X.attributes, dataset.target)])


def dataset_from_frame(
    frame: pd.DataFrame, target: str | None, ignore: Sequence[str] = (), name: str = "", guess_ids: bool = True
) -> Dataset:
    """Encode a frame. Ignored columns, free text, dates and row ids are dropped, each with a warning."""
    place = name or "the table"
    frame = _with_text_names(frame, place)
    if frame.empty:
        raise InputError(f"{place} has no {'columns' if len(frame) else 'rows'}")
    ignored = [ignore] if isinstance(ignore, str) else [str(column) for column in ignore]
    for column in ignored:
        if column not in frame:
            raise unknown("column", column, frame.columns, f"to ignore in {place}")
    target = _default_target(frame, ignored, place) if target is None else str(target)
    if target not in frame:
        raise unknown("target", target, frame.columns, f"in {place}")
    if target in ignored:
        raise InputError(f"{place}: column {target!r} cannot be both the target and ignored")

    classes = _classes(frame[target], is_declared(frame), place)
    predictors = _predictors(frame, target, ignored, guess_ids and not is_declared(frame), place)
    try:
        table = as_table(predictors)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    y = classes.array.codes.astype(np.int32)
    if unlabelled := np.count_nonzero(y < 0):
        _log.warning("%s: %d of %d rows have no label and are left out", place, unlabelled, len(y))
    return Dataset(name, Table(table.values, table.attributes, Attribute(target, tuple(classes.cat.categories))), y)


def _place(source: str | Path | pd.DataFrame) -> str:
    return "the table" if isinstance(source, pd.DataFrame) else str(source)


def _load(source: str | Path | pd.DataFrame) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    path, name = Path(source).expanduser(), str(source)
    with opened(path, name) as file:
        magic = file.read(4)
    if magic == b"PAR1" or path.suffix.lower() in (".parquet", ".pq"):
        return read_parquet(path, name)
    if magic in _OTHER_FORMATS:
        raise InputError(f"{name} is {_OTHER_FORMATS[magic]}; save the table as CSV, ARFF or Parquet")
    # Without byte-order marks and zero bytes, the keyword is the same in every encoding.
    start = next(byte_blocks(path, name), b"").translate(None, b"\0\xef\xbb\xbf\xfe\xff")
    if path.name.lower().endswith((".arff", ".arff.gz")) or _ARFF_START.match(start):
        return read_arff(path, name)
    return read_delimited(path, name)


def _with_text_names(frame: pd.DataFrame, place: str) -> pd.DataFrame:
    limits.check(frame.shape[1], limits.COLUMNS, "columns", place)
    names = pd.Index([str(name) for name in frame.columns], dtype="str")
    if not names.is_unique:
        raise InputError(f"{place} has two columns named {names[names.duplicated()][0]!r}")
    return frame.set_axis(names, axis="columns").reset_index(drop=True)


def _typed(frame: pd.DataFrame, names: list[str], place: str) -> pd.DataFrame:
    # A shallow copy, in which the other columns of a large table stay where they are.
    typed = frame.copy(deep=False)
    for name in names:
        typed[name] = typed_column(frame[name], is_declared(frame), place)
    return typed


def _default_target(frame: pd.DataFrame, ignored: list[str], place: str) -> str:
    candidates = [name for name in frame.columns if name not in ignored]
    if not candidates:
        raise InputError(f"{place}: every column is ignored")
    last = candidates[-1]
    named = [name for name in candidates if name.casefold() in _TARGET_NAMES]
    if len(named) == 1 and named != [last] and not isinstance(frame[last].dtype, pd.CategoricalDtype):
        _log.warning("%s: no target was given, so column %r is taken for its name", place, named[0])
        return named[0]
    doubt = f", and not {named[0]!r}" if named and last not in named else ""
    _log.warning("%s: no target was given, so the last column, %r, is taken%s", place, last, doubt)
    return last


def _classes(column: pd.Series, declared: bool, place: str) -> pd.Series:
    subject = f"{place}: the target {column.name!r}"
    if not column.count():
        raise InputError(f"{subject} has no value in any row")
    typed = typed_column(column, keep_text=False, place=place)
    if isinstance(typed.dtype, pd.CategoricalDtype):
        return typed
    if typed.dtype.kind == "M" or (typed.dtype == "str" and are_dates(typed)):
        raise InputError(f"{subject} holds dates, not classes; name another column")
    distinct = typed.dropna().unique()
    if typed.dtype.kind != "f":
        if len(distinct) == typed.count() > _MOST_NUMBERED_CLASSES:
            raise InputError(f"{subject} differs in every row, so it holds no classes; name another column")
        return as_nominal(typed, place)
    are_whole = np.isfinite(distinct).all() and (distinct == np.round(distinct)).all()
    if (declared and column.dtype.kind == "f") or not are_whole or len(distinct) > _MOST_NUMBERED_CLASSES:
        raise InputError(
            f"{subject} is numeric ({len(distinct):,} different values), and openmeta does classification only, not "
            f"regression; if these are classes, {'declare them as nominal' if declared else 'write them as text'}"
        )
    return as_nominal(typed, place)


def _predictors(frame: pd.DataFrame, target: str, ignored: list[str], guess_ids: bool, place: str) -> pd.DataFrame:
    others = frame.drop(columns=[target, *ignored])
    ids = [name for name, column in others.items() if is_row_id(column)] if guess_ids else []
    others = others.drop(columns=ids)
    typed = _typed(others, [name for name, dtype in others.dtypes.items() if dtype.kind not in "fiu"], place)
    dates = [
        name for name, kind in typed.dtypes.items() if kind.kind == "M" or (kind == "str" and are_dates(typed[name]))
    ]
    texts = [name for name, kind in typed.dtypes.items() if kind == "str" and name not in dates]
    dropped = {"ignored": ignored, "row ids": ids, "free text": texts, "dates": dates}
    notes = [f"{_listed(names)} ({reason})" for reason, names in dropped.items() if names]
    predictors = typed.drop(columns=[name for names in dropped.values() for name in names], errors="ignore")
    if not predictors.shape[1]:
        cause = f"no learner can use {'; '.join(notes)}" if notes else f"its only column is the target {target!r}"
        raise InputError(f"{place} has no numeric or nominal column to predict from: {cause}")
    for note in notes:
        _log.warning("%s: dropped %s", place, note)
    return predictors


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
