"""Whole listings from a server that caps its pages and returns them in no fixed order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from itertools import islice
from threading import Thread
from typing import Any, TypeVar
from urllib.parse import quote
from xml.etree.ElementTree import Element

from openmeta.errors import ServerError
from openmeta.exchange.client import Client
from openmeta.exchange.failures import Refusal
from openmeta.exchange.wire.runs import ListedRun, ListedScore, read_run_list, read_score_list
from openmeta.store.batches import chunks

T = TypeVar("T")
R = TypeVar("R")
Filters = Mapping[str, int | str | Sequence[int] | None]

CONNECTIONS = 4
PAGE_ROWS = 10_000
# Web servers take addresses of about 8,000 characters, and an id has up to nine with its comma.
IDS_PER_REQUEST = 500
_PASSES = 40
_ROOTS = {"data": "data", "study": "study_list"}
_NO_RESULTS = {"data": 372, "task": 482, "flow": 500, "setup": 674, "run": 512, "evaluation": 542, "study": 599}


def page(client: Client, kind: str, filters: Filters, read: Callable[[Element], R], offset: int = 0) -> R:
    """One page. The server's error for an empty listing reads as a listing with no rows."""
    root, parts = _ROOTS.get(kind, f"{kind}s"), [kind, "list"]
    for name, value in filters.items():
        if isinstance(value, int | str):
            parts += [name, quote(str(value), safe="")]
        elif value is not None:
            if not value:  # To the server, an empty list of ids is no filter at all.
                return read(Element(root))
            parts += [name, ",".join(map(str, value))]
    parts += ["limit", str(1000 if kind == "setup" else PAGE_ROWS), "offset", str(offset)]
    try:
        return client.get("/".join(parts), root, read)
    except Refusal as refusal:
        if refusal.code != _NO_RESULTS[kind]:
            raise
        return read(Element(root))


def every_row(client: Client, kind: str, filters: Filters, read: Callable[[Element], list[Any]]) -> list[Any]:
    """The rows of all pages, by rising id, which each row begins with.

    However pages are ordered, their sizes add up to the number of rows. So while fewer different rows than
    that have been seen, some were skipped, and the pages are read again.
    """
    found: dict[int, Any] = {}
    for _ in range(_PASSES):
        total = _read_pages(client, kind, filters, read, found)
        if len(found) >= total:
            return [found[key] for key in sorted(found)]
    raise ServerError(f"{client.name} keeps shuffling its {kind} listing: {len(found):,} of {total:,} rows were seen")


def _read_pages(
    client: Client,
    kind: str,
    filters: Filters,
    read: Callable[[Element], list[Any]],
    found: dict[int, Any],
    at: int = 0,
) -> int:
    """Add the rows from offset `at` on to `found`, and return how many the listing has."""
    previous: list[int] = []
    while True:
        rows = page(client, kind, filters, read, at)
        found.update((row[0], row) for row in rows)
        at += len(rows)
        if len(rows) < PAGE_ROWS:
            return at
        if previous == (previous := [row[0] for row in rows]) and at > 10 * len(found):
            raise ServerError(f"{client.name} sends the same page of its {kind} listing whatever the offset")


class RunListing:
    """The runs that match some filters. `problems` says why, if `runs` may lack any."""

    def __init__(self, client: Client, filters: Filters) -> None:
        self._client = client
        self.runs: dict[int, ListedRun] = {}
        self.problems: list[ServerError] = []
        pending = _short_enough({**filters, "show_errors": "true"})
        while pending:
            pending = [part for parts in in_parallel(self._list, pending) for part in parts]

    def _list(self, filters: Filters) -> list[Filters]:
        """Narrower filters are returned if these match more than a page: deep offsets stall the server."""
        found: dict[int, ListedRun] = {}
        try:
            found.update((run.id, run) for run in page(self._client, "run", filters, read_run_list))
            if len(found) < PAGE_ROWS:
                return []
            for name in ("task", "flow", "setup"):
                if isinstance(ids := filters.get(name), list) and len(ids) > 1:
                    return [{**filters, name: part} for part in chunks(ids, -(-len(ids) // 16))]
            total = _read_pages(self._client, "run", filters, read_run_list, found, PAGE_ROWS)
            if len(found) < total:
                self._find_skipped(filters, found, total)
        except ServerError as error:
            self.problems.append(error)
        finally:
            self.runs.update(found)
        return []

    def _find_skipped(self, filters: Filters, found: dict[int, ListedRun], total: int) -> None:
        """Ask for each task that was seen; only if that is not enough, go through all the pages again."""
        task_ids = sorted({run.task_id for run in found.values()})
        parts = chunks(task_ids, min(max(len(task_ids) * PAGE_ROWS // (2 * total), 1), IDS_PER_REQUEST // 2))
        for narrowed in [*({**filters, "task": part} for part in parts if len(task_ids) > 1), filters]:
            if len(found) < total:
                found.update((run.id, run) for run in every_row(self._client, "run", narrowed, read_run_list))


def scores(client: Client, function: str, run_ids: Sequence[int]) -> dict[int, ListedScore]:
    """One measure of those runs that have it."""
    return {
        score.run_id: score
        for part in chunks(run_ids, IDS_PER_REQUEST)
        for score in page(client, "evaluation", {"function": function, "run": part}, read_score_list)
    }


def waiting(client: Client, unscored_ids: Sequence[int]) -> set[int]:
    """Those of the unscored runs that the server has not rejected: it lists no others unless asked to."""
    parts = chunks(unscored_ids, IDS_PER_REQUEST)
    return {run.id for part in parts for run in page(client, "run", {"run": part}, read_run_list)}


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order, over a few connections, and never far ahead of the caller."""
    remaining = iter(items)
    running = deque(_start(work, item) for item in islice(remaining, CONNECTIONS))
    while running:
        result = running.popleft().result()
        running.extend(_start(work, item) for item in islice(remaining, 1))
        yield result


def _start(work: Callable[[T], R], item: T) -> Future[R]:
    """In a daemon thread: an executor's would make Ctrl-C wait for a stalled server."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(work(item))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def _short_enough(filters: Filters) -> list[Filters]:
    lists = {name: ids for name, ids in filters.items() if isinstance(ids, list)}
    parts: list[Filters] = [filters]
    for name, ids in lists.items():
        parts = [{**part, name: chunk} for part in parts for chunk in chunks(ids, IDS_PER_REQUEST // len(lists))]
    return parts
