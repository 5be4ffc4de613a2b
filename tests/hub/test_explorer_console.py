import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psutil
import pytest

from openmeta.hub.explorer import limits
from openmeta.hub.explorer.console import EXAMPLES
from openmeta.hub.keys import create_key
from tests.hub.explored import ENDLESS, MARKUP, contents, put, rows, visiting


@pytest.fixture(scope="module")
def visitor(tmp_path_factory):
    # So that on a busy machine, too, the other limits are met first.
    with mock.patch.object(limits, "QUERY_SECONDS", 120), visiting(tmp_path_factory.mktemp("hub")) as opened:
        yield opened


def test_a_query_its_link_and_its_csv_agree(visitor):
    page = visitor.page("/sql", q="SELECT flow, accuracy / 7 AS share, '=1+1' AS sum FROM results WHERE run_id = 122")
    assert rows(page)[0] == [MARKUP, "0.0893", "=1+1"]
    assert not page.xpath("//*[@style] | //script")
    assert rows(visitor.page(page.xpath("string(//a[.='Link to this query']/@href)"))) == rows(page)
    table = visitor.csv(page.xpath("string(//a[.='Download CSV']/@href)").removesuffix("&download=csv"))
    assert table[:2] == [["flow", "share", "sum"], [MARKUP, repr(0.625 / 7), "'=1+1"]]


def test_the_schema_is_shown_and_every_example_runs(visitor):
    page = visitor.page("/sql")
    assert "run_id, task, dataset" in page.xpath("string(//details[summary='results'])")
    links = page.xpath("//aside//li/a/@href")
    assert len(links) == len(EXAMPLES)
    assert [rows(visitor.page(link)) for link in links][-1] == [["broken", "<i>no memory</i>", "1"]]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("DELETE FROM run", "read-only"),
        ("WITH one AS (SELECT 1) UPDATE run SET accuracy = 1 RETURNING id", "read-only"),
        ("CREATE TEMP TABLE mine (x)", "read-only"),
        ("SELECT 1; DROP TABLE run", "one statement"),
        ("PRAGMA user_version = 7", "read-only"),
        ("SELECT * FROM pragma_database_list", "read-only"),
        ("ATTACH '{folder}/new.db' AS other", "read-only"),
        ("VACUUM INTO '{folder}/copy.db'", "read-only"),
        ("SELECT load_extension('{folder}/extension')", "not authorized|no such function"),
        ("SELECT readfile('{folder}/hub-keys.json')", "no such function"),
        ("SELECT * FROM reslts", "did you mean 'results'"),
        ("SELECT '\0'", "null character"),
        ("-- nothing", "the query is empty"),
        ("SELECT zeroblob(1000000000)", "too big"),
        (f"{ENDLESS} SELECT randomblob(900000) || n AS wide FROM numbers ORDER BY wide", "memory"),
    ],
)
def test_a_query_is_refused_and_changes_nothing(visitor, query, message):
    before = contents(visitor.store)
    problem = visitor.problem("/sql", q=query.format(folder=visitor.store.folder))
    assert any(each in problem for each in message.split("|")), problem
    assert contents(visitor.store) == before


def test_no_table_holds_a_key_or_its_hash(visitor):
    key = create_key(visitor.store, "ada")
    visitor.post(visitor.address, {"key": key})
    digest = (visitor.store.folder / "hub-keys.json").read_text().split('"')[1]
    tables = [name for (name,) in visitor.csv("/sql", q="SELECT name FROM sqlite_schema WHERE type = 'table'")[1:]]
    everything = str([visitor.csv("/sql", q=f"SELECT * FROM {name}") for name in tables])
    assert "set-59" in everything
    assert key not in everything and digest not in everything


