"""Versions, audits, picks and names: the choices behind every analysis."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from openmeta.advice.knowledge import Knowledge
from openmeta.analysis.catalogue import analyze
from openmeta.analysis.meta_data import meta_dataset
from openmeta.analysis.picking import held_out_loss
from openmeta.errors import InputError
from tests.analysis.test_own_flows import SOUND, add, edit  # noqa: F401


def means(result):
    return dict(zip(result.table["flow"], result.table["mean_accuracy"].round(9), strict=True))


@pytest.fixture
def two_versions(put):
    for task in range(1, 6):
        put(task, "weka.OneR", 0.5, origin="openml.org")
        put(task, "weka.J48", 0.9 if task < 4 else 0.6, version="old" if task < 4 else "new", origin="openml.org")


@pytest.mark.parametrize("pick", ["default", "best", "median"])
@pytest.mark.parametrize("flows", [[], ["weka.J48", "weka.OneR"]])
def test_versions_of_a_pulled_flow_are_not_blended(store, two_versions, pick, flows):
    result = analyze(store, "ranking", flows=flows, pick=pick)
    assert means(result) == {"weka.J48": 0.9, "weka.OneR": 0.5}
    assert "Left out: weka.J48@new on 2 tasks" in " ".join(result.notes)
    assert set(store.sql(f"SELECT * FROM ({result.sql})")["run_id"]) == set(result.run_ids)
    assert means(analyze(store, "ranking", flows=flows, pick=pick, versions="all"))["weka.J48"] == 0.78


def test_a_version_can_be_named_and_advice_learns_from_one(store, two_versions):
    assert analyze(store, "versus", "weka.J48@new", "weka.OneR").table["weka.J48@new"].tolist() == [0.6, 0.6]
    with pytest.raises(InputError, match="did you mean 'new'"):
        analyze(store, "versus", "weka.J48@nwe", "weka.OneR")
    assert set(Knowledge.stored(store).runs["accuracy"]) == {0.5, 0.9}


def test_our_setups_with_different_parts_are_one_version(store, put):
    put(1, "gfilter", 0.5, version="gfilter=1,j48=1")
    put(2, "gfilter(members=knn)", 0.7, version="gfilter=1,j48=1,knn=1")
    put(1, "zeror", 0.1), put(2, "zeror", 0.1)
    assert means(analyze(store, "ranking", pick="median"))["gfilter"] == 0.6


def test_a_run_that_failed_its_audit_counts_only_when_asked_for(store, put):
    put(1, "zeror", 0.5), put(1, "fair", 0.7, origin="openml.org", audit={"sound": ""})
    put(1, "cheat", 1.0, origin="openml.org", audit={"labels": "wrong"})
    result = analyze(store, "ranking")
    assert set(means(result)) == {"fair", "zeror"} and "the audit failed: 1 run" in " ".join(result.notes)
    assert "cheat" not in set(analyze(store, "compare", "1").table["flow"])
    with pytest.raises(InputError, match="--failed-audits"):
        analyze(store, "versus", "cheat", "fair")
    assert analyze(store, "ranking", failed_audits=True).table["flow"][0] == "cheat"


def test_a_flow_without_a_default_run_is_compared_or_named_as_left_out(store, put):
    for task in (1, 2, 3):
        put(task, "j48", 0.7), put(task, "j48(min_leaf=9)", 0.6), put(task, "tune(j48, trials=3)", 0.8)
        for k in range(2, 9):
            put(task, f"knn(k={k})", 0.5)
        store.qualities.put(store.tasks.dataset_id(store.tasks.find(task)), "openml.org", {"Rows": task})
    result = analyze(store, "significance")
    assert set(result.table["flow"]) == {"j48", "tune(j48, trials=3)"} == set(meta_dataset(store).scores)
    assert all(words in " ".join(result.notes) for words in ("names them: j48(min_leaf=9)", "defaults: knn."))


def put_folds(put, task, setup, accuracies):
    folds = {(0, fold, 0): {"accuracy": each} for fold, each in enumerate(accuracies)}
    put(task, setup, float(np.mean(accuracies)), folds=folds)


def test_the_luckiest_of_many_runs_does_not_beat_a_better_flow(store, put):
    random = np.random.default_rng(0)
    with store.transaction():
        for task in range(8):
            put_folds(put, task, "zeror", [0.5] * 10), put_folds(put, task, "forest", [0.73] * 10)
            for seed in range(40):
                put_folds(put, task, f"tree(seed={seed})", random.normal(0.7, 0.1, 10))
    honest, lucky = (analyze(store, "ranking", pick=pick) for pick in ("best", "optimistic"))
    assert honest.table["flow"][0] == "forest" and "optimistic" not in honest.summary
    assert lucky.table["flow"][0] == "tree" and "optimistic" in lucky.summary and "optimistic" in lucky.svg()


def test_without_folds_the_best_run_is_marked_optimistic(store, put):
    put(1, "a", 0.5), put(1, "a(x=1)", 0.9), put(1, "b", 0.7)
    assert "optimistic" in analyze(store, "versus", "a", "b", pick="best").summary
    assert "optimistic" not in analyze(store, "versus", "a(x=1)", "b", pick="best").summary


def test_a_fold_is_scored_by_a_choice_that_saw_none_of_its_rows():
    by_fold, ones = np.array([[0.0, 0.4, 0.0, 0.4], [0.3, 0.3, 0.3, 0.3]]), np.ones(4)
    assert held_out_loss(by_fold.mean(axis=1), by_fold, np.array([0, 0, 1, 1]), ones) == pytest.approx(0.35)
    assert np.isnan(held_out_loss(by_fold.mean(axis=1), by_fold, np.arange(4), ones))


def test_a_mean_along_a_curve_is_over_the_same_datasets(store, put):
    for task in range(1, 5):
        for gamma, accuracy in [(1, 0.7), (2, 0.8), *([(3, 0.1)] if task == 1 else [])]:
            put(task, f"svm(gamma={gamma})", accuracy, parameters={"gamma": gamma})
    result = analyze(store, "parameter", "svm", "gamma")
    assert "best at gamma = 2 and worst at 1, 10 points" in result.summary
    assert "4 datasets and 2 values" in " ".join(result.notes)


@pytest.mark.parametrize(
    "flow",
    [
        "mine.Tree()",
        "mine.Tree( max_depth = 2, seed=1 )",
        "tune(mine.Tree, trials=2, folds=2, space={max_depth: [1, 2]}, method=random)",
        "lightgbm.LGBMClassifier(verbose=-1, min_child_samples=2)",
        DecisionTreeClassifier(class_weight={"c0": 2, "c1": 1}),
    ],
    ids=str,
)
def test_whatever_run_takes_the_other_commands_find(lab, edit, flow, tmp_path):  # noqa: F811
    if "lightgbm" in str(flow):
        pytest.importorskip("lightgbm")
    edit(SOUND)
    lab.run(add(lab, "toy"), "zeror", jobs=1)
    (run_id,) = lab.run("toy", flow, jobs=1)["run_id"]
    edit(SOUND)
    assert run_id in lab.analyze("versus", flow, "zeror").run_ids
    assert run_id in lab.analyze("ranking", flows=[flow, "zeror"]).run_ids
    assert run_id in lab.analyze("ranking").run_ids
    assert lab.delete_runs(flows=flow, dry_run=True)["run_id"].tolist() == [run_id]
