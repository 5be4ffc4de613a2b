import json

import pytest
from sklearn.datasets import load_iris, load_wine

import openmeta
from openmeta.cli.entry import execute
from openmeta.errors import InputError


@pytest.fixture
def lab(tmp_path):
    with openmeta.Lab(tmp_path / "cache") as lab:
        iris, wine = (load(as_frame=True).frame.astype({"target": str}) for load in (load_iris, load_wine))
        iris.loc[0, "target"] = None
        lab.add(iris, "target", name="iris", procedure="curve2")
        lab.add(wine, "target", name="wine", procedure="1x2")
        yield lab


def stored(lab):
    return lab.sql("SELECT count(DISTINCT name) AS names FROM qualities")["names"].item()


def test_groups_are_computed_only_when_asked_for(lab, capsys):
    assert stored(lab) == 62
    assert execute(["--cache", str(lab.cache), "qualities", "tree", "--task", "iris", "--format", "json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row["task"] == "iris" and row["TreeLeaves"] == row["TreeNodes"] + 1
    assert stored(lab) == 62 + 16
    assert lab.run(flows="zeror", where="ComplexityT2 > 0.05")["task"].tolist() == ["wine"]
    assert stored(lab) == 62 + 16 + 8
    assert "kNN1NKappa" in lab.meta_dataset(landmarkers=True).qualities
    assert "kNN1NKappa" not in lab.meta_dataset().qualities
    with pytest.raises(InputError, match="did you mean 'complexity'"):
        lab.qualities("complex")


def test_a_study_asks_for_groups(lab, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('tasks = ["wine"]\nflows = ["zeror"]\nqualities = ["trees"]')
    with pytest.raises(InputError, match=r"qualities: .*did you mean 'tree'"):
        lab.study(path)
    path.write_text(path.read_text().replace("trees", "tree"))
    lab.study(path, dry_run=True)
    assert stored(lab) == 62 + 16


def test_a_users_quality_serves_like_ours(lab):
    added = lab.add_quality("Labelled", lambda X, y: y.notna().sum() * 100 + X.shape[1])
    assert added["value"].tolist() == [14904, 17813]
    assert lab.run(flows="zeror", where="Labelled > 15000")["task"].tolist() == ["wine"]
    assert lab.meta_dataset().qualities["Labelled"].tolist() == [17813]
    again = lab.add_quality("Labelled", lambda X, y: X["alcohol"].max())
    assert again["reason"].fillna("").tolist() == ["KeyError: 'alcohol'", ""]


def test_a_users_measure_sees_the_pooled_lines_and_has_a_direction(lab):
    runs = lab.run(["iris", "wine"], ["zeror", "oner"], jobs=1).set_index("run_id").sort_index()
    added = lab.add_measure("error", lambda lines: (lines.label != lines.prediction).mean(), higher_is_better=False)
    assert added["value"].tolist() == pytest.approx((1 - runs["accuracy"]).tolist())
    result = lab.analyze("versus", "oner", "zeror", measure="error")
    assert "oner has 2 large wins" in result.summary
    assert lab.add_measure("error", len, tasks=["wine"])["value"].tolist() == [178, 178]


def test_mistakes_store_nothing(lab):
    with pytest.raises(InputError, match="no run on these tasks has predictions"):
        lab.add_measure("mine", len)
    for name in ("NumberOfClasses", "ComplexityN1"):
        with pytest.raises(InputError, match="is taken"):
            lab.add_quality(name, lambda X, y: 1)
    with pytest.raises(InputError, match="is taken"):
        lab.add_measure("predictive_accuracy", len)
    with pytest.raises(InputError, match="must return one number"):
        lab.add_quality("Means", lambda X, y: X.mean())
    assert stored(lab) == 62
