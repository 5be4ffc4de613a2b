import numpy as np
import pytest

from openmeta.learners.reptree import REPTree
from tests.learners.small_tables import noisy_table, one_attribute


def test_held_out_rows_join_the_leaves():
    model = REPTree().fit(*one_attribute("1a " * 6 + "3b " * 9))
    assert str(model).splitlines() == ["x < 2: a (6)", "x >= 2: b (9)"]


@pytest.mark.parametrize("seed", range(3))
def test_no_weight_is_lost_through_gaps(seed):
    table, y = noisy_table(seed, rows=600)
    leaves = [node.class_weights for node in REPTree().fit(table, y).tree_.nodes() if not node.attribute]
    assert len(leaves) > 4
    np.testing.assert_allclose(np.sum(leaves, axis=0), np.bincount(y))


def test_a_split_that_saves_no_error_is_pruned():
    table, y = one_attribute("1a " * 30 + "2a " * 30 + "2b " * 6)
    assert REPTree(prune=False).fit(table, y).tree_.size == 3
    assert str(REPTree().fit(table, y)) == "a (66/6)"


def test_pruning_removes_most_of_what_noise_grew():
    random = np.random.default_rng(0)
    X = random.random((1500, 3))
    y = (X[:, 0] > 0.5) ^ (random.random(1500) < 0.1)
    assert REPTree().fit(X, y).tree_.size < REPTree(prune=False).fit(X, y).tree_.size / 5


def test_the_best_test_needs_two_branches_of_min_leaf():
    table, y = one_attribute("1a 2b 3b 4b 5b")
    assert [REPTree(prune=False, min_leaf=least).fit(table, y).tree_.size for least in (1, 2)] == [3, 1]


@pytest.mark.parametrize("depth", [0, 2])
def test_max_depth(depth):
    assert REPTree(prune=False, max_depth=depth).fit(*noisy_table(0)).tree_.depth == depth


def test_more_folds_than_rows_leave_nothing_to_support_a_split():
    assert REPTree(folds=100).fit(*one_attribute("1a 1a 2b 2b")).tree_.size == 1
