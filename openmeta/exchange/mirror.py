"""Others' results, from a server into the cache.

The runs are listed first. Setups and scores are then asked for by id, in batches that each fit on one page and
are stored as they arrive. So an interrupted pull keeps what it had, and the next asks only for the rest.
"""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from openmeta.data.kinds import REGRESSION, TASK_KINDS
from openmeta.errors import InputError, OpenMetaError, ServerError
from openmeta.exchange import listing
from openmeta.exchange.audit import record_audit
from openmeta.exchange.client import Client
from openmeta.exchange.failures import Refusal
from openmeta.exchange.fetch import fetch_qualities, fetch_run, fetch_study, fetch_task
from openmeta.exchange.identity import confirm_server, storing_ids
from openmeta.exchange.incoming import FlowReader
from openmeta.exchange.listing import IDS_PER_REQUEST, Filters, RunListing, in_parallel
from openmeta.exchange.outbox import Outbox
from openmeta.exchange.pull import record_suite, remote_ids
from openmeta.exchange.remote_flows import cached_flow, fetch_flow, find_flows, keep_flow
from openmeta.exchange.wire.flows import Setting, read_settings, read_setups
from openmeta.exchange.wire.runs import OUR_MARK, SCORE_NAMES, ListedRun, ListedScore, as_measures, with_synonyms
from openmeta.exchange.wire.tasks import TASK_TYPES, StudyDescription, kind_of
from openmeta.exchange.wire.traces import read_trace
from openmeta.measures.catalogue import MEASURES, REGRESSION_SYNONYMS, measure_name
from openmeta.store.batches import chunks
from openmeta.store.disks import DiskError
from openmeta.store.pulled import KnownRun, known_runs
from openmeta.store.runs import Run
from openmeta.store.store import Store

T = TypeVar("T")
R = TypeVar("R")
logger = logging.getLogger(__name__)

DEFAULT_MEASURES = ("accuracy", "auc", "kappa", "f_measure")
_MOST_FAILURES = 5
_OBJECTS_PER_COLLECTION = 100_000
_REGRESSION_MEASURES = (*REGRESSION_SYNONYMS.values(), "relative_absolute_error", "root_relative_squared_error")


@dataclass(frozen=True)
class PulledRuns:
    """`run_ids` are ours, for every run that matched. With `problems`, the result is partial."""

    run_ids: list[int]
    new: int
    problems: list[str] = field(default_factory=list)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """A page of XML is many small objects and no cycle; searching them for one took 40% of a pull's time."""
    usual = gc.get_threshold()
    if is_raised := 0 < usual[0] < _OBJECTS_PER_COLLECTION:
        gc.set_threshold(_OBJECTS_PER_COLLECTION, *usual[1:])
    try:
        yield
    finally:
        if is_raised:
            gc.set_threshold(*usual)


@_collecting_seldom()
def pull_runs(
    store: Store,
    client: Client,
    *,
    tasks: Sequence[int] = (),
    suite: int | str | None = None,
    study: int | str | None = None,
    flows: Sequence[int | str] = (),
    runs: Sequence[int] = (),
    tag: str | None = None,
    uploader: int | None = None,
    measures: Sequence[str] = DEFAULT_MEASURES,
    folds: bool = False,
    traces: bool = False,
    predictions: bool = False,
) -> PulledRuns:
    """Mirror the runs that meet all the conditions, with their parameters and their datasets' qualities.

    `tasks` and `suite` together name the tasks. `folds` fetches every measure of every fold, at one request a run.
    `predictions` does that too, pulls the tasks' data, and keeps the predictions that pass an audit.
    """
    wanted = ["accuracy", *map(_listed_measure, measures)]
    filters: dict[str, Any] = {
        "task": remote_ids("task", tasks) or None,
        "run": remote_ids("run", runs) or None,
        "uploader": None if uploader is None else remote_ids("uploader", [uploader]),
        "tag": tag or None,
    }
    if client.is_public and not (any(filters.values()) or flows or suite is not None or study is not None):
        raise InputError(f"{client.name} has millions of runs; name a task, suite, study, flow, run, tag or uploader")
    confirm_server(store, client)
    filters["flow"] = find_flows(client, flows) or None
    named = dict(filters)
    members = None if suite is None else fetch_study(client, suite)
    if members is not None:
        filters["task"] = list(dict.fromkeys([*(filters["task"] or ()), *members.task_ids]))
    if study is not None:
        _narrow(filters, fetch_study(client, study))
    found = RunListing(client, filters)
    if found.problems and not found.runs:
        raise found.problems[0]
    _check_ids(store, client, named, found)

    mirror = _Mirror(store, client, found)
    mirror.pull_scores(list(dict.fromkeys(wanted)))
    if folds or predictions:
        mirror.pull_details(predictions)
    if traces:
        mirror.pull_traces()
    if suite is not None and members is not None:
        record_suite(store, client, suite, members)
    return mirror.result()


