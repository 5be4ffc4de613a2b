import base64
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest

from openmeta.analysis.catalogue import ANALYSES, Analysis, analyze
from openmeta.analysis.tables import format_table
from openmeta.errors import InputError
from openmeta.hub.explorer import limits
from openmeta.hub.explorer.jobs import Jobs
from openmeta.store.hub.read_only import ReadOnlyStore
from tests.hub.explored import MARKUP, contents, fill, put, rows, visiting
from tests.servers import add_task

WITH_DATA = ["iris", "wine", "monks-1"]


def fill_with_data(store):
    fill(store)
    for number, name in enumerate(WITH_DATA):
        task_id = add_task(store, name)
        put(store, task_id, "j48", 0.9)
        put(store, task_id, "oner", 0.9 - number / 8)


@pytest.fixture(scope="module")
def canary(tmp_path_factory):
    """A module that the hub could import, and the file that it would then make."""
    folder = tmp_path_factory.mktemp("modules")
    (folder / "canary.py").write_text("import os\nos.mkdir(__file__ + '.imported')\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield folder / "canary.py.imported"


@pytest.fixture(scope="module")
def visitor(tmp_path_factory, canary):
    with visiting(tmp_path_factory.mktemp("hub"), fill_with_data) as opened:
        yield opened


def values_of(page):
    """What a browser would send of the page's form."""
    values = {}
    for name, value in page.forms[0].form_values():
        values.setdefault(name, []).append(value or "")
    return values


def figure(page):
    return base64.b64decode(page.xpath("string(//figure/img/@src)").partition(",")[2]).decode()


@pytest.mark.parametrize("name", ANALYSES)
def test_every_analysis_has_a_form_with_all_that_it_takes(visitor, name):
    assert visitor.page("/analyses").xpath(f"//a[@href='/analyses/{name}']")
    fields = visitor.page(f"/analyses/{name}").xpath("//main//form//label/*/@name")
    assert {*fields} == {*ANALYSES[name].arguments, *ANALYSES[name].options} - {*ANALYSES[name].unused}


def test_a_form_hands_on_each_kind_of_option(visitor, monkeypatch):
    def made_up(
        store,
        flow: str,
        *,
        needed: int,
        on: bool = True,
        off: bool = False,
        depth: Literal[1, 2] = 1,
        side: Literal["left", "right"] | None = None,
        names: Sequence[str] = ("x", "y"),
    ): ...

    def ask(self, order, patience):
        orders.append((order["arguments"], order["options"]))
        raise InputError("noted")

    orders = []
    monkeypatch.setattr(Analysis, "function", staticmethod(made_up))
    monkeypatch.setattr(Jobs, "ask", ask)
    untouched = values_of(visitor.page("/analyses/versus"))
    assert "needs a value for “Flow” and “Needed”" in visitor.problem("/analyses/versus", **untouched)
    given = untouched | {"flow": "j48", "needed": "3"}
    visitor.problem("/analyses/versus", **given)
    changes = {"on": "false", "off": "true", "depth": "2", "side": "left", "names": "knn(k=1, p=2)\r\n\r\n j48"}
    visitor.problem("/analyses/versus", **values_of(visitor.page("/analyses/versus", 400, **given | changes)))
    changed = {"needed": "3", "on": False, "off": True, "depth": 2, "side": "left", "names": ["knn(k=1, p=2)", "j48"]}
    assert orders == [(["j48"], {"needed": "3"}), (["j48"], changed), (["j48"], changed)]


def test_the_page_gives_what_the_library_gives(visitor):
    expected = analyze(visitor.store, "versus", "j48", "oner", win=10)
    page = visitor.page("/analyses/versus", a="j48", b="oner", win=10)
    assert page.find_class("summary")[0].text == expected.summary
    assert figure(page) == expected.svg()
    assert len(rows(page)) == 63
    assert page.xpath("string(//details/pre)") == expected.sql
    download = visitor.fetch(page.xpath("string(//a[.='Download CSV']/@href)"))
    assert download.text == format_table(expected.table, "csv") + "\n"


@pytest.mark.parametrize("name", ["versus", "compare", "trend", "ranking"])
def test_an_untouched_form_gets_an_answer_that_links_to_its_flows_and_tasks(visitor, name):
    page = visitor.page(f"/analyses/{name}", **values_of(visitor.page(f"/analyses/{name}")), ask="true")
    assert page.xpath("//a[@href='/flow?name=j48']") and page.xpath("//details//a[starts-with(@href, '/tasks/')]")


def test_a_message_names_fields_and_not_flags(visitor):
    problem = visitor.problem("/analyses/significance", tasks="set-00")
    assert "“Tasks”, “Suite” and “Datasets that meet” leave 1" in problem and "--" not in problem


def test_pages_lead_to_analyses_to_sibling_tasks_and_to_a_run_by_its_id(visitor):
    sibling = visitor.store.tasks.stub("", "set-07/holdout33", "set-07")
    page = visitor.page("/tasks/8")
    assert page.xpath(f"string(//a[@href='/tasks/{sibling}'])") == "set-07/holdout33"
    assert (
        "Of 2 runs on set-07"
        in visitor.page(page.xpath("string(//a[.='every run in one figure']/@href)")).text_content()
    )
    link = visitor.page("/flow", name="oner").xpath("string(//a[.='against another flow']/@href)")
    assert values_of(visitor.page(link))["a"] == ["oner"] != values_of(visitor.page(link))["b"]
    assert rows(visitor.page("/runs", q="17"))[0][0] == "17"
    assert "no page at this address" in visitor.problem("/no/such/page", 404)


def test_a_table_too_long_to_download_is_refused(visitor, monkeypatch):
    monkeypatch.setattr(limits, "CSV_ROWS", 62)
    assert "62 rows" in visitor.problem("/analyses/versus", a="j48", b="oner", download="csv")


def test_visitors_at_once_each_get_their_own_figure(visitor):
    def ask(other):
        return figure(visitor.page("/analyses/versus", a="j48", b=other, tasks="set-00"))

    with ThreadPoolExecutor(2) as pool:
        plain, marked = pool.map(ask, ["oner", MARKUP])
    assert "oner" in plain and "oner" not in marked
    assert "&lt;script" in marked and "<script" not in marked


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"b": "one_r"}, "did you mean 'oner'"),
        ({"b": "oner", "win": "<b>"}, "must be a number, not '<b>'"),
        ({"b": "oner", "where": "1; DROP TABLE run"}, "cannot read the condition"),
        ({"b": "`<b>`"}, "unknown flow '<b>'"),
        ({"b": "peeking"}, "optimistic"),
        ({"b": "canary.Bird()"}, "is not from sklearn"),
        ({"b": "bagging(canary.Bird)"}, "is not from sklearn"),
        ({"b": "sklearn.conftest.Anything()"}, "not from a public module"),
        ({"b": "sklearn.externals.array_api_compat.torch.Anything()"}, "not from a public module"),
        ({"b": "sklearn.tree.DecisionTreeClassifier()"}, "has no run"),
    ],
)
def test_bad_input_is_a_message_and_imports_nothing(visitor, canary, values, message):
    assert message in visitor.problem("/analyses/versus", a="j48", **values)
    assert not canary.exists()


