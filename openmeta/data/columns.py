"""The one rule for what a column is, whichever door its table came through."""

import logging
import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types as dtypes

from openmeta.data import limits
from openmeta.data.cells import NUMBER, spelled_numbers
from openmeta.data.dates import as_dates, numbers_as_dates
from openmeta.data.encoding import label_text
from openmeta.data.kinds import CLASSIFICATION, REGRESSION, TASK_KINDS
from openmeta.errors import InputError, unknown

ColumnKind = Literal["numeric", "nominal", "id", "date", "text"]
TargetKind = Literal["classes", "numeric", "doubtful"]

_log = logging.getLogger(__name__)
_DROPPED = {"ignored": "ignored", "id": "row ids", "text": "free text", "date": "dates"}
_FEW_LABELS = 20
_ROWS_TO_TELL_A_COUNTER = 20
_MOST_DOUBTFUL_VALUES = 30
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|idx|unnamed(: 0|_1)|row[\W_]?(id|no|number)?|no\.?|nr\.?|#)|.*[a-z]I[dD]"
)
_CLASS_NAME = re.compile(r"\b(class(es)?|labels?|category|type|species|digit|cluster|group|code)\b")
_COUNT_NAME = re.compile(r"\b(count|cnt|n|number of|num of|total|quantity|qty|age|children)\b|^num |[^eisu]s$")
_DAY, _MONTH, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])", r"(?:1[5-9]|2[01])\d\d"
_NAME = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|m[aä]r(?:ch|z)?|apr(?:il)?|ma[iy]|ju[nl][eiy]?|aug(?:ust)?"
    r"|(?:sept?|o[ck]t|nov|de[cz])(?:[eo]m?ber)?)\.?"
)
_DATES = (
    rf"{_YEAR}[-/.年]{_MONTH}[-/.月]{_DAY}日?|9999-12-31|0000-00-00|000?1-01-01",
    rf"{_DAY}\. {_MONTH}\. {_YEAR}|{_DAY}[- ]{_NAME}",
    rf"(?:{_DAY}[-/.]{_MONTH}|{_MONTH}[-/.]{_DAY})[-/.](?:{_YEAR}|\d\d)|\d\d/\d\d/\d\d",
    rf"{_YEAR}[-/]{_MONTH}|{_MONTH}[-/]{_YEAR}|{_YEAR}[- ]?(?:q[1-4]|w\d\d)|q[1-4][- ]{_YEAR}",
    rf"(?:{_DAY}(?:\.|st|nd|rd|th)?[-/ ]?)?{_NAME}[-/, ']*(?:{_YEAR}|\d\d)",
    rf"{_NAME}[- ]{_DAY}(?:st|nd|rd|th)?,?[- ]{_YEAR}|{_YEAR}[- ]{_NAME}(?:[- ]{_DAY})?",
)
_DATE = rf"(?:[a-z]{{3,9}},? )?(?:{'|'.join(_DATES)})(?:(?:[T:]|,? )\d\d?:\d\d.*)?"


def is_declared(frame: pd.DataFrame) -> bool:
    """Return whether the frame came from ARFF, whose numeric attributes are neither ids nor classes."""
    return "relation" in frame.attrs


def predictor_positions(
    frame: pd.DataFrame, kinds: Sequence[ColumnKind], place: str, ignored: Sequence[str] = (), may_be_none: bool = False
) -> list[int]:
    """Return the positions of the numeric and nominal columns, and name the others in a warning."""
    named = [*((name, "ignored") for name in ignored), *zip(map(str, frame.columns), kinds, strict=True)]
    dropped = {reason: [repr(name) for name, each in named if each == kind] for kind, reason in _DROPPED.items()}
    notes = [f"{listed(names)} ({reason})" for reason, names in dropped.items() if names]
    positions = [position for position, kind in enumerate(kinds) if kind not in _DROPPED]
    if not (positions or may_be_none):
        cause = f"no learner can use {'; '.join(notes)}" if notes else "it has only the target"
        raise InputError(f"{place} has no numeric or nominal column to predict from: {cause}")
    for note in notes:
        _log.warning("%s: dropped %s", place, note)
    return positions


def unencoded_columns(frame: pd.DataFrame, place: str) -> pd.DataFrame:
    """Return columns of dates as datetimes, and any others as text."""
    columns = {str(name): plain_column(column) for name, column in frame.reset_index(drop=True).items()}
    return pd.DataFrame(
        {
            name: as_dates(each, place) if _kind_of(each) == "date" else each.astype("str")
            for name, each in columns.items()
        }
    )


def typed_columns(frame: pd.DataFrame, positions: Sequence[int], place: str = "the table") -> pd.DataFrame:
    """Return these columns as numbers and categoricals."""
    typed = frame.iloc[:, positions] if len(positions) < frame.shape[1] else frame.copy(deep=False)
    for position, dtype in enumerate(typed.dtypes):
        if dtype.kind not in "fiu":
            column = predictor_column(typed.iloc[:, position])
            typed.isetitem(position, column if column.dtype.kind in "fiu" else _as_nominal(column, place))
    return typed


