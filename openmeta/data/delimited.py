"""Read CSV and TSV as people and spreadsheets save them."""

from __future__ import annotations

import logging
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from openmeta.data import limits
from openmeta.data._delimited_layout import Row, find_separator, names_numbers, reads_as_data, records, table_start
from openmeta.data._spelled_numbers import MISSING, Numbers, first_stray, is_number, without
from openmeta.data._text import text_blocks
from openmeta.errors import InputError

_log = logging.getLogger(__name__)
_SAMPLED_ROWS = 200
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
    lines = (line + "\n" for block in blocks for line in block[:-1].split("\n"))
    first_lines = list(islice(lines, _SAMPLED_ROWS))
    if any(map(_BINARY.search, first_lines)):
        raise InputError(f"{name} is not text; openmeta reads ARFF, CSV, TSV and Parquet")
    if stated := _SEPARATOR_LINE.fullmatch("".join(first_lines[:1])):
        separator, first_lines[0] = stated[1], "\n"
    else:
        separator = find_separator(first_lines)

    rows = records(chain(first_lines, lines), separator, name)
    sample = list(islice(rows, _SAMPLED_ROWS))
    if not sample:
        raise InputError(f"{name} is empty")
    titles, width = table_start(sample)
    limits.check(width, limits.COLUMNS, "columns", name)
    sample = sample[titles:]
    columns, line_numbers = _columns(chain(sample, rows), width, name)
    if titles:
        _log.warning("%s: the table starts at line %d; what stands above is skipped", name, line_numbers[0])

    header = [column[0].as_py() for column in columns]
    if as_text or _is_header(header, sample, columns, name):
        columns, line_numbers = [column[1:] for column in columns], line_numbers[1:]
        _refuse_repeated_header(header, columns, line_numbers, name)
    else:
        header = [f"column_{position}" for position in range(1, width + 1)]
        header = [title if _has_content(column) else "" for title, column in zip(header, columns, strict=True)]
    if len(line_numbers) > 1 and _ends_with_totals(columns):
        _log.warning("%s, line %d: the row of totals is skipped", name, line_numbers[-1])
        columns = [column[:-1] for column in columns]
    kept = [(title, column) for title, column in zip(header, columns, strict=True) if title or _has_content(column)]
    cells = dict(zip(_distinct_names([title for title, _ in kept], name), (column for _, column in kept), strict=True))
    if as_text:
        return pd.DataFrame({title: pd.array(column, dtype="str") for title, column in cells.items()})
    return pd.DataFrame(_values(cells, separator, line_numbers, name), copy=False)


def _columns(rows: Iterable[Row], width: int, name: str) -> tuple[list[pa.Array], Sequence[int]]:
    """The trimmed cells of each column, and each row's line number."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    line_numbers = array("q")
    rows = iter(rows)
    while True:
        cells: list[str] = []
        for line, row in islice(rows, max(_CELLS_AT_ONCE // width, 64)):
            line_numbers.append(line)
            cells += row if len(row) == width else _fitted(row, width, f"{name}, line {line}")
        if not cells:
            break
        limits.check(len(line_numbers) * width, limits.CELLS, "cells (rows times columns)", name)
        trimmed = pc.utf8_trim_whitespace(pa.array(cells, pa.string()))
        for position, column in enumerate(chunks):
            column.append(trimmed[position::width])
    return [pa.chunked_array(column) for column in chunks], line_numbers


def _fitted(row: list[str], width: int, place: str) -> list[str]:
    """A row without the empty cells that follow its last column. Any other difference in length is an error."""
    if len(row) < width or any(map(str.strip, row[width:])):
        raise InputError(f"{place}: {len(row)} cells, where other rows have {width}; the file is ragged or truncated")
    return row[:width]


def _has_content(column: pa.Array) -> bool:
    return bool(pc.any(pc.not_equal(column, "")).as_py())


def _is_header(cells: list[str], sample: list[Row], columns: list[pa.Array], name: str) -> bool:
    if len(sample) == 1 or names_numbers(cells, [row for _, row in sample[1:]]):
        return True
    line = sample[0][0]
    below = [column[1:] for column in columns]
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


def _refuse_repeated_header(header: list[str], columns: list[pa.Array], lines: Sequence[int], name: str) -> None:
    """Files joined end to end repeat their header, which would turn every column into text."""
    if any(map(is_number, header)):
        return
    position = pc.index(reduce(pc.and_, map(pc.equal, columns, header)), True).as_py()
    if position >= 0:
        raise InputError(f"{name}, line {lines[position]}: the header is repeated; remove that line")


def _ends_with_totals(columns: list[pa.Array]) -> bool:
    first = columns[0][-1].as_py()
    if not _TOTAL.fullmatch(first) or pc.index(columns[0][:-1], first).as_py() >= 0:
        return False
    return all(cell in MISSING or is_number(cell) for cell in (column[-1].as_py() for column in columns[1:]))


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


def _values(cells: dict[str, pa.Array], separator: str, lines: Sequence[int], name: str) -> dict[str, Any]:
    numbers = {title: found for title, column in cells.items() if (found := Numbers.find(column))}
    evident_marks = {found.marks for found in numbers.values() if len(found.marks) == 1}
    values: dict[str, Any] = {}
    for title, column in cells.items():
        if found := numbers.get(title):
            values[title] = found.read(_decimal_mark(found, evident_marks, separator, lines, name))
            continue
        if (stray := first_stray(column)) is not None:
            text = column[stray].as_py()[:40]
            _log.warning(
                "%s, line %d: %r is unlike the numbers in %r, so that column is text", name, lines[stray], text, title
            )
        values[title] = pd.array(without(column, MISSING), dtype="str")
        _note_similar_labels(values[title], f"{name}, column {title!r}")
    return values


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
    """The column's own mark; failing that, the one that the other columns agree on."""
    position = numbers.first_ambiguous()
    if position is None:
        return numbers.marks[0]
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
