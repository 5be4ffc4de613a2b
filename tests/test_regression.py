"""Regression, groups, time, dates and text, through the commands that a user gives."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import f1_score, median_absolute_error

from openmeta import Lab
from openmeta.errors import InputError
from tests.toy import toy_frame

FLOWS = ["zeror", "knn(k=3)", "random_forest(trees=5)", "sklearn.linear_model.Ridge"]


def numbers(seed, rows=80):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"]).assign(c=random.choice(list("xyz"), rows))
    signal = X["a"] + X["b"] if seed % 2 else np.abs(X["a"]) * 3
    return X.assign(y=10.0**seed * (signal + random.normal(scale=0.1, size=rows)))


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("regression"), "http://127.0.0.1:9") as lab:
        for seed in range(8):
            lab.add(numbers(seed, 60 + 10 * (seed % 2)), name=f"n{seed}", procedure="2x3", suite="numbers")
        lab.run(suite="numbers", flows=[*FLOWS, "knn(k=1)", "knn(k=9)"], jobs=1)
        yield lab


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("versus", ["knn(k=3)", "zeror"], {}),
        ("meta-tree", ["knn(k=3)", "sklearn.linear_model.Ridge"], {}),
        ("ranking", [], {"flows": FLOWS}),
        ("ranking", [], {"flows": FLOWS, "measure": "r2"}),
        ("significance", [], {"flows": FLOWS, "control": "zeror"}),
        ("table", [], {"flows": FLOWS, "measure": "mae"}),
        ("corrected-t-test", ["n1", "knn(k=3)", "zeror"], {}),
        ("compare", ["n1"], {}),
        ("parameter", ["knn", "k"], {}),
        ("time", [], {"flows": FLOWS}),
        ("selection", [], {"flows": FLOWS}),
    ],
)
def test_an_analysis_answers_and_draws(ran, name, arguments, options, tmp_path):
    result = ran.analyze(name, *arguments, **options)
    assert len(result.table)
    assert result.run_ids
    assert "nan" not in result.summary.split()
    assert any(path.suffix == ".png" for path in result.save(tmp_path, "result"))


def test_a_lower_error_wins_whatever_its_unit(ran):
    assert ran.analyze("ranking", flows=FLOWS).table["flow"].iloc[-1] == "zeror"
    table = ran.analyze("table", flows=["zeror", "sklearn.linear_model.Ridge", "knn(k=3)"]).formatted("markdown")
    rows = [line.split("|")[2:] for line in table.splitlines() if line.startswith("| n")]
    assert len(rows) == 8
    assert not any("**" in zeror for zeror, *_ in rows[1::2])
    assert all("**" in ridge for _, ridge, *_ in rows[1::2])
    assert all("**" in knn for _, _, knn, *_ in rows[::2])


def test_what_needs_classes_says_so(ran):
    with pytest.raises(InputError, match="is for classification, but the target 'y' of n1 is numeric"):
        ran.hardness("n1")


def test_qualities_that_need_classes_give_that_reason(ran):
    ran.qualities(["all"], tasks=["n1"])
    reasons = ran.sql("SELECT DISTINCT reason FROM qualities WHERE name IN ('ClassEntropy', 'kNN1NKappa', 'TreeNodes')")
    assert reasons["reason"].tolist() == ["the target is numeric"]


@pytest.mark.parametrize(
    ("tasks", "flow", "measure", "message"),
    [
        (["numbers"], "j48", None, "j48 cannot do regression, which task numbers is"),
        (["numbers", "classes"], "j48", None, "--where \"kind = 'classification'\""),
        (["classes"], "sklearn.linear_model.Ridge", None, "cannot do classification"),
        (["numbers"], "knn", "auc", "auc is a measure for classification"),
        (["classes"], "knn", "rmse", "rmse is a measure for regression"),
        (["classes"], "knn", "f_measure[nothing]", "unknown class 'nothing'"),
        (["numbers"], "tune(knn, measure=log_loss)", None, "cannot do regression"),
        (["numbers"], "gfilter(knn)", None, "cannot do regression"),
    ],
)
def test_what_does_not_suit_is_refused_before_anything_runs(lab, tasks, flow, measure, message):
    lab.add(numbers(1), name="numbers")
    lab.add(toy_frame(), name="classes")
    with pytest.raises(InputError, match=message):
        lab.run(tasks, ["zeror", flow], measure=measure, jobs=1)
    assert lab.sql("SELECT * FROM results").empty


def test_a_run_has_the_predictions_and_scores_of_scikit_learn(lab):
    frame, folds = numbers(1).drop(columns="c"), np.arange(80) % 2
    lab.add(frame, name="numbers", folds=folds)
    model = ExtraTreesRegressor(5, random_state=1)
    runs = lab.run(["numbers"], [model, "extra_trees(trees=5)"], measure="neg_median_absolute_error", jobs=1)
    expected = np.empty(80)
    for fold in (0, 1):
        train, test = frame[folds != fold], frame[folds == fold]
        expected[folds == fold] = model.fit(train[["a", "b"]], train["y"]).predict(test[["a", "b"]])
    for run_id in runs["run_id"]:
        np.testing.assert_allclose(lab.predictions(run_id).sort_values("row")["prediction"], expected)
    np.testing.assert_allclose(runs["neg_median_absolute_error"], -median_absolute_error(frame["y"], expected))


def test_run_prints_the_measure_of_the_positive_class(lab, command):
    lab.add(frame := toy_frame(), name="classes")
    label = frame.iloc[0, -1]
    words = ["--cache", lab.cache, "run", "--task", "classes", "--flow", "knn", "--measure", "f_measure"]
    (row,) = pd.read_csv(io.StringIO(command(*words, "--positive", label, "--format", "csv").out)).to_dict("records")
    lines = lab.predictions(row["run_id"])
    assert row[f"f_measure[{label}]"] == pytest.approx(f1_score(lines["label"] == label, lines["prediction"] == label))
    assert "f_measure" in command(*words).out.splitlines()[0]


@pytest.mark.parametrize(("measure", "best"), [(None, "min"), ("mae", "min"), ("r2", "max")])
def test_tuning_chooses_the_best_by_its_measure(lab, measure, best):
    lab.add(numbers(1), name="numbers", procedure="holdout33")
    option = f", measure={measure}" if measure else ""
    lab.run(["numbers"], [f"tune(knn, method=grid, space={{'k': [1, 4, 30]}}, folds=3{option})"], jobs=1)
    trials = lab.sql("SELECT score, selected, measure FROM trials")
    assert trials["score"].nunique() > 2
    assert set(trials["measure"]) == {measure or "rmse"}
    assert trials.query("selected == 1")["score"].tolist() == [trials["score"].agg(best)]


def test_kept_dates_and_text_reach_a_flow_that_reads_them(lab):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(700, size=200), unit="D")
    moods = random.choice(["splendid", "dreadful"], 200)
    notes = [f"visit {random.integers(10**6)} was {mood}" for mood in moods]
    y = 3.0 * (days.day_of_week >= 5) + 2.0 * (moods == "splendid") + random.normal(scale=0.01, size=200)
    frame = pd.DataFrame({"noise": random.normal(size=200), "day": days, "note": notes, "y": y})
    lab.add(frame, name="visits", keep=["day", "note"], procedure="3")
    r2 = lab.run(["visits"], ["extra_trees(trees=10)", "vectorize(extra_trees(trees=10))"], jobs=1)["r2"]
    assert r2[0] < 0.1
    assert r2[1] > 0.95


def test_an_hour_that_starts_again_each_day_is_no_row_id(lab):
    lab.add(numbers(1, 240).assign(hour=np.arange(240) % 24, line=np.arange(240)), "y", name="hours")
    dataset = lab._store.tasks.load(lab._store.tasks.find("hours")).dataset
    assert [each.name for each in dataset.X.attributes] == ["a", "b", "c", "hour"]


def test_a_question_on_one_regression_task_takes_its_measure_beside_tasks_with_classes(lab):
    lab.run(lab.add(toy_frame(), "class", name="toy"), ["zeror", "knn"])
    lab.run(
        lab.add(pd.DataFrame({"x": np.arange(40) % 9 / 2, "y": np.arange(40) % 9 / 4}), "y", name="line"),
        ["zeror", "knn"],
    )
    assert "rmse" in lab.analyze("compare", "line").summary
    assert "rmse" in lab.analyze("corrected-t-test", "line", "knn", "zeror").summary


def test_a_test_of_significance_takes_display_names(ran):
    result = ran.analyze("significance", flows=["zeror", "knn"], names=["guess", "nearest"], control="knn")
    assert result.table["flow"].tolist() == ["nearest", "guess"]
