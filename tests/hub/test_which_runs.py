"""The API and the pages choose runs as analyses do."""

import pytest

from openmeta.exchange.wire import xml
from openmeta.flows.setup import Setup
from openmeta.store.runs import Run
from tests.hub.explored import rows, visiting
from tests.hub.test_hub import call


def fill(store):
    """Runs 1 and 2 are of two versions of a pulled flow, 3 failed its audit, and 4 is older code than 5."""
    task_id = store.tasks.stub("", "set", "set")

    def put(flow, version, accuracy, **run):
        setup_id = store.setups.add(Setup(flow, flow, version, is_default=True))
        store.runs.put(Run(task_id, setup_id, measures={"accuracy": accuracy}, **run))

    put("weka.J48", "1", 0.7, origin="openml.org")
    put("weka.J48", "2", 0.8, origin="openml.org", audit={"sound": ""})
    put("weka.Cheat", "1", 1.0, origin="openml.org", audit={"rows": "it predicts training rows"})
    put("mine.Model", "old", 0.9, created="2020-01-01 00:00:00")
    put("mine.Model", "new", 0.6, created="2021-01-01 00:00:00")


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with visiting(tmp_path_factory.mktemp("hub"), fill) as opened:
        yield opened


def test_the_api_serves_a_run_that_failed_its_audit_as_rejected(hub):
    def ids(path):
        return xml.texts(call(hub, path), "*/run_id")

    assert ids("evaluation/list/task/1/sort_order/desc") == ["4", "2", "1", "5"]
    assert (ids("run/list/task/1"), ids("run/list/task/1/show_errors/true")) == (list("1245"), list("12345"))
    assert "audit" in xml.text(call(hub, "run/3"), "error") and call(hub, "run/3").find(".//evaluation") is None
    assert xml.text(call(hub, "run/2"), "output_data/evaluation/value") == "0.8"


def test_the_leaderboard_has_neither_a_failed_audit_nor_older_code_and_keeps_versions_apart(hub):
    for best in ("", "true"):
        page = hub.page("/tasks/1", best=best)
        assert [(row[1], row[5], row[-1]) for row in rows(page)] == [
            ("weka.J48", "2", "2"),
            ("weka.J48", "1", "1"),
            ("mine.Model", "new", "5"),
        ]
        assert "2 run(s) failed" in page.text_content()
    assert rows(hub.page("/runs", q="cheat"))[0][5] == "failed audit"
    assert "it predicts training rows" in hub.page("/runs/3").text_content()


def test_each_version_of_a_flow_has_its_own_row_page_and_runs(hub):
    listing = hub.page("/flows", q="j48")
    assert [(row[1], row[-1]) for row in rows(listing)] == [("1", "1"), ("2", "1")]
    page, runs = (hub.page(link) for link in listing.xpath("//tbody/tr[2]//a/@href"))
    assert [row[1] for row in rows(page)] == [row[0] for row in rows(runs)] == ["2"]
    assert [row[1] for row in rows(hub.page("/flow", name="weka.J48"))] == ["1", "2"]


def test_a_null_character_in_a_name_is_a_message(hub):
    assert "null character" in hub.problem("/flow", name="a\0")
    assert call(hub, "data/list/data_name/a%00") == 371
