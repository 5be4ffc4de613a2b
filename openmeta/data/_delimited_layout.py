"""Where the table lies in a delimited file: its separator, its first row, and whether that row is a header."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from openmeta.data._spelled_numbers import MISSING, NOT_NUMBERS, is_number
from openmeta.errors import InputError

Row = tuple[int, list[str]]

# In order of precedence: a comma is often part of a value, and a tab hardly ever.
_SEPARATORS = "\t;|,"
_TITLE_ROWS = 30


def records(lines: Iterable[str], separator: str, name: str) -> Iterator[Row]:
    """Each row that is not empty, with the number of the line on which it starts."""
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        problem = "a quote is never closed" if "end of data" in str(error) else f"check the quotes: {error}"
        raise InputError(f"{name}, line {line}: {problem}") from None


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into equally many cells."""
    fits = {separator: _fit(lines, separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    only_decimal_commas = best == "," and not any(re.search(r"\D,|,\D", line) for line in lines)
    if fits[best] < 0.5 or only_decimal_commas:
        fits |= {separator: fit for separator in " :" if (fit := _fit(lines, separator)) >= 0.5}
    return max(fits, key=fits.__getitem__) if any(fits.values()) else ","


def table_start(rows: Sequence[Row]) -> tuple[int, int]:
    """How many of these first rows are titles, and how many cells a row of the table has."""
    width = _usual_width([cells for _, cells in rows])
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
    start = 0
    while start < len(rows) - 1 and width > 1 and _is_title(rows[start][1], filled[start], max(filled), width):
        start += 1
    # A title with separators in it is known only by the unmistakable header that follows.
    for position in range(start, min(len(rows) - 1, _TITLE_ROWS)):
        cells = rows[position][1]
        if len(cells) == width and filled[position] >= max(filled) - (not cells[0].strip()):
            below = [row for _, row in rows[position + 1 :] if len(row) == width]
            follows_gap = position > start and rows[position][0] > rows[position - 1][0] + 1
            if names_numbers(cells, below) or (follows_gap and all(len(row) < width for _, row in rows[:position])):
                return position, width
            break
    return start, width


def names_numbers(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a word in this row stands above a column of numbers, as only a header's does."""
    for position, cell in enumerate(cells):
        if _has_value(cell) and not is_number(cell.strip()):
            values = [row[position].strip() for row in below if _has_value(row[position]) and row != cells]
            if values and all(map(is_number, values)):
                return True
    return False


def reads_as_data(cells: Sequence[str], columns: Iterable[pa.Array]) -> bool:
    """Whether a first row with no word above numbers is more like the rows below it than like a header."""
    numbers = [cell for cell in cells if is_number(cell)]
    recurring = [
        pc.index(column, cell).as_py() >= 0
        for cell, column in zip(cells, columns, strict=True)
        if _has_value(cell) and not is_number(cell)
    ]
    if not numbers:
        return 2 * sum(recurring) > len(recurring)
    # Years, wavelengths and pandas' 0, 1, 2 are names too. They rise, and the target's name is none of its values.
    values = [float(cell) for cell in numbers if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)]
    if len(values) < len(numbers) or any(recurring):
        return True
    if not recurring:
        return numbers != [str(position) for position in range(len(numbers))]
    return any(left >= right for left, right in pairwise(values))


def _has_value(cell: str) -> bool:
    return cell.strip() not in MISSING + NOT_NUMBERS


def _is_title(cells: list[str], filled: int, most_filled: int, width: int) -> bool:
    is_comment = cells[0].startswith("#") and len(cells) != width
    return is_comment or (filled == 1 < most_filled and bool(cells[0].strip()) and not is_number(cells[0].strip()))


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest number of cells above one; of equally common ones, the first."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _fit(lines: Sequence[str], separator: str) -> float:
    """The share of rows that have the usual number of cells, or 0 if the separator never cuts."""
    rows: list[list[str]] = []
    # The sample may end inside a quoted cell, and faulty quotes are reported once the separator is known.
    with suppress(csv.Error):
        stripped = (line.strip(" \n") + "\n" for line in lines if line.strip() and not line.startswith("#"))
        rows.extend(csv.reader(stripped, delimiter=separator, skipinitialspace=True))
    width = _usual_width(rows)
    return sum(len(cells) == width for cells in rows) / len(rows) if width > 1 else 0.0
