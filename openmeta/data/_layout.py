"""Find the table among the rows of a CSV file or a sheet: below its titles and header, above its summary rows."""

import logging
import math
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice, pairwise

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from openmeta.data import limits
from openmeta.data._rows import SAMPLED_ROWS, Row, usual_width
from openmeta.data.cells import GAPS, SUMMARY, TOTAL, is_number, spelled_numbers
from openmeta.errors import InputError

_log = logging.getLogger(__name__)
_CELLS_AT_ONCE = 2**18


def find_table(rows: Iterator[Row], name: str, keep_empty: bool = False) -> tuple[dict[str, pa.ChunkedArray], pd.Index]:
    """Return each column's trimmed cells by its name, and each row's line.

    With `keep_empty`, a row of empty cells stays if others follow it. A line without cells never does.
    """
    empty: list[int] = []
    rows = _filled(rows, empty)
    head = list(islice(rows, 4))
    if not head:
        raise InputError(f"{name} is empty")
    head += islice(rows, min(SAMPLED_ROWS, _CELLS_AT_ONCE // len(head[-1][1])))
    head = [(line, [cell.strip() for cell in cells]) for line, cells in head]
    width = usual_width(cells for _, cells in head[1:] or head)
    limits.check(width, limits.COLUMNS, "columns", name)
    if titles := _count_titles(head, width):
        _log.warning("%s: the table starts at line %d; what stands above is skipped", name, head[titles][0])
    (line, header), *body = head[titles:]
    below = [cells for _, cells in body if len(cells) == width]
    header = _fitted(_completed(header, below), width, f"{name}, line {line}")
    has_header = _is_header(header, below, f"{name}: line {line}")
    columns, lines = _columns(chain(body if has_header else head[titles:], rows), header, has_header, name)
    is_set_apart = len(lines) > 3 and lines[-1] - lines[-2] > lines[-2] - lines[-3]
    end = len(lines) - (_count_summaries(columns) or (is_set_apart and _ends_with_sums(columns)))
    if end < len(lines):
        _log.warning("%s: the table ends before line %d; the totals or averages there are skipped", name, lines[end])
    kept = [each for each in empty if keep_empty and end and line < each < lines[end - 1]]
    index = pd.Index([*lines[:end], *kept] if kept else lines[:end], name="line")
    order = index.argsort() if kept else None
    named: dict[str, pa.ChunkedArray] = {}
    for position, (title, column) in enumerate(zip(header, columns, strict=True), 1):
        if (title and has_header) or pc.any(pc.not_equal(column, "")).as_py():
            title = (title or f"unnamed_{position}") if has_header else f"column_{position}"
            if title in named:
                free = next(each for n in count(2) if (each := f"{title}_{n}") not in named and each not in header)
                _log.warning("%s: a further column named %r is called %r", name, title, free)
                title = free
            named[title] = column[:end]
            if kept:
                gaps = pa.array([""] * len(kept), column.type)
                named[title] = pa.chunked_array([*named[title].chunks, gaps]).take(order)
    return named, index.sort_values() if kept else index


def _filled(rows: Iterator[Row], empty: list[int]) -> Iterator[Row]:
    """Yield the rows that hold something, and add to `empty` the lines of those that have only empty cells."""
    for row in rows:
        if any(map(str.strip, row[1])):
            yield row
        elif row[1]:
            empty.append(row[0])


def _count_titles(rows: Sequence[Row], width: int) -> int:
    filled = [sum(map(bool, cells)) for _, cells in rows]
    start = 0
    for (_, cells), size in zip(rows[:-1], filled, strict=False):
        is_comment = cells[0].startswith("#") and len(cells) != width
        if width == 1 or not (is_comment or (size == 1 < max(filled) and cells[0] and not is_number(cells[0]))):
            break
        start += 1
    # A title of several cells is known only by the unmistakable header that follows.
    for position, (line, cells) in enumerate(rows[start:-1], start):
        if len(cells) == width and filled[position] >= max(filled) - (not cells[0]):
            follows_gap = position > start and line > rows[position - 1][0] + 1
            below = [row for _, row in rows[position + 1 :] if len(row) == width]
            return position if _names_numbers(cells, below) or (follows_gap and position == start + 1) else start
    return start


def _completed(header: list[str], below: list[list[str]]) -> list[str]:
    """Add the cell that a header lacks above R's row names, or above what follows a separator at the rows' end."""
    if below and len(header) == len(below[0]) - 1:
        if not any(row[-1] for row in below):
            return [*header, ""]
        if len({row[0] for row in below if row[0].isdigit() or not is_number(row[0])}) == len(below):
            return ["", *header]
    return header


def _names_numbers(cells: list[str], below: list[list[str]]) -> bool:
    """Return whether a word in this row stands above a column of numbers, as only a header's does."""
    words = (position for position, cell in enumerate(cells) if cell not in GAPS and not is_number(cell))
    columns = ([row[position] for row in below if row[position] not in GAPS and row != cells] for position in words)
    return any(column and all(map(is_number, column)) for column in columns)


def _is_header(cells: list[str], below: list[list[str]], place: str) -> bool:
    if not below or _names_numbers(cells, below):
        return True
    numbers = [cell for cell in cells if is_number(cell)]
    words = [(position, cell) for position, cell in enumerate(cells) if cell not in GAPS and not is_number(cell)]
    recurring = sum(any(row[position] == cell for row in below) for position, cell in words)
    if not numbers:
        is_header = 2 * recurring <= len(words)
    elif not words:
        is_header = numbers == [str(position) for position in range(len(numbers))]  # as pandas names columns
    else:  # Years and wavelengths are names too. They rise, and the target's name is none of its values.
        rising = [float(cell) for cell in numbers if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell)]
        is_header = not recurring and len(rising) == len(numbers) and all(a < b for a, b in pairwise(rising))
    if not is_header:
        _log.warning("%s looks like data, not a header, so the columns are named column_1, ...", place)
    elif numbers or recurring:
        _log.warning("%s is taken as the header, though it could be data; if it is, add a header", place)
    return is_header


def _columns(rows: Iterator[Row], header: list[str], is_named: bool, name: str) -> tuple[list[pa.ChunkedArray], array]:
    width, lines = len(header), array("q")
    chunks: list[list[pa.Array]] = [[] for _ in header]
    # Files joined end to end repeat their header, which would turn every column into text.
    forbidden = header if is_named and not any(map(is_number, header)) else None
    for first in rows:
        cells: list[str] = []
        # A list of the rows would keep the garbage collector busy.
        for line, row in chain([first], islice(rows, max(_CELLS_AT_ONCE // width, 32))):
            if row == forbidden:
                raise InputError(f"{name}, line {line}: the header is repeated; remove that line")
            lines.append(line)
            cells += row if len(row) == width else _fitted(row, width, f"{name}, line {line}")
        limits.check(len(lines) * width, limits.CELLS, "cells (rows times columns)", name)
        for position, column in enumerate(chunks):
            column.append(pc.utf8_trim_whitespace(pa.array(cells[position::width], pa.string())))
    return [pa.chunked_array(column, pa.string()) for column in chunks], lines


def _fitted(row: list[str], width: int, place: str) -> list[str]:
    if len(row) < width or any(map(str.strip, row[width:])):
        raise InputError(f"{place}: {len(row)} cells, where other rows have {width}; the file is ragged or truncated")
    return row[:width]


def _ends_with_sums(columns: list[pa.ChunkedArray]) -> bool:
    """Return whether each cell of the last row is empty, or the sum or the mean of those above."""
    for column in (each for each in columns if each[-1].as_py()):
        if (numbers := spelled_numbers(column.to_pandas())) is None or pd.isna(last := numbers.iloc[-1]):
            return False
        above = numbers[:-1].astype(float)
        if not any(math.isclose(last, each, rel_tol=0.005) for each in (above.sum(), above.mean())):
            return False
    return True


def _count_summaries(columns: list[pa.ChunkedArray]) -> int:
    """Count the last rows that hold a word such as Total and numbers. Max or Best alone could be somebody's name."""
    words: list[str] = []
    for row in range(len(columns[0]) - 1, 0, -1):
        filled = ((column, cell) for column in columns if (cell := column[row].as_py()) not in GAPS)
        column, word = next(filled, (None, ""))
        if not SUMMARY.fullmatch(word) or pc.index(column, word).as_py() < row:
            break
        if not all(is_number(cell) for _, cell in filled):
            break
        words.append(word)
    return len(words) if re.search(TOTAL, " ".join(words), re.IGNORECASE) else 0
