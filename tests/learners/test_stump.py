import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy

from openmeta.learners.stump import Stump
from tests.learners.small_tables import noisy_table, one_attribute, weather


def entropy_left(branches, y, weights):
    cells = np.bincount(branches * 3 + y, weights, 12).reshape(4, 3)
    return xlogy(cells.sum(axis=1), cells.sum(axis=1)).sum() - xlogy(cells, cells).sum()


def test_prints_one_label_against_the_rest():
    assert str(Stump().fit(*weather())).splitlines() == [
        "outlook = overcast: yes (4)",
        "outlook != overcast: no (10/5)",
        "outlook is missing: yes (0)",
    ]


def test_missing_values_have_a_branch_of_their_own():
    model = Stump().fit(*one_attribute("1a 2a 4b ?c ?c ?a"))
    probabilities = model.predict_proba(one_attribute("3a 3.1a ?a")[0])
    np.testing.assert_allclose(probabilities, [[1, 0, 0], [0, 1, 0], [1 / 3, 0, 2 / 3]])


def test_the_lowest_of_equal_cuts_wins_and_an_empty_branch_answers_for_all_rows():
    model = Stump().fit(*one_attribute("1a 2b 3b 4a"))
    probabilities = model.predict_proba(one_attribute("1.5a 4a ?a")[0])
    np.testing.assert_allclose(probabilities, [[1, 0, 0], [1 / 3, 2 / 3, 0], [0.5, 0.5, 0]])


@pytest.mark.parametrize("constant", [-1, 0, 1])
def test_a_constant_still_sets_the_missing_values_apart(constant):
    table, y = one_attribute(f"{constant}a {constant}a ?b ?b ?b")
    assert Stump().fit(table, y).score(table, y) == 1


def test_cuts_between_neighbouring_floats():
    X = np.array([[np.nextafter(1, 0)], [1]])
    assert Stump().fit(X, [0, 1]).score(X, [0, 1]) == 1


@given(st.integers(0, 1000))
def test_no_other_test_leaves_less_entropy(seed):
    table, y = noisy_table(seed, rows=30)
    weights = np.random.default_rng(seed).exponential(size=len(y))
    least = min(
        entropy_left(np.where(np.isnan(column), 2, column == value if nominal else column > value), y, weights)
        for column, nominal in zip(table.columns, table.cardinalities, strict=True)
        for value in column
    )
    assert entropy_left(Stump().fit(table, y, weights).tree_.apply(table), y, weights) == pytest.approx(least)
