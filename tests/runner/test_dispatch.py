"""The order and the amount of work that goes out, seen by workers that only take notes."""

from collections import deque

import numpy as np
import pytest

from openmeta.flows.resolve import resolve
from openmeta.runner.dispatch import dispatch
from openmeta.runner.messages import FoldDone, JobEnded, Limits
from openmeta.runner.plan import Cell, largest_first
from openmeta.runner.progress import Progress
from openmeta.runner.recorder import Recorder
from openmeta.runner.work import FoldResult
from tests.toy import toy_frame


class Clerks:
    def __init__(self, size, seconds=0.0, losses=0):
        self.size, self.seconds, self.losses = size, seconds, losses
        self.out, self.started, self.together = deque(), [], []

    def has_room(self):
        return len(self.out) < self.size

    def start(self, job, order):
        self.out.append(job)
        self.started.append(job)
        self.together.append([each.scope for each in self.out])

    def messages(self):
        job = self.out.popleft()
        self.losses -= 1
        for position in job.positions if self.losses < 0 else ():
            rows = len(job.open_cell.task.splits.folds[position].test)
            yield job, FoldDone(FoldResult(position, np.full((rows, 2), 0.5), 0, 0).to_bytes(), self.seconds)
        yield job, JobEnded(lost="mislaid" if self.losses >= 0 else None)


@pytest.fixture
def run(lab):
    for seed in range(3):
        lab.add(toy_frame(seed), "class", name=f"toy{seed}", procedure="3")

    def run(clerks, seconds_by_flow, tasks=(1,), timeout=None):
        cells = [Cell(task, resolve(flow), cost, False) for flow, cost in seconds_by_flow.items() for task in tasks]
        recorder = Recorder(lab._store, Progress(len(cells), 1))
        dispatch(recorder.jobs(largest_first(cells), clerks.size), clerks, recorder, Limits(timeout), None)
        return lab.sql("SELECT * FROM results")

    return run


def test_long_cells_start_first_and_go_out_by_fold(run):
    clerks = Clerks(2)
    assert len(run(clerks, {"zeror": 0.01, "mlp": 50, "j48": 5})) == 3
    assert [(job.open_cell.cell.flow.setup.flow, job.positions) for job in clerks.started] == [
        *[("mlp", (fold,)) for fold in range(3)],
        *[("j48", (fold,)) for fold in range(3)],
        ("zeror", (0, 1, 2)),
    ]


def test_jobs_that_share_work_take_turns_while_other_tasks_fill_the_cluster(run):
    clerks = Clerks(20)
    assert len(run(clerks, {f"gfilter(knn(k={k}))": 1 for k in range(1, 21)}, tasks=(1, 2, 3))) == 60
    assert all(len(set(scopes)) == len(scopes) for scopes in clerks.together)
    assert max(map(len, clerks.together)) == 9


def test_a_timeout_counts_all_folds_of_a_cell(run):
    assert run(Clerks(3, seconds=4), {"mlp": 50}, timeout=10)["reason"].tolist() == ["timeout: it took more than 10 s"]


@pytest.mark.parametrize(("losses", "status"), [(3, "ok"), (99, "failed")])
def test_a_lost_job_goes_out_again_but_not_for_ever(run, losses, status):
    assert run(Clerks(1, losses=losses), {"zeror": 0})["status"].tolist() == [status]


def test_folds_that_came_before_a_loss_count_once_and_are_not_done_again(run):
    class Faltering(Clerks):
        def start(self, job, order):
            super().start(job, order)
            asked.append(order.positions)

        def messages(self):
            job = self.out[0]
            if len(asked) == 1:
                yield next(super().messages())
            if len(asked) < 3:
                self.out.clear()
                yield job, JobEnded(lost="mislaid")
            else:
                yield from super().messages()

    asked = []
    assert run(Faltering(1, seconds=3), {"zeror": 0}, timeout=10)["status"].tolist() == ["ok"]
    assert asked[-1] == (1, 2)


def test_what_has_finished_is_kept_when_the_next_job_cannot_go_out(lab, run):
    class Failing(Clerks):
        def start(self, job, order):
            if self.started:
                raise KeyboardInterrupt
            super().start(job, order)

    with pytest.raises(KeyboardInterrupt):
        run(Failing(1), {"zeror": 0, "oner": 0})
    assert lab.sql("SELECT status FROM results")["status"].tolist() == ["ok"]


def test_cells_of_tasks_that_take_turns_share_one_copy_of_each(lab, run):
    cells = [Cell(task, resolve(f"knn(k={k})"), 0, False) for k in (1, 2, 3) for task in (1, 2, 3)]
    jobs = list(Recorder(lab._store, Progress(9, 1)).jobs(cells, 1))
    assert len({id(job.open_cell.task) for job in jobs}) == 3
