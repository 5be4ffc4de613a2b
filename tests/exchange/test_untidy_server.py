"""Pulling ends well whatever the server holds or answers."""

import hashlib
import io
import json
import sqlite3
import time
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
import requests

from openmeta import Lab
from openmeta.data.arff import read_arff, write_arff
from openmeta.data.readers import dataset_from_frame
from openmeta.data.splits import make_splits, splits_to_frame
from openmeta.errors import ServerError
from openmeta.exchange.client import Client
from openmeta.exchange.pull import pull_tasks
from openmeta.exchange.wire import xml
from tests.servers import Reply, Server, add_results, add_task, error_reply, forward, quick_client, run_flows, serving
from tests.shared_files import SHARED, needs_shared

FORBIDDEN, GONE = Reply(b"<html>Forbidden</html>", 403), Reply(b"<html>Not found</html>", 404)
ARFF, PARQUET = "/data/download/5/d.arff", "/datasets/5.pq"


def table():
    """The class is random. `leak` is a copy of it; no label is declared in sorted order, and one is never used."""
    random = np.random.default_rng(0)
    labels = pd.Categorical(random.choice(["yes", "no"], 60), ["yes", "no"])
    return pd.DataFrame(
        {
            "count": random.integers(0, 9, 60).astype(float),
            "size": np.where(random.random(60) < 0.1, np.nan, random.random(60).round(3)),
            "grade": pd.Categorical(random.choice(["10", "2", None], 60), ["2", "7", "10"]),
            "flag": pd.Categorical(random.choice(["TRUE", "FALSE"], 60), ["TRUE", "FALSE"]),
            "leak": labels,
            "class": labels,
        }
    )


def feature(name, column, ignored):
    is_nominal = isinstance(column.dtype, pd.CategoricalDtype)
    return {
        "name": name,
        "data_type": "nominal" if is_nominal else "string" if column.dtype == "str" else "numeric",
        "nominal_value": list(column.cat.categories) if is_nominal else None,
        "is_ignore": name in ignored,
        "number_of_missing_values": int(column.isna().sum()),
    }


def replies_for(frame, ignored=("leak",), parquet=None, md5=None, host="http://host"):
    """Task 7 on dataset 5. Only the list of features says what to ignore."""
    arff = write_arff(frame, "d")
    splits = make_splits(dataset_from_frame(frame[["count", "class"]], "class"))
    inputs = {
        "data_set": {"data_set_id": 5, "target_feature": "class"},
        "estimation_procedure": {
            "type": "crossvalidation",
            "data_splits_url": f"{host}/api_splits/7",
            "parameter": {"@name": "number_folds", "#": 10},
        },
    }
    description = {
        "id": 5,
        "name": "d",
        "url": host + ARFF,
        "parquet_url": None if parquet is None else host + PARQUET,
        "default_target_attribute": "class",
        "md5_checksum": md5 or hashlib.md5(arff).hexdigest(),
    }
    features = [feature(name, column, ignored) for name, column in frame.items()]
    return {
        "task/7": xml.document("task", {"task_id": 7, "task_type": "Supervised Classification", "input": inputs}),
        "data/5": xml.document("data_set_description", description),
        "data/features/5": xml.document("data_features", {"feature": features}),
        "data/qualities/5": error_reply(362),
        "/api_splits/7": write_arff(splits_to_frame(splits), "splits"),
        ARFF: arff,
        PARQUET: GONE if parquet is None else parquet if isinstance(parquet, Reply) else parquet.to_parquet(),
    }


def pulled(store, replies):
    with serving(replies) as server:
        return store.tasks.load(*pull_tasks(store, quick_client(server.address), [7])).dataset, server.paths()


def columns(dataset):
    return [each.name for each in dataset.X.attributes]


def note_details(lab, **changes):
    with closing(sqlite3.connect(lab.cache / "openmeta.db")) as connection, connection:
        connection.execute("UPDATE alias SET details = ? WHERE kind = 'task' AND key = '7'", (json.dumps(changes),))


@pytest.mark.parametrize("fault", [FORBIDDEN, GONE])
def test_a_passing_error_on_the_features_loses_no_flag(store, fault):
    with serving(replies_for(table())) as server:
        respond, faults = server.respond, [fault]
        server.respond = lambda each: faults.pop() if faults and "features" in each.path else respond(each)
        task = store.tasks.load(*pull_tasks(store, quick_client(server.address), [7]))
    assert columns(task.dataset) == ["count", "size", "grade", "flag"]


