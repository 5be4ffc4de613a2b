"""Turn cells of text into numbers, labels and gaps, as people spell them."""

import logging
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from openmeta.errors import InputError

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
# Among labels the further ones may mean something; among numbers they are gaps too.
GAPS = (*MISSING, "-", "--", "–", "—", ".", "None", "none", "na", "n.a.", "N.A.", "NAN", "#DIV/0!", "#VALUE!", "#NUM!")
TOTAL = (
    r"(?:(?:(?:grand|overall|arithmetic|geometric|geo\.?) ?)?(?:totals?|sum|mean|average|avg?|median)"
    r"|(?-i:All)(?: data ?sets)?|summe|gesamt|mittelwert|durchschnitt|moyenne|promedio)"
)
_STATISTIC = (
    r"std|stdev|sd|dev|deviation|standard|min|max|count|ranks?|ranking|wins?|ties|losses|best|overall|p[- ]values?"
)
# Such as "Mean", "Avg. rank", "Total (n=40)" or "Wins/ties/losses", perhaps in LaTeX's bold type.
SUMMARY = re.compile(
    rf"(?:\W*\\[a-z]+\b)?\W*(?:{TOTAL}|{_STATISTIC}|w/t/l)"
    rf"(?:[\W_]+(?:{TOTAL}|{_STATISTIC}|accuracy|acc|error|score))*\W*(?:\([^()]*\)\W*)?",
    re.IGNORECASE,
)

_log = logging.getLogger(__name__)
_GROUPERS = " '’\u00a0\u202f\u2009"
_UNIT = "[ \u00a0\u202f]?([%$€£¥])[ \u00a0\u202f]?"
_WHOLE = r"^-?[0-9]{1,18}(?:\.0*)?$"
_WHOLE_OR_THOUSANDS = r"^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})$"


def _number(decimal: str, group: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_GROUPERS}][0-9]{{3}})+)"
    size = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    # Accountants write a negative number as (5) or 5-.
    return rf"^(?:[-+−]?(?:{size}(?:[eE][-+−]?[0-9]+)?|[iI]nf|[iI]nfinity)|\({size}\)|{size}-)$"


_BY_MARK = {".": _number(".", ","), ",": _number(",", ".")}
NUMBER = "|".join(_BY_MARK.values())


def is_number(cell: str) -> bool:
    return re.match(NUMBER, re.sub(_UNIT, "", cell, count=1)) is not None


def as_number(cell: str) -> int | float | None:
    """Return the number that one cell spells, if it is no code. 1.234 is a fraction, and 1,234 is no number."""
    cells = pa.array([cell])
    readings = read_numbers(cells) if re.match(NUMBER, cell) and "nf" not in cell and not _are_codes(cells) else {}
    return next(iter(readings.values())).tolist()[0] if len(readings) == 1 or (readings and "." in cell) else None


def spelled_numbers(column: pd.Series, may_be_codes: bool = False) -> pd.Series | None:
    """Return a column of text as the numbers that it spells beyond doubt, or None."""
    cells = _without(pc.utf8_trim_whitespace(pa.array(column)), GAPS)
    readings = read_numbers(cells) if may_be_codes or not _are_codes(cells) else {}
    if len(readings) != 1 and not (readings and _any_match(cells, r"\.")):  # 1.234 is a fraction.
        return None
    return pd.Series(next(iter(readings.values())), column.index, name=column.name)


def typed_cells(
    columns: dict[str, Any], lines: pd.Index, name: str, separator: str, as_text: Callable[[str], bool]
) -> pd.DataFrame:
    """Return the columns as Int64, float64 or `str`, and empty `columns`. `attrs["units"]` has the dropped units."""
    values: dict[str, Any] = dict.fromkeys(columns)
    evident: set[Any] = set()
    undecided, units = {}, {}
    for title in values:
        cells = columns.pop(title)
        if as_text(title):
            values[title] = pd.array(_without(cells, ("",)), dtype="str")
            continue
        numbers, units[title] = _without_unit(_without(cells, GAPS))
        readings = {} if _are_codes(numbers) else read_numbers(numbers)
        if len(readings) == 2:
            undecided[title] = numbers, readings
        elif readings:
            ((mark, values[title]),) = readings.items()
            evident.update(mark)
        else:
            values[title] = _labels(cells, f"{name}, column {title!r}")
        if len(cells) > 100_000:
            pa.default_memory_pool().release_unused()
    for title, (numbers, readings) in undecided.items():
        row = pc.index(pc.match_substring_regex(numbers, "[.,]"), True).as_py()
        values[title] = readings[_decimal_mark(numbers[row].as_py(), evident, separator, f"{name}, line {lines[row]}")]
    frame = pd.DataFrame(values, index=lines, copy=False)
    frame.attrs["units"] = {title: unit for title, unit in units.items() if unit}
    return frame


