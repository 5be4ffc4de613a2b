"""The rows of an ARFF file as float64 codes: by Arrow where a block is plain, and token by token where it is not."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from openmeta.data._arff_columns import MISSING_NUMBERS, Column, Numeric
from openmeta.data._arff_syntax import LineError, lone_token, shown

_COMMENT_LINE = re.compile(r"^[ \t]*+%.*", re.MULTILINE)
_WEIGHT = Numeric("weight")


def plain_rows(block: str, columns: Sequence[Column]) -> np.ndarray | None:
    """The block's rows, if each is dense with one sound value between any two commas; otherwise None."""
    if "%" in block:
        block = _COMMENT_LINE.sub("", block)
    # The first line feed keeps Arrow from taking anything for a byte-order mark.
    content = b"\n" + block.encode()
    labels = pa.dictionary(pa.int32(), pa.string())
    types = {str(at): pa.float64() if isinstance(column, Numeric) else labels for at, column in enumerate(columns)}
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(content) + 1),
            csv.ParseOptions(quote_char=False),
            csv.ConvertOptions(column_types=types, null_values=[*MISSING_NUMBERS, " ?"]),
        )
        rows = np.empty((table.num_rows, len(columns)))
        for position, (column, fields) in enumerate(zip(columns, table.columns, strict=True)):
            rows[:, position] = _codes(column, fields.combine_chunks())
    except ValueError:
        return None
    return rows


def read_row(tokens: list[str], columns: Sequence[Column]) -> tuple[np.ndarray, float]:
    """One row, dense or sparse, and its weight."""
    row = np.zeros(len(columns))
    weight = 1.0
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        weight = _encode(_WEIGHT, tokens, len(tokens) - 2)
        tokens = tokens[:-3]
    if tokens[0] == "{":
        _fill_sparse(row, tokens, columns)
    elif len(tokens) != len(columns):
        cause = "the row is cut short" if len(tokens) < len(columns) else "a value with spaces or commas needs quotes"
        raise LineError(f"{len(tokens)} values for {len(columns)} attributes; {cause}", len(columns))
    else:
        row[:] = [_encode(column, tokens, position) for position, column in enumerate(columns)]
    return row, weight


def _codes(column: Column, fields: pa.Array) -> np.ndarray:
    if isinstance(column, Numeric):
        return fields.to_numpy(zero_copy_only=False)
    codes = []
    for field in fields.dictionary.to_pylist():
        token = lone_token(field)
        if token is None:
            raise ValueError(field)
        codes.append(column.encode(token))
    return np.array(codes, dtype=np.float64)[fields.indices.to_numpy()]


def _fill_sparse(row: np.ndarray, tokens: list[str], columns: Sequence[Column]) -> None:
    if tokens[-1] != "}" or len(tokens) % 2:
        raise LineError("a sparse row needs pairs of index and value, and a closing }", len(tokens))
    previous = -1
    for at in range(1, len(tokens) - 1, 2):
        index = int(tokens[at]) if tokens[at].isdecimal() and len(tokens[at]) < 10 else -1
        if not previous < index < len(columns):
            raise LineError(f"sparse indices must rise from 0 to {len(columns) - 1}; found {shown(tokens[at])}", at)
        row[index] = _encode(columns[index], tokens, at + 1)
        previous = index


def _encode(column: Column, tokens: list[str], position: int) -> float:
    if tokens[position] in ("{", "}"):
        raise LineError("a brace stands where a value should", position)
    try:
        return column.encode(tokens[position])
    except ValueError as error:
        raise LineError(str(error), position) from None
