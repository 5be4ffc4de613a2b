"""The manual's pages on jobs and on extending, run from top to bottom as a reader would."""

import re
import shlex
import sys
from dataclasses import replace
from importlib import invalidate_caches
from pathlib import Path

import pytest

from openmeta import Lab
from openmeta.flows.resolve import resolve
from openmeta.flows.setup import Setup
from openmeta.hub.server import running_hub
from openmeta.store.store import Store
from tests.servers import add_task, run_flows
from tests.toy import toy_frame

DOCS = Path(__file__).parents[1] / "docs"
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"# ([\w/-]+\.(?:py|toml))\n")


@pytest.fixture
def follow(command, tmp_path, monkeypatch, capsys):
    """A block that opens with a file's name is saved, commands and Python are run, and text must be their output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def follow(page, suite=None, on_saved=lambda: None):
        text = (DOCS / page).read_text(encoding="utf-8")
        output = ""
        for language, block in _BLOCK.findall(re.sub(r"(suite[ =]+)99", rf"\g<1>{suite}", text)):
            if named := _FILE_NAME.match(block):
                Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(named[1]).write_text(block, encoding="utf-8")
                on_saved()
            elif language == "python":
                exec(block, {"__name__": "reader"})
                output += capsys.readouterr().out
            elif language == "sh":
                for line in block.splitlines():
                    outcome = command(*shlex.split(line, comments=True)[1:])
                    assert outcome.status == 0, f"{line}: {outcome.err}"
                    output += outcome.out
            else:
                assert block in output
        return output

    return follow


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A hub whose suite 1 stands for OpenML's 99."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    with Store(tmp_path / "hub") as store, running_hub(store) as address:
        names = ("iris", "wine", "monks-1", "balance-scale")
        store.tasks.add_suite("small", [add_task(store, name) for name in names])
        monkeypatch.setenv("OPENMETA_SERVER", address)
        monkeypatch.setenv("OPENMETA_API_KEY", "any")
        yield store


def test_benchmarking_an_own_estimator(follow, served):
    output = follow("jobs/own-estimator.md", suite=1)
    assert "By accuracy on 4 datasets, prototypes.NearestMean has" in output
    assert Path("figures/versus.svg").exists()
    assert Lab().sql("SELECT state FROM publications")["state"].tolist() == ["scored"] * 12
    assert served.database.value("SELECT count(*) FROM run") == 12


def test_a_table_for_a_paper_in_ten_lines(follow, served):
    output = follow("jobs/paper-table.md", suite=1)
    _, script = _BLOCK.findall((DOCS / "jobs/paper-table.md").read_text(encoding="utf-8"))[0]
    assert len(script.splitlines()) <= 10
    table = Path("paper/results.tex").read_text(encoding="utf-8")
    assert r"\multicolumn{2}{c}{Ours}" in table and table.count(r"{}\pm") == 16
    assert "Log loss (lower is better)" in output and "practically equivalent" in output


def test_reanalysing_shared_results(follow, served, tmp_path):
    with Store(tmp_path / "author") as author:
        for task_id in served.tasks.select():
            own = add_task(author, served.tasks.name(task_id))
            for ours, theirs in {"j48": "weka.J48", "oner": "weka.OneR", "naive_bayes": "weka.NaiveBayes"}.items():
                run = author.runs.load(run_flows(author, [own], resolve(ours))[0])
                setup_id = served.setups.add(Setup(theirs, theirs, "Weka_1", {}))
                served.runs.put(replace(run, task_id=task_id, setup_id=setup_id, origin="made up"))
    output = follow("jobs/shared-results.md", suite=1)
    assert "the tree for weka.J48 against weka.OneR" in output
    assert "NumberOfClasses" in output.splitlines()[-4]
    assert Path("when-trees-win.report/report.html").exists()
    assert Lab().sql("SELECT max(has_data) AS any FROM tasks")["any"][0] == 0


def test_finding_the_hard_rows_of_a_csv(follow):
    follow("jobs/hard-rows.md")
    hardest = Path("figures/hardness.csv").read_text().splitlines()[1:4]
    assert sum("B-020" in line or "B-100" in line for line in hardest) == 2


def test_a_learner_a_quality_and_an_analysis_are_one_file_each(follow, tmp_path, monkeypatch):
    from openmeta import learners
    from openmeta.analysis import catalogue, questions
    from openmeta.flows.names import SHORT_NAMES
    from openmeta.learners import _catalogue
    from openmeta.qualities import on_request

    for package in (learners, on_request, questions):
        folder = tmp_path.joinpath(*package.__name__.split("."))
        folder.mkdir(parents=True)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])

    def look_again():
        invalidate_caches()
        places = {
            name: (f"openmeta.learners.{each.module}", each.class_name) for name, each in _catalogue._found().items()
        }
        for table, found in (
            (SHORT_NAMES, places),
            (catalogue.ANALYSES, catalogue._found()),
            (on_request.ON_REQUEST, on_request._found()),
        ):
            for name in found.keys() - table.keys():
                monkeypatch.setitem(table, name, found[name])

    with Lab() as lab:
        for classes in (2, 3):
            lab.add(toy_frame(classes=classes), "class", name=f"toy{classes}", suite="mine")
        output = follow("extending.md", on_saved=look_again)
        assert (lab.sql("SELECT accuracy FROM results")["accuracy"] > 0.6).tolist() == [True] * 4
    assert "RepeatedRows" in output
    assert "Of 2 datasets, j48 does worst on toy" in output
    assert Path("figures/worst-tasks.png").exists()
