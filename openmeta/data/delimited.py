"""Read CSV and TSV as people and spreadsheets save them."""

from __future__ import annotations

import logging
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from openmeta.data import limits
from openmeta.data._delimited_layout import Row, find_separator, names_numbers, reads_as_data, records, table_start
from openmeta.data._spelled_numbers import MISSING, Numbers, first_stray, is_number, without
from openmeta.data._text import text_blocks
from openmeta.data._text_columns import TextColumns
from openmeta.errors import InputError

T = TypeVar("T")
_log = logging.getLogger(__name__)
_SAMPLED_ROWS = 200
_SAMPLED_CHARACTERS = 2**22
_QUOTED = re.compile(r'"[^"]*"')
_MARKS_PER_CELL = 4  # 1,234,567; has three.
_LABELS_COMPARED = 1000
_CELLS_AT_ONCE = 2**18
_BINARY = re.compile(r"[\x01-\x06]")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)


def read_delimited(source: Path | bytes, name: str, as_text: bool = False) -> pd.DataFrame:
    """Read a plain or gzipped table. Numbers become Int64 or float64, and all else `str`.

    Whatever had to be decided is logged as a warning, and what cannot be decided is an error. With `as_text`,
    the first row is the header, and every cell stays as it is written.
    """
    # One spelling for each accent, and none of the padding that fixed-width exports leave.
    blocks = (unicodedata.normalize("NFC", block).replace("\0", "") for block in text_blocks(source, name))
    lines = (line + "\n" for block in blocks for line in _lines(block, name))
    first_lines = _sample(lines, len)
    if any(map(_BINARY.search, first_lines)):
        raise InputError(f"{name} is not text; openmeta reads ARFF, CSV, TSV and Parquet")
    if stated := _SEPARATOR_LINE.fullmatch("".join(first_lines[:1])):
        separator, first_lines[0] = stated[1], "\n"
    else:
        separator = find_separator(first_lines)

    rows = records(chain(first_lines, lines), separator, name)
    sample = _sample(rows, lambda row: len(row[1]) + sum(map(len, row[1])))
    if not sample:
        raise InputError(f"{name} is empty")
    titles, width = table_start(sample)
    limits.check(width, limits.COLUMNS, "columns", name)
    sample = sample[titles:]
    columns, line_numbers = _columns(chain(sample, rows), width, name)
    if titles:
        _log.warning("%s: the table starts at line %d; what stands above is skipped", name, line_numbers[0])

    header = pc.utf8_trim_whitespace(sample[0][1][:width]).to_pylist()
    if as_text or _is_header(header, sample, columns.rows(1), name):
        columns, line_numbers = columns.rows(1), line_numbers[1:]
        _refuse_repeated_header(header, columns, line_numbers, name)
    else:
        header = [f"column_{position}" for position in range(1, width + 1)]
        header = [title if _has_content(column) else "" for title, column in zip(header, columns, strict=True)]
    if len(line_numbers) > 1 and _ends_with_totals(iter(columns)):
        _log.warning("%s, line %d: the row of totals is skipped", name, line_numbers[-1])
        columns = columns.rows(columns.start, -1)
    kept = [position for position, title in enumerate(header) if title or _has_content(columns[position])]
    positions = dict(zip(_distinct_names([header[position] for position in kept], name), kept, strict=True))
    if as_text:
        return pd.DataFrame({title: pd.array(columns[position], dtype="str") for title, position in positions.items()})
    return pd.DataFrame(_values(columns, positions, separator, line_numbers, name), copy=False)


