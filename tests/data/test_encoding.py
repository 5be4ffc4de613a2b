import numpy as np
import pandas as pd
import pytest

from openmeta.data.encoding import as_table, conform
from openmeta.data.table import Attribute, Table
from openmeta.errors import InputError

NAN = np.nan


@pytest.fixture
def table():
    columns = {"x": [3, None, 1], "c": pd.Categorical(["a", None, "z"], ["z", "m", "a"]), "t": ["q", "p", None]}
    return as_table(pd.DataFrame(columns))


def test_categoricals_keep_their_order_and_text_is_sorted(table):
    assert table.attributes == (Attribute("x"), Attribute("c", ("z", "m", "a")), Attribute("t", ("p", "q")))
    np.testing.assert_array_equal(table.values, [[3, 2, 1], [NAN, NAN, 0], [1, 0, NAN]])
    assert table.cardinalities.tolist() == [0, 3, 2]


def test_numbers_named_as_nominal_are_sorted_by_value():
    table = as_table(np.array([[10, 1], [2, 1], [NAN, 5]]), nominal=[0])
    assert table.attributes == (Attribute("x0", ("2", "10")), Attribute("x1"))
    np.testing.assert_array_equal(table.values[:, 0], [1, 0, NAN])


def test_lists_and_booleans():
    assert [each.labels for each in as_table([[1, "a", True], [2.5, "b", False]]).attributes] == [
        None,
        ("a", "b"),
        ("False", "True"),
    ]


def test_new_rows_are_encoded_by_label(table):
    later = pd.DataFrame({"x": [7, 8], "c": pd.Categorical(["m", "new"]), "t": ["q", "q"]})
    np.testing.assert_array_equal(conform(later, table.attributes).values, [[7, 1, 1], [8, NAN, 1]])
    assert conform(table, table.attributes) is table


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.array([[1, np.inf]]), "'x1' holds infinity"),
        ([1, 2], "rows and columns"),
        (pd.DataFrame({"day": pd.to_datetime(["2024-01-01"])}), "'day' holds datetime"),
    ],
)
def test_unusable_input(X, message):
    with pytest.raises(InputError, match=message):
        as_table(X)


@pytest.mark.parametrize(("X", "message"), [([[1, "a"]], "2 columns, but 3"), ([["a", "a", "p"]], "should be numeric")])
def test_rows_that_do_not_conform(table, X, message):
    with pytest.raises(InputError, match=message):
        conform(X, table.attributes)


def test_order_puts_missing_last_and_leaves_nominals(table):
    assert table.order.tolist() == [[2, 0, 1], [0, 1, 2], [0, 1, 2]]


def test_take_select_and_frame(table):
    part = table.take(np.array([2, 0])).select([1, 0])
    assert part.to_frame().to_dict("list") == {"c": ["z", "a"], "x": [1, 3]}
    assert as_table(table.to_frame()).attributes == table.attributes


def test_values_have_one_layout():
    values = Table(np.asfortranarray(np.ones((3, 2), dtype=np.int8)), (Attribute("a"), Attribute("b"))).values
    assert values.dtype == np.float64
    assert values.flags.c_contiguous
