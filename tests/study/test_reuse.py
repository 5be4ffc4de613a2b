import pandas as pd
import pytest

from openmeta import Lab
from openmeta.exchange.incoming import FlowReader
from openmeta.exchange.remote_flows import keep_flow
from openmeta.exchange.wire.flows import FlowDescription, Parameter, Setting
from openmeta.store.runs import Run
from tests.servers import hub, run_flows  # noqa: F401

STUDY = """
tasks = [1, 2]
flows = ["zeror", "oner"]
reuse_pulled = {reuse}

[[pull]]
tasks = [1, 2]

[[analyses]]
name = "versus"
of = ["oner", "zeror"]
"""


@pytest.fixture
def pulling(hub, tmp_path):  # noqa: F811
    """Task 1 has others' runs of our zeror and of Weka's OneR at two settings; task 2 has none."""
    run_flows(hub.store, [1], "zeror")
    with Lab(tmp_path / "lab", hub.address) as lab:
        lab.pull_runs(tasks=[1])
        store, flow = lab._store, FlowDescription("weka.OneR", "Weka_1", "d", {"B": Parameter("6")}, id=57)
        for bucket, accuracy in [("3", 0.25), ("6", 0.875)]:
            setup_id = store.setups.add(FlowReader(flow).setup([Setting(57, "B", bucket)]))
            keep_flow(store, "elsewhere", flow, setup_id)
            store.runs.put(Run(store.tasks.find(1), setup_id, "elsewhere", measures={"accuracy": accuracy}))
        yield lab


def write_study(folder, reuse):
    (folder / "study.toml").write_text(STUDY.format(reuse=reuse))
    return folder / "study.toml"


def test_pulled_runs_fill_cells_only_if_the_study_says_so(pulling, tmp_path):
    assert len(pulling.study(write_study(tmp_path, "false"), dry_run=True)) == 4
    assert pulling.study(write_study(tmp_path, "true"), dry_run=True)["task"].tolist() == ["2", "2"]


def test_analyses_see_them_under_our_names_and_the_cache_does_not(pulling, tmp_path):
    page = pulling.study(write_study(tmp_path, "true"), jobs=1).read_text()
    assert pulling.sql("SELECT task FROM tasks WHERE has_data")["task"].tolist() == ["2"]
    assert pd.read_csv(tmp_path / "results.csv.gz")["task"].tolist() == [2, 2]
    scores = pd.read_csv(tmp_path / "tables/01-versus.csv").set_index("dataset")
    assert len(scores) == 2 and scores.loc["iris", ["oner", "zeror"]].tolist() == pytest.approx([0.875, 1 / 3])
    assert "Pulled runs fill 2 cell(s)" in page and "incomplete" not in page
    lines = [[cell.strip() for cell in line.split("|")] for line in (tmp_path / "report.md").read_text().splitlines()]
    assert ["", "1", "oner", "weka.OneR", "weka.OneR", "elsewhere", "3", ""] in lines
    on_iris = pulling.sql("SELECT flow FROM results WHERE task = '1' ORDER BY 1")["flow"].tolist()
    assert on_iris == ["weka.OneR", "weka.OneR", "zeror"]
