"""Another cache served at a hub's address does not pass for that hub."""

import sqlite3
from contextlib import closing, contextmanager

import pytest

from openmeta import Lab
from openmeta.hub.server import running_hub
from openmeta.store.store import Store
from tests.servers import Reply, Server, add_task, forward, run_flows

RUNS = "SELECT dataset, flow, origin FROM results ORDER BY run_id"


class Address(Server):
    """One address, at which the hub `old`, the hub `new` or none answers. Both have a task 1 and a run 1."""

    def __init__(self, hubs):
        super().__init__(self._respond)
        self.hubs, self.now = hubs, "old"
        self.name = self.address.removeprefix("http://")

    def _respond(self, request):
        return forward(self.hubs[self.now][1], request) if self.now else Reply(b"<html>Bad gateway</html>", 502)

    def runs(self, hub):
        return self.hubs[hub][0].column("SELECT flow FROM results ORDER BY run_id")


@contextmanager
def hub_with(folder, dataset, *flows):
    with Store(folder) as store, running_hub(store) as address:
        store.tasks.add_suite("all", task_ids := [add_task(store, dataset)])
        run_flows(store, task_ids, *flows)
        yield store, address


@pytest.fixture(params=["wine"])
def at(request, tmp_path, monkeypatch):
    with (
        hub_with(tmp_path / "old", "iris", "stump") as old,
        hub_with(tmp_path / "new", request.param, "oner", "oner(min_bucket=2)") as new,
        Address({"old": old, "new": new}) as address,
    ):
        monkeypatch.setenv("OPENMETA_SERVER", address.address)
        monkeypatch.setenv("OPENMETA_API_KEY", "key")
        yield address


@pytest.fixture
def used(at, lab, monkeypatch):
    """The lab has the old hub's task 1 and run 1, has published its run 2 as run 2, and has yet to publish run 3."""
    monkeypatch.setenv("OPENMETA_CACHE", str(lab.cache))
    lab.pull_suite("all")
    lab.pull_runs(tasks=[1])
    lab.publish(lab.run(1, "zeror", jobs=1))
    lab.run(1, "oner(min_bucket=3)", jobs=1)
    return lab


def forget_identities(lab):
    """As in a cache of format 1."""
    with closing(sqlite3.connect(lab.cache / "openmeta.db")) as connection, connection:
        connection.execute("DROP TABLE IF EXISTS server")
        connection.execute("CREATE TABLE server (name TEXT PRIMARY KEY, identity TEXT NOT NULL) WITHOUT ROWID")


@pytest.mark.parametrize("at", ["wine", "iris"], indirect=True)
@pytest.mark.parametrize("is_format_1", [False, True])
def test_no_id_is_used_with_another_hub(at, used, command, is_format_1):
    if is_format_1:
        forget_identities(used)
    at.now, before = "new", used.sql(RUNS)
    at.requests.clear()
    for line in (
        "unpublish --run 2",
        "unpublish --task 1",
        "publish",
        "pull task 1",
        "pull suite all",
        "pull runs --task 1",
        "run --task 1 --flow zeror",
        "audit 1",
    ):
        outcome = command(*line.split())
        assert outcome.status == 1 and "switch-hub" in outcome.err, line
    assert {each.method for each in at.requests} == {"GET"} and at.runs("new") == ["oner", "oner"]
    assert used.sql(RUNS).equals(before)
    at.now = "old"
    assert command("publish").status == command("unpublish", "--run", 2).status == 0
    assert at.runs("old") == ["stump", "oner"]


@pytest.mark.parametrize("is_format_1", [False, True])
def test_switching_leads_on_to_the_new_hub_and_back(at, used, command, is_format_1):
    if is_format_1:
        forget_identities(used)
    before = used.sql("SELECT * FROM results")
    at.now = "new"
    assert f"under {at.name}#1" in command("switch-hub").err
    assert command("list", "runs", "--task", 1).status == 1
    assert used.pull_tasks([1])[["task", "dataset"]].values.tolist() == [["1", "wine"]]
    assert used.pull_runs(tasks=[1])["flow"].tolist() == ["oner", "oner"]
    assert set(used.publish()["state"]) == {"refused"} and command("unpublish", "--run", 2).status == 1
    assert used.sql(RUNS).values.tolist()[0] == ["iris", "stump", f"{at.name}#1"] and len(at.runs("new")) == 2
    at.now = "old"
    assert command("pull", "task", 1).status == 1 and command("switch-hub").status == 0
    assert used.sql("SELECT * FROM results WHERE dataset = 'iris'").equals(before)
    assert used.pull_tasks([1])["dataset"].tolist() == ["iris"] and set(used.publish()["state"]) == {"scored"}


@pytest.mark.parametrize("is_format_1", [False, True])
def test_cached_tasks_work_while_the_hub_is_down(at, used, command, is_format_1):
    if is_format_1:
        forget_identities(used)
    at.now = None
    assert command("pull", "task", 1).status == command("run", "--suite", 1, "--flow", "zeror").status == 0


def test_a_hub_that_is_replaced_in_the_middle_of_a_command_gets_nothing(at, used, command):
    def respond(request):
        at.now = "new" if request.method == "POST" else at.now
        return at._respond(request)

    at.respond = respond
    assert "switch-hub" in command("publish").err and at.hubs["new"][0].value("SELECT count(*) FROM hub_flow") <= 1
    assert len(at.runs("new")) == 2


def test_the_user_can_vouch_for_a_hub_that_has_lost_a_task(at, used, command):
    forget_identities(used)
    used._store.aliases.put(at.name, "task", 7, 1)
    assert "--same" in command("pull", "task", 1).err
    assert command("switch-hub", "--same").status == command("pull", "task", 1).status == 0


def test_a_reused_id_on_a_server_without_an_identity_is_not_deleted(at, used, command):
    forget_identities(used)
    at.now, at.respond = (
        "new",
        lambda request: at._respond(request._replace(headers={"Host": at.name}))._replace(headers=()),
    )
    assert "no longer our run" in command("unpublish", "--run", 2).err and len(at.runs("new")) == 2


@pytest.mark.parametrize("forgetful", [[], [0], [1], [0, 1]])
@pytest.mark.parametrize("theirs", ["old", "new"])
def test_aligned_caches_name_each_hub_alike(at, used, tmp_path, theirs, forgetful):
    from openmeta.store import servers

    at.now = theirs
    with Lab(tmp_path / "other") as other:
        other.pull_tasks([1])
        other.pull_runs(runs=[1])
        for each in forgetful:
            forget_identities([used, other][each])
        servers.align(used._store, other._store)
        assert other.sql(RUNS)["origin"].tolist() == [at.name if theirs == "old" else f"{at.name}#1"]
