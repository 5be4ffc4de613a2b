import hashlib
import logging
import socket
import time

import pytest

from openmeta.errors import InputError, ServerError
from openmeta.exchange import client as client_module
from openmeta.exchange.client import Client
from openmeta.exchange.failures import Refusal, Uncertain
from openmeta.exchange.wire import xml
from tests.servers import Reply, Server, error_reply, quick_client, serving

KEY = "0123456789abcdef"
GOOD = Reply(xml.document("flow", {"id": 7}))
ARFF = b"@relation r\n@attribute a numeric\n@data\n1\n"


def in_turn(*replies):
    remaining = iter(replies)
    return Server(lambda request: next(remaining))


def get(client):
    return client.get("flow/7", "flow", lambda reply: xml.identifier(reply, "id"))


@pytest.fixture
def openml_config(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.delenv("OPENMETA_SERVER")
    (tmp_path / "config/openml").mkdir(parents=True)
    return (tmp_path / "config/openml/config").write_text


@pytest.mark.parametrize("address", ["http://127.0.0.1:81", "127.0.0.1:81/", "http://127.0.0.1:81/api/v1/xml/"])
def test_an_address_may_be_written_in_several_ways(address):
    client = Client(address)
    assert (client.address, client.name, client.is_public) == ("http://127.0.0.1:81", "127.0.0.1:81", False)


@pytest.mark.parametrize(
    "address", ["ftp://host", "http://", "http://host:port", "http://me:secret@host", "h?api_key=secret"]
)
def test_a_bad_address_is_refused_and_not_repeated(address):
    with pytest.raises(InputError, match="must look like") as raised:
        Client(address)
    assert "secret" not in str(raised.value)


def test_the_default_is_the_public_server_over_https(openml_config):
    for client in (Client(), Client("http://openml.org")):
        assert (client.address, client.is_public) == ("https://www.openml.org", True)


def test_openml_pythons_key_is_for_its_own_server_alone(openml_config):
    with in_turn(GOOD) as theirs, in_turn(GOOD) as other:
        openml_config(f"apikey = {KEY}\nserver = {theirs.address}/api/v1/xml\n")
        assert get(Client()) == get(Client(other.address)) == 7
    assert (theirs.requests[0].query, other.requests[0].query) == (f"api_key={KEY}", "")


def test_openml_pythons_key_for_https_is_not_sent_in_the_clear(openml_config):
    with in_turn(GOOD) as server:
        openml_config(f"apikey = {KEY}\nserver = {server.address.replace('http:', 'https:')}/api/v1/xml\n")
        assert get(Client(server.address)) == 7
    assert server.requests[0].query == ""


def test_the_key_follows_neither_a_link_nor_a_redirect_to_another_server():
    with serving({"/*": ARFF}) as other:
        moved = Reply(b"", 302, (("Location", f"{other.address}/file?api_key={KEY}"),))
        with in_turn(moved) as home:
            client = quick_client(home.address, KEY)
            assert client.download(f"{other.address}/file", "it", bytes) == ARFF
            assert client.download(f"{home.address}/file", "it", bytes) == ARFF
    assert KEY in home.requests[0].query
    assert len(other.requests) == 2 and KEY not in repr(other.requests)


@pytest.mark.parametrize("reply", [error_reply(181, f"bad {KEY}"), Reply(f"no /x?api_key={KEY}".encode(), 404), None])
def test_the_key_reaches_no_message_and_no_log(reply, caplog):
    caplog.set_level(logging.DEBUG)
    with Server(lambda request: reply) as server, pytest.raises(ServerError) as raised:
        get(quick_client(server.address, KEY, attempts=2))
    assert caplog.text and KEY not in caplog.text + str(raised.value)


def test_a_dead_server_is_one_line_within_seconds():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        started = time.monotonic()
        with pytest.raises(ServerError, match=r"^cannot reach 127.0.0.1:\d+ for flow/7: connection refused$"):
            get(Client(f"127.0.0.1:{unheard.getsockname()[1]}", KEY))
    assert time.monotonic() - started < 5


FAULTS = [None, Reply(b"", 503), Reply(b"", 429), error_reply(107), Reply(b"<html>Hi</html>"), GOOD._replace(sent=20)]


def test_passing_faults_are_retried():
    with in_turn(*FAULTS, GOOD) as server:
        assert get(quick_client(server.address)) == 7


def test_retries_are_bounded_and_a_refusal_gets_none():
    with Server(lambda request: Reply(b"<html>" + b"x" * 5000, 504)) as server:
        with pytest.raises(ServerError, match=r"failed 3 times on flow/7: HTTP 504$"):
            get(quick_client(server.address, attempts=3))
        assert len(server.requests) == 3
    with in_turn(error_reply(181, "Unknown flow")) as server, pytest.raises(Refusal, match=r"Unknown flow \(code 181"):
        get(quick_client(server.address))


def test_a_silent_server_times_out():
    with Server(lambda request: time.sleep(1)) as server, pytest.raises(ServerError, match="no answer in time"):
        get(quick_client(server.address, read=0.05, attempts=2))


def test_retry_after_is_heeded_within_reason():
    with in_turn(Reply(b"", 429, (("Retry-After", "1"),)), GOOD, Reply(b"", 503, (("Retry-After", "3600"),))) as server:
        client, started = quick_client(server.address), time.monotonic()
        assert get(client) == 7 and time.monotonic() - started >= 1
        with pytest.raises(ServerError, match="asks to wait 3600 seconds"):
            get(client)


@pytest.mark.parametrize("fault", [None, Reply(b"", 502), Reply(b"<html>Hi</html>")])
def test_an_upload_that_may_have_been_stored_is_not_sent_again(fault):
    with in_turn(error_reply(107), fault, GOOD) as server, pytest.raises(Uncertain):
        quick_client(server.address).upload("flow", "flow", "id", {"description": ("d.xml", b"x")})
    assert len(server.requests) == 2


def test_a_file_is_fetched_until_its_checksum_is_right():
    with in_turn(Reply(b"Database connection error."), Reply(ARFF[:-2]), Reply(ARFF)) as server:
        found = quick_client(server.address).download(server.address, "it", bytes, hashlib.md5(ARFF).hexdigest())
    assert found == ARFF


def test_a_reply_past_the_limit_and_a_link_to_a_local_file_are_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(client_module, "FILE_BYTES", 10)
    with in_turn(Reply(ARFF)) as server:
        client = quick_client(server.address)
        with pytest.raises(ServerError, match="limit of 10 bytes"):
            client.download(server.address, "it", bytes)
        with pytest.raises(ServerError, match="unusable address"):
            client.download((tmp_path / "file").as_uri(), "it", bytes)


@pytest.mark.parametrize("wait", ["9" * 5000, "Fri, 31 Dec 99999999999 23:59:59 GMT", "soon"], ids=range(3))
def test_a_senseless_retry_after_is_ignored(wait):
    with in_turn(Reply(b"", 503, (("Retry-After", wait),)), GOOD) as server:
        assert get(quick_client(server.address)) == 7
