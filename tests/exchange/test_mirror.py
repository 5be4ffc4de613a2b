import re

import pytest

from openmeta.errors import InputError, OpenMetaError
from openmeta.exchange import listing, mirror
from openmeta.exchange.mirror import pull_runs
from openmeta.exchange.search import search_tasks
from openmeta.exchange.wire import xml
from tests.servers import (
    FaultyProxy,
    Reply,
    Server,
    add_results,
    error_reply,
    forward,
    proxy,
    quick_client,
    recorded_reply,
    run_flows,
    serving,
)  # fmt: skip
from tests.shared_files import needs_shared

SCORES = "SELECT dataset, setup, accuracy FROM results ORDER BY 1, 2"
PARAMETERS = "SELECT setup, name, value, type FROM parameters ORDER BY 1, 2"


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(listing, "PAGE_ROWS", 40)
    for module in (listing, mirror):
        monkeypatch.setattr(module, "IDS_PER_REQUEST", 20)


@pytest.mark.parametrize(("tasks", "setups", "by_task"), [(10, 30, False), (1, 100, False), (20, 10, True)])
def test_nothing_is_lost_or_doubled_though_requests_fail_and_pages_shuffle(
    store, hub, small_pages, tasks, setups, by_task
):
    task_ids = add_results(hub.store, tasks, setups)
    with FaultyProxy(hub.address) as server:
        pulled = pull_runs(store, quick_client(server.address), tasks=task_ids if by_task else (), measures=[])
    assert (len(pulled.run_ids), pulled.new, pulled.problems) == (tasks * setups, tasks * setups, [])
    assert store.sql(SCORES).equals(hub.store.sql(SCORES)) and store.sql(PARAMETERS).equals(hub.store.sql(PARAMETERS))
    assert server.faults


def test_a_second_pull_fetches_only_what_is_new(store, hub):
    run_flows(hub.store, [1], "zeror", "oner")
    with proxy(hub.address) as server:
        client = quick_client(server.address)
        first = pull_runs(store, client, tasks=[1], predictions=True, traces=True)
        server.requests.clear()
        assert pull_runs(store, client, tasks=[1], predictions=True, traces=True) == mirror.PulledRuns(first.run_ids, 0)
        assert [path[:8] for path in server.paths()] == ["estimati", "run/list"]  # The first asks which hub it is.
        run_flows(hub.store, [1], "oner(min_bucket=2)")
        assert pull_runs(store, client, tasks=[1]).new == 1
    assert {found for path in server.paths() for found in re.findall(r"/(?:run|setup)/([\d,]+)/", path)} == {"3"}


def test_a_partial_result_says_so_and_the_next_pull_completes_it(store, hub, small_pages, caplog):
    add_results(hub.store, 3, 20)
    broken = ["/run/21,"]

    def respond(request):
        return Reply(b"", 504) if any(each in request.path for each in broken) else forward(hub.address, request)

    with Server(respond) as server:
        pulled = pull_runs(store, client := quick_client(server.address, attempts=2))
        assert (pulled.new, len(pulled.problems)) == (40, 1) and "partial: the cache has 40 of the 60" in caplog.text
        broken.clear()
        assert pull_runs(store, client).new == 20
    assert store.sql(SCORES).equals(hub.store.sql(SCORES))


def test_a_flows_name_finds_all_its_versions_and_our_own_setups_come_back_equal(store, hub, client):
    run_flows(hub.store, [1, 2], "oner", "oner(min_bucket=2)", "bagging(oner, members=2)")
    for name, count in (("oner", 4), ("openmeta.OneR(1)", 4), ("bagging(oner)", 2)):
        assert len(pull_runs(store, client, flows=[name]).run_ids) == count
    query = "SELECT key, expression, is_default, family FROM setup ORDER BY key"
    assert store.sql(query).equals(hub.store.sql(query))
    assert set(store.sql("SELECT source FROM qualities")["source"]) == {client.name}