def _listed_measure(text: str) -> str:
    name = measure_name(text)
    name = REGRESSION_SYNONYMS.get(name, name)
    if name not in SCORE_NAMES:
        way = "--folds" if name == "cpu_seconds" else "--predictions"
        raise InputError(f"OpenML's listings have no measure {name}; it comes with {way}")
    return name


def _narrow(filters: dict[str, Any], study: StudyDescription) -> None:
    """Old studies list no runs, only tasks and setups; and a suite lists tasks alone."""
    limits = {"run": study.run_ids} if study.run_ids else {"task": study.task_ids, "setup": study.setup_ids or None}
    for name, ids in limits.items():
        filters[name] = ids if ids is None or filters.get(name) is None else sorted({*ids} & {*filters[name]})


def _check_ids(store: Store, client: Client, named: Filters, found: RunListing) -> None:
    """In a listing, an unknown id looks like one without runs; asked for by itself, it is an error."""
    for kind, column, fetch in (
        ("task", "task_id", fetch_task),
        ("flow", "flow_id", fetch_flow),
        ("run", "id", fetch_run),
    ):
        ids = named[kind]
        if isinstance(ids, list) and not found.problems:
            absent = sorted(set(ids) - {getattr(run, column) for run in found.runs.values()})
            for each in absent[:10]:
                if store.aliases.find(client.name, kind, each) is None:
                    fetch(client, each)


