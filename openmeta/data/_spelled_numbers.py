"""Numbers as people spell them in a text table: decimal points or commas, grouped digits, a unit."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
# Among labels these may mean something; among numbers they are gaps.
NOT_NUMBERS = ("-", "--", "–", "—", ".", "None", "none", "na", "n.a.", "N.A.", "NAN", "#DIV/0!", "#VALUE!", "#NUM!")

_GROUPERS = " '’\u00a0\u202f\u2009"
_UNIT = "[%$€£¥]"
_UNIT_AND_SPACE = f"[ \u00a0\u202f]?{_UNIT}[ \u00a0\u202f]?"


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_GROUPERS}][0-9]{{3}})+)"
    size = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    # Accountants write a negative number as (5) or 5-.
    return rf"^(?:[-+−]?(?:{size}(?:[eE][-+−]?[0-9]+)?|[iI]nf|[iI]nfinity)|\({size}\)|{size}-)$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_ANY_NUMBER = re.compile("|".join(_PATTERNS.values()))
# Most columns are plain, and these patterns cost far less than the full ones.
_PLAIN_EITHER_WAY = r"^-?(?:[0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})(?:[eE][-+]?[0-9]+)?$"
_PLAIN = r"^-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?$"


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.match(re.sub(_UNIT_AND_SPACE, "", cell, count=1)) is not None


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, and the decimal marks under which all of them can be read."""

    cells: pa.Array
    marks: str
    is_plain: bool = False

    @classmethod
    def find(cls, cells: pa.Array) -> Numbers | None:
        """None unless every cell is a number or a gap, and any unit is the same throughout."""
        cells = without(cells, MISSING + NOT_NUMBERS)
        if _all_match(cells, _PLAIN):
            return cls(cells, ".," if _all_match(cells, _PLAIN_EITHER_WAY) else ".", is_plain=True)
        present = cells.drop_null()
        first = present[0].as_py()
        if not is_number(first):
            return None
        if unit := re.search(_UNIT, first):
            if not pc.all(pc.match_substring(present, unit[0])).as_py():
                return None
            cells = pc.replace_substring_regex(cells, _UNIT_AND_SPACE, "", max_replacements=1)
        marks = "".join(mark for mark, pattern in _PATTERNS.items() if _all_match(cells, pattern))
        # A column with nothing but (1), (2) or 1-, 2- holds labels, not debts.
        return cls(cells, marks) if marks and not _all_match(cells, "[-)]$") else None

    def first_ambiguous(self) -> int | None:
        """The position of a number such as 1.234, if the column reads both ways with different results."""
        position = pc.index(pc.match_substring_regex(self.cells, "[.,]"), True).as_py() if self.marks == ".," else -1
        return None if position < 0 else position

    def read(self, mark: str) -> Any:
        """Int64 if all are whole, since only such a column can hold row ids; otherwise float64."""
        cells = self.cells
        if not self.is_plain or (mark == "," and _has_points(cells)):
            cells = pc.replace_substring_regex(cells, f"[+{_GROUPERS}{'.' if mark == ',' else ','}]", "")
            cells = pc.replace_substring(pc.replace_substring(cells, "−", "-"), ",", ".")
            cells = pc.replace_substring_regex(cells, r"^\(?(.*)[-)]$", r"-\1")
        if not _all_match(cells, r"^-?[0-9]{1,18}(?:\.0*)?$"):
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
        if _has_points(cells):
            cells = pc.replace_substring_regex(cells, r"\..*", "")
        return cells.cast(pa.int64()).to_pandas(types_mapper=lambda _: pd.Int64Dtype()).array


def first_stray(cells: pa.Array) -> int | None:
    """The position of the first cell that is no number, in a column of which most are."""
    cells = without(cells, MISSING + NOT_NUMBERS)
    are_numbers = max((pc.match_substring_regex(cells, each) for each in _PATTERNS.values()), key=_share)
    return pc.index(are_numbers, False).as_py() if 0.5 <= _share(are_numbers) < 1 else None


def without(cells: pa.Array, gaps: tuple[str, ...]) -> pa.Array:
    are_gaps = pc.is_in(cells, pa.array(gaps, cells.type))
    return pc.if_else(are_gaps, None, cells) if pc.any(are_gaps).as_py() else cells


def _has_points(cells: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(cells, ".")).as_py())


def _share(flags: pa.Array) -> float:
    return pc.mean(flags).as_py() or 0.0


def _all_match(cells: pa.Array, pattern: str) -> bool:
    # In a long column, a few cells settle most refusals.
    parts = (cells[:32], cells) if len(cells) > 1000 else (cells,)
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in parts)
