"""The public views as Parquet or CSV files, and the way to an ASlib scenario."""

import json
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from openmeta.analysis.revisions import load_named
from openmeta.analysis.tables import format_table
from openmeta.errors import InputError, unknown
from openmeta.lookup.filters import run_query, why_none
from openmeta.store.aliases import PUBLIC_SERVER
from openmeta.store.files import replacing
from openmeta.store.read_only import views
from openmeta.store.runs import RunQuery
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

_FORMATS = ("parquet", "csv", "aslib")
_OTHER_FORMATS = ("arff", "db", "gz", "json", "sqlite", "tsv", "xlsx", "zip")
_KEYS = ("run_id", "setup_id", "task_id", "dataset_id")  # The first that a view has ties its rows to runs.
AMONG = "IN (SELECT value FROM json_each(?))"
_ROWS_AT_ONCE = 20_000
_TYPES = {"INTEGER": pa.int64(), "REAL": pa.float64(), "TEXT": pa.string()}


def export(
    store: Store,
    server: str,
    out: Path,
    format: str | None,
    *,
    measure: str | None = None,
    lower_is_better: bool = False,
    **filters: Any,
) -> list[Path]:
    """The files written: one per view in the folder `out`, or `results` alone if `out` is named like a table."""
    chosen = run_query(store, server, filters)
    suffix = out.suffix.lower().removeprefix(".")
    is_file = suffix in ("parquet", "csv")
    if suffix in _OTHER_FORMATS and not out.is_dir():
        raise InputError(f"{out} is named like a {suffix} file; give a folder, or a .csv or .parquet file")
    format = format or (suffix if is_file else "parquet")
    if format not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    if is_file and format != suffix:
        raise InputError(f"{out} is named like a {suffix} file, but the format is {format}")
    if format != "aslib" and (measure or lower_is_better):
        raise InputError("--measure and --lower-is-better are for --format aslib; the other formats hold every measure")
    with store.database.snapshot() as connection:
        run_ids = None if chosen == RunQuery() else store.run_ids(chosen)
        if run_ids == [] or not store.database.value("SELECT 1 FROM dataset LIMIT 1"):
            raise InputError(f"{store.folder} is empty" if run_ids is None else why_none(store, chosen))
        if format == "aslib":
            from openmeta.upkeep.aslib import write_scenario

            load_named(store, chosen.flows or ())
            return write_scenario(store, out, run_ids, measure or "accuracy", lower_is_better)
        known = views(store.database)
        paths = {"results": out} if is_file else {view: out / f"{view}.{format}" for view in known}
        for view, path in paths.items():
            batches = _batches(connection, view, known[view], run_ids)
            with replacing(path) as aside:
                if format == "csv":
                    _write_csv(aside, known[view], batches)
                else:
                    _write_parquet(aside, _schema(connection, view), batches)
        if is_file:
            _warn_of_ids(store, run_ids)
        return list(paths.values())


def _warn_of_ids(store: Store, run_ids: list[int] | None) -> None:
    """The table has a task's number without its server, and `import` takes a number for one of openml.org."""
    chosen = "TRUE" if run_ids is None else f"run_id {AMONG}"
    servers = store.database.column(
        "SELECT DISTINCT server FROM alias JOIN task ON alias.kind = 'task' AND task.id = local_id AND key = name "
        f"WHERE key NOT GLOB '*[^0-9]*' AND task.id IN (SELECT task_id FROM results WHERE {chosen})",
        [] if run_ids is None else [json.dumps(run_ids)],
    )
    if others := sorted(set(servers) - {PUBLIC_SERVER}):
        logger.warning("some tasks' numbers are ids of %s, so `import` needs --ids-of to read them", ", ".join(others))


def _batches(
    connection: sqlite3.Connection, view: str, columns: Sequence[str], run_ids: list[int] | None
) -> Iterator[list[Any]]:
    cursor = connection.cursor()
    cursor.row_factory = None
    if run_ids is None:
        cursor.execute(f"SELECT * FROM {view}")
    else:
        key = next(each for each in _KEYS if each in columns)
        query = f"SELECT * FROM {view} WHERE {key} IN (SELECT {key} FROM results WHERE run_id {AMONG})"
        cursor.execute(query, [json.dumps(run_ids)])
    return iter(lambda: cursor.fetchmany(_ROWS_AT_ONCE), [])


def _write_csv(path: Path, columns: Sequence[str], batches: Iterator[list[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(columns) + "\n")
        for rows in batches:
            file.write(format_table(pd.DataFrame(rows, columns=columns, dtype=object), "csv").partition("\n")[2] + "\n")


def _schema(connection: sqlite3.Connection, view: str) -> pa.Schema:
    """A column that declares no type gets the one that all its values fit."""
    fields = []
    for name, declared in connection.execute("SELECT name, type FROM pragma_table_info(?)", (view,)).fetchall():
        if declared not in _TYPES:
            kinds = {kind for (kind,) in connection.execute(f"SELECT DISTINCT upper(typeof({name})) FROM {view}")}
            declared = next((each for each in ("TEXT", "REAL", "INTEGER") if each in kinds), "TEXT")
        fields.append((name, _TYPES[declared]))
    return pa.schema(fields)


def _write_parquet(path: Path, schema: pa.Schema, batches: Iterator[list[Any]]) -> None:
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for rows in batches:
            columns = [_array(values, kind) for values, kind in zip(zip(*rows, strict=True), schema.types, strict=True)]
            writer.write_table(pa.table(columns, schema=schema))


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(values, kind)
    except (pa.ArrowTypeError, pa.ArrowInvalid):  # Numbers among text, or huge integers among fractions.
        convert = str if kind == pa.string() else float
        return pa.array([None if each is None else convert(each) for each in values], kind)
