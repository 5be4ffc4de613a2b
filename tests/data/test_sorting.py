import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from openmeta.data.sorting import sorted_rows

NEIGHBOURS = st.sampled_from([1.0, np.nextafter(1, 2), np.nextafter(1, 0), -1.0, np.nextafter(-1, 0), 0.0, 5e-324])


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=20), elements=NEIGHBOURS | st.floats()))
def test_any_numbers_come_in_rising_order(columns):
    order = sorted_rows(columns, np.arange(len(columns)))
    assert (np.sort(order, axis=1) == np.arange(columns.shape[1])).all()
    np.testing.assert_array_equal(np.take_along_axis(columns, order, axis=1), np.sort(columns, axis=1))


def test_values_that_differ_in_their_last_bits_alone_are_told_apart():
    times = 1.7e18 + 256 * np.arange(1000.0)[::-1]
    assert sorted_rows(times[None], np.arange(1)).tolist() == [list(range(999, -1, -1))]


def test_only_the_chosen_columns_are_sorted_however_many_blocks_they_take():
    columns = np.random.default_rng(0).normal(size=(9, 5000))
    order = sorted_rows(columns, np.arange(1, 9))
    assert (order[0] == np.arange(5000)).all() and (order[1:] == columns[1:].argsort(axis=1)).all()
