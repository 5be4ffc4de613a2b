import pickle

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from openmeta.data.table import Attribute, Table
from openmeta.errors import InputError
from openmeta.learners import J48
from openmeta.learners._c45_prune import Pessimism, estimated_errors
from tests.learners.small_tables import noisy_table, one_attribute, weather
from tests.shared_files import needs_shared, shared_dataset

seeds = st.integers(0, 10**6)


def test_the_weather_tree():
    model = J48().fit(*weather())
    assert str(model).splitlines() == [
        "outlook = sunny",
        "|   humidity <= 75: yes (2)",  # no sunny day has 75, but it is the last value below the midpoint
        "|   humidity > 75: no (3)",
        "outlook = overcast: yes (4)",
        "outlook = rainy",
        "|   wind = strong: no (2)",
        "|   wind = weak: yes (3)",
    ]
    assert (model.tree_.size, model.tree_.leaves, model.tree_.depth) == (8, 5, 2)


def test_a_row_without_the_value_is_shared_in_training():
    model = J48().fit(*one_attribute("pa pa pa pa pa pa qb qb ?b", "pq"))
    assert str(model) == "x = p: a (6.75/0.75)\nx = q: b (2.25)"


def test_laplace_probabilities_are_wekas():
    model = J48(laplace=True).fit(*one_attribute("pb pb pc qc qc qc", "pqr"))
    unseen, missing = model.predict_proba(one_attribute("ra ?a", "pqr")[0])
    assert unseen == pytest.approx([1 / 9, 3 / 9, 5 / 9])
    assert missing == pytest.approx([1 / 6, 1 / 3, 1 / 2])


@pytest.mark.parametrize(("rows", "limit"), [(6, 0.206), (9, 0.143), (1, 0.75)])
def test_the_error_limits_of_quinlans_example(rows, limit):
    assert estimated_errors(np.array([rows, 0.0]), Pessimism.at(0.25)) / rows == pytest.approx(limit, abs=5e-4)


def test_collapsing_removes_a_test_that_changes_no_answer():
    data = one_attribute("pa pa pa pa qa qa qa qb qb", "pq")
    assert str(J48(prune=False).fit(*data)) == "a (9/2)"
    assert str(J48(prune=False, collapse=False).fit(*data)) == "x = p: a (4)\nx = q: a (5/2)"


def test_the_mdl_correction_charges_for_the_choice_of_a_cut():
    weak = one_attribute("1a 2b 3a 4a 5b 6b 7a 8b")  # the best cut saves 1.51 bits; naming one of five costs 2.32
    assert J48(prune=False).fit(*weak).tree_.size == 1
    assert str(J48(prune=False, mdl_correction=False, min_leaf=3).fit(*weak)) == "x <= 4: a (4/1)\nx > 4: b (4/1)"


@pytest.mark.parametrize(
    ("low", "high", "size"), [(0, 1e-6, 1), (0, 1e-4, 3), (1e308, 1.7e308, 3), (2**53, 2**53 + 2, 3)]
)
def test_close_and_huge_values(low, high, size):
    table, y = one_attribute(f"{low}a {low}a {low}a {high}b {high}b {high}b")
    model = J48().fit(table, y)
    assert model.tree_.size == size
    assert model.score(table, y) == (1 if size > 1 else 0.5)


@needs_shared
@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({}, [93, 42, 88]),
        ({"binary_splits": True}, [89, 49, 95]),
        ({"prune": False}, [175, 135, 123]),
        ({"subtree_raising": False}, [109, 45, 91]),
        ({"confidence": 0.05}, [94, 15, 30]),
        ({"min_leaf": 10}, [58, 22, 25]),
        ({"confidence": 0.6}, [171, 132, 119]),
    ],
)
def test_tree_sizes_are_wekas(settings, sizes):
    datasets = map(shared_dataset, ["soybean", "credit-a", "primary-tumor"])
    assert [J48(**settings).fit(each.X, each.y).tree_.size for each in datasets] == sizes


@given(seeds, st.sampled_from([0, 0.2]), st.booleans())
def test_a_weight_is_so_many_copies(seed, missing, binary_splits):
    table, y = noisy_table(seed, missing=missing)
    weights = np.random.default_rng(seed).integers(1, 4, len(y))
    copies = np.repeat(np.arange(len(y)), weights)
    weighted = J48(binary_splits=binary_splits).fit(table, y, sample_weight=weights)
    copied = J48(binary_splits=binary_splits).fit(table.take(copies), y[copies])
    assert weighted.predict_proba(table) == pytest.approx(copied.predict_proba(table))


@given(seeds)
def test_after_raising_each_leaf_weighs_the_rows_that_reach_it(seed):
    table, y = noisy_table(seed, rows=300, missing=0)
    tree = J48(binary_splits=True).fit(table, y).tree_
    reached = tree.apply(table)
    for node in tree.nodes():
        if node.attribute is None:
            assert node.class_weights == tuple(np.bincount(y[reached == node.index], minlength=3))


@pytest.mark.parametrize("binary_splits", [False, True])
@pytest.mark.parametrize(("missing", "labels"), [(0.3, 4), (0.9, 60), (0.2, 1000)])
def test_no_weight_is_lost_when_shared_rows_outgrow_the_first_allocation(missing, labels, binary_splits):
    table, y = noisy_table(1, rows=1500, missing=missing, labels=labels)
    model = J48(min_leaf=1, confidence=0.5, binary_splits=binary_splits).fit(table, y)
    leaves = [node.class_weights for node in model.tree_.nodes() if node.attribute is None]
    assert len(leaves) > 1
    assert np.sum(leaves, axis=0) == pytest.approx(np.bincount(y))


@given(seeds, st.booleans())
@example(185, False)  # rounding leaves weight to an attribute that no row of a node has
def test_weights_many_orders_apart(seed, binary_splits):
    table, y = noisy_table(seed)
    weights = 10 ** np.random.default_rng(seed).uniform(-30, 30, len(y))
    model = J48(binary_splits=binary_splits).fit(table, y, sample_weight=weights)
    assert model.predict_proba(table).sum(axis=1) == pytest.approx(1)


def test_a_tree_thousands_of_levels_deep():
    depth = 2100
    y = np.arange(depth + 1) % 2
    table = Table(np.arange(depth + 1.0)[:, None], (Attribute("x"),), Attribute("class", ("a", "b")))
    model = pickle.loads(pickle.dumps(J48().fit(table, y, sample_weight=np.full(len(y), 30))))
    assert model.tree_.depth == depth
    assert model.score(table, y) == 1
    assert str(model).count("\n") == 2 * depth - 1
    assert model.predict_proba(np.array([[np.nan]]))[0] == pytest.approx(np.bincount(y) / len(y))


@pytest.mark.parametrize("confidence", [0, 1])
def test_a_confidence_at_either_end_is_refused(confidence):
    with pytest.raises(InputError, match="confidence of J48 must be a number above 0 and below 1"):
        J48(confidence=confidence).fit(*weather())
