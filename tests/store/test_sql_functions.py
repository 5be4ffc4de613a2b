import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openmeta import Lab

QUERY = "SELECT median(value) AS median, stddev(value) AS stddev FROM json_each(?)"


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("sql")) as lab:
        yield lab


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.integers(-1000, 1000) | st.floats(-1e6, 1e6), max_size=12))
def test_both_equal_pandas(empty, values):
    numbers = pd.Series(values, dtype=float).dropna()
    found = empty.sql(QUERY, [json.dumps(values)]).astype(float).iloc[0].tolist()
    assert found == pytest.approx([numbers.median(), numbers.std()], nan_ok=True, abs=1e-8)


def test_a_small_spread_around_a_large_mean_is_not_lost(empty):
    assert empty.sql(QUERY, [json.dumps([1e12 + 1, 1e12 + 2, 1e12 + 3])]).iloc[0].tolist() == [1e12 + 2, 1]


def test_text_is_skipped_and_infinity_has_no_deviation(empty):
    row = empty.sql(QUERY, ['["rbf", 1, 3, 9e999]']).astype(float).iloc[0]
    assert row["median"] == 3 and np.isnan(row["stddev"])


def test_the_command_groups_with_them(command):
    query = "SELECT value % 2 AS odd, median(value) AS m, stddev(value) AS s FROM json_each('[1,2,3,5]') GROUP BY 1"
    assert command("sql", query, "--format", "csv").out.splitlines() == ["odd,m,s", "0,2.0,", "1,3.0,2.0"]
