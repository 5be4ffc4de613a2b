import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from openmeta import Lab, OpenMetaError
from tests.toy import Unruly, fits, toy_frame


@pytest.fixture
def lab(lab):
    lab.add(toy_frame(), "class", name="toy", procedure="3")
    lab.add(toy_frame(1, classes=3), "class", name="other", procedure="3")
    return lab


def test_a_run_keeps_predictions_folds_times_and_versions(lab):
    run = lab.run("toy", "j48").iloc[0]
    predictions = lab.predictions(run.run_id)
    assert sorted(predictions["row"]) == list(range(60))
    assert run.accuracy == (predictions["label"] == predictions["prediction"]).mean() > 0.7
    np.testing.assert_allclose(predictions[["confidence.c0", "confidence.c1"]].sum(axis=1), 1)
    folds = lab.sql("SELECT * FROM fold_results")
    assert folds["fold"].tolist() == [0, 1, 2]
    assert run.cpu_seconds == pytest.approx(folds["cpu_seconds"].sum())
    assert (run.origin, run.protocol, run.status) == ("local", "standard", "ok")
    assert "scikit-learn" in run.versions


def test_running_again_computes_nothing(lab, tmp_path):
    flow = Unruly(log=str(tmp_path / "log"))
    first = lab.run("toy", [flow, flow])
    assert lab.run(["toy", "other"], flow, dry_run=True)["task"].tolist() == ["other"]
    assert lab.run("toy", flow).equals(first)
    assert fits(flow.log) == 3


@pytest.mark.parametrize(("act", "reason"), [("raise", "RuntimeError: out of luck"), ("nan", "hold NaN or infinity")])
def test_a_failure_is_a_row_and_the_rest_go_on(lab, act, reason):
    runs = lab.run(["toy", "other"], [Unruly(act), "zeror"], jobs=1)
    assert runs["status"].tolist() == ["failed", "ok"] * 2
    assert reason in runs["reason"][0]
    assert runs["accuracy"].isna().tolist() == [True, False] * 2


def test_a_failed_cell_is_tried_again_only_on_request(lab, tmp_path, caplog):
    flow = Unruly("raise", str(tmp_path / "log"))
    lab.run("toy", flow)
    Path(f"{flow.log}.calm").touch()
    assert "failed earlier" not in caplog.text
    assert lab.run("toy", flow)["status"].tolist() == ["failed"]
    assert "1 cell(s) failed earlier" in caplog.text
    assert lab.run("toy", flow, retry_failed=True)[["status", "reason"]].values.tolist() == [["ok", None]]


def test_an_interrupt_keeps_finished_cells_and_slow_folds(lab, tmp_path):
    flow = Unruly("interrupt", str(tmp_path / "log"), after=5, seconds=0.26)
    with pytest.raises(KeyboardInterrupt):
        lab.run(["toy", "other"], flow, jobs=1)
    assert len(lab.sql("SELECT * FROM results")) == 1
    Path(f"{flow.log}.calm").touch()
    assert lab.run(["toy", "other"], flow, jobs=1)["status"].tolist() == ["ok", "ok"]
    assert fits(flow.log) == 7  # Only the interrupted fold was fitted twice.
    assert lab._store.memo.starting_with("fold:") == {}


def test_workers_predict_what_one_process_does(lab, tmp_path):
    flows = ["j48", "sklearn.ensemble.RandomForestClassifier(n_estimators=3)", Unruly("print")]
    with Lab(tmp_path / "serial") as serial:
        serial.add(toy_frame(), "class", name="toy", procedure="3")
        alone, together = serial.run("toy", flows, jobs=1), lab.run("toy", flows, jobs=2)
        assert together["status"].tolist() == ["ok"] * 3
        for one, other in zip(alone["run_id"], together["run_id"], strict=True):
            pd.testing.assert_frame_equal(serial.predictions(one), lab.predictions(other))


@pytest.mark.parametrize(
    ("act", "limit", "reason"),
    [
        ("crash", {"timeout": 100}, "the worker process died (status 3)"),
        ("sleep", {"timeout": 2}, "timeout: it took more than 2 s"),
        ("swell", {"memory": 700}, "memory: it took more than 700 MiB"),
    ],
)
def test_a_crash_or_a_limit_costs_one_cell(lab, act, limit, reason):
    runs = lab.run("toy", [Unruly(act), "zeror"], jobs=1, **limit)
    assert runs["status"].tolist() == ["failed", "ok"]
    assert runs["reason"][0] == reason


def test_a_spent_budget_leaves_cells_missing_and_not_failed(lab):
    assert lab.run("toy", Unruly("sleep"), budget=0.5).empty
    assert len(lab.run("toy", Unruly("sleep"), dry_run=True)) == 1


def test_any_classifier_runs_on_nominals_and_gaps(lab):
    labels = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category"))
    )
    flows = [LinearSVC(), make_pipeline(labels, LogisticRegression()), "sklearn.naive_bayes.GaussianNB"]
    assert (lab.run("other", flows, jobs=1)["accuracy"] > 0.55).tolist() == [True] * 3


