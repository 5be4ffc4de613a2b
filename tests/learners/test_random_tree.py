import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy
from sklearn.tree import DecisionTreeClassifier

from openmeta.data.encoding import as_table
from openmeta.learners.random_tree import RandomTree
from tests.learners.small_tables import noisy_table, one_attribute, weather


def test_with_every_attribute_it_grows_quinlans_tree():
    assert str(RandomTree(features=4).fit(*weather())).splitlines() == [
        "outlook = sunny",
        "|   humidity < 77.5: yes (2)",
        "|   humidity >= 77.5: no (3)",
        "outlook = overcast: yes (4)",
        "outlook = rainy",
        "|   wind = strong: no (2)",
        "|   wind = weak: yes (3)",
    ]


def test_missing_values_are_shared_in_training_and_prediction():
    model = RandomTree().fit(*one_attribute("1a 1a 1a 3b ?c"))
    probabilities = model.predict_proba(one_attribute("1a 2a ?a")[0])
    np.testing.assert_allclose(probabilities, [[0.8, 0, 0.2], [0, 0.8, 0.2], [0.6, 0.2, 0.2]])


def test_an_empty_branch_answers_as_its_parent():
    model = RandomTree().fit(*one_attribute("pa qb qb qb", "pqr"))
    np.testing.assert_allclose(model.predict_proba(one_attribute("ra", "pqr")[0]), [[0.25, 0.75, 0]])


def test_draws_more_attributes_until_one_gains():
    X = np.zeros((4, 30))
    X[2:, 17] = 1
    assert all(RandomTree(features=1, random_state=seed).fit(X, X[:, 17]).tree_.size == 3 for seed in range(5))


def test_each_attribute_is_as_likely_to_be_drawn_and_the_first_of_equals_wins():
    X, y = np.tile([[0.0], [1.0]], 3), [0, 1]

    def roots(features):
        trees = (RandomTree(features=features, random_state=seed).fit(X, y).tree_ for seed in range(300))
        return np.unique([next(tree.nodes()).attribute for tree in trees], return_counts=True)[1]

    np.testing.assert_allclose(roots(1), [100, 100, 100], atol=25)
    np.testing.assert_allclose(roots(None), [200, 100], atol=25)


def test_limits():
    table, y = noisy_table(0)
    assert RandomTree(max_depth=2).fit(table, y).tree_.depth == 2
    tests = [node for node in RandomTree(min_leaf=10).fit(table, y).tree_.nodes() if node.attribute]
    assert 20 <= min(sum(node.class_weights) for node in tests) < 40


@given(st.sampled_from([5, 14, 15, 200, 3000]), st.sampled_from([3, 40, 5000]), st.booleans(), st.integers(0, 1000))
def test_every_way_to_sort_finds_the_cut_that_scikit_learn_finds(rows, values, fractional, seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(values, size=(rows, 2)).astype(float), random.integers(3, size=rows)
    weights = random.uniform(1, 2, rows) if fractional else np.ones(rows)

    def entropy_left(leaves):
        cells = np.bincount(leaves * 3 + y, weights, 9).reshape(3, 3)
        return xlogy(cells.sum(axis=1), cells.sum(axis=1)).sum() - xlogy(cells, cells).sum()

    ours = RandomTree(features=2, max_depth=1).fit(X, y, weights).tree_.apply(as_table(X))
    theirs = DecisionTreeClassifier(criterion="entropy", max_depth=1, random_state=0).fit(X, y, weights).apply(X)
    assert entropy_left(ours) == pytest.approx(entropy_left(theirs))


def test_no_weight_is_lost_when_gaps_are_shared_among_many_labels():
    table, y = noisy_table(0, rows=300, missing=0.6, labels=40)
    leaves = [node.class_weights for node in RandomTree().fit(table, y).tree_.nodes() if not node.attribute]
    np.testing.assert_allclose(np.sum(leaves, axis=0), np.bincount(y))