def as_target(column: pd.Series, declared: bool, kind: str | None, place: str) -> pd.Series:
    """Return a target as a categorical, or for regression as floats. `kind` overrides what its values suggest."""
    column, subject = plain_column(column), f"{place}: the target {column.name!r}"
    if kind not in (None, *TASK_KINDS):
        raise unknown("kind", str(kind), TASK_KINDS)
    if not column.count():
        raise InputError(f"{subject} has no value in any row")
    found = None if kind == CLASSIFICATION else _kind_of(column)
    if found == "date":
        raise InputError(f"{subject} holds dates, not classes; name another column, or give --kind classification")
    if found and column.dtype == "str" and not declared:
        _refuse_stray_word(column, place)
    if found == "text" and column.nunique() == column.count() > _MOST_DOUBTFUL_VALUES:
        raise InputError(f"{subject} differs in every row, so it holds no classes; name another column")
    holds = target_kind(column, declared) if found == "numeric" else "classes"
    if kind is None and holds == "doubtful":
        raise InputError(
            f"{subject} could hold counts or class codes ({column.nunique():,} different values); "
            "give --kind regression or --kind classification"
        )
    return _as_quantities(column, subject) if kind == REGRESSION or holds == "numeric" else _as_nominal(column, place)


def _as_quantities(column: pd.Series, subject: str) -> pd.Series:
    numbers = pd.to_numeric(column.astype(object) if column.dtype.kind == "O" else column, errors="coerce")
    numbers = pd.Series(numbers.to_numpy(np.float64, na_value=np.nan), column.index, name=column.name)
    if len(unfit := column[column.notna() & ~np.isfinite(numbers)]):
        cell = f"{str(unfit.iloc[0])[:40]!r} in {column.index.name or 'row'} {unfit.index[0]}"
        raise InputError(f"{subject} has {cell}, but regression needs finite numbers")
    return numbers


def split_keys(column: pd.Series, kind: str, place: str) -> np.ndarray:
    """Return what orders the rows in time, or else numbers their groups."""
    column = plain_column(column)
    if kind == "time" and column.dtype.kind != "M":
        column = _as_times(column, place)
    if len(gaps := column[column.isna()]):
        row = f"{column.index.name or 'row'} {gaps.index[0]}"
        raise InputError(f"{place}, {row}: the {kind} column {column.name!r} is empty; fill it in, or remove the row")
    if column.nunique() < 2:
        raise InputError(f"{place}: the {kind} column {column.name!r} has one value only, so it cannot split the rows")
    return column.to_numpy() if kind == "time" else pd.factorize(column)[0]


def _as_times(column: pd.Series, place: str) -> pd.Series:
    """Return numbers as they are, unless they spell dates, and text as dates."""
    distinct = column.dropna().unique()
    texts = pd.Series([label_text(each) for each in distinct], distinct, dtype="str")
    if len(texts) and (dates := numbers_as_dates(texts)) is not None:
        return as_dates(column.map(dates).astype("str"), place)
    if column.dtype.kind in "fiu":
        return column
    numbers = spelled_numbers(column := column.astype("str"), may_be_codes=True)
    return as_dates(column, place) if numbers is None else numbers


def column_kinds(frame: pd.DataFrame, declared: bool = False, place: str = "the table") -> list[ColumnKind]:
    """Return the kind of each column. Unless its types were `declared`, a stray word among numbers is refused."""
    kinds: list[ColumnKind] = []
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "f":
            kinds.append("numeric" if declared or not _is_id_with_gaps(frame, position) else "id")
            continue
        column = predictor_column(frame.iloc[:, position])
        if declared or not _is_row_id(column):
            kinds.append(_kind_of(column))
        else:
            kinds.append("id")
        if column.dtype == "str" and not declared and kinds[-1] not in ("id", "date"):
            _refuse_stray_word(column, place)
    return kinds


def predictor_column(column: pd.Series) -> pd.Series:
    """Return a plain column. Text that has too many values for labels, and spells numbers, is those numbers."""
    column = plain_column(column)
    numbers = spelled_numbers(column) if column.dtype == "str" else None
    return numbers if numbers is not None and _kind_of(column) == "text" else column


