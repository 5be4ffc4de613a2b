import os
import shutil
import subprocess
import sys
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import LocalCluster

import openmeta
from openmeta import Lab
from openmeta.errors import OpenMetaError
from openmeta.runner.cluster import Cluster
from tests.dask_cluster import DaskCluster, wait_until
from tests.toy import Unruly, fits, toy_frame


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as started:
        started.add_worker("with-nanny")
        started.add_worker("without", "--no-nanny", threads=3)
        started.wait_for(2)
        yield started


def with_toys(lab):
    lab.add(toy_frame(), "class", name="toy", procedure="3")
    lab.add(toy_frame(1, classes=3), "class", name="other", procedure="3")
    return lab


@pytest.fixture
def lab(lab):
    return with_toys(lab)


def test_a_cluster_predicts_what_one_process_does(lab, cluster, tmp_path):
    filtered = "gfilter(j48, members=[oner, j48], folds=3"
    flows = [
        "j48",
        "sklearn.ensemble.RandomForestClassifier(n_estimators=3)",
        f"{filtered})",
        f"{filtered}, protocol=optimistic)",
        "tune(j48, trials=4, folds=2, method=random)",
        Unruly("print"),  # The workers cannot import its module.
    ]
    with with_toys(Lab(tmp_path / "serial")) as serial:
        alone = serial.run(["toy", "other"], flows, jobs=1)
        together = lab.run(["toy", "other"], flows, scheduler=cluster.address)
        assert together["status"].tolist() == ["ok"] * 12
        for one, other in zip(alone["run_id"], together["run_id"], strict=True):
            pd.testing.assert_frame_equal(serial.predictions(one), lab.predictions(other), check_exact=True)
        keys = "SELECT key FROM memo ORDER BY key"
        assert lab._store.database.column(keys) == serial._store.database.column(keys) != []
        assert len(lab.sql("SELECT * FROM trials")) == len(serial.sql("SELECT * FROM trials")) > 0
    assert not list(cluster.folder.rglob("*.db"))


def test_verdicts_from_a_cluster_serve_later_jobs_on_any_worker(lab, cluster, tmp_path):
    from openmeta.filtering import GFilter
    from openmeta.learners import J48, OneR

    judge = Unruly(log=str(tmp_path / "log"))
    with cluster.client() as client:
        for targets in ([J48(), OneR()], [J48(min_leaf=5)]):
            lab.run("toy", [GFilter(each, members=[judge], folds=2) for each in targets], scheduler=client)
        assert client.status == "running"
    assert fits(judge.log) == 3 * 2


def test_a_dataset_is_sent_once(lab, cluster):
    lab.add(toy_frame(5, rows=4000), "class", name="large", procedure="3")
    size = 4000 * 3 * 8

    with cluster.client() as client:
        submit, sent = client.submit, []
        client.submit = lambda call, data, **options: sent.append(len(data)) or submit(call, data, **options)
        lab.run("large", [f"j48(min_leaf={leaf})" for leaf in range(2, 12)], scheduler=client)
    assert sent[0] > size > max(sent[1:])


def test_quick_jobs_travel_together(lab, cluster):
    with cluster.client() as client:
        submit, tasks = client.submit, []
        client.submit = lambda *arguments, **options: tasks.append(options["key"]) or submit(*arguments, **options)
        runs = lab.run("toy", [f"oner(min_bucket={bucket})" for bucket in range(1, 201)], scheduler=client)
    assert runs["status"].tolist() == ["ok"] * 200
    assert len(tasks) < 16 * 4 + 36  # The first go out before any time is known.


def test_a_batch_that_proves_slow_gives_back_the_jobs_that_it_has_not_begun(lab, cluster, monkeypatch):
    monkeypatch.setattr("openmeta.runner.cluster._OVERDUE_SECONDS", 0)
    monkeypatch.setattr("openmeta.runner.batches.Batcher._expected_seconds", lambda self, job: 0.01)
    send, sizes = Cluster._send, []
    monkeypatch.setattr(Cluster, "_send", lambda self, batch: sizes.append(len(batch.jobs)) or send(self, batch))
    lab.add(toy_frame(2), "class", name="one fold", procedure="holdout33")
    runs = lab.run("one fold", ["zeror", "oner", "stump"], scheduler=cluster.address)
    assert runs["status"].tolist() == ["ok"] * 3
    assert sizes == [3, 1, 1]


