import numpy as np
import pytest

from openmeta.data.table import Table
from openmeta.learners import OneR
from tests.learners.small_tables import one_attribute, weather


@pytest.mark.parametrize(
    ("rows", "rule"),
    [
        ("1a 2a 3a 4b 4a 5b 6b 7b 8a", "< 4.5: a, < 7.5: b, >= 7.5: a, is missing: a"),
        ("1a 2a 3a 4a 4b 4b 5a 6a 7b", "< 6.5: a, >= 6.5: b, is missing: a"),
        ("1b 2b 3b 4a 4b 5a 6a 7a", "< 3.5: b, >= 3.5: a, is missing: a"),
        ("1a 2a 3a 4b 5b 6b 7a 8b", "< 3.5: a, < 6.5: b, >= 6.5: a, is missing: a"),
        ("1b 2b 3b 4a 5a 6a 7b 8a ?b ?a", "< 3.5: b, >= 3.5: a, is missing: a"),
        ("1a 2b 3a 4b 5a 6b 7b 8b 9a 10a 11a", "< 5.5: a, < 8.5: b, >= 8.5: a, is missing: a"),
        (
            "1a 2a 3a 4b 5b 6b 7a 8a 9a 10c 11a 12c 13b 13b 13b",
            "< 3.5: a, < 6.5: b, < 9.5: a, >= 9.5: b, is missing: a",
        ),
    ],
)
def test_buckets_are_those_that_weka_prints(rows, rule):
    model = OneR(min_bucket=3).fit(*one_attribute(rows))
    assert str(model).splitlines() == [f"x {line}" for line in rule.split(", ")]


def test_a_cut_belongs_to_the_bucket_above_and_missing_is_a_value():
    model = OneR(min_bucket=1).fit(*one_attribute("1a 3b ?c"))
    table, y = one_attribute("1.99a 2b ?c")
    assert list(model.predict(table)) == list(y)


def test_neighbouring_floats_are_separated():
    table, y = one_attribute(f"1a {np.nextafter(1, 2)}b")
    assert list(OneR(min_bucket=1).fit(table, y).predict(table)) == [0, 1]


def test_what_training_lacks_gets_the_first_class_as_in_weka():
    model = OneR().fit(*one_attribute("pb pb pc qc qc qc", "pqr"))
    assert str(model) == "x = p: b\nx = q: c\nx = r: a\nx is missing: a"


def test_the_first_of_the_best_attributes_wins():
    X, y = weather()
    X["copy"] = X["outlook"]
    assert OneR().fit(X, y).attribute_ == 0


def test_a_single_bucket_prints():
    assert str(OneR().fit(*one_attribute("1b 2b 3a"))) == "x is known: b\nx is missing: a"


def test_without_any_value_the_majority_class_answers():
    table, y = one_attribute("?b ?b ?a")
    for data in (table, Table(np.empty((3, 0)), (), table.target)):
        model = OneR().fit(data, y)
        assert (str(model), list(model.predict(data))) == ("always b", [1, 1, 1])
