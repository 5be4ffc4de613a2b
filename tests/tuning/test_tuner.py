import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ConfigSpace import ConfigurationSpace, EqualsCondition, ForbiddenEqualsClause
from sklearn.svm import SVC

from openmeta.errors import InputError
from openmeta.filtering import GFilter
from openmeta.fit_cache import Candidate
from openmeta.learners._catalogue import learner_class
from openmeta.memo import remembering
from openmeta.tuning import Tuner, proposals
from openmeta.tuning.smac_proposals import by_smac
from openmeta.tuning.spaces import Space
from tests.filtering.toys import Near, blobs, dataset_of, fits, fits_of, judges

DATA = blobs(apart=1.5, flipped=14)
SPACE = {"k": (1, 30), "view": (0, 1000)}
METHODS = ["smac", "random", "grid"]
AUTO_WEKA = ["mlp", "j48", "knn", "naive_bayes", "random_forest", "ripper"]
AUTO_WEKA += ["oner", "logistic", "smo", "bagging", "adaboost", "lwl"]


@pytest.fixture(autouse=True)
def no_fits_yet():
    fits.clear()


def tuned(estimator=None, **settings):
    return Tuner(estimator or Near(), **{"space": SPACE, "folds": 4, **settings}).fit(DATA.X, DATA.y)


def story(tuner):
    return [(trial.parameters, trial.score, trial.folds, trial.status) for trial in tuner.trials_]


@pytest.mark.parametrize("method", METHODS)
def test_trials_count_distinct_configurations_from_the_default_and_the_best_is_fitted(method):
    tuner = tuned(trials=9, method=method)
    assert [trial.number for trial in tuner.trials_] == list(range(9))
    assert len({str(trial.parameters) for trial in tuner.trials_}) == 9
    assert tuner.trials_[0].parameters == {"k": 1, "view": 0}
    (winner,) = [trial for trial in tuner.trials_ if trial.selected]
    assert winner.folds == 4
    assert winner.score == tuner.best_score_ == max(trial.score for trial in tuner.trials_ if trial.status == "ok")
    assert {"k": tuner.estimator_.k, "view": tuner.estimator_.view} == tuner.best_params_ == winner.parameters
    assert tuner.stop_reason_ == "trials used"
    assert np.array_equal(pickle.loads(pickle.dumps(tuner)).predict(DATA.X), tuner.predict(DATA.X))


def test_racing_saves_fits_and_spares_a_challenger_that_is_level():
    raced = tuned(trials=20, method="random", folds=8)
    assert {trial.folds for trial in raced.trials_ if trial.status == "raced_out"} <= {1, 2, 4}
    assert sum(fits_of("target")) == sum(trial.folds for trial in raced.trials_) + 1 < 100
    assert {trial.folds for trial in tuned(trials=5, method="random", race=False).trials_} == {4}
    level = tuned(trials=5, method="random", space={"most": (10, 999)})
    assert [(trial.status, trial.selected) for trial in level.trials_] == [("ok", True)] + [("ok", False)] * 4


def test_smac_alternates_with_chance_and_closes_in_on_an_optimum():
    space = ConfigurationSpace({"x": (0.0, 1.0), "y": (0.0, 1.0)})
    source = by_smac(space, seed=1)
    proposed, costs = [next(source)], []
    for _ in range(60):
        costs.append(abs(proposed[-1]["x"] - 0.15) + abs(proposed[-1]["y"] - 0.8))
        proposed.append(source.send(costs[-1]))
    assert [each.origin == "Random Search" for each in proposed[1:]] == [False, True] * 30
    assert np.mean(costs[21::2]) < 0.6 * np.mean(costs[20::2])


@pytest.mark.parametrize("method", METHODS)
def test_a_small_space_is_enumerated_once(method):
    tuner = tuned(space=None, method=method, seeds=3)
    assert sorted(trial.parameters["k"] for trial in tuner.trials_) == [1, 3, 5, 9]
    assert {trial.folds for trial in tuner.trials_} == {4}
    assert tuner.stop_reason_ == "space exhausted"


@pytest.mark.parametrize("method", ["smac", "random"])
def test_a_space_barely_larger_than_the_budget_gives_every_trial(method):
    assert len({trial.parameters["k"] for trial in tuned(space={"k": (1, 21)}, trials=20, method=method).trials_}) == 20


