"""Parse a column of dates, in the one format that fits all of it."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from openmeta.errors import InputError

# pandas guesses no format with a year of two digits or without a separator.
_DAYS = ("%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d-%b-%y", "%d%b%Y", "%d%b%y", "%b-%y")
_FORMATS = [day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")]


def as_dates(column: pd.Series, place: str) -> pd.Series:
    """Return a plain column of text or datetimes as datetimes. A word such as `unknown` is a gap."""
    if column.dtype.kind == "M":
        return column
    texts = pd.Series(column.dropna().unique(), dtype="str")
    texts = texts[texts.str.contains(r"\d")]
    subject = f"{place}: the column {column.name!r}"
    readings = _readings(texts) if len(texts) else []
    if not readings:
        raise InputError(f"{subject} does not hold dates in one format; write them like 2024-03-15")
    if len(differing := texts[(readings[0] != readings[-1]).to_numpy()]):
        raise InputError(
            f"{subject} has {differing.iloc[0]!r}, where day and month could swap; write it like 2024-03-15"
        )
    return column.map(readings[0].set_axis(texts)).astype("datetime64[us]")


def _readings(texts: pd.Series) -> list[pd.Series]:
    """Return the dates under each format that fits every text."""

    def parsed(form: str) -> pd.Series:
        return pd.to_datetime(texts, format=form, errors="coerce", utc=True).dt.tz_localize(None)

    if (standard := parsed("ISO8601")).notna().all():
        return [standard]
    with warnings.catch_warnings(action="ignore"):
        guessed = [guess_datetime_format(texts.iloc[0], dayfirst=each) for each in (True, False)]
    # With dots between the parts, the day comes first everywhere.
    forms = [form for form in [*guessed, *_FORMATS] if form and not form.startswith("%m.%d") and "%Y/%d" not in form]
    return [dates for dates in map(parsed, forms) if dates.notna().all()]
