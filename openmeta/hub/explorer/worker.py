"""The process behind a `Sandbox`: a line of JSON in, a line of JSON out."""

import json
import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from logging.handlers import BufferingHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO, TextIO

import pandas as pd

from openmeta.analysis.dataset_names import analyze_named
from openmeta.analysis.tables import format_table, id_ranges
from openmeta.errors import InputError
from openmeta.hub.explorer import limits
from openmeta.hub.explorer.confinement import confine
from openmeta.store.hub.read_only import ReadOnlyStore
from openmeta.store.runs import RunQuery

_MOST_WARNINGS = 1000
_EXACT = ("value", "best_value", "lowest", "highest")  # Columns of parameters' values, which are not rounded.
_MOST_LINKS = 200


def _answer_query(store: ReadOnlyStore, query: str, rows: int, format: str) -> dict[str, Any]:
    is_cut = False

    def fetch(cursor: Iterable[Any]) -> list[Any]:
        nonlocal is_cut
        kept: list[Any] = []
        characters = 0
        for row in cursor:
            characters += sum(len(str(value)) for value in row if value is not None)
            if is_cut := len(kept) == rows or characters > limits.RESULT_CHARACTERS:
                break
            kept.append(row)
        return kept

    frame = store.bounded_table(query, fetch, limits.VALUE_BYTES, limits.QUERY_MEBIBYTES * 2**20 // 2)
    return _table(frame, format) | {"is_cut": is_cut}


def _answer_analysis(
    store: ReadOnlyStore, name: str, arguments: list[str], options: dict[str, Any], rows: int, format: str
) -> dict[str, Any]:
    # What the command would say on its standard error is for the visitor, not for the hub's owner.
    warnings, log = BufferingHandler(_MOST_WARNINGS), logging.getLogger("openmeta")
    warnings.setLevel(logging.WARNING)
    log.addHandler(warnings)
    try:
        result = analyze_named(store, name, *arguments, **options)
    finally:
        log.removeHandler(warnings)
    if result.typeset and format == "html":
        table = {"table": _without_styles(result.typeset(format)), "rows": len(result.table), "is_cut": False}
    else:
        table = _table(result.table.head(rows), format) | {"is_cut": len(result.table) > rows}
    if format == "csv":
        return table
    notes = [*result.notes, *(record.getMessage() for record in warnings.buffer)]
    if count := len(store.qualities.unstored):
        notes.append(
            f"The qualities of {count} dataset(s) were computed for this page and not stored, so the SQL does not "
            "find them. `openmeta analyze` stores them."
        )
    words = {"title": result.title, "summary": result.summary, "text": result.text, "notes": notes}
    runs = RunQuery(runs=result.run_ids)
    about = {
        name: [list(row) for row in store.rows(f"{runs.select(f'DISTINCT {columns}')} ORDER BY 1 LIMIT {_MOST_LINKS}")]
        for name, columns in {"flows": "flow", "tasks": "task, task_id"}.items()
    }
    return table | words | about | {"svg": result.svg(), "sql": result.sql, "runs": id_ranges(result.run_ids)}


def _table(frame: pd.DataFrame, format: str) -> dict[str, Any]:
    if format == "html":
        frame = frame.copy()
        for place in (place for place, name in enumerate(frame) if name in _EXACT):
            exact = frame.iloc[:, place].map(lambda each: f"{each:.12g}" if isinstance(each, float) else each, "ignore")
            frame.isetitem(place, exact)
    text = format_table(frame, format)
    return {"table": _without_styles(text) if format == "html" else text, "rows": len(frame)}


def _without_styles(table: str) -> str:
    """The pages allow no inline style. A cell's own quotes are escaped, so none matches."""
    return table.replace(' style="text-align:', ' class="')


def _reply(answer: Callable[..., dict[str, Any]], folder: Path, order: dict[str, Any]) -> dict[str, Any]:
    try:
        with ReadOnlyStore(folder) as store:
            reply = answer(store, **order)
        if order["format"] == "csv" and reply["is_cut"]:  # A file has no place to say that rows are missing.
            most = f"{order['rows']:,} rows and {limits.RESULT_CHARACTERS:,} characters"
            raise InputError(f"a download may have {most} at most; ask for less, or use `openmeta sql` or `analyze`")
        return reply
    except InputError as error:
        return {"refusal": str(error).replace(f"{folder}{os.sep}", "")}
    except MemoryError:
        return {"refusal": "this was stopped, since it needs more memory than the explorer allows"}
    except Exception:
        return {"failure": traceback.format_exc()}


class _Progress(logging.Handler):
    """Passes on what the command would tell of its work."""

    def __init__(self, replies: TextIO, folder: Path) -> None:
        super().__init__()
        self._replies, self._folder = replies, folder

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage().replace(f"{self._folder}{os.sep}", "")
        print(json.dumps({"progress": text}), file=self._replies, flush=True)


def _listen(source: BinaryIO, orders: SimpleQueue[bytes]) -> None:
    for line in source:
        orders.put(line)
    os._exit(0)  # The hub has gone, and nobody else would stop an endless query.


def main(kind: str, folder: Path) -> None:
    source, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # On Windows, loading a library can wait for a read of this to end.
    os.dup2(2, 1)  # What a library prints must not get among the replies.
    orders: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(source, orders), daemon=True).start()
    if kind == "analysis":
        confine(folder)
        logging.getLogger("openmeta").setLevel(logging.INFO)
        logging.getLogger("openmeta").addHandler(_Progress(replies, folder))
    reply: dict[str, Any] = {"started": True}  # The first says that the process is ready.
    while True:
        print(json.dumps(reply), file=replies, flush=True)
        reply = _reply(_answer_query if kind == "query" else _answer_analysis, folder, json.loads(orders.get()))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
