import json

import numpy as np
import pytest

from openmeta.errors import InputError
from openmeta.experiments.cells import warm_started
from openmeta.experiments.derived import derive
from openmeta.flows.resolve import resolve
from openmeta.learners import J48, KNN, RandomForest
from openmeta.tuning import Tuner
from tests.advice.worlds import add_results, frame

# The shipped table has no setting of this learner but the default.
BAYES = "tune(naive_bayes, folds=2, warm_start=true)"
KNN_FLOW = "tune(knn, trials=3, folds=2, method=random, warm_start=true)"


def settings(store, task_id, flow=BAYES, keep=False):
    (_, (resolved,)) = warm_started(store, [([task_id], [resolve(flow)])], keep)[-1]
    return resolved.estimator.warm_start


def favouring(numeric):
    return {"naive_bayes": 0.5, f"naive_bayes(numeric={numeric})": 0.9}


def test_a_cold_tuner_keeps_its_identity():
    setup = resolve("tune(j48, trials=30, folds=5)").setup
    assert setup.key == "1b0e5740b647fbb51e710ab31ab60b8b" and "warm_start" not in setup.parameters
    assert resolve("tune(j48, trials=30, folds=5, warm_start=false)").setup.key == setup.key
    assert resolve("tune(j48, trials=30, folds=5, warm_start=[{min_leaf: 5}])").setup.key != setup.key


@pytest.mark.parametrize("method", ["smac", "random", "grid"])
def test_the_settings_follow_the_default_on_all_folds_and_are_not_tried_again(method):
    table, given = frame(0), [{"k": 64}, {"k": 7, "weighting": "inverse"}, {"k": 64}, {}]
    trials = (
        Tuner(KNN(), trials=8, folds=4, method=method, warm_start=given).fit(table.drop(columns="y"), table.y).trials_
    )
    assert [(trial.parameters["k"], trial.folds) for trial in trials[:3]] == [(1, 4), (64, 4), (7, 4)]
    assert len({json.dumps(trial.parameters) for trial in trials}) == 8


def test_smac_then_changes_one_parameter_of_the_best_so_far():
    table = frame(0)
    trials = Tuner(KNN(), trials=14, folds=4, warm_start=[{"k": 9}]).fit(table.drop(columns="y"), table.y).trials_
    for number, trial in enumerate(trials[2:12], 2):
        best = max(trials[:number], key=lambda each: each.score)
        assert len(trial.parameters.items() - best.parameters.items()) == 1 and trial.folds == 4
    assert len({json.dumps(trial.parameters) for trial in trials}) == 14


def test_a_setting_opens_and_closes_what_depends_on_it():
    table, given = frame(0), [{"max_depth": 3, "trees": 2}]
    found = Tuner(RandomForest(trees=3), trials=2, folds=2, method="random", warm_start=given).fit(
        table[["x0"]], table.y
    )
    assert found.trials_[1].parameters == {"features": None, "max_depth": 3, "trees": 2}


@pytest.mark.parametrize(
    ("warm_start", "message"),
    [
        (True, "run this tuner on a task with Lab.run"),
        ([{"min_leaf": 500}], "min_leaf=500 lies outside"),
        ([{"min_leaf": "many"}], "lies outside"),
        ([{"prune": "perhaps"}], "lies outside"),
        ([{"minleaf": 5}], "did you mean 'min_leaf'"),
        ("yes", "true, false or a list"),
    ],
)
def test_a_tuner_by_itself_explains_what_it_needs(warm_start, message):
    with pytest.raises(InputError, match=message):
        Tuner(J48(), warm_start=warm_start).fit(frame(0)[["x0"]], frame(0).y)


