"""The explorer in Chromium, behind a key."""

import csv
import shutil
import threading
import time
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from openmeta import InputError, Lab
from openmeta.hub.explorer import limits
from openmeta.hub.explorer.sandbox import Sandbox
from openmeta.hub.keys import create_key
from tests.automl.tables import mixed_table
from tests.hub.explored import MARKUP, fill, put, visiting

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
    "--no-proxy-server",
]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(180_000)
        yield context.new_page()


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return download.value.suggested_filename, Path(download.value.path()).read_text(encoding="utf-8")


def test_a_visit_from_signing_in_to_downloading(tmp_path, page):
    """One test, so that the hub's processes start once."""
    with visiting(tmp_path / "hub", loopback=False) as hub:
        addresses, complaints = [], []
        page.on("request", lambda request: addresses.append(request.url))
        page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        key = create_key(hub.store, "ada")

        page.goto(f"{hub.address}/flows?q=bold")
        page.get_by_label("Your key").fill(key)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name=MARKUP).click()
        page.wait_for_url("**/flow?*")
        assert page.locator("h1").inner_text() == MARKUP
        assert page.title() == f"{MARKUP} · openmeta"
        assert page.locator("script, #bold").count() == 0

        page.get_by_role("link", name="SQL").click()
        page.get_by_label("Query").fill("SELECT flow, accuracy\nFROM results WHERE accuracy = 0.625 AND task_id = 1")
        page.get_by_role("button", name="Run").click()
        assert page.locator("td").first.inner_text() == MARKUP
        assert page.locator("td").last.evaluate("cell => getComputedStyle(cell).textAlign") == "right"
        name, text = downloaded(page, "Download CSV")
        assert (name, list(csv.reader(text.splitlines()))) == ("query.csv", [["flow", "accuracy"], [MARKUP, "0.625"]])

        page.get_by_role("link", name="Analyses").click()
        page.locator("a[href='/analyses/versus']").click()
        page.get_by_label("First flow").fill("j48")
        page.get_by_label("Second flow").fill(MARKUP)
        page.get_by_role("button", name="Analyse").click()
        assert MARKUP in page.locator(".summary").inner_text()
        assert page.locator("figure img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
        assert page.locator("script, #bold").count() == 0
        name, text = downloaded(page, "Download SVG")
        assert name == "versus.svg" and text.startswith("<svg") and "<script" not in text
        name, text = downloaded(page, "Download CSV")
        assert name == "versus.csv" and "set-00,set-00,0.75,0.625" in text

        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Your key").wait_for()
    assert all(each.startswith((hub.address, "data:")) and key not in each for each in addresses)
    assert [each for each in complaints if "401" not in each] == []


def test_an_empty_cache_says_what_to_do_on_every_page(tmp_path, page):
    with visiting(tmp_path / "hub", lambda _: None) as hub:
        page.goto(hub.address)
        assert "No runs yet" in page.locator("main").inner_text()
        for name in ("Tasks", "Flows", "Runs"):
            page.get_by_role("link", name=name, exact=True).first.click()
            assert page.locator(".pager").inner_text() == f"No {name.lower()}"
        page.goto(f"{hub.address}/analyses/ranking")
        page.get_by_role("button", name="Analyse").click()
        assert "the cache has no task" in page.get_by_role("alert").inner_text()


def test_long_work_shows_progress_blocks_nobody_and_can_be_cancelled(tmp_path, page, monkeypatch):
    def ask(self, order, is_wanted, report):
        if order["name"] == "ranking":
            raise InputError("answered at once")
        report("counting sheep")
        while is_wanted():
            time.sleep(0.01)
        stopped.release()
        raise InputError("cancelled")

    stopped = threading.Semaphore(0)
    monkeypatch.setattr(Sandbox, "ask", ask)
    for name, value in {"PROCESSES": 2, "WAITING_REQUESTS": 0, "PATIENCE_SECONDS": 1}.items():
        monkeypatch.setattr(limits, name, value)
    with visiting(tmp_path / "hub") as hub:
        page.set_default_timeout(30_000)
        page.goto(f"{hub.address}/analyses/selection?ask=true")
        assert "counting sheep" in page.get_by_role("status").inner_text()
        cancel = page.get_by_role("link", name="Cancel").get_attribute("href")
        page.goto("about:blank")
        assert hub.problem("/analyses/ranking", ask="true") == "answered at once"
        assert hub.get(f"{hub.address}/analyses/time?ask=true", headers={"Accept": "text/html"}).status_code == 202
        page.goto(f"{hub.address}/analyses/table?ask=true")
        assert "busy" in page.get_by_role("alert").inner_text()
        page.goto(hub.address + cancel)
        assert "cancelled" in page.get_by_role("alert").inner_text() and stopped.acquire(timeout=60)
        hub.problem("/analyses/time", cancel="true")


def every_kind_of_run(store):
    fill(store)
    put(store, 1, "weka.J48", 0.8, origin="www.openml.org")
    with Lab(store.folder) as lab:
        X, y = mixed_table(0, rows=40)
        lab.run(lab.add(X.assign(y=y), "y", name="numbers", procedure="2"), "zeror", jobs=1)
        tuned = "tune(sklearn.dummy.DummyClassifier, space={strategy: [prior, uniform]}, method=grid, folds=2)"
        lab.run(lab.add(X.assign(y=y > 0), "y", name="classes", procedure="2"), tuned, jobs=1)


def test_on_a_phone_each_kind_of_run_is_one_tap_from_its_leaderboard(tmp_path, page):
    page.set_viewport_size({"width": 360, "height": 640})
    shown = {"peeking": "Test labels influenced", "weka.J48": "www.openml.org", "zeror": "RMSE", "tune(": "strategy"}
    with visiting(tmp_path / "hub", every_kind_of_run) as hub:
        for setup, words in shown.items():
            run, task = hub.store.rows("SELECT run_id, task_id FROM results WHERE instr(setup, ?) = 1", [setup])[0]
            page.goto(f"{hub.address}/tasks/{task}?optimistic=true")
            link = page.locator(f"a[href='/runs/{run}']")
            assert link.evaluate("link => link.getBoundingClientRect().right") <= 360
            link.click()
            page.wait_for_url(f"**/runs/{run}")
            assert words in page.locator("main").inner_text()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.goto(f"{hub.address}/analyses/versus?a=j48&b=oner")
        assert page.locator(".summary").bounding_box()["y"] < 320
