"""The explorer in Chromium, behind a key."""

import csv
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from openmeta.hub.keys import create_key
from tests.hub.explored import MARKUP, visiting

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


def downloaded(page, link):
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return download.value.suggested_filename, Path(download.value.path()).read_text(encoding="utf-8")


def test_a_visit_from_signing_in_to_downloading(tmp_path):
    """One test, so that the browser and the hub's processes start once."""
    with visiting(tmp_path / "hub", loopback=False) as hub, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page()
        page.set_default_timeout(180_000)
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
        page.get_by_label("a", exact=True).fill("j48")
        page.get_by_label("b", exact=True).fill(MARKUP)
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
