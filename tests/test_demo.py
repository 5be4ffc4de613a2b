import sys
import warnings
from pathlib import Path

import pytest

from openmeta import Lab
from openmeta.runner.progress import Progress


def test_the_demo_ends_with_a_report_made_from_pulled_runs(command):
    status, out, _ = command("demo")
    report = Path(out.strip())
    assert status == 0
    page = report.read_text()
    assert page.count("<svg") == 3 and "A dozen datasets only illustrate" in page
    with Lab(report.parent / "demo-cache") as reader:
        results = reader.sql("SELECT dataset, flow, origin, accuracy FROM results")
    assert len(results) == 39 and results["origin"].str.startswith("127.0.0.1:").all()
    accuracy = results.set_index(["dataset", "flow"])["accuracy"]
    assert accuracy["led7", "j48"] > accuracy["led7", "oner"] + 0.2 > accuracy["led7", "zeror"] + 0.2
    assert "diabetes-progression" in page and "<code>openmeta study j48-vs-oner</code>" in page


@pytest.fixture
def without_extras(monkeypatch):
    for name in ("openmeta.hub.server", "openmeta.runner.cluster"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    for name in ("uvicorn", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)


def test_without_the_extras_the_demo_runs_and_other_commands_name_them(command, without_extras):
    status, out, err = command("demo")
    assert status == 0 and "extra `hub`" in err and Path(out.strip()).read_text().count("<svg") == 3
    cache = Path(out.strip()).parent / "demo-cache"
    for extra, line in {"hub": "serve", "dask": "run --task iris --flow knn --scheduler 127.0.0.1:9"}.items():
        status, _, err = command("--cache", cache, *line.split())
        assert status == 1 and f"pip install '.[{extra}]'" in err


def test_a_notebook_without_widgets_gets_no_warning(monkeypatch):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with warnings.catch_warnings(action="error"), Progress(2, 1.0) as progress:
        progress.advance(0.5, 1)
    assert progress._describe().startswith("1 of 2 cells")