@pytest.mark.parametrize("fault", [FORBIDDEN, error_reply(275), error_reply(273)])
@pytest.mark.parametrize("path", ["data/features/5", "data/qualities/5"])
def test_a_lasting_error_on_any_part_stores_nothing(store, path, fault):
    with pytest.raises(ServerError, match=path):
        pulled(store, replies_for(table()) | {path: fault})
    assert not store.folder.exists()


@pytest.mark.parametrize("step", ["pull", "run"])
def test_a_dataset_that_was_cached_without_its_flags_is_mended(tmp_path, step):
    replies = replies_for(table(), ignored=())
    replies["study/9"] = xml.document("study", {"id": 9, "tasks": {"task_id": 7}})
    with serving(replies) as server, Lab(tmp_path / "lab", server.address) as lab:
        assert lab.run(suite=9, flows="oner", jobs=1)["accuracy"].tolist() == [1]
        note_details(lab, dataset=5, procedure="1x10")  # As format 1 has them.
        replies |= replies_for(table())
        if step == "pull":
            lab.pull_tasks([7])
            assert (
                lab.sql("SELECT task FROM suites")["task"].tolist() == ["7"]
                and len(lab.sql("SELECT * FROM tasks")) == 2
            )
        (honest,) = lab.run(suite=9, flows="oner", jobs=1)["accuracy"]
        assert honest < 0.75 and server.paths().count(ARFF) == 1
        runs = lab.sql("SELECT task, audit FROM results ORDER BY run_id").fillna("")
        assert runs.values.tolist() == [["7@unmended", "failed"], ["7", ""]]
        server.requests.clear()
        lab.pull_tasks([7])
        assert not any(path.startswith("data") for path in server.paths())


BREAKS = {
    "private": ("data/2", error_reply(112, "No access granted")),
    "deprecated": ("task/2", error_reply(153, "Deprecated task")),
    "deleted": ("task/2", error_reply(151, "Unknown task")),
    "no splits": ("/api_splits/get/2/*", Reply(b"Error 500", 500)),
}


@pytest.mark.parametrize("fault", BREAKS)
def test_a_suite_goes_on_without_a_broken_task_and_names_it(hub, altered, command, lab, fault):
    hub.store.tasks.add_suite("pair", [add_task(hub.store, "wine")])
    altered.changes = dict([BREAKS[fault]])
    outcome = command("pull", "suite", 1, "--format", "csv")
    assert pd.read_csv(io.StringIO(outcome.out))["has_data"].tolist() == [1, 0, 1]
    assert outcome.status == 1 and "lacks task 2" in outcome.err
    outcome = command("run", "--suite", 1, "--flow", "zeror", "oner", "--jobs", 1, "--format", "csv")
    assert outcome.status == 1 and "pulled: 2 (" in outcome.err and len(outcome.out.strip().splitlines()) == 5
    assert len(lab.run(suite=1, flows="zeror", where="NumberOfInstances > 0")) == 2 and list(lab.missing_tasks) == [2]
    assert any("pulled: 2 (" in note for note in lab.analyze("ranking", suite="1").notes)
    altered.changes = {}
    assert len(lab.run(suite=1, flows=["zeror", "oner"], jobs=1)) == 6 and not lab.missing_tasks
    assert not any("pulled:" in note for note in lab.analyze("ranking", suite="1").notes)


@pytest.mark.parametrize(
    "tasks", ["suite = 1", "tasks = [1, 2]", "suite = 1\nmax_rows = 100", "suite = 1\nreuse_pulled = true"]
)
def test_a_study_goes_on_without_a_broken_task_and_its_report_names_it(altered, command, tmp_path, tasks):
    file = tmp_path / "study.toml"
    file.write_text(f'title = "T"\n{tasks}\nflows = ["zeror", "oner"]\n[[analyses]]\nname = "ranking"\n')
    altered.changes = dict([BREAKS["private"]])
    for cache in ("first", "first", "second"):  # The last starts from the results saved with the study.
        outcome = command("study", file, "--jobs", 1, "--cache", tmp_path / cache)
        assert outcome.status == 1 and outcome.out.strip().endswith("report.html"), outcome.err
        assert "No access granted" in (tmp_path / "report.html").read_text()


def test_a_suite_of_which_nothing_comes_is_an_error_and_stores_nothing(altered, lab):
    altered.changes = {"data/[12]": error_reply(112, "No access granted")}
    with pytest.raises(ServerError, match="No access granted"):
        lab.run(suite=1, flows="zeror")
    assert not lab.cache.exists()


