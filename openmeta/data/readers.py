"""Read a table from a file or a frame, and make a dataset of it."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from openmeta.data import columns, limits
from openmeta.data._layout import find_table
from openmeta.data._parquet import from_arrow, read_parquet
from openmeta.data._rows import csv_rows, workbook_rows
from openmeta.data._text import byte_blocks, opened, within_memory
from openmeta.data.arff import read_arff
from openmeta.data.cells import typed_cells
from openmeta.data.encoding import as_table
from openmeta.data.split_rules import BY_ROW, SplitRule
from openmeta.data.table import Attribute, Table
from openmeta.data.table import Source as Rows
from openmeta.data.task import Dataset
from openmeta.errors import InputError, unknown

Source = Any  # a path, a pandas DataFrame, or a frame that offers Arrow's stream, as polars' does

_log = logging.getLogger(__name__)
_TARGET_NAMES = ("class", "target", "label")
_SUFFIXES = re.compile(r"(\.(arff|csv|tsv|tab|txt|data|dat|parquet|pq|xls[xmb]?|ods))?(\.gz)?$", re.IGNORECASE)
_ARFF_START = re.compile(rb"(?:\s|%.*+)*+@relation\b", re.IGNORECASE)


def is_frame(source: Any) -> bool:
    """Return whether this is a frame of pandas, polars or Arrow."""
    return hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")


def read_frame(
    source: Source, as_text: Callable[[str], bool] = lambda _: False, keep_empty: bool = False
) -> pd.DataFrame:
    """Read ARFF, CSV, TSV, Excel, Parquet or a frame, telling the format by content.

    CSV and Excel give Int64, float64 and `str` columns, indexed by line. Those whose names pass `as_text` stay as
    they are written. The other formats keep the types that they declare. Rows of empty cells are
    dropped, unless `keep_empty`.
    """
    name = _place(source)
    with within_memory(name):
        if is_frame(source):
            return _with_text_names(source if isinstance(source, pd.DataFrame) else from_arrow(pa.table(source)), name)
        path = Path(source).expanduser()
        with opened(path, name) as file:
            magic = file.read(4)
        if magic == b"PAR1" or path.suffix.lower() in (".parquet", ".pq"):
            return _with_text_names(read_parquet(path, name), name)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return typed_cells(*find_table(workbook_rows(path, name), name, keep_empty), name, "", as_text)
        # Without byte-order marks and zero bytes, the keyword is the same in every encoding.
        start = next(byte_blocks(path, name), b"").translate(None, b"\0\xef\xbb\xbf\xfe\xff")
        if path.name.lower().endswith((".arff", ".arff.gz")) or _ARFF_START.match(start):
            return read_arff(path, name)
        rows, separator = csv_rows(path, name)
        return typed_cells(*find_table(rows, name, keep_empty), name, separator, as_text)


def read_dataset(
    source: Source,
    target: str | None = None,
    ignore: Sequence[str] = (),
    name: str | None = None,
    kind: str | None = None,
    **roles: Any,
) -> Dataset:
    """Read a dataset. It is named after its file, unless a `name` is given. See `dataset_from_frame` for the rest."""
    if name is None:
        name = "" if is_frame(source) else _SUFFIXES.sub("", Path(source).name)
    ignored = [ignore] if isinstance(ignore, str) else [str(column) for column in ignore]
    frame = read_frame(source, as_text={*ignored, roles.get("group")}.__contains__)
    # As numbers, the classes 1.1 and 1.10 would be one, and the month 2023.10 would come before 2023.9.
    for column in (target if kind == "classification" else None, roles.get("time")):
        if frame.index.name == "line" and column in frame and frame[column].dtype.kind == "f":
            written = read_frame(source, as_text=lambda _: True)[column].where(frame[column].notna())
            is_only_time = column != target and column not in roles.get("keep", ())
            if is_only_time or written.nunique() > frame[column].nunique():
                frame[column] = written
    with within_memory(_place(source)):
        return dataset_from_frame(frame, target, ignored, name, kind=kind, **roles)


def left_out_columns(source: Source, dataset: Dataset) -> pd.DataFrame:
    """Return the columns of `source` that the dataset read from it lacks, such as ids and names."""
    used = [each.name for each in (*dataset.X.attributes, dataset.target)]
    return read_frame(source, as_text=lambda _: True).drop(columns=used).reset_index(drop=True)


def dataset_from_frame(
    frame: pd.DataFrame,
    target: str | None,
    ignore: Sequence[str] = (),
    name: str = "",
    guess_ids: bool = True,
    kind: str | None = None,
    *,
    group: str | None = None,
    time: str | None = None,
    keep: Sequence[str] = (),
) -> Dataset:
    """Encode a frame. Ignored columns, free text, dates and row ids are dropped, each with a warning.

    `kind` settles a doubtful target. A `group` or `time` column gives the rule for splitting, and is no predictor.
    The columns in `keep` are not dropped: dates and text among them stay as they are, for flows that read them.
    """
    place = name or "the table"
    frame, keep = _with_text_names(frame, place), [keep] if isinstance(keep, str) else list(dict.fromkeys(keep))
    if frame.empty:
        raise InputError(f"{place} has no {'columns' if len(frame) else 'rows'}")
    if group is not None and time is not None:
        raise InputError("give either --group or --time, not both")
    splitting = [str(each) for each in (group, time) if each is not None]
    roles = {"to ignore": ignore, "to keep": keep, "to split by": splitting}
    for role, column in ((role, column) for role, named in roles.items() for column in named if column not in frame):
        raise unknown("column", column, frame.columns, f"{role} in {place}")
    target = _default_target(frame, [*ignore, *splitting, *keep], place) if target is None else str(target)
    if target not in frame:
        raise unknown("target", target, frame.columns, f"in {place}")
    for role in (role for role, named in roles.items() if target in named):
        raise InputError(f"{place}: column {target!r} cannot be both the target and one {role}")
    for column in set(ignore) & set(keep):
        raise InputError(f"{place}: column {column!r} cannot be both kept and ignored")

    declared = columns.is_declared(frame)
    y = columns.as_target(frame[target], declared, kind, place)
    others = frame.drop(columns=list({target, *ignore, *splitting} - {*keep}))
    values, unencoded = _predictors(others, declared or not guess_ids, keep, ignore, place)
    rule = BY_ROW
    for column in splitting:
        how: Any = "group" if time is None else "time"
        rule = SplitRule.of(how, columns.split_keys(frame[column], how, place), column)
    labels = None if y.dtype.kind == "f" else tuple(y.cat.categories)
    table = Table(values.values, values.attributes, Attribute(target, labels), None, rule, unencoded)
    if unlabelled := y.isna().sum():
        _log.warning("%s: %d of %d rows have no label and are left out", place, unlabelled, len(y))
    return Dataset(name, table, y.to_numpy(copy=True) if labels is None else y.array.codes.astype(np.int32))


def _predictors(
    frame: pd.DataFrame, declared: bool, keep: Sequence[str], ignored: Sequence[str], place: str
) -> tuple[Table, Rows | None]:
    """Return the numeric and nominal columns, and the dates and text that are kept."""
    kinds = dict(zip(frame.columns, columns.column_kinds(frame, declared, place), strict=True))
    kinds |= zip(keep, columns.column_kinds(frame[keep], declared=True), strict=True)
    unencoded = [name for name in frame if name in keep and kinds[name] in ("date", "text")]
    encoded = frame.drop(columns=unencoded)
    positions = columns.predictor_positions(encoded, [kinds[name] for name in encoded], place, ignored, bool(unencoded))
    predictors = columns.typed_columns(encoded, positions, place)
    try:
        table = as_table(predictors)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return table, Rows.of(columns.unencoded_columns(frame[unencoded], place)) if unencoded else None


def _place(source: Source) -> str:
    return "the table" if is_frame(source) else str(source)


def _with_text_names(frame: pd.DataFrame, place: str) -> pd.DataFrame:
    limits.check(frame.shape[1], limits.COLUMNS, "columns", place)
    names = pd.Index([str(name) for name in frame.columns], dtype="str")
    if not names.is_unique:
        raise InputError(f"{place} has two columns named {names[names.duplicated()][0]!r}")
    frame = frame.set_axis(names, axis="columns")
    return frame if frame.index.name == "line" and frame.index.is_unique else frame.reset_index(drop=True)


def _default_target(frame: pd.DataFrame, ignored: Sequence[str], place: str) -> str:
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
