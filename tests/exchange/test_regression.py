"""Regression tasks and runs, against what the official server recorded and against the hub."""

import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest

from openmeta import Lab
from openmeta.data.arff import read_arff
from openmeta.data.builtin import builtin_regression_dataset
from openmeta.data.splits import make_splits
from openmeta.errors import InputError
from openmeta.exchange.pull import pull_tasks
from openmeta.exchange.rerun import rerun
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.predictions import Unscorable, read_predictions
from openmeta.exchange.wire.runs import as_measures, read_run
from openmeta.exchange.wire.tasks import read_qualities
from openmeta.measures.scores import score
from openmeta.qualities.catalogue import compute_qualities
from tests.servers import quick_client, serving
from tests.shared_files import SHARED, needs_shared

RECORDED = SHARED / "openml/regression"
TASKS = {8: ("task-get", "1x10"), 9: ("task-get-5x2", "5x2"), 10: ("task-get-holdout", "holdout33")}


def recorded(name):
    return (RECORDED / name).read_bytes()


@pytest.fixture
def pulled(store):
    """The recorded server's three tasks, by its ids."""
    description = recorded("task-get.data.xml")
    replies = {
        "data/10": description,
        "data/features/10": recorded("task-get.data-features.xml"),
        "data/qualities/10": recorded("task-get.data-qualities.xml"),
        urlsplit(xml.text(xml.parse(description), "url")).path.replace("//", "/"): recorded("task-get.file.arff"),
    }
    for task_id, (stem, _) in TASKS.items():
        replies[f"task/{task_id}"] = recorded(f"{stem}.task.xml")
        replies[f"/api_splits/get/{task_id}/*"] = recorded(f"{stem}.splits.arff")
    with serving(replies) as server, quick_client(server.address) as client:
        return dict(zip(TASKS, map(store.tasks.load, pull_tasks(store, client, list(TASKS))), strict=True))


@needs_shared
def test_our_folds_are_the_servers_row_for_row(pulled):
    for task_id, task in pulled.items():
        ours = make_splits(task.dataset, TASKS[task_id][1])
        assert (task.dataset.kind, len(task.dataset), len(ours)) == ("regression", 209, len(task.splits))
        for one, other in zip(ours, task.splits, strict=True):
            assert (one.train.tolist(), one.test.tolist()) == (other.train.tolist(), other.test.tolist())


@needs_shared
@pytest.mark.parametrize(("run", "task_id"), [("ridge", 8), ("tree-5x2", 9)])
def test_our_measures_are_the_servers(pulled, run, task_id):
    task, frame = pulled[task_id], read_arff(recorded(f"{run}-upload.run-upload.sent-predictions.arff"), "file")
    ours = score(read_predictions(frame, task), task.dataset)
    pooled, folds = as_measures(read_run(xml.parse(recorded(f"{run}-scored.run.xml"))).evaluations, "regression")
    pairs = [(ours.pooled, pooled), *((ours.folds[key], each) for key, each in folds.items())]
    assert len(pairs) == 11
    for mine, theirs in pairs:
        assert mine.keys() - theirs.keys() == {"r2"}
        assert {name: theirs[name] for name in mine if name != "r2"} | {"r2": mine["r2"]} == pytest.approx(
            mine, abs=1e-5, rel=0
        )
    with pytest.raises(Unscorable, match="missing values"):
        read_predictions(frame.assign(prediction=frame["prediction"].shift()), task)


@needs_shared
def test_our_qualities_are_the_servers(pulled):
    theirs = read_qualities(xml.parse(recorded("task-get.data-qualities.xml")))
    ours = compute_qualities(pulled[8].dataset)
    assert len(theirs) == 19
    assert {name: ours[name].value for name in theirs} == pytest.approx(theirs)


@pytest.fixture
def author(altered, lab):
    lab.add(builtin_regression_dataset().to_frame(), name="diabetes", procedure="5x2")
    return lab