def test_a_cut_off_result_says_so(visitor, monkeypatch):
    page = visitor.page("/sql", q=f"{ENDLESS} SELECT n FROM numbers")
    assert len(rows(page)) == 1000
    assert "Cut off: these are only the first 1,000 rows" in page.text_content()
    assert "Cut off" not in visitor.fetch("/sql", q=f"{ENDLESS} SELECT n FROM numbers LIMIT 1000").text


def test_a_download_is_whole_or_refused(visitor, monkeypatch):
    monkeypatch.setattr(limits, "CSV_ROWS", 1500)
    assert visitor.csv("/sql", q=f"{ENDLESS} SELECT n FROM numbers LIMIT 1500")[-1] == ["1500"]
    assert "1,500 rows" in visitor.problem("/sql", q=f"{ENDLESS} SELECT n FROM numbers LIMIT 1501", download="csv")
    wide = f"{ENDLESS} SELECT hex(zeroblob(400000)) AS wide, NULL AS empty FROM numbers LIMIT"
    assert len(visitor.fetch("/sql", q=f"{wide} 20", download="csv").text.splitlines()) == 21
    assert "16,000,000 characters" in visitor.problem("/sql", q=f"{wide} 21", download="csv")


def test_the_examples_compare_like_with_like(store):
    first, second, third = (store.tasks.stub("", name, name) for name in "abc")
    for task_id, accuracy in ((first, 0.5), (second, 0.7)):
        put(store, task_id, "weak", accuracy)
        put(store, task_id, "strong", accuracy + 0.1)
        put(store, task_id, "strong(lucky=1)", accuracy + 0.2)
        put(store, task_id, "cheat", 1.0, audit={"rows": ""})
    put(store, third, "easy task only", 0.99)
    put(store, first, "weak", 0.5, origin="a second run")
    means, wins, *_ = map(store.sql, EXAMPLES.values())
    assert means["setup"].tolist() == ["strong(lucky=1)", "strong", "weak"]
    assert means["mean_accuracy"].tolist() == pytest.approx([0.8, 0.7, 0.6])
    assert wins[["flow", "wins"]].values.tolist() == [["strong", 2], ["easy task only", 1], ["weak", 0]]


def test_an_endless_query_is_stopped_while_the_hub_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "QUERY_SECONDS", 2)
    monkeypatch.setattr(limits, "WAITING_REQUESTS", 0)
    monkeypatch.setattr(limits, "PROCESSES", 1)
    before = set(psutil.Process().children())
    with visiting(tmp_path) as visitor, ThreadPoolExecutor(2) as pool:
        together = threading.Barrier(2)

        def ask(_):
            together.wait()
            return visitor.fetch("/sql", q=f"{ENDLESS} SELECT count(*) FROM numbers")

        replies = pool.map(ask, range(2))
        assert len(rows(visitor.page("/flows"))) == 5
        texts = {reply.status_code: reply.text for reply in replies}
        assert "was stopped after 2 seconds" in texts[400]
        assert "busy" in texts[503]
        assert visitor.csv("/sql", q="SELECT 6 * 7 AS answer") == [["answer"], ["42"]]
    assert set(psutil.Process().children()) <= before


def test_a_process_past_its_memory_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "QUERY_MEBIBYTES", 20)
    with visiting(tmp_path) as visitor:
        assert "was stopped at 20 MiB" in visitor.problem("/sql", q="SELECT 1")


def test_a_hint_names_the_view_that_has_a_column_or_keeps_to_those_that_are_read(visitor):
    assert "'accuracy' there; it is in results, fold_results" in visitor.problem("/sql", q="SELECT accuracy FROM tasks")
    assert "did you mean 'accuracy'" in visitor.problem("/sql", q="SELECT r.acuracy FROM results AS r")
    assert "'accuracy'" not in visitor.problem("/sql", q="SELECT acuracy FROM suites")


def test_a_parameters_value_is_not_rounded(visitor):
    assert rows(visitor.page("/sql", q="SELECT 0.001953125 AS value, 0.001953125 AS score")) == [
        ["0.001953125", "0.0020"]
    ]