def test_the_dataset_and_its_variants_are_held_out(lab, caplog):
    store = lab._store
    target = add_results(store, frame(0), "target", favouring("kernel"), group="family")
    add_results(store, frame(1, 90), "sibling", favouring("kernel"), group="family")
    add_results(store, frame(0)[::-1].rename(columns={"x0": "z"}), "copy", favouring("kernel"))
    other_folds = store.tasks.find(lab.add(frame(0), "y", name="refolded", procedure="3"))
    sample = derive(store, store.tasks.find("copy"), "2", 40)
    lab.run(
        store.tasks.name(sample), ["naive_bayes", "naive_bayes(numeric=kernel)", "tune(naive_bayes, folds=2)"], jobs=1
    )
    assert [settings(store, task_id) for task_id in (target, other_folds, sample)] == [False] * 3
    assert "its search starts cold" in caplog.text
    stranger = add_results(store, frame(2), "stranger", favouring("discretised"))
    assert settings(store, target) == [{"numeric": "discretised"}]
    assert {"numeric": "kernel"} in settings(store, stranger)


def test_a_kept_choice_lasts_until_its_source_turns_out_to_be_a_variant(lab):
    store = lab._store
    target, source = add_results(store, frame(0), "a", {}), add_results(store, frame(1), "b", favouring("kernel"))
    assert settings(store, target, keep=True) == [{"numeric": "kernel"}]
    add_results(store, frame(2), "c", favouring("discretised"))
    assert settings(store, target) == [{"numeric": "kernel"}]
    store.tasks.set_properties(source, {"group": "a"})
    assert settings(store, target) == [{"numeric": "discretised"}]


def test_the_winners_of_earlier_searches_count(lab):
    table = frame(1).assign(x0=lambda rows: np.where(rows.y == "yes", rows.index % 4 - 2, 0))[["x0", "y"]]
    lab.run(lab.add(table, "y", name="old", procedure="2"), "tune(naive_bayes, folds=2)", jobs=1)
    lab._store.database.write("""UPDATE trial SET parameters = '{"numeric": "kernel"}' WHERE selected""")
    assert settings(lab._store, add_results(lab._store, frame(0), "new", {})) == [{"numeric": "kernel"}]


def test_no_label_steers_the_choice(lab):
    table = frame(0)
    relabelled = table.assign(y=np.random.default_rng(0).choice(list("abcdefg"), len(table), p=[0.7] + [0.05] * 6))
    tasks = [add_results(lab._store, each, name, {}) for name, each in {"a": table, "b": relabelled}.items()]
    first, second = (settings(lab._store, task_id, KNN_FLOW) for task_id in tasks)
    assert first == second and len(first) == 9


def test_a_run_stores_explicit_settings_and_is_found_again(lab, command):
    task = lab.add(frame(0), "y", name="toy", procedure="2")
    assert "warm_start=[{" in lab.run(task, KNN_FLOW, dry_run=True)["setup"][0]
    run = lab.run(task, [KNN_FLOW, "knn"], jobs=1).set_index("flow").loc["tune(knn)"]
    given = resolve(run["setup"]).estimator.warm_start
    second = lab.sql("SELECT parameters FROM trials WHERE number = 1")["parameters"][0]
    assert run["status"] == "ok" and json.loads(second).items() >= given[0].items()
    assert lab.run(task, [KNN_FLOW, run["setup"]], dry_run=True).empty
    assert run["run_id"] in lab.analyze("versus", KNN_FLOW, "knn").run_ids
    assert "warm_start=[…])" in command("--cache", lab.cache, "run", "--task", task, "--flow", KNN_FLOW).out


def test_a_study_may_start_warm(lab, tmp_path):
    lab.add(frame(0), "y", name="toy", procedure="2")
    file = tmp_path / "study.toml"
    file.write_text(f'tasks = ["toy"]\nflows = ["{KNN_FLOW}"]\n')
    assert "incomplete" not in lab.study(file, jobs=1).read_text() and lab.study(file, dry_run=True).empty
    assert lab.sql("SELECT status FROM results")["status"].tolist() == ["ok"]


def test_a_search_bounded_by_the_clock_is_marked_in_sql(lab):
    flows = ["tune(naive_bayes, folds=2)", "tune(naive_bayes, seconds=60, folds=2)"]
    lab.run(lab.add(frame(0), "y", name="toy", procedure="2"), flows, jobs=1)
    assert dict(lab.sql("SELECT setup, is_reproducible FROM results").values) == dict(zip(flows, (1, 0), strict=True))
