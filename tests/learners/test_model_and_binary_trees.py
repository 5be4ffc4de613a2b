"""Model trees, CART and its kin, and alternating trees."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from openmeta.learners import LMT, ADTree, BFTree, Id3, LADTree, NaiveBayes, NBTree, SimpleCart, SimpleLogistic
from openmeta.learners._cost_complexity import pruning_prices
from tests.learners.small_tables import one_attribute, weather
from tests.shared_files import needs_shared, shared_dataset


def two_regimes(seed, rows=600):
    """A slanted line parts the classes, and the first attribute says on which side which lies."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 2)), columns=["u", "v"])
    X.insert(0, "regime", np.where(np.arange(rows) % 3, "one", "two"))
    return X, (X["u"] + X["v"] > 0) == (X["regime"] == "one")


def test_lmt_splits_where_one_linear_model_will_not_do_and_nowhere_else():
    X, y = two_regimes(0)
    assert LMT().fit(X, y).score(*two_regimes(1)) > 0.88 > SimpleLogistic().fit(X, y).score(*two_regimes(1)) + 0.1
    assert len(LMT().fit(X, X["u"] + X["v"] > 0).nodes_) == 1


def test_boosting_for_long_reaches_the_maximum_likelihood():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3))
    y = X @ [1, -0.5, 0] + random.logistic(size=300) > 0
    exact = LogisticRegression(C=1e9, tol=1e-9).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(SimpleLogistic(rounds=300).fit(X, y).predict_proba(X), exact, atol=1e-4)
    assert np.count_nonzero(SimpleLogistic(rounds=1).fit(X, y).model_[0, :-1]) == 1


def test_nbtree_splits_on_an_interaction_and_is_otherwise_naive_bayes():
    X = pd.DataFrame(np.random.default_rng(0).choice(["p", "q"], (200, 3)))
    assert NBTree().fit(X, X[0] == X[1]).score(X, X[0] == X[1]) == 1
    expected = NaiveBayes().fit(X, X[0]).predict_proba(X)
    np.testing.assert_allclose(NBTree().fit(X, X[0]).predict_proba(X), expected)


def test_unpruned_cart_has_the_tests_and_the_prices_of_scikit_learns():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 1)).astype(np.float32)
    y = X[:, 0] + random.normal(size=200) > 0
    ours, theirs = SimpleCart(min_leaf=1, prune=False).fit(X, y).tree_, DecisionTreeClassifier().fit(X, y)
    cuts = sorted(test.threshold for test in ours.tests.values())
    assert cuts == pytest.approx(sorted(theirs.tree_.threshold[theirs.tree_.feature == 0]))
    sizes = ours.class_weights.sum(axis=1)
    impurities = (sizes - (ours.class_weights**2).sum(axis=1) / sizes) / 200
    expected = DecisionTreeClassifier().cost_complexity_pruning_path(X, y).ccp_alphas
    assert np.unique(pruning_prices(ours.parents, impurities).round(9)) == pytest.approx(np.unique(expected.round(9)))


def test_cart_parts_labels_into_subsets():
    model = SimpleCart(prune=False).fit(*one_attribute("pa pa qb qb ra ra sb sb", "pqrs"))
    assert {line.partition(":")[0] for line in str(model).splitlines()} == {"x in {p, r}", "x in {q, s}"}


@pytest.mark.parametrize("learner", [SimpleCart(one_standard_error=True), BFTree(one_standard_error=True)], ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_pruning_finds_the_one_real_cut_in_noise(learner, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 3))
    y = (X[:, 1] > 0) ^ (random.random(300) < 0.1)
    assert [test.attribute for test in learner.fit(X, y).tree_.tests.values()] == [1]


def test_id3_grows_quinlans_tree():
    X, y = weather()
    X = X.assign(humidity=list("hhhhnnnhnnnhnh")).drop(columns="temperature")
    tested = [line.replace("|", "").split()[0] for line in str(Id3().fit(X, y)).splitlines()]
    assert tested == ["outlook", "humidity", "humidity", "outlook", "outlook", "wind", "wind"]


def test_adtree_starts_from_half_the_smoothed_log_odds():
    model = ADTree(rounds=1).fit(*weather())
    assert model.trees_[1].values[0] == pytest.approx([np.log(10 / 6) / 2])
    assert "(1) outlook = overcast" in str(model)


@needs_shared
def test_ladtree_has_the_values_that_weka_prints():
    monks = shared_dataset("monks-problems-1_train")
    text = str(LADTree(rounds=4).fit(monks.X, monks.y))
    assert "(1) attr5 != 1: 0.305, -0.305" in text and "|   |   (4) attr2 = 1: 0.847, -0.847" in text


@needs_shared
@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("hepatitis", ["(1) ASCITES = no: -0.738, 0.738", "(3) AGE < 29: -1.613, 1.613"]),
        ("primary-tumor", ["(2) degree-of-diffe = poorly: 2.684, -0.131,"]),
    ],
)
def test_ladtree_chooses_wekas_tests_where_values_are_missing(name, printed):
    dataset = shared_dataset(name)
    text = str(LADTree(rounds=3).fit(dataset.X, dataset.y))
    assert all(line in text for line in printed)
