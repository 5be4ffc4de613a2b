"""Import other people's scores and qualities from files."""

from __future__ import annotations

import itertools
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from openmeta.errors import InputError, unknown
from openmeta.flows.names import short_name
from openmeta.flows.setup import Scalar, Setup
from openmeta.importing.aslib import read_scenario
from openmeta.importing.layouts import Contents, Key, SetupName, read_table, read_task_map
from openmeta.importing.origins import Source, is_taken, write_runs
from openmeta.importing.result_table import Hints, ResultTable
from openmeta.memo import content_key
from openmeta.store import imported
from openmeta.store.aliases import PUBLIC_SERVER, USER, server_name
from openmeta.store.runs import LOCAL, Run, RunQuery
from openmeta.store.store import Store

_log = logging.getLogger(__name__)

# The dot tells `2361_weka.OneR` from a name such as `3_layer_net`.
_NUMBERED_SETUP = re.compile(r"(\d+)_(\w+\..+)")
_VERSIONED_FLOW = re.compile(r"(\w+\..+)\((\d+)\)")  # weka.J48(2), as OpenML's exports have it
_FAILED_AUDIT = {"imported": "the table says that this run failed its audit"}


@dataclass(frozen=True)
class ImportSummary:
    """What a file held. `str()` of it is the report for the user."""

    origin: str
    suite: str | None  # None if the file named no task
    tasks: int
    setups: int
    runs: int
    new_runs: int
    changed_runs: int  # known from an earlier import under this origin, with other scores
    withdrawn_runs: int  # of an earlier import, which the file no longer has
    skipped: int  # rows or cells without a result
    datasets_with_qualities: int
    detected: tuple[str, ...]  # a line per table: the meaning that each column was given

    def __str__(self) -> str:
        parts = []
        if self.runs:
            changed = f", {self.changed_runs:,} changed" if self.changed_runs else ""
            parts.append(f"{self.runs:,} runs ({self.new_runs:,} new{changed}) of {self.setups:,} setups")
        if self.datasets_with_qualities:
            parts.append(f"the qualities of {self.datasets_with_qualities:,} datasets")
        sentences = [f"Imported {' and '.join(parts)} under the origin {self.origin!r}."]
        if self.suite:
            sentences.append(f"The {self.tasks:,} tasks are in the suite {self.suite!r}.")
        if self.withdrawn_runs:
            sentences.append(f"Removed {self.withdrawn_runs:,} runs that the file no longer has.")
        if self.skipped:
            sentences.append(f"Skipped {self.skipped:,} entries without a result.")
        return "\n".join([*self.detected, " ".join(sentences)])


def import_results(
    store: Store,
    path: str | Path,
    *,
    task: str | None = None,
    dataset: str | None = None,
    flow: str | None = None,
    score: str | None = None,
    measure: str | None = None,
    status: str | None = None,
    parameters: Sequence[str] = (),
    ignore: Sequence[str] = (),
    percent: bool = False,
    kind: Literal["scores", "qualities"] | None = None,
    task_map: str | Path | None = None,
    suite: str | None = None,
    origin: str | None = None,
    server: str = PUBLIC_SERVER,
) -> ImportSummary:
    """Import an ASlib folder, or a table of scores or qualities: all of it, or on any error nothing.

    `task`, `dataset`, `score`, `status`, `parameters` and `ignore` name columns; usual names need no option. `flow`
    and `measure` name a column or, if there is none, the one flow or measure of the table. `percent` says that scores
    run to 100. `task_map` is a table of each task's dataset. `suite` and `origin` default to the file's stem, and
    `server` says whose ids the numbers are.
    """
    path = Path(path).expanduser()
    if kind not in (None, "scores", "qualities"):
        raise unknown("kind", kind, ["scores", "qualities"])
    server = server_name(server)
    if (name := origin or _stem(path)) in (LOCAL, PUBLIC_SERVER, server):
        raise InputError(f"imported results cannot have the origin {name!r}, which is taken; give another --origin")

    hints = Hints(kind, task, dataset, flow, score, measure, status, _names(parameters), _names(ignore), percent)
    contents = Contents()
    if path.is_dir():
        read_scenario(path, hints, contents)
    else:
        read_table(ResultTable(path, hints.ignore), hints, contents)
    mapped: dict[str, Key] = {}
    if task_map is not None:
        mapped, properties = read_task_map(ResultTable(Path(task_map)))
        for name, values in properties.items():
            contents.properties[name] = values | contents.properties.get(name, {})
    with store.transaction():
        writer = _Writer(store, server, mapped, contents)
        return writer.write(Source.of(path), origin, _stem(path), suite)