def test_a_task_and_its_runs_go_through_the_hub_and_come_back_equal(author, command, tmp_path):
    ours = author.run(["diabetes"], ["knn(k=10)", "sklearn.linear_model.Ridge", "zeror"], jobs=1)
    published = author.publish(datasets=["diabetes"])
    assert published["state"].tolist() == ["scored"] * 3
    assert published["reason"].isna().all()
    with Lab(tmp_path / "reader") as reader:
        listed = reader.pull_runs(tasks=[3])
        assert (listed["kind"].tolist(), listed["status"].tolist()) == (["regression"] * 3, ["ok"] * 3)
        columns = ["rmse", "mae", "relative_absolute_error", "root_relative_squared_error"]
        np.testing.assert_allclose(listed[columns].astype(float), ours[columns].astype(float), rtol=1e-6)
        audited = reader.pull_runs(tasks=[3], predictions=True)
        assert audited["audit"].tolist() == ["sound"] * 3
        np.testing.assert_allclose(audited["r2"].astype(float), ours["r2"].astype(float), rtol=1e-9)
        assert reader.doctor().problems.empty
        assert author.import_cache(reader.cache).differing_runs == 0
    assert "diabetes" in command("list", "tasks", "--kind", "regression").out
    assert "diabetes" not in command("list", "tasks", "--remote").out


@pytest.mark.parametrize("rule", ["group", "time"])
def test_folds_by_group_or_time_are_refused_before_any_upload(altered, lab, rule):
    frame = builtin_regression_dataset().to_frame()
    lab.add(frame.assign(visit=np.arange(len(frame)) // 20), "progression", name="visits", **{rule: "visit"})
    with pytest.raises(InputError, match=f"folds go by {rule}, but a server draws its own"):
        lab.publish(datasets=["visits"])
    assert altered.paths("POST") == []


PROGRAM = """
import json, sys
import openml
from lightgbm import LGBMRegressor
from sklearn.linear_model import Ridge
from xgboost import XGBRegressor

openml.config.server, openml.config.apikey = sys.argv[1] + "/api/v1/xml", "key"
task = openml.tasks.get_task(3)
models = [Ridge(), XGBRegressor(n_estimators=5, max_depth=2, n_jobs=1), LGBMRegressor(n_estimators=5, verbose=-1)]
runs = [openml.runs.run_model_on_task(each, task, avoid_duplicate_runs=False).publish() for each in models]
ours = openml.runs.get_run(int(sys.argv[2]))
listed = openml.evaluations.list_evaluations("root_mean_squared_error", tasks=[3], output_format="dataframe")
seen = [ours.evaluations["root_mean_squared_error"], len(ours.predictions), len(listed), type(task).__name__]
print(json.dumps({"ids": [each.run_id for each in runs], "seen": seen}))
"""


def test_openml_python_runs_and_publishes_regression_and_its_boosters_run_again(author, altered, tmp_path):
    ours = author.run(["diabetes"], ["knn"], jobs=1)
    remote_id = author.publish(datasets=["diabetes"])["remote_id"][0]
    home = {"HOME": str(tmp_path), "OPENML_CACHE_DIR": str(tmp_path / "openml"), "NO_PROXY": "127.0.0.1"}
    words = [sys.executable, "-c", PROGRAM, altered.address, str(remote_id)]
    done = subprocess.run(words, env=os.environ | home, stdout=subprocess.PIPE, check=True, timeout=300)
    reply = json.loads(done.stdout.splitlines()[-1])
    assert reply["seen"] == [pytest.approx(ours["rmse"][0]), 442 * 5, 4, "OpenMLRegressionTask"]

    theirs = pd.concat([author.pull_runs(runs=[each], predictions=True) for each in reply["ids"]])
    assert theirs["audit"].tolist() == ["sound"] * 3
    assert theirs["setup"].str.len()[1:].max() < 100
    for run_id in theirs["run_id"]:
        assert rerun(author._store, author._client, run_id).agreement == 1