def test_a_grid_is_as_fine_as_the_budget_allows():
    tuner = tuned(Near(k=2), space={"k": (1, 31), "view": (0, 300)}, trials=20, method="grid")
    points = {(trial.parameters["k"], trial.parameters["view"]) for trial in tuner.trials_[1:]}
    assert points == {(k, view) for k in (1, 11, 21, 31) for view in (0, 100, 200, 300)}
    assert tuner.stop_reason_ == "grid finished"


def test_enumeration_heeds_conditions_and_forbidden_values_and_leaves_the_space_alone():
    space = ConfigurationSpace({"kernel": ["linear", "poly", "rbf"], "degree": (2, 4)}, seed=5)
    space.add(EqualsCondition(space["degree"], space["kernel"], "poly"), ForbiddenEqualsClause(space["kernel"], "rbf"))
    before = space.random.get_state()[1].copy()
    tuner = tuned(SVC(), space=space, folds=2)
    assert sorted(trial.parameters.get("degree", 0) for trial in tuner.trials_) == [0, 2, 3, 4]
    assert {type(trial.parameters["kernel"]) for trial in tuner.trials_} == {str}
    tuned(SVC(), space=space, folds=2, trials=2, method="random")
    assert np.array_equal(space.random.get_state()[1], before)


@pytest.mark.parametrize("method", METHODS)
def test_a_failed_trial_has_its_reason_and_never_wins(method):
    tuner = tuned(Near(k=16, most=10), trials=10, method=method)
    assert tuner.trials_[0].status == "failed"
    for trial in tuner.trials_:
        failed = (trial.status, trial.score, trial.reason) == ("failed", None, "RuntimeError: too many neighbours")
        assert failed == (trial.parameters["k"] > 10)
    assert tuner.best_params_["k"] <= 10


def test_probabilities_that_are_nan_are_a_failure():
    class Vague(Near):
        def _predict_proba(self, table):
            return super()._predict_proba(table) * (np.nan if self.k == 1 else 1)

    tuner = tuned(Vague(), space=None)
    assert "not finite" in tuner.trials_[0].reason
    assert tuner.best_params_ != {"k": 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": Near(most=0), "trials": 6}, "all 6 trials of Near failed; the first with RuntimeError: too"),
        ({"trials": 0}, "trials of Tuner must be a whole number from 1"),
        ({"seconds": 0}, "seconds of Tuner must be a number above 0"),
        ({"method": "best"}, "one of smac, random, grid"),
        ({"space": {"veiw": (1, 2)}}, "did you mean 'view'"),
        ({"space": {}}, "no parameters"),
        ({"space": {"k": (5, 1)}}, "the space cannot be used"),
        ({"space": {f"k{each}": [0, 1] for each in range(3)}}, "unknown parameter 'k0'"),
        ({"estimator": SVC(), "space": None}, "SVC has no built-in search space"),
        ({"protocol": "optimistic"}, "looks at test labels"),
    ],
)
def test_what_cannot_be_tuned_is_a_clear_error(settings, message):
    with pytest.raises(InputError, match=message):
        tuned(**settings)


def test_the_default_is_scored_in_full_however_short_the_time():
    with pytest.warns(UserWarning, match="cannot be reproduced"):
        tuner = tuned(seconds=1e-9)
    assert [(trial.status, trial.folds) for trial in tuner.trials_] == [("ok", 4)]
    assert tuner.stop_reason_ == "seconds used"


@pytest.mark.parametrize("y", [[1], [0, 1], [0] * 5 + [1]])
def test_tiny_tables_and_classes_are_tuned(y):
    data = dataset_of(np.array(y)[:, None], y)
    assert Tuner(Near()).fit(data.X, data.y).predict(data.X).tolist() == y


def test_several_seeds_are_separate_searches_with_one_winner():
    tuner = tuned(trials=4, seeds=3)
    assert [trial.search for trial in tuner.trials_] == [0] * 4 + [1] * 4 + [2] * 4
    assert story(tuner)[:4] == story(tuned(trials=4)) != story(tuner)[4:8]
    assert sum(trial.selected for trial in tuner.trials_) == 1


