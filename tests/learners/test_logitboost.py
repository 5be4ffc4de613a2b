import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from openmeta.errors import InputError
from openmeta.learners.j48 import J48
from openmeta.learners.logitboost import LogitBoost
from openmeta.learners.reptree import REPTree
from tests.learners.battery import mixed_frame
from tests.learners.small_tables import one_attribute


def numeric_problem(classes):
    random = np.random.default_rng(0)
    X = random.integers(-40, 40, size=(300, 3)) / 16
    return X, np.digitize(X[:, 0] + X[:, 1] + random.normal(size=300), [0, 1.5][: classes - 1])


@pytest.mark.parametrize("shrinkage", [1, 0.25])
def test_one_round_on_paper(shrinkage):
    # The response is 3 for a row's class and -1.5 for the others, so under p its means are 0, 1.5 and -1.5.
    table, y = one_attribute("pa pb pb qa qa qb", "pq")
    model = LogitBoost(rounds=1, shrinkage=shrinkage).fit(table, y)
    np.testing.assert_allclose(model.predict_proba(table)[0], softmax(shrinkage * np.array([0, 1, -1])))


def test_prints_the_second_round_that_weka_prints():
    printed = str(LogitBoost(rounds=2).fit(*one_attribute("pa pb pb qa qa qb", "pq")))
    assert "Round 2, class a\n    x = p: 0.4277\n    x != p: 0.0064\n    x is missing: 0.2095" in printed


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("base", "depth"), [(None, 1), (REPTree(prune=False, max_depth=2, min_leaf=0), 2)])
def test_regression_forms_equal_the_regression_trees_of_scikit_learn(base, depth, classes):
    X, y = numeric_problem(classes)
    theirs = LogitBoost(DecisionTreeRegressor(max_depth=depth), rounds=3).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(LogitBoost(base, rounds=3).fit(X, y).predict_proba(X), theirs, atol=1e-6)


def test_a_linear_base_nears_logistic_regression():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, size=(400, 2))
    y = random.random(400) < 0.5 + X[:, 0] / 10
    expected = LogisticRegression(C=1e9, tol=1e-9).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(LogitBoost(LinearRegression(), rounds=4).fit(X, y).predict_proba(X), expected, atol=1e-4)


def test_a_classifier_fits_the_sign_of_the_response():
    # The responses are 2 and -2, with means of 1 and -1 under the two labels; half of that goes to each class's score.
    X, y = [["p"]] * 8 + [["q"]] * 8, [0] * 6 + [1] * 8 + [0] * 2
    model = LogitBoost(J48(), rounds=1).fit(X, y)
    np.testing.assert_allclose(model.predict_proba([["p"], ["q"]]), softmax([[0.5, -0.5], [-0.5, 0.5]], axis=1))


@pytest.mark.parametrize("base", [REPTree(), LinearRegression(), KNeighborsRegressor()])
def test_regressors_take_labels_and_gaps(base):
    model = LogitBoost(base, rounds=3).fit(*mixed_frame(rows=300))
    assert model.score(*mixed_frame(rows=300, seed=1)) > 0.55


def test_many_rounds_on_separable_rows_stay_finite():
    table, y = one_attribute("1a 2b")
    np.testing.assert_allclose(LogitBoost(rounds=800).fit(table, y).predict_proba(table), np.eye(3)[:2], atol=1e-9)


def test_bad_parameters_of_a_regression_tree_are_named():
    with pytest.raises(InputError, match="folds of REPTree"):
        LogitBoost(REPTree(folds=1)).fit(*mixed_frame())
