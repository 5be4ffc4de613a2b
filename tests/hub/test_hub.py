import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from openmeta.errors import InputError
from openmeta.exchange.mirror import pull_runs
from openmeta.exchange.publish import publish
from openmeta.exchange.pull import pull_tasks
from openmeta.exchange.wire import xml
from openmeta.exchange.wire.flows import FlowDescription
from openmeta.exchange.wire.tasks import read_qualities
from openmeta.hub import app
from openmeta.hub.access import Access
from openmeta.hub.errors import ApiError
from openmeta.hub.keys import create_key, list_keys, revoke_key
from openmeta.hub.server import serve
from openmeta.store.runs import Run
from openmeta.store.store import Store
from tests.servers import API, quick_client, run_flows

FLOW = xml.document("flow", FlowDescription("a.B", "1", "text").content())


def call(hub, path, key="key", method="GET", headers=None, data=(), **files):
    """The reply's error code, or else the reply."""
    fields = {"data": {"api_key": key, **dict(data)}} if method == "POST" else {"params": {"api_key": key}}
    reply = xml.parse(
        requests.request(method, hub.address + API + path, headers=headers, files=files, **fields).content
    )
    return int(xml.text(reply, "code")) if reply.tag == "error" else reply


def upload_flow(hub, description=FLOW, **options):
    reply = call(hub, "flow", method="POST", description=description, **options)
    return reply if isinstance(reply, int) else reply.tag


def test_any_key_does_until_one_is_made_and_revoking_takes_effect_at_once(hub):
    assert (upload_flow(hub, key=""), upload_flow(hub, key="any")) == (102, "upload_flow")
    key = create_key(hub.store, "ada")
    assert (upload_flow(hub, key="any"), upload_flow(hub, key=key)) == (103, 171)
    assert call(hub, "flow/1", key, "DELETE") == 323
    assert not [path for path in hub.store.folder.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]
    assert revoke_key(hub.store, list_keys(hub.store)["id"].item()) == 1
    assert (upload_flow(hub, key=key), upload_flow(hub, key="any"), call(hub, "flow/1", "")) == (103, 103, 102)
    with pytest.raises(InputError, match="unknown user"):
        revoke_key(hub.store, "ada")


def test_a_page_of_another_site_gets_nothing_from_a_hub_without_keys(hub):
    assert upload_flow(hub, headers={"Origin": "http://site.invalid"}) == 103
    assert call(hub, "task/1", "", headers={"Host": "site.invalid"}) == 102


def test_off_loopback_reading_needs_a_key_unless_it_is_opened(store):
    closed, opened = (Access(store, loopback=False, open_reading=each) for each in (False, True))
    for access, key, writing in (
        (closed, "", False),
        (closed, "any", False),
        (opened, "", True),
        (opened, "any", True),
    ):
        with pytest.raises(ApiError):
            access.user(key, writing, "localhost", None)
    assert opened.user("", False, "lab", None) is None
    assert closed.user(create_key(store, "ada"), False, "lab", None) == "ada"


def test_a_port_in_use_is_one_line(store):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="address already in use"):
        serve(store, port=taken.getsockname()[1])


def test_bad_uploads_are_refused(hub, monkeypatch):
    entity = b'<!DOCTYPE f [<!ENTITY e "a.B">]>' + FLOW.replace(b"a.B", b"&e;")
    inner = FlowDescription("a.B", "1", "text")
    circular = xml.document("flow", FlowDescription("a.B", "1", "text", components={"W": inner}).content())
    assert [upload_flow(hub, each) for each in (entity, circular, b"", FLOW.replace(b"openml.org", b"x"))] == [163] * 4
    assert call(hub, "flow/list") == 500
    broken = requests.post(
        hub.address + API + "flow", b"junk", headers={"Content-Type": "multipart/form-data; boundary=b"}
    )
    assert (broken.status_code, xml.text(xml.parse(broken.content), "code")) == (412, "130")
    monkeypatch.setattr(app, "UPLOAD_BYTES", 100)
    assert upload_flow(hub) == 130


def test_a_path_in_a_files_name_and_sql_in_a_filter_are_harmless(hub, tmp_path):
    upload_flow(hub)
    description = xml.document("run", {"task_id": 1, "flow_id": 1, "error_message": "<b>"})
    assert call(hub, "run", method="POST", description=("../../../escaped.xml", description)).tag == "upload_run"
    assert not list(tmp_path.parent.rglob("escaped*")) and xml.text(call(hub, "run/1"), "error_message") == "<b>"
    paths = {"evaluation/list/function/x' OR '1/limit/1": 542, "run/list/tag/' OR 1 --": 512, "run/" + "9" * 30: 100}
    assert {path: call(hub, path) for path in paths} == paths


