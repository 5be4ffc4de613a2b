import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier

from openmeta.errors import InputError
from openmeta.learners.adaboost import AdaBoost
from openmeta.learners.bagging import Bagging
from openmeta.learners.j48 import J48
from openmeta.learners.logitboost import LogitBoost
from openmeta.learners.oner import OneR
from openmeta.learners.raced_logitboost import RacedLogitBoost
from openmeta.learners.random_tree import RandomTree
from tests.learners.battery import mixed_frame
from tests.learners.small_tables import noisy_table


def test_averages_members_of_the_stated_size_with_seeds_of_their_own():
    table, y = noisy_table(0)
    base = RandomTree()
    model = Bagging(base, members=3, bag_percent=25).fit(table, y)
    mean = np.mean([member.predict_proba(table) for member in model.estimators_], axis=0)
    np.testing.assert_allclose(model.predict_proba(table), mean)
    assert [sum(next(member.tree_.nodes()).class_weights) for member in model.estimators_] == [30] * 3
    assert len({member.random_state for member in model.estimators_}) == 3
    assert base.random_state == 1
    assert not hasattr(base, "tree_")
    assert str(model).startswith("Member 1\n    ")


@pytest.mark.parametrize(
    "ensemble",
    [
        Bagging(members=3),
        AdaBoost(rounds=3),
        LogitBoost(rounds=2),
        RacedLogitBoost(min_chunk=60, max_chunk=60, validation=30),
    ],
    ids=lambda ensemble: type(ensemble).__name__,
)
@pytest.mark.parametrize(
    "base",
    [
        J48(),
        OneR(),
        AdaBoost(rounds=2),
        KNeighborsClassifier(3),
        LinearSVC(),
        make_pipeline(ExtraTreeClassifier(max_features=None)),
    ],
    ids=lambda base: type(base).__name__,
)
def test_every_ensemble_learns_over_any_classifier_and_its_seed_decides(ensemble, base):
    X, fresh = mixed_frame(rows=150)[0].dropna(subset="count"), mixed_frame(seed=1, missing=0)[0]
    ensemble.set_params(estimator=base)
    first, second = (ensemble.fit(X, X["count"] > 3).predict_proba(fresh) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert ensemble.score(fresh, fresh["count"] > 3) > 0.75
    assert str(ensemble)


@pytest.mark.parametrize("ensemble", [Bagging, AdaBoost])
def test_a_regressor_is_refused(ensemble):
    with pytest.raises(InputError, match="must be a classifier or None, not Ridge"):
        ensemble(Ridge()).fit(*mixed_frame())