class _Mirror:
    def __init__(self, store: Store, client: Client, found: RunListing) -> None:
        self._store, self._client, self._server = store, client, client.name
        self._problems: list[OpenMetaError] = list(found.problems)
        self._runs = [run for _, run in sorted(found.runs.items()) if run.task_type in TASK_TYPES]
        if others := len(found.runs) - len(self._runs):
            logger.warning("left out %d run(s) on tasks that are neither classification nor regression", others)
        Outbox(store, client).adopt(self._runs)
        self._known = known_runs(store, client.name)
        self._new = 0
        self._readers: dict[int, FlowReader] = {}
        self._task_ids: dict[tuple[int, bool], int] = {}

    def result(self) -> PulledRuns:
        known = [self._known[run.id] for run in self._runs if run.id in self._known]
        if self._problems and not known:
            raise self._problems[0]
        if self._problems:
            logger.warning(
                "this result is partial: the cache has %d of the %d runs that were listed, and %d request(s) failed "
                "(%s); pull again for the rest",
                *(len(known), len(self._runs), len(self._problems), self._problems[0]),
            )
        if unscored := sum(each.status == "unscored" for each in known):
            logger.warning("%s has not scored %d of these runs yet", self._server, unscored)
        return PulledRuns(list(dict.fromkeys(each.run_id for each in known)), self._new, list(map(str, self._problems)))

    def pull_scores(self, measures: list[str]) -> None:
        def lacks_any(run: ListedRun) -> bool:
            known = self._known.get(run.id)
            if known is None or known.status == "unscored":
                return True
            return known.status == "ok" and not known.is_own and not known.asked.issuperset(measures)

        runs = list(filter(lacks_any, self._runs))
        setup_ids = self._pull_setups(runs)
        runs = [run for run in runs if self._setup_key(run) in setup_ids]
        by_kind = ([run for run in runs if kind_of(run.task_type) == kind] for kind in TASK_KINDS)
        batches = [batch for alike in by_kind for batch in chunks(alike, IDS_PER_REQUEST)]
        for done, (batch, (scores, waiting)) in enumerate(
            self._each(lambda each: self._scores(each, measures), batches)
        ):
            with storing_ids(self._store, self._client):
                rows = [self._row(run, setup_ids[self._setup_key(run)], scores, run.id in waiting) for run in batch]
                self._remember(
                    zip(batch, self._store.runs.put_many(rows), (row.status for row in rows), strict=True), measures
                )
            if done % 20 == 19:
                logger.info("stored %d of %d batches of runs from %s", done + 1, len(batches), self._server)
        self._pull_qualities()

    def pull_details(self, with_predictions: bool) -> None:
        """Per-fold listings have no labels and no order, so each run's own description is read."""
        asked = ["folds", "predictions"] if with_predictions else ["folds"]
        for run, description in self._each(lambda each: fetch_run(self._client, each.id), self._lacking(asked[-1])):
            run_id = self._known[run.id].run_id
            measures, folds = as_measures(description.evaluations, kind_of(run.task_type))
            self._store.runs.update(run_id, replace(self._store.runs.load(run_id), measures=measures, folds=folds))
            try:
                if with_predictions and (findings := record_audit(self._store, self._client, run_id, description)):
                    logger.warning("run %d of %s: %s", run.id, self._server, "; ".join(findings.values()))
            except DiskError:
                raise
            except OpenMetaError as error:
                self._problems.append(error)
            else:
                self._remember([(run, run_id, "ok")], asked)

    def pull_traces(self) -> None:
        def fetch(run: ListedRun) -> list[Any]:
            try:
                return self._client.get(f"run/trace/{run.id}", "trace", read_trace)
            except Refusal as refusal:
                if refusal.code != 572:  # The run has none.
                    raise
                return []

        for run, rows in self._each(fetch, self._lacking("trace")):
            run_id = self._known[run.id].run_id
            with self._store.transaction():
                self._store.runs.put_parts(run_id, trace=rows)
                self._remember([(run, run_id, "ok")], ["trace"])

    def _lacking(self, part: str) -> list[ListedRun]:
        return [
            run
            for run in self._runs
            if (known := self._known.get(run.id)) and known.status == "ok" and not (known.is_own or part in known.asked)
        ]

    def _each(self, fetch: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
        """The items that could be fetched. A server that has failed several times is left in peace."""

        def attempt(item: T) -> list[tuple[T, R]]:
            try:
                failures = sum(not isinstance(each, Refusal | InputError) for each in self._problems)
                return [(item, fetch(item))] if failures < _MOST_FAILURES else []
            except ServerError as error:
                self._problems.append(error)
                return []

        return (pair for pairs in in_parallel(attempt, items) for pair in pairs)

    def _remember(self, stored: Iterable[tuple[ListedRun, int, str]], asked: Iterable[str]) -> None:
        """Each run comes with our id for it and its status. Of one without scores, nothing counts as asked for."""
        nothing, these = frozenset[str](), frozenset(asked)
        alike: dict[frozenset[str], list[tuple[int, int]]] = {}
        for run, run_id, status in stored:
            parts = these if status == "ok" else nothing
            if earlier := self._known.get(run.id):
                parts |= earlier.asked
            self._new += earlier is None
            self._known[run.id] = KnownRun(run_id, False, status, parts)
            alike.setdefault(parts, []).append((run.id, run_id))
        for parts, ids in alike.items():
            self._store.aliases.put_many(self._server, "run", ids, {"asked": sorted(parts)})

    def _setup_key(self, run: ListedRun) -> str:
        """Under a flow that we share with others, our runs have a setup of their own."""
        reader = self._readers.get(run.flow_id) if run.details.startswith(OUR_MARK) else None
        return f"{run.setup_id}:ours" if reader and reader.could_be_ours else str(run.setup_id)

    def _pull_setups(self, runs: list[ListedRun]) -> dict[str, int]:
        """Our id for each `_setup_key`."""
        flows = {flow_id: cached_flow(self._store, self._server, flow_id) for flow_id in {run.flow_id for run in runs}}
        unkept = {flow_id for flow_id, flow in flows.items() if flow is None}
        flows.update(self._each(lambda flow_id: fetch_flow(self._client, flow_id), sorted(unkept)))
        self._readers = {flow_id: FlowReader(flow) for flow_id, flow in flows.items() if flow}
        known = self._store.aliases.ids(self._server, "setup")
        missing = {
            key: run for run in runs if run.flow_id in self._readers and (key := self._setup_key(run)) not in known
        }
        for batch, fetched in self._each(self._settings, chunks(list(missing.items()), IDS_PER_REQUEST)):
            setups = [self._readers[run.flow_id].setup(*found) for (_, run), found in zip(batch, fetched, strict=True)]
            with storing_ids(self._store, self._client):
                added = dict(zip((key for key, _ in batch), self._store.setups.add_many(setups), strict=True))
                self._store.aliases.put_many(self._server, "setup", added.items())
                known |= added
                for key, run in batch:
                    if run.flow_id in unkept:
                        unkept.remove(run.flow_id)
                        keep_flow(self._store, self._server, self._readers[run.flow_id].flow, known[key])
        return known

    def _settings(self, batch: list[tuple[str, ListedRun]]) -> list[tuple[list[Setting], str]]:
        settings = listing.page(
            self._client, "setup", {"setup": sorted({run.setup_id for _, run in batch})}, read_setups
        )
        for _, run in batch:
            if run.setup_id not in settings:
                settings[run.setup_id] = self._client.get(f"setup/{run.setup_id}", "setup_parameters", read_settings)
        return [
            (settings[run.setup_id], "" if key.isdigit() else fetch_run(self._client, run.id).setup_string)
            for key, run in batch
        ]

    def _scores(
        self, batch: list[ListedRun], measures: list[str]
    ) -> tuple[dict[str, dict[int, ListedScore]], set[int]]:
        """Return each measure by run, and the runs that still wait to be scored. Every scored run has the first."""
        if kind_of(batch[0].task_type) == REGRESSION:
            suited = [name for name in measures if REGRESSION in MEASURES[name].kinds]
            measures = list(dict.fromkeys([*_REGRESSION_MEASURES, *suited]))
        ids = [run.id for run in batch if not run.error_message]
        scores = {measures[0]: listing.scores(self._client, SCORE_NAMES[measures[0]], ids)}
        scored = sorted(scores[measures[0]])
        for name in measures[1:]:
            scores[name] = listing.scores(self._client, SCORE_NAMES[name], scored)
        if "recall" in scores:  # Its name in older runs.
            scores["recall"] |= listing.scores(self._client, "recall", sorted({*scored} - {*scores["recall"]}))
        return scores, listing.waiting(self._client, sorted({*ids} - {*scored}))

    def _row(self, run: ListedRun, setup_id: int, scores: dict[str, dict[int, ListedScore]], is_waiting: bool) -> Run:
        score, kind = next(iter(scores.values())).get(run.id), kind_of(run.task_type)
        status, reason = "ok", None
        if score is None:
            status = "unscored" if is_waiting else "failed"
            reason = None if is_waiting else run.error_message or "the server rejected its predictions"
        if (key := (run.task_id, score is None)) not in self._task_ids:
            dataset = () if score is None else (score.dataset_id, score.dataset_name)
            self._task_ids[key] = self._store.tasks.stub(self._server, run.task_id, *dataset)
            self._store.tasks.set_kind(self._task_ids[key], kind)
        values = {
            name: each.value for name, found in scores.items() if (each := found.get(run.id)) and each.value is not None
        }
        row = (self._task_ids[key], setup_id, self._server, str(run.id), status, reason)
        return Run(*row, measures=with_synonyms(values, kind), created=run.uploaded or None)

    def _pull_qualities(self) -> None:
        store, server = self._store, self._server
        tasks = filter(None, (store.aliases.find(server, "task", each) for each in {run.task_id for run in self._runs}))
        described = store.column("SELECT DISTINCT dataset_id FROM qualities WHERE source = ?", (server,))
        lacking = {*map(store.tasks.dataset_id, tasks)} - {*described}
        ids = {key: each for key, each in store.aliases.ids(server, "dataset").items() if each in lacking}
        for key, values in self._each(lambda each: fetch_qualities(self._client, int(each)), filter(str.isdigit, ids)):
            store.qualities.put(ids[key], server, values)