@pytest.mark.parametrize("method", ["smac", "random"])
def test_an_interrupted_or_extended_search_refits_nothing(method, monkeypatch):
    fit = Candidate.output

    def interrupt(*arguments):
        if len(fits) == 7:
            raise KeyboardInterrupt
        return fit(*arguments)

    with remembering():
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Candidate, "output", interrupt)
            tuned(trials=8, method=method)
        short = tuned(trials=8, method=method)
        short.predict(DATA.X)
        longer = tuned(trials=16, method=method)
    assert set(fits_of("target")) == {1}
    assert story(longer)[:8] == story(short)
    assert story(longer) == story(tuned(trials=16, method=method))


def test_the_same_seed_gives_the_same_trials_in_another_process():
    program = "from tests.tuning.test_tuner import *; print(searches())"
    environment = {**os.environ, "PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"}
    root = Path(__file__).parents[2]
    other = subprocess.run([sys.executable, "-c", program], env=environment, cwd=root, capture_output=True, text=True)
    assert other.stdout.strip() == str(searches()), other.stderr
    assert story(tuned(trials=4, random_state=2)) != story(tuned(trials=4))


def searches():
    space = {**SPACE, "name": ["ash", "birch", "cedar"]}
    warm = tuned(space=space, trials=8, warm_start=[{"name": "birch"}])
    return [*(story(tuned(space=space, trials=20, method=method)) for method in METHODS), story(warm)]


def test_it_tunes_the_learner_inside_a_filter_and_judges_each_training_set_once():
    tuner = tuned(GFilter(Near(), members=judges(), folds=2), space=None, folds=3)
    assert len(tuner.trials_) == 4 * 3
    assert tuner.best_params_.keys() == {"estimator__k", "phi"}
    assert tuner.estimator_.estimator_.k == tuner.best_params_["estimator__k"]
    assert fits_of("judge") == [1] * (len(judges()) * 2 * (3 + 1))
    by_bare_name = tuned(GFilter(Near(), phi=0.5, members=judges()), trials=2, method="random")
    assert by_bare_name.best_params_.keys() == {"estimator__k", "estimator__view"}


@pytest.mark.parametrize("name", [*AUTO_WEKA, "reptree", "part", "ridor"])
def test_a_built_in_space_starts_from_the_learner_as_given_and_holds_legal_settings_only(name):
    learner = learner_class(name)()
    space = Space(learner)
    source = proposals.at_random(space.configurations, seed=0)
    assert space.build(space.parameters(next(source))).get_params() == learner.get_params()
    for _, configuration in zip(range(40), source, strict=False):
        space.build(space.parameters(configuration)).check_options()


def test_the_sizes_and_gates_of_auto_wekas_spaces():
    sizes = [
        len(proposals.whole_space(Space(learner_class(name)()).configurations, 512)) for name in ("naive_bayes", "knn")
    ]
    assert sizes == [3, 384]
    space = Space(learner_class("random_forest")(max_depth=7))
    assert space.parameters(space.configurations.get_default_configuration())["max_depth"] == 7
    drawn = [space.parameters(each) for each in space.configurations.sample_configuration(200)]
    assert {tuple(each) for each in drawn} == {("features", "max_depth", "trees")}
    assert 60 < sum(each["max_depth"] is None for each in drawn) < 140


@pytest.mark.parametrize(
    ("space", "first"),
    [
        ({"ccp_alpha": (0, 0.1)}, 0.01),
        ({"min_samples_leaf": (1, 30)}, 4),
        ({"min_samples_leaf": (10, 30)}, 10),
        ({"min_samples_leaf": range(1, 6)}, 4),
        ({"min_samples_leaf": np.array([2, 4])}, 4),
        ({"criterion": ("gini", "entropy")}, "entropy"),
        ({"max_depth": [2, None]}, None),
    ],
)
def test_a_dict_starts_from_the_estimators_own_value(space, first):
    from sklearn.datasets import load_iris
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(ccp_alpha=0.01, min_samples_leaf=4, criterion="entropy", random_state=1)
    trials = Tuner(tree, space=space, trials=2, folds=2, method="random").fit(*load_iris(return_X_y=True)).trials_
    assert trials[0].parameters == dict.fromkeys(space, first) != trials[1].parameters
    assert "failed" not in [trial.status for trial in trials]