def test_per_fold_values_keep_their_folds(store, hub, client):
    (theirs,) = run_flows(hub.store, [2], "oner(min_bucket=1)")
    (ours,) = pull_runs(store, client, suite="pair", folds=True).run_ids
    expected, found = hub.store.runs.load(theirs).folds, store.runs.load(ours).folds
    assert {key: fold["kappa"] for key, fold in found.items()} == {key: fold["kappa"] for key, fold in expected.items()}
    assert found[4, 1, 0]["cpu_seconds"] == pytest.approx(expected[4, 1, 0]["cpu_seconds"])


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"tasks": [1, 99]}, "Unknown task"),
        ({"runs": [99]}, "Run not found"),
        ({"flows": [99]}, "Unknown flow"),
        ({"flows": ["zerro"]}, "did you mean 'zeror'"),
        ({"suite": "nope"}, "Study does not exist"),
        ({"tasks": ["iris"]}, "whole number"),
        ({"measures": ["log_loss"]}, "comes with --predictions"),
    ],
)
def test_an_unknown_name_is_an_error_and_not_an_empty_result(store, hub, client, filters, message):
    run_flows(hub.store, [1], "zeror")
    with pytest.raises(OpenMetaError, match=message):
        pull_runs(store, client, **filters)
    assert not store.folder.exists()


def test_an_empty_suite_matches_no_run(store, hub, client):
    run_flows(hub.store, [1], "zeror")
    hub.store.tasks.add_suite("empty", [])
    assert pull_runs(store, client, suite="empty").run_ids == []


@needs_shared
def test_the_recorded_server_is_mirrored(store):
    def only(name, kept):
        runs = [each for each in xml.parse(recorded_reply(name).body) if int(xml.text(each, "run_id")) in kept]
        return xml.document("runs", {"run": [{field.tag: field.text or "" for field in run} for run in runs]})

    replies = {
        "run/list/task/*": only("run-list-show-errors", {7, 16, 19}),
        "run/list/run/16/*": recorded_reply("run-list-empty"),
        "evaluation/list/function/predictive_accuracy/*": recorded_reply("evaluation-list"),
        "evaluation/list/function/f_measure/*": recorded_reply("evaluation-list-array"),
        "evaluation/*": recorded_reply("evaluation-list-empty"),
        "flow/7": recorded_reply("flow-upload", 2),
        "setup/list/*": recorded_reply("setup-list"),
        "run/7": recorded_reply("run-get"),
        "run/trace/7": recorded_reply("run-trace-get"),
        "data/qualities/3": error_reply(363),
    }
    with serving(replies) as server:
        pull_runs(store, quick_client(server.address), tasks=[1], folds=True, traces=True)
    rows = store.sql(
        "SELECT dataset, setup, is_default, status, reason, accuracy, cpu_seconds FROM results ORDER BY run_id"
    )
    assert rows.iloc[0].drop("reason").tolist() == ["iris", "demo.OneR", 1, "ok", 0.78, pytest.approx(0.015)]
    assert rows["reason"].tolist()[1:] == ["the server rejected its predictions", "Out of memory"]
    assert store.sql("SELECT auc FROM fold_results ORDER BY fold")["auc"][:2].round(4).tolist() == [0.9267, 0.9067]
    assert store.sql("SELECT selected FROM traces")["selected"].tolist() == [0, 1] * 10


def test_a_run_that_is_scored_late_is_completed_by_a_later_pull(store, hub, client, caplog):
    run_flows(hub.store, [1], "zeror")
    hub.store.database.write("UPDATE run SET status = 'unscored'")
    first = pull_runs(store, client, tasks=[1])
    assert store.runs.load(*first.run_ids).status == "unscored" and "has not scored 1" in caplog.text
    hub.store.database.write("UPDATE run SET status = 'ok'")
    assert pull_runs(store, client, tasks=[1]).run_ids == first.run_ids
    assert store.sql("SELECT dataset, status, round(accuracy, 2) FROM results").values.tolist() == [
        ["iris", "ok", 0.33]
    ]


def test_tasks_are_searched_by_name_and_counts(client):
    assert search_tasks(client, name="IRIS").values.tolist() == [[1, "iris", 1, "class", "1x10", 150, 5, 3]]
    assert search_tasks(client, instances="151..", classes=2)["dataset"].tolist() == ["tic-tac-toe"]
    assert search_tasks(client, tag="none").empty
    with pytest.raises(InputError, match="a number or a range"):
        search_tasks(client, classes="many")
