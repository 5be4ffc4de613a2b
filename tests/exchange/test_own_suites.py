"""What a name, an empty list and a short expression mean once a server knows of them too."""

import pytest

from openmeta import Lab, OpenMetaError
from tests.toy import toy_frame


def test_a_suite_of_ones_own_stays_ones_own_after_it_is_pulled_back(altered, lab):
    lab.add(toy_frame(0), "class", name="t0", suite="s")
    suite_id = lab.publish_suite("s")
    lab.pull_suite("s")
    lab.add(toy_frame(1), "class", name="t1", suite="s")
    assert len(lab.run(suite="s", flows="zeror")) == len(lab.delete_runs(suite="s", dry_run=True)) == 2
    assert lab.publish_suite("s") == suite_id and len(lab.pull_suite(suite_id, refresh=True)) == 2


def test_an_empty_list_publishes_nothing(altered, lab):
    lab.run([1], "zeror")
    assert [len(lab.publish(dry_run=True, **each)) for each in ({}, {"tasks": []}, {"flows": []})] == [1, 0, 0]


def test_a_booster_comes_back_under_the_expression_that_was_published(altered, lab, tmp_path):
    lab.publish(lab.run([1], expression := "lightgbm.LGBMClassifier(n_estimators=2)"))
    with Lab(tmp_path / "other") as other:
        assert other.pull_runs(tasks=[1])["setup"].tolist() == [expression]


def test_a_task_that_keeps_text_is_not_served_without_it(hub, altered, lab):
    with Lab(hub.store.folder) as owner:
        owner.add(toy_frame().assign(note=[f"note {n}" for n in range(60)]), "class", name="notes", keep=["note"])
    with pytest.raises(OpenMetaError, match="keeps dates or text"):
        lab.pull_tasks([3])


def test_a_study_goes_on_without_a_task_that_is_gone(altered, lab, tmp_path):
    (tmp_path / "s.toml").write_text('tasks = [1, 99]\nflows = ["zeror"]\n')
    lab.study(tmp_path / "s.toml")
    assert list(lab.missing_tasks) == [99] and len(lab.sql("SELECT * FROM results")) == 1


def test_a_run_of_auto_is_published_and_comes_back(altered, lab, tmp_path):
    assert lab.publish(run := lab.run([1], "auto(setups=1)"))["state"].tolist() == ["scored"]
    with Lab(tmp_path / "other") as other:
        pulled = other.pull_runs(tasks=[1]).iloc[0]
    assert pulled["setup"] == "auto(setups=1)" and pulled["accuracy"] == pytest.approx(run["accuracy"][0], abs=1e-5)
