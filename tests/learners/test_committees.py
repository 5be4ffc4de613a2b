"""The ensembles beside bagging and boosting."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from openmeta import learners
from openmeta.learners import J48, KNN, Stump, ZeroR
from openmeta.learners._model_tree import ModelTree
from tests.learners.battery import mixed_frame


def slanted(seed):
    X = np.random.default_rng(seed).normal(size=(300, 3))
    X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
    return X, X[:, 1] > X[:, 0]


@pytest.mark.parametrize("learner", [learners.RotationForest(), learners.ViaRegression(LinearRegression())], ids=repr)
def test_a_slanted_border_is_learned_better_than_by_a_tree(learner):
    assert learner.fit(*slanted(0)).score(*slanted(1)) > 0.95 > J48().fit(*slanted(0)).score(*slanted(1)) + 0.05


def test_a_model_tree_finds_two_slopes_under_noise():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (800, 2))
    truth = np.where(X[:, 0] > 0, 3 + X[:, 1], -X[:, 1])
    tree = ModelTree(X, truth + random.normal(0, 0.1, 800))
    assert np.median(np.abs(tree.predict(X) - truth)) < 0.08


def test_each_member_of_a_subspace_sees_its_share_of_the_attributes():
    model = learners.RandomSubSpace(features=0.4).fit(*mixed_frame())
    assert {len(each.attributes_) for each in model.estimators_} == {2} and len({*map(tuple, model.subspaces_)}) > 3


def test_a_committee_is_the_mean_of_members_that_differ():
    (X, y), fresh = mixed_frame(), mixed_frame(seed=1)[0]
    model = learners.RandomCommittee(members=4).fit(X, y)
    members = [each.predict_proba(model._encode(fresh, False)) for each in model.estimators_]
    assert len({each.tobytes() for each in members}) == 4
    np.testing.assert_allclose(model.predict_proba(fresh), np.mean(members, axis=0))


def test_dagging_gives_each_row_to_one_member():
    X, y = np.arange(40.0)[:, None], np.arange(40) % 2
    model = learners.Dagging(KNN(), members=4).fit(X, y)
    # The member that holds a row is right about it. The others hold only its neighbours.
    assert model.predict_proba(X)[np.arange(40), y].min() > 0.2
    assert learners.Dagging(ZeroR(), members=4).fit(X, y).predict_proba(X[:1]).tolist() == [[0.5, 0.5]]


def test_one_committee_of_multiboost_is_adaboost():
    X, y = mixed_frame(missing=0)
    one, plain = learners.MultiBoost(committees=1).fit(X, y == "low"), learners.AdaBoost().fit(X, y == "low")
    assert one.estimator_weights_ == pytest.approx(plain.estimator_weights_)
    three = learners.MultiBoost().fit(X, y == "low").estimator_weights_
    assert three[:4] == pytest.approx(one.estimator_weights_[:4]) and three[4] != one.estimator_weights_[4]


def test_decorate_never_raises_the_training_error():
    X, y = mixed_frame()
    scores = [learners.Decorate(rounds=rounds).fit(X, y).score(X, y) for rounds in (1, 4, 8)]
    assert scores == sorted(scores) and J48().fit(X, y).score(X, y) == scores[0] < scores[-1]


def test_stacking_is_not_fooled_by_a_member_that_memorises():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 30))
    y = (X[:, 0] > 0) ^ (random.random(300) < 0.1)
    memory, rule = learners.Stacking(members=[KNN(), Stump()]).fit(X, y).coefficients_.mean(axis=0)
    assert memory < 0.15 and rule > 0.8
