import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from openmeta.errors import InputError, ServerError
from openmeta.exchange.client import Client
from openmeta.exchange.mirror import pull_runs
from openmeta.exchange.outbox import Outbox
from openmeta.exchange.publish import plan_publication, publish, queue_runs
from openmeta.exchange.pull import pull_tasks
from openmeta.exchange.studies import publish_study
from openmeta.exchange.uploads import delete_upload
from openmeta.flows.resolve import resolve
from openmeta.store.runs import Run
from openmeta.store.store import Store
from tests.servers import (
    API,
    FaultyProxy,
    Reply,
    Server,
    add_task,
    error_reply,
    form_parts,
    forward,
    proxy,
    quick_client,
    run_flows,
    xsd,
)  # fmt: skip
from tests.shared_files import needs_shared
from tests.toy import contents

RESULTS = "SELECT dataset, setup.key, expression, accuracy FROM results JOIN setup ON id = setup_id ORDER BY 1, 2"


def count(store, table="run"):
    return store.database.value(f"SELECT count(*) FROM {table}")


def is_upload(request, kind="run"):
    return (request.method, request.path) == ("POST", API + kind)


def test_runs_go_up_once_and_come_back_as_the_same_setups(store, hub, client, tmp_path):
    flows = ["oner", "bagging(oner(min_bucket=2), members=2)", make_pipeline(StandardScaler(), GaussianNB())]
    run_ids = run_flows(store, pull_tasks(store, client, [1, 2]), *flows)
    table = publish(store, client, run_ids, tags=["first"])
    assert table["state"].tolist() == ["scored"] * 6 and table["reason"].isna().all()
    assert publish(store, client, run_ids, tags=["second"]).equals(table) and count(hub.store) == 6
    assert sorted(pull_runs(store, client, tag="second").run_ids) == sorted(run_ids) and count(store) == 6
    with Store(tmp_path / "second") as second:
        assert len(pull_runs(second, client, flows=[resolve(flows[2]).setup.flow]).run_ids) == 2
        pull_runs(second, client, tag="first")
        assert second.sql(RESULTS).equals(store.sql(RESULTS)) and hub.store.sql(RESULTS).equals(store.sql(RESULTS))
    parts = hub.store.sql(
        "SELECT whole.name, part.name FROM hub_component JOIN hub_flow AS whole ON whole.id = flow_id "
        "JOIN hub_flow AS part ON part.id = component_id WHERE identifier = 'estimator' ORDER BY 1"
    ).values.tolist()
    assert parts[0] == ["openmeta.bagging(oner)", "openmeta.oner"]
    assert parts[1][0] == f"openmeta.prepared({parts[1][1]})" and parts[1][1].startswith("sklearn.pipeline.Pipeline(")


@needs_shared
def test_every_upload_is_valid_by_openmls_schemas(store, hub):
    with proxy(hub.address) as server:
        client = quick_client(server.address)
        task_ids = [*pull_tasks(store, client, [2]), add_task(store, "wine", "curve10")]
        run_ids = run_flows(store, task_ids, "bagging(zeror, members=2)", GaussianNB())
        table = publish(store, client, run_ids, datasets=["wine"], tags=["a.b"])
        publish_study(client, "mine", table["remote_id"].tolist(), "Études")
    assert set(table["state"]) == {"scored"}
    sent = [(each.path.removeprefix(API), form_parts(each)) for each in server.requests if each.method == "POST"]
    sent = [(path.replace("setup/exists", "run"), parts["description"]) for path, parts in sent if parts]
    assert {kind for kind, _ in sent} == {"flow", "run", "data", "task", "study"}
    assert [kind for kind, description in sent if not xsd(kind)(description)] == []


def test_each_run_is_published_exactly_once_though_requests_fail(store, hub):
    with FaultyProxy(hub.address, share=0.3) as server:
        client = quick_client(server.address)
        task_ids = [*pull_tasks(store, client, [1, 2]), add_task(store, "wine")]
        run_ids = run_flows(store, task_ids, *(f"oner(min_bucket={size})" for size in range(1, 13)))
        table = publish(store, client, run_ids, datasets=["wine"])
    assert set(table["state"]) == {"scored"} and set(server.faults) == set(server.FAULTS)
    assert hub.store.sql(RESULTS).equals(store.sql(RESULTS)) and count(hub.store, "dataset") == 3
    assert "DELETE" not in {each.method for each in server.requests}


