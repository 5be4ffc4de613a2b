import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmeta.learners import PART
from tests.learners.small_tables import noisy_table, one_attribute
from tests.shared_files import needs_shared, shared_dataset


def test_of_equal_leaves_the_first_becomes_the_rule_as_in_weka():
    model = PART().fit(*one_attribute("pb pb pc qc qc qc", "pqr"))
    assert str(model) == "x = p: b (3/1)\notherwise: c (3)"
    unseen, missing = model.predict_proba(one_attribute("ra ?a", "pqr")[0])
    assert unseen == pytest.approx([0, 0, 1])
    assert missing == pytest.approx([0, 1 / 3, 2 / 3])


def test_a_lone_rule():
    assert str(PART().fit(*one_attribute("1a 2b 3b"))) == "always: b (3/1)"


@needs_shared
def test_the_rules_for_labor_are_wekas():
    labor = shared_dataset("labor")
    assert str(PART().fit(labor.X, labor.y)).splitlines() == [
        "wage-increase-first-year > 2.5 and longterm-disability-assistance = yes"
        " and statutory-holidays > 10: good (25.67)",
        "wage-increase-first-year <= 4 and working-hours > 36: bad (19.4/1.58)",
        "otherwise: good (11.93/2.18)",
    ]


@needs_shared
@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ({}, [40, 23, 43]),
        ({"binary_splits": True}, [39, 28, 45]),
        ({"min_leaf": 5}, [30, 9, 19]),
        ({"confidence": 0.05}, [36, 25, 35]),
    ],
)
def test_rule_counts_are_wekas(settings, counts):
    datasets = map(shared_dataset, ["soybean", "credit-a", "primary-tumor"])
    assert [PART(**settings).fit(each.X, each.y).rule_count_ for each in datasets] == counts


@given(st.integers(0, 10**6), st.sampled_from([0, 0.3]))
def test_the_rules_together_cover_all_of_a_row_without_any_value(seed, missing):
    table, y = noisy_table(seed, missing=missing)
    model = PART().fit(table, y)
    assert model.predict_proba(np.full((1, 4), np.nan)).sum() == pytest.approx(1)


@given(st.integers(0, 10**6), st.booleans())
def test_weights_many_orders_apart(seed, binary_splits):
    table, y = noisy_table(seed, rows=60)
    weights = 10 ** np.random.default_rng(seed).uniform(-30, 30, len(y))
    model = PART(binary_splits=binary_splits).fit(table, y, sample_weight=weights)
    assert model.predict_proba(table).sum(axis=1) == pytest.approx(1)