def test_ties_go_to_the_first_declared_class_and_absent_classes_get_zero(lab):
    frame = pd.DataFrame({"x": [0.5] * 8, "class": pd.Categorical(list("zazazaza"), categories=["never", "z", "a"])})
    lab.add(frame, "class", name="tied", folds=[0, 0, 0, 0, 1, 1, 1, 1])
    predictions = lab.predictions(lab.run("tied", "sklearn.dummy.DummyClassifier")["run_id"][0])
    assert set(predictions["prediction"]) == {"z"}
    assert set(predictions["confidence.never"]) == {0}


def test_test_labels_do_not_reach_training(lab):
    frame, folds = toy_frame(), np.arange(60) // 20
    scrambled = frame.assign(**{"class": np.where(folds == 0, frame["class"][::-1], frame["class"])})
    found = []
    for name, table in {"plain": frame, "scrambled": scrambled}.items():
        lab.add(table, "class", name=name, folds=folds)
        found.append(lab.predictions(lab.run(name, "j48")["run_id"][0]).set_index("fold")["confidence.c0"])
    assert found[0][0].equals(found[1][0])
    assert not found[0][1].equals(found[1][1])


def test_rows_without_a_label_are_neither_learnt_nor_scored(lab):
    frame = toy_frame()
    frame.loc[[3, 8], "class"] = None
    run = lab.run(lab.add(frame, "class", name="gaps"), "zeror").iloc[0]
    assert run.number_of_instances == 58
    assert {3, 8}.isdisjoint(lab.predictions(run.run_id)["row"])


def test_a_timeout_stops_every_worker_that_has_a_fold_of_the_cell(lab, tmp_path):
    flow = Unruly("linger", str(tmp_path / "log"))
    assert lab.run("toy", flow, jobs=2, timeout=4)["reason"].tolist() == ["timeout: it took more than 4 s"]
    assert not Path(f"{flow.log}.woke").exists()


def test_lost_predictions_can_be_computed_again(lab):
    (run_id,) = lab.run("toy", "oner")["run_id"]
    before = lab.predictions(run_id)
    next(lab.cache.glob("predictions/*/*")).unlink()
    with pytest.raises(OpenMetaError, match="is missing; `run --retry-failed` computes run 1 again"):
        lab.predictions(run_id)
    assert lab.run("toy", "oner", retry_failed=True)["run_id"].tolist() == [run_id]
    assert lab.predictions(run_id).equals(before)


def test_a_pipeline_within_an_ensemble_finds_its_columns_by_name(lab):
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["signal"])), LogisticRegression())
    runs = lab.run("toy", [pipeline, VotingClassifier([("only", pipeline)], voting="soft")], jobs=1)
    assert runs["accuracy"][0] == runs["accuracy"][1] > 0.8


def test_a_worker_uses_one_thread_whatever_an_estimator_asks_for(lab):
    class Counter(Unruly):
        def fit(self, X, y):
            from joblib import effective_n_jobs
            from threadpoolctl import threadpool_info

            raise RuntimeError(max(effective_n_jobs(-1), *(pool["num_threads"] for pool in threadpool_info())))

    assert lab.run("toy", Counter(), jobs=1, timeout=100)["reason"].tolist() == ["RuntimeError: 1"]


def test_a_worker_does_not_inherit_the_memory_trimming_of_a_dask_nanny(lab, monkeypatch):
    class Teller(Unruly):
        def fit(self, X, y):
            raise RuntimeError(os.environ.get("MALLOC_TRIM_THRESHOLD_"))

    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    assert lab.run("toy", Teller(), jobs=1, timeout=100)["reason"].tolist() == ["RuntimeError: None"]


def test_a_worker_that_is_killed_from_outside_costs_no_cell(lab, tmp_path):
    class Victim(Unruly):
        def fit(self, X, y):
            super().fit(X, y)
            if fits(self.log) == 2:
                os.kill(os.getpid(), signal.SIGTERM)
            return self

    assert lab.run("toy", Victim(log=str(tmp_path / "log")), jobs=1, timeout=100)["status"].tolist() == ["ok"]
    assert fits(tmp_path / "log") == 4


def test_a_large_task_is_not_copied_to_workers_unless_asked(lab, monkeypatch):
    class Here(Unruly):
        def fit(self, X, y):
            raise RuntimeError(os.getpid())

    lab.add(toy_frame(rows=600), "class", name="large", procedure="3")
    monkeypatch.setattr("openmeta.runner.plan._LARGE_TRAINING_SET", 1000)
    monkeypatch.setattr("openmeta.runner.run._WORTH_WORKERS_SECONDS", 0)
    monkeypatch.setattr("openmeta.runner.run.usable_cores", lambda: (0, 1))
    reasons = lab.run(["large", "toy"], Here()).set_index("task")["reason"]
    assert (reasons == f"RuntimeError: {os.getpid()}").to_dict() == {"large": True, "toy": False}


def test_a_read_only_cache_is_refused_before_any_fit(lab, tmp_path, monkeypatch):
    flow = Unruly(log=str(tmp_path / "log"))
    monkeypatch.setattr("os.access", lambda *_: False)
    with pytest.raises(OpenMetaError, match="is read-only"):
        lab.run("toy", flow, jobs=1)
    assert fits(flow.log) == 0
