"""Read and write ARFF, the format of Weka and OpenML."""

from __future__ import annotations

import io
import logging
import re
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from openmeta.data import limits
from openmeta.data._arff_columns import ISO_DATE, Column, declared_column
from openmeta.data._arff_rows import plain_rows, read_row
from openmeta.data._arff_syntax import LineError, quote, shown, tokenise, unquote
from openmeta.data._text import byte_blocks, text_blocks, within_memory
from openmeta.data.encoding import label_text
from openmeta.errors import InputError

_log = logging.getLogger(__name__)
_CELLS_WRITTEN_AT_ONCE = 2**20
_SPARSE_ROW = re.compile(rb"[\r\n][\0\t ,]*+\{")


def read_arff(source: Path | bytes, name: str = "") -> pd.DataFrame:
    """Read a dense or sparse file, plain or gzipped. `name` is what messages call it.

    Numeric attributes become float64, nominal ones categoricals in declared order, strings `str` and dates
    datetimes. `attrs["relation"]` holds the relation's name. Instance weights are ignored, with a warning.
    """
    source = source if isinstance(source, bytes) else Path(source)
    reader = _Reader(source, name or ("ARFF data" if isinstance(source, bytes) else str(source)))
    with within_memory(reader.name):
        for block in text_blocks(source, reader.name):
            reader.feed(block)
        return reader.frame()


class _Reader:
    def __init__(self, source: Path | bytes, name: str) -> None:
        self.source, self.name = source, name
        self.relation: str | None = None
        self.columns: dict[str, Column] = {}
        self.in_header = True
        self.lines_read = 0
        self.weighted_rows = 0
        # It grows in place, where a list of blocks would need as much again to be joined.
        self.codes = bytearray()

    def feed(self, block: str) -> None:
        start = 0
        while self.in_header and start < len(block):
            end = block.index("\n", start)
            self._read_line(block[start:end], [])
            start = end + 1
        if start < len(block):
            self._read_rows(block[start:])

    def frame(self) -> pd.DataFrame:
        if self.in_header:
            cause = "is empty or not ARFF" if self.relation is None else "is truncated"
            raise InputError(f"{self.name} {cause}: it ends at line {self.lines_read} without @data")
        if self.weighted_rows:
            _log.warning("%s: the weights of %d rows are ignored; every row counts once", self.name, self.weighted_rows)
        codes = np.frombuffer(self.codes).reshape(-1, len(self.columns))
        frame = pd.DataFrame({name: each.decode(codes[:, at]) for at, (name, each) in enumerate(self.columns.items())})
        frame.attrs["relation"] = self.relation
        return frame

    def _read_rows(self, block: str) -> None:
        columns = list(self.columns.values())
        lines = block.count("\n")
        if "}" in block:
            self._check_cells(self.sparse_rows * len(columns))
        rows = plain_rows(block, columns)
        if rows is None:
            for line in block[:-1].split("\n"):
                self._read_line(line, columns)
        else:
            self.codes += rows.data
            self.lines_read += lines
        self._check_cells(len(self.codes) // 8)

    @cached_property
    def sparse_rows(self) -> int:
        """In the whole file. A short one can stand for many cells, so they are counted before any is made."""
        return sum(len(_SPARSE_ROW.findall(b"\n" + block)) for block in byte_blocks(self.source, self.name))

    def _check_cells(self, cells: int) -> None:
        limits.check(cells, limits.CELLS, "cells (rows times columns)", self.name)

    def _read_line(self, line: str, columns: list[Column]) -> None:
        self.lines_read += 1
        try:
            tokens = tokenise(line)
            if tokens and self.in_header:
                self._declare(tokens)
            elif tokens:
                row, weight = read_row(tokens, columns)
                self.codes += row.data
                self.weighted_rows += weight != 1
        except LineError as error:
            raise InputError(f"{self.name}, line {self.lines_read}, column {error.column(line)}: {error}") from None

    def _declare(self, tokens: list[str]) -> None:
        keyword = tokens[0].lower()
        if self.relation is None:
            if keyword != "@relation":
                raise LineError(f"expected @relation, found {shown(tokens[0])}; this is not ARFF", 0)
            self.relation = " ".join(unquote(token) for token in tokens[1:])
        elif keyword == "@attribute":
            column = declared_column(tokens)
            if column.name in self.columns:
                raise LineError(f"attribute {column.name!r} is declared twice", 1)
            self.columns[column.name] = column
            limits.check(len(self.columns), limits.COLUMNS, "columns", self.name)
        elif keyword == "@data" and self.columns:
            if len(tokens) > 1:
                raise LineError("rows must start on the line after @data", 1)
            self.in_header = False
        else:
            raise LineError(f"expected @attribute{' or @data' if self.columns else ''}, found {shown(tokens[0])}", 0)


def write_arff(frame: pd.DataFrame, relation: str) -> bytes:
    """A dense UTF-8 file from which `read_arff` gets the same values back. Booleans are written as nominal."""
    names = [str(name) for name in frame.columns]
    if not names or len(set(names)) < len(names):
        raise InputError("ARFF needs at least one column, and a different name for each")
    kinds, columns = zip(*(_written(column) for _, column in frame.items()), strict=True)
    declarations = "".join(f"@attribute {quote(name)} {kind}\n" for name, kind in zip(names, kinds, strict=True))
    output = io.BytesIO()
    output.write(f"@relation {quote(relation)}\n\n{declarations}\n@data\n".encode())
    step = max(_CELLS_WRITTEN_AT_ONCE // len(names), 1)
    for start in range(0, len(frame), step):
        fields = [_fields(column.slice(start, step)) for column in columns]
        lines = pc.binary_join_element_wise(*fields, ",", null_handling="replace", null_replacement="?")
        output.write("\n".join(lines.to_pylist()).encode() + b"\n")
    return output.getvalue()


def _written(column: pd.Series) -> tuple[str, pa.Array]:
    """A column's declared type, and its values: numbers as they are, and all else as quoted text."""
    if column.dtype.kind in "fiu":
        # A float32's own shortest digits would be read back as another float64.
        return "numeric", pa.array(column.astype(np.float64) if column.dtype.kind == "f" else column, from_pandas=True)
    if column.dtype.kind == "b":
        column = column.astype(pd.CategoricalDtype([False, True]))
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, tokens = column.array.codes, [quote(label_text(label)) for label in column.cat.categories]
        kind = "{" + ",".join(tokens) + "}"
    elif column.dtype.kind == "M":
        codes, moments = pd.factorize(pd.to_datetime(column, utc=True).dt.tz_localize(None))
        if (moments != moments.floor("ms")).any():
            raise InputError(f"column {column.name!r} has times finer than ARFF's milliseconds; round them")
        unit, pattern = ("milliseconds", ISO_DATE + ".SSS") if any(moments.microsecond) else ("seconds", ISO_DATE)
        kind, tokens = f'date "{pattern}"', [moment.isoformat(timespec=unit) for moment in moments]
    else:
        codes, texts = pd.factorize(column)
        kind, tokens = "string", [quote(str(text)) for text in texts]
    return kind, pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), pa.array(tokens, pa.string()))


def _fields(values: pa.Array) -> pa.Array:
    text = values.cast(pa.string())
    if pa.types.is_floating(values.type) and pc.any(pc.is_inf(values)).as_py():
        return pc.replace_substring(text, "inf", "Infinity")
    return text
