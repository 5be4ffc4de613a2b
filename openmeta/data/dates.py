"""Parse a column of dates, in the one format that fits all of it."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from openmeta.errors import InputError

# pandas guesses none of these, or guesses from one value what others do not bear out.
_DAYS = ("%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%y", "%d%b%Y", "%d%b%y", "%d. %m. %Y")
_MONTHS = ("%b-%y", "%B %Y", "%b %Y", "%m/%Y", "%m-%Y", "%m.%Y", "%Y.%m", "%m%Y", "%d%m%Y", "%m%d%Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [*(day + time for day in _DAYS for time in _TIMES), *_MONTHS]
_YEAR, _MONTH = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2])"
_LAST_SHORT_YEAR = 2049


def as_dates(column: pd.Series, place: str, usual: str | None = None) -> pd.Series:
    """Return a plain column of text or datetimes as datetimes. A word such as `unknown` is a gap.

    The `usual` format is that of earlier values of the column, and is taken if it fits.
    """
    if column.dtype.kind == "M":
        return column
    return column.map(_reading(column, place, usual)[1]).astype("datetime64[us]")


def date_format(column: pd.Series, place: str) -> str | None:
    return None if column.dtype.kind == "M" else _reading(column, place, None)[0]


def numbers_as_dates(texts: pd.Series) -> pd.Series | None:
    """Return, spelled in full, numbers that are dates and do not sort as such: 01.2024, 12024 and 2023.10."""
    if texts.str.fullmatch(rf"{_MONTH}\.(?:19|20?)\d?\d?").all() and texts.str.contains(r"\.\d{4}").any():
        return texts.str.replace(r"^(\d)\.", r"0\1.", regex=True).str.ljust(7, "0")  # A float drops its zeros.
    if texts.str.fullmatch(rf"{_YEAR}\.{_MONTH}").all() and texts.str.contains(r"\.1\d").any():
        return texts
    for width, start in ((6, _MONTH), (8, r"[0-3]?\d[0-3]\d")):
        if texts.str.fullmatch(start + _YEAR).all() and not texts.str.fullmatch(_YEAR + r"[01]\d(\d\d)?").all():
            return texts.str.zfill(width) if texts.str[-4:].nunique() < texts.nunique() else None
    return None


def _reading(column: pd.Series, place: str, usual: str | None) -> tuple[str, pd.Series]:
    """Return the format, and the date of each text."""
    texts = pd.Series(column.dropna().unique(), dtype="str")
    texts = texts[texts.str.contains(r"\d")]
    subject = f"{place}: the column {column.name!r}"
    readings = list(_readings(_with_months_for_quarters(texts), usual).items()) if len(texts) else []
    if not readings:
        raise InputError(f"{subject} does not hold dates in one format; write them like 2024-03-15")
    for form, other in readings[1:]:
        if len(differing := texts[(readings[0][1] != other).to_numpy()]):
            parts = "year" if form.startswith("%y") else "month"
            raise InputError(
                f"{subject} has {differing.iloc[0]!r}, where day and {parts} could swap; write it like 2024-03-15"
            )
    return readings[0][0], readings[0][1].set_axis(texts)


def _with_months_for_quarters(texts: pd.Series) -> pd.Series:
    texts = texts.str.replace(r"^([Qq][1-4])[- ](\d{4})$", r"\2\1", regex=True)
    return texts.str.replace(r"^(\d{4})[- ]?[Qq]([1-4])$", lambda q: f"{q[1]}-{3 * int(q[2]) - 2:02}", regex=True)


def _readings(texts: pd.Series, usual: str | None) -> dict[str, pd.Series]:
    """Return the dates under each format that fits every text."""

    def fitting(forms: list[str]) -> dict[str, pd.Series]:
        likely = [form for form in forms if _parsed(texts[:20], form).notna().all()]
        return {form: dates for form in likely if (dates := _parsed(texts, form)).notna().all()}

    if certain := fitting([usual] if usual else []) or fitting(["ISO8601"]):
        return certain
    with warnings.catch_warnings(action="ignore"):
        guessed = [guess_datetime_format(texts.iloc[0], dayfirst=each) for each in (True, False)]
    # With dots between the parts, the day comes first everywhere.
    forms = [form for form in [*guessed, *_FORMATS] if form and not form.startswith("%m.%d") and "%Y/%d" not in form]
    # Days differ more than years do, unless each is its month's first.
    may_start_with_year = texts.str[:2].nunique() < texts.str[6:8].nunique() and not texts.str.startswith("01").all()
    return fitting(forms + ["%y/%m/%d"] * may_start_with_year)


def _parsed(texts: pd.Series, form: str) -> pd.Series:
    dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True).dt.tz_localize(None)
    return dates.mask(dates.dt.year > _LAST_SHORT_YEAR, dates - pd.DateOffset(years=100)) if "%y" in form else dates
