import gzip
import re

import numpy as np
import pytest

from openmeta.errors import InputError, OpenMetaError
from openmeta.exchange.pull import ensure_data, pull_suite, pull_tasks
from openmeta.exchange.wire import xml
from tests.servers import Reply, add_task, error_reply, proxy, quick_client, recorded_task, run_flows, serving
from tests.shared_files import SHARED, needs_shared
from tests.toy import contents

PROCEDURES = {"1": "1x10", "3": "1x10", "59": "1x10", "1882": "10x10", "test-1": "1x10", "test-6": "holdout33",
              "test-11": "holdout33", "test-19": "1x10", "test-20": "5x2", "test-119": "holdout33"}  # fmt: skip


@needs_shared
@pytest.mark.parametrize("folder", PROCEDURES)
def test_recorded_tasks_pull_and_run_on_exactly_their_splits(store, folder):
    remote_id, replies = recorded_task(folder)
    with serving(replies) as server:
        (task_id,) = pull_tasks(store, client := quick_client(server.address), [remote_id])
    assert pull_tasks(store, client, [remote_id]) == [task_id]  # The server is gone.
    task = store.tasks.load(task_id)
    text = gzip.decompress((SHARED / "tasks" / folder / "datasplits.arff.gz").read_bytes()).decode()
    expected = {}
    for kind, row, repeat, fold in re.findall(r"""(?m)^['"]?(TRAIN|TEST)['"]?,(\d+),(\d+),(\d+)""", text):
        expected.setdefault((int(repeat), int(fold)), {"TRAIN": [], "TEST": []})[kind].append(int(row))
    found = {
        (each.repeat, each.fold): {"TRAIN": each.train.tolist(), "TEST": each.test.tolist()} for each in task.splits
    }
    assert found == expected and task.splits.procedure == PROCEDURES[folder]
    predictions = store.runs.predictions(*run_flows(store, [task_id], "zeror"))
    assert np.array_equal(predictions.row, np.concatenate([each.test for each in task.splits]))
    sources = set(store.sql("SELECT source FROM qualities")["source"])
    assert sources == ({client.name} if (SHARED / "tasks" / folder / "qualities.xml").exists() else set())


@needs_shared
@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        ("task/59", lambda body: error_reply(151, "Unknown task"), "task/59: Unknown task"),
        ("task/59", lambda body: body.replace(b"Classification", b"Clustering"), "(?i)clustering"),
        ("/data/download/61/dataset_61_iris.arff", lambda body: body[:-30], r"dataset 61 \(iris\).*checksum"),
        ("/data/download/61/dataset_61_iris.arff", lambda body: Reply(b"<html>\n" * 99, 404), "404 with a web page"),
        ("/api_splits/get/59/*", lambda body: Reply(b"Task not providing datasplits.", 412), "splits of task 59"),
        ("/api_splits/get/59/*", lambda body: b"".join(body.strip().splitlines(True)[:-3]), "lacks folds or rows"),
        ("/api_splits/get/59/*", lambda body: b"".join(body.strip().splitlines(True)[:-150]), "lacks folds or rows"),
    ],
)
def test_a_failure_is_one_line_and_leaves_the_cache_unchanged(store, path, change, message):
    add_task(store, "wine")
    before, (remote_id, replies) = contents(store.folder), recorded_task("59")
    with (
        serving(replies | {path: change(replies[path])}) as server,
        pytest.raises(OpenMetaError, match=message) as raised,
    ):
        pull_tasks(store, quick_client(server.address, attempts=2), [remote_id])
    assert "\n" not in str(raised.value) and contents(store.folder) == before


@needs_shared
def test_columns_that_either_the_description_or_the_features_flag_are_dropped(store, caplog):
    remote_id, replies = recorded_task("59")
    flags = b"<oml:row_id_attribute>sepallength</oml:row_id_attribute><oml:ignore_attribute>gone</oml:ignore_attribute>"
    replies["data/61"] = replies["data/61"].replace(b"<oml:visibility>", flags + b"<oml:visibility>")
    replies["data/features/61"] = xml.document("data_features", {"feature": {"name": "petalwidth", "is_ignore": True}})
    with serving(replies) as server:
        task = store.tasks.load(*pull_tasks(store, quick_client(server.address), [remote_id]))
    assert [each.name for each in task.dataset.X.attributes] == ["sepalwidth", "petallength"]
    assert "dropped 'sepallength', 'petalwidth'" in caplog.text


@needs_shared
def test_a_suite_is_pulled_with_its_regression_tasks(store):
    replies = recorded_task("59")[1] | recorded_task("test-631")[1]
    replies["study/9"] = xml.document("study", {"id": 9, "alias": "mixed", "tasks": {"task_id": [631, 59]}})
    with serving(replies) as server:
        task_ids = pull_suite(store, client := quick_client(server.address), 9)
    kinds = {store.tasks.name(each): store.tasks.load(each).dataset.target.task_kind for each in task_ids}
    assert kinds == {"631": "regression", "59": "classification"}
    assert pull_suite(store, client, "mixed") == store.tasks.suite(9) == task_ids


def test_one_unknown_id_stops_all_before_anything_is_stored(store, client):
    with pytest.raises(OpenMetaError, match="task/99: Unknown task"):
        pull_tasks(store, client, [1, 99])
    assert not store.folder.exists()


def test_data_comes_when_it_is_needed_and_joins_an_equal_local_task(store, hub):
    own = add_task(store)
    with proxy(hub.address) as server:
        stub, other = pull_suite(store, client := quick_client(server.address), "pair", data=False)
        assert not any("arff" in path for path in server.paths())
        assert store.sql("SELECT value FROM qualities WHERE name = 'NumberOfClasses'")["value"].tolist() == [3, 2]
        assert ensure_data(store, client, stub) == own
        assert store.tasks.hash(ensure_data(store, client, other)) == hub.store.tasks.hash(2)


def test_a_damaged_file_is_fetched_again(store, client, caplog):
    (task_id,) = pull_tasks(store, client, [1])
    (file,) = (store.folder / "datasets").iterdir()
    file.write_bytes(b"junk")
    with pytest.raises(InputError, match=f"is damaged; fetch it with --server {client.name}"):
        ensure_data(store, quick_client("127.0.0.1:9"), task_id)
    assert len(store.tasks.load(ensure_data(store, client, task_id)).dataset) == 150 and file.name in caplog.text


def test_a_suite_is_asked_for_again_only_on_request(store, hub, client):
    assert len(pull_suite(store, client, "pair")) == 2
    hub.store.tasks.add_suite("pair", [add_task(hub.store, "wine", "curve10")])
    assert len(pull_suite(store, client, "pair")) == 2
    assert store.tasks.hash(pull_suite(store, client, 1, refresh=True)[2]) == hub.store.tasks.hash(3)
