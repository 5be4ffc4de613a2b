"""What saves memory on a large table changes no prediction."""

import pickle
import tracemalloc

import numpy as np
import pytest

from openmeta.data import table as tables
from openmeta.data.encoding import as_table
from openmeta.data.table import Attribute, Table
from openmeta.learners import J48, NaiveBayes, j48
from tests.learners.battery import mixed_frame


def count_as_large(monkeypatch, cells):
    monkeypatch.setattr(tables, "_CELLS_COPIED_AT_ONCE", cells)
    monkeypatch.setattr(j48, "_MOST_CELLS_KEPT_IN_ORDER", cells)


@pytest.mark.parametrize("learner", [J48(), J48(prune=False), NaiveBayes(), NaiveBayes(numeric="kernel")], ids=repr)
def test_predictions_are_the_same_bit_for_bit(learner, monkeypatch):
    X, y = mixed_frame(rows=900, seed=3)
    labels, codes = np.unique(y, return_inverse=True)
    table = Table(as_table(X).values, as_table(X).attributes, Attribute("class", tuple(map(str, labels))))
    train, test = np.split(np.random.default_rng(0).permutation(900), [600])

    def outcome():
        return learner.fit(table.take(train), codes[train]).predict_proba(table.take(test)).tolist(), str(learner)

    expected = outcome()
    count_as_large(monkeypatch, 100)
    assert outcome() == expected


@pytest.mark.parametrize("rows", [np.array([4, 1, 1, -1]), np.arange(50) % 3 == 0], ids=["positions", "mask"])
def test_many_taken_rows_are_a_table_like_any_other(rows, monkeypatch):
    table = as_table(np.random.default_rng(0).normal(size=(50, 3)))
    expected, given = table.take(rows), rows.copy()
    count_as_large(monkeypatch, 1)
    taken = table.take(given)
    given[:] = 0
    assert (len(taken), taken.shape, taken.columns.tolist()) == (
        len(expected),
        expected.shape,
        expected.columns.tolist(),
    )
    copied = pickle.loads(pickle.dumps(taken))
    assert type(copied) is Table and np.array_equal(copied.values, expected.values)


@pytest.mark.parametrize(("learner", "most"), [(J48(min_leaf=200), 3.2), (NaiveBayes(), 1.4)], ids=repr)
def test_fitting_takes_few_copies_of_the_table(learner, most, monkeypatch):
    """Memory that is asked for counts, also if it is never used: for j48, that is as much as one copy."""
    values = np.random.default_rng(0).normal(size=(4000, 50))
    table, y = Table(values, as_table(values).attributes, Attribute("class", ("a", "b"))), (values[:, 0] > 0) * 1
    count_as_large(monkeypatch, 4000)
    learner.fit(table.take(np.arange(500)), y[:500])
    tracemalloc.start()
    try:
        learner.fit(table.take(np.arange(4000)), y)
        assert tracemalloc.get_traced_memory()[1] < most * values.nbytes
    finally:
        tracemalloc.stop()
