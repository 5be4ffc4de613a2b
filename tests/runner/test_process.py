import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from openmeta.flows.resolve import resolve
from openmeta.runner.messages import FoldDone, JobEnded, Limits, Request
from openmeta.runner.process import WorkerProcess
from openmeta.runner.serialisation import pack_estimator
from tests.dask_cluster import wait_until
from tests.toy import Unruly, toy_task


class Parent(Unruly):
    def _act(self):
        child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"])
        Path(f"{self.log}.new").write_text(str(child.pid))
        Path(f"{self.log}.new").rename(f"{self.log}.pid")
        child.wait()


class Hoarder(Unruly):
    def _act(self):
        sys.hoard = np.ones(80_000_000)


def test_what_an_earlier_cell_left_in_memory_fails_no_other():
    task, process = toy_task(), WorkerProcess()

    def kinds(estimator, limits):
        order = Request(task.hash, pack_estimator(resolve(estimator)), (0,), {}, limits, 0)
        return [type(message) for message in process.do(order, task, lambda: True)]

    try:
        assert kinds(Hoarder(), Limits()) == kinds(Unruly(), Limits(mebibytes=600)) == [FoldDone, JobEnded]
    finally:
        process.close()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups to end")
def test_a_learner_that_is_stopped_leaves_no_process_behind(tmp_path):
    task, note = toy_task(), tmp_path / "log.pid"
    estimator = pack_estimator(resolve(Parent(log=str(tmp_path / "log"))))
    process = WorkerProcess()
    try:
        list(process.do(Request(task.hash, estimator, (0,), {}, Limits(), 0), task, lambda: not note.exists()))
    finally:
        process.close()

    def has_ended():
        try:
            return psutil.Process(int(note.read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended, seconds=20)
