import _thread
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.utils.estimator_checks import estimator_checks_generator

from openmeta import AutoClassifier, AutoRegressor, InputError
from openmeta.automl.agenda import Agenda
from openmeta.automl.estimators import FitContext, _most_rows, within
from openmeta.automl.layout import REFIT, Layout
from openmeta.data.readers import read_dataset
from openmeta.flows.resolve import resolve
from openmeta.memo import MemoryMemo
from tests.automl.tables import LINEAR, QUICK, mixed_table, portfolio_of

AMPLE = 3600  # So that only `setups` ends a search.


@pytest.fixture
def quick(tmp_path):
    return {"portfolio": portfolio_of(tmp_path, QUICK), "setups": len(QUICK), "budget": AMPLE}


@pytest.mark.parametrize("cls", [AutoClassifier, AutoRegressor])
def test_scikit_learns_checks_pass(cls, tmp_path):
    model = cls(portfolio=portfolio_of(tmp_path, [LINEAR]), setups=1, budget=AMPLE)
    for estimator, check in estimator_checks_generator(model):
        if check.func.__name__ != "check_array_api_input":  # It skips itself unless a variable is set.
            check(estimator)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_recipe_rebuilds_the_same_model(classes, quick):
    (X, y), (unseen, _) = mixed_table(classes), mixed_table(classes, seed=1)
    model = (AutoClassifier if classes else AutoRegressor)(**quick).fit(X, y)
    assert model.setups_["score"].count() == len(QUICK) + 1 and (model.setups_["weight"] > 0).sum() > 1
    rebuilt = type(model)(recipe=model.recipe_).fit(X, y)
    np.testing.assert_array_equal(rebuilt.predict_output(unseen), model.predict_output(unseen))


@pytest.mark.parametrize("setup", QUICK[:4])
def test_a_member_stopped_by_its_test_rows_is_the_one_that_its_rounds_give(setup, tmp_path):
    X, y = mixed_table(2)
    model = AutoClassifier(portfolio=portfolio_of(tmp_path, [setup]), setups=1, budget=AMPLE).fit(X, y)
    assert model.ensemble_.rounds[0] and model.ensemble_.fold_models[0] == 5
    np.testing.assert_array_equal(resolve(model.recipe_).estimator.fit(X, y).predict_proba(X), model.predict_proba(X))


def test_the_estimate_is_near_the_loss_on_new_rows(quick):
    model = AutoClassifier(**quick).fit(*mixed_table(2, rows=600))
    X, y = mixed_table(2, rows=4000, seed=1)
    assert log_loss(y, model.predict_proba(X)) == pytest.approx(model.estimate_, abs=0.06)
    assert model.estimate_ < 0.7 * model.baseline_
    assert model.importance_["attribute"].iloc[0] == "signal"


def test_on_random_labels_the_estimate_is_chance_where_the_selections_own_score_flatters(quick):
    estimates, own = [], []
    for seed in range(3):
        X, y = mixed_table(2, rows=120, seed=seed)
        model = AutoClassifier(**quick).fit(X, np.random.default_rng(seed).permutation(y))
        estimates.append(model.estimate_ / model.baseline_)
        own.append(model.trace_["ensemble"].iloc[-1] / model.baseline_)
    assert np.mean(own) < np.mean(estimates) and np.mean(estimates) > 0.99


def test_subjects_with_random_labels_are_chance_only_if_they_stay_together(quick):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(40, 6)).repeat(8, axis=0) + random.normal(0, 0.01, (320, 6)))
    frame = frame.assign(subject=np.arange(40).repeat(8), label=random.permutation(["a", "b"] * 20).repeat(8))
    grouped, leaky = read_dataset(frame, "label", group="subject"), read_dataset(frame, "label", ["subject"])
    together, apart = (AutoClassifier(**quick).fit(each.X, each.y) for each in (grouped, leaky))
    assert together.estimate_ > 0.95 * np.log(2) and apart.estimate_ < 0.1


def test_by_time_no_fold_learns_from_later_rows(quick):
    # The target is the time itself, which only a model that saw later rows could reach.
    frame = pd.DataFrame({"day": np.arange(300), "x": np.arange(300.0), "y": np.arange(300.0) + 0.5})
    dataset = read_dataset(frame, "y", time="day")
    trees = quick | {"portfolio": portfolio_of(quick["portfolio"].parent, QUICK[:1])}
    model = AutoRegressor(**trees).fit(dataset.X, dataset.y)
    assert model.estimate_ > 20 and model.ensemble_.fold_models[0] == 1


def test_a_measure_of_small_classes_moves_the_decisions(tmp_path):
    def rare(seed):
        random = np.random.default_rng(seed)
        X = random.normal(size=(2000, 2))
        return X, X[:, 0] + random.normal(size=2000) > 2.2

    settings = {"portfolio": portfolio_of(tmp_path, [LINEAR]), "setups": 1, "budget": AMPLE}
    plain, balanced = (AutoClassifier(measure=each, **settings).fit(*rare(0)) for each in (None, "balanced_accuracy"))
    X, y = rare(1)
    assert balanced_accuracy_score(y, balanced.predict(X)) > balanced_accuracy_score(y, plain.predict(X)) + 0.1


