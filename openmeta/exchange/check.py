"""First contact with a server: each kind of request that we rely on, tried in a cache that is then thrown away."""

import secrets
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from openmeta.data.readers import dataset_from_frame
from openmeta.data.splits import make_splits
from openmeta.data.task import Task
from openmeta.errors import InputError, OpenMetaError, ServerError
from openmeta.exchange import listing
from openmeta.exchange.audit import audit_run
from openmeta.exchange.client import Client
from openmeta.exchange.failures import Refusal, Unreachable
from openmeta.exchange.mirror import pull_runs
from openmeta.exchange.outbox import Outbox
from openmeta.exchange.publish import publish
from openmeta.exchange.pull import pull_suite, pull_tasks, remote_id_of
from openmeta.exchange.search import read_task_list
from openmeta.exchange.studies import publish_suite
from openmeta.exchange.uploads import delete_upload, publish_tasks
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.runs import OUR_MARK, read_run_list, read_score_list
from openmeta.exchange.wire.tasks import LISTED_PROCEDURES, read_study
from openmeta.flows.resolve import resolve
from openmeta.runner.plan import plan
from openmeta.runner.run import RunOptions, run_cells
from openmeta.store.store import Store

_ABSENT = 2_000_000_000
_ERRORS = {
    f"data/{_ABSENT}": 111,
    f"task/{_ABSENT}": 151,
    f"flow/{_ABSENT}": 181,
    f"run/{_ABSENT}": 236,
    f"study/{_ABSENT}": 601,
    f"task/list/task_id/{_ABSENT}/limit/1": 482,
    f"setup/list/setup/{_ABSENT}/limit/1000": 674,
    f"run/list/run/{_ABSENT}/limit/10000": 512,
    f"evaluation/list/function/kappa/run/{_ABSENT}/limit/10000": 542,
}


class _Skipped(Exception):
    """The server has nothing to try it on."""


def check_server(client: Client, task: int | None = None, write: bool = False) -> pd.DataFrame:
    """A row per check, whose result is `ok`, `differs` or `skipped`.

    It reads `task`, or a small one that it finds. Only with `write` does it upload: two runs of `zeror`, and twelve
    made-up rows with a task and a suite. It deletes them again; that learner's flow stays.
    """
    if write:
        client.require_key()
    rows = []
    with tempfile.TemporaryDirectory() as folder, Store(folder) as store:
        probe = _Probe(store, client, task, write)
        checks: dict[str, Callable[[], str]] = {
            "estimation procedures": probe.procedures,
            **{f"error {code}": partial(probe.error, path, code) for path, code in _ERRORS.items()},
            "task listing": probe.task_listing,
            "task, data and splits": probe.task,
            "flow listing": probe.flow_listing,
            "suite": probe.suite,
            "runs, setups and scores": probe.runs,
            "predictions": probe.predictions,
            "upload and deletion": probe.upload,
            "non-ASCII dataset": probe.dataset,
            "leave-one-out": probe.leave_one_out,
            "publishing a suite": probe.own_suite,
            "deleting a task and its data": probe.clean_up,
        }
        for name, check in checks.items():
            try:
                rows.append((name, "ok", check()))
            except _Skipped as reason:
                rows.append((name, "skipped", str(reason)))
            except OpenMetaError as error:
                if not rows and isinstance(error, Unreachable | InputError):
                    raise
                rows.append((name, "differs", str(error)))
    return pd.DataFrame(rows, columns=["check", "result", "detail"])


