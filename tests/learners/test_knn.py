import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openmeta.data.encoding import as_table
from openmeta.data.table import Attribute, Table
from openmeta.learners import KNN
from openmeta.learners._distance import Distances, smallest
from tests.learners.battery import mixed_frame


def all_distances(train, queries):
    return np.vstack([block.copy() for _, block in Distances(train).blocks(queries)])


def defined_distance(train, query, row):
    total = 0
    for column, labels, a, b in zip(train.columns, train.cardinalities, query, row, strict=True):
        if labels:
            total += a != b
            continue
        low, high = np.nanmin([*column, a]), np.nanmax([*column, a])
        known = [(value - low) / (high - low) for value in (a, b) if not np.isnan(value)]
        total += (np.ptp(known) if len(known) == 2 else max(known[0], 1 - known[0]) if known else 1) ** 2
    return total


def test_distances_follow_their_definition():
    train, queries = as_table(mixed_frame(rows=140, missing=0.3)[0]), mixed_frame(rows=6, seed=1, missing=0.3)[0]
    queries = as_table(queries.assign(length=queries.length * 4))
    expected = [[defined_distance(train, query, row) for row in train.values] for query in queries.values]
    np.testing.assert_allclose(all_distances(train, queries), expected)


@pytest.mark.parametrize(("labels", "attributes"), [(0, 3), (3, 5), (254, 2), (300, 2), (3, 256)])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_so_do_those_of_numbers_alone_and_of_labels_alone(labels, attributes, missing):
    random = np.random.default_rng(0)
    values = random.choice([0, 1, labels - 1], (41, attributes)) if labels else random.normal(size=(41, attributes))
    values = np.where(random.random(values.shape) < missing, np.nan, values)
    described = tuple(Attribute(str(i), tuple(map(str, range(labels))) or None) for i in range(attributes))
    train, queries = Table(values[:21], described), Table(values[21:], described)
    expected = [[defined_distance(train, query, row) for row in train.values] for query in queries.values]
    np.testing.assert_allclose(all_distances(train, queries), expected)


def test_a_constant_attribute_adds_nothing_unless_the_query_differs():
    distances = all_distances(as_table([[5], [5], [np.nan]]), as_table([[5], [4], [np.nan]]))
    assert distances.tolist() == [[0, 0, 1], [1, 1, 1], [1, 1, 1]]


def test_blocks_are_small_and_cover_every_query():
    table = as_table(np.arange(1000.0)[:, None])
    blocks = [(rows, block.argmin(axis=1)) for rows, block in Distances(table).blocks(table)]
    assert len(blocks) > 5
    assert all(nearest.tolist() == list(range(1000))[rows] for rows, nearest in blocks)
    assert sum(len(nearest) for _, nearest in blocks) == 1000


@given(st.lists(st.integers(0, 9), min_size=1, max_size=70), st.integers(1, 12))
def test_smallest_is_the_start_of_the_sorted_line(values, k):
    assert smallest(np.array([values], dtype=float), k)[0].tolist() == [*sorted(values), *[np.inf] * k][:k]


@pytest.mark.parametrize(
    ("weighting", "votes"),
    [("uniform", [1, 1]), ("inverse", [1 / 0.101, 1 / 0.301]), ("similarity", [0.9, 0.7])],
)
def test_votes(weighting, votes):
    model = KNN(k=2, weighting=weighting).fit([[0], [4], [10]], list("abb"))
    expected = np.add(votes, 1 / 3)
    np.testing.assert_allclose(model.predict_proba([[1]])[0], expected / expected.sum())


def test_every_row_as_near_as_the_kth_votes_with_its_weight():
    X = pd.DataFrame({"x": list("pppq")})
    assert KNN().fit(X, list("abba")).predict(X[:1]) == ["b"]
    assert KNN().fit(X, list("abba"), sample_weight=[3, 1, 1, 1]).predict(X[:1]) == ["a"]


def test_k_beyond_the_rows_lets_all_vote():
    assert KNN(k=2**31 - 1).fit([[0], [4], [10]], list("abb")).predict([[0]]) == ["b"]


def test_select_k_takes_the_smallest_with_fewest_leave_one_out_errors():
    X, y = mixed_frame(rows=60, seed=1, missing=0)
    X = X[["colour", "shape", "count"]]  # No row alone holds an end of the range, so leaving one out keeps the scale.
    errors = [
        sum(KNN(k=k).fit(X.drop(row), np.delete(y, row)).predict(X[row : row + 1])[0] != y[row] for row in X.index)
        for k in range(1, 7)
    ]
    assert KNN(k=6, select_k=True).fit(X, y).k_ == np.argmin(errors) + 1 > 1


def test_a_row_at_distance_zero_has_the_vote_that_wekas_probabilities_show():
    model = KNN(k=2, weighting="inverse").fit([[0.0], [1.0]], ["a", "b"])
    assert model.predict_proba([[0.0]])[0, 0] == pytest.approx(0.9985039895274281, abs=1e-12)