def _lines(block: str, name: str) -> list[str]:
    """One that has far too many cells under any separator is refused before it is cut into them."""
    lines = block[:-1].split("\n")
    if len(longest := max(lines, key=len)) > limits.COLUMNS:
        marks = max(map(_QUOTED.sub("", longest).count, ",;\t|"))
        limits.check(marks // _MARKS_PER_CELL, limits.COLUMNS, "columns", name)
    return lines


def _sample(items: Iterator[T], characters: Callable[[T], int]) -> list[T]:
    """The first lines or rows: fewer of long ones, but enough to tell a header from what follows it."""
    sample, size = [], 0
    for item in items:
        sample.append(item)
        size += characters(item)
        if len(sample) == _SAMPLED_ROWS or (size > _SAMPLED_CHARACTERS and len(sample) >= 4):
            break
    return sample


def _columns(rows: Iterable[Row], width: int, name: str) -> tuple[TextColumns, Sequence[int]]:
    """The cells, and each row's line number."""
    columns = TextColumns(width)
    line_numbers = array("q")
    rows = iter(rows)
    while True:
        cells: list[str] = []
        for line, row in islice(rows, max(_CELLS_AT_ONCE // width, 32)):
            line_numbers.append(line)
            cells += row if len(row) == width else _fitted(row, width, f"{name}, line {line}")
        if not cells:
            break
        limits.check(len(line_numbers) * width, limits.CELLS, "cells (rows times columns)", name)
        columns.extend(cells)
    return columns, line_numbers


def _fitted(row: list[str], width: int, place: str) -> list[str]:
    """A row without the empty cells that follow its last column. Any other difference in length is an error."""
    if len(row) < width or any(map(str.strip, row[width:])):
        raise InputError(f"{place}: {len(row)} cells, where other rows have {width}; the file is ragged or truncated")
    return row[:width]


def _has_content(column: pa.Array) -> bool:
    return bool(pc.any(pc.not_equal(column, "")).as_py())


def _is_header(cells: list[str], sample: list[Row], below: TextColumns, name: str) -> bool:
    if len(sample) == 1 or names_numbers(cells, [row for _, row in sample[1:]]):
        return True
    line = sample[0][0]
    if reads_as_data(cells, below):
        _log.warning("%s: line %d looks like data, not a header, so the columns are named column_1, ...", name, line)
        return False
    if any(
        is_number(cell) or pc.index(column, cell).as_py() >= 0
        for cell, column in zip(cells, below, strict=True)
        if cell
    ):
        _log.warning("%s: line %d is taken as the header, though it could be data; if it is, add a header", name, line)
    return True


def _refuse_repeated_header(header: list[str], columns: TextColumns, lines: Sequence[int], name: str) -> None:
    """Files joined end to end repeat their header, which would turn every column into text."""
    if any(map(is_number, header)):
        return
    repeats = True
    for column, title in zip(columns, header, strict=True):
        repeats = pc.and_(repeats, pc.equal(column, title))
        if (position := pc.index(repeats, True).as_py()) < 0:
            return
    raise InputError(f"{name}, line {lines[position]}: the header is repeated; remove that line")


def _ends_with_totals(columns: Iterator[pa.Array]) -> bool:
    first = next(columns)
    word = first[-1].as_py()
    if not _TOTAL.fullmatch(word) or pc.index(first[:-1], word).as_py() >= 0:
        return False
    return all(cell in MISSING or is_number(cell) for cell in (column[-1].as_py() for column in columns))


def _distinct_names(titles: list[str], name: str) -> list[str]:
    titles = [title or f"unnamed_{position}" for position, title in enumerate(titles, 1)]
    taken = set(titles)
    seen: Counter[str] = Counter()
    names = []
    for title in titles:
        seen[title] += 1
        if seen[title] > 1:
            while f"{title}_{seen[title]}" in taken:
                seen[title] += 1
            _log.warning("%s: a further column named %r is called %r", name, title, f"{title}_{seen[title]}")
        names.append(title if seen[title] == 1 else f"{title}_{seen[title]}")
        taken.add(names[-1])
    return names


def _values(
    columns: TextColumns, positions: dict[str, int], separator: str, lines: Sequence[int], name: str
) -> dict[str, Any]:
    """A column whose decimal mark is in doubt waits until all others have shown theirs."""
    values: dict[str, Any] = dict.fromkeys(positions)
    evident_marks = set()
    for title, position in positions.items():
        if not (numbers := Numbers.find(column := columns[position])):
            values[title] = _text(column, title, lines, name)
        elif numbers.first_ambiguous() is None:
            values[title] = numbers.read(numbers.marks[0])
            evident_marks |= {numbers.marks} & {".", ","}
    for title, position in positions.items():
        if values[title] is None and (numbers := Numbers.find(columns[position])):
            values[title] = numbers.read(_decimal_mark(numbers, evident_marks, separator, lines, name))
    return values


def _text(column: pa.Array, title: str, lines: Sequence[int], name: str) -> Any:
    if (stray := first_stray(column)) is not None:
        cell = column[stray].as_py()[:40]
        _log.warning(
            "%s, line %d: %r is unlike the numbers in %r, so that column is text", name, lines[stray], cell, title
        )
    text = pd.array(without(column, MISSING), dtype="str")
    _note_similar_labels(text, f"{name}, column {title!r}")
    return text


def _note_similar_labels(text: Any, place: str) -> None:
    """They stay apart, since `a` and `A` can be two labels on purpose."""
    labels = text.dropna().unique()
    first_spellings: dict[str, str] = {}
    for label in labels if len(labels) < len(text) and len(labels) <= _LABELS_COMPARED else ():
        first = first_spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if first != label:
            _log.warning("%s: %r and %r count as different values", place, first, label)
            return


def _decimal_mark(numbers: Numbers, evident_marks: set[str], separator: str, lines: Sequence[int], name: str) -> str:
    """For a column that reads both ways: the mark that the other columns agree on."""
    position = numbers.first_ambiguous()
    assert position is not None
    cell = numbers.cells[position].as_py()
    # Programs write 1.234 for a fraction; only where semicolons separate do points often group thousands.
    if "." in cell and separator != ";" and "," not in evident_marks:
        return "."
    if len(evident_marks) != 1:
        raise InputError(
            f"{name}, line {lines[position]}: {cell!r} could be a fraction or thousands; "
            "save the file with commas between cells, decimal points and no thousands separators"
        )
    (mark,) = evident_marks
    if mark not in cell:
        _log.warning("%s, line %d: %r is read as thousands, as other columns suggest", name, lines[position], cell)
    return mark
