import numpy as np
import pytest

from openmeta.learners._entropy import tabulated_xlogx, xlogx, xlogx_table
from openmeta.learners._tree import Node, NodeArrays, Tree
from tests.learners.small_tables import one_attribute


def one_test(table, threshold, class_weights, **settings):
    """A root and its leaves, with unreachable nodes between them."""
    class_weights = np.array(class_weights, dtype=float)
    branches = len(class_weights)
    built = NodeArrays.empty(4 + branches, 3)
    built.threshold[0], built.first_child[0], built.branches[0] = threshold, 4, branches
    built.class_weights[0], built.class_weights[4:] = class_weights.sum(axis=0), class_weights
    built.share[4:] = class_weights.sum(axis=1) / class_weights.sum()
    return Tree(table, built, **settings)


@pytest.mark.parametrize(("strict", "leaves", "signs"), [(False, [1, 1, 2], "<= >"), (True, [1, 2, 2], "< >=")])
def test_the_threshold_itself_goes_low_unless_strict(strict, leaves, signs):
    table, _ = one_attribute("1a 2a 3a")
    tree = one_test(table, 2, [[1, 0, 0], [1, 2.5, 0]], strict=strict)
    low, high = signs.split()
    assert list(tree.apply(table)) == leaves
    assert str(tree) == f"x {low} 2: a (1)\nx {high} 2: b (3.5/1)"


def test_a_missing_value_is_shared_out_but_applied_to_the_heaviest_branch():
    table, _ = one_attribute("?a")
    tree = one_test(table, 2, [[1, 0, 0], [1, 2, 0]], smoothing=1)
    assert tree.probabilities(table)[0] == pytest.approx(np.array([2, 1, 1]) / 16 + np.array([2, 3, 1]) / 8)
    assert list(tree.apply(table)) == [2]


def test_an_empty_leaf_answers_as_its_parent():
    table, _ = one_attribute("ra", "pqr")
    tree = one_test(table, np.nan, [[0, 1, 0], [0, 0, 3], [0, 0, 0]])
    assert tree.probabilities(table)[0] == pytest.approx([0, 0.25, 0.75])
    assert (tree.size, tree.leaves, tree.depth) == (4, 3, 1)
    root, *_, last = tree.nodes()
    assert root == Node(0, None, 0, "", "x", (0, 1, 3), 2)
    assert last == Node(3, 0, 1, "= r", None, (0, 0, 0), 2)


def test_one_label_against_the_rest():
    table, _ = one_attribute("pa qa ra", "pqr")
    tree = one_test(table, 1, [[0, 2, 0], [2, 0, 0]])
    assert list(tree.apply(table)) == [2, 1, 2]
    assert str(tree) == "x = q: b (2)\nx != q: a (2)"


@pytest.mark.parametrize(("x", "expected"), [(0, 0), (-1e-17, 0), (0.5, -0.5), (8, 24), (2**70, 70 * 2**70)])
def test_xlogx_in_the_table_and_beyond(x, expected):
    assert xlogx(float(x)) == pytest.approx(expected)
    assert tabulated_xlogx(float(x), xlogx_table(8)) == pytest.approx(expected)