def test_tags_and_studies_are_their_owners(hub):
    ada, bob = (create_key(hub.store, name) for name in ("ada", "bob"))
    tag = {"task_id": 2, "tag": "hard"}
    call(hub, "task/tag", ada, "POST", data=tag)
    assert xml.texts(call(hub, "task/list/tag/hard", ada), "task/task_id") == ["2"]
    assert call(hub, "task/untag", bob, "POST", data=tag) == 476
    study = xml.document("study", {"main_entity_type": "task", "name": "S", "tasks": {"task_id": 1}})
    assert xml.text(call(hub, "study", ada, "POST", description=study), "id") == "2"
    assert call(hub, "study/2/attach", bob, "POST", data={"ids": 2}) == 1053
    assert call(hub, "study/2/attach", ada, "POST", data={"ids": 9}) == 1045
    assert [call(hub, path, bob, "DELETE") for path in ("study/2", "task/1", "data/1")] == [594, 453, 353]
    assert call(hub, "study/2", ada, "DELETE").tag == "study_delete" and call(hub, "study/2", ada) == 601


def test_a_task_leaves_a_study_of_runs_with_its_last_run(hub):
    def tasks():
        return hub.store.sql("SELECT task_id FROM suites WHERE suite = 'runs' ORDER BY 1")["task_id"].tolist()

    upload_flow(hub)
    for task_id in (1, 1, 2):
        run = xml.document("run", {"task_id": task_id, "flow_id": 1, "error_message": "none"})
        call(hub, "run", method="POST", description=("run.xml", run))
    study = {"alias": "runs", "main_entity_type": "run", "name": "S", "runs": {"run_id": [1, 2, 3]}}
    call(hub, "study", method="POST", description=xml.document("study", study))
    call(hub, "study/2/detach", method="POST", data={"ids": 1})
    assert tasks() == [1, 2]
    call(hub, "study/2/detach", method="POST", data={"ids": 2})
    assert tasks() == [2]
    call(hub, "run/3", method="DELETE")
    assert tasks() == [] and len(hub.store.tasks.suite("pair")) == 2


def test_optimistic_runs_are_not_served(hub):
    run_flows(hub.store, [1], "zeror")
    hidden = hub.store.runs.put(Run(2, 1, protocol="optimistic", measures={"accuracy": 1.0}))
    assert xml.texts(call(hub, "evaluation/list/function/predictive_accuracy/limit/9"), "*/run_id") == ["1"]
    assert {*xml.texts(call(hub, "evaluation/list/run/1,2"), "*/run_id")} == {"1"} and call(hub, f"run/{hidden}") == 236


def test_clients_publish_and_read_at_once(hub, client, tmp_path):
    stores = [Store(tmp_path / f"member-{number}") for number in range(5)]
    runs = [run_flows(each, pull_tasks(each, client, [1]), "zeror", "oner") for each in stores]

    def work(store, run_ids):
        with store, quick_client(hub.address, attempts=1) as own:
            return publish(store, own, run_ids)["state"].tolist(), pull_runs(store, own, tasks=[1]).problems

    with ThreadPoolExecutor(len(stores)) as pool:
        assert list(pool.map(work, stores, runs)) == [(["scored", "scored"], [])] * len(stores)
    assert hub.store.sql("SELECT count(*), count(DISTINCT setup_id) FROM results").values.tolist() == [[10, 2]]


def test_uploaded_qualities_stay_apart_from_the_hubs_own(hub):
    def upload(did=1, key="key", **values):
        listed = [{"name": name, "value": value} for name, value in values.items()]
        content = xml.document("data_qualities", {"did": did, "evaluation_engine_id": 7, "quality": listed})
        return call(hub, "data/qualities", key, "POST", description=("description.xml", content))

    assert xml.text(upload(NumberOfInstances=9, Odd=None), "did") == "1"
    assert read_qualities(call(hub, "data/qualities/1/7")) == {"NumberOfInstances": 9, "Odd": None}
    own = read_qualities(call(hub, "data/qualities/1"))
    assert own["NumberOfInstances"] == 150 and "Odd" not in own
    assert (call(hub, "data/list/number_instances/9"), call(hub, "data/qualities/1/8")) == (372, 362)
    refused = [upload(NumberOfInstances=8), upload(Odd=None), upload(99, A=1), upload(A="x"), upload(key="", A=1)]
    assert refused == [386, 388, 381, 383, 102]
