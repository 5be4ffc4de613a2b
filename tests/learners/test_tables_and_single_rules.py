"""Decision tables, single rules and PRISM."""

import numpy as np
import pandas as pd
import pytest

from openmeta.learners import ConjunctiveRule, DecisionTable, Prism
from tests.shared_files import needs_shared, shared_dataset

X = pd.DataFrame(np.random.default_rng(0).choice(list("pqr"), (300, 4)), columns=list("abcd"))


def test_a_table_keeps_only_the_attributes_that_tell():
    y = (X["b"] == "p") | (X["d"] == "q")
    model = DecisionTable().fit(X, y)
    assert model.selected_ == [1, 3] and model.score(X, y) == 1 and len(str(model).splitlines()) == 9 + 1


@pytest.mark.parametrize(("count_first", "expected"), [(True, 6 / 7), (False, 5 / 6)])
def test_a_cells_probabilities_are_its_counts_and_one(count_first, expected):
    rows = pd.DataFrame({"x": list("pq" * 5)})
    assert DecisionTable(count_first=count_first).fit(rows, rows["x"]).predict_proba(rows)[0, 0] == expected


def test_one_conjunction_is_found_whole():
    table = X.assign(n=np.arange(300) % 10)
    y = (table["a"] == "p") & (table["n"] > 4)
    model = ConjunctiveRule().fit(table, y)
    assert model.score(table, y) == 1 and "a = p" in str(model) and "4.5" in str(model)


@needs_shared
def test_prism_has_cendrowskas_nine_rules_for_the_lenses():
    lenses = shared_dataset("lenses")
    model = Prism().fit(lenses.X, lenses.y)
    assert model.score(lenses.X, lenses.y) == 1 and len(str(model).splitlines()) == 9 + 1
