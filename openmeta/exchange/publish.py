"""Our runs to a server, each exactly once.

An upload carries a token that the server shows in its listings. Before a run is sent, or sent again after a lost
reply, the listing says whether it is there already. It is read afterwards too, since a copy of the cache may have
sent the same run meanwhile.
"""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from openmeta.data.task import Task
from openmeta.errors import InputError, ServerError
from openmeta.exchange.client import Client
from openmeta.exchange.failures import Refusal, Uncertain
from openmeta.exchange.identity import confirm_server
from openmeta.exchange.listing import RunListing
from openmeta.exchange.outbox import Outbox
from openmeta.exchange.outgoing import LONGEST_VALUE, Outgoing, Undeclared, as_own_flow, as_shared_flow
from openmeta.exchange.pull import mend_tasks, remote_id_of, task_on_server
from openmeta.exchange.uploads import Held, checked, existing_id, publish_flow, publish_tasks, tasks_to_upload
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription
from openmeta.exchange.wire.predictions import write_predictions
from openmeta.exchange.wire.runs import TAG, TIME_NAMES, RunDescription, as_evaluations
from openmeta.exchange.wire.tasks import LEARNING_CURVE, procedure_of
from openmeta.exchange.wire.traces import TraceRow, trace_parameters, write_trace_file
from openmeta.store.runs import LOCAL, RunQuery
from openmeta.store.store import Store

logger = logging.getLogger(__name__)
_TRANSIENT_CODES = (207, 210, 212, 214, 215, 223, 224)  # the server's own trouble in storing a run


@dataclass(frozen=True)
class Publication:
    """What `publish` would do. `skipped` are refused, each with its reason; `published` are on the server."""

    server: str
    run_ids: list[int] = field(default_factory=list)
    skipped: dict[int, str] = field(default_factory=dict)
    published: list[int] = field(default_factory=list)
    tasks: dict[int, str] = field(default_factory=dict)  # ours that would be uploaded, with their data

    def describe(self) -> str:
        lines = [f"{len(self.run_ids)} run(s) to upload to {self.server}"]
        if self.tasks:
            lines.append(f"with all the data of: {', '.join(self.tasks.values())}")
        if self.published:
            lines.append(f"{len(self.published)} already there")
        lines += [f"{count} skipped: {reason}" for reason, count in Counter(self.skipped.values()).items()]
        return "\n".join(lines)


def plan_publication(
    store: Store, client: Client, run_ids: Sequence[int], datasets: Sequence[str] = (), respell: bool = False
) -> Publication:
    """Makes no request. `datasets` names the local tasks whose data may be uploaded."""
    named = {store.tasks.find(name) for name in ([datasets] if isinstance(datasets, str) else datasets)}
    plan = Publication(client.name, tasks=tasks_to_upload(store, client, sorted(named), respell))
    entries = Outbox(store, client).entries()
    for run_id in dict.fromkeys(map(int, run_ids)):
        if run_id in entries and entries[run_id].remote_id is not None:
            plan.published.append(run_id)
        elif reason := _why_refused(store, client, run_id, named):
            plan.skipped[run_id] = reason
        else:
            plan.run_ids.append(run_id)
    return plan


def publish(
    store: Store,
    client: Client,
    run_ids: Sequence[int],
    *,
    datasets: Sequence[str] = (),
    tags: Sequence[str] = (),
    respell: bool = False,
) -> pd.DataFrame:
    """Upload what the server lacks, and return each run's `run_id`, `remote_id`, `state` and `reason`.

    The state is `queued`, `uploaded`, `scored`, `rejected` by the server, or `refused` by us. No local data is sent
    but that of the tasks named in `datasets`. If the server fails midway, the rest stays queued.
    The table's `attrs["unpublished_tasks"]` says why any of those tasks is not on the server.
    """
    client.require_key()
    _check_tags(tags := [tags] if isinstance(tags, str) else tags)
    plan, outbox = plan_publication(store, client, run_ids, datasets, respell), Outbox(store, client)
    if plan.run_ids or plan.tasks or plan.published:
        confirm_server(store, client)
    if not (plan.run_ids or plan.tasks):
        return _publish(store, client, outbox, plan, tags)
    # A dead server or a wrong key shows here, before anything is written.
    client.get("estimationprocedure/list", "estimationprocedures", len)
    mend_tasks(store, client, store.distinct(RunQuery(runs=plan.run_ids), "task_id"))
    with outbox.locked():  # Whoever had it before may have done some of the plan.
        return _publish(store, client, outbox, plan_publication(store, client, run_ids, datasets, respell), tags)


