import numpy as np
import pandas as pd
import pytest

from openmeta.errors import InputError
from openmeta.exchange import boosters
from openmeta.flows.resolve import resolve
from openmeta.learners import Regressor
from openmeta.tuning.spaces import Space

NAMES = {"xgboost": "XGB", "lightgbm": "LGBM", "catboost": "CatBoost"}
ROUNDS = {"xgboost": "n_estimators", "lightgbm": "n_estimators", "catboost": "iterations"}


def table(kind):
    random = np.random.default_rng(0)
    colour, size = random.choice(list("abcdef"), 240), random.normal(size=240)
    y = size + 2 * np.isin(colour, list("bdf")) + random.normal(scale=0.5, size=240)
    X = pd.DataFrame({"size": np.where(random.random(240) < 0.1, np.nan, size), "colour": pd.Categorical(colour)})
    return X, y if kind == "regression" else np.digitize(y, [0.3, 1.7])


def direct(library, kind, tmp_path):
    cls = getattr(__import__(library), NAMES[library] + ("Regressor" if kind == "regression" else "Classifier"))
    native = {
        "xgboost": {"enable_categorical": True},
        "lightgbm": {"verbose": -1},
        "catboost": {"cat_features": ["colour"], "verbose": 0, "train_dir": str(tmp_path / "log"), "thread_count": 1},
    }
    return cls(**{ROUNDS[library]: 12}, random_state=1, **native[library])


@pytest.mark.parametrize("kind", ["classification", "regression"])
@pytest.mark.parametrize("library", NAMES)
def test_a_run_predicts_what_the_library_does_quietly(library, kind, lab, tmp_path, monkeypatch, capfd):
    (X, y), folds = table(kind), np.arange(240) % 2
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    lab.add(X.assign(y=y), name="mixed", folds=folds, kind=kind)
    own = f"{library}.{type(direct(library, kind, tmp_path)).__name__}"
    runs = lab.run(["mixed"], [f"{name}({ROUNDS[library]}=12, random_state=1)" for name in (library, own)], jobs=1)
    assert (capfd.readouterr().out, list((tmp_path / "work").iterdir())) == ("", [])

    model = direct(library, kind, tmp_path).fit(X[folds == 1], y[folds == 1])
    expected = model.predict(X[folds == 0]) if kind == "regression" else model.predict_proba(X[folds == 0])
    assert len(runs) == 2
    for run_id in runs["run_id"]:
        lines = lab.predictions(run_id).query("fold == 0").sort_values("row")
        found = lines["prediction"] if kind == "regression" else lines.filter(like="confidence.")
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("library", NAMES)
def test_early_stopping_ends_long_before_the_last_round(library):
    X, y = table("classification")
    flow = resolve(f"{library}({ROUNDS[library]}=500, learning_rate=0.5, early_stopping_rounds=3)")
    fitted = flow.estimator.fit(X, y)
    assert fitted.used_rounds_ + 3 == fitted.rounds_ < 100


@pytest.mark.parametrize(
    "flow",
    [
        "tune(xgboost(n_estimators=5), trials=3, folds=2, method=random, space={'reg_lambda': log(0.01, 10)})",
        "tune(lightgbm, trials=2, folds=2, method=random, measure=log_loss)",
        "tune(catboost.CatBoostClassifier(iterations=3), trials=2, folds=2, method=random)",
        "catboost.CatBoostClassifier(iterations=3, cat_features=['colour'])",
    ],
)
def test_they_are_tuned_and_take_their_own_options(flow, lab):
    X, y = table("classification")
    lab.add(X.assign(y=y), name="mixed", procedure="holdout33")
    (run,) = lab.run(["mixed"], [flow], jobs=1).itertuples()
    assert run.status == "ok", run.reason
    assert run.accuracy > 0.4


@pytest.mark.parametrize(
    "flow", ["catboost(params={'train_dir': 'x'})", "lightgbm.LGBMClassifier(forcedsplits_filename='x')"]
)
def test_a_pulled_setting_that_names_a_file_is_refused(flow):
    with pytest.raises(InputError, match="not on the list of safe settings"):
        boosters.check_settings(resolve(flow).estimator)


def test_only_the_estimators_are_taken_from_the_libraries():
    assert boosters.names_only_boosters("bagging(xgboost.XGBClassifier(max_depth=2))")
    assert not boosters.names_only_boosters("xgboost.XGBClassifier(booster=xgboost.Booster(model_file='x'))")


@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("catboost", {"loss_function": "Poisson"}),
        ("xgboost", {"eta": 0.01}),
        ("xgboost", {"objective": "count:poisson"}),
    ],
)
def test_other_parameters_mean_what_they_mean_to_the_library(library, settings, tmp_path):
    X, y = table("regression")
    counts, booster = np.exp(y).round(), resolve(f"{library}({ROUNDS[library]}=12)").estimator
    ours = Regressor(booster.set_params(params=settings)).fit(X, counts)
    theirs = direct(library, "regression", tmp_path).set_params(**settings).fit(X, counts)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5)


def test_catboost_stops_by_the_metric_that_is_asked_for():
    X, y = table("classification")
    model = resolve("catboost(learning_rate=0.05, early_stopping_rounds=5, params={eval_metric: AUC})").estimator
    areas = model.fit(X, y > 0).booster_.get_evals_result()["validation"]["AUC"]
    assert model.used_rounds_ == np.argmax(areas) + 1 == len(areas) - 5


@pytest.mark.parametrize("library", NAMES)
def test_the_libraries_classes_have_the_built_in_spaces(library):
    tuner = resolve(f"tune({library}.{NAMES[library]}Classifier)").estimator
    space = Space(tuner.estimator)
    chosen = space.parameters(space.configurations.get_default_configuration())
    assert space.build(chosen).get_params()[ROUNDS[library]] == chosen[ROUNDS[library]]