def test_a_job_that_is_always_lost_takes_no_other_with_it(lab, cluster, monkeypatch):
    def lose_the_fatal_one(self, number, arrival):
        jobs = self._sent[number].batch.jobs
        is_fatal = any(job.open_cell.cell.flow.estimator.min_bucket == 25 for job in jobs)
        sizes.extend([len(jobs)] * is_fatal)
        return read(self, number, CancelledError() if is_fatal else arrival)

    read, sizes = Cluster._read, []
    monkeypatch.setattr(Cluster, "_read", lose_the_fatal_one)
    monkeypatch.setattr("openmeta.runner.cluster._BATCHES_PER_THREAD", 1)
    monkeypatch.setattr("openmeta.runner.batches._planned_seconds", lambda job: 1e-3)
    monkeypatch.setattr("openmeta.runner.batches._SECONDS_PER_BATCH", 1000)
    lab.add(toy_frame(2), "class", name="one fold", procedure="holdout33")
    runs = lab.run("one fold", [f"oner(min_bucket={bucket})" for bucket in range(1, 51)], scheduler=cluster.address)
    assert runs.query("status == 'failed'")["setup"].tolist() == ["oner(min_bucket=25)"]
    assert sizes[0] > 1 and sizes[1:] == [1, 1, 1]


def test_a_worker_that_was_not_yet_looked_at_turns_down_work_for_other_code(lab, cluster, monkeypatch):
    monkeypatch.setattr("openmeta.runner.remote.code_digest", lambda: "edited")
    monkeypatch.setattr("openmeta.runner.cluster_workers.ClusterWorkers._faults", lambda self, addresses: {})
    (reason,) = lab.run("toy", "zeror", scheduler=cluster.address)["reason"]
    assert reason.startswith("a Dask worker with other software turned it down")


def test_a_worker_with_other_code_of_one_release_is_refused(lab, cluster, monkeypatch):
    monkeypatch.setattr("openmeta.runner.remote.code_digest", lambda: "edited")
    with pytest.raises(OpenMetaError, match=r"is refused: its openmeta \S+ has other code than this command's"):
        lab.run("toy", "zeror", scheduler=cluster.address)


def test_processes_end_with_their_dask_worker_and_a_closed_cluster_is_refused(lab):
    def children():
        return {each for each in psutil.Process().children() if "openmeta.runner.worker" in each.cmdline()}

    options = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as local:
        assert lab.run("toy", "zeror", scheduler=local)["status"].tolist() == ["ok"]
        assert children()
    assert not children()
    with pytest.raises(OpenMetaError, match="the Dask cluster cannot be used"):
        lab.run("other", "zeror", scheduler=local)


def test_an_adaptive_cluster_grows_from_no_worker_and_is_left_with_no_task(lab):
    with LocalCluster(
        n_workers=0, threads_per_worker=1, processes=False, protocol="tcp", dashboard_address=None
    ) as own:
        own.adapt(minimum=0, maximum=1, interval="100ms", wait_count=1000)
        assert lab.run("toy", "zeror", scheduler=own)["status"].tolist() == ["ok"]
        wait_until(lambda: not own.scheduler.tasks)


def test_limits_and_crashes_cost_one_cell_and_no_dask_worker(lab, cluster):
    lab.add(toy_frame(2), "class", name="one fold", procedure="holdout33")
    with cluster.client() as client:
        before = client.nthreads()
        flows = [Unruly("crash"), Unruly("sleep"), Unruly("swell"), "zeror"]
        runs = lab.run("one fold", flows, scheduler=client, timeout=6, memory=700)
        assert client.nthreads() == before
    assert runs["reason"].fillna("").tolist() == [
        "the worker process died (status 3)",
        "timeout: it took more than 6 s",
        "memory: it took more than 700 MiB",
        "",
    ]


def test_work_that_nobody_waits_for_is_stopped(lab, cluster, tmp_path):
    from openmeta.runner import dispatch

    flow = Unruly("linger", str(tmp_path / "log"))

    def interrupt_once_it_fits(self):
        if fits(flow.log):
            raise KeyboardInterrupt
        return drain(self)

    drain = dispatch.Inbox.drain
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(dispatch.Inbox, "drain", interrupt_once_it_fits)
        lab.run("toy", flow, scheduler=cluster.address)
    with cluster.client() as client:
        wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.active_keys)).values()))
    assert not Path(f"{flow.log}.woke").exists()


def test_a_paused_worker_holds_up_no_job(lab, cluster):
    def set_status(status, dask_worker):
        dask_worker.status = type(dask_worker.status)[status]

    with cluster.client() as client:
        first = min(client.nthreads())
        client.run(set_status, "paused", workers=[first])
        try:
            wait_until(lambda: client.scheduler_info()["workers"][first]["status"] == "paused")
            runs = lab.run(["toy", "other"], ["zeror", "j48"], scheduler=client, budget=120)
        finally:
            client.run(set_status, "running", workers=[first])
    assert runs["status"].tolist() == ["ok"] * 4


def test_an_error_of_the_worker_ends_the_command_and_fails_no_cell(lab, cluster, monkeypatch):
    monkeypatch.setattr("openmeta.runner.cluster._Call.__reduce__", lambda self: (int, ("no number",)))
    with pytest.raises(OpenMetaError, match=r"could not be used \(ValueError: invalid literal"):
        lab.run("toy", "zeror", scheduler=cluster.address)
    assert lab.sql("SELECT * FROM results").empty