def plain_column(column: pd.Series) -> pd.Series:
    """Return a column of any dtype as numbers, booleans, a categorical, datetimes or `str`."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    kind = dtypes.infer_dtype(column, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "empty"):
        return column if column.dtype.kind in "fiu" else column.astype("Float64").astype(np.float64)
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(column).dt.total_seconds()
    if kind in ("datetime64", "datetime", "date"):
        return pd.to_datetime(column, utc=True).dt.tz_localize(None).dt.as_unit("us")
    if kind == "boolean":
        return column.astype("boolean")
    return (column if kind == "string" else column.map(_decoded_label, na_action="ignore")).astype("str")


def _kind_of(column: pd.Series) -> ColumnKind:
    """Return the kind of a plain column by its values alone, which is never `id`."""
    if column.dtype != "str":
        return "numeric" if column.dtype.kind in "fiu" else "date" if column.dtype.kind == "M" else "nominal"
    counts = column.value_counts()
    # Dates are not parsed, since 01/02/2024 could be either. A word such as `unknown` may stand for a gap.
    dates = counts[counts.index.str.fullmatch(_DATE, case=False)].sum()
    if 2 * dates > counts.sum() and dates >= 0.9 * counts[counts.index.str.contains(r"\d")].sum():
        return "date"
    are_few = len(counts) <= max(_FEW_LABELS, counts.sum() / 2) or counts.index.str.len().max() <= 2
    return "nominal" if are_few and len(counts) < counts.sum() else "text"


def target_kind(column: pd.Series, declared: bool = False) -> TargetKind:
    """Return whether a target of numbers holds class codes, or quantities, or could hold either."""
    counts = column.value_counts().sort_index()
    values, sizes = counts.index.to_numpy(np.float64), counts.to_numpy(np.int64)
    if declared or not (np.isfinite(values) & (values == np.round(values))).all():
        return "numeric"
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", str(column.name))).lower()
    is_named_count = _COUNT_NAME.search(words.removesuffix("labels").removesuffix("targets"))
    if len(values) <= 2 or (_CLASS_NAME.search(words) and not is_named_count and len(values) <= len(column) / 2):
        return "classes"
    # Counts thin out towards their largest value, which may stand for all above it. Class codes are in no such order.
    thins_out = sizes[-1] == sizes[1:].min() and 3 * sizes[-1] <= sizes.max()
    if len(values) == 3:
        thins_out = values[0] == 0 and (3 * sizes[1:] <= sizes[:-1]).all()
    elif len(values) > 5:
        thins_out |= (np.diff(sizes[sizes.argmax() : -1]) < 0).all() and 3 * sizes[-2] <= sizes.max()
    if not (is_named_count or thins_out) and values[0] >= -1 and values[-1] <= 10:
        return "classes"
    return "doubtful" if len(values) <= _MOST_DOUBTFUL_VALUES else "numeric"


def _as_nominal(column: pd.Series, place: str) -> pd.Series:
    """Return a categorical with text labels: in the order that the column has, or else sorted."""
    values = pd.Categorical(column)
    limits.check(len(values.categories), limits.NOMINAL_VALUES, "nominal values", f"{place}, column {column.name!r}")
    labels = pd.Index([_decoded_label(label) for label in values.categories], dtype="str")
    if not labels.is_unique:
        raise InputError(f"{place}: column {column.name!r} has two categories {labels[labels.duplicated()][0]!r}")
    return pd.Series(pd.Categorical.from_codes(values.codes, labels), index=column.index, name=column.name)


def _refuse_stray_word(column: pd.Series, place: str) -> None:
    """Refuse text that is plainly measurements but for a few words, which would make it labels or drop it."""
    counts = column.value_counts()
    is_number = counts.index.str.match(NUMBER)
    numbers, strays = counts.index[is_number], counts[~is_number].sum()
    is_rare = strays <= max(1, counts.sum() / 20)
    are_few = len(counts) - len(numbers) <= 3 and 2 * strays < counts.sum()
    if not strays or not (is_rare or are_few) or len(numbers) < 2 or numbers.str.match(r"0\d").any():
        return
    row = np.argmax(column.notna() & ~column.isin(numbers))
    cell = f"{place}, {column.index.name or 'row'} {column.index[row]}: {column.iloc[row][:40]!r}"
    problem = f"{cell} is unlike the numbers in {column.name!r}"
    is_edge = strays == 1 and row in (0, len(column) - 1) and len(column) >= _FEW_LABELS  # units, or a summary
    if is_edge or len(numbers) > _FEW_LABELS or (is_rare and numbers.str.contains("[.,]").any()):
        raise InputError(f"{problem}; correct or empty such cells, remove the row, or --ignore the column")
    if is_rare:
        _log.warning("%s, so that column holds labels", problem)


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")


def _is_row_id(column: pd.Series) -> bool:
    """Named as an id and mostly different, or integers that count the rows from 0 or 1. A few slips are allowed."""
    if column.dtype.kind not in "iu" and column.dtype != "str":
        return False
    if _ID_NAME.fullmatch(str(column.name)):
        return 2 * column.nunique() > len(column)
    if column.dtype == "str" or len(numbers := column.dropna().to_numpy()) < _ROWS_TO_TELL_A_COUNTER:
        return False
    # An hour or a day of the month also goes up by one, but starts again.
    return numbers[0] in (0, 1) and (np.diff(numbers) == 1).mean() >= 0.9 and 2 * column.nunique() > len(numbers)


def _is_id_with_gaps(frame: pd.DataFrame, position: int) -> bool:
    """A gap makes floats of pandas' integers. Other floats are never ids, so a dataset's own frame loses nothing."""
    if not _ID_NAME.fullmatch(str(frame.columns[position])):
        return False
    column = frame.iloc[:, position]
    return column.hasnans and (column.dropna() % 1 == 0).all() and 2 * column.nunique() > len(column)


def _decoded_label(value: object) -> str:
    """SciPy's ARFF reader gives labels as bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else label_text(value)
