import numpy as np
import pandas as pd
import pytest

from openmeta.learners import Ripper
from openmeta.learners._description_length import drop_costly_rules, error_bits, rule_bits
from tests.learners.small_tables import noisy_table, one_attribute
from tests.shared_files import needs_shared, shared_dataset


def noisy_concept(rows=600, noise=0.08):
    """(a and b) or (c and d), beside four attributes that do not matter."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((rows, 8)) < 0.4, columns=list("abcdefgh"))
    return X, ((X.a & X.b) | (X.c & X.d)) ^ (random.random(rows) < noise)


def test_prints_rules_from_the_rarest_class_to_the_default():
    table, y = one_attribute("1a 2a 3b 4b 5b 6b 7c 8c 9c")
    assert str(Ripper(prune=False).fit(table, y)).splitlines() == [
        "(x <= 2) => class = a (2/0)",
        "(x >= 7) => class = c (3/0)",
        "otherwise => class = b (4/0)",
    ]


def test_a_missing_value_passes_no_condition_and_a_rule_answers_with_its_shares():
    table, y = one_attribute("ua ua ua ub vb vb vb ?a ?b", labels=["u", "v"])
    model = Ripper(prune=False).fit(table, y)
    assert str(model).splitlines() == ["(x = u) => class = a (4/1)", "otherwise => class = b (5/1)"]
    np.testing.assert_allclose(model.predict_proba(table)[[0, 7]], [[0.75, 0.25, 0], [0.2, 0.8, 0]])


def test_min_weight_counts_weights_and_not_rows():
    table, y = one_attribute("1a 2b 3b 4b 5b")
    assert len(Ripper(prune=False).fit(table, y).rules_) == 1
    assert Ripper(prune=False).fit(table, y, sample_weight=[2, 1, 1, 1, 1]).score(table, y) == 1
    assert Ripper(prune=False, min_weight=1).fit(table, y).score(table, y) == 1


def test_a_rule_that_is_wrong_half_of_the_time_needs_the_check_off():
    table, y = one_attribute("ua ua ua ub ub ub vb vb vb vb vb vb", labels=["u", "v"])
    assert len(Ripper(prune=False).fit(table, y).rules_) == 1
    assert str(Ripper(prune=False, check_error_rate=False).fit(table, y)).startswith("(x = u) => class = a (6/3)")


def test_description_lengths_are_those_that_weka_reports_for_glass():
    assert error_bits(205.0, 9.0, 0.0, 0.0, 9 / 214) == pytest.approx(61.611701)
    theory = rule_bits(3.0, 1878.0) + rule_bits(1.0, 1878.0)
    assert theory + error_bits(205.0, 9.0, 1.0, 8.0, 9 / 214) == pytest.approx(45.495395)
    assert theory + error_bits(205.0, 9.0, 205.0, 9.0, 9 / 214) == pytest.approx(981.868460)


def test_a_rule_that_saves_fewer_bits_than_it_takes_is_dropped():
    counts, kept = np.array([[0.0, 40], [0, 1], [150, 9]]), np.empty(2, dtype=bool)
    total = drop_costly_rules(counts, np.array([12.0, 12.0]), np.array([1, 0]), 0.25, True, kept)
    assert kept.tolist() == [True, False]
    assert total == pytest.approx(12 + error_bits(150.0, 50.0, 0.0, 40.0, 0.25))


def test_recovers_a_concept_from_noise():
    X, y = noisy_concept()
    premises = [line.split(" =>")[0] for line in str(Ripper().fit(X, y)).splitlines()[:-1]]
    assert sorted(sorted(part[1] for part in premise.split(" and ")) for premise in premises) == [
        ["a", "b"],
        ["c", "d"],
    ]
    assert len(Ripper(prune=False).fit(X, y).rules_.conditions) > 4


def test_optimising_sheds_conditions():
    X, y = noisy_concept(noise=0.15)
    plain, optimised = (
        sum(len(Ripper(optimisations=passes, random_state=seed).fit(X, y).rules_.conditions) for seed in range(8))
        for passes in (0, 2)
    )
    assert optimised < plain


def test_the_seed_matters():
    table, y = noisy_table(0)
    assert len({str(Ripper(random_state=seed).fit(table, y)) for seed in range(4)}) > 1


@needs_shared
def test_unpruned_rules_are_those_of_weka():
    vote = shared_dataset("vote")
    lines = str(Ripper(prune=False).fit(vote.X, vote.y)).splitlines()
    weights = ["76/0", "50/0", "12/0", "9/0", "5/0", "2/0", "3/0", "3/0", "5/2", "270/5"]
    assert [line.rpartition("(")[2][:-1] for line in lines] == weights


@pytest.mark.parametrize(
    ("lengths", "wrong", "right", "printed"),
    [([], 0, 0, 151.9916627499115), ([4], 0, 33, 95.93775064626274), ([4, 2], 1, 46, 64.34320595909514)],
)
def test_description_lengths_are_those_that_weka_prints_for_iris(lengths, wrong, right, printed):
    theory = sum(rule_bits(float(length), 246.0) for length in lengths)
    assert theory + error_bits(100.0, 50.0, float(wrong), float(right), 1 / 3) == pytest.approx(printed)


def test_huge_weights_hide_no_rule():
    X = np.arange(40.0)[:, None]
    assert Ripper().fit(X, X[:, 0] >= 25, np.full(40, 1e160)).score(X, X[:, 0] >= 25) == 1