def as_pandas_leaves_it(frame):
    return frame.assign(
        count=frame["count"].astype("uint8"),
        size=frame["size"].astype("float32"),
        grade=frame["grade"].astype("float"),
        flag=frame["flag"] == "TRUE",
        leak=frame["leak"].astype("str"),
    )


def sorted_labels(frame):
    return frame.assign(**{"class": frame["class"].cat.reorder_categories(["no", "yes"])})


@pytest.mark.parametrize(
    ("written", "has_arff", "asks_for_arff"),
    [
        (lambda frame: frame, True, False),
        (as_pandas_leaves_it, True, False),
        (sorted_labels, True, True),
        (sorted_labels, False, True),
        (lambda frame: frame.drop(columns="size"), True, True),
        (lambda frame: frame.fillna({"size": 0}), True, True),
        (lambda frame: frame.assign(flag="maybe"), True, True),
        (lambda frame: GONE, True, True),
        (lambda frame: Reply(b"<html>Welcome</html>"), True, True),
        (lambda frame: Reply(b"PAR1 no table PAR1"), True, True),
    ],
)
def test_parquet_gives_the_table_that_arff_gives(store, written, has_arff, asks_for_arff):
    replies = replies_for(table(), parquet=written(table())) | ({} if has_arff else {ARFF: GONE})
    dataset, paths = pulled(store, replies)
    assert dataset.hash == dataset_from_frame(read_arff(write_arff(table(), "d")), "class", ["leak"]).hash
    assert PARQUET in paths and (ARFF in paths) == asks_for_arff


def test_a_wrong_md5_costs_two_downloads_and_leaves_a_way_on(command):
    with serving(replies_for(table(), md5="0" * 32)) as server:
        outcome = command("pull", "task", 7, "--server", server.address)
        assert outcome.status == 1 and server.paths().count(ARFF) == 2 and "--ignore-checksum" in outcome.err
        assert command("pull", "task", 7, "--server", server.address, "--ignore-checksum").status == 0


@pytest.mark.parametrize(
    ("server", "files", "gets_key"),
    [
        ("openml.org", "https://api.openml.org", True),
        ("openml.org", "http://openml.org", True),
        ("openml.org", "https://data.openml.org", False),
        ("openml.org", "https://test.openml.org", False),
        ("openml.org", "https://api.openml.org:8443", False),
        ("openml.org", "https://api.openml.org.example", False),
        ("test.openml.org", "https://api.openml.org", False),
    ],
)
def test_the_key_goes_to_the_services_own_hosts_and_no_other(store, monkeypatch, server, files, gets_key):
    replies, send = replies_for(table(), host=files), requests.adapters.HTTPAdapter.send

    def respond(request):
        reply = replies[request.path.removeprefix("/api/v1/xml/")]
        return reply if isinstance(reply, Reply) else Reply(reply)

    def send_to_loopback(adapter, request, **options):
        """Every request goes to our server, which learns from a header where it was meant to go."""
        parts = urlsplit(request.url)
        request.headers["Meant-For"] = f"{parts.scheme}://{parts.netloc}"
        request.url = f"{local.address}{parts.path}?{parts.query}"
        return send(adapter, request, **options | {"proxies": {}})

    with Server(respond) as local:
        monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_loopback)
        pull_tasks(store, Client(server, "secret"), [7])
    (download,) = (each for each in local.requests if each.path == ARFF)
    assert ("secret" in download.query) == gets_key and download.headers["Meant-For"].startswith("https://")


def with_text():
    return table().assign(sex=pd.Series(["m", "f"] * 30, dtype="str"), name=[f"row {each}" for each in range(60)])


@pytest.mark.parametrize("has_parquet", [False, True])
def test_a_string_column_of_few_values_is_nominal(store, has_parquet):
    dataset, _ = pulled(store, replies_for(with_text(), parquet=with_text() if has_parquet else None))
    assert columns(dataset) == ["count", "size", "grade", "flag", "sex"] and dataset.X.attributes[-1].labels == (
        "f",
        "m",
    )


def test_a_task_that_was_cached_without_its_string_columns_keeps_its_content_and_runs(tmp_path):
    replies = replies_for(table())
    with serving(replies) as server, Lab(tmp_path / "lab", server.address) as lab:
        before, hashes = lab.run(7, "oner", jobs=1), lab.sql("SELECT * FROM tasks")
        note_details(lab, dataset=5, procedure="1x10")
        replies |= replies_for(with_text())
        assert lab.run(7, "oner").equals(before)
        next((lab.cache / "datasets").iterdir()).write_bytes(b"damaged")
        assert lab.run(7, "zeror", jobs=1)["status"].tolist() == ["ok"] and lab.sql("SELECT * FROM tasks").equals(
            hashes
        )