@pytest.mark.parametrize("next_step", ["publish", "pull"])
def test_an_upload_whose_reply_never_came_is_recognised_later(store, hub, next_step):
    is_down = []

    def respond(request):
        reply = Reply(b"", 503) if any(is_down) else forward(hub.address, request)
        return is_down.append(True) if is_upload(request) and not is_down else reply

    with Server(respond) as server:
        client = quick_client(server.address, attempts=2)
        run_ids = run_flows(store, pull_tasks(store, client, [1]), "zeror")
        with pytest.raises(ServerError):
            publish(store, client, run_ids)
        assert Outbox(store, client).table()["state"].tolist() == ["queued"]
        is_down[0] = False
        publish(store, client, run_ids) if next_step == "publish" else pull_runs(store, client, tasks=[1])
    assert (count(store), count(hub.store), Outbox(store, client).table()["remote_id"].tolist()) == (1, 1, [1])


@pytest.mark.parametrize("is_copy", [False, True], ids=["one cache", "a copy of it"])
def test_two_publishers_at_once_leave_one_run(store, hub, tmp_path, is_copy):
    both_uploading = threading.Barrier(2)

    def respond(request):
        if is_upload(request):
            with suppress(threading.BrokenBarrierError):
                both_uploading.wait(60 if is_copy else 2)
        return forward(hub.address, request)

    def work(folder):
        with Store(folder) as own:
            return publish(own, quick_client(server.address), run_ids)["remote_id"].tolist()

    with Server(respond) as server, ThreadPoolExecutor(2) as pool:
        run_ids = run_flows(store, pull_tasks(store, quick_client(server.address), [1]), "zeror")
        store.close()
        other = shutil.copytree(store.folder, tmp_path / "copy") if is_copy else store.folder
        assert list(pool.map(work, [store.folder, other])) == [[1], [1]]
    assert count(hub.store) == 1 and sum(map(is_upload, server.requests)) == 1 + is_copy


def test_of_two_copies_on_the_server_the_first_stays(store, hub):
    held = []

    def respond(request):
        if is_upload(request):
            held.append(request)
            if len(held) == 1:
                return Reply(b"", 504)
            forward(hub.address, held[0])
        return forward(hub.address, request)

    with Server(respond) as server:
        client = quick_client(server.address)
        table = publish(store, client, run_flows(store, pull_tasks(store, client, [1]), "zeror"))
    assert hub.store.database.column("SELECT id FROM run") == table["remote_id"].tolist() == [1]


def test_a_copy_of_the_cache_uploads_nothing_again(store, hub, client, tmp_path):
    run_ids = run_flows(store, pull_tasks(store, client, [1]), "zeror")
    store.close()
    with Store(shutil.copytree(store.folder, tmp_path / "copy")) as copy:
        assert publish(store, client, run_ids).equals(publish(copy, client, run_ids)) and count(hub.store) == 1


def test_what_must_not_be_published_is_refused_with_no_request(store, hub):
    with proxy(hub.address) as server:
        (task_id,) = pull_tasks(store, client := quick_client(server.address), [1])
        (private,) = run_flows(store, [add_task(store, "wine")], "zeror")
        kinds = [{"status": "failed"}, {"protocol": "optimistic"}, {"origin": "file.csv"}, {}]
        others = [store.runs.put(Run(task_id, 1, origin_key=str(key), **kind)) for key, kind in enumerate(kinds)]
        server.requests.clear()
        table = publish(store, client, [private, *others])
    assert set(table["state"]) == {"refused"} and not server.requests
    for reason, part in zip(
        table["reason"], ["--dataset wine", "failed", "optimistic", "file.csv", "predictions"], strict=True
    ):
        assert part in reason
    assert "with all the data of: wine" in plan_publication(store, client, [private], ["wine"]).describe()
    add_task(store, "wine", "3x3", called="odd")
    with pytest.raises(InputError, match="draws its own folds"):
        plan_publication(store, client, [], ["odd"])


