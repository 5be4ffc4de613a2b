"""The Bayesian learners beside naive Bayes, against sums made by hand."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import ComplementNB, MultinomialNB

from openmeta.learners import AODE, HNB, VFI, BayesNet, ComplementBayes, MultinomialBayes, NaiveBayes
from tests.learners.small_tables import one_attribute

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.choice(["p", "q"], (120, 3)))
PARITY = X[0] == X[1]


def test_bayes_net_starts_every_count_from_a_half():
    table, y = one_attribute("pa pa qa qb", "pq")
    odds = np.array([3.5 * 2.5 / 4, 1.5 * 0.5 / 2, 0.5 * 0.5 / 1])
    assert BayesNet().fit(table, y).predict_proba(table)[0] == pytest.approx(odds / odds.sum())


@pytest.mark.parametrize("learner", [BayesNet(max_parents=2), BayesNet(search="tan"), AODE(), HNB()], ids=repr)
def test_one_more_arc_learns_parity(learner):
    assert learner.fit(X, PARITY).score(X, PARITY) == 1 > BayesNet().fit(X, PARITY).score(X, PARITY) + 0.3


def test_aode_is_the_mean_over_parents():
    y, row, odds = PARITY ^ (RANDOM.random(120) < 0.2), X.iloc[0], np.zeros(2)
    for label, parent in product((0, 1), range(3)):
        alike = X[(y == label) & (X[parent] == row[parent])]
        children = [((alike[each] == row[each]).sum() + 1) / (len(alike) + 2) for each in range(3) if each != parent]
        odds[label] += (len(alike) + 1) / (120 + 4) * np.prod(children)
    assert AODE().fit(X, y).predict_proba(X[:1])[0] == pytest.approx(odds / odds.sum())


@pytest.mark.parametrize(("ours", "theirs"), [(MultinomialBayes, MultinomialNB), (ComplementBayes, ComplementNB)])
def test_counts_are_scored_as_by_scikit_learn(ours, theirs):
    counts, y = RANDOM.poisson(2, (60, 5)), np.arange(60) % 3
    np.testing.assert_allclose(
        ours().fit(counts, y).predict_proba(counts), theirs().fit(counts, y).predict_proba(counts)
    )


def test_vfi_votes_by_shares_of_each_class():
    table, y = one_attribute("pa qa qa qa pb", "pq")
    assert VFI().fit(table, y).predict_proba(table)[0] == pytest.approx([0.2, 0.8, 0])


def test_naive_bayes_does_not_depend_on_an_attributes_unit():
    numbers, y = RANDOM.normal(size=(80, 2)), np.arange(80) % 2
    numbers[:, 0] += y
    tiny = numbers * [1e-15, 1]
    expected = NaiveBayes().fit(numbers, y).predict_proba(numbers)
    np.testing.assert_allclose(NaiveBayes().fit(tiny, y).predict_proba(tiny), expected, atol=1e-9)