def _publish(store: Store, client: Client, outbox: Outbox, plan: Publication, tags: Sequence[str]) -> pd.DataFrame:
    entries = outbox.entries()
    doubtful = [each for each in plan.published if entries[each].attempts > 1]
    if plan.run_ids or plan.tasks:
        outbox.add(plan.run_ids, tags)
        logger.info("uploading %d run(s) to %s", len(plan.run_ids), client.name)
    held = publish_tasks(store, client, plan.tasks)
    _Uploader(store, client, outbox, held).send(plan.run_ids + doubtful)
    for run_id in plan.published:
        _add_tags(client, outbox, entries[run_id].remote_id, run_id, entries[run_id].tags, tags)
    if plan.run_ids or plan.published:
        outbox.refresh()
    table = outbox.table(plan.run_ids + plan.published)
    for row in table[table["reason"].notna() & (table["state"] == "scored")].itertuples():
        logger.warning("run %d: %s", row.run_id, row.reason)
    table = _with_refused(table, plan)
    table.attrs["unpublished_tasks"] = {plan.tasks[task_id]: each.reason for task_id, each in held.items()}
    return table


def queue_runs(store: Store, client: Client, run_ids: Sequence[int], tags: Sequence[str] = ()) -> pd.DataFrame:
    """Queue runs for a later `publish`, with no request and no key. The table is like that of `publish`."""
    _check_tags(tags)
    plan, outbox = plan_publication(store, client, run_ids), Outbox(store, client)
    outbox.add(plan.run_ids, tags)
    return _with_refused(outbox.table(plan.run_ids + plan.published), plan)


def _check_tags(tags: Sequence[str]) -> None:
    for tag in tags:
        if not TAG.fullmatch(tag):
            raise InputError(f"the tag {tag!r} must be 1 to 64 letters, digits, `_`, `-` or `.`")


def _with_refused(table: pd.DataFrame, plan: Publication) -> pd.DataFrame:
    rows = [*table.itertuples(index=False), *((run_id, None, "refused", why) for run_id, why in plan.skipped.items())]
    return pd.DataFrame(sorted(rows), columns=table.columns).astype({"remote_id": "Int64"})


def _why_refused(store: Store, client: Client, run_id: int, named_tasks: set[int]) -> str | None:
    run = store.runs.load(run_id)
    if run.origin != LOCAL:
        return f"the run came from {run.origin}, and only our own are published"
    if run.status != "ok":
        return "the run failed"
    if run.protocol != "standard":
        return "the run is optimistic: test labels influenced it, so it would corrupt the leaderboard"
    if not store.runs.has_predictions(run_id):
        return "the cache has the run's scores but not its predictions"
    if run.task_id not in named_tasks and remote_id_of(store, client, "task", run.task_id) is None:
        name = store.tasks.name(run.task_id)
        return (
            f"{client.name} does not have the task {name}; pull it from there, or upload its data with "
            f"--dataset {name} or with `openmeta publish-suite`"
        )
    return None


def _add_tags(
    client: Client, outbox: Outbox, remote_id: int | None, run_id: int, present: list[str], tags: Sequence[str]
) -> None:
    for tag in tags:
        if tag not in present:
            try:
                client.ask("run/tag", "run_tag", len, data={"run_id": remote_id, "tag": tag})
            except Refusal as refusal:
                if refusal.code != 473:  # It has the tag.
                    raise
            present = [*present, tag]
            outbox.update(run_id, tags=present)


