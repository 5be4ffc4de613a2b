"""Cut a CSV file or a workbook into rows of text."""

import csv
import logging
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from openmeta.data import limits
from openmeta.data._text import text_blocks
from openmeta.data.encoding import label_text
from openmeta.errors import InputError

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
SAMPLED_ROWS = 200

_log = logging.getLogger(__name__)
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
_MARKS_PER_CELL = 4  # 1,234,567; has three.


def csv_rows(source: Path | bytes, name: str) -> tuple[Iterator[Row], str]:
    """Return the rows of a plain or gzipped file, and its separator."""
    lines = _lines(source, name)
    first = list(islice(lines, SAMPLED_ROWS))
    if any(re.search(r"[\x01-\x06]", line) for line in first):
        raise InputError(f"{name} is not text; openmeta reads ARFF, CSV, TSV, Excel and Parquet")
    if stated := _SEPARATOR_LINE.fullmatch("".join(first[:1])):
        separator, first[0] = stated[1], "\n"
    else:
        separator = _find_separator(first)
    return _records(chain(first, lines), separator, name), separator


def workbook_rows(path: Path, name: str) -> Iterator[Row]:
    """Yield the rows of the first sheet that has any."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                limits.check_unpacked(sum(each.file_size for each in archive.filelist), path.stat().st_size, name)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = (book.get_sheet_by_name(each, load_merged_cells=False) for each in book.sheet_names)
            for sheet in islice(filter(lambda sheet: sheet.start, sheets), 1):
                if len(book.sheet_names) > 1:
                    _log.warning("%s: the sheet %r is read; to read another, move it to the front", name, sheet.name)
                for line, cells in enumerate(sheet.to_python(skip_empty_area=False), 1):
                    yield line, [unicodedata.normalize("NFC", label_text(cell)) for cell in cells]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is damaged or no workbook ({error}); save the table as CSV") from None


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    """Return the commonest number of cells above one; of equally common ones, the first."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(widths, key=widths.__getitem__, default=1)


def _lines(source: Path | bytes, name: str) -> Iterator[str]:
    for block in text_blocks(source, name):
        # One spelling for each accent, and none of the padding that fixed-width exports leave.
        for line in unicodedata.normalize("NFC", block).replace("\0", "")[:-1].split("\n"):
            if len(line) > limits.COLUMNS:  # Far too many cells are refused before they are made.
                marks = max(map(re.sub(r'"[^"]*"', "", line).count, ",;\t|"))
                limits.check(marks // _MARKS_PER_CELL, limits.COLUMNS, "columns", name)
            yield line.strip(" ") + "\n"


def _records(lines: Iterable[str], separator: str, name: str, strict: bool = True) -> Iterator[Row]:
    # pandas would pad a row that is too short, and Arrow would take the rest of the file for an open quote's cell.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        problem = "a quote is never closed" if "end of data" in str(error) else f"check the quotes: {error}"
        raise InputError(f"{name}, line {line}: {problem}") from None


def _find_separator(lines: Sequence[str]) -> str:
    """Return the separator that cuts the most lines into equally many cells."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    lines = lines[: max(4, 2**22 // max(map(len, lines), default=1))]

    def evenness(separator: str) -> float:
        rows: list[list[str]] = []
        with suppress(InputError):
            rows.extend(cells for _, cells in _records(lines, separator, "", strict=False))
        width = usual_width(rows)
        return sum(len(cells) == width for cells in rows) / len(rows) if width > 1 else 0.0

    # In order of precedence: a comma is often part of a value, and a tab hardly ever.
    fits = {separator: evenness(separator) for separator in "\t;|,"}
    if max(fits.values()) < 0.5 or not any(re.search(r"\D,|,\D|[\t;|]", line) for line in lines):
        fits |= {separator: fit for separator in " :" if (fit := evenness(separator)) >= 0.5 and separator in lines[0]}
    return max(fits, key=fits.__getitem__) if any(fits.values()) else ","