class _Probe:
    def __init__(self, store: Store, client: Client, task: int | None, write: bool) -> None:
        self._store, self._client, self._remote_task, self._write = store, client, task, write
        self._name = f"openmeta-check-{secrets.token_hex(4)}"
        self._own_task_ids: list[int] = []
        self._task_ids: list[int] = []
        self._run_ids: list[int] = []

    def procedures(self) -> str:
        def read(reply: xml.Element) -> dict[str, tuple[str, str]]:
            return {xml.text(each, "id"): (xml.text(each, "type"), xml.text(each, "folds")) for each in reply}

        listed = self._client.get("estimationprocedure/list", "estimationprocedures", read)
        others = [
            name for name, each in LISTED_PROCEDURES if listed.get(str(each.id)) != (each.type, str(each.folds or ""))
        ]
        if others:
            raise ServerError(f"the ids of {', '.join(others)} mean something else here")
        return f"{len(listed)} listed"

    def error(self, path: str, code: int) -> str:
        try:
            self._client.get(path, "error", len)
        except Refusal as refusal:
            if refusal.code == code:
                return path
            raise
        raise ServerError(f"{path} gave no error")

    def task_listing(self) -> str:
        tasks = self._first("task/list/type/1/number_instances/20..1000/limit/1", "tasks", read_task_list, 482)
        self._remote_task = self._remote_task or tasks[0][0]
        return f"task {tasks[0][0]} is on {tasks[0][1]}"

    def task(self) -> str:
        if self._remote_task is None:
            raise _Skipped("no small task was found; name one")
        self._task_ids = pull_tasks(self._store, self._client, [self._remote_task])
        task = self._store.tasks.load(self._task_ids[0])
        return f"task {self._remote_task}: {len(task.dataset)} rows, {task.splits.procedure}"

    def flow_listing(self) -> str:
        return self._first("flow/list/limit/1", "flows", lambda reply: xml.texts(reply, "flow/name"), 500)[0]

    def suite(self) -> str:
        path = "study/list/main_entity_type/task/limit/1"
        ids = self._first(path, "study_list", lambda reply: [xml.identifier(each, "id") for each in reply], 599)
        return f"suite {ids[0]} has {len(self._client.get(f'study/{ids[0]}', 'study', read_study).task_ids)} tasks"

    def runs(self) -> str:
        self._need(self._task_ids)
        path = f"evaluation/list/function/predictive_accuracy/task/{self._remote_task}/limit/3"
        ids = [each.run_id for each in self._first(path, "evaluations", read_score_list, 542)]
        pulled = pull_runs(self._store, self._client, runs=ids, folds=True)
        if pulled.problems or len(pulled.run_ids) != len(set(ids)):
            raise ServerError(pulled.problems[0] if pulled.problems else f"the run listing lacks some of {ids}")
        self._run_ids = pulled.run_ids
        return f"runs {', '.join(map(str, ids))}"

    def predictions(self) -> str:
        findings = [audit_run(self._store, self._client, each) for each in self._need(self._run_ids)]
        if all(findings):  # One run may be its uploader's fault.
            raise ServerError("; ".join(findings[0].values()))
        return "our measures equal the server's"

    def upload(self) -> str:
        self._need_writing()
        return self._upload_run(self._need(self._task_ids))

    def dataset(self) -> str:
        """The name is among the labels, so that no earlier upload is found, and then deleted, in place of this one."""
        self._need_writing()
        frame = pd.DataFrame({"größe": np.arange(12) / 2, "class": pd.Categorical(["café", "日本", self._name] * 4)})
        dataset = dataset_from_frame(frame, "class", name=self._name)
        task_id = self._store.tasks.add(Task(dataset, make_splits(dataset, "loo")), self._name)
        for held in publish_tasks(self._store, self._client, [task_id]).values():
            raise (_Skipped if held.state == "queued" else ServerError)(held.reason)
        self._own_task_ids = [task_id]
        return "it was respelled and activated, and the server's splits are ours"

    def leave_one_out(self) -> str:
        self._need_writing()
        return self._upload_run(self._need(self._own_task_ids))

    def own_suite(self) -> str:
        self._need_writing()
        self._store.tasks.add_suite(self._name, self._need(self._own_task_ids))
        suite_id = publish_suite(self._store, self._client, self._name)
        try:
            if pull_suite(self._store, self._client, suite_id) != self._own_task_ids:
                raise ServerError(f"suite {suite_id} came back with other tasks")
        finally:
            self._client.delete("study", suite_id)
        return f"suite {suite_id} was pulled by its id, and is deleted"

    def clean_up(self) -> str:
        self._need_writing()
        task_id = self._store.tasks.find(self._name)
        own = {"task": task_id, "dataset": self._store.tasks.dataset_id(task_id)}
        ids = {kind: found for kind in own if (found := remote_id_of(self._store, self._client, kind, own[kind]))}
        for kind in self._need(list(ids)):
            delete_upload(self._store, self._client, kind, ids[kind])
        return " and ".join(f"{kind} {remote_id}" for kind, remote_id in ids.items())

    def _need_writing(self) -> None:
        if not self._write:
            raise _Skipped("not asked for")

    def _upload_run(self, task_ids: list[int]) -> str:
        cell = (self._store, task_ids, [resolve("zeror")])
        run_cells(self._store, plan(*cell).missing, RunOptions(jobs=1))
        (row,) = publish(self._store, self._client, plan(*cell).stored).itertuples()
        if pd.isna(row.remote_id):
            raise ServerError(row.reason)
        try:
            listed = listing.page(self._client, "run", {"run": [row.remote_id], "show_errors": "true"}, read_run_list)
        finally:
            Outbox(self._store, self._client).withdraw([row.run_id])
        if pd.notna(row.reason):
            raise ServerError(row.reason)
        if not any(each.details.startswith(OUR_MARK) for each in listed):
            raise ServerError("the listing does not show a run's details, so a lost reply could make a duplicate")
        return f"run {row.remote_id} was {row.state}, and is deleted"

    def _first(self, path: str, root: str, read: Callable[[xml.Element], list], empty: int) -> list:
        try:
            rows = self._client.get(path, root, read)
        except Refusal as refusal:
            if refusal.code != empty:
                raise
            raise _Skipped(f"the server has no such {root.removesuffix('_list')}") from None
        if not rows:
            raise ServerError(f"{path} gave an empty list, and not the error {empty}")
        return rows

    def _need(self, ids: list) -> list:
        if not ids:
            raise _Skipped("an earlier check gave nothing to try it on")
        return ids
