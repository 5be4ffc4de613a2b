import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.datasets import load_iris

from openmeta.data.encoding import as_table
from openmeta.learners.discretise import cut_points, discretise


def defined_cuts(x, y):
    def bits(labels):
        return entropy(np.bincount(labels), base=2)

    def remaining(cut):
        return round(sum(side.mean() * bits(y[side]) for side in (x <= cut, x > cut)), 10)

    distinct = np.unique(x)
    if len(distinct) < 2:
        return []
    cut = min((distinct[1:] + distinct[:-1]) / 2, key=remaining)
    low, gain = x <= cut, bits(y) - remaining(cut)
    whole, left, right = (len(set(part)) * bits(part) for part in (y, y[low], y[~low]))
    if gain < 1e-9 or gain * len(y) <= np.log2(len(y) - 1) + np.log2(3 ** len(set(y)) - 2) - whole + left + right:
        return []
    return [*defined_cuts(x[low], y[low]), cut, *defined_cuts(x[~low], y[~low])]


def test_the_well_known_cuts_of_iris():
    X, y = load_iris(return_X_y=True)
    np.testing.assert_allclose(cut_points(as_table(X), y), [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]])


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2), st.integers(1, 20)), min_size=1, max_size=14))
def test_cuts_follow_the_definition_and_weights_count_as_rows(rows):
    x, y, counts = np.array(rows).T
    assert cut_points(as_table(x[:, None]), y, counts)[0].tolist() == defined_cuts(x.repeat(counts), y.repeat(counts))


def test_gaps_and_labels_stay_as_they_are():
    table = as_table([[1, "p"]] * 9 + [[3, "q"]] * 9 + [[np.nan, "q"]])
    result = discretise(table, cut_points(table, [0] * 9 + [1] * 9 + [0]))
    assert [each.labels for each in result.attributes] == [("(-inf, 2.0]", "(2.0, inf]"), ("p", "q")]
    np.testing.assert_array_equal(result.values[[0, 9, 18]], [[0, 0], [1, 1], [np.nan, 1]])


def test_neighbouring_floats_are_told_apart():
    low, y = np.nextafter(1, 2), np.repeat([0, 1], 9)
    table = as_table(np.repeat([low, np.nextafter(low, 2)], 9)[:, None])
    assert discretise(table, cut_points(table, y)).values.ravel().tolist() == y.tolist()


def test_a_row_without_a_class_is_refused():
    with pytest.raises(ValueError, match="every row needs a class"):
        cut_points(as_table([[1], [2]]), [0, -1])