@pytest.mark.parametrize("fault", [Reply(b"<html>Bad gateway</html>", 502), error_reply(107), "closed port"])
def test_a_mirroring_outlasts_a_restart_and_says_so(hub, altered, lab, caplog, fault):
    add_results(hub.store, 2, 3)
    ends = []

    def respond(request):
        if "evaluation/" in request.path and not ends:
            ends.append(time.monotonic() + 1)
            if fault == "closed port":
                altered.pause_listening(1)
        is_down = ends and time.monotonic() < ends[0]
        return (None if fault == "closed port" else fault) if is_down else forward(hub.address, request)

    altered.respond = respond
    assert len(lab.pull_runs()) == 6 and "is down" in caplog.text and "Ctrl-C" in caplog.text


def test_ctrl_c_while_waiting_keeps_what_came_and_the_next_pull_goes_on(hub, altered, command, monkeypatch):
    def go_down(reply):
        altered.changes = {"*": Reply(b"", 503)}
        return Reply(b"", 503)

    def interrupt(client, reason):
        raise KeyboardInterrupt

    altered.changes = {"data/2": go_down}
    monkeypatch.setattr(Client, "_note_waiting", interrupt, raising=False)
    assert command("pull", "suite", "pair").status == 130
    altered.changes = {}
    altered.requests.clear()
    assert command("pull", "suite", "pair").status == 0 and "data/1" not in altered.paths()


def test_the_wait_has_an_end_and_the_rest_is_not_waited_for_again(store, hub, altered):
    def go_down(reply):
        altered.changes = {"*": Reply(b"", 503)}
        return Reply(b"", 503)

    altered.changes = {"data/2": go_down}
    client = quick_client(altered.address, outage=0.3)
    pull_tasks(store, client, [1, 2, add_task(hub.store, "wine")])
    assert list(client.missing_tasks) == [2, 3] and "has been down" in client.missing_tasks[3]
    assert "data/3" not in altered.paths()


@pytest.mark.parametrize("skips_parquet", [False, True])
def test_what_openml_python_has_downloaded_is_taken_offline(
    hub, altered, command, lab, tmp_path, monkeypatch, skips_parquet
):
    import openml

    add_task(hub.store, "wine")
    add_task(hub.store, "iris", "5x2", "unused")
    folder = tmp_path / "xdg/openml"
    monkeypatch.setattr(openml.config, "server", f"{altered.address}/api/v1/xml")
    monkeypatch.setattr(openml.config, "_root_cache_directory", folder)
    monkeypatch.setenv("OPENML_SKIP_PARQUET", str(skips_parquet))
    monkeypatch.setattr("sys.platform", "linux")
    for task_id in (1, 2):
        openml.tasks.get_task(task_id, download_splits=True, download_data=True)
    openml.datasets.get_dataset(3, download_data=True)
    openml.tasks.get_task(4)  # Its splits are fetched only when they are used.
    altered.changes = {"*": None}
    altered.requests.clear()
    outcome = command("pull", "cache")
    assert outcome.status == 0 and "left out task 4" in outcome.err and not altered.requests
    hashes = "SELECT task_hash FROM tasks ORDER BY task_id LIMIT 3"
    assert lab.sql(hashes).equals(hub.store.sql(hashes))
    results = lab.run([1, "wine"], "zeror", jobs=1)
    assert results["status"].tolist() == ["ok", "ok"]
    altered.changes = {}
    assert lab.publish(results.head(1))["state"].tolist() == ["scored"]


@needs_shared
def test_a_folder_of_another_server_is_refused(command, tmp_path):
    (tmp_path / "copy/datasets/61").mkdir(parents=True)
    (tmp_path / "copy/datasets/61/description.xml").write_bytes((SHARED / "tasks/59/description.xml").read_bytes())
    assert "openml.org, and not from 127.0.0.1:9" in command("pull", "cache", tmp_path / "copy").err
    assert "is no cache of openml-python" in command("pull", "cache", tmp_path / "none").err


def test_a_refusal_to_show_predictions_fails_no_audit(hub, altered, lab):
    run_flows(hub.store, [1], "zeror")
    altered.changes = {"*/predictions.arff": FORBIDDEN}
    assert len(lab.pull_runs(predictions=True)) == 1 and lab.sql("SELECT * FROM audits").empty
    altered.changes = {}
    lab.pull_runs(predictions=True)
    assert lab.sql("SELECT finding FROM audits")["finding"].tolist() == ["sound"]
