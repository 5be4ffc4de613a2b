"""Who may read, also through a proxy that makes every request look local; and which hub answers."""

from urllib.parse import urlsplit

import pytest
import requests

from openmeta.hub.keys import create_key, revoke_key
from openmeta.store.hub.identity import hub_identity
from tests.hub.explored import visiting
from tests.servers import API, Server, add_task, forward, run_flows

# Each address, with something that only its real answer holds.
READINGS = {
    f"{API}task/1": "iris",
    f"{API}run/list/task/1": "<oml:run_id>",
    "/data/v1/download/4/dataset.arff": "setosa",
    "/data/download/6/predictions.arff": "setosa",
    "/datasets/0000/0001/dataset_1.pq": "PAR1",
    "/api_splits/get/1/Task_1_splits.arff": "TRAIN",
    "/tasks": "iris",
    "/runs/1": "zeror",
}
QUERY = "/sql?q=SELECT+dataset+FROM+tasks&download=csv"


def fill(store):
    run_flows(store, [add_task(store)], "zeror")


def rewriting_proxy(address):
    """As nginx with a plain `proxy_pass`: the hub sees its own loopback address as the host."""
    host = {"Host": urlsplit(address).netloc}
    return Server(lambda request: forward(address, request._replace(headers=request.headers | host)))


def readable(address, readings=READINGS, **options):
    return {path for path, content in readings.items() if content in requests.get(address + path, **options).text}


def test_the_first_key_closes_a_running_hub_and_nothing_opens_it_again(tmp_path):
    with visiting(tmp_path, fill) as hub, rewriting_proxy(hub.address) as proxy:
        assert readable(proxy.address) == READINGS.keys()
        key = create_key(hub.store, "ada")
        local = {"Host": "localhost", "X-Forwarded-For": "127.0.0.1", "Origin": "http://localhost"}
        for address in (proxy.address, hub.address):
            assert readable(address, READINGS | {QUERY: "iris"}) == set()
            assert readable(address, headers=local) == readable(address, params={"api_key": "any"}) == set()
        assert readable(proxy.address, params={"api_key": key}) == READINGS.keys() - {"/tasks", "/runs/1"}
        revoke_key(hub.store, "ada")
        assert readable(proxy.address) == readable(proxy.address, params={"api_key": key}) == set()
        (tmp_path / "hub-keys.json").unlink()
        assert readable(proxy.address) == readable(proxy.address, params={"api_key": "any"}) == set()


@pytest.mark.parametrize("open_reading", [False, True])
def test_a_hub_whose_keys_are_all_revoked_starts_closed_unless_it_is_opened(tmp_path, open_reading):
    def fill_and_revoke(store):
        fill(store)
        create_key(store, "ada")
        revoke_key(store, "ada")

    with visiting(tmp_path, fill_and_revoke, open_reading=open_reading) as hub, rewriting_proxy(hub.address) as proxy:
        assert readable(proxy.address) == (READINGS.keys() if open_reading else set())
        assert "<oml:code>103<" in requests.delete(f"{proxy.address}{API}run/1?api_key=any").text


def test_every_reply_names_the_hub_and_an_empty_one_keeps_its_name(tmp_path, hub):
    paths = [*READINGS, f"{API}task/9", f"{API}nothing", "/nothing", "/explorer.css"]

    def names(address):
        return {requests.get(address + path).headers["X-OpenMeta-Hub"] for path in paths}

    with visiting(tmp_path / "empty", lambda store: None) as empty:
        first = names(empty.address)
    with visiting(tmp_path / "empty", fill) as filled:
        assert names(filled.address) == first == {hub_identity(filled.store)}
        create_key(filled.store, "ada")
        assert names(filled.address) == first
    assert names(hub.address) == {hub_identity(hub.store)} != first


def test_a_request_meant_for_another_hub_reads_and_changes_nothing(hub):
    def tag(headers):
        fields = {"api_key": "key", "task_id": 1, "tag": "mine"}
        return requests.post(f"{hub.address}{API}task/tag", fields, headers=headers)

    own, other = ({"X-OpenMeta-Hub": each} for each in (hub_identity(hub.store), "0" * 32))
    assert {requests.get(hub.address + path, headers=other).status_code for path in READINGS} == {409}
    refused = tag(other)
    assert (refused.status_code, refused.headers["X-OpenMeta-Hub"]) == (409, hub_identity(hub.store))
    assert tag(own).status_code == 200  # It would be 450 had the first been stored.
