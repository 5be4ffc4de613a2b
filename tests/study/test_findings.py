import pandas as pd
import pytest

from openmeta.errors import InputError
from openmeta.study.file import read_study
from tests.toy import toy_frame

STUDY = """
tasks = ["toy"]
flows = ["zeror", "oner"]

[[analyses]]
name = "versus"
of = ["zeror", "oner"]

[[findings]]
claim = "<b>Rules</b> | win"
"""


def test_findings_and_pdf_figures_reach_the_report(lab, tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(STUDY + 'paper = "Fig. 1"\nours = "=1+1"\nverdict = "differs"\nwhy = "Other data."')
    lab.add(toy_frame(0), "class", name="toy", procedure="2")
    page = lab.study(path, jobs=1, pdf=True).read_text()
    assert "&lt;b&gt;Rules&lt;/b&gt; | win" in page and "<b>" not in page
    assert r"| &lt;b&gt;Rules&lt;/b&gt; \| win | Fig. 1 |" in (tmp_path / "report.md").read_text()
    table = pd.read_csv(tmp_path / "tables" / "findings.csv")
    assert table.to_numpy().tolist() == [["<b>Rules</b> | win", "Fig. 1", "'=1+1", "differs", "Other data."]]
    assert (tmp_path / "figures" / "01-versus.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('verdict = "hold"', "did you mean 'holds'"),
        ('verdict = "differs"', "needs a reason"),
        ('verdikt = "holds"', "did you mean 'verdict'"),
        ("", "needs a verdict"),
    ],
)
def test_a_faulty_finding_is_refused_with_its_place(tmp_path, rest, message):
    path = tmp_path / "study.toml"
    path.write_text(STUDY + rest)
    with pytest.raises(InputError, match=rf"findings\[1\]: .*{message}"):
        read_study(path)


def test_differences_from_the_paper_are_a_table_of_the_report(lab, tmp_path):
    path, start = tmp_path / "study.toml", STUDY + 'verdict = "holds"\n[[differences]]\nours = "<i>2"\npart = "folds"\n'
    path.write_text(start)
    with pytest.raises(InputError, match=r"differences\[1\]: it needs the key paper"):
        read_study(path)
    path.write_text(start + 'paper = "10"')
    lab.add(toy_frame(0), "class", name="toy", procedure="2")
    assert "&lt;i&gt;2" in lab.study(path, jobs=1).read_text()
    assert "|folds|10|&lt;i&gt;2|" in (tmp_path / "report.md").read_text().replace(" ", "")


def test_a_table_can_be_withheld_and_a_ranking_gets_the_studys_flows(lab, tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(
        'tasks = ["toy"]\nflows = ["zeror", "oner", "oner(min_bucket=2)", "j48(min_leaf=5)"]\n'
        '[[analyses]]\nname = "ranking"\n[[analyses]]\nname = "compare"\nof = ["toy"]\ntable = false'
    )
    lab.add(toy_frame(0), "class", name="toy", procedure="2")
    lab.run(["toy"], ["stump"], jobs=1)
    assert "best_setup" not in lab.study(path, jobs=1).read_text() + (tmp_path / "report.md").read_text()
    assert sorted(each.name for each in (tmp_path / "tables").iterdir()) == ["01-ranking.csv", "01-ranking.tex"]
    ranked = set(pd.read_csv(tmp_path / "tables" / "01-ranking.csv")["flow"])
    assert ranked == {"zeror", "oner", "oner(min_bucket=2)", "j48(min_leaf=5)"}
