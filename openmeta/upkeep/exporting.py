"""The public views as Parquet or CSV files, and the way to an ASlib scenario."""

import csv
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from openmeta.data.kinds import CLASSIFICATION
from openmeta.errors import InputError, unknown
from openmeta.lookup.filters import run_query, why_none
from openmeta.lookup.flows import flow_names
from openmeta.measures.catalogue import DEFAULT_MEASURES
from openmeta.store import schema
from openmeta.store.aliases import PUBLIC_SERVER
from openmeta.store.outputs import Outputs
from openmeta.store.runs import RunQuery
from openmeta.store.runs.table import csv_lines, write_view
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

_FORMATS = ("parquet", "csv", "aslib")
_OTHER_FORMATS = ("arff", "db", "gz", "json", "sqlite", "tsv", "xlsx", "zip")
_COLUMNS_IN_FORMAT_1 = 44  # of `results`


def export(
    store: Store,
    server: str,
    out: Path,
    format: str | None,
    *,
    measure: str | None = None,
    lower_is_better: bool = False,
    force: bool = False,
    **filters: Any,
) -> list[Path]:
    """Write a file per view in the folder `out`, or `results` alone if `out` is named like a table; return them."""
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
    with store.snapshot():
        if chosen != RunQuery() and not store.has_runs(chosen):
            raise InputError(why_none(store, chosen))
        if not store.value("SELECT 1 FROM tasks UNION ALL SELECT 1 FROM instances LIMIT 1"):
            raise InputError(f"{store.folder} is empty")
        if format == "aslib":
            from openmeta.upkeep.aslib import write_scenario

            names = flow_names(filters.get("flows") or ())
            measure = measure or DEFAULT_MEASURES[min(store.distinct(chosen, "kind"), default=CLASSIFICATION)]
            return write_scenario(store, out, chosen, names, measure, lower_is_better, force)
        folder = out.parent if is_file else out
        files = {"results": out.name} if is_file else {view: f"{view}.{format}" for view in schema.views()}
        outputs = Outputs(folder, force, partial(_unrecorded_export, store, folder, files))
        paths = outputs.write({name: partial(write_view, store, view, chosen, format) for view, name in files.items()})
        if is_file:
            _warn_of_ids(store, chosen)
        return paths


def _warn_of_ids(store: Store, query: RunQuery) -> None:
    """The table has a task's number without its server, and `import` takes a number for one of openml.org."""
    numbered = [
        (task_id, name) for task_id, name in store.rows(query.select("DISTINCT task_id, task")) if name.isdigit()
    ]
    servers = {server for task_id, name in numbered for server, key in store.aliases.of("task", task_id) if key == name}
    if others := sorted(servers - {PUBLIC_SERVER}):
        logger.warning("some tasks' numbers are ids of %s, so `import` needs --ids-of to read them", ", ".join(others))


def _unrecorded_export(store: Store, folder: Path, files: dict[str, str]) -> Iterator[str]:
    """Yield the files that an export from format 1 left, going by their columns. Edits show in a CSV's rows."""
    views = store.views()
    with suppress(OSError, ValueError, csv.Error, pa.ArrowException):
        if len(_columns(folder / files["results"])) != _COLUMNS_IN_FORMAT_1:
            return
        for view, name in files.items():
            path = folder / name
            if path.is_file() and (columns := _columns(path)) and set(columns) <= set(views[view]):
                rows = store.rows(f"SELECT {', '.join(columns)} FROM {view}") if path.suffix.lower() == ".csv" else None
                if rows is None or _lines(path.read_bytes().decode()) <= _lines("".join(csv_lines([columns, *rows]))):
                    yield name


def _columns(path: Path) -> list[str]:
    if path.suffix.lower() == ".parquet":
        found = pq.read_schema(path)
        return [] if found.metadata else found.names  # What pandas has rewritten has metadata.
    with path.open(encoding="utf-8", newline="") as file:
        return next(csv.reader(file), [])


def _lines(text: str) -> set[str]:
    return set(text.splitlines())
