"""Runs as a table in a file: a row per run, with columns of the view `results`, as CSV, gzipped CSV or Parquet.

Ids mean something in one cache only. A table that is to be restored has the `PORTABLE_COLUMNS` in their place.
The other views, and tables that go with one of runs, are written the same way.
"""

import csv
import gzip
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from openmeta.store.runs.query import RunQuery
from openmeta.store.runs.write import Run
from openmeta.store.schema import MEASURE_COLUMNS
from openmeta.store.store import Store

Row = dict[str, Any]

PORTABLE_COLUMNS = (
    *("task", "dataset", "flow", "setup", "protocol", "status", *MEASURE_COLUMNS, "other_measures", "reason"),
    *("flow_version", "versions", "created", "task_hash", "setup_key"),
)
_KEYS = ("run_id", "setup_id", "task_id", "dataset_id")  # The first that a view has ties its rows to runs.
_ROWS_AT_ONCE = 20_000
_TYPES = {"INTEGER": pa.int64(), "REAL": pa.float64(), "TEXT": pa.string()}
# What a spreadsheet would take for a formula gets an apostrophe, and so does an apostrophe, which reading removes.
_NEEDS_GUARD = re.compile(r"(?![+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)[=+\-@\t\r']")


def portable_rows(store: Store, query: RunQuery) -> list[Row]:
    """Return a query's runs with the `PORTABLE_COLUMNS`."""
    rows = []
    for found in store.rows(
        f"SELECT chosen.*, task.hash AS task_hash, setup.key AS setup_key FROM ({query.select()}) AS chosen "
        "JOIN task ON task.id = task_id JOIN setup ON setup.id = setup_id"
    ):
        others = dict(map(tuple, store.rows("SELECT name, value FROM other_measure WHERE run_id = ?", found[:1])))
        row = dict(found) | {"other_measures": json.dumps(others) if others else None}
        # Ten digits keep the table small, and tell apart accuracies on a billion rows.
        row |= {name: f"{row[name]:.10g}" for name in MEASURE_COLUMNS if row[name] is not None}
        rows.append({name: row[name] for name in PORTABLE_COLUMNS})
    return rows


def as_run(row: Row, task_id: int, setup_id: int, protocol: str) -> Run:
    """Return the local run that a portable row describes."""
    measures = {name: float(row[name]) for name in MEASURE_COLUMNS if row.get(name)}
    return Run(
        task_id,
        setup_id,
        status=row["status"],
        reason=row["reason"] or None,
        protocol=protocol,
        measures=measures | json.loads(row["other_measures"] or "{}"),
        versions=json.loads(row["versions"] or "{}"),
        created=row["created"],
    )


def read_csv(path: Path, required: Iterable[str] = ()) -> list[Row]:
    """Return the rows of a table as text. One that is cut short or lacks a column raises ValueError."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
        lines = csv.reader(file)
        columns = next(lines, [])
        if lacking := [name for name in required if name not in columns]:
            raise ValueError(f"it has no column {lacking[0]}")
        return [dict(zip(columns, (cell.removeprefix("'") for cell in line), strict=True)) for line in lines if line]


def csv_lines(rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """Yield each row as a line of CSV, in which text stays text."""
    # The writer quotes a carriage return only if its own lines end in one. `writerow` returns what `write` does.
    writer = csv.writer(SimpleNamespace(write=lambda line: line[:-2] + "\n"), lineterminator="\r\n")
    for row in rows:
        yield writer.writerow([f"'{each}" if type(each) is str and _NEEDS_GUARD.match(each) else each for each in row])


def gzipped_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Return a table as the content of a `.csv.gz` file. The same rows give the same bytes."""
    lines = csv_lines([columns, *(map(row.get, columns) for row in rows)])
    return gzip.compress("".join(lines).encode(), mtime=0)


def write_view(store: Store, view: str, query: RunQuery, format: str, path: Path) -> None:
    """Write the rows of a view that belong to a query's runs, or for the empty query all, as `csv` or `parquet`."""
    columns = store.views()[view]
    key = next(each for each in _KEYS if each in columns)
    cursor = store.database.connection().cursor()
    cursor.row_factory = None
    cursor.execute(f"SELECT * FROM {view}" + ("" if query == RunQuery() else f" WHERE {key} IN ({query.select(key)})"))
    if format == "csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(csv_lines(chain([columns], cursor)))
        return
    schema = _schema(store, view)
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            writer.write_table(pa.table(list(map(_array, zip(*rows, strict=True), schema.types)), schema=schema))


def _schema(store: Store, view: str) -> pa.Schema:
    """A column that declares no type gets the one that all its values fit."""
    fields = []
    for name, declared in store.rows("SELECT name, type FROM pragma_table_info(?)", (view,)):
        if declared not in _TYPES:
            kinds = store.column(f"SELECT DISTINCT upper(typeof({name})) FROM {view}")
            declared = next((each for each in ("TEXT", "REAL", "INTEGER") if each in kinds), "TEXT")
        fields.append((name, _TYPES[declared]))
    return pa.schema(fields)


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(values, kind)
    except (pa.ArrowTypeError, pa.ArrowInvalid):  # Numbers among text, or huge integers among fractions.
        convert = str if kind == pa.string() else float
        return pa.array([None if each is None else convert(each) for each in values], kind)
