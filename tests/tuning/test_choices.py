"""Every choice of a search space reaches the estimator, and the trials, exactly as it was given."""

import json

import numpy as np
import pytest
from ConfigSpace import Categorical, ConfigurationSpace, Float
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC

from openmeta.flows.resolve import resolve
from openmeta.learners import KNN
from openmeta.tuning import Tuner
from tests.toy import toy_frame

CHOICES = {
    "numbers": [1, 0.5, 3],
    "switch and number": [True, 2, 0.5],
    "equal numbers": [1, 1.0, True],
    "anything": [None, "a", 2, (1, 2), [1, 2], {"a": 1}],
    "tuples": [(1, 2), (3, 4)],
    "estimators": [SVC(), KNN(k=3), None],
}
X, y = np.arange(12.0)[:, None], np.arange(12) % 2
arrived = []


class Receiver(ClassifierMixin, BaseEstimator):
    def __init__(self, choice=1.0, noise=0.5):
        self.choice, self.noise = choice, noise

    def fit(self, X, y):
        arrived.append(repr(self.choice))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


def assert_arrive(choices, **options):
    arrived.clear()
    trials = Tuner(Receiver(), folds=2, trials=40, race=False, **options).fit(X, y).trials_
    assert set(arrived) == {repr(trial.parameters["choice"]) for trial in trials} == set(map(repr, choices))


@pytest.mark.parametrize("method", ["smac", "random", "grid"])
@pytest.mark.parametrize("kind", CHOICES)
def test_choices_of_a_dict(kind, method):
    assert_arrive(CHOICES[kind], method=method, space={"choice": CHOICES[kind], "noise": (0.0, 1.0)})


@pytest.mark.parametrize("kind", ["numbers", "estimators"])
def test_choices_of_a_configuration_space(kind):
    space = ConfigurationSpace()
    space.add(Categorical("choice", CHOICES[kind]), Float("noise", (0, 1)))
    assert_arrive(CHOICES[kind], space=space)


def test_a_warm_start_tells_equal_numbers_apart():
    tuner = Tuner(Receiver(), space={"choice": [0.5, 1.0, 1]}, warm_start=[{"choice": 1}], folds=2).fit(X, y)
    assert [repr(trial.parameters["choice"]) for trial in tuner.trials_] == ["1.0", "1", "0.5"]


def test_stored_trials_name_flows_by_their_expressions(lab):
    lab.add(toy_frame(), target="class", name="toy", procedure="2")
    lab.run(tasks="toy", flows="tune(bagging(members=1), space={estimator: [zeror, knn(k=3)]}, folds=2)")
    tried = {json.loads(each)["estimator"] for each in lab.sql("SELECT parameters FROM trials")["parameters"]}
    assert tried == {"zeror", "knn(k=3)"}


@pytest.mark.parametrize(
    ("search", "was_wrong"),
    [
        ("sklearn.tree.DecisionTreeClassifier, space={max_features: [1, 0.5], max_depth: (1, 99)}", True),
        ("sklearn.tree.DecisionTreeClassifier, space={max_features: [1, 0.5], max_depth: (1, 99)}, method=grid", False),
        ("sklearn.tree.DecisionTreeClassifier, space={max_features: [1, 0.5]}", False),
        ("sklearn.tree.DecisionTreeClassifier, space={max_features: [1, 0.5, sqrt], max_depth: (1, 99)}", False),
        ("sklearn.ensemble.BaggingClassifier, space={max_features: [1, 2]}", True),
        ("sklearn.svm.SVC, space={C: [0.1, 1, 10], gamma: (0.1, 1.0)}", False),
        ("smo, space={C: [0.1, 1, 10], gamma: (0.1, 1.0)}", False),
        ("j48", False),
    ],
)
def test_only_searches_that_tried_other_values_get_a_new_version(search, was_wrong):
    assert ("choices=2" in resolve(f"tune({search})").setup.version) == was_wrong