def test_a_command_in_a_message_is_set_as_code(visitor):
    page = visitor.page("/analyses/versus", 400, a="j48", b="knn")
    assert page.xpath("string(//*[@role='alert']/code)").startswith("openmeta run ")


def test_missing_qualities_are_computed_but_not_stored(visitor):
    before = contents(visitor.store)
    for _ in range(2):  # The second time, they are remembered.
        page = visitor.page("/analyses/meta-tree", a="j48", b="oner", resamples=2)
        assert "The qualities of 3 dataset(s) were computed for this page and not stored" in page.text_content()
    assert contents(visitor.store) == before

    stored = analyze(visitor.store, "meta-tree", "j48", "oner", resamples=2)
    assert contents(visitor.store) != before
    assert figure(page) == stored.svg()
    assert all(note.replace("`", "") in page.text_content() for note in stored.notes if "--" not in note)
    assert "not stored" not in visitor.fetch("/analyses/meta-tree", a="j48", b="oner", resamples=2).text


def test_the_store_of_an_analysis_cannot_write(visitor):
    before = contents(visitor.store)
    with ReadOnlyStore(visitor.store.folder) as store:
        with pytest.raises(InputError, match="only reads"):
            put(store, 1, "new", 0.5)
        with pytest.raises(Exception, match="read-only"):
            store.database.rows("DELETE FROM run")
    assert contents(visitor.store) == before


def test_even_a_careless_analysis_could_import_or_open_nothing(tmp_path, canary):
    for name in ("private.csv", "hub-keys.json"):
        (tmp_path / name).write_text("x,class\n1,a\n2,b\n")
    (tmp_path / "datasets").mkdir()
    script = """
from pathlib import Path
from openmeta.errors import InputError
from openmeta.hub.explorer.confinement import confine
confine(Path.cwd())
from openmeta.data.readers import read_dataset
from openmeta.flows.resolve import resolve
attempts = [
    lambda: resolve("canary.Bird"),
    lambda: read_dataset("private.csv"),
    lambda: Path("datasets/../hub-keys.json").read_text(),
    lambda: Path("datasets/new").write_text(""),
]
for attempt in attempts:
    try:
        print("allowed", attempt())
    except InputError as error:
        print(error)
"""
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=180)
    name, *files = ran.stdout.splitlines()
    assert "is not from sklearn" in name and not canary.exists()
    assert len(files) == 3 and all("opens no file" in line for line in files), ran
