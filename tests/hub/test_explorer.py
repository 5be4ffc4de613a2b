"""Browsing, and who may."""

import logging

import pytest

from openmeta.hub.explorer import limits
from openmeta.hub.keys import create_key, revoke_key
from openmeta.store.hub import read_only
from openmeta.store.runs import Run
from tests.hub.explored import MARKUP, rows, visiting

PAGES = ["/", "/tasks", "/tasks/1", "/flows", "/flow?name=j48", "/runs", "/runs/1", "/analyses", "/sql"]


@pytest.fixture(scope="module")
def visitor(tmp_path_factory):
    with visiting(tmp_path_factory.mktemp("hub")) as opened:
        yield opened


@pytest.fixture
def stranger(tmp_path):
    with visiting(tmp_path / "hub", loopback=False) as opened:
        yield opened


@pytest.mark.parametrize("path", PAGES)
def test_a_page_needs_nothing_from_outside_and_allows_no_script(visitor, path):
    policy = visitor.fetch(path).headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy and "script" not in policy
    page = visitor.page(path)
    assert not page.xpath("//script | //style | //*[@style] | //*[@id='bold']")
    assert all(link.startswith(("/", "data:")) and not link.startswith("//") for _, _, link, _ in page.iterlinks())


def test_an_empty_hub_says_so(tmp_path):
    with visiting(tmp_path / "hub", lambda store: None) as visitor:
        assert "No runs yet" in visitor.page("/").text_content()
        for noun in ("tasks", "flows", "runs"):
            assert f"No {noun}" in visitor.page(f"/{noun}").text_content()


def test_paging_reaches_every_row_once_and_keeps_the_search(visitor):
    first = visitor.page("/runs", q="ONER")
    second = visitor.page(first.xpath("string(//a[@rel='next']/@href)"))
    assert [len(rows(first)), len(rows(second))] == [50, 10]
    assert sorted(row[1] for row in rows(first) + rows(second)) == [f"set-{number:02}" for number in range(60)]
    assert not second.xpath("//a[@rel='next']")
    assert rows(visitor.page("/runs", q="ONER", page=999)) == rows(second)


@pytest.mark.parametrize(
    ("path", "words", "found"),
    [
        ("/tasks", "set-5", 10),
        ("/flows", "J4", 1),
        ("/runs", "set-00 j48", 2),
        ("/runs", "failed", 1),
        ("/runs", "%", 0),
        ("/tasks", "' OR 1 --", 0),
    ],
)
def test_a_search_wants_every_word_as_it_is(visitor, path, words, found):
    assert len(rows(visitor.page(path, q=words))) == found


def test_the_leaderboard_shares_places_and_leaves_out_optimistic_runs(visitor):
    page = visitor.page("/tasks/1")
    assert [row[:3] for row in rows(page)] == [
        ["1", "j48", "0.7500"],
        ["1", "j48(min_leaf=5)", "0.7500"],
        ["3", MARKUP, "0.6250"],
        ["4", "oner", "0.5000"],
    ]
    assert "1 optimistic run(s) are left out" in page.text_content()
    assert "1 run(s) failed" in page.text_content()


def test_an_optimistic_run_is_marked_and_takes_no_place(visitor):
    shown = rows(visitor.page("/tasks/1", optimistic="true", best="true"))
    assert [row[:2] for row in shown] == [["–", "peeking optimistic"], ["1", "j48"], ["2", MARKUP], ["3", "oner"]]
    assert rows(visitor.page("/runs", q="peeking"))[0][3] == "peeking optimistic"


def test_the_lowest_loss_leads(visitor):
    assert [row[2] for row in rows(visitor.page("/tasks/1", measure="log_loss"))] == [
        "0.2500",
        "0.2500",
        "0.3750",
        "0.5000",
    ]


def test_an_imported_measure_has_a_leaderboard_too(tmp_path):
    with visiting(tmp_path) as visitor:
        task_id = visitor.store.tasks.stub("", "solved", "solved")
        for setup_id, value in [(1, 20.0), (2, 30.0)]:
            visitor.store.runs.put(Run(task_id, setup_id, "a file", measures={"it's :gain?": value}))
        assert [row[1:3] for row in rows(visitor.page(f"/tasks/{task_id}"))] == [["oner", "30"], ["j48", "20"]]