def test_columns_are_found_by_name_and_strange_values_are_gaps(quick):
    X, y = mixed_table(2)
    model = AutoClassifier(**quick | {"setups": 2}).fit(X.assign(id=np.arange(len(X))), y)
    np.testing.assert_array_equal(model.predict_proba(X.iloc[:, ::-1].assign(more=1)), model.predict_proba(X))
    np.testing.assert_array_equal(*(model.predict_proba(X.assign(colour=each)) for each in ("unseen", None)))
    with pytest.raises(InputError, match="needs the column 'colour'"):
        model.predict(X.drop(columns="colour"))


def test_setups_that_fail_or_cannot_be_used_are_dropped_with_the_reason(tmp_path):
    setups = ["sklearn.neighbors.KNeighborsClassifier(n_neighbors=9999)", "os.system", LINEAR]
    model = AutoClassifier(portfolio=portfolio_of(tmp_path, setups), setups=3, budget=AMPLE).fit(*mixed_table(2))
    reasons = model.setups_.set_index("setup")["dropped"]
    assert "n_neighbors" in reasons[setups[0]] and "is not from sklearn" in reasons["os.system"]
    assert model.estimate_ < model.baseline_


def test_without_time_for_any_setup_there_is_still_a_model():
    X, y = mixed_table(3)
    model = AutoClassifier(budget=1e-6).fit(X, y)
    assert model.recipe_.startswith("ensemble(zeror, ") and model.predict_proba(X).shape == (len(X), 3)


def test_a_learner_that_would_never_end_is_stopped_and_serves(tmp_path):
    endless = "network(rounds=100000000, learning_rate=0.00001)"
    model = AutoClassifier(portfolio=portfolio_of(tmp_path, [endless]), budget=3).fit(*mixed_table(2))
    assert model.setups_.set_index("setup")["seconds"][endless] > 0


def test_ctrl_c_leaves_the_best_model_so_far(quick, ctrl_c):
    def interrupt(search):
        if len(search.trace) == 3:
            _thread.interrupt_main()

    model, (X, y) = AutoClassifier(**quick), mixed_table(2)
    with within(FitContext(time.monotonic(), report=interrupt)), pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert len(model.trace_) == 3 and model.score(X, y) > 0.75


def test_a_second_search_goes_on_from_the_first(quick):
    memo, (X, y) = MemoryMemo(), mixed_table(2)
    with within(FitContext(time.monotonic(), memo)):
        first, second = (AutoClassifier(**quick | {"setups": each}).fit(X, y) for each in (2, len(QUICK)))
    seconds = second.setups_.set_index("setup")["seconds"]
    assert {*seconds.index[seconds == 0]} == {*first.trace_["setup"]} - {"zeror"}
    np.testing.assert_array_equal(second.predict_proba(X), AutoClassifier(**quick).fit(X, y).predict_proba(X))


def test_smac_refines_the_leader_once_the_portfolio_is_done(tmp_path):
    strong = "encode(sklearn.linear_model.LogisticRegression(C=0.003))"
    model = AutoClassifier(portfolio=portfolio_of(tmp_path, [strong]), setups=14, budget=AMPLE, jobs=2)
    scores = model.fit(*mixed_table(2)).setups_.set_index("setup")["score"]
    assert len(scores) == 15 and scores.min() < scores[strong]


@pytest.mark.parametrize("seed", range(3))
def test_a_few_large_subjects_with_random_labels_are_chance_however_short_the_time(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(Agenda, "seconds", lambda *_: AMPLE / 50)  # So dear that one fold would be scored.
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(5, 30)).repeat(100, axis=0) + random.normal(0, 0.3, (500, 30)))
    frame = frame.assign(subject=np.arange(5).repeat(100), label=np.repeat(list("aabbb"), 100))
    dataset = read_dataset(frame, "label", group="subject")
    model = AutoClassifier(portfolio=portfolio_of(tmp_path, [LINEAR]), setups=1, budget=AMPLE).fit(dataset.X, dataset.y)
    assert model.scored_rows_ == 500 and 0.95 * np.log(2) < model.estimate_ < 1.1 * model.baseline_