def test_a_missing_key_or_a_dead_server_changes_nothing_and_the_queue_needs_neither(store, hub):
    with proxy(hub.address) as server:
        run_ids = run_flows(store, pull_tasks(store, quick_client(server.address), [1]), "zeror")
        before, requests = contents(store.folder), len(server.requests)
        with pytest.raises(InputError, match="OPENMETA_API_KEY"):
            publish(store, Client(server.address), run_ids)
        assert len(server.requests) == requests
    with pytest.raises(ServerError, match="cannot reach"):
        publish(store, quick_client(server.address), run_ids)
    assert contents(store.folder) == before
    assert queue_runs(store, Client(server.address), run_ids)["state"].tolist() == ["queued"]


def test_each_state_shows_with_the_servers_reason(store, hub):
    refusals = [error_reply(213, "Parameter in run xml unknown")]

    def respond(request):
        if is_upload(request) and refusals:
            return refusals.pop()
        return error_reply(542) if "evaluation/" in request.path and is_slow else forward(hub.address, request)

    with Server(respond) as server:
        client, is_slow = quick_client(server.address), True
        run_ids = run_flows(store, pull_tasks(store, client, [1]), "zeror", "oner", "oner(min_bucket=2)")
        table = publish(store, client, run_ids)
        assert (
            sorted(table["state"]) == ["rejected", "uploaded", "uploaded"]
            and "code 213" in table["reason"].dropna().item()
        )
        hub.store.database.write("UPDATE run SET status = 'failed', reason = 'Bad rows' WHERE id = 1")
        hub.store.database.write("UPDATE run SET accuracy = 0.5 WHERE id = 2")
        is_slow = False
        table = publish(store, client, run_ids).sort_values("remote_id").fillna({"reason": ""})
    assert table["state"].tolist() == ["rejected", "scored", "scored"]
    assert [each[:28] for each in table["reason"]] == ["Bad rows", "the server's accuracy is 0.5", ""]


def test_runs_wait_for_a_dataset_that_the_server_has_yet_to_process(store, hub):
    refusals = [error_reply(623)]
    with Server(
        lambda each: refusals.pop() if is_upload(each, "task") and refusals else forward(hub.address, each)
    ) as server:
        client, run_ids = quick_client(server.address), run_flows(store, [add_task(store, "wine")], "zeror")
        (row,) = publish(store, client, run_ids, datasets=["wine"]).itertuples()
        assert row.state == "queued" and "not yet activated" in row.reason
        assert publish(store, client, run_ids, datasets=["wine"])["state"].tolist() == ["scored"]
    assert server.paths("POST").count("data") == 1


def test_a_mistaken_upload_is_deleted(store, hub, client):
    run_ids = run_flows(store, [add_task(store, "wine")], "zeror")
    publish(store, client, run_ids, datasets=["wine"])
    with pytest.raises(ServerError, match="in use"):
        delete_upload(store, client, "dataset", 3)
    Outbox(store, client).withdraw(run_ids)
    for kind, remote_id in (("task", 3), ("dataset", 3), ("flow", 1)):
        delete_upload(store, client, kind, remote_id)
    assert [count(hub.store, table) for table in ("run", "task", "dataset", "hub_flow")] == [0, 2, 2, 0]
    assert len(list((hub.store.folder / "datasets").iterdir())) == 2
    assert not [path for folder in ("uploads", "predictions") for path in (hub.store.folder / folder).rglob("*.*")]
    assert publish(store, client, run_ids)["state"].tolist() == ["refused"]


def test_a_tuners_trace_and_a_study_are_published(store, client, tmp_path):
    flows = ["tune(oner, method=grid, folds=2, space={min_bucket: [1, 6]})", "zeror"]
    run_ids = run_flows(store, pull_tasks(store, client, [1]), *flows)
    remote_ids = publish(store, client, run_ids)["remote_id"].tolist()
    assert publish_study(client, "mine", remote_ids[:1]) == publish_study(client, "mine", remote_ids)
    with Store(tmp_path / "second") as second:
        assert pull_runs(second, client, study="mine", traces=True).new == 2
        columns = "SELECT fold, score, selected FROM {} ORDER BY 1, 2, 3"
        assert len(theirs := second.sql(columns.format("traces"))) == 20 and theirs.equals(
            store.sql(columns.format("trials"))
        )
        assert second.sql(RESULTS).equals(store.sql(RESULTS))