def _stem(path: Path) -> str:
    return path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem


def _names(columns: Sequence[str]) -> Sequence[str]:
    return [columns] if isinstance(columns, str) else columns


class _Writer:
    def __init__(self, store: Store, server: str, mapped: dict[str, Key], contents: Contents) -> None:
        self._store, self._server, self._mapped, self._contents = store, server, mapped, contents

    def write(self, source: Source, given_origin: str | None, stem: str, suite: str | None) -> ImportSummary:
        store, contents = self._store, self._contents
        origin = given_origin or stem
        keys = dict.fromkeys([*(row.key for row in contents.scores), *(key for key in contents.qualities if key.task)])
        shared_ids = {key: self._task_id(key) for key in keys}
        setup_ids = self._add_setups(list(dict.fromkeys(row.setup for row in contents.scores)), origin)
        for number in itertools.count(2):
            task_ids = self._own_instances(shared_ids, origin, is_added=False)
            if given_origin or not is_taken(store, source, self._runs(origin, task_ids, setup_ids)):
                break
            origin = f"{stem}-{number}"
        if origin not in (given_origin, stem):
            _log.warning("the origin %r is that of another table, so this one is called %r", stem, origin)
        task_ids = self._own_instances(shared_ids, origin, is_added=True)
        suite = suite or (stem if given_origin else origin)
        if own := sum(not key.task.isdigit() and store.tasks.has_data(task_ids[key]) for key in keys):
            _log.warning("%d names are those of tasks in the cache; the results are taken to be on their folds", own)
        for key, task_id in task_ids.items():
            store.tasks.set_properties(task_id, self._properties(key, task_id, origin, suite))
            if kind := contents.kinds.get(key.task):
                imported.set_kind(store, task_id, kind)
        if task_ids:
            store.tasks.add_suite(suite, task_ids.values())
        dataset_ids = {
            key: store.tasks.dataset_id(task_ids[key]) if key.task else self._dataset_id(key)
            for key in contents.qualities
        }
        version = f"file {content_key(source.path)[:8]}"
        imported.withdraw_qualities(store, origin, version, dataset_ids.values())
        for key, values in contents.qualities.items():
            reasons = {name: "the file gives no value" for name, value in values.items() if value is None}
            store.qualities.put(dataset_ids[key], origin, values, reasons, version)
        for measure, higher_is_better in contents.higher_is_better.items():
            store.runs.set_direction(measure, higher_is_better)

        new, changed, withdrawn = write_runs(store, source, self._runs(origin, task_ids, setup_ids))
        if changed:
            _log.warning("%d runs of the origin %r had other scores, which are replaced", changed, origin)
        return ImportSummary(
            origin=origin,
            suite=suite if task_ids else None,
            tasks=len(set(task_ids.values())),
            setups=len(set(setup_ids.values())),
            runs=len(contents.scores),
            new_runs=new,
            changed_runs=changed,
            withdrawn_runs=withdrawn,
            skipped=contents.skipped,
            datasets_with_qualities=len(contents.qualities),
            detected=tuple(contents.detected),
        )

    def _runs(self, origin: str, task_ids: dict[Key, int], setup_ids: dict[SetupName, int]) -> list[Run]:
        return [
            Run(
                task_ids[row.key],
                setup_ids[row.setup],
                origin,
                # Two ids can mean one task of ours, and the run of each must stay.
                origin_key=f"{row.key.task or row.key.dataset}/{row.repetition}",
                status="ok" if row.measures else "failed",
                reason=row.failure,
                protocol=row.protocol,
                measures=row.measures,
                audit=_FAILED_AUDIT if row.failed_audit else {},
            )
            for row in self._contents.scores
        ]

    def _own_instances(self, task_ids: dict[Key, int], origin: str, is_added: bool) -> dict[Key, int]:
        """Replace the instances of other scenarios, which have other folds, features, solvers and cutoffs."""
        if not self._contents.is_scenario:
            return task_ids
        foreign = imported.foreign_instances(self._store, origin)
        names = {key: f"{key.task}@{origin}" for key, task_id in task_ids.items() if task_id in foreign}
        if is_added:
            return task_ids | {key: self._store.tasks.stub(USER, name, name) for key, name in names.items()}
        return task_ids | {key: self._store.aliases.find(USER, "task", name) or 0 for key, name in names.items()}

    def _properties(self, key: Key, task_id: int, origin: str, suite: str) -> dict[str, Scalar]:
        """Return a task's properties. If it is in an earlier scenario, its folds are named `cv_fold@SUITE`."""
        properties = self._contents.properties.get(key.task, {})
        if not self._contents.is_scenario:
            return properties
        stored = self._store.tasks.properties(task_id)
        # Format 1 kept folds without their scenario's name.
        is_own = "cv_fold" not in stored or self._store.has_runs(RunQuery(tasks=[task_id], origin=origin))
        if stored.get("scenario", is_own and origin) == origin:
            return properties | {"scenario": origin}
        return {f"{name}@{suite}" if name.startswith("cv_fold") else name: each for name, each in properties.items()}

    def _task_id(self, key: Key) -> int:
        """Return the task, made if it is new. A number is the server's id, and any other key is a name."""
        task, dataset, dataset_name = self._mapped.get(key.task, key)
        task = task or (f"dataset-{dataset}" if dataset.isdigit() else dataset)
        if named := self._store.aliases.find(USER, "task", task):
            return named
        if dataset.isdigit():
            return self._store.tasks.stub(self._server, task, dataset, dataset_name or None)
        if task.isdigit():
            # Several datasets of a server can share a name, so a name alone joins no tasks.
            return self._store.tasks.stub(self._server, task, None, dataset_name or dataset or None)
        return self._store.tasks.stub(USER, task, dataset or task)

    def _dataset_id(self, key: Key) -> int:
        if named := self._store.aliases.find(USER, "task", key.dataset):
            return self._store.tasks.dataset_id(named)
        server = self._server if key.dataset.isdigit() else USER
        return self._store.tasks.dataset_stub(server, key.dataset, key.dataset_name or None)

    def _add_setups(self, names: list[SetupName], origin: str) -> dict[SetupName, int]:
        # A parameter that all of a flow's setups share would only lengthen their expressions.
        shared: dict[str, set[tuple[str, Scalar]]] = {}
        counts = Counter(name.flow for name in names)
        for name in names:
            shared.setdefault(name.flow, set(name.parameters)).intersection_update(name.parameters)
        setups = [self._setup(name, shared[name.flow] if counts[name.flow] > 1 else set()) for name in names]
        versions = Counter(setup.key for setup in setups)
        for position, (name, setup) in enumerate(zip(names, setups, strict=True)):
            spelled = _VERSIONED_FLOW.fullmatch(setup.flow)
            flow, version = spelled.groups() if spelled else (setup.flow, name.version)
            # Format 1 stored no versions. Its setups stay in use where they are known to stand for one.
            known = self._store.setups.find(setup) if version and versions[setup.key] == 1 else None
            if version and not (known and (spelled or self._store.has_runs(RunQuery(setups=[known], origin=origin)))):
                setups[position] = replace(setup, flow=flow, version=version, learner=short_name(flow) or "")
        return dict(zip(names, self._store.setups.add_many(setups), strict=True))

    def _setup(self, name: SetupName, unsaid: set[tuple[str, Scalar]]) -> Setup:
        flow, number = name.flow, name.setup if name.setup.isdigit() else ""
        if numbered := _NUMBERED_SETUP.fullmatch(flow):
            number, flow = numbered.groups()
        expression = f"{number}_{flow}" if number else name.setup or flow
        distinction = f"setup {number} of {self._server}" if number else f"imported as {expression}"
        settings = ", ".join(f"{pair[0]}={pair[1]}" for pair in name.parameters if pair not in unsaid)
        return Setup(
            flow=flow,
            expression=f"{expression}({settings})" if settings and not name.setup else expression,
            parameters=dict(name.parameters),
            learner=short_name(flow) or "",
            distinction=distinction,
        )
