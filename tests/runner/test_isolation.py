"""A learner in the command's own process gets one thread, and cannot write to standard output."""

import json
import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info

from openmeta.flows.resolve import resolve
from openmeta.learners.isolation import isolated
from openmeta.learners.prepared import as_learner
from tests.toy import toy_frame, toy_task

NOISY = """
import ctypes, json, os, sys
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

def say(when):
    print("python", when)
    print("original", when, file=sys.__stdout__)
    os.write(1, f"descriptor {when}\\n".encode())
    ctypes.CDLL(None).puts(f"buffered {when}".encode())

say("import")

class Noisy(ClassifierMixin, BaseEstimator):
    def __init__(self, n_jobs=-1):
        say("init")
        self.n_jobs = n_jobs

    def fit(self, X, y):
        say("fit")
        import joblib, numba, threadpoolctl
        try:
            import lightgbm
        except ImportError:
            pass
        pools = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
        assert {self.n_jobs, joblib.cpu_count(), numba.get_num_threads(), *pools} == {1}
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        say("predict")
        return np.zeros(len(X), dtype=int)
"""
COMMANDS = """
import sys
from openmeta.cli import main
for line in ["add toy.csv --target class --procedure 2", *sys.argv[1:]]:
    sys.argv = ["openmeta", *line.split(), "--format", "json"]
    try:
        main()
    except SystemExit as exit:
        assert not exit.code
    print("@", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it prints through the C library of Unix")
def test_a_noisy_learner_spoils_no_output_and_gets_one_thread(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    toy_frame().to_csv(tmp_path / "toy.csv", index=False)
    lines = [
        "run --task toy --flow noisy.Noisy --jobs 1",
        "run --task toy --flow bagging(noisy.Noisy) --jobs 2",
        "hardness toy --member noisy.Noisy",
    ]
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name and "CPU" not in name}
    done = subprocess.run(
        [sys.executable, "-c", COMMANDS, *lines], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    _, here, in_worker, hardness, rest = done.stdout.split("@\n")
    assert [json.loads(each)[0]["status"] for each in (here, in_worker)] == ["ok", "ok"]
    assert json.loads(hardness) and not rest
    for way in "python", "original", "descriptor", "buffered":
        assert all(f"{way} {when}" in done.stderr for when in ("import", "init", "fit", "predict"))


@pytest.mark.parametrize(
    ("flow", "expected"),
    [
        ("lightgbm.LGBMClassifier(n_estimators=2)", {"n_jobs": 1}),
        ("lightgbm.LGBMClassifier(n_estimators=2, num_threads=0)", {"num_threads": 1}),
        ("xgboost.XGBClassifier(n_estimators=2, n_jobs=-1)", {"n_jobs": 1}),
        ("catboost.CatBoostClassifier(iterations=2, allow_writing_files=false)", {"thread_count": 1}),
        ("sklearn.ensemble.RandomForestClassifier(2, n_jobs=-1)", {"n_jobs": 1}),
        ("sklearn.ensemble.RandomForestClassifier(2, n_jobs=2)", {"n_jobs": 2}),
    ],
)
def test_all_cores_means_one_thread(flow, expected, capfd):
    pytest.importorskip(flow.partition(".")[0])
    dataset, estimator = toy_task().dataset, resolve(flow).estimator
    before = estimator.get_params()
    with isolated(estimator):
        model = as_learner(estimator).fit(dataset.X, dataset.y)
        model.predict_proba(dataset.X)
    assert expected.items() <= model.estimator_.get_params().items()
    assert repr(estimator.get_params()) == repr(before) and not capfd.readouterr().out


def test_the_caller_gets_its_threads_back():
    before = dict(os.environ), threadpool_info()
    with isolated():
        assert os.environ["LOKY_MAX_CPU_COUNT"] == "1"
    assert (dict(os.environ), threadpool_info()) == before
