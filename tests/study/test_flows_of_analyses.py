import pandas as pd
import pytest

from tests.toy import toy_frame


@pytest.mark.parametrize(
    ("design", "pick", "compared"),
    [
        ('flows = ["oner", "knn(k=3)", "knn(k=4)"]', "default", ["knn(k=3)", "knn(k=4)", "oner"]),
        ('flows = ["oner", "knn", "knn(k=4)"]', "default", ["knn", "knn(k=4)", "oner"]),
        ('flows = ["oner", "knn(k=3)", "knn(k=4)"]', "best", ["knn", "oner"]),
        ('flows = ["oner", "knn"]\n[[experiments]]\nflows = ["knn(k=3)", "knn(k=4)"]', "default", ["knn", "oner"]),
    ],
)
def test_an_analysis_compares_what_the_study_names_whatever_else_has_run(lab, tmp_path, design, pick, compared):
    tasks = [lab.add(toy_frame(seed), "class", name=f"t{seed}", procedure="2") for seed in range(2)]
    lab.run(tasks, "knn", jobs=1)
    study = tmp_path / "study.toml"
    study.write_text(f'title = "T"\ntasks = {tasks}\n{design}\n[[analyses]]\nname = "ranking"\npick = "{pick}"\n')
    report = lab.study(study, jobs=1)
    assert sorted(pd.read_csv(report.parent / "tables/01-ranking.csv")["flow"]) == compared