class _Uploader:
    def __init__(self, store: Store, client: Client, outbox: Outbox, held_tasks: dict[int, Held]) -> None:
        self._store, self._client, self._outbox, self._held_tasks = store, client, outbox, held_tasks
        self._entries = outbox.entries()
        self._flows: dict[tuple[str, str], FlowDescription] = {}
        self._task = lru_cache(maxsize=4)(partial(task_on_server, store, client))

    def send(self, run_ids: list[int]) -> None:
        """Runs that share a setup on the server go together, so that one listing serves them all."""
        groups: dict[tuple[int, bool], dict[int, int]] = {}
        runs = {run_id: self._store.runs.load(run_id) for run_id in run_ids}
        for run_id, run in sorted(runs.items(), key=lambda pair: pair[1].task_id):
            if run.task_id in self._held_tasks:
                self._outbox.update(run_id, **self._held_tasks[run.task_id]._asdict())
            else:
                is_shared = self._store.setups.load(run.setup_id).flow.startswith("sklearn.")
                prepared = is_shared and _needs_preparing(self._task(run.task_id))
                groups.setdefault((run.setup_id, prepared), {})[run_id] = run.task_id
        for (setup_id, prepared), members in groups.items():
            setup = self._store.setups.load(setup_id)
            try:
                template = self._template(as_shared_flow(setup, prepared) or as_own_flow(setup), setup.expression)
            except (Refusal, xml.Malformed, Undeclared) as error:
                for run_id in members:
                    self._outbox.update(run_id, state="rejected", reason=str(error))
            else:
                self._send_group(template, members)

    def _template(self, outgoing: Outgoing, expression: str) -> RunDescription:
        key = (outgoing.flow.name, outgoing.flow.external_version)
        if key not in self._flows:
            self._flows[key] = publish_flow(self._client, outgoing.flow)
        flow = self._flows[key]
        fits = expression.isascii() and len(expression) <= LONGEST_VALUE
        template = RunDescription(0, flow.id, outgoing.settings(flow), expression if fits else "")
        checked("run", template.content())
        return template

    def _send_group(self, template: RunDescription, members: dict[int, int]) -> None:
        tasks = {run_id: remote_id_of(self._store, self._client, "task", each) or 0 for run_id, each in members.items()}
        attempts = {run_id: self._entries[run_id].attempts for run_id in members}
        pending = self._settle(template, tasks)
        for attempt in range(self._client.patience.attempts):
            if not pending:
                return
            pending = [run_id for run_id in pending if not self._upload(template, run_id, tasks[run_id], attempts)]
            if pending:
                self._client.pause(attempt)
            absent = self._settle(template, tasks)
            pending = [run_id for run_id in pending if run_id in absent]
        if pending:
            raise ServerError(
                f"{self._client.name} keeps failing to store run {pending[0]}; it stays queued, so publish again"
            )

    def _settle(self, template: RunDescription, tasks: dict[int, int]) -> list[int]:
        """The runs that the server lacks. Of several copies the first stays, so all who see them agree on which."""
        description = {"description": ("description.xml", checked("run", template.content()))}
        setup_id = self._client.ask("setup/exists", "setup_exists", existing_id, files=description)
        if setup_id is None:
            return list(tasks)
        listed = RunListing(self._client, {"task": sorted({*tasks.values()}), "setup": [setup_id]})
        if listed.problems:
            raise listed.problems[0]
        copies: dict[str, list[int]] = {}
        for run in sorted(listed.runs.values()):
            copies.setdefault(run.details, []).append(run.id)
        entries, absent = self._outbox.entries(), []
        for run_id in tasks:
            found, kept = copies.get(self._outbox.token(run_id), []), entries[run_id].remote_id
            if found and kept != found[0]:
                self._outbox.confirm(run_id, found[0])
            elif kept is None:
                absent.append(run_id)
            for extra in found[1:]:
                try:
                    self._outbox.delete_remote(extra)
                except Refusal as refusal:  # Another user's, or in a study.
                    logger.warning("run %d has the spare copy %d: %s", run_id, extra, refusal)
        return absent

    def _upload(self, template: RunDescription, run_id: int, remote_task: int, attempts: dict[int, int]) -> bool:
        """Whether the matter is settled, one way or the other."""
        files = self._files(template, run_id, remote_task)
        attempts[run_id] += 1
        self._outbox.update(run_id, attempts=attempts[run_id])
        try:
            self._outbox.confirm(run_id, self._client.upload("run", "upload_run", "run_id", files))
        except Uncertain as error:
            self._outbox.update(run_id, reason=str(error))
            return False
        except Refusal as refusal:
            if refusal.code in _TRANSIENT_CODES:
                return False
            self._outbox.update(run_id, state="rejected", reason=str(refusal), attempts=attempts[run_id] - 1)
        return True

    def _files(self, template: RunDescription, run_id: int, remote_task: int) -> dict[str, tuple[str, bytes]]:
        run, predictions = self._store.runs.load(run_id), self._store.runs.predictions(run_id)
        assert predictions is not None
        task = self._task(run.task_id)
        procedure = procedure_of(task.splits.procedure, task.dataset.kind)
        is_curve = procedure.task_type == LEARNING_CURVE
        # The server takes values only for folds that the procedure declares, and leave-one-out declares none.
        has_folds = procedure.type in ("crossvalidation", "holdout")
        places = [(*key[:2], key[2] if is_curve else None) for key in run.folds]
        parts = zip(run.folds.values(), places, strict=True) if has_folds else [(run.measures, ())]
        evaluations = (each for measures, place in parts for each in as_evaluations(measures, *place))
        times = [each for each in evaluations if each.name in TIME_NAMES.values()]
        description = replace(
            template,
            task_id=remote_task,
            details=self._outbox.token(run_id),
            tags=list(dict.fromkeys(["openmeta", *self._entries[run_id].tags])),
            evaluations=times,
        )
        files = {
            "description": ("description.xml", checked("run", description.content())),
            "predictions": ("predictions.arff", write_predictions(predictions, task)),
        }
        if not is_curve and (trace := _trace(self._store, run_id)):
            files["trace"] = ("trace.arff", write_trace_file(trace))
        return files


def _trace(store: Store, run_id: int) -> list[TraceRow]:
    """What a tuner scored in each fold. OpenML has no place for a trial that failed."""
    trials = store.rows(
        "SELECT repeat, fold, row_number() OVER (PARTITION BY repeat, fold ORDER BY search, number) - 1, "
        "parameters, score, selected FROM trials WHERE run_id = ? AND chooser = 'tune' AND score IS NOT NULL",
        (run_id,),
    )
    rows = [TraceRow(*trial)._replace(parameters=trace_parameters(json.loads(trial["parameters"]))) for trial in trials]
    return rows if any(row.parameters != "{}" for row in rows) else []


def _needs_preparing(task: Task) -> bool:
    table = task.dataset.X
    return bool(table.cardinalities.any() or np.isnan(table.values).any())