@pytest.mark.parametrize("kind", ["group", "time"])
def test_a_sample_of_a_few_large_groups_or_times_has_all_of_them(kind):
    dataset = read_dataset(
        mixed_table(2, 300)[0].assign(y=["a", "b"] * 150, key=np.arange(300) // 100), "y", **{kind: "key"}
    )
    assert len(np.unique(Layout(dataset.X, dataset.y, 60, 5, 1).table.rule.keys)) == 3


def test_a_drifting_share_of_classes_is_no_skill_in_ranking(tmp_path):
    random, days = np.random.default_rng(0), np.arange(3000)
    frame = pd.DataFrame({"x": random.normal(size=3000), "day": days, "y": random.random(3000) < days / 3000})
    dataset, portfolio = read_dataset(frame, "y", time="day"), portfolio_of(tmp_path, [LINEAR])
    model = AutoClassifier(measure="auc", portfolio=portfolio, setups=1, budget=AMPLE).fit(dataset.X, dataset.y)
    assert model.baseline_ == 0.5 and model.estimate_ == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("measure", ["neg_root_mean_squared_log_error", "neg_mean_poisson_deviance"])
def test_a_measure_of_positive_numbers_gets_no_negative_prediction(measure, tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = AutoRegressor(measure=measure, portfolio=portfolio_of(tmp_path, [LINEAR]), setups=1, budget=AMPLE)
    assert model.fit(X, np.exp(X[:, 0] + 2)).predict(X).min() > 0 and np.isfinite(model.estimate_)


def test_columns_that_are_named_by_numbers_are_found_by_name_too(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=[2019, 2020, 2021])
    model = AutoClassifier(portfolio=portfolio_of(tmp_path, [LINEAR]), setups=1, budget=AMPLE).fit(X, X[2019] > 0)
    np.testing.assert_array_equal(model.predict_proba(X.iloc[:, ::-1]), model.predict_proba(X))


def test_a_portfolio_for_another_kind_of_task_gives_way_to_the_shipped_one(tmp_path):
    (tmp_path / "empty.json").write_text('{"datasets": [], "orders": {}, "costs": {}}')
    model = AutoRegressor(portfolio=tmp_path / "empty.json", setups=1, budget=AMPLE).fit(*mixed_table(0))
    assert model.estimate_ < 0.7 * model.baseline_


def test_a_resumed_search_fits_its_members_before_it_tries_others(quick):
    memo, (X, y) = MemoryMemo(), mixed_table(2)
    with within(FitContext(time.monotonic(), memo)):
        first = AutoClassifier(**quick | {"setups": 2}).fit(X, y).setups_.query("weight > 0")["setup"]
    tried = []
    with within(
        FitContext(time.monotonic(), memo, lambda search: tried.append({e.setup: bool(e.models) for e in search.tried}))
    ):
        AutoClassifier(**quick | {"setups": 3}).fit(X, y)
    assert all(tried[-1][setup] for setup in first) and len(tried[-1]) == 4


def test_importance_is_given_though_the_model_keeps_no_fold_model(tmp_path, monkeypatch):
    monkeypatch.setattr("openmeta.automl.finish._models", lambda search, pick: {REFIT: pick.candidate.models[REFIT]})
    model = AutoClassifier(portfolio=portfolio_of(tmp_path, [LINEAR]), setups=1, budget=AMPLE).fit(*mixed_table(2))
    assert not any(model.ensemble_.fold_models)
    assert model.importance_["attribute"][0] == "signal"


def test_many_classes_of_random_labels_cost_about_what_guessing_does(tmp_path):
    random, setups = np.random.default_rng(0), [QUICK[5], "knn(k=3)"]
    X, y = random.normal(size=(2300, 4)), np.arange(2300) % 100
    model = AutoClassifier(portfolio=portfolio_of(tmp_path, setups), setups=2, budget=AMPLE).fit(X[:300], y[:300])
    assert log_loss(y[300:], model.predict_proba(X[300:])) == pytest.approx(np.log(100), rel=0.05)
    assert model.estimate_ == pytest.approx(np.log(100), rel=0.1)


@pytest.mark.parametrize(("budget", "rows"), [(30, 2**17), (120, 2**19), (3600, 2**19)])
def test_a_million_rows_are_cut_to_what_the_time_and_the_memory_allow(budget, rows):
    assert _most_rows(np.broadcast_to(0.0, (1_000_000, 21)), budget) == rows


def test_a_gap_where_training_had_none_takes_the_median_and_not_zero():
    X = pd.DataFrame({"whole": np.arange(100.0, 201.0), "gappy": np.where(np.arange(101) % 2, 1.0, np.nan)})
    y = X["whole"] + 50 * X["gappy"].isna()
    model = AutoRegressor(recipe="ensemble(lightgbm(min_child_samples=2))").fit(X, y)
    gap, median, both = model.predict(pd.DataFrame({"whole": [np.nan, 150, np.nan], "gappy": [1, 1, np.nan]}))
    assert gap == median == pytest.approx(150, abs=3) and both == pytest.approx(200, abs=3)


def test_the_estimates_margin_is_its_sampling_error_and_wider_for_groups(tmp_path):
    random, settings = np.random.default_rng(0), {"portfolio": portfolio_of(tmp_path, [LINEAR]), "setups": 1}
    frame = pd.DataFrame({"x": random.normal(size=2000), "y": random.normal(size=2000)})
    by_row = AutoRegressor(**settings, budget=AMPLE).fit(frame[["x"]], frame["y"])
    assert by_row.margin_ == pytest.approx(2.26 / np.sqrt(2 * 2000), rel=0.5)
    frame = frame.assign(y=np.repeat(frame["y"][:20], 100).to_numpy(), subject=np.arange(2000) // 100)
    grouped = read_dataset(frame, "y", name="data", group="subject")
    assert AutoRegressor(**settings, budget=AMPLE).fit(grouped.X, grouped.y).margin_ > 4 * by_row.margin_
