import numpy as np

from openmeta.learners.random_forest import RandomForest
from tests.learners.small_tables import noisy_table


def root_weights(forest):
    return np.array([next(tree.nodes()).class_weights for tree in forest.trees_])


def test_averages_trees_of_different_bootstrap_samples():
    table, y = noisy_table(0)
    forest = RandomForest(trees=4, max_depth=3).fit(table, y)
    mean = np.mean([tree.probabilities(table) for tree in forest.trees_], axis=0)
    np.testing.assert_allclose(forest.predict_proba(table), mean)
    assert (root_weights(forest).sum(axis=1) == len(y)).all()
    assert len(np.unique(root_weights(forest), axis=0)) == 4
    assert {tree.depth for tree in forest.trees_} == {3}
    assert str(forest).startswith("Random forest. Trees: 4.")


def test_a_larger_forest_starts_with_the_trees_of_a_smaller_one():
    small, large = (RandomForest(trees=trees).fit(*noisy_table(0)) for trees in (2, 5))
    assert list(map(str, small.trees_)) == list(map(str, large.trees_[:2]))


def test_weights_set_the_chance_of_being_drawn():
    y = np.arange(200) % 2
    forest = RandomForest(trees=20).fit(np.zeros((200, 1)), y, sample_weight=1 + 3 * y)
    np.testing.assert_allclose(root_weights(forest).mean(axis=0), [40, 160], atol=5)
