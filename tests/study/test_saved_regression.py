from openmeta import Lab
from tests.automl.tables import mixed_table


def test_a_regression_study_is_restored_without_its_data(lab, tmp_path):
    X, y = mixed_table(0, rows=40)
    lab.add(X.assign(y=y), "y", name="numbers", procedure="2")
    (file := tmp_path / "study.toml").write_text('tasks = ["numbers"]\nflows = ["sklearn.dummy.DummyRegressor"]\n')
    lab.study(file, jobs=1)
    with Lab(tmp_path / "fresh") as fresh:
        assert "incomplete" not in fresh.study(file).read_text()
        assert fresh.sql("SELECT kind FROM results")["kind"].tolist() == ["regression"]