def read_numbers(cells: Any) -> dict[str, Any]:
    """Return a column's numbers by the decimal mark that it shows: twice if 1,234 reads both ways, never if it is text.

    Where the cells show no mark, or both, the key is empty.
    """
    # Most columns are plain, and need none of the costly patterns.
    has_points = _any_match(cells, r"\.")
    if not (has_points and _all_match(cells, _WHOLE_OR_THOUSANDS)):
        with suppress(pa.ArrowInvalid):
            return {"." * has_points: _as_numbers(cells)}
    if not _all_match(cells, NUMBER):
        return {}
    point, comma = (_plain(cells, mark) for mark in _BY_MARK)
    fitting = {mark: plain for mark, plain in ((".", point), (",", comma)) if plain.null_count == cells.null_count}
    if fitting and _any_match(cells, "[.,]"):
        return {mark: _as_numbers(plain) for mark, plain in fitting.items()}
    return {"": _as_numbers(pc.coalesce(point, comma))} if pc.all(pc.equal(point, comma), min_count=0).as_py() else {}


def _plain(cells: Any, mark: str) -> Any:
    """Spell as programs do each number that can have this decimal mark, and leave the others out."""
    cells = pc.if_else(pc.match_substring_regex(cells, _BY_MARK[mark]), cells, None)
    cells = pc.replace_substring_regex(cells, f"[+{_GROUPERS}{'.' if mark == ',' else ','}]", "")
    cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), ",", ".")
    return pc.replace_substring_regex(cells, r"^\(?(.*)[-)]$", r"-\1")


def _as_numbers(plain: Any) -> Any:
    """Return Int64 if all are whole, since only such a column can hold row ids; otherwise float64."""
    if not _all_match(plain, _WHOLE):
        return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    digits = pc.replace_substring_regex(plain, r"\..*", "") if _any_match(plain, r"\.") else plain
    return digits.cast(pa.int64()).to_pandas(types_mapper=lambda _: pd.Int64Dtype()).array


def _decimal_mark(cell: str, evident: set[str], separator: str, place: str) -> str:
    # Programs write 1.234 for a fraction; only where semicolons separate do points often group thousands.
    if "." in cell and separator != ";" and not (separator and "," in evident):
        return "."
    if len(evident) != 1:
        raise InputError(
            f"{place}: {cell!r} could be a fraction or thousands; "
            "save the file with commas between cells, decimal points and no thousands separators"
        )
    (mark,) = evident
    if mark not in cell:
        _log.warning("%s: %r is read as thousands, as other columns suggest", place, cell)
    return mark


def _are_codes(cells: Any) -> bool:
    """Return whether cells only look like numbers: 02134, the grades 1- and 2, or the labels (1) and (2)."""
    if _all_match(cells, "^[0-9]+$"):
        return _any_match(cells, "^0[0-9]")
    return _all_match(cells, r"^\(?[0-9]{1,2}[-)]?$") or _all_match(cells, "[-)]$")


def _labels(cells: Any, place: str) -> Any:
    labels = [label for label in pc.unique(cells)[:1000].to_pylist() if label not in MISSING]
    # Beside other abbreviations, NA is North America or Namibia.
    are_abbreviations = 2 * sum(bool(re.fullmatch("[A-Z]{2,5}", label)) for label in labels) > len(labels)
    keeps_na = are_abbreviations and not {"YES", "NO", "TRUE", "FALSE"}.issuperset(labels)
    if keeps_na and pc.index(cells, "NA").as_py() >= 0:
        _log.warning("%s: 'NA' is a label, as %r is; for a missing value leave the cell empty", place, labels[0])
    spellings: dict[str, str] = {}
    for label in labels if len(labels) < min(len(cells), 1000) else ():
        first = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if first != label:
            _log.warning("%s: %r and %r count as different values", place, first, label)
            break
    return pd.array(_without(cells, tuple(gap for gap in MISSING if gap != "NA" or not keeps_na)), dtype="str")


def _without_unit(cells: Any) -> tuple[Any, str]:
    """Drop a percent or currency sign that every cell has."""
    first = cells[pc.index(pc.is_valid(cells), True).as_py()].as_py() if len(cells) else None
    if (unit := re.search(_UNIT, first or "")) and _all_match(cells, f"[{unit[1]}]"):
        return pc.replace_substring_regex(cells, _UNIT, "", max_replacements=1), unit[1]
    return cells, ""


def _without(cells: Any, gaps: tuple[str, ...]) -> Any:
    are_gaps = pc.is_in(cells, pa.array(gaps, cells.type))
    return pc.if_else(are_gaps, None, cells) if pc.any(are_gaps).as_py() else cells


def _all_match(cells: Any, pattern: str) -> bool:
    # In a long column, a few cells settle most refusals.
    parts = (cells[:32], cells) if len(cells) > 1000 else (cells,)
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in parts)


def _any_match(cells: Any, pattern: str) -> bool:
    return any(pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in (cells[:32], cells))