def test_a_killed_worker_loses_no_cell_and_a_killed_scheduler_no_finished_one(lab, tmp_path, caplog):
    flows = ", ".join(f'"knn(k={k})"' for k in range(1, 251))
    study = tmp_path / "study" / "study.toml"
    study.parent.mkdir()
    study.write_text(f'title = "Neighbours"\ntasks = ["toy", "other"]\nflows = [{flows}]\n')

    def done():
        return lab._store.database.value("SELECT count(*) FROM run")

    with DaskCluster(tmp_path / "first") as cluster:
        cluster.add_worker("only", "--no-nanny")
        command = [sys.executable, "-m", "openmeta", "--cache", lab.cache, "study", study]
        with subprocess.Popen([*command, "--scheduler", cluster.address], stderr=subprocess.PIPE, text=True) as running:
            wait_until(lambda: done() or running.poll() is not None)
            cluster.kill("scheduler")
            notes = running.communicate(timeout=120)[1]
    assert running.returncode == 1
    assert notes.splitlines()[-1].startswith(f"error: lost the Dask scheduler at {cluster.address}; what had finished")
    assert "Traceback" not in notes, notes
    kept = lab.sql("SELECT run_id, setup, task, accuracy FROM results ORDER BY run_id")
    assert 0 < len(kept) < 500

    with DaskCluster(tmp_path / "second") as cluster, ThreadPoolExecutor(1) as background:
        cluster.add_worker("doomed", "--no-nanny")
        report = background.submit(lab.study, study, scheduler=cluster.address)
        wait_until(lambda: done() > len(kept) or report.done())
        orphans = cluster.kill("doomed")
        assert done() < 500
        cluster.add_worker("latecomer", "--no-nanny")
        assert report.result(timeout=240).exists()
        assert orphans
        wait_until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in orphans))
    assert "has gone; its work goes to the others" in caplog.text
    runs = lab.sql("SELECT run_id, setup, task, accuracy, status FROM results ORDER BY run_id")
    assert runs["status"].tolist() == ["ok"] * 500
    assert not runs.duplicated(["setup", "task"]).any()
    pd.testing.assert_frame_equal(runs.drop(columns="status").head(len(kept)), kept)


def test_a_scheduler_that_falls_silent_counts_as_lost(lab, tmp_path, monkeypatch):
    def freeze_the_scheduler(self):
        monkeypatch.setattr("openmeta.runner.cluster_workers._LONGEST_SILENCE", 0.5)
        monkeypatch.setattr("openmeta.runner.cluster._SECONDS_TO_CONNECT", 1)
        psutil.Process(frozen.processes["scheduler"].pid).suspend()
        return messages(self)

    messages = Cluster.messages
    monkeypatch.setattr(Cluster, "messages", freeze_the_scheduler)
    with DaskCluster(tmp_path / "frozen") as frozen, pytest.raises(OpenMetaError, match="lost the Dask scheduler"):
        lab.run("toy", "zeror", scheduler=frozen.address)


def test_a_worker_of_another_version_is_refused_by_name(lab, cluster, command, tmp_path, caplog):
    package = tmp_path / "old" / "openmeta"
    package.mkdir(parents=True)
    for name in ("__init__.py", "errors.py"):
        shutil.copy(Path(openmeta.__file__).with_name(name), package)
    (package / "_version.py").write_text('__version__ = "0.0.1"\n')
    old = {"PYTHONPATH": os.fspath(package.parent)}
    with DaskCluster(tmp_path / "stale") as stale:
        stale.add_worker("dusty", "--no-nanny", **old)
        outcome = command("--cache", lab.cache, "run", "--task", "toy", "--flow", "j48", "--scheduler", stale.address)
    assert outcome.status == 1
    assert "error: the Dask worker dusty (tcp://127.0.0.1:" in outcome.err
    assert f"is refused: it has openmeta 0.0.1, and this command has openmeta {openmeta.__version__}" in outcome.err
    assert lab.sql("SELECT * FROM results").empty

    cluster.add_worker("musty", "--no-nanny", **old)
    cluster.wait_for(3)
    try:
        assert lab.run("toy", "j48", scheduler=cluster.address)["status"].tolist() == ["ok"]
    finally:
        cluster.kill("musty")
        cluster.wait_for(2)
    assert "the Dask worker musty" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scheduler", "http://127.0.0.1:9/status"], "is not a Dask scheduler's address"),
        (["--scheduler", "127.0.0.1"], "give one as tcp://HOST:PORT"),
        (["--scheduler", "tcp://127.0.0.1:9", "--jobs", "2"], "give jobs or a scheduler, not both"),
        (["--scheduler", "tcp://127.0.0.1:9"], "no Dask scheduler answers at tcp://127.0.0.1:9"),
    ],
)
def test_a_wrong_scheduler_gets_one_line(lab, command, monkeypatch, options, message):
    monkeypatch.setattr("openmeta.runner.cluster._SECONDS_TO_CONNECT", 1)
    outcome = command("--cache", lab.cache, "run", "--task", "toy", "--flow", "j48", *options)
    assert outcome.status == 1
    assert message in outcome.err.splitlines()[-1]