def test_links_lead_from_an_awkward_flow_to_its_run(visitor):
    def follow(page):
        return visitor.page(page.xpath("string(//tbody//a/@href)"))

    flow = follow(visitor.page("/flows", q="bold"))
    assert flow.findtext(".//h1") == MARKUP
    run = follow(follow(flow))
    assert run.find_class("lead")[0].text_content() == f"{MARKUP} on set-00"
    assert ["accuracy", "0.6250"] in rows(run)
    assert "Failed: <i>no memory</i>" in follow(visitor.page("/runs", q="broken")).text_content()


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/tasks/999", 404, "no such task"),
        ("/runs/" + "9" * 30, 404, "no such run"),
        ("/flow?name=nothing", 404, "no such flow"),
        ("/analyses/verses", 404, "did you mean 'versus'"),
        ("/runs?page=<b>", 400, "page must be a whole number, not '<b>'"),
        ("/tasks/1?measure=acuracy", 400, "did you mean 'accuracy'"),
        ("/runs?q=" + "x" * 10_001, 400, "10,000 characters at most"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_wrong_address_gets_a_message(visitor, path, status, message):
    assert message in visitor.problem(path, status)


def test_a_slow_page_is_stopped(visitor, monkeypatch):
    monkeypatch.setattr(limits, "QUERY_SECONDS", 0)
    monkeypatch.setattr(read_only, "_STEPS_BETWEEN_CHECKS", 100)
    assert "was stopped" in visitor.problem("/runs", 503)


def test_off_loopback_nothing_is_shown_without_a_key(stranger):
    key = create_key(stranger.store, "ada")
    for path in [*PAGES, "/sql?q=SELECT * FROM tasks&download=csv", "/analyses/versus?a=j48&b=oner"]:
        page = stranger.page(path, 401, api_key=key)
        assert page.xpath("//form[@method='post']/input[@type='password']")
        assert "set-" not in page.text_content()
    assert stranger.post(stranger.address, {"key": "wrong"}).status_code == 401
    assert stranger.post(stranger.address, {"key": ""}).status_code == 401
    assert not stranger.cookies


def test_a_key_opens_the_page_asked_for_and_goes_nowhere_else(stranger, caplog):
    caplog.set_level(logging.DEBUG)
    key = create_key(stranger.store, "ada")
    reply = stranger.post(f"{stranger.address}/runs?q=oner", {"key": key})
    assert (reply.status_code, reply.url) == (200, f"{stranger.address}/runs?q=oner")
    assert "HttpOnly" in reply.history[0].headers["Set-Cookie"]
    assert key not in f"{reply.text} {reply.history[0].headers} {caplog.text}"
    assert key not in stranger.fetch("/runs", api_key=key).text
    assert "<oml:code>102<" in stranger.fetch("/api/v1/xml/task/list").text


def test_revoking_the_key_or_signing_out_ends_a_session(stranger):
    key = create_key(stranger.store, "ada")
    stranger.post(stranger.address, {"key": key})
    cookies = stranger.cookies.copy()
    assert stranger.post(f"{stranger.address}/sign-out").status_code == 401
    assert stranger.get(stranger.address, cookies=cookies).status_code == 401
    assert stranger.post(stranger.address, {"key": key}).status_code == 200
    revoke_key(stranger.store, "ada")
    assert stranger.fetch("/").status_code == 401


def test_an_open_hub_needs_no_key(tmp_path):
    with visiting(tmp_path, loopback=False, open_reading=True) as visitor:
        assert len(rows(visitor.page("/flows"))) == 5


def test_loopback_is_not_trusted_under_another_name(visitor):
    assert visitor.get(visitor.address, headers={"Host": "rebound.example"}).status_code == 401


def test_signing_in_with_unreadable_keys_gives_a_page_that_names_no_file(stranger, caplog):
    (stranger.store.folder / "hub-keys.json").write_text("{")
    reply = stranger.post(stranger.address + "/", {"key": "any"})
    assert (reply.status_code, "Its log says what" in reply.text) == (500, True)
    assert "hub-keys.json" in caplog.text and "hub-keys.json" not in reply.text
